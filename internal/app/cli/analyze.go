package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/measure/run"
)

type analyzeFlags struct {
	all, save bool
	build     buildFlags
}

func (a *app) analyzeCommand() *cobra.Command {
	var f analyzeFlags
	cmd := &cobra.Command{
		Use:   "analyze PATH...",
		Short: "Diagnose saved profiles, traces, goroutine dumps, GC logs and benchmark output",
		Long: `PATH is a file, a folder, a zip or tar archive, a run, or - for standard input. The kind of each
file is told by its content. Run it in the program's checkout to see source lines and sure causes.`,
		Example: `  whet analyze cpu.pprof
  whet analyze heap-1.pprof heap-2.pprof        what grew
  whet analyze debug.zip --save                 and keep it as a run, for top and list
  kubectl logs api-7d4 --previous | whet analyze`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.analyze(cmd.Context(), args, &f)
		},
	}
	allFlag(cmd, &f.all)
	cmd.Flags().BoolVar(&f.save, "save", false, "keep the evidence as a run; the rest of a log is not kept")
	f.build.register(cmd)
	return cmd
}

func (a *app) analyze(ctx context.Context, paths []string, f *analyzeFlags) error {
	wasStored := false
	res, err := analyze.Run(ctx, &a.session, analyze.Request{
		Paths: paths, Save: f.save, BuildFlags: f.build.list(),
		FoundRun: func(r *run.Run) {
			wasStored = true
			a.showRunHeading(r)
		},
	})
	if wasStored {
		return a.showStored(res, f.all, err)
	}
	a.keep(res)
	if err != nil {
		return err
	}
	a.show(func(p *term.Printer) {
		p.Diagnosis(res.Diagnosis, f.all)
		if f.save {
			p.Line("Saved as run %s.", res.Run.ID)
			p.Offer(res.Diagnosis, commandsAfter(res.Run))
			return
		}
		p.Offer(res.Diagnosis, term.Commands{Evidence: paths, IsGone: len(paths) == 0 || slices.Contains(paths, "-")})
	})
	return a.emit(a.doc)
}
