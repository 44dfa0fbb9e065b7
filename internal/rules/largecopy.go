package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/toolchain/optlog"
)

var largeValueCopy = &Rule{
	Name:    "large-value-copy",
	Message: "a large value is copied",
	Advice:  "use an index or a pointer",
	Manual: Manual{
		Mechanism: "A range loop copies each element into its variable, a map look-up copies the whole value, and so does every " +
			"argument, value receiver and append. From 128 bytes on that can cost more than the work on the few fields that are " +
			"read. The time shows as the line's own, with no call beneath it, so whet asks the compiler whether the line copies.",
		Gain:          "10 times faster on 100 structs of 528 bytes",
		Before:        "for _, o := range orders {\n\ttotal += o.Price\n}",
		After:         "for i := range orders {\n\to := &orders[i]\n\ttotal += o.Price\n}",
		RewrittenWhen: "an element of a slice is copied to a variable that is only read, and nothing can change the element meanwhile.",
		WithheldWhen: []string{
			"the copy is changed, captured or has its address taken: the change would reach the original",
			"code in between could change the slice or its elements: the copy would not have seen that",
			"it is a map value, an argument, a receiver or an append: a pointer there changes a type that other code uses",
		},
	},
	find: findLargeCopies,
}

// largeValue is the size from which the compiler reports a copy.
const largeValue = 128

var copyingMemory = either(ownCode, calling("runtime.memmove", "runtime.duffcopy", "runtime.typedmemmove", "runtime.wbMove"))

func findLargeCopies(f *function) []*site {
	var sites []*site
	// add makes a site at n if t is large. Otherwise it returns one that is not kept.
	add := func(n ast.Node, t types.Type, message, advice string) *site {
		size := f.bytesOf(t)
		if size < largeValue {
			return new(site)
		}
		s := &site{
			nodes: []ast.Node{n}, mechanism: copyingMemory, advice: advice,
			message: fmt.Sprintf("%s: %d bytes of %s each time", message, size, f.typeLabel(t)),
			rewrite: refuse("a pointer here changes a type that other code uses, and lets writes be shared"),
			confirm: func(costs []evidence.Cost) bool {
				return allocatesAbout(costs, size) || (worthCompiling(costs) && len(f.decisions(n, optlog.Copy)) > 0)
			},
		}
		sites = append(sites, s)
		return s
	}
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.AssignStmt)(nil), (*ast.CallExpr)(nil)) {
		switch n := c.Node().(type) {
		case *ast.RangeStmt:
			if n.Value == nil || f.text(n.Value) == "_" {
				continue
			}
			over := types.ExprString(n.X)
			advice := fmt.Sprintf("range over the indexes, and use &%s[i]", over)
			if is[*types.Map](f.typeOf(n.X).Underlying()) {
				advice = fmt.Sprintf("keep pointers in %s, or indexes into a slice", over)
			}
			s := add(n.Value, f.typeOf(n.Value), fmt.Sprintf("the loop copies each element of %s into %s", over, f.text(n.Value)), advice)
			s.rewrite = func(r *rewriter) error { return r.rangeByPointer(c) }
			if v := f.variable(n.Value); v != nil && s.mechanism != nil && slices.ContainsFunc(v.uses, f.isAddressed) {
				s.allocates, s.mechanism = true, either(copyingMemory, newObject)
			}
		case *ast.AssignStmt:
			from := ast.Unparen(n.Rhs[0])
			index, indexed := from.(*ast.IndexExpr)
			if len(n.Rhs) != 1 || f.variable(n.Lhs[0]) == nil || !f.isStoredValue(from) || is[*ast.StarExpr](from) {
				continue
			}
			message := fmt.Sprintf("%s is a copy of %s", f.text(n.Lhs[0]), types.ExprString(from))
			if indexed && is[*types.Map](f.typeOf(index.X).Underlying()) {
				add(n, f.typeOf(n.Lhs[0]), message, fmt.Sprintf("keep pointers in %s, or read only the field that is needed, as in %s.Field", types.ExprString(index.X), types.ExprString(from)))
			} else if !is[*ast.Ident](from) {
				add(n, f.typeOf(from), message, "point to it: &"+types.ExprString(from)).rewrite = func(r *rewriter) error { return r.elementByPointer(c) }
			}
		case *ast.CallExpr:
			name := types.ExprString(n.Fun)
			if f.callee(n) == "append" {
				if len(n.Args) == 2 && !n.Ellipsis.IsValid() && f.isElement(n.Args[1]) {
					add(n, f.typeOf(n.Args[1]), fmt.Sprintf("append copies %s into %s", types.ExprString(n.Args[1]), types.ExprString(n.Args[0])),
						"collect pointers or indexes, or filter one slice in place")
				}
				if len(n.Args) == 2 && !n.Ellipsis.IsValid() && (f.isElement(n.Args[1]) || f.isParameter(n.Args[1])) {
					list, size := types.ExprString(n.Args[0]), f.bytesOf(f.typeOf(n.Args[1]))
					s := add(n, f.typeOf(n.Args[1]), list+" holds whole values, and copies them all whenever it grows",
						fmt.Sprintf("keep pointers or indexes in %s, or give it a capacity where it is made", list))
					s.mechanism, s.allocates = calling("runtime.growslice"), true
					s.confirm = func(costs []evidence.Cost) bool { return meanAllocation(costs) >= float64(size) }
				}
				continue
			}
			if f.info.Types[n.Fun].IsType() || f.info.Types[n.Fun].IsBuiltin() {
				continue
			}
			if sel, ok := ast.Unparen(n.Fun).(*ast.SelectorExpr); ok && f.info.Selections[sel] != nil && f.info.Selections[sel].Kind() == types.MethodVal {
				add(sel.Sel, f.info.Selections[sel].Obj().(*types.Func).Signature().Recv().Type(),
					fmt.Sprintf("the call of %s copies its receiver", name), fmt.Sprintf("give %s a pointer receiver", sel.Sel.Name))
			}
			for _, arg := range n.Args {
				if f.isStoredValue(arg) {
					add(n, f.typeOf(arg), fmt.Sprintf("%s is passed to %s by value", types.ExprString(arg), name), fmt.Sprintf("let %s take a pointer", name))
				}
			}
		}
	}
	return sites
}

// isStoredValue reports whether e reads a value that is already in memory, and so could be pointed to.
func (f *function) isStoredValue(e ast.Expr) bool {
	switch ast.Unparen(e).(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
		return true
	}
	return false
}

// isElement reports whether e is an element of a collection, or part of one, and not a value that was just built.
func (f *function) isElement(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return true
	case *ast.SelectorExpr:
		return f.isElement(e.X)
	}
	v := f.variable(e)
	return v != nil && v.def.ParentEdgeKind() == edge.RangeStmt_Value
}

func (f *function) isParameter(e ast.Expr) bool {
	v := f.variable(e)
	return v != nil && v.Kind() == types.ParamVar
}

func (r *rewriter) rangeByPointer(c cursor) error {
	loop := c.Node().(*ast.RangeStmt)
	v, holder := r.variable(loop.Value), r.root(loop.X)
	if !is[*types.Slice](r.typeOf(loop.X).Underlying()) || loop.Tok != token.DEFINE || v == nil || holder == nil || is[*ast.StarExpr](loop.X) {
		return withhold("the loop does not declare its variable, or is not over a slice that has a name")
	}
	if r.info.Scopes[loop.Body].Lookup(v.Name()) != nil || mentions(loop.X, r.text(loop.Key)) {
		return withhold("a name of the loop's is declared twice")
	}
	// The slice is now read on every turn, so nothing on the way to it may change either.
	if err := r.pointInstead(v, r.keepsContainer(r.codeOf(loop.Body), loop.X)); err != nil {
		return err
	}
	index := r.text(loop.Key)
	if index == "_" {
		index = r.local("i", "j", "k", "index")
	}
	r.splice(loop.Key.Pos(), loop.Value.End(), index)
	r.before(loop.Body.List[0], fmt.Sprintf("%s := &%s[%s]", v.Name(), r.text(loop.X), index))
	return r.done("point to %s instead of copying", v.Name())
}

func (r *rewriter) elementByPointer(c cursor) error {
	left, right, op := single(c.Node())
	index, ok := right.(*ast.IndexExpr)
	if !ok || op != token.DEFINE || !inList(c) || hasGoto(c) || !is[*types.Slice](r.typeOf(index.X).Underlying()) {
		return withhold("it is not a new variable for an element of a slice")
	}
	v := r.variable(left)
	// Within one statement, the compiler may read the copy after calls that are written later.
	var readers []ast.Node
	for _, use := range v.uses {
		readers = append(readers, wholeExpr(use))
	}
	analysis := r.analysis(right)
	if err := r.pointInstead(v, analysis.Between(c.Node(), readers...).Preserves(analysis.Elements(index.X))); err != nil {
		return err
	}
	r.splice(right.Pos(), right.Pos(), "&")
	return r.done("point to %s instead of copying", v.Name())
}

// pointInstead makes the uses of v, a copy of a slice's element, right for a pointer to that element.
// changed is the reason, if there is one, that the element could change while v is in use.
func (r *rewriter) pointInstead(v *variable, changed error) error {
	if !is[*types.Struct](v.Type().Underlying()) || len(v.uses) == 0 {
		return withhold("%s is not a struct that is read", v.Name())
	}
	if r.shared(v) {
		return withhold("%s is captured or has its address taken, so a change to it would reach the original", v.Name())
	}
	if i := slices.IndexFunc(v.uses, r.isWrittenInPlace); i >= 0 {
		return withhold("line %d changes %s, and that would now reach the element", r.File.Line(v.uses[i].Node().Pos()), v.Name())
	}
	if changed != nil {
		return withhold("the element could change while %s is in use, because %v", v.Name(), changed)
	}
	for _, use := range v.uses {
		if use.ParentEdgeKind() != edge.SelectorExpr_X {
			r.replace(use.Node(), "*"+v.Name())
		}
	}
	return nil
}

// assignedIn returns what the statements in n assign to, apart from the variables that they declare.
func (f *function) assignedIn(n ast.Node) (targets []ast.Expr) {
	for n := range ast.Preorder(n) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = append(targets, n.Lhs...)
		case *ast.IncDecStmt:
			targets = append(targets, n.X)
		case *ast.RangeStmt:
			targets = append(targets, n.Key, n.Value)
		}
	}
	return slices.DeleteFunc(targets, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return e == nil || (ok && f.info.Uses[id] == nil)
	})
}

// isWrittenInPlace reports whether the struct or array at c is assigned to, as a whole or in a part of its own memory.
func (f *function) isWrittenInPlace(c cursor) bool {
	c = c.UnparenEnclosing()
	t, kind := f.typeOf(c.Node().(ast.Expr)).Underlying(), c.ParentEdgeKind()
	if (kind == edge.SelectorExpr_X && is[*types.Struct](t)) || (kind == edge.IndexExpr_X && is[*types.Array](t)) {
		return f.isWrittenInPlace(c.Parent())
	}
	return isWrite(c)
}
