package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

func (a *app) runsCommand() *cobra.Command {
	list := func(*cobra.Command, []string) error { return a.listRuns() }
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List, show and prune stored runs",
		Long:  `Runs live in $WHET_DIR, or else in .whet in the module's root, or, where that is read-only, in your cache folder.`,
		Example: `  whet runs                  list them, newest first
  whet runs show             the latest run's findings and fixes
  whet runs prune --keep 3   remove all but the newest three`,
		SuggestionsMinimumDistance: 2, Args: subcommandsOnly, RunE: list,
	}
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List the runs, newest first", Args: atMost(0), RunE: list}, a.showCommand(), a.pruneCommand())
	return cmd
}

func (a *app) store() (*run.Store, error) {
	dir, err := a.workDir()
	return run.StoreFor(gotool.Root(dir)), err
}

func (a *app) find(name string) (*run.Run, error) {
	store, err := a.store()
	if err != nil {
		return nil, err
	}
	return store.Find(name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (a *app) listRuns() error {
	store, err := a.store()
	if err != nil {
		return err
	}
	runs, damaged := store.List()
	listed := []*result.Run{}
	for _, r := range runs {
		listed = append(listed, describe(r))
	}
	a.show(func(p *term.Printer) { p.Runs(listed, damaged) })
	return a.emit(map[string]any{"schema": result.Schema, "runs": listed, "damaged": append([]string{}, damaged...)})
}

func (a *app) showCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "show [RUN]",
		Short:   "Show a run's findings, and its fixes if it has any",
		Example: "  whet runs show\n  whet runs show 20261225-141500-k3xa --json",
		Args:    atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.diagnoses = true
			r, err := a.find(strings.Join(args, ""))
			if err != nil {
				return err
			}
			return a.showRun(cmd.Context(), r, all, false)
		},
	}
	allFlag(cmd, &all)
	return cmd
}

// diagnoseRun puts a stored run's findings and fixes in the document. It returns the record of those fixes, or nil.
func (a *app) diagnoseRun(ctx context.Context, r *run.Run, withLogs bool) (*fix.Record, error) {
	a.doc.Run = describe(r)
	if (r.Foreign() || onlyStacksCanTell(r)) && r.Status != run.Running && len(r.Workloads) > 0 {
		// It is joined afresh each time, since the right checkout may be here now.
		if err := a.diagnoseForeign(ctx, r, nil); err != nil {
			return nil, err
		}
	} else if stored := new(result.Diagnosis); r.Read(diagnosisName, stored) == nil && stored.Findings != nil {
		a.doc.Diagnosis = stored
	} else {
		p, err := a.open(ctx, r, r.BuildFlags)
		if err != nil {
			return nil, err
		}
		defer p.suite.Tool.Close()
		if err := p.diagnose(); err != nil {
			return nil, err
		}
	}
	if withLogs {
		diagnose.AddLogs(a.doc.Diagnosis, r)
	}
	record := fix.Stored(r)
	if record != nil {
		a.doc.Optimization, a.doc.Gaps = &record.Optimization, append(a.doc.Gaps, record.Gaps...)
	}
	return record, nil
}

func (a *app) showRun(ctx context.Context, r *run.Run, all, withLogs bool) error {
	a.show(func(p *term.Printer) { p.Run(describe(r)) })
	record, err := a.diagnoseRun(ctx, r, withLogs)
	if err != nil {
		return err
	}
	a.show(func(out *term.Printer) {
		p := &project{app: a, run: r}
		if out.Diagnosis(a.doc.Diagnosis, all); r.Kind == run.Pull {
			out.Pulled(r.ID, a.doc.Findings)
			return
		} else if record == nil {
			out.Offer(a.doc.Findings, p.offer())
			return
		}
		chosen := fixFlags{Selection: record.Selection}
		out.Optimization(&record.Optimization, p.fixCommand(append(chosen.words(), "--write")...))
	})
	return a.emit(a.doc)
}

func (a *app) pruneCommand() *cobra.Command {
	var keep int
	var olderThan time.Duration
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Remove old and damaged runs, with their patches",
		Example: "  whet runs prune\n  whet runs prune --keep 0\n  whet runs prune --older-than 7d",
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keep < 0 {
				return usageError(cmd, "--keep cannot be negative")
			}
			if cmd.Flags().Changed("older-than") && !cmd.Flags().Changed("keep") {
				keep = 0
			}
			return a.prune(keep, olderThan)
		},
	}
	cmd.Flags().IntVar(&keep, "keep", 10, "keep this `number` of the newest runs; 0 if only --older-than is given")
	timeFlag(cmd.Flags(), &olderThan, "older-than", 0, "remove only the runs older than this `time`")
	return cmd
}

func (a *app) prune(keep int, olderThan time.Duration) error {
	store, err := a.store()
	if err != nil {
		return err
	}
	removed, bytes, err := store.Prune(keep, time.Now().Add(-olderThan))
	if err != nil {
		return fault.New("cannot remove a run: %v", err).Try("check its permissions, or remove the folder yourself")
	}
	a.show(func(p *term.Printer) {
		p.Line("Removed %s (%s).", unit.Plural(len(removed), "run"), unit.Bytes(float64(bytes)))
	})
	return a.emit(map[string]any{"schema": result.Schema, "removed": removed, "bytes": bytes})
}
