package needless

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// inMemoryWriters take many small writes as cheaply as one large one.
var inMemoryWriters = []string{"bytes.Buffer", "strings.Builder", "bufio.Writer", "hash.Hash", "hash.Hash32", "hash.Hash64", "hash/maphash.Hash"}

// writtenToMemory returns the writer that the text at c goes to, if that is one of those.
func writtenToMemory(f *query.Function, c query.Cursor) ast.Expr {
	if operand, _, _ := f.TextConversion(c.Parent().Node()); operand != nil {
		c = c.Parent()
	}
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args ||
		!slices.Contains([]string{"Write", "WriteString"}, query.LastName(f.Callee(call))) {
		return nil
	}
	w := query.MethodOperand(call)
	if f.Callee(call) == "io.WriteString" {
		w = call.Args[0]
	}
	if w == nil || !slices.Contains(inMemoryWriters, strings.TrimPrefix(f.TypeOf(w).String(), "*")) {
		return nil
	}
	return w
}

func needlessJoin(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	name := f.Callee(call)
	if !slices.Contains([]string{"append", "slices.Concat", "strings.Join", "bytes.Join"}, name) ||
		(name == "append" && !call.Ellipsis.IsValid()) {
		return nil
	}
	read := f.ReadingOf(c)
	if len(read.At) != 1 || !read.Exact || readOnEachTurn(c, read) || takesLock(f) {
		return nil
	}
	s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Either(cloningMemory, engine.Calling(name)), Allocates: true, Rewrite: engine.Refuse("the fix is to write each part by itself, which needs a loop or several statements")}
	parts := f.Brief(call.Args[0], "the parts")
	if len(call.Args) == 2 && !strings.HasSuffix(name, "Join") {
		parts = f.Brief(call.Args[0], "one list") + " and " + f.Brief(call.Args[1], "another")
	}
	use := read.At[0]
	if w := writtenToMemory(f, use); w != nil {
		s.Message = fmt.Sprintf("%s joins %s only to copy the result into %s", name, parts, f.Brief(w, "a writer"))
		s.Advice = "write the parts to " + f.Brief(w, "the writer") + " one after another"
		return s
	}
	if (use.ParentEdgeKind() != edge.RangeStmt_X && f.ArgumentOf(use, "slices.Contains") == nil) ||
		strings.HasSuffix(name, "Join") ||
		slices.ContainsFunc(call.Args, func(part ast.Expr) bool { return meantAsSnapshot(f, part, call.End(), read.End()) }) {
		return nil
	}
	s.Message, s.Advice = fmt.Sprintf("%s joins %s into a new list that is read once", name, parts), "go through "+parts+" in turn"
	return s
}

// needlessStaging finds a buffer that is filled only to be emptied into another.
func needlessStaging(f *query.Function, v *query.Variable) *engine.Site {
	if kind := strings.TrimPrefix(v.Type().String(), "*"); kind != "bytes.Buffer" && kind != "strings.Builder" {
		return nil
	}
	if _, value, _ := query.Declaration(v.Def); !v.StartsZero() &&
		(value == nil || f.HasCallOrReceive(value) || query.Has(value, f.IsLocal)) {
		return nil
	}
	var target ast.Expr
	var emptied query.Cursor
	s := &engine.Site{Mechanism: engine.Through("bytes.(*Buffer).grow", "bytes.growSlice", "bytes.(*Buffer).String", "strings.(*Builder).grow", "runtime.growslice")}
	for _, use := range v.Uses {
		if use.ParentEdgeKind() == edge.UnaryExpr_X {
			use = use.Parent()
		}
		method := ""
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && use.Parent().ParentEdgeKind() == edge.CallExpr_Fun {
			method = sel.Sel.Name
		}
		switch {
		case method == "Grow" || (strings.HasPrefix(method, "Write") && method != "WriteTo") ||
			f.ArgumentOf(use, "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln") != nil:
		case (method == "String" || method == "Bytes") && target == nil:
			emptied = use.Parent().Parent()
			target = writtenToMemory(f, emptied)
			if target == nil {
				return nil
			}
		default:
			return nil
		}
		s.Nodes = append(s.Nodes, query.WholeExpr(use))
	}
	if target == nil || f.Root(target) == nil {
		return nil
	}
	// Staging has a purpose if the text can still be dropped, or something else is written first.
	stmt, _, _ := query.Declaration(v.Def)
	between := func(n ast.Node) bool { return v.Pos() < n.Pos() && n.End() <= emptied.Parent().Node().Pos() }
	if !stmt.Valid() || emptied.Parent().Parent().Parent() != stmt.Parent() || query.Has(f.Decl.Body, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		return between(n) && (query.Is[*ast.ReturnStmt](n) || query.Is[*ast.BranchStmt](n) || (id != nil && f.Info.Uses[id] == f.Root(target)))
	}) {
		return nil
	}
	s.Message = fmt.Sprintf("text is gathered in %s only to be copied into %s", v.Name(), f.Brief(target, "another buffer"))
	s.Advice = fmt.Sprintf("write straight to %s, and drop %s", f.Brief(target, "that buffer"), v.Name())
	s.Rewrite = engine.Refuse("a panic half way would leave part of the text in " + f.Brief(target, "the other buffer"))
	if staging := textbuild.LocalBuffer(f, v); staging != nil {
		size := textbuild.RoundUp(0)
		s.Confirm = func(costs []evidence.Cost) bool {
			size = min(textbuild.UsualSize(costs), textbuild.StackLimit(f))
			return true
		}
		s.Variants = append(s.Variants, func(r *engine.Rewriter) error { return staging.MoveToStack(r, size) })
	}
	return s
}
