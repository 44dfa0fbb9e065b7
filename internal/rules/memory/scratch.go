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
	"whet.example/whet/internal/formats/stack"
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

// scratch is a local slice that starts empty or with a few items, and to which the function appends.
type scratch struct {
	*query.Variable
	typeExpr ast.Expr
	first    []ast.Expr // the items that it starts with
	appends  []ast.Node
	size     int64 // in bytes, as it was seen

	isCut    bool           // it is set to a part of itself
	isCutOff bool           // such a part leaves out its start, and so has less capacity
	nilTests []query.Cursor // comparisons with nil
	exits    []query.Cursor // last uses, which hand it on
}

func scratchOf(f *query.Function, v *query.Variable) *scratch {
	if v == nil || !query.Is[*types.Slice](v.Type().Underlying()) {
		return nil
	}
	s := &scratch{Variable: v, size: 2 * textbuild.RoundUp(0)}
	_, value, _ := query.Declaration(v.Def)
	alone := v.HasOwnDeclaration()
	switch parent := v.Def.Parent().Node().(type) {
	case *ast.Field:
		alone = v.Kind() == types.ResultVar && query.BodyOf(v.Def) == f.Cursor
		s.typeExpr = parent.Type
	case *ast.ValueSpec:
		s.typeExpr = parent.Type
	}
	if literal, ok := value.(*ast.CompositeLit); ok && !slices.ContainsFunc(literal.Elts, isKeyed) {
		s.typeExpr, s.first = literal.Type, literal.Elts
	} else if value != nil {
		s.typeExpr = emptyValue(f, value)
	}
	if !alone || s.typeExpr == nil || !types.Identical(f.TypeOf(s.typeExpr), v.Type()) || s.itemSize(f) == 0 {
		return nil
	}
	for _, use := range v.Uses {
		if query.IsWrite(use) && appendsTo(f, use, nil) {
			s.appends = append(s.appends, use.Parent().Node())
		}
	}
	if len(s.appends) == 0 {
		return nil
	}
	return s
}

func isKeyed(e ast.Expr) bool { return query.Is[*ast.KeyValueExpr](e) }

// appendsTo reports whether the variable at c is assigned the result of a call that appends to it.
func appendsTo(f *query.Function, c query.Cursor, seen []*types.Var) bool {
	left, right, op := query.Single(c.Parent().Node())
	call, ok := right.(*ast.CallExpr)
	if !ok || op != token.ASSIGN || left != c.Node() {
		return false
	}
	i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return f.Same(arg, left) })
	return i >= 0 && isAppendedTo(f, f.CursorOf(call.Args[i]), seen)
}

// isAppendedTo reports whether the argument at c goes to a call that returns it with items added, and does nothing else
// with it that depends on its array. The parameters in seen are being looked at already.
func isAppendedTo(f *query.Function, c query.Cursor, seen []*types.Var) bool {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args {
		return false
	}
	helper, read := f.ParameterReading(c)
	if helper == nil {
		return c.ParentEdgeIndex() == 0 && (f.Callee(call) == "append" ||
			query.StartsWithAny(f.Callee(call), "strconv.Append", "unicode/utf8.AppendRune", "fmt.Append", "(time.Time).AppendFormat"))
	}
	param, signature := read.Holder, helper.OwnSignature()
	if slices.Contains(seen, param.Var) {
		return true
	}
	if signature.Variadic() || signature.Results().Len() != 1 || signature.Results().At(0).Name() != "" || !param.Def.Valid() ||
		len(seen) == query.DeepestHelper || helper.Shared(param) {
		return false
	}
	seen = append(slices.Clip(seen), param.Var)
	// Each use of the parameter reads it, grows it or returns it, and each return is one of those.
	returns := 0
	for _, use := range param.Uses {
		result := use
		for isAppendedTo(helper, result, seen) {
			result = result.Parent()
		}
		left, _, _ := query.Single(result.Parent().Node())
		switch {
		case result.ParentEdgeKind() == edge.ReturnStmt_Results:
			returns++
		case query.IsWrite(use) && appendsTo(helper, use, seen):
		case result != use && left != nil && helper.Root(left) == param.Var:
		case helper.ArgumentOf(use, "len") != nil, helper.ElementRead(use) != nil:
		default:
			return false
		}
	}
	return returns == len(query.Own[*ast.ReturnStmt](helper.Cursor))
}

func (s *scratch) itemSize(f *query.Function) int64 {
	return f.BytesOf(s.Type().Underlying().(*types.Slice).Elem())
}

// growingSlice also matches the standard functions that append.
func growingSlice(beneath []stack.Frame) bool {
	appending := engine.Calling("strconv.Append", "unicode/utf8.AppendRune", "fmt.Append", "time.Time.AppendFormat")
	return engine.Calling("runtime.growslice")(beneath) || (appending(beneath) && engine.Through("runtime.growslice")(beneath))
}

// growingInHelper matches the growth of a slice beneath statements that may call helpers which append to it.
func growingInHelper(f *query.Function, appends []ast.Node) engine.Mechanism {
	var helpers []engine.Mechanism
	for _, stmt := range appends {
		if _, call, _ := query.Single(stmt); f.CalledBy(call) != nil {
			helpers = append(helpers, engine.Entering(f.CalledBy(call)))
		}
	}
	return func(beneath []stack.Frame) bool {
		if !engine.Either(helpers...)(beneath) {
			return growingSlice(beneath)
		}
		return growingSlice(beneath[1:])
	}
}

// findScratch finds the slices that could move to the stack, other than those that have a site already.
func findScratch(f *query.Function, known []*engine.Site) (sites []*engine.Site) {
	variables := f.SeparateLocals()
	for result := range f.OwnSignature().Results().Variables() {
		if def, uses := f.References(result); def.Valid() {
			variables = append(variables, &query.Variable{Var: result, Def: def, Uses: uses})
		}
	}
	for _, v := range variables {
		s := scratchOf(f, v)
		if s == nil || slices.ContainsFunc(known, func(other *engine.Site) bool { return slices.Contains(s.appends, other.Nodes[0]) }) {
			continue
		}
		site := &engine.Site{
			Nodes: s.appends, Mechanism: growingSlice, Allocates: true, Rewrite: s.moveToStack,
			Advice: fmt.Sprintf("make %s with a constant capacity, which keeps it on the stack, and copy it if it has to outlive the call", v.Name()),
		}
		if slices.ContainsFunc(s.appends, func(n ast.Node) bool { return f.SelfAppend(n) == nil }) {
			// The helper's own lines bear the cost of growing what this function made too small.
			site.Lifts, site.Yields, site.Mechanism = true, true, growingInHelper(f, s.appends)
		}
		site.Confirm = func(costs []evidence.Cost) bool {
			s.size = textbuild.UsualSize(costs)
			site.Message = fmt.Sprintf("%s is made on each call, and grows on the heap though it seldom needs more than %s", v.Name(), unit.Bytes(float64(s.size)))
			return s.size <= textbuild.StackLimit(f) && s.followUses(f) == nil &&
				(!s.isHandedOn() || grewTwice(f, v.Def.Node().(ast.Expr), costs))
		}
		sites = append(sites, site)
	}
	return sites
}

func (s *scratch) moveToStack(r *engine.Rewriter) error {
	items := s.size / s.itemSize(r.Function)
	if s.size > textbuild.StackLimit(r.Function) || items <= int64(len(s.first)) {
		return engine.Withhold("%s is too large for the stack", s.Name())
	}
	if err := s.followUses(r.Function); err != nil {
		return err
	}
	operands := engine.Operands{"S": s.Name(), "T": r.Text(s.typeExpr)}
	// The copy has no more capacity than the old slice had: each is of a size that the allocator rounds to.
	copied := "append(T{}, S...)"
	if s.StartsZero() {
		copied = "append(T(nil), S...)"
	}
	comment := "// A constant capacity keeps this on the stack for as long as it fits."
	if s.isHandedOn() {
		comment = "// This starts on the stack, and is copied to the heap once, at its final size."
	}
	made := fmt.Sprintf("make(T, 0, %d)", items)
	if len(s.first) > 0 {
		made, operands["FIRST"] = "append("+made+", FIRST)", &ast.BadExpr{From: s.first[0].Pos(), To: s.first[len(s.first)-1].End()}
	}
	if s.Kind() == types.ResultVar {
		if err := s.standInForResult(r, operands, copied); err != nil {
			return err
		}
		r.Before(r.Decl.Body.List[0], comment+"\n"+r.Source(r.Fill("S := "+made, r.Decl.Body.Lbrace, operands)))
	} else {
		r.Redeclare(s.Variable, comment, s.Name(), r.Fill(made, s.Pos(), operands))
	}
	for _, use := range s.nilTests {
		_, op := query.ComparedWith(use)
		r.Replace(use.UnparenEnclosing().Parent().Node(), r.Fill("len(S) "+op.String()+" 0", use.Node().Pos(), operands))
	}
	for _, use := range s.exits {
		if !r.MeansSameAt(s.typeExpr, use.Node().Pos()) {
			return engine.Withhold("the name of %s's type means something else where it is handed on", s.Name())
		}
		r.Replace(use.Node(), r.Fill(copied, use.Node().Pos(), operands))
	}
	if s.isHandedOn() {
		return r.Done("collect %s on the stack, and allocate the result once", s.Name())
	}
	return r.Done("keep %s on the stack", s.Name())
}

func (s *scratch) isHandedOn() bool { return len(s.exits) > 0 || s.Kind() == types.ResultVar }

// standInForResult gives the uses of a named result to a new variable, and sets the result at each bare return.
// The compiler would put any array that the result ever has on the heap.
func (s *scratch) standInForResult(r *engine.Rewriter, operands engine.Operands, copied string) error {
	name := r.Local("collected", s.Name()+"SoFar")
	operands["S"] = name
	for _, use := range s.Uses {
		if !slices.Contains(s.exits, use) && !slices.Contains(s.nilTests, use) {
			r.Replace(use.Node(), name)
		}
	}
	for _, c := range query.Own[*ast.ReturnStmt](r.Cursor) {
		ret := c.Node().(*ast.ReturnStmt)
		if stillNil := ret.Pos() < s.appends[0].Pos() && len(query.LoopsAround(c)) == 0; stillNil || len(ret.Results) > 0 {
			continue
		}
		if !query.InList(c) || !r.MeansSameAt(s.typeExpr, ret.Pos()) {
			return engine.Withhold("there is no place to set %s in front of the return on line %d", s.Name(), r.File.Line(ret.Pos()))
		}
		r.Splice(ret.Pos(), ret.Pos(), r.Source(s.Name()+" = ", r.Fill(copied, ret.Pos(), operands), "\n"))
	}
	return nil
}

// followUses checks that nothing can tell which array the slice has, and sorts the uses that have to change.
func (s *scratch) followUses(f *query.Function) error {
	s.isCut, s.isCutOff, s.nilTests, s.exits = false, false, nil, nil
	if f.Shared(s.Variable) || query.HasGoto(s.Def) {
		return engine.Withhold("a closure or a pointer shares %s, or the function uses goto", s.Name())
	}
	if s.Kind() == types.ResultVar && len(query.Own[*ast.DeferStmt](f.Cursor)) > 0 {
		return engine.Withhold("a deferred call could recover from a panic, and the function would then return %s as it is", s.Name())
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
		case s.isExit(f, use):
			s.exits = append(s.exits, use)
		default:
			return engine.Withhold("line %d could tell which array %s has, or keep it", f.File.Line(use.Node().Pos()), s.Name())
		}
	}
	if s.isHandedOn() && (len(s.first) > 0 || s.isCutOff) {
		return engine.Withhold("%s may have no spare room, and a copy could have some", s.Name())
	}
	if (len(s.nilTests) > 0 && (s.isCut || !s.StartsZero())) || (s.isHandedOn() && s.isCut && s.StartsZero()) {
		return engine.Withhold("an empty %s may be nil or not, and the function can tell", s.Name())
	}
	return nil
}

func (s *scratch) followWrite(f *query.Function, use query.Cursor) error {
	if slices.Contains(s.appends, use.Parent().Node()) {
		return nil
	}
	left, right, op := query.Single(use.Parent().Node())
	if part, ok := right.(*ast.SliceExpr); ok && op == token.ASSIGN && f.Same(part.X, left) {
		if part.Slice3 {
			return engine.Withhold("line %d limits the capacity of %s, and a copy could have more", f.File.Line(part.Pos()), s.Name())
		}
		s.isCut, s.isCutOff = true, s.isCutOff || part.Low != nil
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
		return f.WithinLength(parent) && (isCut || s.isOnlyRead(f, parent))
	}
	if isAppendedTo(f, c, nil) {
		// A helper that gets the slice twice could see through one what it adds to the other.
		return slices.Contains(s.appends, parent.Parent().Node()) && query.Is[*ast.Ident](c.Node()) &&
			(f.CalledBy(parent.Node().(ast.Expr)) == nil || len(s.UsesIn(parent.Node())) == 1)
	}
	if call := f.ArgumentOf(c, "append"); call != nil {
		return call.Ellipsis.IsValid()
	}
	if f.ArgumentOf(c, "len", "copy", "cap") != nil {
		return f.ArgumentOf(c, "cap") == nil
	}
	return c.ParentEdgeKind() == edge.CallExpr_Args && !query.IsPostponed(parent) && onlyReadsItems(f, c)
}

// isExit reports whether a use gives the whole slice away, and is its last.
func (s *scratch) isExit(f *query.Function, use query.Cursor) bool {
	kind := use.ParentEdgeKind()
	if !slices.Contains([]edge.Kind{edge.ReturnStmt_Results, edge.AssignStmt_Rhs, edge.KeyValueExpr_Value, edge.CompositeLit_Elts, edge.CallExpr_Args}, kind) ||
		(f.ArgumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0) || f.UsesSpareRoom(use) {
		return false
	}
	// A named result may be returned after any use that is not itself in a return statement.
	return f.IsLastUse(s.Variable, use) && (s.Kind() != types.ResultVar || query.Is[*ast.ReturnStmt](query.WholeExpr(use)))
}
