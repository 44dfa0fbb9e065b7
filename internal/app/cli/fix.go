package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

func (a *app) fixCommand() *cobra.Command {
	var (
		fixes   fixFlags
		limits  limits
		build   buildFlags
		program programFlags
	)
	cmd := &cobra.Command{
		Use:   "fix [RUN]",
		Short: "Rewrite a run's findings, prove each fix, and write a patch",
		Long: `Rewrites the findings that have a safe rewrite. Each fix must pass the tests, agree with the old
code on generated inputs, and be measurably better; it ends as accepted, rejected or withheld.
Your files change only with --write. RUN is an id or a folder, and defaults to the latest run.`,
		Example: `  whet fix                                  prove the fixes for the latest run
  whet fix --write                          apply them
  whet fix --only regexp-compile-per-call   one rule
  whet fix --skip 3fa41c09 --budget 2m      all but one finding, within two minutes
  whet fix --rank-by latest                 what costs most in the last pull comes first`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.diagnoses = true
			if err := cmp.Or(limits.check(), fixes.check()); err != nil {
				return err
			}
			names, passed := positional(cmd, args)
			name, err := a.runToFix(&fixes, strings.Join(names, ""))
			if err != nil {
				return err
			}
			ctx, cancel := limits.within(cmd.Context(), 1)
			defer cancel()
			p, err := a.reopen(ctx, a.open, rerun{name, cmd.Flags(), &build, passed})
			if errors.Is(err, context.DeadlineExceeded) {
				return limits.spent("loading the source")
			} else if err != nil {
				return err
			}
			defer p.suite.Tool.Close()
			p.suite.Timeout = limits.timeout
			if p.run.Kind == run.Program {
				if err := program.revive(p, &limits); err != nil {
					return err
				}
			}
			if err := p.diagnose(); err != nil {
				return err
			}
			return p.fix(ctx, &fixes)
		},
	}
	cmd.Flags().SortFlags = false
	fixes.register(cmd)
	limits.register(cmd)
	build.register(cmd)
	program.register(cmd)
	program.load.set.VisitAll(func(f *pflag.Flag) { f.Hidden = true }) // needed only to give a secret again
	return cmd
}

// fix proves and delivers the fixes, and prints the command's result.
func (p *project) fix(ctx context.Context, f *fixFlags) error {
	record := fix.Stored(p.run)
	if err := p.checkIDs(f, record); err != nil {
		return err
	}
	ranker, rankingGaps := p.ranker(ctx, f)
	// With --write, a patch that the user has just read is the one to apply.
	if !f.write || !record.Covers(f.Selection) {
		if err := provable(p.run.Workloads[0]); err != nil {
			return err
		}
		if err := p.allowRepeats(ctx, f.Count(p.diagnosis.Findings)); err != nil {
			return err
		}
		o := fix.Optimizer{Suite: p.suite, Program: p.program, Run: p.run, Selection: f.Selection, Progress: p.progress, Ranker: ranker}
		outcome, err := o.Fix(ctx, p.diagnosis)
		if err != nil {
			return err
		}
		// An edit during the proof would leave it about a mixture of two programs.
		if _, err := p.unchanged(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		if record, err = fix.Deliver(p.run, p.program, f.Selection, outcome); err != nil {
			return err
		}
	} else if ranker != nil {
		record.Ranking = ranker.Rank(record.Fixes, p.run, p.diagnosis.Findings)
	}
	record.Gaps = append(record.Gaps, rankingGaps...)
	var err error
	if errors.Is(ctx.Err(), context.Canceled) {
		err = ctx.Err() // the verdicts so far are shown, and no file changes
	} else if f.write && len(record.Files) > 0 && !record.Unconfirmed {
		err = record.Write(p.run)
	}
	p.doc.Run, p.doc.Optimization, p.doc.Gaps = describe(p.run), &record.Optimization, append(p.doc.Gaps, record.Gaps...)
	p.show(func(out *term.Printer) {
		out.Gaps(record.Gaps)
		out.Optimization(&record.Optimization, p.fixCommand(append(f.words(), "--write")...))
	})
	if err != nil {
		return err
	}
	return p.emit(p.doc)
}

// checkIDs refuses an id in --only that names nothing. One in --skip may name a finding that
// only another fix uncovers.
func (p *project) checkIDs(f *fixFlags, record *fix.Record) error {
	for _, id := range f.Only {
		earlier := record != nil && slices.ContainsFunc(record.Fixes, func(fix result.Fix) bool { return fix.ID == id })
		if rules.Named(id) == nil && p.diagnosis.Hits[id] == nil && !earlier {
			return fault.New("run %s has no finding with the id %s", p.run.ID, id).Try("`whet runs show %s` lists its findings", p.run.ID)
		}
	}
	return nil
}
