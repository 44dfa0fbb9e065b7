package guarded

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file makes a map or a slice on its first use, if it is mostly left empty.

var making = engine.Either(engine.MakingObject, engine.Calling("runtime.makemap", "runtime.rand"))

// emptyContainer returns the type and the size of an expression that makes an empty map, or an empty slice with room.
func emptyContainer(f *query.Function, e ast.Expr) (typ, size ast.Expr) {
	isMap := query.Is[*types.Map](f.TypeOf(e).Underlying())
	if literal, ok := e.(*ast.CompositeLit); ok && isMap && len(literal.Elts) == 0 {
		return literal.Type, nil
	}
	switch call := f.CallTo(e, "make"); {
	case call == nil:
	case isMap && len(call.Args) == 1:
		return call.Args[0], nil
	case isMap:
		return call.Args[0], call.Args[1]
	case len(call.Args) == 3 && types.ExprString(call.Args[1]) == "0":
		return call.Args[0], call.Args[2]
	}
	return nil, nil
}

// additions returns the statements that add to a map or a slice.
func additions(f *query.Function, v *query.Variable) (stmts []query.Cursor) {
	for _, use := range v.Uses {
		if entry := use.Parent(); use.ParentEdgeKind() == edge.IndexExpr_X && f.MapEntry(entry.Parent().Node()) == entry.Node() {
			stmts = append(stmts, entry.Parent())
		} else if use.ParentEdgeKind() == edge.AssignStmt_Lhs && f.SelfAppend(use.Parent().Node()) != nil {
			stmts = append(stmts, use.Parent())
		}
	}
	return stmts
}

// leftEmptyShare returns how often a map or a slice was found empty, or else how often the one loop that fills it had no turn.
func leftEmptyShare(f *query.Function, v *query.Variable, adds []query.Cursor) float64 {
	share := emptyShare(f, v.Def.Node().(ast.Expr))
	if loops := query.LoopsAround(adds[0]); len(loops) > 0 && len(adds) == 1 && v.Pos() < loops[len(loops)-1].Node().Pos() {
		if loop := f.CountedLoop(loops[len(loops)-1].Node().(ast.Stmt)); loop != nil {
			share = max(share, loop.Empty)
		}
	}
	return share
}

func lazySites(f *query.Function) (sites []*engine.Site) {
	for _, v := range f.DeclaredLocals() {
		_, made, _ := query.Declaration(v.Def)
		if made == nil {
			continue
		}
		adds := additions(f, v)
		if typ, _ := emptyContainer(f, made); typ == nil || len(adds) == 0 {
			continue
		}
		share := leftEmptyShare(f, v, adds)
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{made}, Mechanism: making, Allocates: true,
			Confirm: func([]evidence.Cost) bool { return share >= usualShare },
			Message: v.Name() + " is made on every call, and mostly left empty",
			Advice:  "leave " + v.Name() + " nil, and make it when the first element is added",
			Facts:   []string{fmt.Sprintf("%s is left empty %s of the time.", v.Name(), values.Percent(share))},
			Rewrite: func(r *engine.Rewriter) error { return makeOnFirstUse(r, v, adds) },
		})
	}
	return sites
}

func makeOnFirstUse(r *engine.Rewriter, v *query.Variable, adds []query.Cursor) error {
	const mostAdditions = 3
	declaration, made, _ := query.Declaration(v.Def)
	typ, size := emptyContainer(r.Function, made)
	switch {
	case len(adds) > mostAdditions:
		return engine.Withhold("%s is added to in %d places, and each would need the test", v.Name(), len(adds))
	case r.Shared(v) || !types.Identical(v.Type(), r.TypeOf(made)):
		return engine.Withhold("a closure, a pointer or an interface shares %s", v.Name())
	case size != nil && !r.IsConst(size) && !canMeasureLater(r.Function, size, adds):
		return engine.Withhold("the size %s cannot be worked out later", query.ShortExpr(size))
	case size != nil && !r.IsConst(size) && showsCapacity(r.Function, v, adds):
		return engine.Withhold("the size %s may be another by then, and it decides when the elements of %s move", query.ShortExpr(size), v.Name())
	}
	for _, use := range v.Uses {
		if err := ignoresNil(r.Function, use, adds); err != nil {
			return engine.Withhold("nil could be told from an empty %s, because %v", v.Name(), err)
		}
	}
	for _, stmt := range adds {
		pos := stmt.Node().Pos()
		if !query.InList(stmt) || !r.MeansSameAt(made, pos) {
			return engine.Withhold("there is no place on line %d to make %s", r.File.Line(pos), v.Name())
		}
		r.Before(stmt.Node(), fmt.Sprintf("if %[1]s == %[2]s {\n%[1]s = %[3]s\n}", v.Name(), r.Builtin("nil", pos), r.Text(made)))
	}
	r.Replace(declaration.Node(), "var "+v.Name()+" ", typ)
	return r.Done("make %s on its first use", v.Name())
}

// canMeasureLater reports whether a size is a length that each addition can take. A lock that guards what is measured
// may have been given up by then, so that must be a local slice or string, or else what the addition's loop ranges over.
func canMeasureLater(f *query.Function, size ast.Expr, adds []query.Cursor) bool {
	length := f.CallTo(size, "len")
	if length == nil || !query.Is[*ast.Ident](length.Args[0]) {
		return false
	}
	measured := length.Args[0]
	if !query.Is[*types.Map](f.TypeOf(measured).Underlying()) {
		v := f.Variable(measured)
		return v != nil && f.Private(v)
	}
	for _, stmt := range adds {
		if !slices.ContainsFunc(query.LoopsAround(stmt), func(c query.Cursor) bool {
			loop, ok := c.Node().(*ast.RangeStmt)
			return ok && f.Same(loop.X, measured)
		}) {
			return false
		}
	}
	return true
}

// showsCapacity reports whether code could tell that an append has moved a slice: by a pointer to an element,
// or by a loop over it that still reads the old elements.
func showsCapacity(f *query.Function, v *query.Variable, adds []query.Cursor) bool {
	return query.Is[*types.Slice](v.Type().Underlying()) && slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
		switch use.ParentEdgeKind() {
		case edge.IndexExpr_X:
			return f.IsAddressed(use.Parent())
		case edge.RangeStmt_X:
			return slices.ContainsFunc(adds, func(add query.Cursor) bool { return query.Inside(add.Node(), use.Parent().Node()) })
		}
		return false
	})
}

// ignoresNil checks that a use does the same with nil as with an empty map or slice, and keeps no reference to it.
func ignoresNil(f *query.Function, use query.Cursor, adds []query.Cursor) error {
	parent, line := use.Parent(), f.File.Line(use.Node().Pos())
	isAddition := func(c query.Cursor) bool { return slices.Contains(adds, c) }
	switch use.ParentEdgeKind() {
	case edge.RangeStmt_X:
		return nil
	case edge.AssignStmt_Lhs:
		if isAddition(parent) {
			return nil
		}
	case edge.IndexExpr_X:
		if !query.IsWrite(parent) || isAddition(parent.Parent()) || query.Is[*types.Slice](f.TypeOf(use.Node().(ast.Expr)).Underlying()) {
			return nil
		}
	case edge.CallExpr_Args:
		call := parent.Node().(*ast.CallExpr)
		if f.CallTo(call, "len", "delete") != nil || (f.CallTo(call, "append") != nil && (use.ParentEdgeIndex() == 0 && isAddition(parent.Parent()) || call.Ellipsis == use.Node().End())) {
			return nil
		}
		if f.CallTo(call, "strings.Join") != nil {
			return nil
		}
		if f.CalledBy(call) != nil && !query.IsPostponed(parent) && query.Is[*types.Map](f.TypeOf(use.Node().(ast.Expr)).Underlying()) {
			return onlyReads(f, call, use.Node().(ast.Expr))
		}
	}
	return engine.Withhold("line %d compares it, keeps it or hands it on", line)
}

// onlyReads checks that a call does nothing with a map but to look at its entries.
func onlyReads(f *query.Function, call *ast.CallExpr, arg ast.Expr) error {
	results, isTuple := f.TypeOf(call).(*types.Tuple)
	if isTuple && results.Len() > 0 || !isTuple && !effects.Immutable(f.TypeOf(call)) {
		return engine.Withhold("%s may return it", f.CalleeName(call))
	}
	if i := slices.Index(call.Args, arg); f.ParametersOf(call) == nil || types.IsInterface(f.ParametersOf(call)[i].Type()) {
		return engine.Withhold("%s takes it as an interface", f.CalleeName(call))
	}
	value, code := f.ValueOf(arg), f.CodeOf(call)
	for _, err := range []error{value.NotKeptBy(call), value.UnchangedBy(code), value.NotInspectedBy(code)} {
		if err != nil {
			return err
		}
	}
	return nil
}
