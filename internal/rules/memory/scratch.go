package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// This file gives a short slice its usual room on the stack, for missing-prealloc. No count of its items is needed: one
// that outgrows the room moves to the heap as before.
//
//	var words []string             words := make([]string, 0, 8)
//	words = append(words, word)    words = append(words, word)
//	return words                   return append([]string(nil), words...)

// scratch is a local slice that starts empty, and to which the function appends.
type scratch struct {
	*query.Variable
	typeExpr ast.Expr
	appends  []ast.Node
	size     int64 // in bytes, as it was seen

	isCut    bool           // it is set to a part of itself
	nilTests []query.Cursor // comparisons with nil
	exits    []query.Cursor // last uses, which hand it on
}

func scratchOf(f *query.Function, v *query.Variable) *scratch {
	if v == nil || v.Kind() != types.LocalVar || !query.Is[*types.Slice](v.Type().Underlying()) {
		return nil
	}
	_, value, alone := query.Declaration(v.Def)
	s := &scratch{Variable: v, size: 2 * textbuild.RoundUp(0)}
	if value != nil {
		s.typeExpr = emptyValue(f, value)
	} else if spec, ok := v.Def.Parent().Node().(*ast.ValueSpec); ok {
		s.typeExpr = spec.Type
	}
	for _, use := range v.Uses {
		if query.IsWrite(use) && f.SelfAppend(use.Parent().Node()) != nil {
			s.appends = append(s.appends, use.Parent().Node())
		}
	}
	if !alone || s.typeExpr == nil || !types.Identical(f.TypeOf(s.typeExpr), v.Type()) || len(s.appends) == 0 || s.itemSize(f) == 0 {
		return nil
	}
	return s
}

func (s *scratch) itemSize(f *query.Function) int64 {
	return f.BytesOf(s.Type().Underlying().(*types.Slice).Elem())
}

// findScratch finds the slices that could move to the stack, other than those that have a site already.
func findScratch(f *query.Function, known []*engine.Site) (sites []*engine.Site) {
	for _, v := range f.DeclaredLocals() {
		s := scratchOf(f, v)
		if s == nil || slices.ContainsFunc(known, func(other *engine.Site) bool { return slices.Contains(s.appends, other.Nodes[0]) }) {
			continue
		}
		site := &engine.Site{
			Nodes: s.appends, Mechanism: engine.Calling("runtime.growslice"), Allocates: true, Rewrite: s.moveToStack,
			Advice: fmt.Sprintf("make %s with a constant capacity, which keeps it on the stack, and copy it if it has to outlive the call", v.Name()),
		}
		site.Confirm = func(costs []evidence.Cost) bool {
			s.size = textbuild.UsualSize(costs)
			site.Message = fmt.Sprintf("%s starts empty on each call, and grows on the heap though it seldom needs more than %s", v.Name(), unit.Bytes(float64(s.size)))
			return s.size <= textbuild.StackLimit(f) && engine.MeanAllocation(costs) > 0 && s.followUses(f) == nil &&
				(len(s.exits) == 0 || grewTwice(f, v.Def.Node().(ast.Expr), costs))
		}
		sites = append(sites, site)
	}
	return sites
}

func (s *scratch) moveToStack(r *engine.Rewriter) error {
	items := s.size / s.itemSize(r.Function)
	if s.size > textbuild.StackLimit(r.Function) || items == 0 {
		return engine.Withhold("%s is too large for the stack", s.Name())
	}
	if err := s.followUses(r.Function); err != nil {
		return err
	}
	operands := engine.Operands{"S": s.Name(), "T": r.Text(s.typeExpr)}
	stmt, _, _ := query.Declaration(s.Def)
	comment := "// A constant capacity keeps this on the stack for as long as it fits."
	if len(s.exits) > 0 {
		comment = "// This starts on the stack, and is copied to the heap once, at its final size."
	}
	r.Before(stmt.Node(), comment)
	r.Replace(stmt.Node(), r.Fill(fmt.Sprintf("S := make(T, 0, %d)", items), s.Pos(), operands))
	for _, use := range s.nilTests {
		_, op := query.ComparedWith(use)
		r.Replace(use.UnparenEnclosing().Parent().Node(), r.Fill("len(S) "+op.String()+" 0", use.Node().Pos(), operands))
	}
	// The copy has no more capacity than the old slice had: each is of a size that the allocator rounds to.
	copied := "append(T{}, S...)"
	if s.StartsZero() {
		copied = "append(T(nil), S...)"
	}
	for _, use := range s.exits {
		if !r.MeansSameAt(s.typeExpr, use.Node().Pos()) {
			return engine.Withhold("the name of %s's type means something else where it is handed on", s.Name())
		}
		r.Replace(use.Node(), r.Fill(copied, use.Node().Pos(), operands))
	}
	if len(s.exits) > 0 {
		return r.Done("collect %s on the stack, and allocate the result once", s.Name())
	}
	return r.Done("keep %s on the stack", s.Name())
}

// followUses checks that nothing can tell which array the slice has, and sorts the uses that have to change.
func (s *scratch) followUses(f *query.Function) error {
	s.isCut, s.nilTests, s.exits = false, nil, nil
	if f.Shared(s.Variable) || query.HasGoto(s.Def) {
		return engine.Withhold("a closure or a pointer shares %s, or the function uses goto", s.Name())
	}
	for _, use := range s.Uses {
		other, _ := query.ComparedWith(use)
		switch {
		case query.IsWrite(use):
			if err := s.followWrite(f, use); err != nil {
				return err
			}
		case other != nil:
			s.nilTests = append(s.nilTests, use)
		case s.isOnlyRead(f, use):
		case s.isHandedOn(f, use):
			s.exits = append(s.exits, use)
		default:
			return engine.Withhold("line %d could tell which array %s has, or keep it", f.File.Line(use.Node().Pos()), s.Name())
		}
	}
	if (len(s.nilTests) > 0 && (s.isCut || !s.StartsZero())) || (len(s.exits) > 0 && s.isCut && s.StartsZero()) {
		return engine.Withhold("an empty %s may be nil or not, and the function can tell", s.Name())
	}
	return nil
}

func (s *scratch) followWrite(f *query.Function, use query.Cursor) error {
	if f.SelfAppend(use.Parent().Node()) != nil {
		return nil
	}
	left, right, op := query.Single(use.Parent().Node())
	if part, ok := right.(*ast.SliceExpr); ok && op == token.ASSIGN && f.Same(part.X, left) {
		s.isCut = true
		return nil
	}
	return engine.Withhold("line %d gives %s another array", f.File.Line(use.Node().Pos()), s.Name())
}

// isOnlyRead reports whether the value at c, which is the slice or a part of it, is used only for its length and its items.
func (s *scratch) isOnlyRead(f *query.Function, c query.Cursor) bool {
	parent := c.Parent()
	switch c.ParentEdgeKind() {
	case edge.IndexExpr_X:
		return !f.IsAddressed(parent)
	case edge.RangeStmt_X:
		// The loop goes on reading the array that it started with.
		return !slices.ContainsFunc(s.UsesIn(parent.Node().(*ast.RangeStmt).Body), query.IsWrite)
	case edge.SliceExpr_X:
		left, _, _ := query.Single(parent.Parent().Node())
		isCut := left != nil && f.Root(left) == s.Var && query.Is[*ast.Ident](left)
		return withinLength(f, parent, s.Name()) && (isCut || s.isOnlyRead(f, parent))
	}
	if call := f.ArgumentOf(c, "append"); call != nil {
		if c.ParentEdgeIndex() == 0 {
			return f.SelfAppend(parent.Parent().Node()) == call
		}
		return call.Ellipsis.IsValid()
	}
	if f.ArgumentOf(c, "len", "copy", "cap") != nil {
		return f.ArgumentOf(c, "cap") == nil
	}
	return c.ParentEdgeKind() == edge.CallExpr_Args && !query.IsPostponed(parent) && onlyReadsItems(f, c)
}

// isHandedOn reports whether a use gives the whole slice away, and is its last.
func (s *scratch) isHandedOn(f *query.Function, use query.Cursor) bool {
	kind := use.ParentEdgeKind()
	if !slices.Contains([]edge.Kind{edge.ReturnStmt_Results, edge.AssignStmt_Rhs, edge.KeyValueExpr_Value, edge.CompositeLit_Elts, edge.CallExpr_Args}, kind) ||
		f.ArgumentOf(use, "cap") != nil || (f.ArgumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0) {
		return false
	}
	return f.IsLastUse(s.Variable, use)
}
