package engine

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/query"
)

// Steps are consecutive statements that work some variables out. Control leaves them at their end, or for the next turn of a loop.
type Steps struct {
	Rest
	// outputs are the variables that they declare for later code, and the earlier ones that they assign to.
	outputs []*query.Variable
	// skips are the continue statements that leave them.
	skips []*ast.BranchStmt
}

func (s *Steps) has(n ast.Node) bool {
	return s.Stmts[0].Pos() <= n.Pos() && n.End() <= s.Stmts[len(s.Stmts)-1].End()
}

// StepsOf returns some consecutive statements of one block, or the reason that their inputs are not plain values.
func StepsOf(f *query.Function, stmts []query.Cursor) (*Steps, error) {
	s := new(Steps)
	for _, c := range stmts {
		s.Stmts = append(s.Stmts, c.Node().(ast.Stmt))
		leaves := len(query.Own[*ast.ReturnStmt](c)) > 0 || query.Is[*ast.LabeledStmt](c.Node())
		for _, jump := range query.Own[*ast.BranchStmt](c) {
			switch branch := jump.Node().(*ast.BranchStmt); {
			case query.Inside(f.Target(jump), c.Node()):
			case branch.Tok == token.CONTINUE && branch.Label == nil && jump != c:
				s.skips = append(s.skips, branch)
			default:
				leaves = true
			}
		}
		if leaves {
			return nil, Withhold("line %d can leave the statements", f.File.Line(c.Node().Pos()))
		}
	}
	var seen []types.Object
	for _, c := range stmts {
		for name := range c.Preorder((*ast.Ident)(nil)) {
			id := name.Node().(*ast.Ident)
			obj := f.Info.ObjectOf(id)
			if obj == nil || !query.DeclaredIn(obj, f.Decl) || obj == f.Info.Defs[f.Decl.Name] || slices.Contains(seen, obj) {
				continue
			}
			seen = append(seen, obj)
			if err := s.add(f, id, obj); err != nil {
				return nil, err
			}
		}
	}
	if query.HasGoto(stmts[0]) {
		return nil, Withhold("the function has a goto, whose jumps whet does not follow")
	}
	return s, nil
}

// add takes note of a local name that the statements have.
func (s *Steps) add(f *query.Function, id *ast.Ident, obj types.Object) error {
	_, uses := f.References(obj)
	inside := slices.DeleteFunc(slices.Clone(uses), func(use query.Cursor) bool { return !s.has(use.Node()) })
	isOwn := s.has(&ast.Ident{NamePos: obj.Pos()})
	if isOwn && len(inside) == len(uses) {
		return nil
	}
	v := f.Variable(id)
	if v == nil {
		return Withhold("%s is declared inside the function, and is used on both sides of these lines", id.Name)
	}
	if isOwn || slices.ContainsFunc(inside, func(use query.Cursor) bool {
		return query.IsWrite(use) || f.IsAddressed(use) && query.IsKeyType(v.Type())
	}) {
		if f.Shared(v) || v.Kind() == types.ResultVar {
			return Withhold("%s is a result, or is shared with a pointer or a closure", v.Name())
		}
		s.outputs = append(s.outputs, v)
	}
	if isOwn {
		return nil
	}
	return s.addInputs(f, v, inside)
}

// CanRemember checks that what the statements work out can be used again for equal inputs.
func (s *Steps) CanRemember(f *query.Function) error {
	_, err := s.plan(f)
	return err
}

func (s *Steps) plan(f *query.Function) (found facts, err error) {
	if len(s.outputs) == 0 {
		return found, Withhold("the statements compute no value that could be kept")
	}
	analysis := f.Analysis(s.Stmts[0])
	if found.varying, err = analysis.In(s.Nodes()...).CanRemember(); err != nil {
		return found, Withhold("what they work out cannot be kept, because %v", err)
	}
	if s.namesLocalType(f) {
		return found, Withhold("they may depend on a type parameter, or on a type that the function declares")
	}
	for _, v := range s.outputs {
		found.results = append(found.results, v.Type())
		for _, use := range v.Uses {
			if s.has(use.Node()) || query.IsWrite(use) {
				continue
			}
			e := use.Node().(ast.Expr)
			if part := selectedPart(f, use); !isPlainValue(f.TypeOf(part)) {
				found.changed = cmp.Or(found.changed, analysis.IsOnlyRead(part))
			}
			if i := slices.IndexFunc(s.Inputs, func(in Input) bool { return in.isTextField() && analysis.Value(e).MayHold(in.Variable.Var) }); i >= 0 {
				return found, Withhold("%s may be part of %s, and would keep all of that text in memory", v.Name(), s.Inputs[i])
			}
		}
	}
	operator, err := s.operator()
	if err != nil {
		return found, err
	}
	if len(s.skips) > 0 {
		// A turn that is skipped gets zero values, so they must end with that turn.
		if operator != ":=" {
			return found, Withhold("the statements assign to outer variables, and can skip the turn")
		}
		found.results = append(found.results, types.Typ[types.Bool])
	}
	return found, found.checkResults(f, false)
}

// selectedPart returns the field that a use takes from a struct, or else the use. A caller's struct is a copy of
// the cached one, so only what its fields lead to is shared.
func selectedPart(f *query.Function, use query.Cursor) ast.Expr {
	for use.ParentEdgeKind() == edge.SelectorExpr_X {
		selection := f.Info.Selections[use.Parent().Node().(*ast.SelectorExpr)]
		if selection.Kind() != types.FieldVal || selection.Indirect() {
			break
		}
		use = use.Parent()
	}
	return use.Node().(ast.Expr)
}

// operator returns the one that sets all the outputs in one statement.
func (s *Steps) operator() (string, error) {
	var scope *types.Scope
	for _, v := range s.outputs {
		if s.has(v.Def.Node()) {
			scope = v.Parent()
		}
	}
	// In a function of their own, the statements share a scope with their inputs.
	for _, stmt := range s.Stmts {
		assign, _ := stmt.(*ast.AssignStmt)
		for _, v := range s.variables {
			isUse := func(name ast.Expr) bool { return len(v.UsesIn(name)) > 0 }
			if assign != nil && slices.ContainsFunc(assign.Lhs, func(name ast.Expr) bool { return query.Mentions(name, v.Name()) && !isUse(name) }) {
				return "", Withhold("the statements declare a second %s", v.Name())
			}
		}
	}
	switch {
	case scope == nil:
		return "=", nil
	case slices.ContainsFunc(s.outputs, func(v *query.Variable) bool { return v.Parent() != scope }):
		return "", Withhold("the statements both declare variables and assign to outer ones")
	}
	return ":=", nil
}

// RememberSteps moves the statements to a function of their own, and calls it through a cache.
//
//	index := map[string]int{}            index := cachedIndex(t)
//	for i := range t.NumField() {
//		index[t.Field(i).Name] = i
//	}
func (r *Rewriter) RememberSteps(s *Steps) error {
	found, err := s.plan(r.Function)
	if err != nil {
		return err
	}
	if err := r.KeepsInitOrder(); err != nil {
		return err
	}
	var outputs []string
	for _, v := range s.outputs {
		outputs = append(outputs, v.Name())
	}
	m := r.newMemo(found, s.keys(), r.Decl.Pos())
	m.nilTests = s.nilTests
	params, args := s.parameters(m)
	start, end := s.Stmts[0].Pos(), s.Stmts[len(s.Stmts)-1].End()
	if comment := r.commentBeside(s.Stmts[len(s.Stmts)-1]); comment != nil {
		end = comment.End()
	}
	moved, returned, skip := s.asBody(m, start, end), slices.Clone(outputs), ""
	if len(s.skips) > 0 {
		flag := r.Local("ok", "isWanted")
		returned, outputs, skip = append(returned, "true"), append(outputs, flag), "\nif !"+flag+" {\ncontinue\n}"
	}
	m.resultNames = outputs
	function, output := query.LowerFirst(r.Decl.Name.Name), query.UpperFirst(s.chiefOutput())
	if strings.HasSuffix(query.UpperFirst(function), output) {
		output = "Steps" // and not parseLineLine
	}
	name, err := r.declareShared(function+output, start, func(name string) string {
		m.subject, m.compute = name+"Uncached", name+"Uncached("+args+")"
		decls, body := m.write(name, nil)
		return fmt.Sprintf("%s// %s is %s, except that it keeps its results, which callers must not change.\nfunc %[2]s(%[4]s) %s {\n%s}\n\n"+
			"// %[3]s must depend on nothing but %[7]s, since its results are cached.\nfunc %[3]s(%[4]s) %[5]s {\n%[8]s\nreturn %s\n}",
			decls, cachedName(name), m.subject, params, m.resultsText(), body, keyList(m.keys), moved, strings.Join(returned, ", "))
	})
	if err != nil {
		return err
	}
	operator, _ := s.operator()
	r.ReplaceMoved(start, end, fmt.Sprintf("%s %s %s(%s)%s", strings.Join(outputs, ", "), operator, cachedName(name), args, skip))
	return r.remembered(m, s.Subject())
}

// asBody returns the text of the statements, in which each jump to the next turn returns false.
func (s *Steps) asBody(m *memo, start, end token.Pos) string {
	var text strings.Builder
	for _, skip := range s.skips {
		var zeros []string
		for _, t := range m.results {
			zeros = append(zeros, query.ZeroOf(t, m.typeText(t)))
		}
		text.WriteString(m.Text(&ast.BadExpr{From: start, To: skip.Pos()}) + "return " + strings.Join(zeros, ", "))
		start = skip.End()
	}
	return text.String() + m.Text(&ast.BadExpr{From: start, To: end})
}

// Subject names the statements by what they work out.
func (s *Steps) Subject() string { return "the code for " + s.chiefOutput() }

// chiefOutput returns the first name among the outputs that is a word.
func (s *Steps) chiefOutput() string {
	i := slices.IndexFunc(s.outputs, func(v *query.Variable) bool { return len(v.Name()) > 2 })
	return s.outputs[max(i, 0)].Name()
}
