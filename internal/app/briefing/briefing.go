// Package briefing holds the job that gives all that is needed to work on one finding, in about 2,000 tokens.
package briefing

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/optlog"
)

// Request names a finding of a run: by its id, or by its function, which means the heaviest finding there.
type Request struct {
	Run     *run.Run
	Finding string
}

// Run gathers the finding's source, costs, counts and the compiler's decisions.
func Run(ctx context.Context, s *project.Session, req Request) (*result.Briefing, error) {
	stored, err := analyze.Stored(ctx, s, req.Run, false)
	if err != nil {
		return nil, err
	}
	f := find(stored.Diagnosis.Findings, req.Finding)
	if f == nil {
		return nil, noSuchFinding(req, stored.Diagnosis.Findings)
	}
	b := &result.Briefing{
		ID: f.ID, Rule: f.Rule, Message: f.Message, Function: f.Function, File: f.File, Line: f.Line, Share: rounded(f.Share), Cost: f.Cost,
		MostGain: rounded(f.MostGain), Advice: f.Advice, Fixable: f.Fixable, Withheld: f.Withheld, Facts: f.Facts,
	}
	for _, m := range f.Mechanisms {
		b.Mechanisms = append(b.Mechanisms, result.Mechanism{Name: m.Name, Share: rounded(m.Share)})
	}
	for _, c := range f.Callers {
		c.Share = rounded(c.Share)
		b.Callers = append(b.Callers, c)
	}
	if f.Dependency {
		b.Dependency = f.Module
	}
	if stored.Record != nil {
		if i := slices.IndexFunc(stored.Record.Fixes, func(fix result.Fix) bool { return fix.ID == f.ID && fix.Verdict != result.Accepted }); i >= 0 {
			b.Fixable, b.Withheld = false, "its rewrite was "+string(stored.Record.Fixes[i].Verdict)+": "+stored.Record.Fixes[i].Reason
		}
	}
	if err := addSource(ctx, s, req.Run, f, b); err != nil {
		return nil, err
	}
	shorten(b)
	return b, nil
}

var receiverMarks = strings.NewReplacer("(", "", "*", "", ")", "")

func find(findings []result.Finding, name string) *result.Finding {
	i := slices.IndexFunc(findings, func(f result.Finding) bool { return f.ID == name })
	if i < 0 && name != "" {
		name = receiverMarks.Replace(name)
		i = slices.IndexFunc(findings, func(f result.Finding) bool {
			return slices.ContainsFunc([]string{f.Function, stack.Short(f.Function), stack.Short(stack.Owner(f.Function))}, func(full string) bool {
				return strings.HasSuffix("."+receiverMarks.Replace(full), "."+name)
			})
		})
	}
	if i < 0 {
		return nil
	}
	return &findings[i]
}

func noSuchFinding(req Request, findings []result.Finding) error {
	err := fault.New("run %s has no finding with the id or in the function %q", req.Run.ID, req.Finding)
	if len(findings) == 0 {
		return err.Try("it has no findings at all")
	}
	const most = 8
	var names []string
	for _, f := range findings[:min(len(findings), most)] {
		names = append(names, f.ID+" ("+cmp.Or(stack.Short(f.Function), f.Rule)+")")
	}
	return err.Try("the heaviest are %s", unit.List(names))
}

// profileKinds has the profile that shows each kind of cost by line.
var profileKinds = map[string]string{
	result.OfCPU: run.CPU, result.OfAllocation: run.Alloc, result.OfMemory: run.Heap, result.OfWaiting: run.Block, result.OfGoroutines: run.Goroutine,
}

// addSource adds the finding's function. Where no profile has that, it adds the lines that the finding itself has.
func addSource(ctx context.Context, s *project.Session, r *run.Run, f *result.Finding, b *result.Briefing) error {
	v, extents, err := costsByLine(ctx, r, f)
	if err == nil {
		lister, done := s.Lister(ctx, []*run.Run{r}, nil)
		defer done()
		if err := lister.Fill(ctx, v, extents); err != nil {
			return err
		}
		b.Gaps = v.Gaps
		if why := v.Listings[0].NoSource; why != "" {
			b.Gaps = []result.Gap{{What: "the function's source", Why: why, Remedy: "until then, only the finding's own lines are given"}}
		}
	}
	if err != nil || v.Listings[0].NoSource != "" {
		b.Source = []result.BriefingLine{}
		for _, l := range f.Lines {
			b.Source = append(b.Source, result.BriefingLine{Line: l.Line, Text: l.Source, Share: rounded(l.Share)})
		}
		slices.SortFunc(b.Source, func(a, b result.BriefingLine) int { return a.Line - b.Line })
		return ctx.Err()
	}
	b.Profile = v.Profile.Kind
	counts := countsByLine(r, v.Listings[0].File, f.Line)
	for i, l := range v.Listings[0].Lines {
		line := result.BriefingLine{Line: l.Line, Text: l.Source, Share: rounded(v.Profile.Share(l.Cum))}
		// The first line has what is known of the function as a whole.
		if line.Share > 0 || i == 0 || l.Line == f.Line {
			line.Counts, line.Compiler = counts[l.Line], decisions(l.Compiler)
		}
		b.Source = append(b.Source, line)
	}
	return nil
}

// costsByLine returns a view with one listing, of the finding's function in the workload where it weighs most.
func costsByLine(ctx context.Context, r *run.Run, f *result.Finding) (*result.View, stack.Extents, error) {
	heaviest := *r
	if len(f.Benchmarks) > 0 && !r.OfFiles() {
		heaviest.Workloads = slices.DeleteFunc(slices.Clone(r.Workloads), func(w run.Workload) bool {
			return w.Name != f.Benchmarks[0].Name || w.Package != f.Benchmarks[0].Package
		})
	}
	// A profile may spell the function with type arguments or under the caller that inlined it, so its place decides.
	owner := stack.Owner(f.Function)
	names := regexp.MustCompile(regexp.QuoteMeta(owner[strings.LastIndexByte(owner, '.')+1:]))
	v, extents, err := view.Lines(ctx, &view.Query{Files: input.OfRun(&heaviest), Choice: view.ParseChoice(profileKinds[f.Cost])}, names)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(v.Listings, func(l result.Listing) bool {
		return path.Base(l.File) == filepath.Base(f.File) && slices.ContainsFunc(l.Lines, func(costly result.SourceLine) bool {
			return slices.ContainsFunc(f.Lines, func(own result.Line) bool { return own.Line == costly.Line })
		})
	})
	if i < 0 {
		return nil, nil, view.ErrNoMatch
	}
	v.Listings = v.Listings[i : i+1]
	return v, extents, nil
}

// decisions words those that cost something. An escape names the last step of its path, which is the reason for it.
func decisions(all []result.Decision) (words []string) {
	const most = 3
	for _, d := range all {
		if !slices.Contains([]string{optlog.Escape, optlog.NotInlined, optlog.Bounds, optlog.Copy}, d.Kind) {
			continue
		}
		text := unit.Shorten(d.Message, longestNote/2)
		if n := len(d.Path); n > 0 {
			text += ", by " + unit.Shorten(d.Path[n-1].Expression, longestNote/4) + " (" + d.Path[n-1].Why + ")"
		}
		if len(words) < most && !slices.Contains(words, text) {
			words = append(words, text)
		}
	}
	return words
}
