package diagnose

import (
	"context"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/agent"
	"whet.example/whet/internal/gotool"
	"whet.example/whet/internal/prof"
	"whet.example/whet/internal/result"
	"whet.example/whet/internal/run"
	"whet.example/whet/internal/source"
	"whet.example/whet/internal/stack"
)

// Foreign diagnoses a run of a build that whet did not make. tool, if not nil, is in a checkout
// that may be its source. Source is used only where it matches the profiles.
func Foreign(ctx context.Context, tool *gotool.Tool, r *run.Run) *Diagnosis {
	var functions []stack.Frame
	for _, w := range r.Workloads {
		for _, p := range w.Profiles {
			if !strings.HasSuffix(p.File, ".pb.gz") {
				continue
			}
			if set, err := prof.Read(r.File(p.File)); err == nil {
				functions = append(functions, set.Functions...)
			}
		}
	}
	program, differing := source.Foreign(tool, checkout(ctx, tool, functions), functions)
	d := Run(program, r)
	if w := r.Workloads[0]; d.Program == nil {
		d.Program = agent.UsageIn(r, w)
	}
	if len(differing) > 0 {
		d.Gaps = append(d.Gaps, result.Gap{
			What: "the source here", Why: "does not match the running build, so these files were not used", Detail: strings.Join(differing[:min(len(differing), 10)], "\n"),
			Remedy: "check out the commit that it was built from",
		})
	} else if slices.ContainsFunc(d.Findings, func(f result.Finding) bool { return f.Lines[0].Source == "" && !f.Dependency }) {
		d.Gaps = append(d.Gaps, result.Gap{
			What: "the source", Why: "is not here, so lines are not shown and most causes are not named", Remedy: "run whet in the program's checkout, with Go on PATH",
		})
	}
	return d
}

// checkout loads those of the packages here that the functions could be in.
func checkout(ctx context.Context, tool *gotool.Tool, functions []stack.Frame) *gotool.Graph {
	var own []*gotool.Package
	if tool != nil {
		own, _ = tool.Own(ctx) // with none, there is no source, which is a gap
	}
	seen := map[[2]string]bool{}
	for _, f := range functions {
		pkg, _ := stack.Split(f.Function)
		seen[[2]string{pkg, path.Base(f.File)}] = true
	}
	var roots []string
	for _, p := range own {
		name := p.ImportPath
		if p.Name == "main" {
			name = p.Name
		}
		if !p.Standard && slices.ContainsFunc(slices.Concat(p.GoFiles, p.CgoFiles), func(file string) bool { return seen[[2]string{name, file}] }) {
			roots = append(roots, p.ImportPath)
		}
	}
	if len(roots) > 0 {
		if graph, err := tool.Plain(ctx, roots); err == nil {
			return graph
		}
	}
	return gotool.NewGraph(nil)
}
