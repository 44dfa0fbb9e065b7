package engine

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/query"
)

// Search is a counting loop that only computes, until a test passes and it acts on what it has found.
type Search struct {
	Rest
	Loop    ast.Stmt
	counter *query.Variable
	// start is the counter's first value, and is nil in a range statement.
	start ast.Expr
	// limit is the loop's condition, or the number that it ranges over.
	limit ast.Expr
	body  *ast.BlockStmt
	// found is the last statement of the loop, whose body acts.
	found *ast.IfStmt
}

// Tests returns the code that runs in a turn that finds nothing.
func (s *Search) Tests() []ast.Node {
	nodes := []ast.Node{s.limit}
	for _, stmt := range s.body.List[:len(s.body.List)-1] {
		nodes = append(nodes, stmt)
	}
	if s.found.Init != nil {
		nodes = append(nodes, s.found.Init)
	}
	return append(nodes, s.found.Cond)
}

// SearchOf returns the loop at c as a search whose tests have plain inputs, or nil.
func SearchOf(f *query.Function, c query.Cursor) *Search {
	var s *Search
	switch loop := c.Node().(type) {
	case *ast.ForStmt:
		s = countingLoop(f, loop)
	case *ast.RangeStmt:
		s = rangeOverFields(f, loop)
	}
	if s == nil || s.counter == nil || !query.IsPlain(s.counter.Type(), types.Int) || len(s.body.List) == 0 || query.HasGoto(c) {
		return nil
	}
	s.Stmts = []ast.Stmt{s.Loop}
	s.found, _ = s.body.List[len(s.body.List)-1].(*ast.IfStmt)
	if s.found == nil || s.found.Else != nil || !endsWithLeaving(s.found.Body) || s.canLeaveEarlier(f, c) || !s.findInputs(f) {
		return nil
	}
	return s
}

// countingLoop starts a search for a loop that counts by one from a constant.
func countingLoop(f *query.Function, loop *ast.ForStmt) *Search {
	step, isCounting := loop.Post.(*ast.IncDecStmt)
	name, start, op := query.Single(loop.Init)
	if !isCounting || op != token.DEFINE || !f.Same(name, step.X) || loop.Cond == nil || !f.IsConst(start) || query.Has(start, f.IsLocal) {
		return nil
	}
	return &Search{Loop: loop, counter: f.Variable(step.X), start: start, limit: loop.Cond, body: loop.Body}
}

// rangeOverFields starts a search for "for i := range t.NumField()". That is the same as a loop with three clauses, if neither i nor t changes.
func rangeOverFields(f *query.Function, loop *ast.RangeStmt) *Search {
	count := f.CallTo(loop.X, "(reflect.Type).NumField", "(reflect.Value).NumField")
	if count == nil || loop.Tok != token.DEFINE {
		return nil
	}
	counter, described := f.Variable(loop.Key), f.Variable(query.MethodOperand(count))
	for _, v := range []*query.Variable{counter, described} {
		if v == nil || !f.Private(v) || slices.ContainsFunc(v.UsesIn(loop), query.IsWrite) {
			return nil
		}
	}
	if !query.IsReflectType(described.Type()) && !query.IsReflectValue(described.Type()) {
		return nil
	}
	return &Search{Loop: loop, counter: counter, limit: loop.X, body: loop.Body}
}

func endsWithLeaving(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	last := block.List[len(block.List)-1]
	jump, isJump := last.(*ast.BranchStmt)
	return query.Is[*ast.ReturnStmt](last) || (isJump && jump.Tok == token.BREAK)
}

// canLeaveEarlier reports whether the tests can leave their turn other than for the next one.
func (s *Search) canLeaveEarlier(f *query.Function, loop query.Cursor) bool {
	isInTests := func(c query.Cursor) bool { return !query.Inside(c.Node(), s.found.Body) }
	leaves := func(c query.Cursor) bool {
		jump := c.Node().(*ast.BranchStmt)
		return isInTests(c) && (jump.Label != nil || (jump.Tok == token.BREAK && f.Target(c) == ast.Node(s.Loop)))
	}
	return slices.ContainsFunc(query.Own[*ast.ReturnStmt](loop), isInTests) || slices.ContainsFunc(query.Own[*ast.BranchStmt](loop), leaves)
}

// findInputs reports whether the tests only read plain values from the counter and from the variables outside the loop.
func (s *Search) findInputs(f *query.Function) bool {
	var seen []types.Object
	for _, test := range s.Tests() {
		for n := range ast.Preorder(test) {
			id, _ := n.(*ast.Ident)
			if s.isOnlyForAction(f, id) {
				return false
			}
			obj := f.Info.Uses[id]
			if !f.IsLocal(n) || query.DeclaredIn(obj, s.body) || slices.Contains(seen, obj) {
				continue
			}
			seen = append(seen, obj)
			v := f.Variable(id)
			if v == nil {
				return false
			}
			uses := slices.Concat(v.UsesIn(s.limit), v.UsesBetween(s.body.Pos(), s.found.Body.Pos()))
			if slices.ContainsFunc(uses, query.IsWrite) || (query.IsKeyType(v.Type()) && slices.ContainsFunc(uses, f.IsAddressed)) {
				return false
			}
			if v.Var != s.counter.Var && (v.Name() == s.counter.Name() || s.addInputs(f, v, uses) != nil) {
				return false
			}
		}
	}
	return true
}

// isOnlyForAction reports whether a name declares a variable that the tests do not read, so that alone they would not compile.
func (s *Search) isOnlyForAction(f *query.Function, id *ast.Ident) bool {
	declared, ok := f.Info.Defs[id].(*types.Var)
	if !ok || id.Name == "_" {
		return false
	}
	_, uses := f.References(declared)
	return !slices.ContainsFunc(uses, func(use query.Cursor) bool { return use.Node().Pos() < s.found.Body.Pos() && !query.IsWrite(use) })
}

// CanRemember checks that the same turn finds something whenever the inputs are equal.
func (s *Search) CanRemember(f *query.Function) error {
	_, err := s.plan(f)
	return err
}

func (s *Search) plan(f *query.Function) (found facts, err error) {
	if found.varying, err = f.Analysis(s.Loop).In(s.Tests()...).CanRemember(); err != nil {
		return found, Withhold("where the search ends cannot be kept, because %v", err)
	}
	if s.namesLocalType(f) {
		return found, Withhold("the search may depend on a type parameter, or on a type that the function declares")
	}
	found.results = []types.Type{s.counter.Type()}
	return found, nil
}

// RememberSearch makes the loop start with the turn that finds something. The turns before it had no effect.
//
//	for i := 0; i < t.NumField(); i++ {    for i := cachedFindIndex(t, tag); i < t.NumField(); i++ {
//		if tagOf(t.Field(i)) == tag {          if tagOf(t.Field(i)) == tag {
func (r *Rewriter) RememberSearch(s *Search) error {
	found, err := s.plan(r.Function)
	if err != nil {
		return err
	}
	if err := r.KeepsInitOrder(); err != nil {
		return err
	}
	m := r.newMemo(found, s.keys(), r.Decl.Pos())
	m.nilTests = s.nilTests
	params, args := s.parameters(m)
	i, start, clauses := s.counter.Name(), "0", fmt.Sprintf("%s < %s; %[1]s++", s.counter.Name(), r.Text(s.limit))
	if loop, ok := s.Loop.(*ast.ForStmt); ok {
		start, clauses = r.Text(s.start), r.Text(loop.Cond)+"; "+r.Text(loop.Post)
	}
	tests := r.Text(&ast.BadExpr{From: s.body.Pos(), To: s.found.Body.Pos()})
	body := fmt.Sprintf("%s := %s\nfor ; %s %s{\nbreak\n}\n}\nreturn %[1]s", i, start, clauses, tests)
	own := r.Decl.Name.Name
	name, err := r.declareShared(query.LowerFirst(own)+"Start", s.Loop.Pos(), func(name string) string {
		m.subject, m.compute = name+"Uncached", name+"Uncached("+args+")"
		decls, lookup := m.write(name, nil)
		return decls + strings.Join([]string{
			fmt.Sprintf("// %s is %s, except that it keeps its results.", cachedName(name), m.subject),
			fmt.Sprintf("func %s(%s) %s {\n%s}\n", cachedName(name), params, m.resultsText(), lookup),
			fmt.Sprintf("// %s returns the index at which the search in %s ends, and has to make the same tests.", m.subject, own),
			fmt.Sprintf("// It must depend on nothing but %s, since its results are cached.", keyList(m.keys)),
			fmt.Sprintf("func %s(%s) %s {\n%s\n}", m.subject, params, m.resultsText(), body),
		}, "\n")
	})
	if err != nil {
		return err
	}
	if first := cachedName(name) + "(" + args + ")"; s.start != nil {
		r.Replace(s.start, first)
	} else {
		r.ReplaceMoved(s.Loop.Pos(), s.body.Pos(), fmt.Sprintf("for %s := %s; %s ", i, first, clauses))
	}
	return r.remembered(m, "the search")
}
