package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

var missingPrealloc = &Rule{
	Name:    "missing-prealloc",
	Message: "a slice or map grows step by step, though its size is known",
	Advice:  "give it its size when it is made",
	Manual: Manual{
		Mechanism: "When append finds no room, it allocates a larger array and copies everything over; a full map " +
			"allocates a larger table and hashes every key again. Growing to a thousand items takes about ten such steps, " +
			"and all but the last array is garbage. If the loop's length is known, one allocation does.",
		Gain:          "2.5 times faster on a slice of 1,000 strings",
		Before:        "var names []string\nfor _, u := range users {\n\tnames = append(names, u.Name)\n}\nreturn names",
		After:         "var names []string\nif len(users) > 0 { // no users still gives nil\n\tnames = make([]string, 0, len(users))\n}\nfor _, u := range users {\n\tnames = append(names, u.Name)\n}\nreturn names",
		RewrittenWhen: "it starts empty in this function, and the length of the loop is known before it starts. A nil result stays nil, a result keeps at most twice the memory that it uses, and a later append cannot share memory with another. A count that nothing in memory vouches for is capped.",
		WithheldWhen: []string{
			"the slice is a field, a parameter or already has items: other slices may share its array",
			"the code can see the capacity: by cap, by slicing past the length, by a second append, or by a pointer to an item",
			"the loop may stop early, moves its own index, or keeps few items that are much larger than its input's: the size could be far too large",
			"the function uses goto, or the slice is passed on half filled",
			"the map counts or groups, so that it has fewer keys than the loop has steps",
		},
	},
	find: func(f *function) []*site { return append(findSlices(f), findMaps(f)...) },
	guess: &guess{
		func(beneath []stack.Frame) bool {
			return calling("runtime.growslice")(beneath) || (calling("runtime.mapassign")(beneath) && through("internal/runtime/maps.(*table).rehash", "runtime.growWork")(beneath))
		},
		"time goes to growing a slice or a map, probably step by step in a loop", "if its size is known, give it that when it is made; or else reuse it",
	},
}

func findSlices(f *function) []*site {
	var sites []*site
	for _, a := range f.accumulators(func(c cursor) ast.Expr {
		if call := f.selfAppend(c.Node()); call != nil && f.inCountedLoop(c) {
			return call.Args[0]
		}
		return nil
	}) {
		if !f.presized(a.target) {
			sites = append(sites, &site{
				nodes: a.nodes(), mechanism: calling("runtime.growslice"), allocates: true,
				message: "a slice grows step by step in a loop of known length",
				advice:  "make it with room for all its items before the loop",
				confirm: func(costs []evidence.Cost) bool { return f.grewTwice(a.target, costs) },
				rewrite: func(r *rewriter) error { return r.sizeSlice(a) },
			})
		}
	}
	return sites
}

// grewTwice is false if the profile shows arrays of only one element, which a size would not save.
func (f *function) grewTwice(target ast.Expr, costs []evidence.Cost) bool {
	slice, ok := f.typeOf(target).Underlying().(*types.Slice)
	arrays := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return c.Kind != evidence.Alloc })
	return !ok || len(arrays) == 0 || slices.ContainsFunc(arrays, func(c evidence.Cost) bool { return c.Size == 0 || c.Size >= 2*f.bytesOf(slice.Elem()) })
}

// selfAppend returns the call in s = append(s, ...).
func (f *function) selfAppend(n ast.Node) *ast.CallExpr {
	if left, right, op := single(n); op == token.ASSIGN {
		if call := f.callTo(right, "append"); call != nil && f.same(left, call.Args[0]) {
			return call
		}
	}
	return nil
}

// presized reports whether the function already makes target with a size.
func (f *function) presized(target ast.Expr) bool {
	for _, c := range f.calls("make", "slices.Grow") {
		call := c.Node().(*ast.CallExpr)
		size, isConst := f.constInt(call.Args[len(call.Args)-1])
		left, _, _ := single(c.Parent().Node())
		if spec, ok := c.Parent().Node().(*ast.ValueSpec); ok {
			left = spec.Names[c.ParentEdgeIndex()]
		}
		if left != nil && f.same(left, target) && len(call.Args) > 1 && (!isConst || size > 0) {
			return true
		}
	}
	return false
}

// emptyValue returns the type expression of T{}, make(T) or make(T, 0), or nil.
func (f *function) emptyValue(e ast.Expr) ast.Expr {
	if literal, ok := e.(*ast.CompositeLit); ok && len(literal.Elts) == 0 {
		return literal.Type
	}
	call := f.callTo(e, "make")
	if call == nil || slices.ContainsFunc(call.Args[1:], func(size ast.Expr) bool { n, ok := f.constInt(size); return !ok || n != 0 }) {
		return nil
	}
	return call.Args[0]
}

// sliceFill is a local slice, and the run of statements in one block that fills it.
type sliceFill struct {
	*variable
	typeExpr ast.Expr
	creation cursor   // the statement that declares it or makes it empty, if it stands alone
	initial  ast.Expr // nil if the slice starts as nil
	stmts    []cursor
}

func (s *sliceFill) start() token.Pos { return s.stmts[0].Node().Pos() }
func (s *sliceFill) end() token.Pos   { return s.stmts[len(s.stmts)-1].Node().End() }

// sizeSlice makes the slice with the capacity that its appends will need.
func (r *rewriter) sizeSlice(a *accumulator) error {
	fill, err := r.sliceFill(a)
	if err != nil {
		return err
	}
	size, err := r.capacity(fill)
	if err != nil {
		return err
	}
	escapes, err := r.checkSliceUses(fill)
	if err != nil {
		return err
	}
	name, at, first := fill.Name(), fill.start(), fill.stmts[0].Node()
	if !r.meansSameAt(fill.typeExpr, at) {
		return withhold("the name of %s's type means something else at the loop", name)
	}
	made := r.builtin("make", at) + "(" + r.text(fill.typeExpr) + ", 0, " + size.text + ")"
	keepNil := fill.initial == nil && escapes
	switch {
	case size.guard != "" && (size.signed || (keepNil && size.exact)):
		r.before(first, size.setup+"if "+size.guard+" {\n"+name+" = "+made+"\n}")
	case !r.remake(fill.creation, fill.initial, fill.stmts[0], a.target, made, size):
		r.before(first, size.setup+name+" = "+made)
	}
	if !size.exact && escapes {
		// Spare capacity would let two later appends share memory.
		clip := name + " = " + name + "[:" + r.builtin("len", at) + "(" + name + "):len(" + name + ")]"
		if r.allows("go1.21") {
			clip = name + " = " + r.pkg("slices", at) + "Clip(" + name + ")"
		}
		clip = fmt.Sprintf(shrinkSliceCode, name, r.text(fill.typeExpr), r.builtin("cap", at), r.builtin("append", at)) + clip
		if keepNil {
			clip += "\nif len(" + name + ") == 0 {\n" + name + " = " + r.builtin("nil", at) + "\n}"
		}
		r.after(fill.stmts[len(fill.stmts)-1].Node(), clip)
	}
	return r.done("size %s in advance", name)
}

// shrinkSliceCode bounds the memory that a slice keeps to twice what it uses, as append does.
const shrinkSliceCode = `if len(%[1]s) < %[3]s(%[1]s)/2 { // do not keep the room that was not needed
%[1]s = %[4]s(make(%[2]s, 0, len(%[1]s)), %[1]s...)
}
`

// remake changes the statement that creates an empty slice or map, so that it has a size. It
// does so in place if the size can be computed there, and else moves the statement down to first.
func (r *rewriter) remake(creation cursor, initial ast.Expr, first cursor, target ast.Expr, made string, size bound) bool {
	if !creation.Valid() || creation.Parent() != first.Parent() {
		return false
	}
	stmt, v := creation.Node(), r.variable(target)
	declares := v != nil && declaredIn(v, stmt)
	statement := r.text(target) + " := " + made
	// With var s T = make(U), the short form would change the variable's type.
	short := declares && (initial == nil || types.Identical(v.Type(), r.typeOf(initial)))
	if size.setup == "" && r.computableAt(size, creation, first) {
		if initial != nil {
			r.replace(initial, made)
		} else {
			r.replace(stmt, statement)
		}
		return true
	}
	if !short || len(v.usesBetween(stmt.End(), first.Node().Pos())) > 0 {
		return false
	}
	if size.setup != "" {
		r.before(first.Node(), strings.TrimSuffix(size.setup, "\n"))
	}
	r.move(stmt, first.Node(), statement)
	return true
}

// sliceFill finds where the slice starts empty, and the statements from its first append to its last.
func (r *rewriter) sliceFill(a *accumulator) (*sliceFill, error) {
	name := r.text(a.target)
	v := r.variable(a.target)
	if v == nil || v.Kind() == types.ParamVar || v.Kind() == types.RecvVar {
		return nil, withhold("%s comes from outside the function, so other slices may share its array", name)
	}
	if hasGoto(v.def) {
		return nil, withhold("the function uses goto, so whet cannot follow %s", name)
	}
	fill := &sliceFill{variable: v}
	stmt, initial, alone := declaration(v.def)
	if alone {
		fill.creation = stmt
	}
	switch parent := v.def.Parent().Node().(type) {
	case *ast.Field:
		fill.typeExpr = parent.Type
	case *ast.ValueSpec:
		fill.typeExpr = parent.Type
	}
	if !v.startsZero() {
		if fill.initial, fill.typeExpr = initial, nil; initial != nil {
			fill.typeExpr = r.emptyValue(initial)
		}
	}
	outermost := loopsAround(a.stmts[0])
	outermost = slices.DeleteFunc(outermost, func(loop cursor) bool { return declaredIn(v, loop.Node()) })
	block := withLabels(outermost[len(outermost)-1]).Parent()
	var appends []cursor
	for _, use := range v.uses {
		switch _, value, op := single(use.Parent().Node()); {
		case !isWrite(use):
		case r.selfAppend(use.Parent().Node()) != nil:
			appends = append(appends, use)
		case len(appends) == 0 && v.startsZero() && fill.initial == nil && op == token.ASSIGN && use.Parent().Parent() == block && r.emptyValue(value) != nil:
			fill.creation, fill.initial = use.Parent(), value
		case len(appends) == 0 || use.Node().Pos() < a.stmts[len(a.stmts)-1].Node().End() || v.captured(use):
			return nil, withhold("%s is also assigned in another way, so it may not be empty when the loop starts", name)
		}
	}
	if fill.typeExpr == nil || !is[*types.Slice](v.Type().Underlying()) {
		return nil, withhold("%s does not start as an empty slice that whet can make again with a size", name)
	}
	for c := range block.Children() {
		if inList(c) && c.Node().End() > appends[0].Node().Pos() && c.Node().Pos() <= appends[len(appends)-1].Node().Pos() {
			fill.stmts = append(fill.stmts, c)
		}
	}
	if len(fill.stmts) == 0 || bodyOf(block) != bodyOf(v.def) || len(v.usesBetween(fill.start(), fill.end())) == 0 ||
		appends[0].Node().Pos() < fill.start() || appends[len(appends)-1].Node().Pos() >= fill.end() {
		return nil, withhold("%s is filled in several places, so its size is not known in one", name)
	}
	return fill, nil
}

// checkSliceUses makes sure that nothing can see the slice's capacity, and reports whether the
// slice goes anywhere that could tell nil from empty, or append to it.
func (r *rewriter) checkSliceUses(fill *sliceFill) (escapes bool, err error) {
	name := fill.Name()
	for _, stmt := range fill.stmts {
		if fill.leaksAsResult(stmt) || r.jumpsOut(stmt) && len(fill.usesBetween(fill.end(), r.Decl.End())) > 0 && !declaredIn(fill, stmt.Parent().Node()) {
			return false, withhold("%s can leave the function or the block half filled, when it would no longer be nil or would have spare capacity", name)
		}
	}
	escapes = fill.Kind() == types.ResultVar
	for _, use := range fill.uses {
		parent, early := use.Parent().Node(), use.Node().Pos() < fill.end()
		switch kind := use.ParentEdgeKind(); {
		case r.isAddressed(use) || (early && fill.captured(use)):
			return false, withhold("a closure or a pointer shares %s while it is filled", name)
		case r.callTo(parent, "cap") != nil:
			return false, withhold("the code reads the capacity of %s", name)
		case isWrite(use), r.callTo(parent, "len") != nil, r.selfAppend(use.Parent().Parent().Node()) == parent && use.ParentEdgeIndex() == 0:
		case r.callTo(parent, "append") != nil && use.ParentEdgeIndex() == 0:
			return false, withhold("a second append to %s shares its spare capacity or not, depending on how it grew", name)
		case kind == edge.SliceExpr_X && !r.withinLength(use.Parent(), name):
			return false, withhold("%s is sliced to a bound that may lie past its length, where the capacity decides what happens", name)
		case kind == edge.IndexExpr_X:
			if early && r.isAddressed(use.Parent()) {
				return false, withhold("a pointer to an item of %s is taken while it grows, and growing moves the items", name)
			}
			escapes = escapes || r.isAddressed(use.Parent()) // the pointer keeps the whole array in memory
		case kind == edge.RangeStmt_X:
			if early && len(fill.usesIn(parent)) > 1 {
				return false, withhold("%s changes during a loop over it, which sees the old array only after it has grown", name)
			}
		case r.onlyReadsItems(use):
		case early && use.Node().Pos() >= fill.start():
			return false, withhold("%s is returned or passed on half filled, when it would no longer be nil or would have spare capacity", name)
		default:
			escapes = true
		}
	}
	return escapes, nil
}

// onlyReadsItems reports whether use is an argument to a function that neither keeps the slice nor can tell
// its capacity, or whether it is nil.
func (f *function) onlyReadsItems(use cursor) bool {
	call, ok := use.Parent().Node().(*ast.CallExpr)
	if !ok || use.ParentEdgeKind() != edge.CallExpr_Args {
		return false
	}
	if f.conversion(call) != nil {
		return hasInfo(f.typeOf(call), types.IsString)
	}
	slice := f.valueOf(use.Node().(ast.Expr))
	return slice.NotKeptBy(call) == nil && slice.NotInspectedBy(f.codeOf(call)) == nil
}

// withinLength reports whether a slice expression is sure to end within the length of name.
func (f *function) withinLength(c cursor, name string) bool {
	slice := c.Node().(*ast.SliceExpr)
	if slice.High == nil {
		return true
	}
	high, length := types.ExprString(slice.High), "len("+name+")"
	if slice.Max != nil && types.ExprString(slice.Max) != high {
		return false
	}
	if shorter, ok := slice.High.(*ast.BinaryExpr); ok && shorter.Op == token.SUB && types.ExprString(shorter.X) == length {
		n, isConst := f.constInt(shorter.Y)
		return isConst && n >= 0
	}
	for around := range c.Enclosing((*ast.IfStmt)(nil)) {
		guard := around.Node().(*ast.IfStmt)
		if cond := types.ExprString(guard.Cond); len(guard.Body.List) == 1 && inside(slice, guard.Body) &&
			slices.Contains([]string{length + " > " + high, length + " >= " + high, high + " < " + length, high + " <= " + length}, cond) {
			return f.isPure(slice.High)
		}
	}
	return high == length
}
