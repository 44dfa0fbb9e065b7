package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
)

// This file is missing-prealloc for maps. A size hint never changes what a map holds, so the
// care here goes to computing the size safely, and to not asking for far too much memory.

// growingMap leaves out growToSmall: a map pays for its first eight slots with any size hint.
func growingMap(beneath []stack.Frame) bool {
	// Until Go 1.23: runtime.hashGrow, runtime.growWork, runtime.evacuate. Since Go 1.24: internal/runtime/maps.
	return calling("runtime.mapassign")(beneath) && through(
		"internal/runtime/maps.(*table).rehash", "internal/runtime/maps.(*table).grow", "internal/runtime/maps.(*table).split",
		"internal/runtime/maps.(*Map).growToTable", "runtime.hashGrow", "runtime.growWork", "runtime.evacuate")(beneath)
}

func findMaps(f *function) []*site {
	var sites []*site
	for _, a := range f.accumulators(func(c cursor) ast.Expr {
		if entry := f.mapEntry(c.Node()); entry != nil && f.inCountedLoop(c) {
			return entry.X
		}
		return nil
	}) {
		if !f.presized(a.target) {
			sites = append(sites, &site{
				nodes: a.nodes(), mechanism: growingMap, allocates: true,
				message: "a map grows step by step in a loop of known length",
				advice:  "pass make the number of keys that it will hold",
				rewrite: func(r *rewriter) error { return r.sizeMap(a) },
			})
		}
	}
	return sites
}

// mapEntry returns the m[k] that a statement sets.
func (f *function) mapEntry(n ast.Node) *ast.IndexExpr {
	left, _, _ := single(n)
	if step, ok := n.(*ast.IncDecStmt); ok {
		left = step.X
	}
	if entry, ok := left.(*ast.IndexExpr); ok && is[*types.Map](f.typeOf(entry.X).Underlying()) {
		return entry
	}
	return nil
}

// sizeMap gives the make before the loop a size hint.
//
//	m := map[K]V{}    m := make(map[K]V, len(items))
func (r *rewriter) sizeMap(a *accumulator) error {
	name := r.text(a.target)
	loop := loopsAround(a.stmts[0])[0]
	first := withLabels(loop)
	creation, initial := r.emptyMapBefore(first, a.target)
	if !creation.Valid() || hasGoto(loop) {
		return withhold("%s is not made empty in the block of the loop that fills it, so its final size is not known where it is made", name)
	}
	mapType := r.typeOf(a.target).Underlying().(*types.Map)
	for _, stmt := range a.stmts {
		entry := r.mapEntry(stmt.Node())
		_, value, op := single(stmt.Node())
		updates := op != token.ASSIGN || has(value, func(n ast.Node) bool { e, ok := n.(ast.Expr); return ok && r.same(e, a.target) })
		if loop.Contains(stmt) && (updates || r.fewValues(entry.Index)) {
			return withhold("%s counts or groups, so it can have far fewer keys than the loop has steps", name)
		}
	}
	size, err := r.loopSize(loop, func(n ast.Node) (int, error) {
		if entry := r.mapEntry(n); entry != nil && r.same(entry.X, a.target) {
			return 1, nil
		}
		return 0, nil
	}, mapType.Key(), mapType.Elem())
	if err != nil {
		return err
	}
	if size.signed {
		if !r.allows("go1.21") {
			return withhold("the loop's bound could be negative, and guarding against that needs max, from go 1.21")
		}
		if size.offset {
			return withhold("the loop does not count from 0 or 1, so its length could overflow")
		}
		size.text = r.builtin("max", creation.Node().Pos()) + "(" + size.text + ", 0)"
	}
	if !r.distinctKeys(loop, a) || size.sparse {
		r.limitKeptRoom(a.target, initial, first, &size)
	}
	kind := r.emptyValue(initial)
	made := r.builtin("make", loop.Node().Pos()) + "(" + r.text(kind) + ", " + size.text + ")"
	if !r.meansSameAt(kind, loop.Node().Pos()) || !r.remake(creation, initial, first, a.target, made, size) {
		return withhold("the size of %s cannot be computed safely where it is made", name)
	}
	return r.done("size %s in advance", name)
}

const shrinkMapCode = `if len(%[1]s) < %[2]s/2 { // do not keep the room that was not needed
%[3]s := make(%[4]s, len(%[1]s))
for %[5]s, %[6]s := range %[1]s {
%[3]s[%[5]s] = %[6]s
}
%[1]s = %[3]s
}`

// limitKeptRoom sees to it that a map which gets far fewer keys than it has room for does not keep that room.
func (r *rewriter) limitKeptRoom(target, initial ast.Expr, loop cursor, size *bound) {
	name, v := r.text(target), r.variable(target)
	if r.valueOf(initial).StaysInCall() == nil {
		r.warn("until the function returns, %s has room for every step of the loop, however few different keys there are", name)
		return
	}
	// The map can give way to a smaller one only if nothing else has got hold of it by then.
	end := loop.Node().End()
	if v == nil || v.leaksAsResult(loop) || r.jumpsOut(loop) || slices.ContainsFunc(v.uses, func(use cursor) bool {
		indexed := use.ParentEdgeKind() == edge.IndexExpr_X || r.argumentOf(use, "len") != nil
		return r.isAddressed(use) || (use.Node().Pos() < end && (v.captured(use) || !indexed))
	}) {
		r.onlyOnRequest("memory for every step of the loop stays with %s, however few different keys there are", name)
		return
	}
	room, at := r.local("room", name+"Room"), loop.Node().Pos()
	if len(size.uses) > 0 && hasInfo(r.typeOf(size.uses[0]), types.IsInteger) && !isPlain(r.typeOf(size.uses[0]), types.Int) {
		size.text = r.builtin("int", at) + "(" + size.text + ")"
	}
	size.setup, size.text = size.setup+room+" := "+size.text+"\n", room
	r.builtin("len", at)
	r.after(loop.Node(), fmt.Sprintf(shrinkMapCode, name, room, r.local("smaller"), r.text(r.emptyValue(initial)), r.local("k", "key"), r.local("v", "value")))
}

// emptyMapBefore returns the nearest earlier statement in stmt's block that sets target to an empty map.
func (f *function) emptyMapBefore(stmt cursor, target ast.Expr) (cursor, ast.Expr) {
	for c, ok := stmt.PrevSibling(); ok && inList(c); c, ok = c.PrevSibling() {
		left, value, _ := single(c.Node())
		if v := f.variable(target); v != nil && declaredIn(v, c.Node()) {
			if _, initial, alone := declaration(v.def); alone {
				left, value = target, initial
			}
		}
		if left != nil && f.same(left, target) {
			if value != nil && f.emptyValue(value) != nil {
				return c, value
			}
			break
		}
	}
	return cursor{}, nil
}

// distinctKeys reports whether the keys are those of the collection that the loop ranges over.
func (f *function) distinctKeys(loop cursor, a *accumulator) bool {
	ranging, ok := loop.Node().(*ast.RangeStmt)
	return ok && ranging.Key != nil && f.same(f.mapEntry(a.stmts[0].Node()).Index, ranging.Key)
}

// fewValues reports whether a key is plainly drawn from a small set.
func (f *function) fewValues(key ast.Expr) bool {
	if binary, ok := ast.Unparen(key).(*ast.BinaryExpr); ok && slices.Contains([]token.Token{token.REM, token.AND, token.QUO, token.SHR}, binary.Op) {
		return true
	}
	return f.isConst(key) || isKind(f.typeOf(key), types.Bool, types.Int8, types.Uint8, types.Int16, types.Uint16)
}
