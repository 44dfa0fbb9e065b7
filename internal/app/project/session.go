// Package project holds what the jobs share: their link to a front end, the store of runs, and a
// run opened together with the source that it measured.
//
// A job is a function from a Session and a request to a result. It prints nothing, parses no flags
// and handles no signals. A job that fails part of the way returns what it has reached with its error.
package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Frontend answers the questions that a job has while it runs.
type Frontend interface {
	// CanAsk reports whether a person is there to answer Ask.
	CanAsk() bool
	// Ask asks whether what the warning describes is safe.
	Ask(ctx context.Context, warning string) (yes bool, err error)
	// ReadConfig reads a whet.toml, whose keys are the front end's options.
	ReadConfig(path string) (*config.File, error)
}

// Session is where a job works, and for whom.
type Session struct {
	Dir      string   // empty for the current folder
	Stdin    *os.File // what the path "-" reads, or nil
	Progress progress.Reporter
	Frontend Frontend
}

// WorkDir returns Dir as an absolute path, and fails if it is no folder.
func (s *Session) WorkDir() (string, error) {
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return "", fault.New("cannot tell the current folder: %v", err).Try("change to a folder that exists")
	}
	if !fspath.IsDir(dir) {
		return "", fault.New("%s is not a folder", dir).Try("give -C the folder of your module")
	}
	return dir, nil
}

// Store returns the store of the module around Dir.
func (s *Session) Store() (*run.Store, error) {
	dir, err := s.WorkDir()
	return run.StoreFor(gotool.Root(dir)), err
}

// Find returns the run with this id or path. An empty name means the latest.
func (s *Session) Find(name string) (*run.Run, error) {
	store, err := s.Store()
	if err != nil {
		return nil, err
	}
	return store.Find(name)
}

// HasRun reports whether Find would succeed.
func (s *Session) HasRun(name string) bool {
	_, err := s.Find(name)
	return err == nil
}

// OptionalGo returns the go command for the folder here, or nil if there is none that works. Call done when it is no longer needed.
func (s *Session) OptionalGo(ctx context.Context, buildFlags []string) (tool *gotool.Tool, done func()) {
	dir, err := s.WorkDir()
	if err == nil {
		tool, err = gotool.Open(ctx, dir, buildFlags)
	}
	if err != nil {
		return nil, func() {}
	}
	return tool, tool.Close
}

// DiagnoseForeign diagnoses a run of a build that whet did not make, with the checkout here if there
// is one. If ctx ends, it returns what it has found with the error.
func (s *Session) DiagnoseForeign(ctx context.Context, r *run.Run, buildFlags []string) (*result.Diagnosis, error) {
	tool, done := s.OptionalGo(ctx, buildFlags)
	defer done()
	if tool != nil && gotool.Root(tool.Dir) != "" {
		s.Progress.Step("matching the profiles with the source here")
	}
	d := diagnose.Foreign(ctx, tool, r)
	return &d.Diagnosis, context.Cause(ctx)
}

// Budget is the time within which a job must end. Zero is no limit.
type Budget time.Duration

// Within returns a context that ends when a part of the budget is spent.
func (b Budget) Within(ctx context.Context, part float64) (context.Context, context.CancelFunc) {
	if b == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(part*float64(b)))
}

// Spent is the error for a budget that ran out before there was any result.
func (b Budget) Spent(doing string) error {
	return fault.New("the budget of %v ran out while %s", time.Duration(b), doing).
		Try("raise --budget; builds are cached, so a second try gets further")
}

// Explain replaces the error of a deadline with Spent, and returns any other as it is.
func (b Budget) Explain(err error, doing string) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return b.Spent(doing)
	}
	return err
}

// UntilStop returns a context that ends when the user stops a measurement. The job goes on, and reports
// what was measured until then. It calls done when the measurement is over.
type UntilStop func(ctx context.Context) (stop context.Context, done func())
