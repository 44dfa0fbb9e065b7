package cli

import (
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/trace"
	"whet.example/whet/internal/diagnose/schedule"
)

// window is the part of a trace to look at.
type window struct{ from, to time.Duration }

func (w *window) register(cmd *cobra.Command) {
	timeFlag(cmd.Flags(), &w.from, "from", 0, "leave out what a trace has before this `time` from its start")
	timeFlag(cmd.Flags(), &w.to, "to", 0, "leave out what a trace has after this `time` from its start")
}

func (w *window) options(cmd *cobra.Command) (schedule.Options, error) {
	if cmd.Flags().Changed("to") && w.to <= w.from {
		return schedule.Options{}, usageError(cmd, "--to must be later than --from")
	}
	return schedule.Options{From: int64(w.from), To: int64(w.to)}, nil
}

func (a *app) traceCommand() *cobra.Command {
	var (
		times  window
		build  buildFlags
		output string
		all    bool
	)
	cmd := &cobra.Command{
		Use:   "trace [PATH...]",
		Short: "Say from an execution trace why cores are idle and requests wait",
		Long: `PATH is a trace of Go 1.11 or later, a folder, an archive, a run, or - for standard input. With none, it
is the latest run. The four wait profiles are for top, list, peek and export: --type net, sync, syscall or sched.`,
		Example: `  whet trace trace.out
  whet trace trace.out --from 2s --to 2.5s -o timeline.json    for ui.perfetto.dev
  whet top trace.out --type sync --cum`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := times.options(cmd)
			if err != nil {
				return err
			}
			return a.trace(cmd.Context(), trace.Request{Paths: args, Window: o, Output: output, BuildFlags: build.list()}, all)
		},
	}
	cmd.Flags().SortFlags = false
	times.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a timeline for Perfetto to this `file`, such as timeline.json or timeline.json.gz")
	cmd.Flags().BoolVar(&all, "all", false, "show every group, wake-up, task and finding")
	build.register(cmd)
	return cmd
}

func (a *app) trace(ctx context.Context, req trace.Request, all bool) error {
	// What an analysis keeps is small, unless very many goroutines are alive at once. Then the room that the collector wants doubles it.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	res, err := trace.Run(ctx, &a.session, req)
	a.doc.Diagnosis, a.doc.Export = res.Diagnosis, res.Export
	if err != nil {
		return err
	}
	a.show(func(p *term.Printer) {
		p.Diagnosis(res.Diagnosis, all)
		if res.Export != nil {
			p.Export(res.Export)
			return
		}
		p.Offer(res.Diagnosis, term.Commands{Evidence: req.Paths, IsGone: slices.Contains(req.Paths, "-")})
	})
	return a.emit(a.doc)
}
