package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic/load"
)

// Program is how to run a main package: a command, or with Load a service.
type Program struct {
	Dir   string
	Input Input
	// Repeat is set once the user has agreed that it may run more than once.
	Repeat bool
	Reset  string // a shell command that runs before every run but the very first
	Ran    bool

	Load  *load.Options
	Ready Ready
	// Driver is a shell command that loads the service. Load then has no requests: its Duration is that of
	// a window, and its Requests, if not zero, is how often the driver may run against one process.
	Driver string
}

// Launch is one start of a program.
type Launch struct {
	Variant gotool.Variant
	Words   []string // for its agent
	Env     []string
	// Watched is set for the run that stands for the user's own, and may use their terminal.
	Watched bool
	// Stdout and Stderr default to files in the agent's folder.
	Stdout, Stderr *os.File
	Extra          []*os.File

	prepared func() // if set, is called after the reset command, just before the program starts
}

// Running is a started program.
type Running struct {
	*proc.Process
	agent.Control
	Binary  string
	release []func()

	suite   *Suite
	outputs []string          // the files that take what it writes
	login   []load.LoginReply // if its load has a log-in
	driving driving
}

// Close ends the program if it still runs, and removes its agent's files.
func (r *Running) Close() {
	if r.Process != nil {
		r.Stop(0)
	}
	for _, release := range r.release {
		release()
	}
	_ = os.RemoveAll(r.Dir)
}

// Ask has the agent do some words, and reports whether it did.
func (r *Running) Ask(words ...string) bool { return r.Do(r.Done(), 10*time.Second, words...) }

// Build builds a variant of a workload, and returns its binary.
func (s *Suite) Build(ctx context.Context, w *run.Workload, v gotool.Variant) (string, error) {
	p := s.Graph.Package(w.Package)
	if p == nil {
		return "", fault.New("package %s is no longer in the build", w.Package).Try("capture a new run")
	}
	if w.Kind == "" {
		return s.Tool.BuildTest(ctx, p, v)
	}
	v, err := agent.InProgram(s.Tool, s.Graph, p, v)
	if err != nil {
		return "", err
	}
	return s.Tool.BuildProgram(ctx, p, v)
}

// Start starts a program. The caller must Close it.
func (s *Suite) Start(ctx context.Context, w *run.Workload, l Launch) (r *Running, err error) {
	r = &Running{suite: s}
	if r.Binary, err = s.Build(ctx, w, l.Variant); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	if r.Dir, err = s.Tool.TempDir("agent"); err != nil {
		return nil, err
	}
	stdin, done, err := s.Program.Input.open(l.Watched)
	if err == nil {
		r.release = append(r.release, done)
	}
	file := func(given *os.File, name string) *os.File {
		if given == nil && err == nil {
			given, err = os.Create(r.File(name))
			r.release = append(r.release, func() { _ = given.Close() })
		}
		if info, err := given.Stat(); err == nil && info.Mode().IsRegular() {
			r.outputs = append(r.outputs, given.Name())
		}
		return given
	}
	// Its temporary files go where they always do: they may be its result.
	program := proc.Program{
		Path: r.Binary, Args: s.Args, Dir: s.Program.Dir, Env: slices.Concat(os.Environ(), []string{"PWD=" + s.Program.Dir}, r.Env(l.Words...), l.Env),
		Stdin: stdin, Stdout: file(l.Stdout, "stdout"), Stderr: file(l.Stderr, "stderr"), Extra: l.Extra, Interactive: l.Watched,
	}
	if err == nil && l.prepared != nil {
		l.prepared()
	}
	if err == nil {
		if r.Process, err = proc.Start(program); err != nil {
			r.Process = nil
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// prepare does what must come before a run.
func (s *Suite) prepare(ctx context.Context) error {
	p := s.Program
	if p.Ran && !p.Repeat {
		return errors.New("whet tried to run the program again without leave")
	}
	if p.Ran && p.Reset != "" {
		res, err := proc.Run(ctx, proc.Cmd{Path: proc.Shell[0], Args: append(slices.Clone(proc.Shell[1:]), p.Reset), Dir: p.Dir, Timeout: s.Timeout})
		if err != nil {
			return err
		}
		if !res.OK() {
			return fault.New("the --reset command failed, so the program was not run again").Quote(Excerpt(res.Output)).Try("mend it, or raise --timeout if it is slow")
		}
	}
	p.Ran = true
	if p.Load != nil {
		return p.checkFree(ctx)
	}
	return nil
}

// Output returns the end of what the program wrote to the files in its agent's folder.
func (r *Running) Output() string {
	const most = 32 << 10
	var text []byte
	for _, name := range []string{"stdout", "stderr"} {
		f, err := os.Open(r.File(name))
		if err != nil {
			continue
		}
		end := make([]byte, most)
		size, _ := f.Seek(0, io.SeekEnd)
		n, _ := f.ReadAt(end, max(0, size-most))
		text, _ = append(text, end[:n]...), f.Close()
	}
	return string(text)
}

// quiet is the words for a run that is timed: no profiler, not even the usual sampling of allocations.
var quiet = []string{"rate:0", "exit:stats:end"}

// CommandTimeout is how long one run of a command may take.
func (s *Suite) CommandTimeout(w *run.Workload) time.Duration { return s.Timeout + 3*Expected(w, 1) }

// finish runs a command to its end, with all profilers off. The caller must Close it.
func (s *Suite) finish(ctx context.Context, w *run.Workload, job Job) (*Running, error) {
	r, err := s.Start(ctx, w, Launch{Variant: job.Variant, Words: slices.Concat(quiet, job.words), Env: job.Env, prepared: job.prepared})
	if err != nil {
		return nil, err
	}
	timeout := s.CommandTimeout(w)
	expired := time.After(timeout)
	if job.Untimed {
		expired = nil
	}
	select {
	case <-r.Done():
		return r, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-expired:
		err = newFailure(w.Name, proc.Result{TimedOut: true}, timeout)
	}
	r.Close()
	return nil, err
}

func (s *Suite) timeCommand(ctx context.Context, w *run.Workload, job Job) (Sample, error) {
	r, err := s.finish(ctx, w, job)
	if err != nil {
		return Sample{}, err
	}
	defer r.Close()
	ending := r.Wait()
	if ending.Exit != w.Exit {
		if full := fault.DiskFull(r.Output()); full != nil {
			return Sample{}, full
		}
		return Sample{}, &Failure{
			Name: w.Name, Why: fmt.Sprintf("exited with status %d, and not %d as when it was profiled", ending.Exit, w.Exit), Output: Excerpt(r.Output()),
			Remedy: "if it leaves state behind, undo that with --reset CMD",
		}
	}
	stats := r.Stats("end")
	sample := Sample{Metrics: map[string]float64{result.Time: ending.Wall.Seconds()}, Wall: ending.Wall, Exit: ending.Exit, stats: stats}
	if stats != nil {
		sample.Metrics[result.Bytes], sample.Metrics[result.Allocs] = stats["alloc_bytes"], stats["alloc_objects"]
	}
	if job.Usage {
		if cpu := ending.User + ending.System; cpu > 0 {
			sample.Metrics[result.CPU] = cpu.Seconds()
		}
		addPeak(sample.Metrics, stats)
	}
	return sample, nil
}
