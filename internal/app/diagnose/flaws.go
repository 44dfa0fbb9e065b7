package diagnose

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/source"
)

// flaws returns what is wrong with a benchmark itself, and makes a gap of each.
func (d *diagnoser) flaws(w *run.Workload, costs []evidence.Cost) []result.Flaw {
	flaws := slices.Clone(w.Flaws)
	if flaw, ok := d.removedWork(w, costs); ok && len(flaws) == 0 {
		flaws = append(flaws, flaw)
	}
	for _, f := range flaws {
		where := ""
		if f.File != "" {
			where = fmt.Sprintf(" (%s:%d)", filepath.Base(f.File), f.Line)
		}
		d.Gaps = append(d.Gaps, result.Gap{What: w.Name + where, Why: f.Why + ", so its figures are not to be trusted", Remedy: f.Remedy})
	}
	return flaws
}

// removedWork finds a call of which the compiler left nothing: the operation takes no longer than
// an empty loop's, the profile has nothing beneath the benchmark's own lines, and the source shows why.
func (d *diagnoser) removedWork(w *run.Workload, costs []evidence.Cost) (result.Flaw, bool) {
	const emptyLoop, busiest, trace = 4e-9, 10, 0.03
	seconds, ok := w.Metrics[result.Time]
	if seconds > emptyLoop && seconds < busiest*emptyLoop {
		seconds = cmp.Or(evidence.CPUPerOp(d.run, w), seconds)
	}
	if !ok || seconds > emptyLoop {
		return result.Flaw{}, false
	}
	fn := d.benchmark(w)
	if fn == nil {
		return result.Flaw{}, false
	}
	elsewhere := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool {
		return c.Site.File == fn.File.Path && fn.File.Covers(fn.Decl, c.Site.Line) && (len(c.Beneath) == 0 || c.Beneath[0].Function == "runtime.asyncPreempt")
	})
	if total(elsewhere) > trace {
		return result.Flaw{}, false
	}
	for loop := range fn.Cursor.Preorder((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		var head ast.Expr
		var body *ast.BlockStmt
		switch n := loop.Node().(type) {
		case *ast.ForStmt:
			head, body = n.Cond, n.Body
		case *ast.RangeStmt:
			head, body = n.X, n.Body
		}
		if head == nil || inAnother(loop, w.Name) {
			continue
		}
		keepsResults := strings.HasSuffix(types.ExprString(head), ".Loop()")
		if !keepsResults && !strings.HasSuffix(types.ExprString(head), ".N") {
			continue
		}
		for _, stmt := range body.List {
			if why, remedy := vanishes(fn, stmt, keepsResults); why != "" {
				return result.Flaw{
					Kind: run.RemovedWork, File: fn.File.Path, Line: fn.File.Line(stmt.Pos()), Remedy: remedy,
					Why: fmt.Sprintf("measures an empty loop, at %s: the compiler removed the work, because %s", unit.Seconds(seconds), why),
				}, true
			}
		}
	}
	return result.Flaw{}, false
}

// inAnother reports whether c belongs to a sibling of the named sub-benchmark.
func inAnother(c inspector.Cursor, benchmark string) bool {
	for call := range c.Enclosing((*ast.CallExpr)(nil)) {
		if workload.RunsAnother(call.Node(), benchmark) {
			return true
		}
	}
	return false
}

func vanishes(fn *source.Func, stmt ast.Stmt, keepsResults bool) (why, remedy string) {
	var value ast.Expr
	discarded := false
	switch stmt := stmt.(type) {
	case *ast.ExprStmt:
		value, discarded = stmt.X, true
	case *ast.AssignStmt:
		value, discarded = stmt.Rhs[0], types.ExprString(stmt.Lhs[0]) == "_"
	}
	call, ok := value.(*ast.CallExpr)
	if !ok {
		return "", ""
	}
	info := fn.Package.Info
	if results, isTuple := info.TypeOf(call).(*types.Tuple); isTuple && results.Len() == 0 {
		return "", ""
	}
	switch name := types.ExprString(call.Fun); {
	case discarded && !keepsResults:
		return "the result of " + name + " is not used", "write the loop as `for b.Loop()` with arguments that are variables, or keep the result in a package variable"
	case len(call.Args) > 0 && !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return info.Types[arg].Value == nil }):
		return name + " is inlined and its arguments are constants", "pass a package variable"
	}
	return "", ""
}

// benchmark returns the function that declares one, or nil.
func (d *diagnoser) benchmark(w *run.Workload) *source.Func {
	p := d.program.Graph.Package(w.Package)
	if p == nil {
		return nil
	}
	name, _, _ := strings.Cut(w.Name, "/")
	for _, path := range p.Files(p.TestGoFiles, p.XTestGoFiles) {
		place := d.program.LocateFile(path)
		if file := d.program.Source(place); file != nil {
			for _, decl := range file.Syntax.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == name && fn.Recv == nil {
					found, _ := d.program.FuncAt(place, file.Line(fn.Pos())) // without types, there is nothing to say
					return found
				}
			}
		}
	}
	return nil
}
