package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/identity"
	"whet.example/whet/internal/rules/query"
)

var NeedlessCopy = &engine.Rule{
	Name:    "needless-copy",
	Message: "a slice, map or buffer is copied, and the copy is only read",
	Advice:  "read the original in place of {variable}",
	Manual: engine.Manual{
		Mechanism: "A clone allocates and copies every element; for a map it also builds a table. It earns that only if the copy or the " +
			"original changes while the other is in use, or the copy is kept. The same goes for lists that are joined only to be " +
			"ranged over, and for text that is gathered in one buffer only to be written to another.",
		Gain:   "about 200 times faster for one look-up in a map of 100",
		Before: "limits := maps.Clone(c.limits)\nreturn limits[user]",
		After:  "limits := c.limits\nreturn limits[user]",
		RewrittenWhen: "a clone is only indexed, measured, searched or ranged over, and nothing that runs meanwhile can change the original. " +
			"A concatenation or a joined list that is only written to a buffer is written piece by piece, a list that is filled only to be joined " +
			"becomes one []byte, and three or more calls of Replace for one byte each become one Replacer. A value that was taken out " +
			"of an interface is passed on as that interface, and not copied to the heap again.",
		WithheldWhen: []string{
			"a call between the copy and its last reader could change the original",
			"the copy is still read on a later turn of a loop, which may have refilled the original",
			"the copy is still read after a long wait, and lets a larger original be freed",
			"a helper makes the copy, and does more than that, such as take a lock",
			"lists are joined to be read once: reading the parts in turn changes the shape of the code",
			"several pieces of a text could panic, or read the buffer, when the pieces before it have been written",
		},
	},
	Find: findNeedlessCopies,
}

// Since Go 1.24: runtime.mapIter.
var cloningMemory = engine.Calling("runtime.makeslice", "runtime.mallocgc", "runtime.growslice", "runtime.memmove", "runtime.typedslicecopy", "runtime.makemap",
	"runtime.mapassign", "runtime.mapIter", "runtime.mapiter", "internal/runtime/maps.", "slices.Clone", "slices.Concat", "bytes.Clone", "maps.Clone", "maps.Copy")

// duplicate is a copy of a slice or a map, made by an expression and perhaps the statement after it.
type duplicate struct {
	made     query.Cursor
	original ast.Expr
	fill     ast.Stmt
	read     query.Reading
}

func (d *duplicate) nodes() []ast.Node {
	if d.fill != nil {
		return []ast.Node{d.made.Node(), d.fill}
	}
	return []ast.Node{d.made.Node()}
}

func duplicateAt(f *query.Function, c query.Cursor) *duplicate {
	e := c.Node().(ast.Expr)
	if call := f.CallTo(e, "slices.Clone", "bytes.Clone", "maps.Clone"); call != nil {
		return &duplicate{made: c, original: call.Args[0], read: f.ReadingOf(c)}
	}
	if call := f.CallTo(e, "append"); call != nil && call.Ellipsis.IsValid() && isFreshSlice(f, call.Args[0]) &&
		query.TextFormOf(f.TypeOf(call.Args[1])) != query.AsString {
		return &duplicate{made: c, original: call.Args[1], read: f.ReadingOf(c)}
	}
	making := f.CallTo(e, "make")
	if literal, ok := e.(*ast.CompositeLit); making == nil && (!ok || len(literal.Elts) > 0) {
		return nil
	}
	d := &duplicate{made: c, read: f.ReadingOf(c)}
	if d.read.Holder == nil || !query.InList(c.Parent()) {
		return nil
	}
	next, ok := c.Parent().NextSibling()
	if !ok {
		return nil
	}
	d.fill = next.Node().(ast.Stmt)
	isCopy := func(e ast.Expr) bool { return f.Variable(e) != nil && f.Variable(e).Var == d.read.Holder.Var }
	isMap := query.Is[*types.Map](f.TypeOf(e).Underlying())
	switch fill := d.fill.(type) {
	case *ast.ExprStmt:
		if call := f.CallTo(fill.X, "copy", "maps.Copy"); call != nil && len(call.Args) == 2 && isCopy(call.Args[0]) {
			d.original = call.Args[1]
		}
	case *ast.RangeStmt:
		if len(fill.Body.List) != 1 || fill.Value == nil || fill.Tok != token.DEFINE ||
			isMap != query.Is[*types.Map](f.TypeOf(fill.X).Underlying()) {
			return nil
		}
		left, right, op := query.Single(fill.Body.List[0])
		if entry, ok := left.(*ast.IndexExpr); ok && op == token.ASSIGN && isCopy(entry.X) && f.Same(entry.Index, fill.Key) &&
			f.Same(right, fill.Value) {
			d.original = fill.X
		}
	}
	if d.original == nil || query.TextFormOf(f.TypeOf(d.original)) == query.AsString ||
		(!isMap && (making == nil || len(making.Args) != 2 || types.ExprString(making.Args[1]) != "len("+types.ExprString(d.original)+")")) {
		return nil
	}
	d.read.At = slices.DeleteFunc(d.read.At, func(use query.Cursor) bool { return query.Inside(use.Node(), d.fill) })
	return d
}

// isFreshSlice reports whether e is an empty slice that shares no array.
func isFreshSlice(f *query.Function, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.CompositeLit:
		return len(e.Elts) == 0
	case *ast.SliceExpr:
		return e.Max != nil && types.ExprString(e.Max) == "0"
	case *ast.CallExpr:
		return (f.Conversion(e) != nil && f.Info.Types[e.Args[0]].IsNil()) ||
			(f.Callee(e) == "make" && len(e.Args) > 1 && types.ExprString(e.Args[1]) == "0")
	}
	return false
}

func takesLock(f *query.Function) bool {
	return query.Has(f.Decl.Body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && slices.Contains([]string{"Lock", "RLock", "Unlock", "RUnlock"}, query.LastName(f.Callee(call)))
	})
}

func findNeedlessCopies(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil)) {
		var s *engine.Site
		if d := duplicateAt(f, c); d != nil {
			s = needlessClone(f, d)
		} else if call, ok := c.Node().(*ast.CallExpr); ok && f.CalledBy(call) != nil {
			s = needlessCloneByHelper(f, c)
		} else if ok {
			s = needlessJoin(f, c)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	for _, v := range f.DeclaredLocals() {
		if s := needlessStaging(f, v); s != nil {
			sites = append(sites, s)
		}
	}
	return identity.Add(f, identity.Copy, slices.Concat(sites, findReboxing(f), findStagedText(f), findReplaceChains(f)))
}

func needlessClone(f *query.Function, d *duplicate) *engine.Site {
	nodes := d.nodes()
	start, end := nodes[len(nodes)-1].End(), d.read.End()
	made := d.made.Node().(ast.Expr)
	if len(d.read.At) == 0 || takesLock(f) || (d.read.Holder != nil && !d.read.Exact) {
		return nil
	}
	if !f.ValueOf(made).SeemsOnlyRead(nodes...) || meantAsSnapshot(f, d.original, start, end) {
		return nil
	}
	subject := f.Brief(d.original, "the original")
	return &engine.Site{
		Nodes: nodes, Mechanism: cloningMemory, Allocates: true,
		Message: "all of " + subject + " is copied, and the copy is only read",
		Advice:  "read " + subject + " itself, if nothing changes it meanwhile",
		Rewrite: func(r *engine.Rewriter) error {
			if err := canReadOriginal(r.Function, d); err != nil {
				return engine.Withhold("%s cannot stand in for the copy, because %v", subject, err)
			}
			if !types.Identical(r.TypeOf(made), r.TypeOf(d.original)) {
				return engine.Withhold("the copy has another type than %s", subject)
			}
			if r.CodeOf(made).Except(d.original).CanDrop() != nil || (d.fill != nil && (!r.IsNamePath(d.original) || !r.MeansSameAt(d.original, made.Pos()))) {
				return engine.Withhold("making the copy does more than copy")
			}
			r.TakeOutOfCall(d.made, d.original)
			r.Replace(made, r.Text(d.original))
			if d.fill != nil {
				r.Remove(d.fill, d.fill)
			}
			return r.Done("read %s without copying it", subject)
		},
	}
}

func canReadOriginal(f *query.Function, d *duplicate) error {
	made := d.made.Node().(ast.Expr)
	if err := f.ValueOf(made).CanReadOriginal(d.original, d.nodes()...); err != nil {
		return err
	}
	// Within one statement, the compiler may read the copy after calls that are written later.
	for _, use := range d.read.At {
		if query.BodyOf(use) != query.BodyOf(d.made) {
			continue
		}
		if err := f.CodeOf(query.WholeExpr(use)).Except(made).Preserves(f.Analysis(made).Elements(d.original)); err != nil {
			return err
		}
	}
	return nil
}

// meantAsSnapshot reports whether the code from start to end shows why it wants a copy: it changes
// the original, waits, or calls code that could change it.
func meantAsSnapshot(f *query.Function, original ast.Expr, start, end token.Pos) bool {
	if original == nil {
		return false
	}
	meanwhile := f.Analysis(original).In(&ast.BadStmt{From: start, To: max(start, end)})
	elements := f.Analysis(original).Elements(original)
	return meanwhile.LacksSeen(effects.Unknown|effects.Blocks) != nil || meanwhile.PreservesSeen(elements) != nil
}

// needlessCloneByHelper finds a getter that returns a copy to a caller that only reads it.
func needlessCloneByHelper(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	helper := f.CalledBy(call)
	result := helper.LastResult()
	if result == nil || len(helper.Decl.Body.List) > 6 {
		return nil
	}
	d, read := duplicateAt(helper, helper.CursorOf(helper.OriginOf(result))), f.ReadingOf(c)
	if d == nil || len(d.read.At) != 1 || len(read.At) == 0 || !f.ValueOf(call).SeemsOnlyRead(call) {
		return nil
	}
	// A copy that is made under a lock lets its reader take its time, which one look-up does not need.
	lookUp := read.All(func(c query.Cursor) bool { return f.ElementRead(c) != nil || f.ArgumentOf(c, "len") != nil }) &&
		!readOnEachTurn(c, read)
	if (!lookUp && (takesLock(helper) || takesLock(f))) ||
		!guess.OnlyComputes(f, &ast.BadStmt{From: call.End(), To: max(call.End(), read.End())}) {
		return nil
	}
	name, subject := helper.Decl.Name.Name, helper.Brief(d.original, "its data")
	s := &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Entering(helper), Lifts: true,
		Message: fmt.Sprintf("%s copies all of %s, and this caller only reads the copy", name, subject),
		Advice:  fmt.Sprintf("read %s here without %s, or through a variant that does not copy", subject, name),
		Rewrite: func(r *engine.Rewriter) error { return bypassCopier(r, c, helper, d) },
	}
	if takesLock(helper) {
		s.Advice = fmt.Sprintf("add a variant of %s that does the look-up in %s under the lock", name, subject)
	}
	return s
}

// bypassCopier replaces the call of a helper that only copies a field by that field. The helper stays, for its other callers.
func bypassCopier(r *engine.Rewriter, c query.Cursor, helper *query.Function, d *duplicate) error {
	call, name := c.Node().(*ast.CallExpr), helper.Decl.Name.Name
	statements := len(d.nodes())
	if d.read.Holder != nil {
		statements++ // the return
	}
	field, isField := d.original.(*ast.SelectorExpr)
	if !isField || len(helper.Decl.Body.List) != statements || len(r.InputsOf(call)) != 1 || !query.Is[*ast.Ident](field.X) {
		return engine.Withhold("%s does more than copy a field, and its other callers may need the copy", name)
	}
	owner, made := query.PassedFor(call, helper, helper.Root(field)), d.made.Node().(ast.Expr)
	// With another type, the owner would only embed the receiver, and could have a field of the same name.
	if owner == nil || !r.IsNamePath(owner) || !types.Identical(pointee(r.TypeOf(owner)), pointee(helper.TypeOf(field.X))) {
		return engine.Withhold("whet cannot name here the field that %s copies", name)
	}
	if !types.Identical(r.TypeOf(call), helper.TypeOf(field)) || helper.CodeOf(made).Except(field).LacksSeen(effects.Anything&^effects.Panics) != nil {
		return engine.Withhold("making the copy does more than copy")
	}
	if err := r.ValueOf(call).CanReadSource(owner, call); err != nil {
		return engine.Withhold("the field %s cannot stand in for the copy, because %v", field.Sel.Name, err)
	}
	// Within one statement, the compiler may read the field after calls that are written later.
	for _, use := range append(r.ReadingOf(c).At, c) {
		if query.BodyOf(use) != query.BodyOf(c) {
			continue
		}
		if err := r.CodeOf(query.WholeExpr(use)).Except(call).Preserves(r.CodeOf(call).Reads()); err != nil {
			return engine.Withhold("the field %s cannot stand in for the copy, because %v", field.Sel.Name, err)
		}
	}
	r.Replace(call, owner, "."+field.Sel.Name)
	return r.Done("read the field %s without the copy that "+name+" makes", field.Sel.Name)
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}
