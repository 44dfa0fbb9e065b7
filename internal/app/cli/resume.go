package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/run"
)

// A run stores no secrets, variables, input or shell commands. This file takes those from
// whet.toml again, so that fix, verify and tune run the workload that was measured.

// workloadName is the file, in a run, that says which of whet.toml's workloads it is of.
const workloadName = "workload.json"

type workloadNote struct {
	File string `json:"file"`
	Name string `json:"name"`
	// Overridden lists the workload's keys that the command line replaced.
	Overridden []string `json:"overridden,omitempty"`
	// Plain is set if the workload has neither env nor stdin, so that the run can be read without it.
	Plain bool `json:"plain,omitempty"`
}

// noteWorkload lets later commands find what a run does not store.
func (a *app) noteWorkload(r *run.Run) error {
	w := a.settings.workload
	if w == nil {
		return nil
	}
	return r.Write(workloadName, workloadNote{File: a.settings.file.Path, Name: w.Name, Overridden: a.settings.overridden, Plain: len(w.Env) == 0 && w.Stdin == nil})
}

// notedWorkload returns the workload that a note names, or nil if a plain one is gone.
func (a *app) notedWorkload(r *run.Run, note workloadNote) (*config.Workload, error) {
	file, err := a.readSettingsAt(note.File)
	switch {
	case err == nil && file.Named(note.Name) != nil:
		return file.Named(note.Name), nil
	case err != nil && exists(note.File):
		return nil, err
	case note.Plain:
		return nil, nil
	}
	return nil, fault.New("run %s needs the variables and input of the workload %s, which %s no longer has", r.ID, note.Name, note.File).Try("capture a new run")
}

// resumeWorkload sets the variables and the input with which a stored run was captured.
func (a *app) resumeWorkload(r *run.Run) error {
	var note workloadNote
	if r.Read(workloadName, &note) != nil || note.Plain {
		return nil
	}
	w, err := a.notedWorkload(r, note)
	if err != nil {
		return err
	}
	return setScene(w, filepath.Dir(note.File))
}

// rerun is what the command line of fix, verify or tune says about the run to open.
type rerun struct {
	name  string
	flags *pflag.FlagSet
	build *buildFlags
	args  []string // needed only for their secrets, as the build flags are
}

// reopen opens a run to be built and run as it was. open is app.open, or app.openEdited.
func (a *app) reopen(ctx context.Context, open func(context.Context, *run.Run, []string) (*project, error), given rerun) (*project, error) {
	r, err := a.find(given.name)
	if err != nil {
		return nil, err
	}
	if r.Kind == run.Pull {
		return nil, fault.New("run %s was pulled from a store, so it has no workload to prove anything on", r.ID).
			Try("rank a local one by it: `whet bench PKG --fix --rank-by %[1]s`, or `whet fix --rank-by %[1]s` for the latest local run", r.ID)
	} else if r.Foreign() {
		return nil, fault.New("run %s is of a process that whet did not start, so it cannot prove a fix", r.ID).
			Try("use `whet bench PKG --fix`, or start the service with `whet run PKG --load URL --fix`")
	}
	if err := a.completeFromFile(r, &given); err != nil {
		return nil, err
	}
	flags, err := unmask("build flags", r.BuildFlags, given.build.list())
	if err != nil {
		return nil, err
	}
	args, err := unmask("arguments after --", r.Args, given.args)
	if err != nil {
		return nil, err
	}
	p, err := open(ctx, r, flags)
	if err == nil {
		p.suite.Args = args
	}
	return p, err
}

// completeFromFile gives the command what the run took from whet.toml and did not store.
// What the run did store holds, even if the file has changed since.
func (a *app) completeFromFile(r *run.Run, given *rerun) error {
	var note workloadNote
	if r.Read(workloadName, &note) != nil {
		return nil
	}
	w, err := a.notedWorkload(r, note)
	if w == nil {
		return err
	}
	keys := []string{"reset", "timeout"}
	// The file's leave to repeat the program counts on the file's way to reset it.
	if !slices.Contains(note.Overridden, "reset") || given.flags.Changed("reset") {
		keys = append(keys, "repeat")
	}
	for _, word := range r.LoadFlags {
		if holdsSecret(word) {
			keys = append(keys, flagName(word))
		}
	}
	if holdsSecret(r.BuildFlags...) {
		keys = append(keys, "build-flag")
		for _, flag := range namedBuildFlags {
			keys = append(keys, flag[0])
		}
	}
	table := slices.DeleteFunc(slices.Clone(w.Flags), func(s config.Setting) bool {
		return !slices.Contains(keys, s.Key) || slices.Contains(note.Overridden, s.Key)
	})
	if err := applySettings(given.flags, table, filepath.Dir(note.File)); err != nil {
		return err
	}
	if len(given.args) == 0 && holdsSecret(r.Args...) && !slices.Contains(note.Overridden, "args") {
		given.args, err = w.Args.Expanded()
	}
	return err
}

func holdsSecret(words ...string) bool {
	return strings.Contains(strings.Join(words, " "), redact.Mask)
}

// flagName returns the name in a word of the form --name=value.
func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	return name
}

// unmask returns what a run was made with. Secrets are not stored, so the user must repeat those.
func unmask(what string, stored, given []string) ([]string, error) {
	switch {
	case len(given) > 0 && !redact.Restore(stored, given):
		return nil, fault.New("the run was measured with other %s: %q", what, stored).Try("leave them out, or capture a new run")
	case len(given) > 0:
		return given, nil
	case holdsSecret(stored...):
		return nil, errSecretNeeded(what, stored)
	}
	return stored, nil
}

func errSecretNeeded(what string, stored []string) error {
	return fault.New("the run's %s held a secret, which was not stored: %q", what, stored).Try("give them again, as you did when it was captured")
}
