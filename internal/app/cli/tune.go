package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/tune"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// tuneFlags choose what is searched, and what becomes of the winner.
type tuneFlags struct {
	kinds     []string
	asked     bool // the user has named the kinds
	maxMemory string
	write     bool
	limits    limits
	build     buildFlags
	program   programFlags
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
			names, passed := positional(cmd, args)
			f.asked = cmd.Flags().Changed("try")
			return a.tune(cmd.Context(), &f, rerun{strings.Join(names, ""), cmd.Flags(), &f.build, passed})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.kinds, "try", tune.Kinds, "the `kinds` of setting to try; newer dependencies are only listed, unless you name deps")
	flags.StringVar(&f.maxMemory, "max-memory", "", "the peak `size` that a setting may reach, such as 512MiB (default: three times today's, and at least 128MiB)")
	flags.BoolVar(&f.write, "write", false, "save the winner's default.pgo, or its change to go.mod and go.sum")
	f.limits.register(cmd)
	budget := flags.Lookup("budget")
	f.limits.budget, budget.DefValue, budget.Usage = tune.DefaultBudget, tune.DefaultBudget.String(), strings.TrimSuffix(budget.Usage, " (default: no limit)")
	f.build.register(cmd)
	f.program.register(cmd)
	f.program.load.set.VisitAll(func(f *pflag.Flag) { f.Hidden = true }) // needed only to give a secret again
	return cmd
}

func (f *tuneFlags) options() (o tune.Options, err error) {
	for _, kind := range f.kinds {
		if !slices.Contains(tune.Kinds, kind) {
			return o, fault.New("%q is not a kind of setting", kind).Try("choose among %s", strings.Join(tune.Kinds, ", "))
		}
	}
	if o.Kinds = slices.DeleteFunc(slices.Clone(tune.Kinds), func(kind string) bool { return !slices.Contains(f.kinds, kind) }); len(o.Kinds) == 0 {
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

func (a *app) tune(ctx context.Context, f *tuneFlags, given rerun) error {
	start := time.Now()
	a.fields = map[string]any{"comparisons": []result.Comparison{}, "gaps": []result.Gap{}}
	options, err := f.options()
	if err != nil {
		return err
	}
	if r, err := a.find(given.name); err == nil && r.Kind == run.Pull {
		return fault.New("run %s was pulled from a store, so it has no workload to time settings on", r.ID).
			Try("name a local run; `whet export %s -o default.pgo` writes this one's profile for PGO", r.ID)
	} else if err == nil && r.Foreign() {
		return fault.New("run %s is of a process that whet did not start, so it cannot be tuned", r.ID).Try("capture one with `whet bench PKG` or `whet run PKG`")
	}
	loading, cancel := f.limits.within(ctx, 1)
	defer cancel()
	p, err := a.reopen(loading, a.open, given)
	if errors.Is(err, context.DeadlineExceeded) {
		return f.limits.spent("loading the source")
	} else if err != nil {
		return err
	}
	defer p.suite.Tool.Close()
	p.suite.Timeout = f.limits.timeout

	// With --write, a winner that the user has just read is the one to save.
	record := tune.Stored(p.run)
	if record == nil || !f.write || (len(f.words()) > 0 && !record.Options.Equal(options)) {
		tuner := &tune.Tuner{Options: options, Suite: p.suite, Run: p.run, Progress: a.progress, Start: start, Budget: f.limits.budget}
		if record, err = p.searchSettings(ctx, f, tuner); err != nil {
			return err
		}
	}
	if err = ctx.Err(); err == nil && f.write {
		err = record.Write()
	}
	save := p.fixCommand(append(f.words(), "--write")...)
	save[1] = "tune"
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
	}{result.Schema, describe(p.run), record.Tuning})
}

func (p *project) searchSettings(ctx context.Context, f *tuneFlags, tuner *tune.Tuner) (*tune.Record, error) {
	if p.run.Kind == run.Program {
		if err := cmp.Or(provable(p.run.Workloads[0]), f.program.revive(p, &f.limits)); err != nil {
			return nil, err
		}
		asked := time.Now()
		if err := p.allowRuns(ctx, p.suite.Program, tuner.MostRuns()); err != nil {
			return nil, err
		}
		tuner.Start = tuner.Start.Add(time.Since(asked))
	}
	record, err := tuner.Tune(ctx)
	if err != nil {
		return nil, err
	}
	// An edit during the search would leave it about a mixture of two programs.
	if _, err := p.unchanged(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	if err := record.Unchanged(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil && record.Winner == nil {
		return record, nil // an earlier search may say more
	}
	if err := record.Save(p.run); fault.IsDiskFull(err) {
		return nil, err
	}
	return record, nil // a run in a read-only place can still be tuned
}
