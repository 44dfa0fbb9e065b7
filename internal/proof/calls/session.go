package calls

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// processMemory bounds a process that plays scripts. The harness keeps its heap to less.
const processMemory = 2 << 30

// MostLaunches is how often Compare can run a program's main function.
const MostLaunches = 8

// session is a process of each of some versions. They play the same scripts in the same order, so
// that their package variables are in the same state.
type session struct {
	dir       string
	requests  *os.File
	encoder   *gob.Encoder
	processes [2]*process // nil for a version that takes no part
}

type process struct {
	catalog *wire.Catalog // nil if it ended before it served
	decoder *gob.Decoder
	replies *os.File
	stop    context.CancelFunc
	done    chan struct{}
	// What follows is set once done is closed.
	result proc.Result
	err    error
}

// launch says how to start a session.
type launch struct {
	sides []int
	seeds []*pair
	// steered is set if the processes are to hand on their coverage to those of the next such launch.
	steered bool
}

var bothSides = []int{change.Old, change.New}

// start returns once each process serves or has ended. The caller must close the session.
func (h *host) start(ctx context.Context, l launch) (s *session, err error) {
	s = &session{}
	if s.dir, err = os.MkdirTemp(h.dir, "session"); err != nil {
		return nil, err
	}
	if s.requests, err = os.Create(filepath.Join(s.dir, "requests")); err != nil {
		return nil, err
	}
	s.encoder = gob.NewEncoder(s.requests)
	for _, side := range l.sides {
		s.processes[side], err = h.startProcess(ctx, s, side, l)
		// Tests and programs may use a port or a file of their own, so the next waits for this one.
		if err == nil && len(l.seeds) > 0 {
			err = s.processes[side].awaitCatalog(h.startLimit())
		}
		if err != nil {
			s.close()
			return nil, err
		}
	}
	for _, side := range l.sides {
		if err := s.processes[side].awaitCatalog(h.startLimit()); err != nil {
			s.close()
			return nil, err
		}
	}
	if err := cmp.Or(ctx.Err(), h.shareReplies(s)); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// shareReplies leaves the processes only the recorded replies that both versions got. The rest hold
// such things as times and serial numbers, which would pass for a difference.
func (h *host) shareReplies(s *session) error {
	if old, now := s.processes[change.Old], s.processes[change.New]; old != nil && now != nil && s.serves() {
		h.replies = maps.Clone(old.catalog.Replies)
		maps.DeleteFunc(h.replies, func(request, reply uint64) bool { return now.catalog.Replies[request] != reply })
	}
	return s.encoder.Encode(wire.Request{Limits: true, Replies: h.replies})
}

func (h *host) startLimit() time.Duration {
	if h.program != nil {
		return 2 * h.Suite.CommandTimeout(h.program)
	}
	return h.Suite.Timeout
}

func (h *host) startProcess(ctx context.Context, s *session, side int, l launch) (p *process, err error) {
	setup := h.setup()
	setup.Requests, setup.Replies = s.requests.Name(), filepath.Join(s.dir, fmt.Sprint("replies", side))
	setup.Private = filepath.Join(s.dir, fmt.Sprint("files", side))
	if l.steered {
		setup.Private = filepath.Join(h.dir, fmt.Sprint("files", side))
		setup.Coverage = filepath.Join(setup.Private, "coverage")
	}
	var tests []string
	for _, seed := range l.seeds {
		setup.Capture = append(setup.Capture, wire.Capture{Call: seed.calls[side].ID, Label: seed.id(), State: seed.calls[side].GivenState})
		if !slices.Contains(tests, seed.id().Test) {
			tests = append(tests, seed.id().Test)
		}
	}
	if h.isService() && len(l.seeds) > 0 {
		setup.Signal = setup.Replies + ".signal"
	}
	env, err := environment(s.dir, setup)
	if err == nil {
		err = os.MkdirAll(setup.Private, 0o700)
	}
	p = &process{done: make(chan struct{})}
	if err == nil {
		p.replies, err = os.Create(setup.Replies)
	}
	if err != nil {
		return nil, err
	}
	env = append(env, fmt.Sprint(system.EnvClock, "=", h.clock.UnixNano()), raceOptions(side, setup.Private))
	p.decoder = gob.NewDecoder(bufio.NewReaderSize(&wire.Tail{File: p.replies, Wait: p.wait}, 1<<16))
	ctx, p.stop = context.WithCancel(ctx)
	runsMain := h.program != nil && len(l.seeds) > 0
	if runsMain {
		h.launches++
	}
	go func() {
		defer close(p.done)
		defer fault.Recover(&p.err)
		if runsMain {
			p.err = h.runProgram(ctx, side, env, setup.Signal)
			return
		}
		// Without seeds the harness takes over before main or any test starts.
		cmd := proc.Cmd{Path: h.binaries[side], Dir: h.tool.TestDir(h.pkg)}
		if cmd.Env = append(h.tool.Environ(cmd.Dir), env...); h.program == nil {
			cmd = h.testCommand(side, tests, env)
		}
		cmd.Timeout, cmd.MaxMemory = 0, memoryFor(h.variants[side].Race)
		if p.result, p.err = proc.Run(ctx, cmd); p.err == nil {
			p.err = fault.DiskFull(p.result.Output)
		}
	}()
	return p, nil
}

// runProgram runs a command to its end or gives a service its load, and keeps it until ctx ends.
func (h *host) runProgram(ctx context.Context, side int, env []string, signal string) error {
	var signalErr error
	_, err := h.suite(side).Behaviour(ctx, h.program, workload.Job{Variant: h.variants[side], Env: env, Untimed: true, Then: func() {
		if signalErr = os.WriteFile(signal, nil, 0o600); signalErr == nil {
			awaitEnd(ctx, signal)
		}
	}})
	if _, failed := errors.AsType[*workload.Failure](err); failed {
		return nil // it then has no catalog
	}
	return errors.Join(err, signalErr)
}

// awaitEnd returns when ctx ends, or the process that has put its id in a file does.
func awaitEnd(ctx context.Context, idFile string) {
	for ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
		content, _ := os.ReadFile(idFile) // it is empty until the process has seen it
		var id int
		if _, err := fmt.Sscan(string(content), &id); err == nil && !proc.Alive(id) {
			return
		}
	}
}

// wait pauses a reader of replies, and reports whether more may come.
func (p *process) wait(tries int) bool {
	select {
	case <-p.done:
		return false
	case <-time.After(wire.Pause(tries)):
		return true
	}
}

func (p *process) awaitCatalog(limit time.Duration) error {
	if p.catalog != nil {
		return nil
	}
	defer time.AfterFunc(limit, p.stop).Stop()
	catalog := new(wire.Catalog)
	if p.decoder.Decode(catalog) == nil {
		p.catalog = catalog
		return nil
	}
	p.stop()
	<-p.done
	if errors.Is(p.err, context.Canceled) {
		return nil
	}
	return p.err
}

// serves reports whether all its processes got as far as serving.
func (s *session) serves() bool {
	return !slices.ContainsFunc(s.processes[:], func(p *process) bool { return p != nil && p.catalog == nil })
}

func (s *session) close() {
	for _, p := range s.processes {
		if p != nil {
			p.stop()
			<-p.done
			_ = p.replies.Close()
		}
	}
	_ = s.requests.Close()
	_ = os.RemoveAll(s.dir) // the tool removes what is left
}

func (s *session) send(options wire.Options, scripts ...wire.Script) error {
	return s.encoder.Encode(wire.Request{Scripts: scripts, Options: options})
}

// traces are those of one script, by version. One is nil if its process ended before or during the script.
type traces [2]*wire.Trace

// receive returns the traces of the next script that was sent.
func (s *session) receive() (got traces) {
	// The harness ends a call that takes too long, unless its own goroutine is starved or stuck.
	stuckAt := time.Now().Add(time.Minute)
	for side, p := range s.processes {
		if p == nil || p.catalog == nil {
			continue
		}
		const timeToRead = 5 * time.Second
		timer := time.AfterFunc(max(time.Until(stuckAt), timeToRead), p.stop)
		if trace := new(wire.Trace); p.decoder.Decode(trace) == nil {
			got[side] = trace
		} else {
			p.stop()
			<-p.done
			p.catalog = nil
		}
		timer.Stop()
	}
	return got
}

// play sends some scripts and returns their traces.
func (s *session) play(options wire.Options, scripts ...wire.Script) ([]traces, error) {
	if err := s.send(options, scripts...); err != nil {
		return nil, err
	}
	all := make([]traces, len(scripts))
	for i := range all {
		all[i] = s.receive()
	}
	return all, nil
}

// starved reports whether a process that has ended met one of whet's bounds on its memory.
func (p *process) starved() bool {
	if p.catalog != nil {
		return false
	}
	output := p.result.Output
	return p.result.Exit == wire.ExitMemory || strings.Contains(output, "out of memory") || strings.Contains(output, "cannot allocate memory")
}
