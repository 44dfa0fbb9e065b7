package memory

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file is missing-prealloc for maps. A size hint never changes what a map holds, so the
// care here goes to computing the size safely, and to not asking for far too much memory.

// growingMap leaves out growToSmall: a map pays for its first eight slots with any size hint.
func growingMap(beneath []stack.Frame) bool {
	// Until Go 1.23: runtime.hashGrow, runtime.growWork, runtime.evacuate. Since Go 1.24: internal/runtime/maps.
	return engine.Calling("runtime.mapassign")(beneath) && engine.Through(
		"internal/runtime/maps.(*table).rehash", "internal/runtime/maps.(*table).grow", "internal/runtime/maps.(*table).split",
		"internal/runtime/maps.(*Map).growToTable", "runtime.hashGrow", "runtime.growWork", "runtime.evacuate")(beneath)
}

func findMaps(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, a := range f.Accumulators(func(c query.Cursor) ast.Expr {
		if entry := f.MapEntry(c.Node()); entry != nil && f.InCountedLoop(c) {
			return entry.X
		}
		return nil
	}) {
		if !presized(f, a.Target) {
			sites = append(sites, &engine.Site{
				Nodes: a.Nodes(), Mechanism: growingMap, Allocates: true,
				Message: "a map grows step by step in a loop of known length",
				Advice:  "where {function} makes the map, pass make the number of keys that it will hold",
				Rewrite: func(r *engine.Rewriter) error { return sizeMap(r, a) },
			})
		}
	}
	return sites
}

// sizeMap gives the make before the loop a size hint.
//
//	m := map[K]V{}    m := make(map[K]V, len(items))
func sizeMap(r *engine.Rewriter, a *query.Accumulator) error {
	name := r.Text(a.Target)
	loop := query.LoopsAround(a.Stmts[0])[0]
	first := query.WithLabels(loop)
	creation, initial := emptyMapBefore(r.Function, first, a.Target)
	if !creation.Valid() || query.HasGoto(loop) {
		return engine.Withhold("%s is not made empty in the block of the loop that fills it, so its final size is not known where it is made", name)
	}
	mapType := r.TypeOf(a.Target).Underlying().(*types.Map)
	for _, stmt := range a.Stmts {
		entry := r.MapEntry(stmt.Node())
		_, value, op := query.Single(stmt.Node())
		updates := op != token.ASSIGN ||
			query.Has(value, func(n ast.Node) bool { e, ok := n.(ast.Expr); return ok && r.Same(e, a.Target) })
		if loop.Contains(stmt) && (updates || fewValues(r.Function, entry.Index)) {
			return engine.Withhold("%s counts or groups, so it can have far fewer keys than the loop has steps", name)
		}
	}
	size, err := loopSize(r, loop, func(n ast.Node) (int, error) {
		if entry := r.MapEntry(n); entry != nil && r.Same(entry.X, a.Target) {
			return 1, nil
		}
		return 0, nil
	}, mapType.Key(), mapType.Elem())
	if err != nil {
		return err
	}
	distinct := distinctKeys(r.Function, loop, a)
	if t := r.Trips(loop.Node()); size.exact && !distinct && (size.bulky || (t.Limit != nil && mayBeHuge(r.Function, t.Limit))) {
		if err := capGuess(r, &size, cmp.Or(t.Limit, t.Over), "there may be far fewer keys than"); err != nil {
			return err
		}
	}
	if size.signed {
		if !r.Allows("go1.21") {
			return engine.Withhold("the loop's bound could be negative, and guarding against that needs max, from go 1.21")
		}
		if size.offset {
			return engine.Withhold("the loop does not count from 0 or 1, so its length could overflow")
		}
		size.text = r.Builtin("max", creation.Node().Pos()) + "(" + size.text + ", 0)"
	}
	if !distinct || size.sparse || !onlyFilled(r.Function, loop, a.Target) {
		limitKeptRoom(r, a.Target, initial, first, &size)
	}
	kind := emptyValue(r.Function, initial)
	made := r.Builtin("make", loop.Node().Pos()) + "(" + r.Text(kind) + ", " + size.text + ")"
	if !r.MeansSameAt(kind, loop.Node().Pos()) || !remake(r, creation, initial, first, a.Target, made, size) {
		return engine.Withhold("the size of %s cannot be computed safely where it is made", name)
	}
	return r.Done("size %s in advance", name)
}

const shrinkMapCode = `if len(%[1]s) < %[2]s/2 { // do not keep the room that was not needed
%[3]s := make(%[4]s, len(%[1]s))
for %[5]s, %[6]s := range %[1]s {
%[3]s[%[5]s] = %[6]s
}
%[1]s = %[3]s
}`

// limitKeptRoom sees to it that a map which gets far fewer keys than it has room for does not keep that room.
func limitKeptRoom(r *engine.Rewriter, target, initial ast.Expr, loop query.Cursor, size *bound) {
	name, v := r.Text(target), r.Variable(target)
	if r.ValueOf(initial).IsDroppedSoon(loop.Node()) == nil {
		r.Warn("until the function returns, %s has room for every step of the loop, however few different keys there are", name)
		return
	}
	// The map can give way to a smaller one only if nothing else has got hold of it by then.
	end := loop.Node().End()
	if v == nil || v.LeaksAsResult(loop) || r.JumpsOut(loop) || slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
		indexed := use.ParentEdgeKind() == edge.IndexExpr_X || r.ArgumentOf(use, "len") != nil
		return r.IsAddressed(use) || (use.Node().Pos() < end && (v.Captured(use) || !indexed))
	}) {
		r.OnlyOnRequest("memory for every step of the loop stays with %s, however few different keys there are", name)
		return
	}
	room, at := r.Local("room", name+"Room"), loop.Node().Pos()
	if len(size.uses) > 0 && query.HasInfo(r.TypeOf(size.uses[0]), types.IsInteger) &&
		!query.IsPlain(r.TypeOf(size.uses[0]), types.Int) {
		size.text = r.Builtin("int", at) + "(" + size.text + ")"
	}
	size.setup, size.text = size.setup+room+" := "+size.text+"\n", room
	r.Builtin("len", at)
	r.After(loop.Node(), fmt.Sprintf(shrinkMapCode, name, room, r.Local("smaller"), r.Text(emptyValue(r.Function, initial)), r.Local("k", "key"), r.Local("v", "value")))
}

// emptyMapBefore returns the nearest earlier statement in stmt's block that sets target to an empty map.
func emptyMapBefore(f *query.Function, stmt query.Cursor, target ast.Expr) (query.Cursor, ast.Expr) {
	for c, ok := stmt.PrevSibling(); ok && query.InList(c); c, ok = c.PrevSibling() {
		left, value, _ := query.Single(c.Node())
		if v := f.Variable(target); v != nil && query.DeclaredIn(v, c.Node()) {
			if _, initial, alone := query.Declaration(v.Def); alone {
				left, value = target, initial
			}
		}
		if left != nil && f.Same(left, target) {
			if value != nil && emptyValue(f, value) != nil {
				return c, value
			}
			break
		}
	}
	return query.Cursor{}, nil
}

// distinctKeys reports whether the keys are the loop's index, or those of the collection that it ranges over.
func distinctKeys(f *query.Function, loop query.Cursor, a *query.Accumulator) bool {
	key := f.MapEntry(a.Stmts[0].Node()).Index
	if ranging, ok := loop.Node().(*ast.RangeStmt); ok {
		return ranging.Key != nil && f.Same(key, ranging.Key)
	}
	v := f.Variable(key)
	return v != nil && v.Var == f.Trips(loop.Node()).Index.Var
}

// onlyFilled reports whether a loop only indexes and measures a map, and so neither deletes from it nor returns it half filled.
func onlyFilled(f *query.Function, loop query.Cursor, target ast.Expr) bool {
	if v := f.Variable(target); v != nil && v.LeaksAsResult(loop) {
		return false
	}
	for c := range loop.Preorder((*ast.Ident)(nil), (*ast.SelectorExpr)(nil)) {
		if f.Same(c.Node().(ast.Expr), target) && c.ParentEdgeKind() != edge.IndexExpr_X && f.ArgumentOf(c, "len") == nil {
			return false
		}
	}
	return true
}

// fewValues reports whether a key is plainly drawn from a small set.
func fewValues(f *query.Function, key ast.Expr) bool {
	if binary, ok := ast.Unparen(key).(*ast.BinaryExpr); ok &&
		slices.Contains([]token.Token{token.REM, token.AND, token.QUO, token.SHR}, binary.Op) {
		return true
	}
	return f.IsConst(key) || query.IsKind(f.TypeOf(key), types.Bool, types.Int8, types.Uint8, types.Int16, types.Uint16)
}
