// Package memory has the rules about allocation and copying.
package memory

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
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

var MissingPrealloc = &engine.Rule{
	Name:    "missing-prealloc",
	Message: "a slice or map grows step by step, though its size is known",
	Advice:  "give {variable} its size when it is made",
	Manual: engine.Manual{
		Mechanism: "When append finds no room, it allocates a larger array and copies everything over; a full map " +
			"allocates a larger table and hashes every key again. Growing to a thousand items takes about ten such steps, " +
			"and all but the last array is garbage. If the loop's length is known, one allocation does.",
		Gain:   "2.5 times faster on a slice of 1,000 strings",
		Before: "var names []string\nfor _, u := range users {\n\tnames = append(names, u.Name)\n}\nreturn names",
		After:  "var names []string\nif len(users) > 0 { // no users still gives nil\n\tnames = make([]string, 0, len(users))\n}\nfor _, u := range users {\n\tnames = append(names, u.Name)\n}\nreturn names",
		RewrittenWhen: "it starts empty in this function, and the length of the loop is known before it starts. A nil result stays nil, a result keeps at most twice the memory that it uses, and a later append cannot share memory with another. A count that nothing in memory vouches for is capped, and so is room that may go unused and is over 16 times as large as the input. " +
			"A slice, a bytes.Buffer or a strings.Builder that was seen to stay under 2 KB needs no known length: it gets that room on the stack, and " +
			"only what outlives the call is copied to the heap. A Builder that other functions write to gets a first size.",
		WithheldWhen: []string{
			"the slice is a field, a parameter or already has items: other slices may share its array",
			"the code can see the capacity: by cap, by slicing past the length, by a second append, or by a pointer to an item",
			"the loop may stop early, moves its own index, or keeps few items that are much larger than its input's: the size could be far too large",
			"the function uses goto, or the slice is passed on half filled",
			"the map counts or groups, so that it has fewer keys than the loop has steps",
			"the map is kept, and the loop returns it, passes it on or deletes from it: it could keep far more room than it uses",
		},
	},
	IdleBranches: true,
	Find:         findGrowth,
	Guess: &engine.Guess{
		Mechanism: func(beneath []stack.Frame) bool {
			return engine.Calling("runtime.growslice")(beneath) || (engine.Calling("runtime.mapassign")(beneath) && engine.Through("internal/runtime/maps.(*table).rehash", "runtime.growWork")(beneath))
		},
		Message: "time goes to growing a slice or a map, probably step by step in a loop",
		Advice:  "if its size is known, give it that when it is made; or else reuse it",
	},
}

func findGrowth(f *query.Function) []*engine.Site {
	counted := findSlices(f)
	return slices.Concat(counted, findMaps(f), findScratch(f, counted), findSmallBuffers(f))
}

func findSlices(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, a := range f.Accumulators(func(c query.Cursor) ast.Expr {
		if call := f.SelfAppend(c.Node()); call != nil && f.InCountedLoop(c) {
			return call.Args[0]
		}
		return nil
	}) {
		if presized(f, a.Target) {
			continue
		}
		site := &engine.Site{
			Nodes: a.Nodes(), Mechanism: engine.Calling("runtime.growslice"), Allocates: true,
			Message: "a slice grows step by step in a loop of known length",
			Advice:  "make {variable} with room for all its items before {loop}",
			Rewrite: func(r *engine.Rewriter) error { return sizeSlice(r, a) },
		}
		short := scratchOf(f, f.Variable(a.Target))
		if short != nil {
			site.Variants = append(site.Variants, short.moveToStack)
		}
		site.Confirm = func(costs []evidence.Cost) bool {
			if short != nil {
				short.size = textbuild.UsualSize(costs)
			}
			return grewTwice(f, a.Target, costs) || (short != nil && short.followUses(f) == nil && !short.isHandedOn())
		}
		sites = append(sites, site)
	}
	return sites
}

// grewTwice is false if the profile shows arrays of only one element, which a size would not save.
func grewTwice(f *query.Function, target ast.Expr, costs []evidence.Cost) bool {
	slice, ok := f.TypeOf(target).Underlying().(*types.Slice)
	arrays := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return c.Kind != evidence.Alloc })
	return !ok || len(arrays) == 0 || slices.ContainsFunc(arrays, func(c evidence.Cost) bool {
		return c.Size == 0 || c.Size >= 2*f.BytesOf(slice.Elem())
	})
}

// presized reports whether the function already makes target with a size.
func presized(f *query.Function, target ast.Expr) bool {
	for _, c := range f.Calls("make", "slices.Grow") {
		call := c.Node().(*ast.CallExpr)
		size, isConst := f.ConstInt(call.Args[len(call.Args)-1])
		left, _, _ := query.Single(c.Parent().Node())
		if spec, ok := c.Parent().Node().(*ast.ValueSpec); ok {
			left = spec.Names[c.ParentEdgeIndex()]
		}
		if left != nil && f.Same(left, target) && len(call.Args) > 1 && (!isConst || size > 0) {
			return true
		}
	}
	return false
}

// emptyValue returns the type expression of T{}, make(T) or make(T, 0), or nil.
func emptyValue(f *query.Function, e ast.Expr) ast.Expr {
	if literal, ok := e.(*ast.CompositeLit); ok && len(literal.Elts) == 0 {
		return literal.Type
	}
	call := f.CallTo(e, "make")
	if call == nil || slices.ContainsFunc(call.Args[1:], func(size ast.Expr) bool {
		n, ok := f.PortableInt(size)
		return !ok || n != 0
	}) {
		return nil
	}
	return call.Args[0]
}

// sliceFill is a local slice, and the run of statements in one block that fills it.
type sliceFill struct {
	*query.Variable
	typeExpr ast.Expr
	creation query.Cursor // the statement that declares it or makes it empty, if it stands alone
	initial  ast.Expr     // nil if the slice starts as nil
	stmts    []query.Cursor
}

func (s *sliceFill) start() token.Pos { return s.stmts[0].Node().Pos() }

func (s *sliceFill) end() token.Pos { return s.stmts[len(s.stmts)-1].Node().End() }

// sizeSlice makes the slice with the capacity that its appends will need.
func sizeSlice(r *engine.Rewriter, a *query.Accumulator) error {
	fill, err := findFill(r, a)
	if err != nil {
		return err
	}
	size, err := capacity(r, fill)
	if err != nil {
		return err
	}
	escapes, err := checkSliceUses(r, fill)
	if err != nil {
		return err
	}
	name, at, first := fill.Name(), fill.start(), fill.stmts[0].Node()
	if !r.MeansSameAt(fill.typeExpr, at) {
		return engine.Withhold("the name of %s's type means something else at the loop", name)
	}
	made := r.Builtin("make", at) + "(" + r.Text(fill.typeExpr) + ", 0, " + size.text + ")"
	keepNil := fill.initial == nil && escapes
	switch {
	case size.guard != "" && (size.signed || (keepNil && size.exact)):
		r.Before(first, size.setup+"if "+size.guard+" {\n"+name+" = "+made+"\n}")
	case !remake(r, fill.creation, fill.initial, fill.stmts[0], a.Target, made, size):
		r.Before(first, size.setup+name+" = "+made)
	}
	if !size.exact && (escapes || livesLong(r.Function, fill)) {
		// Spare capacity would let two later appends share memory.
		clip := name + " = " + name + "[:" + r.Builtin("len", at) + "(" + name + "):len(" + name + ")]"
		if r.Allows("go1.21") {
			clip = name + " = " + r.Pkg("slices", at) + "Clip(" + name + ")"
		}
		clip = fmt.Sprintf(shrinkSliceCode, name, r.Text(fill.typeExpr), r.Builtin("cap", at), r.Builtin("append", at)) + clip
		if keepNil {
			clip += "\nif len(" + name + ") == 0 {\n" + name + " = " + r.Builtin("nil", at) + "\n}"
		}
		r.After(fill.stmts[len(fill.stmts)-1].Node(), clip)
	}
	return r.Done("size %s in advance", name)
}

// livesLong reports whether a slice that is filled goes on being read by a closure, or after a long wait.
func livesLong(f *query.Function, fill *sliceFill) bool {
	return slices.ContainsFunc(fill.Uses, fill.Captured) ||
		f.IsLastUsedSoon(fill.Variable, fill.stmts[len(fill.stmts)-1].Node()) != nil
}

// shrinkSliceCode bounds the memory that a slice keeps to twice what it uses, as append does.
const shrinkSliceCode = `if len(%[1]s) < %[3]s(%[1]s)/2 { // do not keep the room that was not needed
%[1]s = %[4]s(make(%[2]s, 0, len(%[1]s)), %[1]s...)
}
`

// remake changes the statement that creates an empty slice or map, so that it has a size. It
// does so in place if the size can be computed there, and else moves the statement down to first.
func remake(r *engine.Rewriter, creation query.Cursor, initial ast.Expr, first query.Cursor, target ast.Expr, made string, size bound) bool {
	if !creation.Valid() || creation.Parent() != first.Parent() {
		return false
	}
	stmt, v := creation.Node(), r.Variable(target)
	declares := v != nil && query.DeclaredIn(v, stmt)
	statement := r.Text(target) + " := " + made
	// With var s T = make(U), the short form would change the variable's type.
	short := declares && (initial == nil || types.Identical(v.Type(), r.TypeOf(initial)))
	// A slice that is used before it is filled would hand its room to that use.
	usedEarly := v != nil && len(v.UsesBetween(stmt.End(), first.Node().Pos())) > 0
	sharesRoom := usedEarly && query.Is[*types.Slice](v.Type().Underlying())
	if size.setup == "" && !sharesRoom && computableAt(r.Function, size, creation, first) {
		if initial != nil {
			r.Replace(initial, made)
		} else {
			r.Replace(stmt, statement)
		}
		return true
	}
	if !short || usedEarly {
		return false
	}
	if size.setup != "" {
		r.Before(first.Node(), strings.TrimSuffix(size.setup, "\n"))
	}
	r.Move(stmt, first.Node(), statement)
	return true
}

// findFill finds where the slice starts empty, and the statements from its first append to its last.
func findFill(r *engine.Rewriter, a *query.Accumulator) (*sliceFill, error) {
	name := r.Text(a.Target)
	v := r.Variable(a.Target)
	if v == nil || v.Kind() == types.ParamVar || v.Kind() == types.RecvVar {
		return nil, engine.Withhold("%s comes from outside the function, so other slices may share its array", name)
	}
	if query.HasGoto(v.Def) {
		return nil, engine.Withhold("the function uses goto, so whet cannot follow %s", name)
	}
	fill := &sliceFill{Variable: v}
	stmt, initial, alone := query.Declaration(v.Def)
	if alone {
		fill.creation = stmt
	}
	switch parent := v.Def.Parent().Node().(type) {
	case *ast.Field:
		fill.typeExpr = parent.Type
	case *ast.ValueSpec:
		fill.typeExpr = parent.Type
	}
	if !v.StartsZero() {
		fill.initial, fill.typeExpr = initial, nil
		if initial != nil {
			fill.typeExpr = emptyValue(r.Function, initial)
		}
	}
	outermost := query.LoopsAround(a.Stmts[0])
	outermost = slices.DeleteFunc(outermost, func(loop query.Cursor) bool { return query.DeclaredIn(v, loop.Node()) })
	block := query.WithLabels(outermost[len(outermost)-1]).Parent()
	var appends []query.Cursor
	for _, use := range v.Uses {
		switch _, value, op := query.Single(use.Parent().Node()); {
		case !query.IsWrite(use):
		case r.SelfAppend(use.Parent().Node()) != nil:
			appends = append(appends, use)
		case len(appends) == 0 && v.StartsZero() && fill.initial == nil && op == token.ASSIGN && use.Parent().Parent() == block &&
			emptyValue(r.Function, value) != nil:
			fill.creation, fill.initial = use.Parent(), value
		case len(appends) == 0 || use.Node().Pos() < a.Stmts[len(a.Stmts)-1].Node().End() || v.Captured(use):
			return nil, engine.Withhold("%s is also assigned in another way, so it may not be empty when the loop starts", name)
		}
	}
	if fill.typeExpr == nil || !query.Is[*types.Slice](v.Type().Underlying()) {
		return nil, engine.Withhold("%s does not start as an empty slice that whet can make again with a size", name)
	}
	for c := range block.Children() {
		if query.InList(c) && c.Node().End() > appends[0].Node().Pos() && c.Node().Pos() <= appends[len(appends)-1].Node().Pos() {
			fill.stmts = append(fill.stmts, c)
		}
	}
	if len(fill.stmts) == 0 || query.BodyOf(block) != query.BodyOf(v.Def) || len(v.UsesBetween(fill.start(), fill.end())) == 0 ||
		appends[0].Node().Pos() < fill.start() || appends[len(appends)-1].Node().Pos() >= fill.end() {
		return nil, engine.Withhold("%s is filled in several places, so its size is not known in one", name)
	}
	return fill, nil
}

// checkSliceUses makes sure that nothing can see the slice's capacity, and reports whether the
// slice goes anywhere that could tell nil from empty, or append to it.
func checkSliceUses(r *engine.Rewriter, fill *sliceFill) (escapes bool, err error) {
	name := fill.Name()
	for _, stmt := range fill.stmts {
		if fill.LeaksAsResult(stmt) || r.JumpsOut(stmt) && len(fill.UsesBetween(fill.end(), r.Decl.End())) > 0 &&
			!query.DeclaredIn(fill, stmt.Parent().Node()) {
			return false, engine.Withhold("%s can leave the function or the block half filled, when it would no longer be nil or would have spare capacity", name)
		}
	}
	escapes = fill.Kind() == types.ResultVar
	for _, use := range fill.Uses {
		parent, early := use.Parent().Node(), use.Node().Pos() < fill.end()
		switch kind := use.ParentEdgeKind(); {
		case r.IsAddressed(use) || (early && fill.Captured(use)):
			return false, engine.Withhold("a closure or a pointer shares %s while it is filled", name)
		case r.CallTo(parent, "cap") != nil:
			return false, engine.Withhold("the code reads the capacity of %s", name)
		case query.IsWrite(use), r.CallTo(parent, "len") != nil, r.SelfAppend(use.Parent().Parent().Node()) == parent &&
			use.ParentEdgeIndex() == 0:
		case r.CallTo(parent, "append") != nil && use.ParentEdgeIndex() == 0:
			return false, engine.Withhold("a second append to %s shares its spare capacity or not, depending on how it grew", name)
		case kind == edge.SliceExpr_X && !r.WithinLength(use.Parent()):
			return false, engine.Withhold("%s is sliced to a bound that may lie past its length, where the capacity decides what happens", name)
		case kind == edge.IndexExpr_X:
			if early && r.IsAddressed(use.Parent()) {
				return false, engine.Withhold("a pointer to an item of %s is taken while it grows, and growing moves the items", name)
			}
			escapes = escapes || r.IsAddressed(use.Parent()) // the pointer keeps the whole array in memory
		case kind == edge.RangeStmt_X:
			if early && len(fill.UsesIn(parent)) > 1 {
				return false, engine.Withhold("%s changes during a loop over it, which sees the old array only after it has grown", name)
			}
		case onlyReadsItems(r.Function, use):
		case early && use.Node().Pos() >= fill.start():
			return false, engine.Withhold("%s is returned or passed on half filled, when it would no longer be nil or would have spare capacity", name)
		default:
			escapes = true
		}
	}
	return escapes, nil
}

// onlyReadsItems reports whether use is an argument to a function that neither keeps the slice nor can tell
// its capacity, or whether it is nil.
func onlyReadsItems(f *query.Function, use query.Cursor) bool {
	call, ok := use.Parent().Node().(*ast.CallExpr)
	if !ok || use.ParentEdgeKind() != edge.CallExpr_Args {
		return false
	}
	if f.Conversion(call) != nil {
		return query.HasInfo(f.TypeOf(call), types.IsString)
	}
	slice := f.ValueOf(use.Node().(ast.Expr))
	return slice.NotKeptBy(call) == nil && slice.NotInspectedBy(f.CodeOf(call)) == nil
}
