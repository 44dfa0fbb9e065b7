package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// choiceFlags choose what bench, run and compare measure, where their arguments do not.
type choiceFlags struct{ workload, changed string }

func (f *choiceFlags) register(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.changed, "changed", "", "run only the packages that the change since this git `ref` touches")
	cmd.Flags().StringVar(&f.workload, "workload", "", "the `name` of a workload in "+config.Name+" (default: its usual one, if no package is named)")
	cmd.Flags().BoolVar(&a.settings.ignored, "no-config", false, "do not read "+config.Name)
	// This fails only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc("workload", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		if file, err := a.readSettings(); err == nil && file != nil {
			return file.Names(), cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	})
}

// chosen is a command's arguments, divided.
type chosen struct {
	sides    []string // of compare
	patterns []string
	passed   []string
	// asGiven is set if compare is not of this checkout, so that nothing here has a say in it.
	asGiven bool
}

// choose finds the workload that a command means, and sets the flags that whet.toml has for it.
func (a *app) choose(cmd *cobra.Command, f *choiceFlags, args []string) (*chosen, error) {
	c := new(chosen)
	c.patterns, c.passed = positional(cmd, args)
	dir, err := a.session.WorkDir()
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("changed") && f.changed == "" {
		return nil, fault.New("--changed names no ref").Try("give one, such as origin/main; if it comes from a variable, that is not set")
	}
	isCompare := cmd.Name() == "compare"
	if isCompare {
		a.fields = map[string]any{"comparisons": []result.Comparison{}, "gaps": []result.Gap{}}
		if c.asGiven = compare.AreElsewhere(cmd.Context(), &a.session, dir, c.patterns); c.asGiven && f.workload+f.changed != "" {
			return nil, fault.New("--workload and --changed are for versions of this checkout, and these sides are files or folders").Try("leave them out, or give git refs")
		} else if c.asGiven {
			return c, nil
		}
	}
	file, err := a.readSettings()
	if err != nil {
		return nil, err
	}
	name := f.workload
	if last := len(c.patterns) - 1; file != nil && name == "" && last >= 0 && file.Named(c.patterns[last]) != nil && (!isCompare || !compare.IsRef(cmd.Context(), dir, c.patterns[last])) {
		name, c.patterns = c.patterns[last], c.patterns[:last]
	}
	if isCompare {
		c.sides, c.patterns = compare.SplitSides(cmd.Context(), dir, c.patterns)
	}
	if file == nil && name != "" {
		return nil, fault.New("there is no %s here or above, so no workload %s", config.Name, name).Try("write one with a table [workloads.%s], or name packages", name)
	} else if file == nil {
		return c, nil
	}
	w, err := chooseWorkload(cmd, file, name, c.patterns)
	if err != nil {
		return nil, err
	}
	var own []config.Setting
	if a.settings.workload = w; w != nil {
		own = w.Flags
	}
	for _, s := range own {
		if isOverridden(cmd.Flags(), s.Key) {
			a.settings.overridden = append(a.settings.overridden, s.Key)
		}
	}
	if cmd.ArgsLenAtDash() >= 0 {
		a.settings.overridden = append(a.settings.overridden, "args")
	}
	// What is set first holds. The baseline is left for when a gate needs it.
	tables := [][]config.Setting{own, slices.DeleteFunc(slices.Clone(file.Gate), func(s config.Setting) bool { return s.Key == "baseline" })}
	if isCompare {
		tables = [][]config.Setting{file.Compare, own}
	}
	for _, table := range tables {
		err = cmp.Or(err, applySettings(cmd.Flags(), table, filepath.Dir(file.Path)))
	}
	return c, err
}

func isSet(cmd *cobra.Command, names ...string) bool {
	return slices.ContainsFunc(names, cmd.Flags().Changed)
}

// runsProgram reports whether a command's flags make it run a program, and not benchmarks.
func runsProgram(cmd *cobra.Command) bool {
	repeat, _ := cmd.Flags().GetBool("repeat") // bench has neither
	program, _ := cmd.Flags().GetBool("program")
	return cmd.Name() == "run" || repeat || program || isSet(cmd, "load", "targets")
}

// chooseWorkload returns nil if the command is to do as it does with no file.
func chooseWorkload(cmd *cobra.Command, file *config.File, name string, patterns []string) (*config.Workload, error) {
	suits := func(w *config.Workload) bool {
		if cmd.Name() != "compare" || runsProgram(cmd) || isSet(cmd, "bench") {
			return w.IsProgram == runsProgram(cmd) && (cmd.Name() != "compare" || !w.Has("tests"))
		}
		return !w.Has("tests")
	}
	switch w := file.Named(name); {
	case name == "" && len(patterns) == 0:
		return file.Usual(suits), nil
	case name == "":
		// A word with no dot or slash can only be a standard package, or a module with such a name.
		near := unit.Nearest(patterns[0], file.Names())
		if near != "" && !strings.ContainsAny(patterns[0], `./\`) && !isStandardOrOwn(cmd.Context(), filepath.Dir(file.Path), patterns[0]) {
			return nil, fault.New("%s has no workload %q", file.Path, patterns[0]).Try("did you mean %s?", near)
		}
		return nil, nil
	case w == nil:
		return nil, fault.New("%s has no workload %q", file.Path, name).Try("%s", file.Suggest(name))
	case len(patterns) > 0:
		return nil, fault.New("the workload %s names its own packages, so it does not go with %s", name, patterns[0]).Try("name one workload, or else packages")
	case suits(w):
		return w, nil
	case w.IsProgram:
		return nil, fault.New("the workload %s is a program", name).Try("use `whet run %s`", name)
	case w.Has("tests") && cmd.Name() == "compare":
		return nil, fault.New("the workload %s is tests, which compare does not time", name).Try("name one of benchmarks, or a program")
	}
	return nil, fault.New("the workload %s has no program", name).Try("use `whet bench %s`", name)
}

func isStandardOrOwn(ctx context.Context, dir, word string) bool {
	tool, err := gotool.Open(ctx, dir, nil)
	if err != nil {
		return true // the command says what is wrong with Go
	}
	defer tool.Close()
	_, err = tool.Match(ctx, []string{word})
	return err == nil
}

// enter moves to the workload's folder, and returns the command's arguments. If idle, a change left
// nothing to run, and the command's result has been given.
func (a *app) enter(cmd *cobra.Command, f *choiceFlags, c *chosen) (args []string, idle bool, err error) {
	isCompare := cmd.Name() == "compare"
	if w := a.settings.workload; w != nil {
		if err := a.enterWorkload(cmd, w, c); err != nil {
			return nil, false, err
		}
	}
	needsBase := isCompare && !c.asGiven && len(c.sides) == 0 && !isSet(cmd, "old-go", "new-go", "old-flag", "new-flag")
	if f.changed != "" {
		if err := a.narrow(cmd, f.changed, c, needsBase); err != nil {
			return nil, false, err
		} else if len(c.patterns) == 0 {
			return nil, true, a.showIdle(cmd, c)
		}
	} else if needsBase && a.settings.file != nil {
		if c.sides, err = a.usualBase(cmd.Context()); err != nil {
			return nil, false, err
		}
	}
	if isCompare && len(c.sides) == 1 && !strings.Contains(c.sides[0], "..") && len(c.patterns) > 0 && c.patterns[0] == "." {
		c.sides = append(c.sides, ".") // or the package would be taken for the new side
	}
	// Parsing them again tells the command where the dashes are now.
	err = cmd.Flags().Parse(slices.Concat(c.sides, c.patterns, []string{"--"}, c.passed))
	return cmd.Flags().Args(), false, err
}

func (a *app) enterWorkload(cmd *cobra.Command, w *config.Workload, c *chosen) error {
	here, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	if page := cmd.Flags().Lookup("html"); page != nil && page.Changed && page.Value.String() != "-" {
		err = page.Value.Set(fspath.Resolve(here, page.Value.String()))
	}
	if w.IsProgram && cmd.Name() == "compare" {
		err = cmp.Or(err, cmd.Flags().Set("program", "true"))
	}
	a.session.Dir = filepath.Dir(a.settings.file.Path)
	if err = cmp.Or(err, w.Apply(a.session.Dir)); err != nil {
		return err
	}
	if c.patterns, err = w.Targets.Expanded(); len(c.patterns) == 0 {
		c.patterns = []string{"./..."}
	}
	for i, pattern := range c.patterns {
		// In a file, "cmd/api" is meant as a folder.
		if !gotool.IsPath(pattern) && fspath.IsDir(fspath.Resolve(a.session.Dir, strings.TrimSuffix(pattern, "..."))) || strings.HasPrefix(pattern, "-") {
			c.patterns[i] = "./" + pattern
		}
	}
	if err == nil && cmd.ArgsLenAtDash() < 0 {
		c.passed, err = w.Args.Expanded()
	}
	a.progress.Note("Workload %s of %s: %s", w.Name, config.Name, strings.Join(c.patterns, " "))
	return err
}

// usualBase is compare's old side in a project that has a whet.toml.
func (a *app) usualBase(ctx context.Context) ([]string, error) {
	if base := a.settings.file.Base; base != nil {
		return base.Expanded()
	}
	if repo, err := git.Open(ctx, filepath.Dir(a.settings.file.Path)); err == nil {
		if branch := repo.MainBranch(ctx); branch != "" {
			return []string{branch}, nil
		}
	}
	return nil, fault.New("compare needs something to compare with").Try(`name a git ref, or put base = "REF" under [compare] in %s`, config.Name)
}
