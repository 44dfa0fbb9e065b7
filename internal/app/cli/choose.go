package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/scope"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
)

// choiceFlags choose what bench, run and compare measure, where their arguments do not.
type choiceFlags struct {
	workload, changed string

	ofProgram bool // the command always runs a program
	hasSides  bool // the command's arguments start with the versions that it compares
}

// addWorkloadFlags lets whet.toml and --changed choose what a command measures.
func (a *app) addWorkloadFlags(cmd *cobra.Command, f *choiceFlags) *cobra.Command {
	f.register(a, cmd)
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.choose(cmd, f, args)
		if err != nil {
			return err
		}
		return a.runChosen(cmd, f, c, work)
	}
	return cmd
}

// addWorkloadAndCIFlags is addWorkloadFlags and addCIFlags. The gate starts between the two steps of
// the first: whet.toml may set its flags, and its paths are from the folder that the user is in.
func (a *app) addWorkloadAndCIFlags(cmd *cobra.Command, f *choiceFlags) *cobra.Command {
	f.register(a, cmd)
	publish := new(publishFlags)
	publish.register(cmd)
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.choose(cmd, f, args)
		err = cmp.Or(err, a.startPublisher(cmd, publish)) // also after an error, which its formats then tell of
		if err == nil {
			err = a.runChosen(cmd, f, c, work)
		}
		return a.publisher.end(err)
	}
	return cmd
}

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

func isSet(cmd *cobra.Command, names ...string) bool {
	return slices.ContainsFunc(names, cmd.Flags().Changed)
}

// runsProgram reports whether a command's flags make it run a program, and not benchmarks.
func (f *choiceFlags) runsProgram(cmd *cobra.Command) bool {
	repeat, _ := cmd.Flags().GetBool("repeat") // bench has neither
	program, _ := cmd.Flags().GetBool("program")
	return f.ofProgram || repeat || program || isSet(cmd, "load", "targets", "mix", "driver")
}

// wanted says which of whet.toml's workloads the command can take. With no flag for either kind, compare takes both.
func (f *choiceFlags) wanted(cmd *cobra.Command) scope.Wanted {
	if f.runsProgram(cmd) {
		return scope.Wanted{Programs: true, Timed: f.hasSides}
	}
	return scope.Wanted{Benchmarks: true, Programs: f.hasSides && !isSet(cmd, "bench"), Timed: f.hasSides}
}

// choose finds the workload that a command means, and sets the flags that whet.toml has for it.
func (a *app) choose(cmd *cobra.Command, f *choiceFlags, args []string) (*chosen, error) {
	ctx := cmd.Context()
	c := new(chosen)
	c.patterns, c.passed = positional(cmd, args)
	dir, err := a.session.WorkDir()
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("changed") && f.changed == "" {
		return nil, fault.New("--changed names no ref").Try("give one, such as origin/main; if it comes from a variable, that is not set")
	}
	if f.hasSides {
		a.fields = noComparisons()
		c.asGiven = compare.AreElsewhere(ctx, &a.session, dir, c.patterns)
	}
	if c.asGiven && f.workload+f.changed != "" {
		return nil, fault.New("--workload and --changed are for versions of this checkout, and these sides are files or folders").Try("leave them out, or give git refs")
	}
	if c.asGiven {
		return c, nil
	}
	file, err := a.readSettings()
	if err != nil {
		return nil, err
	}
	name := f.workload
	if file != nil && name == "" && len(c.patterns) > 0 {
		last := c.patterns[len(c.patterns)-1]
		// A ref comes before a workload of the same name.
		if file.Named(last) != nil && (!f.hasSides || !compare.IsRef(ctx, dir, last)) {
			name, c.patterns = last, c.patterns[:len(c.patterns)-1]
		}
	}
	if f.hasSides {
		c.sides, c.patterns = compare.SplitSides(ctx, dir, c.patterns)
	}
	if file == nil && name != "" {
		return nil, fault.New("there is no %s here or above, so no workload %s", config.Name, name).Try("write one with a table [workloads.%s], or name packages", name)
	}
	if file == nil {
		return c, nil
	}
	a.settings.workload, err = scope.Workload(ctx, file, name, c.patterns, f.wanted(cmd))
	if err != nil {
		return nil, err
	}
	return c, a.settings.setFlags(cmd, f)
}

// setFlags sets the flags that the file has for the command and its workload, and notes those that the command line replaces.
func (s *settings) setFlags(cmd *cobra.Command, f *choiceFlags) (err error) {
	var own []config.Setting
	if s.workload != nil {
		own = s.workload.Flags
	}
	for _, setting := range own {
		if isOverridden(cmd.Flags(), setting.Key) {
			s.overridden = append(s.overridden, setting.Key)
		}
	}
	if cmd.ArgsLenAtDash() >= 0 {
		s.overridden = append(s.overridden, "args")
	}
	// What is set first holds. The baseline is left for when a gate needs it.
	tables := [][]config.Setting{own, slices.DeleteFunc(slices.Clone(s.file.Gate), func(s config.Setting) bool { return s.Key == "baseline" })}
	if f.hasSides {
		tables = [][]config.Setting{s.file.Compare, own}
	}
	for _, table := range tables {
		err = cmp.Or(err, applySettings(cmd.Flags(), table, filepath.Dir(s.file.Path)))
	}
	return err
}

// runChosen moves to the workload's folder, applies --changed, and calls work with the arguments that result.
func (a *app) runChosen(cmd *cobra.Command, f *choiceFlags, c *chosen, work func(*cobra.Command, []string) error) (err error) {
	if a.settings.workload != nil {
		if err := a.enterWorkload(cmd, f, c); err != nil {
			return err
		}
	}
	needsBase := f.hasSides && !c.asGiven && len(c.sides) == 0 && !isSet(cmd, "old-go", "new-go", "old-flag", "new-flag")
	if f.changed != "" {
		if err := a.narrow(cmd, f, c, needsBase); err != nil {
			return err
		}
		if len(c.patterns) == 0 {
			return a.showIdle(cmd, f, c)
		}
	} else if needsBase && a.settings.file != nil {
		c.sides, err = scope.UsualBase(cmd.Context(), a.settings.file)
		if err != nil {
			return err
		}
	}
	if len(c.sides) == 1 && !strings.Contains(c.sides[0], "..") && len(c.patterns) > 0 && c.patterns[0] == "." {
		c.sides = append(c.sides, ".") // or the package would be taken for the new side
	}
	// Parsing them again tells the command where the dashes are now.
	if err := cmd.Flags().Parse(slices.Concat(c.sides, c.patterns, []string{"--"}, c.passed)); err != nil {
		return err
	}
	args := cmd.Flags().Args()
	learnSecrets(cmd, args) // whet.toml may have added some
	return work(cmd, args)
}

func (a *app) enterWorkload(cmd *cobra.Command, f *choiceFlags, c *chosen) error {
	w := a.settings.workload
	here, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	if page := cmd.Flags().Lookup("html"); page != nil && page.Changed && page.Value.String() != "-" {
		err = page.Value.Set(fspath.Resolve(here, page.Value.String()))
	}
	if w.IsProgram && f.hasSides {
		err = cmp.Or(err, cmd.Flags().Set("program", "true"))
	}
	a.session.Dir = filepath.Dir(a.settings.file.Path)
	if err := cmp.Or(err, w.Apply(a.session.Dir)); err != nil {
		return err
	}
	c.patterns, err = scope.Patterns(w, a.session.Dir)
	if err == nil && cmd.ArgsLenAtDash() < 0 {
		c.passed, err = w.Args.Expanded()
	}
	a.progress.Note("Workload %s of %s: %s", w.Name, config.Name, strings.Join(c.patterns, " "))
	return err
}
