package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// rerunFlags are those of the commands that build and run a stored run's workloads again.
type rerunFlags struct {
	limits  limits
	build   buildFlags
	program programFlags
}

func (f *rerunFlags) register(cmd *cobra.Command) {
	f.limits.register(cmd)
	f.build.register(cmd)
	f.program.register(cmd)
	f.program.load.set.VisitAll(func(f *pflag.Flag) { f.Hidden = true }) // needed only to give a secret again
}

// rerun finds the named run, and says how to run it again. args are those after "--".
func (a *app) rerun(cmd *cobra.Command, f *rerunFlags, name string, args []string) (project.Rerun, error) {
	r, err := a.session.Find(name)
	if err != nil {
		return project.Rerun{}, err
	}
	args, err = a.completeFromFile(r, cmd.Flags(), args)
	return project.Rerun{
		Run: r, BuildFlags: f.build.list(), Args: args, Timeout: f.limits.timeout, Budget: project.Budget(f.limits.budget),
		Program: func() (*workload.Program, error) { return f.program.stored(r, &f.limits) },
	}, err
}

// completeFromFile sets the flags that the run took from whet.toml and did not store, and returns the
// arguments after "--". What the run did store holds, even if the file has changed since.
func (a *app) completeFromFile(r *run.Run, flags *pflag.FlagSet, args []string) ([]string, error) {
	note := project.NoteOf(r)
	if note == nil {
		return args, nil
	}
	w, err := a.session.NotedWorkload(r, note)
	if w == nil {
		return args, err
	}
	keys := []string{"reset", "timeout"}
	// The file's leave to repeat the program counts on the file's way to reset it.
	if !slices.Contains(note.Overridden, "reset") || flags.Changed("reset") {
		keys = append(keys, "repeat")
	}
	for _, word := range r.LoadFlags {
		if project.HoldsSecret(word) {
			keys = append(keys, flagName(word))
		}
	}
	if project.HoldsSecret(r.BuildFlags...) {
		keys = append(keys, "build-flag")
		for _, flag := range namedBuildFlags {
			keys = append(keys, flag[0])
		}
	}
	table := slices.DeleteFunc(slices.Clone(w.Flags), func(s config.Setting) bool {
		return !slices.Contains(keys, s.Key) || slices.Contains(note.Overridden, s.Key)
	})
	if err := applySettings(flags, table, filepath.Dir(note.File)); err != nil {
		return nil, err
	}
	if len(args) == 0 && project.HoldsSecret(r.Args...) && !slices.Contains(note.Overridden, "args") {
		return w.Args.Expanded()
	}
	return args, nil
}

// flagName returns the name in a word of the form --name=value.
func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	return name
}
