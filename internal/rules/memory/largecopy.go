package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
)

var LargeValueCopy = &engine.Rule{
	Name:    "large-value-copy",
	Message: "a large value is copied",
	Advice:  "in {function}, use an index or a pointer in place of the copy",
	Manual: engine.Manual{
		Mechanism: "A range loop copies each element into its variable, a map look-up copies the whole value, and so does every " +
			"argument, value receiver and append. From 128 bytes on that can cost more than the work on the few fields that are " +
			"read. The time shows as the line's own, with no call beneath it, so whet asks the compiler whether the line copies.",
		Gain:   "10 times faster on 100 structs of 528 bytes",
		Before: "for _, o := range orders {\n\ttotal += o.Price\n}",
		After:  "for i := range orders {\n\to := &orders[i]\n\ttotal += o.Price\n}",
		RewrittenWhen: "an element of a slice is copied to a variable that is only read, and nothing can change the element meanwhile. The same " +
			"goes for a parameter or the receiver of a private function, whose calls all change with it.",
		WithheldWhen: []string{
			"the copy is changed, captured or has its address taken: the change would reach the original",
			"code in between could change the slice or its elements: the copy would not have seen that",
			"a method is called on a pointer that may be nil, and would no longer panic",
			"the copy is still read after a long wait: a pointer would keep the whole slice in memory",
			"it is a map value, an append, or a parameter of a function that is exported, tested directly or in an interface: a pointer there changes a type that other code uses",
		},
	},
	Find: findLargeCopies,
}

// largeValue is the size from which the compiler reports a copy.
const largeValue = 128

var copyingMemory = engine.Either(engine.OwnCode, engine.Calling("runtime.memmove", "runtime.duffcopy", "runtime.typedmemmove", "runtime.wbMove"))

func findLargeCopies(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	// add makes a site at n if t is large. Otherwise it returns one that is not kept.
	add := func(n ast.Node, t types.Type, message, advice string) *engine.Site {
		size := f.BytesOf(t)
		if size < largeValue {
			return new(engine.Site)
		}
		s := &engine.Site{
			Nodes: []ast.Node{n}, Mechanism: copyingMemory, Advice: advice,
			Message: fmt.Sprintf("%s: %d bytes of %s each time", message, size, f.TypeLabel(t)),
			Rewrite: engine.Refuse("a pointer here changes a type that other code uses, and lets writes be shared"),
			Confirm: func(costs []evidence.Cost) bool {
				return engine.AllocatesAbout(costs, size) || (engine.WorthCompiling(costs) && len(f.Decisions(n, optlog.Copy)) > 0)
			},
		}
		sites = append(sites, s)
		return s
	}
	// addPassing makes one site of all the calls that pass a value for one parameter, since one rewrite changes them all.
	type parameter struct {
		callee *ast.FuncDecl
		index  int
	}
	passings := map[parameter]*engine.Site{}
	addPassing := func(n ast.Node, call *ast.CallExpr, index int, t types.Type, message, advice string) {
		key := parameter{index: index}
		if callee := f.CalledBy(call); callee != nil {
			key.callee = callee.Decl
		}
		if s := passings[key]; key.callee != nil && s != nil && len(s.Nodes) > 0 {
			s.Nodes = append(s.Nodes, n)
			return
		}
		passings[key] = add(n, t, message, advice)
		passings[key].Rewrite = func(r *engine.Rewriter) error { return passByPointer(r, call, index) }
	}
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.AssignStmt)(nil), (*ast.CallExpr)(nil)) {
		switch n := c.Node().(type) {
		case *ast.RangeStmt:
			if n.Value == nil || f.Text(n.Value) == "_" {
				continue
			}
			over := types.ExprString(n.X)
			advice := fmt.Sprintf("range over the indexes, and use &%s[i]", over)
			if query.Is[*types.Map](f.TypeOf(n.X).Underlying()) {
				advice = fmt.Sprintf("keep pointers in %s, or indexes into a slice", over)
			}
			s := add(n.Value, f.TypeOf(n.Value), fmt.Sprintf("the loop copies each element of %s into %s", over, f.Text(n.Value)), advice)
			s.Rewrite = func(r *engine.Rewriter) error { return rangeByPointer(r, c) }
			if v := f.Variable(n.Value); v != nil && s.Mechanism != nil && slices.ContainsFunc(v.Uses, f.IsAddressed) {
				s.Allocates, s.Mechanism = true, engine.Either(copyingMemory, engine.NewObject)
			}
		case *ast.AssignStmt:
			from := ast.Unparen(n.Rhs[0])
			index, indexed := from.(*ast.IndexExpr)
			if len(n.Rhs) != 1 || f.Variable(n.Lhs[0]) == nil || !f.IsStoredValue(from) || query.Is[*ast.StarExpr](from) {
				continue
			}
			message := fmt.Sprintf("%s is a copy of %s", f.Text(n.Lhs[0]), types.ExprString(from))
			if indexed && query.Is[*types.Map](f.TypeOf(index.X).Underlying()) {
				add(n, f.TypeOf(n.Lhs[0]), message, fmt.Sprintf("keep pointers in %s, or read only the field that is needed, as in %s.Field", types.ExprString(index.X), types.ExprString(from)))
			} else if !query.Is[*ast.Ident](from) {
				add(n, f.TypeOf(from), message, "point to it: &"+types.ExprString(from)).Rewrite = func(r *engine.Rewriter) error { return elementByPointer(r, c) }
			}
		case *ast.CallExpr:
			name := types.ExprString(n.Fun)
			if f.Callee(n) == "append" {
				if len(n.Args) == 2 && !n.Ellipsis.IsValid() && isElement(f, n.Args[1]) {
					add(n, f.TypeOf(n.Args[1]), fmt.Sprintf("append copies %s into %s", types.ExprString(n.Args[1]), types.ExprString(n.Args[0])),
						"collect pointers or indexes, or filter one slice in place")
				}
				if len(n.Args) == 2 && !n.Ellipsis.IsValid() && (isElement(f, n.Args[1]) || f.IsParameter(n.Args[1])) {
					list, size := types.ExprString(n.Args[0]), f.BytesOf(f.TypeOf(n.Args[1]))
					s := add(n, f.TypeOf(n.Args[1]), list+" holds whole values, and copies them all whenever it grows",
						fmt.Sprintf("keep pointers or indexes in %s, or give it a capacity where it is made", list))
					s.Mechanism, s.Allocates = engine.Calling("runtime.growslice"), true
					s.Confirm = func(costs []evidence.Cost) bool { return engine.MeanAllocation(costs) >= float64(size) }
				}
				continue
			}
			if f.Info.Types[n.Fun].IsType() || f.Info.Types[n.Fun].IsBuiltin() {
				continue
			}
			if sel, ok := ast.Unparen(n.Fun).(*ast.SelectorExpr); ok && f.Info.Selections[sel] != nil &&
				f.Info.Selections[sel].Kind() == types.MethodVal {
				addPassing(sel.Sel, n, receiverIndex, f.Info.Selections[sel].Obj().(*types.Func).Signature().Recv().Type(),
					fmt.Sprintf("the call of %s copies its receiver", name), fmt.Sprintf("give %s a pointer receiver", sel.Sel.Name))
			}
			for i, arg := range n.Args {
				if f.IsStoredValue(arg) {
					addPassing(n, n, i, f.TypeOf(arg), fmt.Sprintf("%s is passed to %s by value", types.ExprString(arg), name), fmt.Sprintf("let %s take a pointer", name))
				}
			}
		}
	}
	return sites
}

// isElement reports whether e is an element of a collection, or part of one, and not a value that was just built.
func isElement(f *query.Function, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return true
	case *ast.SelectorExpr:
		return isElement(f, e.X)
	}
	v := f.Variable(e)
	return v != nil && v.Def.ParentEdgeKind() == edge.RangeStmt_Value
}

func rangeByPointer(r *engine.Rewriter, c query.Cursor) error {
	loop := c.Node().(*ast.RangeStmt)
	v, holder := r.Variable(loop.Value), r.Root(loop.X)
	if !query.Is[*types.Slice](r.TypeOf(loop.X).Underlying()) || loop.Tok != token.DEFINE || v == nil || holder == nil ||
		query.Is[*ast.StarExpr](loop.X) {
		return engine.Withhold("the loop does not declare its variable, or is not over a slice that has a name")
	}
	if r.Info.Scopes[loop.Body].Lookup(v.Name()) != nil || query.Mentions(loop.X, r.Text(loop.Key)) {
		return engine.Withhold("a name of the loop's is declared twice")
	}
	// The slice is now read on every turn, so nothing on the way to it may change either.
	if err := pointInstead(r, v, r.KeepsContainer(r.CodeOf(loop.Body), loop.X)); err != nil {
		return err
	}
	index := r.Text(loop.Key)
	if index == "_" {
		index = r.Local("i", "j", "k", "index")
	}
	r.Splice(loop.Key.Pos(), loop.Value.End(), index)
	r.Before(loop.Body.List[0], fmt.Sprintf("%s := &%s[%s]", v.Name(), r.Text(loop.X), index))
	return r.Done("point to %s instead of copying", v.Name())
}

func elementByPointer(r *engine.Rewriter, c query.Cursor) error {
	left, right, op := query.Single(c.Node())
	index, ok := right.(*ast.IndexExpr)
	if !ok || op != token.DEFINE || !query.InList(c) || query.HasGoto(c) ||
		!query.Is[*types.Slice](r.TypeOf(index.X).Underlying()) {
		return engine.Withhold("it is not a new variable for an element of a slice")
	}
	v := r.Variable(left)
	// Within one statement, the compiler may read the copy after calls that are written later.
	var readers []ast.Node
	for _, use := range v.Uses {
		readers = append(readers, query.WholeExpr(use))
	}
	analysis := r.Analysis(right)
	inUse := analysis.Between(c.Node(), readers...)
	if err := pointInstead(r, v, inUse.Preserves(analysis.Elements(index.X))); err != nil {
		return err
	}
	if err := analysis.Value(index.X).CanLiveThrough(inUse); err != nil {
		return engine.Withhold("%s has to be a copy, because %v", v.Name(), err)
	}
	r.Splice(right.Pos(), right.Pos(), "&")
	return r.Done("point to %s instead of copying", v.Name())
}

// pointInstead makes the uses of v, a copy of a slice's element, right for a pointer to that element.
// changed is the reason, if there is one, that the element could change while v is in use.
func pointInstead(r *engine.Rewriter, v *query.Variable, changed error) error {
	if !query.Is[*types.Struct](v.Type().Underlying()) || len(v.Uses) == 0 {
		return engine.Withhold("%s is not a struct that is read", v.Name())
	}
	if r.Shared(v) {
		return engine.Withhold("%s is captured or has its address taken, so a change to it would reach the original", v.Name())
	}
	if i := slices.IndexFunc(v.Uses, r.IsWrittenInPlace); i >= 0 {
		return engine.Withhold("line %d changes %s, and that would now reach the element", r.File.Line(v.Uses[i].Node().Pos()), v.Name())
	}
	if changed != nil {
		return engine.Withhold("the element could change while %s is in use, because %v", v.Name(), changed)
	}
	for _, use := range v.Uses {
		if use.ParentEdgeKind() != edge.SelectorExpr_X {
			r.Replace(use.Node(), "*"+v.Name())
		}
	}
	return nil
}
