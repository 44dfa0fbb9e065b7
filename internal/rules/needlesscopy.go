package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/analysis/effects"
)

var needlessCopy = &Rule{
	Name:    "needless-copy",
	Message: "a slice, map or buffer is copied, and the copy is only read",
	Advice:  "read the original",
	Manual: Manual{
		Mechanism: "A clone allocates and copies every element; for a map it also builds a table. It earns that only if the copy or the " +
			"original changes while the other is in use, or the copy is kept. The same goes for lists that are joined only to be " +
			"ranged over, and for text that is gathered in one buffer only to be written to another.",
		Gain:          "about 200 times faster for one look-up in a map of 100",
		Before:        "limits := maps.Clone(c.limits)\nreturn limits[user]",
		After:         "limits := c.limits\nreturn limits[user]",
		RewrittenWhen: "a clone is only indexed, measured, searched or ranged over, and nothing that runs meanwhile can change the original.",
		WithheldWhen: []string{
			"a call between the copy and its last reader could change the original",
			"a helper makes the copy, and its other callers may need one",
			"lists are joined, or text is staged: reading or writing the parts in turn changes the shape of the code",
		},
	},
	find: findNeedlessCopies,
}

// Since Go 1.24: runtime.mapIter.
var cloningMemory = calling("runtime.makeslice", "runtime.mallocgc", "runtime.growslice", "runtime.memmove", "runtime.typedslicecopy", "runtime.makemap",
	"runtime.mapassign", "runtime.mapIter", "runtime.mapiter", "internal/runtime/maps.", "slices.Clone", "slices.Concat", "bytes.Clone", "maps.Clone", "maps.Copy")

// duplicate is a copy of a slice or a map, made by an expression and perhaps the statement after it.
type duplicate struct {
	made     cursor
	original ast.Expr
	fill     ast.Stmt
	read     reading
}

func (d *duplicate) nodes() []ast.Node {
	if d.fill != nil {
		return []ast.Node{d.made.Node(), d.fill}
	}
	return []ast.Node{d.made.Node()}
}

func (f *function) duplicateAt(c cursor) *duplicate {
	e := c.Node().(ast.Expr)
	if call := f.callTo(e, "slices.Clone", "bytes.Clone", "maps.Clone"); call != nil {
		return &duplicate{made: c, original: call.Args[0], read: f.readingOf(c)}
	}
	if call := f.callTo(e, "append"); call != nil && call.Ellipsis.IsValid() && f.isFreshSlice(call.Args[0]) && textFormOf(f.typeOf(call.Args[1])) != asString {
		return &duplicate{made: c, original: call.Args[1], read: f.readingOf(c)}
	}
	making := f.callTo(e, "make")
	if literal, ok := e.(*ast.CompositeLit); making == nil && (!ok || len(literal.Elts) > 0) {
		return nil
	}
	d := &duplicate{made: c, read: f.readingOf(c)}
	if d.read.holder == nil || !inList(c.Parent()) {
		return nil
	}
	next, ok := c.Parent().NextSibling()
	if !ok {
		return nil
	}
	d.fill = next.Node().(ast.Stmt)
	isCopy := func(e ast.Expr) bool { return f.variable(e) != nil && f.variable(e).Var == d.read.holder.Var }
	isMap := is[*types.Map](f.typeOf(e).Underlying())
	switch fill := d.fill.(type) {
	case *ast.ExprStmt:
		if call := f.callTo(fill.X, "copy", "maps.Copy"); call != nil && len(call.Args) == 2 && isCopy(call.Args[0]) {
			d.original = call.Args[1]
		}
	case *ast.RangeStmt:
		if len(fill.Body.List) != 1 || fill.Value == nil || fill.Tok != token.DEFINE || isMap != is[*types.Map](f.typeOf(fill.X).Underlying()) {
			return nil
		}
		left, right, op := single(fill.Body.List[0])
		if entry, ok := left.(*ast.IndexExpr); ok && op == token.ASSIGN && isCopy(entry.X) && f.same(entry.Index, fill.Key) && f.same(right, fill.Value) {
			d.original = fill.X
		}
	}
	if d.original == nil || textFormOf(f.typeOf(d.original)) == asString ||
		(!isMap && (making == nil || len(making.Args) != 2 || types.ExprString(making.Args[1]) != "len("+types.ExprString(d.original)+")")) {
		return nil
	}
	d.read.at = slices.DeleteFunc(d.read.at, func(use cursor) bool { return inside(use.Node(), d.fill) })
	return d
}

// isFreshSlice reports whether e is an empty slice that shares no array.
func (f *function) isFreshSlice(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.CompositeLit:
		return len(e.Elts) == 0
	case *ast.SliceExpr:
		return e.Max != nil && types.ExprString(e.Max) == "0"
	case *ast.CallExpr:
		return (f.conversion(e) != nil && f.info.Types[e.Args[0]].IsNil()) || (f.callee(e) == "make" && len(e.Args) > 1 && types.ExprString(e.Args[1]) == "0")
	}
	return false
}

func (f *function) takesLock() bool {
	return has(f.Decl.Body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && slices.Contains([]string{"Lock", "RLock", "Unlock", "RUnlock"}, lastName(f.callee(call)))
	})
}

func findNeedlessCopies(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil)) {
		var s *site
		if d := f.duplicateAt(c); d != nil {
			s = f.needlessClone(d)
		} else if call, ok := c.Node().(*ast.CallExpr); ok && f.calledBy(call) != nil {
			s = f.needlessCloneByHelper(c)
		} else if ok {
			s = f.needlessJoin(c)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	for _, v := range f.declaredLocals() {
		if s := f.needlessStaging(v); s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func (f *function) needlessClone(d *duplicate) *site {
	nodes := d.nodes()
	start, end := nodes[len(nodes)-1].End(), d.read.end()
	made := d.made.Node().(ast.Expr)
	if len(d.read.at) == 0 || f.takesLock() || (d.read.holder != nil && !d.read.exact) {
		return nil
	}
	if !f.valueOf(made).SeemsOnlyRead(nodes...) || f.meantAsSnapshot(d.original, start, end) {
		return nil
	}
	subject := f.brief(d.original, "the original")
	return &site{
		nodes: nodes, mechanism: cloningMemory, allocates: true,
		message: "all of " + subject + " is copied, and the copy is only read",
		advice:  "read " + subject + " itself, if nothing changes it meanwhile",
		rewrite: func(r *rewriter) error {
			if err := r.canReadOriginal(d); err != nil {
				return withhold("%s cannot stand in for the copy, because %v", subject, err)
			}
			if !types.Identical(r.typeOf(made), r.typeOf(d.original)) {
				return withhold("the copy has another type than %s", subject)
			}
			if r.codeOf(made).Except(d.original).CanDrop() != nil || (d.fill != nil && (!r.isNamePath(d.original) || !r.meansSameAt(d.original, made.Pos()))) {
				return withhold("making the copy does more than copy")
			}
			r.replace(made, r.text(d.original))
			if d.fill != nil {
				r.remove(d.fill, d.fill)
			}
			return r.done("read %s without copying it", subject)
		},
	}
}

func (f *function) canReadOriginal(d *duplicate) error {
	made := d.made.Node().(ast.Expr)
	if err := f.valueOf(made).CanReadOriginal(d.original, d.nodes()...); err != nil {
		return err
	}
	// Within one statement, the compiler may read the copy after calls that are written later.
	for _, use := range d.read.at {
		if bodyOf(use) != bodyOf(d.made) {
			continue
		}
		if err := f.codeOf(wholeExpr(use)).Except(made).Preserves(f.analysis(made).Elements(d.original)); err != nil {
			return err
		}
	}
	return nil
}

// meantAsSnapshot reports whether the code from start to end shows why it wants a copy: it changes
// the original, waits, or calls code that could change it.
func (f *function) meantAsSnapshot(original ast.Expr, start, end token.Pos) bool {
	if original == nil {
		return false
	}
	meanwhile := f.analysis(original).In(&ast.BadStmt{From: start, To: max(start, end)})
	elements := f.analysis(original).Elements(original)
	return meanwhile.LacksSeen(effects.Unknown|effects.Blocks) != nil || meanwhile.PreservesSeen(elements) != nil
}

// needlessCloneByHelper finds a getter that returns a copy to a caller that only reads it.
func (f *function) needlessCloneByHelper(c cursor) *site {
	call := c.Node().(*ast.CallExpr)
	helper := f.calledBy(call)
	result := helper.lastResult()
	if result == nil || len(helper.Decl.Body.List) > 6 {
		return nil
	}
	d, read := helper.duplicateAt(helper.cursorOf(helper.originOf(result))), f.readingOf(c)
	if d == nil || len(d.read.at) != 1 || len(read.at) == 0 || !f.valueOf(call).SeemsOnlyRead(call) {
		return nil
	}
	// A copy that is made under a lock lets its reader take its time, which one look-up does not need.
	lookUp := read.all(func(c cursor) bool { return f.elementRead(c) != nil || f.argumentOf(c, "len") != nil }) && !readOnEachTurn(c, read)
	if (!lookUp && (helper.takesLock() || f.takesLock())) || !f.seemsToOnlyCompute(&ast.BadStmt{From: call.End(), To: max(call.End(), read.end())}) {
		return nil
	}
	name, subject := helper.Decl.Name.Name, helper.brief(d.original, "its data")
	s := &site{
		nodes: []ast.Node{call}, mechanism: helper.entering(), lifts: true,
		message: fmt.Sprintf("%s copies all of %s, and this caller only reads the copy", name, subject),
		advice:  fmt.Sprintf("read %s here without %s, or through a variant that does not copy", subject, name),
		rewrite: refuse(name + " makes the copy, and its other callers may need one"),
	}
	if helper.takesLock() {
		s.advice = fmt.Sprintf("add a variant of %s that does the look-up in %s under the lock", name, subject)
	}
	return s
}
