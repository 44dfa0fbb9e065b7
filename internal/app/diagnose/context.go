package diagnose

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/source"
)

// callers returns the calls that bring most of a cost, in any module.
func (d *diagnoser) callers(costs []evidence.Cost) (callers []result.Caller) {
	const most, leastPart = 3, 0.1
	nearest := func(c evidence.Cost) stack.Frame {
		if i := slices.IndexFunc(c.Above, func(f stack.Frame) bool { return f.File != "" && f.Function != c.Site.Function }); i >= 0 {
			return c.Above[i]
		}
		return stack.Frame{}
	}
	for _, group := range ranked(costs, func(c evidence.Cost) string { return nearest(c).File + " " + nearest(c).Function }) {
		f := nearest(ranked(group, func(c evidence.Cost) int { return nearest(c).Line })[0][0])
		if part := total(group) / total(costs); f.File != "" && !passesRequestsOn(f.Function) && part >= leastPart && len(callers) < most {
			callers = append(callers, result.Caller{Call: result.Call{Function: d.name(f), File: f.File, Line: f.Line}, Share: part, InLoop: len(loopsAt(d.sourceOf(f), f.Line)) > 0})
		}
	}
	return callers
}

// loopsAt returns the loops of one function or closure that are around a line, outermost first.
func loopsAt(file *source.File, line int) (loops []ast.Node) {
	if file == nil || file.DeclAt(line) == nil {
		return nil
	}
	ast.Inspect(file.DeclAt(line), func(n ast.Node) bool {
		if n == nil || !file.Covers(n, line) {
			return false
		}
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			loops = append(loops, n)
		case *ast.FuncLit:
			if file.Line(n.Pos()) < line {
				loops = nil
			}
		}
		return true
	})
	return loops
}

// hotLoop returns the innermost loop that holds most of a cost, or nil.
func hotLoop(file *source.File, line int, costs []evidence.Cost) *result.Loop {
	for depth, loop := range slices.Backward(loopsAt(file, line)) {
		inside := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return !file.Covers(loop, c.Site.Line) })
		if part := total(inside) / total(costs); part >= 0.6 {
			text, _ := file.LineText(file.Line(loop.Pos()))
			return &result.Loop{Line: file.Line(loop.Pos()), Source: redact.Text(strings.TrimSpace(strings.TrimSuffix(text, "{"))), Depth: depth + 1, Share: part}
		}
	}
	return nil
}
