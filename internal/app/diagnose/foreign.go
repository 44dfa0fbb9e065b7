package diagnose

import (
	"context"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Foreign diagnoses a run of a build that whet did not make. tool, if not nil, is in a checkout
// that may be its source. Source is used only where it matches the profiles.
func Foreign(ctx context.Context, tool *gotool.Tool, r *run.Run) *Diagnosis {
	extents := stack.Extents{}
	for _, w := range r.Workloads {
		stacks := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return !run.HasStacks(p.Kind) })
		for i := range stacks {
			stacks[i].Base = "" // subtracting it would lose where functions start
		}
		input.EachProfile(r, stacks, func(_ run.Profile, set *stack.Set, err error) {
			if err == nil {
				extents.Add(set.Extents())
			}
		})
	}
	traces := analyzeTraces(ctx, r)
	addExtents(extents, traces)
	program, differing := source.Foreign(tool, source.Checkout(ctx, tool, extents), extents)
	d := diagnose(program, r, traces)
	if w := r.Workloads[0]; d.Program == nil && w.Kind == run.Live {
		d.Program = agent.UsageIn(r, w)
	}
	d.Gaps = append(d.Gaps, sourceGaps(program, differing, d)...)
	return d
}

func sourceGaps(program *source.Program, differing []string, d *Diagnosis) (gaps []result.Gap) {
	var downloads []string
	unseen, untyped, hasOtherMain := false, false, false
	hasMain := slices.ContainsFunc(program.Graph.Packages, func(p *gotool.Package) bool { return p.Name == "main" })
	for _, f := range d.Findings {
		if hit := d.Hits[f.ID]; hit != nil && len(hit.Costs) > 0 {
			place := program.Locate(hit.Costs[0].Site)
			if m := place.Package.Module; place.NoSource && m != nil && m.Version != "" {
				downloads = append(downloads, m.Path+"@"+m.Version)
			}
			hasOtherMain = hasOtherMain || (hasMain && place.NoSource && place.Package.ImportPath == "main")
			unseen, untyped = unseen || (place.NoSource && !f.Dependency), untyped || (place.Untyped && !f.Dependency && !f.FromTrace)
		}
	}
	switch {
	case len(differing) > 0:
		gaps = append(gaps, result.Gap{
			What: "the source here", Why: "does not match the running build, so these files were not used", Detail: strings.Join(differing[:min(len(differing), 10)], "\n"),
			Remedy: "check out the commit that it was built from",
		})
	case unseen && hasOtherMain:
		gaps = append(gaps, result.Gap{
			What: "the source here", Why: "does not match the profile, which is of another program, so causes come from the stacks alone",
			Remedy: "run whet in that program's checkout",
		})
	case unseen:
		gaps = append(gaps, result.Gap{
			What: "the source", Why: "is not here, so causes come from the stacks alone. It would show each line, confirm the cause, and say whether a rewrite is safe",
			Remedy: "run whet in the program's checkout, with Go on PATH",
		})
	case untyped:
		gaps = append(gaps, result.Gap{
			What: "the source", Why: "is not here but elsewhere on this machine, so lines are shown and causes come from the stacks alone",
			Remedy: "run whet in the program's checkout, with Go on PATH",
		})
	}
	slices.Sort(downloads)
	if len(downloads) > 0 {
		gaps = append(gaps, result.Gap{
			What: "the source of some dependencies", Why: "is not in the module cache at the versions that ran", Remedy: "go mod download " + strings.Join(slices.Compact(downloads), " "),
		})
	}
	return gaps
}
