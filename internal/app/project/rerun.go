package project

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// A run stores no secrets, variables, input or shell commands. The user gives the secrets again, and
// the rest comes from whet.toml, so that fix, verify and tune run the workload that was measured.

// noteName is the file, in a run, that says which of whet.toml's workloads it is of.
const noteName = "workload.json"

// WorkloadNote lets later jobs find what a run does not store.
type WorkloadNote struct {
	File string `json:"file"`
	Name string `json:"name"`
	// Overridden lists the workload's keys that the command line replaced.
	Overridden []string `json:"overridden,omitempty"`
	// Plain is set if the workload has neither env nor stdin, so that the run can be read without it.
	Plain bool `json:"plain,omitempty"`
}

// Write stores the note in a run.
func (n *WorkloadNote) Write(r *run.Run) error { return r.Write(noteName, n) }

// NoteOf returns a run's note, or nil if the run is of no workload of a whet.toml.
func NoteOf(r *run.Run) *WorkloadNote {
	note := new(WorkloadNote)
	if r.Read(noteName, note) != nil {
		return nil
	}
	return note
}

// NotedWorkload returns the workload that a run's note names, or nil if a plain one is gone.
func (s *Session) NotedWorkload(r *run.Run, note *WorkloadNote) (*config.Workload, error) {
	file, err := s.Frontend.ReadConfig(note.File)
	switch {
	case err == nil && file.Named(note.Name) != nil:
		return file.Named(note.Name), nil
	case err != nil && fspath.Exists(note.File):
		return nil, err
	case note.Plain:
		return nil, nil
	}
	return nil, fault.New("run %s needs the variables and input of the workload %s, which %s no longer has", r.ID, note.Name, note.File).
		Try("capture a new run")
}

// applyNotedWorkload sets the variables and the input with which a stored run was captured.
func (s *Session) applyNotedWorkload(r *run.Run) error {
	note := NoteOf(r)
	if note == nil || note.Plain {
		return nil
	}
	w, err := s.NotedWorkload(r, note)
	if err != nil {
		return err
	}
	return w.Apply(filepath.Dir(note.File))
}

// Rerun names a stored run whose workloads are to be built and run again.
type Rerun struct {
	Run *run.Run
	// BuildFlags and Args are needed only if the run's own held a secret.
	BuildFlags, Args []string
	Timeout          time.Duration // for one benchmark, test or start-up
	Budget           Budget
	// Program says how to run the run's program, and is called only if it is to run. A run stores its
	// load as flags, which the front end reads.
	Program func() (*workload.Program, error)
}

// Reopen opens a run to be built and run as it was. Its source may have changed since, unless
// LoadUnchanged follows. The caller must Close the project.
func (s *Session) Reopen(ctx context.Context, given Rerun) (*Project, error) {
	r := given.Run
	if r.Kind == run.Pull {
		return nil, fault.New("run %s was pulled from a store, so it has no workload to prove anything on", r.ID).
			Try("rank a local one by it: `whet bench PKG --fix --rank-by %[1]s`, or `whet fix --rank-by %[1]s` for the latest local run", r.ID)
	}
	if r.Foreign() {
		return nil, fault.New("run %s is of a process that whet did not start, so it cannot prove a fix", r.ID).
			Try("use `whet bench PKG --fix`, or start the service with `whet run PKG --load URL --fix`")
	}
	buildFlags, err := Unmask("build flags", r.BuildFlags, given.BuildFlags)
	if err != nil {
		return nil, err
	}
	args, err := Unmask("arguments after --", r.Args, given.Args)
	if err != nil {
		return nil, err
	}
	p, err := s.openEdited(ctx, r, buildFlags)
	if err != nil {
		return nil, err
	}
	p.Suite.Args, p.Suite.Timeout = args, given.Timeout
	return p, nil
}

// ReopenUnchanged is Reopen and LoadUnchanged, within the budget.
func (s *Session) ReopenUnchanged(ctx context.Context, given Rerun) (*Project, error) {
	ctx, cancel := given.Budget.Within(ctx, 1)
	defer cancel()
	p, err := s.Reopen(ctx, given)
	if err != nil {
		return nil, given.Budget.Explain(err, "loading the source")
	}
	if err := p.LoadUnchanged(ctx); err != nil {
		p.Close()
		return nil, given.Budget.Explain(err, "loading the source")
	}
	return p, nil
}

// PrepareProgram makes the run's program ready to run again.
func (p *Project) PrepareProgram(given Rerun) error {
	program, err := given.Program()
	if err != nil {
		return err
	}
	p.Suite.Program = program
	program.Ran = true
	program.Input.Spool, err = p.Suite.Tool.TempDir("input")
	return err
}

// HoldsSecret reports whether a secret was masked in words that a run stored.
func HoldsSecret(words ...string) bool {
	return strings.Contains(strings.Join(words, " "), redact.Mask)
}

// Unmask returns what a run was made with. Secrets are not stored, so the user must repeat those.
func Unmask(what string, stored, given []string) ([]string, error) {
	switch {
	case len(given) > 0 && !redact.Restore(stored, given):
		return nil, fault.New("the run was measured with other %s: %q", what, stored).Try("leave them out, or capture a new run")
	case len(given) > 0:
		return given, nil
	case HoldsSecret(stored...):
		return nil, SecretNeeded(what, stored)
	}
	return stored, nil
}

// SecretNeeded is the error for stored words whose secret was not given again.
func SecretNeeded(what string, stored []string) error {
	return fault.New("the run's %s held a secret, which was not stored: %q", what, stored).Try("give them again, as you did when it was captured")
}
