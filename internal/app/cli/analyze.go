package cli

import (
	"context"
	"os/exec"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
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
			a.diagnoses = true
			return a.analyze(cmd.Context(), args, &f)
		},
	}
	allFlag(cmd, &f.all)
	cmd.Flags().BoolVar(&f.save, "save", false, "keep the evidence as a run; the rest of a log is not kept")
	f.build.register(cmd)
	return cmd
}

func (a *app) analyze(ctx context.Context, paths []string, f *analyzeFlags) error {
	found, err := a.gather(ctx, paths, true)
	if err != nil {
		return err
	}
	defer found.Close()
	if len(found.runs) > 0 {
		if len(paths) > 1 {
			return fault.New("a run cannot be analysed together with anything else").Try("name it alone; `whet top` merges runs and files")
		}
		return a.showRun(ctx, found.runs[0], f.all, true)
	}
	manifest := run.Manifest{Kind: run.Analyze, Dir: found.Dir, Patterns: redact.Args(paths), Workloads: []run.Workload{}, Gaps: []run.Gap{}}
	r := &run.Run{Manifest: manifest}
	if f.save {
		store, _ := a.store() // gather has checked the folder
		if r, err = store.Create(manifest); err != nil {
			return err
		}
	} else {
		scratch, err := proc.NewTempDir()
		if err != nil {
			return err
		}
		defer scratch.Remove()
		r.Path = scratch.Path
	}
	if err = analyze.Collect(ctx, found.files, r, a.progress); f.save {
		err = a.finish(r, err)
	}
	if err != nil {
		return err
	}
	if err := a.diagnoseForeign(ctx, r, f.build.list()); err != nil {
		return err
	}
	a.show(func(p *term.Printer) {
		if p.Diagnosis(a.doc.Diagnosis, f.all); f.save {
			p.Line("Saved as run %s.", r.ID)
		}
	})
	return a.emit(a.doc)
}

// onlyStacksCanTell reports whether a run was never diagnosed, as after Ctrl-C, and there is no Go to load its source.
func onlyStacksCanTell(r *run.Run) bool {
	_, err := exec.LookPath("go")
	return err != nil && !exists(r.File(diagnosisName))
}
