package cli

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/extract"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/capture"
)

type extractFlags struct {
	run, pkg, tests string
	write           bool
	rerunFlags
}

func (a *app) extractCommand() *cobra.Command {
	var f extractFlags
	cmd := &cobra.Command{
		Use:   "extract [FUNC]",
		Short: "Make a benchmark of a function from its real calls",
		Long: `Runs a workload once more, records a sample of the function's receivers and arguments, and
writes an ordinary benchmark that replays them. Secrets in that data are masked, and your files
change only with --write. FUNC defaults to your hottest function. The calls come from the latest
run, or if there is none, from the package's tests.`,
		Example: `  whet extract                            the hottest function of the latest run
  whet extract 'Server.search' --repeat   one of a program, which will run once more
  whet extract Parse --tests TestParse    from a test
  whet extract Parse --write              add the benchmark to your tree`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.extract(cmd, &f, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.write, "write", false, "add the benchmark and its data to your tree")
	flags.StringVar(&f.run, "run", "", "record the workload of this `run`, an id or a folder (default: the latest)")
	flags.StringVar(&f.tests, "tests", "", "record the tests that match this `regexp` instead")
	flags.StringVar(&f.pkg, "package", "", "record the tests of this `package` (default: the function's own)")
	f.register(cmd)
	return cmd
}

func (a *app) extract(cmd *cobra.Command, f *extractFlags, args []string) (err error) {
	names, passed := positional(cmd, args)
	req := extract.Request{Func: strings.Join(names, ""), Package: f.pkg, Tests: f.tests, Write: f.write}
	ofTests := cmd.Flags().Changed("tests") || f.pkg != ""
	switch err = f.limits.check(); {
	case err != nil:
	case ofTests && f.run != "":
		err = fault.New("--run does not go with --tests or --package").Try("record a stored run or some tests, not both")
	case ofTests, f.run == "" && !a.session.HasRun(""):
		req.Rerun = project.Rerun{BuildFlags: f.build.list(), Args: passed, Timeout: f.limits.timeout, Budget: project.Budget(f.limits.budget)}
	default:
		req.Rerun, err = a.rerun(cmd, &f.rerunFlags, f.run, passed)
	}
	if err != nil {
		return err
	}
	res, err := extract.Run(cmd.Context(), &a.session, req)
	if a.showExtraction(res); err != nil {
		return err
	}
	return a.emit(a.doc)
}

// benchWithNone ends a bench that found no benchmark.
func (a *app) benchWithNone(ctx context.Context, f *benchFlags, req capture.Request, none *capture.NoBenchmarks) error {
	res, err := extract.InPlaceOfBenchmarks(ctx, &a.session, none, project.Rerun{
		BuildFlags: f.build.list(), Args: req.Args, Timeout: req.Timeout, Budget: project.Budget(f.limits.budget),
	})
	if res.Extraction != nil {
		a.doc.Starter = res.Extraction.Source
	}
	a.showExtraction(res)
	return err
}

func (a *app) showExtraction(res extract.Result) {
	if res.Run != nil {
		a.doc.Run = project.Describe(res.Run)
	}
	e := res.Extraction
	if a.doc.Extraction = e; e == nil {
		return
	}
	save := []string{"whet", "extract", stack.Short(e.Function), "--write"}
	if named := commandFor("extract", res.Run); len(named) > 2 {
		save = append(save, "--run", named[2])
	}
	pkg := e.Package
	if here, err := filepath.Abs("."); err == nil {
		if rel, ok := fspath.Within(here, filepath.Dir(e.File)); ok {
			pkg = strings.TrimSuffix("./"+filepath.ToSlash(rel), "/.")
		}
	}
	a.show(func(out *term.Printer) {
		out.Extraction(e, save, []string{"whet", "bench", pkg, "--bench", e.Benchmark + "$"})
	})
}
