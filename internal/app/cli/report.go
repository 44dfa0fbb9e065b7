package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/page"
	"whet.example/whet/internal/app/report/term"
)

func (a *app) reportCommand() *cobra.Command {
	var (
		req   page.Request
		times window
		build buildFlags
		open  bool
	)
	cmd := &cobra.Command{
		Use:   "report [RUN | PATH...]",
		Short: "Write one HTML page with the findings, fixes, flame graphs, source and timeline",
		Long: `The page is one file that needs no server and no network. It is of a run, of any files that analyze reads,
or of what a command printed under --json. With no path it is of the latest run, or of files that were analysed after it.
compare, verify, mirror and load take --html FILE.
Without -o, it goes to report.html in the run's folder, or else to whet-report.html here.`,
		Example: `  whet report --open                             the latest run, with its fixes and tuning
  whet report -o ticket.html --no-source         to share, without the code
  whet report cpu.pprof trace.out
  whet report new.pprof --base old.pprof         with a differential flame graph
  whet compare main --json > result.json; whet report result.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := times.options(cmd)
			if err != nil {
				return err
			}
			if req.Output == "-" && (a.json || open) {
				return usageError(cmd, "--json and --open need the page in a file: give -o a name")
			}
			req.Paths, req.Window, req.BuildFlags = args, o, build.list()
			return a.report(cmd.Context(), req, open)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&req.Output, "output", "o", "", "write to this `file`, or with - to standard output")
	flags.BoolVar(&open, "open", false, "show the page in your browser")
	flags.BoolVar(&req.NoSource, "no-source", false, "leave the code out, for sharing")
	flags.BoolVar(&req.NoCompiler, "no-compiler", false, "leave out the compiler's decisions, which take a build")
	flags.StringArrayVar(&req.Base, "base", nil, "add a differential flame graph against this `path`; may be repeated")
	times.register(cmd)
	build.register(cmd)
	return cmd
}

func (a *app) report(ctx context.Context, req page.Request, open bool) error {
	res, err := page.Run(ctx, &a.session, req)
	a.doc.Run, a.doc.Diagnosis, a.doc.Optimization, a.doc.Export = res.Run, res.Diagnosis, res.Optimization, res.Export
	if err != nil {
		return err
	}
	if req.Output == "-" {
		a.progress.Pause()
		return res.Page.Write(a.out.Out)
	}
	a.show(func(p *term.Printer) {
		p.Page(res.Export)
		if len(res.Recent) > 0 {
			p.Line("It is of what was analysed last: %s. `whet report latest` gives the run before that.", strings.Join(res.Recent, ", "))
		} else if len(req.Paths) == 0 && res.Run != nil {
			p.Line("It is of the latest run, %s (whet %s).", res.Run.ID, strings.Join(append([]string{res.Run.Kind}, res.Run.Patterns...), " "))
		}
	})
	if open {
		a.browse = res.Export.Path
	}
	return a.emit(a.doc)
}
