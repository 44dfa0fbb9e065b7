package capture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// Live is how to capture the run of a program that its user watches.
type Live struct {
	Profiles    []string // the kinds that are wanted
	ExactAllocs bool
	Limit       time.Duration // after which a command is stopped
	Warmup      time.Duration
	Console     *os.File // takes the program's output
	// WholeOutput gives a command the console itself. Otherwise only the start and the end of its output are shown.
	WholeOutput bool
	// Once keeps a command to one run, even if it may be repeated.
	Once bool
	// IsDeadlocked, if set, reports whether two snapshots show that a command can never end. It is then stopped.
	IsDeadlocked func(earlier, later *stack.Set) bool
	// Divert sends the user's signals to a channel, until restore is called.
	Divert func() (signals <-chan os.Signal, restore func())
}

const (
	// sampledRate is the bytes between two sampled allocations.
	sampledRate = "rate:131072"
	// grace is how long a program gets to shut down when whet stops it.
	grace = 10 * time.Second
)

// session is the capture of one program.
type session struct {
	*Capture
	Live
	w      *run.Workload
	series []moment
}

// moment is one snapshot of what can grow.
type moment struct {
	name string
	at   float64
}

// Program profiles a command or a service, and adds it to the run however it ends.
func (c *Capture) Program(ctx context.Context, w run.Workload, live Live) error {
	w.Profiles = nil
	s := &session{Capture: c, Live: live, w: &w}
	capture := s.command
	if w.Kind == run.Service {
		capture = s.service
	}
	err := capture(ctx)
	if w.Usage == nil {
		return err
	}
	if !agent.SeesExit(c.Suite.Tool.Env.GOROOT) && w.Kind == run.Command {
		s.gap("the last half second", "was lost: with "+c.Suite.Tool.Env.GOVERSION+", whet cannot act as the program exits", "upgrade whet, or give the program more work")
	}
	c.Run.Workloads = append(c.Run.Workloads, w)
	return errors.Join(err, c.Run.Save())
}

func (s *session) gap(what, why, remedy string) {
	s.Run.Gaps = append(s.Run.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

func (s *session) wants(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(s.Profiles, kind) })
}

// when returns the words if one of the kinds is wanted.
func (s *session) when(words string, kinds ...string) []string {
	if s.wants(kinds...) {
		return strings.Fields(words)
	}
	return nil
}

// snapshot adds a moment to the series, and returns the words that save it.
func (s *session) snapshot(name string, at float64) []string {
	s.series = append(s.series, moment{name, at})
	return append(s.snapshotWords(name), "stats:"+readingName(name))
}

// readingName is the file with the process's counters at a snapshot.
func readingName(snapshot string) string { return "metrics-" + snapshot }

// snapshotWords save what can grow, under a name.
func (s *session) snapshotWords(name string) []string {
	return slices.Concat(
		s.when("write:heap:heap-"+name, run.Heap, run.Alloc), s.when("stacks:goroutine-"+name, run.Goroutine), s.when("write:threadcreate:threads-"+name, run.Threads))
}

// leakWords save the goroutines that can never run again, if the program's Go can tell. That takes a
// collection, and marks them in the dumps that follow.
func (s *session) leakWords() []string {
	return s.when("write:goroutineleak:"+run.Leaked, run.Goroutine)
}

// keep adds a wanted profile to the workload, from the agent's file of the given name.
func (s *session) keep(r *workload.Running, name string, p run.Profile) (err error) {
	if !s.wants(p.Kind) && p.Kind != run.Metrics && p.Kind != run.Leaked {
		return nil
	}
	if p.File, err = s.store(r.File(name), name); p.File == "" || err != nil {
		return err
	}
	if p.Base != "" {
		if p.Base, err = s.store(r.File(p.Base), p.Base); p.Base == "" || err != nil {
			return err
		}
	}
	s.w.Profiles = append(s.w.Profiles, p)
	return nil
}

func (s *session) keepSeries(r *workload.Running) (err error) {
	for _, m := range s.series {
		for _, kind := range []string{run.Heap, run.Goroutine, run.Threads} {
			err = errors.Join(err, s.keep(r, kind+"-"+m.name, run.Profile{Kind: kind, At: m.at}))
		}
		err = errors.Join(err, s.keep(r, readingName(m.name), run.Profile{Kind: run.Metrics, At: m.at}))
	}
	return errors.Join(err, s.keep(r, run.Leaked, run.Profile{Kind: run.Leaked}))
}

// keepJoined merges files into one profile of the workload, in place of any of its kind.
func (s *session) keepJoined(p run.Profile, files []string) error {
	if !s.wants(p.Kind) {
		return nil
	}
	joined, err := prof.Join(files)
	if joined == nil || err != nil {
		return err
	}
	if p.File, err = s.Run.Store(p.Kind, joined); err != nil {
		return err
	}
	s.w.Profiles = append(slices.DeleteFunc(s.w.Profiles, func(other run.Profile) bool { return other.Kind == p.Kind }), p)
	return nil
}

func (s *session) has(kind string) bool {
	return slices.ContainsFunc(s.w.Profiles, func(p run.Profile) bool { return p.Kind == kind })
}

// catchSignals returns the user's signals, if this is a run that they watch.
func (s *session) catchSignals() (<-chan os.Signal, func()) {
	if s.Divert == nil {
		return nil, func() {}
	}
	return s.Divert()
}

// pass hands a signal to the program, after the agent has saved what it has.
func pass(r *workload.Running, sig os.Signal, count int, flush []string) {
	const insistent = 3
	if count >= insistent {
		r.Signal(os.Kill)
		return
	}
	r.Do(r.Done(), time.Second, flush...)
	if sig != os.Interrupt || !r.OnTerminal {
		r.Signal(sig)
	}
}

// ends reports whether a signal asks a program to end. A hang-up often asks it to reload.
func ends(sig os.Signal) bool { return sig == os.Interrupt || sig == syscall.SIGTERM }

// noteEnding records how the watched run ended.
func (s *session) noteEnding(r *workload.Running, how string) {
	ending := r.Wait()
	u := s.w.Usage
	u.Ended, u.ExitStatus, u.Signal, s.w.Exit = how, ending.Exit, ending.Signal, ending.Exit
	if how == run.ByItself && ending.Exit != 0 {
		why := fmt.Sprintf("exited with status %d", ending.Exit)
		if ending.Signal != "" {
			why = "was ended by " + ending.Signal
		}
		s.gap(s.w.Name, why+", so it may have stopped short of its usual work", "if that is not usual for it, mend it and run whet again")
	}
}
