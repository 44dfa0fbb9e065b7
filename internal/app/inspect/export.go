package inspect

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/callgraph"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// mostNodes keeps a graph quick to lay out. Long before that, it is too large to read.
const mostNodes = 300

// Export merges the samples, and writes them to the output file as svg, dot, folded or pprof.
// If output is empty it writes nothing, and the caller uses write.
func Export(ctx context.Context, s *project.Session, req Request, format, output string) (v *result.View, write func(io.Writer) error, err error) {
	q, in, done, err := req.gather(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	all := &analyze.Inputs{Gatherer: in.Gatherer, Files: slices.Concat(q.Files, q.Base)}
	if output != "" && all.Holds(output) {
		return nil, nil, outfile.ErrOverwrite(output)
	}
	set, v, err := view.Merge(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	if strings.EqualFold(filepath.Ext(output), ".pgo") {
		if set.Kind != run.CPU {
			return nil, nil, fault.New("PGO needs a CPU profile, and this is %s", input.Describe(set.Kind)).Try("name CPU profiles, or write to a .pprof file")
		}
		set = prof.ForPGO(set)
	}
	write = func(to io.Writer) error {
		return export(to, format, set, v.Profile, min(cmp.Or(req.Rows, mostNodes), mostNodes))
	}
	if output == "" {
		return v, write, nil
	}
	v.Export = &result.Export{Format: format, Path: in.Resolve(output)}
	if err := checkExport(v.Export.Path, format, set.Kind); err != nil {
		return nil, nil, err
	}
	v.Export.Bytes, err = outfile.Write(v.Export.Path, write)
	return v, write, err
}

func export(to io.Writer, format string, set *stack.Set, scope *result.Scope, nodes int) (err error) {
	switch format {
	case "pprof":
		return prof.Write(to, set)
	case "folded":
		return view.Folded(to, set, redact.Clean)
	case "dot":
		_, err = to.Write(callgraph.Drawing{CallGraph: view.Graph(set, nodes), Scope: scope}.DOT())
	default:
		_, err = to.Write(callgraph.Drawing{CallGraph: view.Graph(set, nodes), Scope: scope}.SVG())
	}
	return err
}

// checkExport refuses to replace anything but an earlier export. A heap profile is not replaced by a CPU profile.
func checkExport(path, format, kind string) error {
	if format != "pprof" {
		return outfile.Check("-o", path, map[string]outfile.Earlier{"svg": outfile.IsSVG, "dot": outfile.IsDOT, "folded": outfile.IsFolded}[format])
	}
	return outfile.Check("-o", path, func([]byte) bool {
		earlier, err := prof.Read(path)
		return err == nil && (earlier.Kind == kind || earlier.Len() == 0)
	})
}
