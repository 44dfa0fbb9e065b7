package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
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
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List the runs, newest first", Args: atMost(0), RunE: list}, a.diagnosing(a.addCIFlags(a.showCommand())), a.pruneCommand())
	return cmd
}

func (a *app) listRuns() error {
	store, err := a.session.Store()
	if err != nil {
		return err
	}
	runs, damaged := store.List()
	listed := []*result.Run{}
	for _, r := range runs {
		listed = append(listed, project.Describe(r))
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
			r, err := a.session.Find(strings.Join(args, ""))
			if err != nil {
				return err
			}
			a.showRunHeading(r)
			res, err := analyze.Stored(cmd.Context(), &a.session, r, false)
			return a.showStored(res, all, err)
		},
	}
	allFlag(cmd, &all)
	return cmd
}

func (a *app) showRunHeading(r *run.Run) {
	a.show(func(p *term.Printer) { p.Run(project.Describe(r)) })
}

// showStored ends a command with a stored run's findings and fixes, or with the error of its job.
func (a *app) showStored(res fix.Result, all bool, err error) error {
	a.keep(res)
	if err != nil {
		return err
	}
	a.show(func(out *term.Printer) {
		out.Diagnosis(res.Diagnosis, all)
		switch {
		case res.Run.Kind == run.Pull:
			out.Pulled(res.Run.ID, res.Diagnosis, commandsAfter(res.Run))
		case res.Record == nil:
			out.Offer(res.Diagnosis, commandsAfter(res.Run))
		default:
			out.Optimization(&res.Record.Optimization)
			out.AfterFixes(&res.Record.Optimization, res.Diagnosis, writeCommand(res.Run, res.Record.Selection), commandsAfter(res.Run))
		}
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
	store, err := a.session.Store()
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
