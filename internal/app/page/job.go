// Package page makes the HTML page of a run or a result, and writes it to a file.
package page

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/tune"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request asks for the page of a run, of saved files, or of what a command printed under --json.
type Request struct {
	Paths      []string         // none for the latest run, or for files that were analysed after it
	Base       []string         // the old side of a differential flame graph
	Output     string           // empty for the usual place, or "-" to write no file
	Window     schedule.Options // of traces
	NoSource   bool
	NoCompiler bool
	BuildFlags []string // for reading the checkout here
}

// Result is the page, and what it tells of. A part that there is none of, or that was not reached, is nil.
type Result struct {
	Page         *html.Report
	Export       *result.Export
	Run          *result.Run
	Diagnosis    *result.Diagnosis
	Optimization *result.Optimization
	// Recent is set if no path was given, and the page is of these files and not of a run.
	Recent []string
}

// Run makes the page, and writes it to its file.
func Run(ctx context.Context, s *project.Session, req Request) (Result, error) {
	j := &job{session: s, req: req, Result: Result{Page: New("", req.NoSource)}}
	defer j.close()
	err := j.run(ctx)
	return j.Result, err
}

type job struct {
	Result
	session *project.Session
	req     Request
	fixed   *fix.Record // if the page tells of it
	inputs  []*analyze.Inputs
}

func (j *job) close() {
	for _, in := range j.inputs {
		in.Close()
	}
}

func (j *job) find(ctx context.Context, paths []string) (*analyze.Inputs, error) {
	in, err := analyze.Gather(ctx, j.session, paths)
	if err != nil {
		return nil, err
	}
	j.inputs = append(j.inputs, in)
	if len(in.Runs) > 0 && len(paths) > 1 {
		return nil, fault.New("a run cannot be reported together with anything else").Try("name it alone; to set two runs against each other, give the older as --base")
	}
	if output := j.req.Output; output != "" && in.Holds(output) {
		return nil, outfile.ErrOverwrite(output)
	}
	return in, nil
}

func (j *job) run(ctx context.Context) (err error) {
	if len(j.req.Paths) == 0 {
		if j.req.Paths, err = analyze.Recent(j.session); err != nil {
			return err
		}
		j.Recent = j.req.Paths
	}
	in, err := j.find(ctx, j.req.Paths)
	if err != nil {
		return err
	}
	output := j.destination(in)
	if output != "-" {
		if err := outfile.Check("-o", output, outfile.IsPage); err != nil {
			return err
		}
	}
	j.Page.Root, j.Page.Subject = gotool.Root(in.Dir), j.req.Paths
	var r *run.Run
	if i := slices.IndexFunc(in.Files, isDocument); i < 0 || (!in.Files[i].Named && len(in.Files) > 1) {
		r, err = j.diagnosed(ctx, in)
	} else if len(in.Files) > 1 {
		err = fault.New("%s cannot be reported together with anything else", in.Files[i].Name).Try("name it alone")
	} else {
		r, err = j.document(in.Files[i])
	}
	if err == nil {
		err = j.addEvidence(ctx, r)
	}
	if err != nil || output == "-" {
		return err
	}
	j.Export, err = Write(output, j.Page)
	return err
}

// destination keeps a run's page out of the user's tree, unless the run is in a read-only place.
func (j *job) destination(in *analyze.Inputs) string {
	switch output := j.req.Output; {
	case output == "-":
		return output
	case output != "":
		return in.Resolve(output)
	case len(in.Runs) > 0 && outfile.CheckWritable(in.Runs[0].File("report.html")) == nil:
		return in.Runs[0].File("report.html")
	}
	return filepath.Join(in.Dir, "whet-report.html")
}

// diagnosed tells the story of a run or of some files.
func (j *job) diagnosed(ctx context.Context, in *analyze.Inputs) (*run.Run, error) {
	r, err := in.AsRun(ctx, j.session.Progress)
	if err != nil {
		return nil, err
	}
	if len(in.Runs) == 0 {
		if len(j.Page.Subject) == 0 {
			j.Page.Subject = []string{in.Files[0].Name}
		}
		j.Diagnosis, err = j.session.DiagnoseForeign(ctx, r, j.req.BuildFlags)
	} else {
		var res fix.Result
		res, err = analyze.Stored(ctx, j.session, r, true)
		if err != nil && ctx.Err() == nil && r.Status != run.Running && len(r.Workloads) > 0 {
			// The source has gone, or Go has. The stacks still say much.
			res.Diagnosis, err = j.session.DiagnoseForeign(ctx, r, nil)
		}
		j.Run, j.Diagnosis, j.fixed = project.Describe(r), res.Diagnosis, res.Record
		if res.Record != nil {
			j.Optimization = &res.Record.Optimization
		}
	}
	j.Page.Run, j.Page.Diagnosis, j.Page.Optimization, j.Page.Tuning = j.Run, j.Diagnosis, j.Optimization, tune.Latest(r)
	return r, err
}

// addEvidence adds the profiles, traces and source of a run, which may be nil.
func (j *job) addEvidence(ctx context.Context, r *run.Run) error {
	hasTrace := r != nil && slices.ContainsFunc(input.OfRun(r), func(f input.File) bool { return f.Kind == run.Trace })
	switch {
	case !hasTrace && j.req.Window != (schedule.Options{}):
		return fault.New("there is no execution trace here, so nothing has times for --from and --to").Try("leave them out")
	case r == nil && len(j.req.Base) > 0:
		return fault.New("there is no profile here to set against --base").Try("name a run or a profile")
	case r == nil:
		return nil
	case !r.Foreign():
		j.Page.Root = r.Root
	}
	j.session.Progress.Step("drawing the profiles")
	if len(j.req.Base) > 0 {
		if err := j.addBase(ctx, r); err != nil {
			return err
		}
	}
	j.Page.RoutesIn = j.routesIn
	if err := j.Page.AddRun(ctx, r, j.req.Window); err != nil {
		return err
	}
	j.addWallTime(ctx, r)
	if j.fixed != nil && j.fixed.After != nil {
		j.addFixed(r)
	}
	if j.req.NoSource {
		return nil
	}
	lister, done := j.session.Lister(ctx, []*run.Run{r}, j.req.BuildFlags)
	defer done()
	lister.Plain, lister.Measured = j.req.NoCompiler, measuredSource(r)
	return j.Page.AddSource(ctx, lister)
}

func (j *job) addBase(ctx context.Context, r *run.Run) error {
	in, err := j.find(ctx, j.req.Base)
	if err != nil {
		return err
	}
	base, err := in.AsRun(ctx, j.session.Progress)
	if err == nil && !j.Page.AddChange(html.SideOf(base), html.SideOf(r)) {
		err = fault.New("%s has no kind of profile in common with what is reported", j.req.Base[0]).Try("give --base a profile of the same kind")
	}
	return err
}

func (j *job) addFixed(r *run.Run) {
	accepted := slices.DeleteFunc(slices.Clone(j.fixed.Fixes), func(f result.Fix) bool { return f.Verdict != result.Accepted })
	var notes []string
	if had := len(j.fixed.After.Fixes); had < len(accepted) {
		notes = append(notes, fmt.Sprintf("The new side has the first %d of the %d accepted fixes.", had, len(accepted)))
	}
	j.Page.AddChange(html.SideOf(r), html.Side{Run: r, Workloads: j.fixed.After.Workloads}, notes...)
}
