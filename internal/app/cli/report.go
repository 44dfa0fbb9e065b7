package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/tune"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

type reportFlags struct {
	window
	output                string
	base                  []string
	open, noSource, plain bool
	build                 buildFlags
}

func (a *app) reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report [RUN | PATH...]",
		Short: "Write one HTML page with the findings, fixes, flame graphs, source and timeline",
		Long: `The page is one file that needs no server and no network. It is of a run, by default the latest; of any
files that analyze reads; or of what a command printed under --json. compare, verify, mirror and load take --html FILE.
Without -o, it goes to report.html in the run's folder, or else to whet-report.html here.`,
		Example: `  whet report --open                             the latest run, with its fixes and tuning
  whet report -o ticket.html --no-source         to share, without the code
  whet report cpu.pprof trace.out
  whet report new.pprof --base old.pprof         with a differential flame graph
  whet compare main --json > result.json; whet report result.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := f.options(cmd)
			if err != nil {
				return err
			}
			if f.output == "-" && (a.json || f.open) {
				return usageError(cmd, "--json and --open need the page in a file: give -o a name")
			}
			s := &reporting{app: a, flags: &f, window: o, page: newPage("", f.noSource)}
			defer s.close()
			return s.report(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write to this `file`, or with - to standard output")
	flags.BoolVar(&f.open, "open", false, "show the page in your browser")
	flags.BoolVar(&f.noSource, "no-source", false, "leave the code out, for sharing")
	flags.BoolVar(&f.plain, "no-compiler", false, "leave out the compiler's decisions, which take a build")
	flags.StringArrayVar(&f.base, "base", nil, "add a differential flame graph against this `path`; may be repeated")
	f.register(cmd)
	f.build.register(cmd)
	return cmd
}

// reporting is one `whet report`.
type reporting struct {
	*app
	flags  *reportFlags
	window schedule.Options
	page   *html.Report
	fixed  *fix.Record // if the page tells of it

	inputs []*analyze.Inputs
}

func (s *reporting) close() {
	for _, in := range s.inputs {
		in.Close()
	}
}

func (s *reporting) find(ctx context.Context, paths []string) (*analyze.Inputs, error) {
	in, err := analyze.Gather(ctx, &s.session, paths)
	if err != nil {
		return nil, err
	}
	if s.inputs = append(s.inputs, in); len(in.Runs) > 0 && len(paths) > 1 {
		return nil, fault.New("a run cannot be reported together with anything else").Try("name it alone; to set two runs against each other, give the older as --base")
	}
	if output := s.flags.output; output != "" && in.Holds(output) {
		return nil, errOverwrite(output)
	}
	return in, nil
}

func (s *reporting) report(ctx context.Context, paths []string) error {
	in, err := s.find(ctx, paths)
	if err != nil {
		return err
	}
	output := s.destination(in)
	if output != "-" {
		if err := checkOutput("-o", output, earlierPage); err != nil {
			return err
		}
	}
	s.page.Root, s.page.Subject = gotool.Root(in.Dir), paths
	var r *run.Run
	if i := slices.IndexFunc(in.Files, isDocument); i < 0 || (!in.Files[i].Named && len(in.Files) > 1) {
		r, err = s.diagnosed(ctx, in)
	} else if len(in.Files) > 1 {
		err = fault.New("%s cannot be reported together with anything else", in.Files[i].Name).Try("name it alone")
	} else {
		r, err = s.document(in.Files[i])
	}
	if err == nil {
		err = s.addEvidence(ctx, r)
	}
	if err != nil {
		return err
	}
	if output == "-" {
		s.progress.Pause()
		return s.page.Write(s.out.Out)
	}
	if s.doc.Export, err = writePage(output, s.page); err != nil {
		return err
	}
	s.show(func(p *term.Printer) { p.Page(s.doc.Export) })
	if s.flags.open {
		s.browse = output
	}
	return s.emit(s.doc)
}

// destination keeps a run's page out of the user's tree, unless the run is in a read-only place.
func (s *reporting) destination(in *analyze.Inputs) string {
	switch output := s.flags.output; {
	case output == "-":
		return output
	case output != "":
		return in.Resolve(output)
	case len(in.Runs) > 0 && checkWritable(in.Runs[0].File("report.html")) == nil:
		return in.Runs[0].File("report.html")
	}
	return filepath.Join(in.Dir, "whet-report.html")
}

// isDocument tells what whet prints under --json from other JSON, such as a log or the output of go test.
func isDocument(f input.File) bool {
	file, err := os.Open(f.Path)
	if err != nil || f.Kind != "" {
		_ = file.Close()
		return false
	}
	defer func() { _ = file.Close() }()
	const enough = 64
	head, _ := io.ReadAll(io.LimitReader(file, enough)) // what cannot be read is no document
	head = bytes.Join(bytes.Fields(bytes.TrimPrefix(head, byteOrderMark)), nil)
	if ofLoad := bytes.HasPrefix(head, []byte(`{"load":`)) || bytes.HasPrefix(head, []byte(`{"error":`)); ofLoad && len(input.Read(context.Background(), f).Shards) > 0 {
		return false // a shard's is merged with the others
	}
	// A document that is made of a map starts with the first of its keys.
	return slices.ContainsFunc([]string{`"schema":`, `"gaps":`, `"load":{`, `"comparisons":[`, `"error":{"cause"`, `"damaged":[`, `"rules":[`}, func(key string) bool {
		return bytes.HasPrefix(head, []byte("{"+key))
	})
}

var byteOrderMark = []byte("\ufeff")

// document reads one, and returns the run that it names if that is still here.
func (s *reporting) document(f input.File) (*run.Run, error) {
	content, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, err
	}
	if s.page.Story, err = html.ReadStory(bytes.TrimPrefix(content, byteOrderMark)); err != nil {
		return nil, fault.About(f.Name, err)
	}
	s.page.Subject, s.doc.Run, s.doc.Diagnosis = []string{f.Name}, s.page.Run, s.page.Diagnosis
	if s.page.Mirror != nil {
		addMirrored(s.page)
	}
	if s.page.Run == nil {
		return nil, nil
	}
	r, err := run.Open(s.page.Run.Path)
	if err != nil {
		s.page.Gaps = append(s.page.Gaps, result.Gap{
			What: "run " + s.page.Run.ID, Why: "is not here, so there is no flame graph, source or timeline", Remedy: "write the report where the run is stored",
		})
		return nil, nil
	}
	if record := fix.Stored(r); record != nil && s.page.Optimization != nil && slices.Equal(record.Patches, s.page.Optimization.Patches) {
		s.fixed = record
	}
	return r, nil
}

// diagnosed tells the story of a run or of some files.
func (s *reporting) diagnosed(ctx context.Context, in *analyze.Inputs) (*run.Run, error) {
	r, err := in.AsRun(ctx, s.progress)
	if err != nil {
		return nil, err
	}
	if len(in.Runs) == 0 {
		if len(s.page.Subject) == 0 {
			s.page.Subject = []string{in.Files[0].Name}
		}
		s.doc.Diagnosis, err = s.session.DiagnoseForeign(ctx, r, s.flags.build.list())
	} else {
		var res fix.Result
		res, err = analyze.Stored(ctx, &s.session, r, true)
		if err != nil && ctx.Err() == nil && r.Status != run.Running && len(r.Workloads) > 0 {
			// The source has gone, or Go has. The stacks still say much.
			res.Diagnosis, err = s.session.DiagnoseForeign(ctx, r, nil)
		}
		s.keep(res)
		s.fixed = res.Record
	}
	s.page.Run, s.page.Diagnosis, s.page.Optimization, s.page.Tuning = s.doc.Run, s.doc.Diagnosis, s.doc.Optimization, tune.Latest(r)
	return r, err
}

// addEvidence adds the profiles, traces and source of a run, which may be nil.
func (s *reporting) addEvidence(ctx context.Context, r *run.Run) error {
	hasTrace := r != nil && slices.ContainsFunc(input.OfRun(r), func(f input.File) bool { return f.Kind == run.Trace })
	switch {
	case !hasTrace && s.window != (schedule.Options{}):
		return fault.New("there is no execution trace here, so nothing has times for --from and --to").Try("leave them out")
	case r == nil && len(s.flags.base) > 0:
		return fault.New("there is no profile here to set against --base").Try("name a run or a profile")
	case r == nil:
		return nil
	case !r.Foreign():
		s.page.Root = r.Root
	}
	s.progress.Step("drawing the profiles")
	if len(s.flags.base) > 0 {
		if err := s.addBase(ctx, r); err != nil {
			return err
		}
	}
	if err := s.page.AddRun(ctx, r, s.window); err != nil {
		return err
	}
	if s.fixed != nil && s.fixed.After != nil {
		s.addFixed(r)
	}
	if s.flags.noSource {
		return nil
	}
	lister, done := s.lister(ctx, &analyze.Inputs{Runs: []*run.Run{r}}, s.flags.build.list())
	defer done()
	lister.Plain = s.flags.plain
	return s.page.AddSource(ctx, lister)
}

func (s *reporting) addBase(ctx context.Context, r *run.Run) error {
	in, err := s.find(ctx, s.flags.base)
	if err != nil {
		return err
	}
	base, err := in.AsRun(ctx, s.progress)
	if err == nil && !s.page.AddChange(html.SideOf(base), html.SideOf(r)) {
		err = fault.New("%s has no kind of profile in common with what is reported", s.flags.base[0]).Try("give --base a profile of the same kind")
	}
	return err
}

func (s *reporting) addFixed(r *run.Run) {
	accepted := slices.DeleteFunc(slices.Clone(s.fixed.Fixes), func(f result.Fix) bool { return f.Verdict != result.Accepted })
	var notes []string
	if had := len(s.fixed.After.Fixes); had < len(accepted) {
		notes = append(notes, fmt.Sprintf("The new side has the first %d of the %d accepted fixes.", had, len(accepted)))
	}
	s.page.AddChange(html.SideOf(r), html.Side{Run: r, Workloads: s.fixed.After.Workloads}, notes...)
}
