package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/report/perfetto"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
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

type traceFlags struct {
	window
	all    bool
	output string
	build  buildFlags
}

func (a *app) traceCommand() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace [PATH...]",
		Short: "Say from an execution trace why cores are idle and requests wait",
		Long: `PATH is a trace of Go 1.11 or later, a folder, an archive, a run, or - for standard input. With none, it
is the latest run. The four wait profiles are for top, list, peek and export: --type net, sync, syscall or sched.`,
		Example: `  whet trace trace.out
  whet trace trace.out --from 2s --to 2.5s -o timeline.json    for ui.perfetto.dev
  whet top trace.out --type sync --cum`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := f.options(cmd)
			if err != nil {
				return err
			}
			o.Timeline = f.output != ""
			return a.trace(cmd.Context(), args, &f, o)
		},
	}
	cmd.Flags().SortFlags = false
	f.register(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write a timeline for Perfetto to this `file`, such as timeline.json or timeline.json.gz")
	cmd.Flags().BoolVar(&f.all, "all", false, "show every group, wake-up, task and finding")
	f.build.register(cmd)
	return cmd
}

func (a *app) trace(ctx context.Context, paths []string, f *traceFlags, o schedule.Options) error {
	// What an analysis keeps is small, unless very many goroutines are alive at once. Then the room that the collector wants doubles it.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	found, err := analyze.Gather(ctx, &a.session, paths)
	if err != nil {
		return err
	}
	defer found.Close()
	files, gaps, err := input.Traces(ctx, found.Files)
	switch {
	case err != nil:
		return err
	case o.Timeline && len(files) > 1:
		return fault.New("a timeline is of one trace, and here are %d", len(files)).Try("name one, such as %s", files[0].Path)
	case o.Timeline && found.Holds(f.output):
		return errOverwrite(f.output)
	}
	if o.Timeline {
		if err := checkOutput("-o", found.Resolve(f.output), earlierTimeline); err != nil {
			return err
		}
	}
	lister, done := a.lister(ctx, found, f.build.list())
	defer done()
	a.progress.Step("reading %s", files[0].Name)
	d, analyses, err := diagnose.Traces(ctx, lister.Tool, files, o)
	if err != nil {
		return err
	}
	a.doc.Diagnosis, d.Gaps = d, slices.Insert(d.Gaps, 0, gaps...)
	if o.Timeline {
		if a.doc.Export, err = writeTimeline(found.Resolve(f.output), analyses[0]); err != nil {
			return err
		}
	}
	a.show(func(p *term.Printer) {
		if p.Diagnosis(d, f.all); a.doc.Export != nil {
			p.Export(a.doc.Export)
		}
	})
	return a.emit(a.doc)
}

func writeTimeline(path string, a *schedule.Analysis) (e *result.Export, err error) {
	e = &result.Export{Format: "perfetto", Path: path}
	var reduced []string
	if t := a.Timeline; t.Grain > 0 {
		reduced = append(reduced, "turns on a core within "+unit.Seconds(float64(t.Grain)/1e9)+" are joined")
	}
	if t := a.Timeline; t.Dropped > 0 {
		reduced = append(reduced, unit.Count(float64(t.Dropped))+" tasks, regions and pauses under "+unit.Seconds(float64(t.Shortest)/1e9)+" are left out")
	}
	e.Reduced = strings.Join(reduced, ", and ")
	e.Bytes, err = writeOutput(path, func(to io.Writer) error {
		if !strings.HasSuffix(path, ".gz") {
			return perfetto.Write(to, a)
		}
		z := gzip.NewWriter(to)
		return errors.Join(perfetto.Write(z, a), z.Close())
	})
	return e, err
}
