package rules

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// inMemoryWriters take many small writes as cheaply as one large one.
var inMemoryWriters = []string{"bytes.Buffer", "strings.Builder", "bufio.Writer", "hash.Hash", "hash.Hash32", "hash.Hash64", "hash/maphash.Hash"}

// writtenToMemory returns the writer that the text at c goes to, if that is one of those.
func (f *function) writtenToMemory(c cursor) ast.Expr {
	if operand, _, _ := f.textConversion(c.Parent().Node()); operand != nil {
		c = c.Parent()
	}
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args || !slices.Contains([]string{"Write", "WriteString"}, lastName(f.callee(call))) {
		return nil
	}
	w := methodOperand(call)
	if f.callee(call) == "io.WriteString" {
		w = call.Args[0]
	}
	if w == nil || !slices.Contains(inMemoryWriters, strings.TrimPrefix(f.typeOf(w).String(), "*")) {
		return nil
	}
	return w
}

func (f *function) needlessJoin(c cursor) *site {
	call := c.Node().(*ast.CallExpr)
	name := f.callee(call)
	if !slices.Contains([]string{"append", "slices.Concat", "strings.Join", "bytes.Join"}, name) || (name == "append" && !call.Ellipsis.IsValid()) {
		return nil
	}
	read := f.readingOf(c)
	if len(read.at) != 1 || !read.exact || readOnEachTurn(c, read) || f.takesLock() {
		return nil
	}
	s := &site{nodes: []ast.Node{call}, mechanism: either(cloningMemory, calling(name)), allocates: true, rewrite: refuse("the fix is to write each part by itself, which needs a loop or several statements")}
	parts := f.brief(call.Args[0], "the parts")
	if len(call.Args) == 2 && !strings.HasSuffix(name, "Join") {
		parts = f.brief(call.Args[0], "one list") + " and " + f.brief(call.Args[1], "another")
	}
	use := read.at[0]
	if w := f.writtenToMemory(use); w != nil {
		s.message = fmt.Sprintf("%s joins %s only to copy the result into %s", name, parts, f.brief(w, "a writer"))
		s.advice = "write the parts to " + f.brief(w, "the writer") + " one after another"
		return s
	}
	if (use.ParentEdgeKind() != edge.RangeStmt_X && f.argumentOf(use, "slices.Contains") == nil) || strings.HasSuffix(name, "Join") ||
		slices.ContainsFunc(call.Args, func(part ast.Expr) bool { return f.meantAsSnapshot(part, call.End(), read.end()) }) {
		return nil
	}
	s.message, s.advice = fmt.Sprintf("%s joins %s into a new list that is read once", name, parts), "go through "+parts+" in turn"
	return s
}

// needlessStaging finds a buffer that is filled only to be emptied into another.
func (f *function) needlessStaging(v *variable) *site {
	if kind := strings.TrimPrefix(v.Type().String(), "*"); kind != "bytes.Buffer" && kind != "strings.Builder" {
		return nil
	}
	if _, value, _ := declaration(v.def); !v.startsZero() && (value == nil || f.hasCallOrReceive(value) || has(value, f.isLocal)) {
		return nil
	}
	var target ast.Expr
	var emptied cursor
	s := &site{mechanism: through("bytes.(*Buffer).grow", "bytes.growSlice", "bytes.(*Buffer).String", "strings.(*Builder).grow", "runtime.growslice")}
	for _, use := range v.uses {
		if use.ParentEdgeKind() == edge.UnaryExpr_X {
			use = use.Parent()
		}
		method := ""
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && use.Parent().ParentEdgeKind() == edge.CallExpr_Fun {
			method = sel.Sel.Name
		}
		switch {
		case method == "Grow" || (strings.HasPrefix(method, "Write") && method != "WriteTo") || f.argumentOf(use, "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln") != nil:
		case (method == "String" || method == "Bytes") && target == nil:
			emptied = use.Parent().Parent()
			if target = f.writtenToMemory(emptied); target == nil {
				return nil
			}
		default:
			return nil
		}
		s.nodes = append(s.nodes, wholeExpr(use))
	}
	if target == nil || f.root(target) == nil {
		return nil
	}
	// Staging has a purpose if the text can still be dropped, or something else is written first.
	stmt, _, _ := declaration(v.def)
	between := func(n ast.Node) bool { return v.Pos() < n.Pos() && n.End() <= emptied.Parent().Node().Pos() }
	if !stmt.Valid() || emptied.Parent().Parent().Parent() != stmt.Parent() || has(f.Decl.Body, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		return between(n) && (is[*ast.ReturnStmt](n) || is[*ast.BranchStmt](n) || (id != nil && f.info.Uses[id] == f.root(target)))
	}) {
		return nil
	}
	s.message = fmt.Sprintf("text is gathered in %s only to be copied into %s", v.Name(), f.brief(target, "another buffer"))
	s.advice = fmt.Sprintf("write straight to %s, and drop %s", f.brief(target, "that buffer"), v.Name())
	s.rewrite = refuse("a panic half way would leave part of the text in " + f.brief(target, "the other buffer"))
	return s
}
