// Package phases tells a benchmark's timed part from its set-up, by its source.
package phases

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// Phase says what part of a benchmark a line or a stack belongs to.
type Phase int

// The phases.
const (
	Unknown Phase = iota // not a benchmark's code
	Outside              // not in this function's timed part, though a caller may be timing it
	Stopped              // the timer is stopped here, whoever called
	Timed
)

// benchFunc is a function that drives a benchmark, divided into phases by line.
// Profilers run all through a process, so set-up has to be told apart by its source.
type benchFunc struct {
	span
	timed, stopped []span
	loops          []ast.Stmt
}

type span struct{ first, last int }

func (s span) has(line int) bool { return s.first <= line && line <= s.last }

func within(spans []span, line int) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.has(line) })
}

// phaseAt judges a line by the innermost benchmark function around it. A closure that only
// sits in one is judged by the line that calls it, which is further up the stack.
func phaseAt(funcs []benchFunc, line int, inClosure bool) Phase {
	for _, f := range slices.Backward(funcs) {
		switch {
		case !f.has(line):
		case within(f.stopped, line) && !inClosure:
			return Stopped
		case within(f.timed, line):
			return Timed
		case inClosure:
			return Unknown
		default:
			return Outside
		}
	}
	return Unknown
}

// File holds a file's benchmark functions, outermost first, and its other closures.
type File struct {
	funcs    []benchFunc
	closures []span
	// Loops has the statements of which each turn is one operation.
	Loops []ast.Stmt
}

// At judges a frame. isClosure tells the frames of a closure from those of the function
// around it, on the lines that they share.
func (b File) At(line int, isClosure bool) Phase {
	return phaseAt(b.funcs, line, isClosure && b.plainClosureAt(line))
}

func (b File) plainClosureAt(line int) bool {
	innermost := 0
	for _, f := range b.funcs {
		if f.has(line) {
			innermost = max(innermost, f.first)
		}
	}
	return slices.ContainsFunc(b.closures, func(s span) bool { return s.has(line) && s.first >= innermost })
}

// Read finds the phases of the benchmarks in a file.
func Read(file *source.File) File {
	var b File
	var visit func(n ast.Node, names []string)
	visit = func(n ast.Node, inherited []string) {
		ast.Inspect(n, func(n ast.Node) bool {
			var signature *ast.FuncType
			var body *ast.BlockStmt
			switch n := n.(type) {
			case *ast.FuncDecl:
				signature, body = n.Type, n.Body
			case *ast.FuncLit:
				signature, body = n.Type, n.Body
			}
			if body == nil {
				return true
			}
			own := benchParams(signature)
			d := phaseFinder{file: file, names: slices.Concat(own, inherited)}
			f := d.findPhases(body)
			f.span = d.span(n)
			if len(own) > 0 || len(f.timed) > 0 {
				b.funcs, b.Loops = append(b.funcs, f), append(b.Loops, f.loops...)
			} else if len(inherited) > 0 {
				b.closures = append(b.closures, f.span)
			}
			visit(body, d.names)
			return false
		})
	}
	visit(file.Syntax, nil)
	return b
}

// benchParams names the parameters of type *testing.B and *testing.PB, however it is imported.
func benchParams(signature *ast.FuncType) []string {
	var names []string
	for _, field := range signature.Params.List {
		kind := types.ExprString(field.Type)
		if name := kind[strings.LastIndexAny(kind, "*.")+1:]; strings.HasPrefix(kind, "*") && (name == "B" || name == "PB") {
			for _, id := range field.Names {
				names = append(names, id.Name)
			}
		}
	}
	return names
}

// phaseFinder finds the phases of one function body.
type phaseFinder struct {
	file   *source.File
	names  []string // of the *testing.B and *testing.PB values in scope
	counts []string // variables that were set from b.N
}

func (d *phaseFinder) span(n ast.Node) span { return span{d.file.Line(n.Pos()), d.file.Line(n.End())} }

func (d *phaseFinder) findPhases(body *ast.BlockStmt) benchFunc {
	var f benchFunc
	if len(d.names) == 0 {
		return f
	}
	var loops, calls []span
	reset := token.NoPos
	depth := 0 // of timed loops
	var walk func(list []ast.Stmt)
	walk = func(list []ast.Stmt) {
		stop := -1
		for _, stmt := range list {
			switch {
			case d.isCall(stmt, "StopTimer"):
				stop = d.span(stmt).first
			case d.isCall(stmt, "StartTimer") && stop >= 0:
				f.stopped, stop = append(f.stopped, span{stop, d.span(stmt).first}), -1
			case depth == 0 && d.isCall(stmt, "ResetTimer"):
				reset = stmt.End()
				if len(list) > 0 && list[0] == body.List[0] {
					loops, calls, f.loops = nil, nil, nil // they prepared b.N inputs
				}
			}
			counted := d.isCounted(stmt)
			if counted && depth == 0 {
				f.loops = append(f.loops, stmt)
			}
			if counted {
				loops = append(loops, d.span(stmt))
				depth++
			}
			if blocks := blocksOf(stmt); len(blocks) > 0 {
				for _, block := range blocks {
					walk(block)
				}
			} else if d.noteCount(stmt) {
				calls = append(calls, d.span(stmt))
			}
			if counted {
				depth--
			}
		}
		if stop >= 0 && !d.restarts(list) {
			f.stopped = append(f.stopped, span{stop, d.span(list[len(list)-1]).last})
		}
	}
	walk(body.List)
	switch {
	case len(loops) > 0:
		f.timed = loops
	case len(calls) > 0:
		f.timed = calls
	case reset.IsValid():
		f.timed = []span{{d.file.Line(reset), d.file.Line(body.End())}}
	}
	return f
}

// restarts reports whether the timer is started somewhere inside the statements that follow
// the last StopTimer, as when it is stopped before the loop and started within it.
func (d *phaseFinder) restarts(list []ast.Stmt) bool {
	for _, stmt := range slices.Backward(list) {
		if d.isCall(stmt, "StopTimer") {
			break
		}
		if d.mentions(stmt, "StartTimer") {
			return true
		}
	}
	return false
}

// isCounted reports whether stmt is the loop that a benchmark repeats.
func (d *phaseFinder) isCounted(stmt ast.Stmt) bool {
	switch loop := stmt.(type) {
	case *ast.LabeledStmt:
		return d.isCounted(loop.Stmt)
	case *ast.ForStmt:
		return d.mentions(loop.Init, "N") || d.mentions(loop.Cond, "N", "Loop", "Next")
	case *ast.RangeStmt:
		return d.mentions(loop.X, "N")
	}
	return false
}

// noteCount reports whether stmt hands b.N to a call, and remembers variables that it sets from b.N.
func (d *phaseFinder) noteCount(stmt ast.Stmt) bool {
	if !d.mentions(stmt, "N") {
		return false
	}
	assign, ok := stmt.(*ast.AssignStmt)
	if !ok {
		return true
	}
	for _, left := range assign.Lhs {
		if id, ok := left.(*ast.Ident); ok && id.Name != "_" {
			d.counts = append(d.counts, id.Name)
		}
	}
	call, ok := assign.Rhs[0].(*ast.CallExpr)
	return ok && types.ExprString(call.Fun) != "make"
}

func (d *phaseFinder) isCall(stmt ast.Stmt, method string) bool {
	if expr, ok := stmt.(*ast.ExprStmt); ok {
		if call, ok := expr.X.(*ast.CallExpr); ok {
			return d.selects(call.Fun, method)
		}
	}
	return false
}

func (d *phaseFinder) selects(n ast.Node, members ...string) bool {
	sel, ok := n.(*ast.SelectorExpr)
	return ok && slices.Contains(members, sel.Sel.Name) && slices.Contains(d.names, types.ExprString(sel.X))
}

// mentions reports whether n, outside closures, uses one of b's members or a count set from b.N.
func (d *phaseFinder) mentions(n ast.Node, members ...string) bool {
	if n == nil {
		return false
	}
	found := false
	ast.Inspect(n, func(n ast.Node) bool {
		id, isIdent := n.(*ast.Ident)
		found = found || d.selects(n, members...) || (isIdent && members[0] == "N" && slices.Contains(d.counts, id.Name))
		_, isClosure := n.(*ast.FuncLit)
		return !found && !isClosure
	})
	return found
}

// blocksOf returns the statement lists directly inside a statement.
func blocksOf(stmt ast.Stmt) [][]ast.Stmt {
	var blocks [][]ast.Stmt
	ast.Inspect(stmt, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BlockStmt:
			blocks = append(blocks, n.List)
		case *ast.CaseClause:
			blocks = append(blocks, n.Body)
		case *ast.CommClause:
			blocks = append(blocks, n.Body)
		case *ast.FuncLit:
		default:
			return true
		}
		return false
	})
	return blocks
}
