package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/tune"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// tuneFlags choose what is searched, and what becomes of the winner.
type tuneFlags struct {
	kinds     []string
	asked     bool // the user has named the kinds
	maxMemory string
	write     bool
	rerunFlags
}

func (a *app) tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune [RUN]",
		Short: "Find settings that make a run faster with no change to the source",
		Long: `Tries GOGC and GOMEMLIMIT (gc), GOMAXPROCS (procs), newer versions of hot dependencies (deps),
other installed Go releases (go) and a build guided by the run's profile (pgo). What looks good is
combined, checked, and confirmed in fresh runs. Your files change only with --write.
Newer dependencies are downloaded and run only if --try names deps; otherwise they are listed.
RUN is an id or a folder, and defaults to the latest run.`,
		Example: `  whet tune                                tune the latest run
  whet tune --try deps                     download newer dependencies, and run their code
  whet tune --try gc --max-memory 512MiB   the best collector setting within that memory
  whet tune --write                        save default.pgo, or the change to go.mod
  whet tune --repeat --budget 10m          a program, which will run many times`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.asked = cmd.Flags().Changed("try")
			return a.tune(cmd, &f, args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.kinds, "try", tune.Kinds, "the `kinds` of setting to try; newer dependencies are only listed, unless you name deps")
	flags.StringVar(&f.maxMemory, "max-memory", "", "the peak `size` that a setting may reach, such as 512MiB (default: three times today's, and at least 128MiB)")
	flags.BoolVar(&f.write, "write", false, "save the winner's default.pgo, or its change to go.mod and go.sum")
	f.register(cmd)
	budget := flags.Lookup("budget")
	f.limits.budget, budget.DefValue, budget.Usage = tune.DefaultBudget, tune.DefaultBudget.String(), strings.TrimSuffix(budget.Usage, " (default: no limit)")
	return cmd
}

func (f *tuneFlags) options() (o tune.Options, err error) {
	for _, kind := range f.kinds {
		if !slices.Contains(tune.Kinds, kind) {
			return o, fault.New("%q is not a kind of setting", kind).Try("choose among %s", strings.Join(tune.Kinds, ", "))
		}
	}
	o.Kinds = slices.DeleteFunc(slices.Clone(tune.Kinds), func(kind string) bool { return !slices.Contains(f.kinds, kind) })
	if len(o.Kinds) == 0 {
		return o, fault.New("--try names nothing").Try("choose among %s", strings.Join(tune.Kinds, ", "))
	}
	o.OnlyListUpgrades = !f.asked
	if f.limits.budget == 0 {
		return o, fault.New("--budget must be above zero").Try("give a time such as 90s or 10m")
	}
	if f.maxMemory != "" {
		if o.MaxMemory, err = unit.ParseBytes(f.maxMemory); err != nil {
			return o, fault.New("%q is no size for --max-memory", f.maxMemory).Try("%v", err)
		}
	}
	return o, f.limits.check()
}

// words spells the options as flags.
func (f *tuneFlags) words() (words []string) {
	if f.asked {
		words = append(words, "--try", strings.Join(f.kinds, ","))
	}
	if f.maxMemory != "" {
		words = append(words, "--max-memory", f.maxMemory)
	}
	return words
}

func (a *app) tune(cmd *cobra.Command, f *tuneFlags, args []string) error {
	a.fields = noComparisons()
	options, err := f.options()
	if err != nil {
		return err
	}
	names, passed := positional(cmd, args)
	rerun, err := a.rerun(cmd, &f.rerunFlags, strings.Join(names, ""), passed)
	if err != nil {
		return err
	}
	record, err := tune.Run(cmd.Context(), &a.session, tune.Request{Rerun: rerun, Options: options, Chosen: len(f.words()) > 0, Write: f.write})
	if record == nil {
		return err
	}
	save := commandFor("tune", rerun.Run, append(f.words(), "--write")...)
	a.show(func(out *term.Printer) { out.Tuning(&record.Tuning, save) })
	if err != nil {
		return a.failWith(record.Tuning, err)
	}
	if f.write && len(record.Written) == 0 {
		a.show(func(out *term.Printer) { out.Line("There is no file to save, so none was changed.") })
	}
	return a.emit(struct {
		Schema int         `json:"schema"`
		Run    *result.Run `json:"run"`
		result.Tuning
	}{result.Schema, project.Describe(rerun.Run), record.Tuning})
}
