package engine

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/query"
)

// Rest is the statements of a function's body from one of them on, with what they depend on.
type Rest struct {
	Stmts []ast.Stmt
	// Inputs are the plain values that they read from the function's earlier variables.
	Inputs    []Input
	variables []*query.Variable
	nilTests  []string
	// IsPattern is set if its texts become a regular expression.
	IsPattern bool
}

// Input is a variable of a key type, or a field of a key type that a variable leads to.
type Input struct {
	Variable *query.Variable
	// Use is its first use in the statements.
	Use  query.Cursor
	Path query.FieldPath
}

// Type is that of the value at the end of the path.
func (in Input) Type() types.Type {
	if len(in.Path) == 0 {
		return in.Variable.Type()
	}
	return in.Path[len(in.Path)-1].Type()
}

// String is the code that reads the input.
func (in Input) String() string {
	names := []string{in.Variable.Name()}
	for _, field := range in.Path {
		names = append(names, field.Name())
	}
	return strings.Join(names, ".")
}

// nilTest returns the condition under which no path can go on from the input, or "" if one always can.
func (in Input) nilTest() string {
	switch {
	case query.Is[*types.Pointer](in.Type().Underlying()):
		return in.String() + " == nil"
	case query.IsReflectValue(in.Type()):
		return "!" + in.String() + ".IsValid()"
	}
	return ""
}

// RestFrom returns the statements from the one at an index on, or the reason that their inputs are not plain values.
func RestFrom(f *query.Function, index int) (*Rest, error) {
	rest := &Rest{Stmts: f.Decl.Body.List[index:]}
	start := rest.Stmts[0].Pos()
	if query.HasGoto(f.Cursor) {
		return nil, Withhold("the function has a goto, whose jumps whet does not follow")
	}
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		obj := f.Info.Uses[id]
		if id.Pos() < start || !f.IsLocal(id) || obj.Pos() >= start || obj == f.Info.Defs[f.Decl.Name] ||
			slices.ContainsFunc(rest.variables, func(v *query.Variable) bool { return v.Var == obj }) {
			continue
		}
		v := f.Variable(id)
		if v == nil {
			return nil, Withhold("it uses %s, which is declared inside the function", id.Name)
		}
		if v.Kind() == types.ResultVar {
			continue
		}
		if err := rest.addVariable(f, v); err != nil {
			return nil, err
		}
	}
	// The rest gets results of its own, which start as zero.
	for result := range f.OwnSignature().Results().Variables() {
		if _, uses := f.References(result); len(uses) > 0 && uses[0].Node().Pos() < start {
			return nil, Withhold("the result %s is used before line %d", result.Name(), f.File.Line(start))
		}
	}
	return rest, nil
}

func (rest *Rest) addVariable(f *query.Function, v *query.Variable) error {
	start := rest.Stmts[0].Pos()
	if slices.ContainsFunc(v.UsesBetween(f.Decl.Pos(), start), func(use query.Cursor) bool { return f.IsAddressed(use) || v.Captured(use) }) {
		return Withhold("%s is shared with a pointer or a closure", v.Name())
	}
	return rest.addInputs(f, v, v.UsesBetween(start, f.Decl.End()))
}

// addInputs adds what some uses read from a variable.
func (rest *Rest) addInputs(f *query.Function, v *query.Variable, uses []query.Cursor) error {
	rest.variables = append(rest.variables, v)
	if query.IsKeyType(v.Type()) {
		rest.Inputs = append(rest.Inputs, Input{Variable: v, Use: uses[0]})
		return nil
	}
	paths, other := f.FieldPaths(uses)
	if other != nil {
		return Withhold("line %d uses more of %s than its texts, numbers and flags", f.File.Line(other.Pos()), v.Name())
	}
	for _, path := range paths {
		for n := range len(path) + 1 {
			in := Input{Variable: v, Use: uses[0], Path: path[:n]}
			if test := in.nilTest(); test != "" && !slices.Contains(rest.nilTests, test) {
				rest.nilTests = append(rest.nilTests, test)
			} else if query.IsKeyType(in.Type()) {
				rest.Inputs = append(rest.Inputs, in)
			}
		}
	}
	return nil
}

// Nodes returns the statements.
func (rest *Rest) Nodes() (nodes []ast.Node) {
	for _, stmt := range rest.Stmts {
		nodes = append(nodes, stmt)
	}
	return nodes
}

// CanRemember checks that the function's results can be used again for equal inputs.
func (rest *Rest) CanRemember(f *query.Function) error {
	_, err := rest.plan(f, func() error { return canShareResults(f) })
	return err
}

// CanRememberAt is CanRemember for one call of the function, of which the statements are the whole body.
func (rest *Rest) CanRememberAt(f, caller *query.Function, call *ast.CallExpr) error {
	_, err := rest.plan(f, func() error { return caller.Analysis(call).IsOnlyRead(call) })
	return err
}

// CanBeSharedByCallers is CanRememberAt for every call, with no copies.
func (rest *Rest) CanBeSharedByCallers(f *query.Function) error {
	found, err := rest.plan(f, f.Analysis(rest.Stmts[0]).ResultsAreOnlyRead)
	return cmp.Or(err, found.changed)
}

// HasPlainResults reports whether a copy of each of a function's results, other than an error, is as good as a new one.
func HasPlainResults(f *query.Function) bool {
	results, _ := splitResults(f.OwnSignature().Results())
	return !slices.ContainsFunc(results, func(t types.Type) bool { return !isPlainValue(t) })
}

// canShareResults checks that all of a function's callers can get the same memory. That is another contract, so the
// function gets another name, which tests must not need.
func canShareResults(f *query.Function) error {
	if err := f.Analysis(f.Decl.Body.List[0]).ResultsAreOnlyRead(); err != nil {
		return err
	}
	if f.MentionedOutsideBuild(f.Decl.Name.Name) {
		return Withhold("a test calls %s, and may change what it returns", f.Decl.Name.Name)
	}
	return nil
}

// plan asks the analysis. canShare is asked only about results that lead to memory.
func (rest *Rest) plan(f *query.Function, canShare func() error) (found facts, err error) {
	analysis := f.Analysis(rest.Stmts[0])
	if found.varying, err = analysis.In(rest.Nodes()...).CanRemember(); err != nil {
		return found, Withhold("its result cannot be kept, because %v", err)
	}
	// One cache would serve every instance of a generic function.
	if isGeneric(f) && rest.namesLocalType(f) {
		return found, Withhold("its result may depend on a type parameter")
	}
	found.results, found.fails = splitResults(f.OwnSignature().Results())
	// A variable is cloned before the result is made from it. A field cannot be.
	for _, in := range rest.Inputs {
		if !in.isTextField() || !analysis.ResultsMayHold(in.Variable.Var) {
			continue
		}
		if len(found.results) != 1 || !query.HasInfo(found.results[0], types.IsString) {
			return found, Withhold("its result may be part of %s, and would keep all of that text in memory", in)
		}
		found.clonesResult = true
	}
	if !HasPlainResults(f) {
		found.changed = canShare()
	}
	return found, found.checkResults(f, false)
}

// isTextField reports whether the input is a text in a field. Those of a type's description are part of the binary, and are left out.
func (in Input) isTextField() bool {
	return len(in.Path) > 0 && query.HasInfo(in.Type(), types.IsString) && in.Path[len(in.Path)-1].Pkg().Path() != "reflect"
}

func (rest *Rest) namesLocalType(f *query.Function) bool {
	return slices.ContainsFunc(rest.Stmts, func(stmt ast.Stmt) bool {
		return query.Has(stmt, func(n ast.Node) bool { return query.Is[ast.Expr](n) && isLocalType(f.TypeOf(n.(ast.Expr)), 0) })
	})
}

func (rest *Rest) keys() (keys []Key) {
	for _, in := range rest.Inputs {
		name := query.LastName(in.String())
		if strings.HasSuffix(in.String(), query.TypeOfValue) {
			name = "t"
		}
		keys = append(keys, Key{
			Name: keyName(keys, name), Value: in.String(), Type: in.Type(),
			IsPattern: rest.IsPattern, isVariable: len(in.Path) == 0,
		})
	}
	return keys
}

// parameters returns the code that declares the variables as parameters, and that passes them.
func (rest *Rest) parameters(m *memo) (params, args string) {
	var declared, passed []string
	for _, v := range slices.SortedFunc(slices.Values(rest.variables), func(a, b *query.Variable) int { return cmp.Compare(a.Pos(), b.Pos()) }) {
		declared, passed = append(declared, v.Name()+" "+m.typeText(v.Type())), append(passed, v.Name())
	}
	return strings.Join(declared, ", "), strings.Join(passed, ", ")
}

func isGeneric(f *query.Function) bool {
	return f.OwnSignature().TypeParams().Len()+f.OwnSignature().RecvTypeParams().Len() > 0
}

// newRestMemo returns the look-up for the statements, and the names that it must not declare.
func (r *Rewriter) newRestMemo(rest *Rest, found facts) (m *memo, inScope []string) {
	start := rest.Stmts[0].Pos()
	m = r.newMemo(found, rest.keys(), start)
	m.subject, m.nilTests, m.clonesResult = r.Decl.Name.Name, rest.nilTests, found.clonesResult
	for n := range ast.Preorder(r.Decl) {
		if id, ok := n.(*ast.Ident); ok && id.Pos() < start && r.Info.Defs[id] != nil {
			inScope = append(inScope, id.Name)
		}
	}
	return m, inScope
}

// RememberRest puts a look-up in front of the statements, and makes them a function of their own.
//
//	func width(r rune) int {    func width(r rune) int {
//		return search(r)            ... look r up, or else store widthUncached(r)
//	}                           }
//	                            func widthUncached(r rune) int {
//	                                return search(r)
//	                            }
func (r *Rewriter) RememberRest(rest *Rest) error {
	found, err := rest.plan(r.Function, func() error { return canShareResults(r.Function) })
	if err != nil {
		return err
	}
	if err := r.KeepsInitOrder(); err != nil {
		return err
	}
	m, inScope := r.newRestMemo(rest, found)
	own := r.Decl.Name.Name
	name := firstStem(query.LowerFirst(own), func(name string) bool { return r.isCacheNameTaken(name) || r.isMemberName(cachedName(name)) })
	r.takeCacheName(name)

	params, args := rest.parameters(m)
	m.compute = name + "Uncached(" + args + ")"
	shared := ""
	if found.changed == nil && !HasPlainResults(r.Function) {
		m.subject, shared = cachedName(name), "// All callers share them, and must not change them.\n"
		r.rename(m.subject)
	}
	decls, body := m.write(name, inScope)
	doc := fmt.Sprintf("// %sUncached works out what %s returns. Its results are cached, so they\n// must depend on nothing but %s.\n%s",
		name, m.subject, keyList(m.keys), shared)
	r.Before(rest.Stmts[0], fmt.Sprintf("%s}\n\n%s%sfunc %sUncached(%s) %s {",
		body, decls, doc, name, params, r.Text(r.Decl.Type.Results)))
	return r.remembered(m, own)
}

// rename gives the function another name, in its comment and in its callers too.
func (r *Rewriter) rename(name string) {
	old, self := r.Decl.Name, r.Info.Defs[r.Decl.Name]
	r.Replace(old, name)
	if doc := r.Decl.Doc; doc != nil && strings.HasPrefix(doc.List[0].Text, "// "+old.Name+" ") {
		r.ReplaceMoved(doc.Pos(), doc.Pos()+token.Pos(len("// "+old.Name)), "// "+name)
	}
	for c := range r.Package.Root.Preorder((*ast.Ident)(nil)) {
		if used, ok := r.Info.Uses[c.Node().(*ast.Ident)].(*types.Func); !ok || used.Origin() != self {
			continue
		}
		in := r.InFile(c.Node().Pos())
		if caller := r.FunctionAround(c); caller != nil {
			in = r.In(caller.Func)
		}
		in.Replace(c.Node(), name)
	}
}

// RememberCall makes one call go through a new function or method, which has a cache. The callee stays as it is, for
// its other callers. rest is its whole body.
//
//	fields := d.fields(t)    fields := d.cachedFields(t)
func (r *Rewriter) RememberCall(call *ast.CallExpr, callee *query.Function, rest *Rest) error {
	found, err := rest.plan(callee, func() error { return r.Analysis(call).IsOnlyRead(call) })
	if err != nil {
		return err
	}
	if err := r.KeepsInitOrder(); err != nil {
		return err
	}
	signature, own := callee.OwnSignature(), callee.Decl.Name.Name
	var args []string
	for param := range signature.Params().Variables() {
		args = append(args, param.Name())
	}
	receiver, operand := "", ""
	if signature.Recv() != nil {
		receiver, operand = callee.Text(callee.Decl.Recv)+" ", signature.Recv().Name()+"."
	}
	if isGeneric(callee) || signature.Variadic() || slices.Contains(args, "") || slices.Contains(args, "_") || operand == "." || operand == "_." {
		return Withhold("%s is generic or variadic, or has a parameter without a name", own)
	}
	in := r.In(callee.Func)
	m, inScope := in.newRestMemo(rest, found)
	m.compute = operand + own + "(" + strings.Join(args, ", ") + ")"
	name, err := in.declareShared(query.LowerFirst(own), callee.Decl.Pos(), func(name string) string {
		decls, body := m.write(name, inScope)
		return fmt.Sprintf("%s// %s is %s, except that it keeps its results, which callers must not change.\n// They must depend on nothing but %s.\nfunc %s%[2]s%[6]s %s {\n%s}",
			decls, cachedName(name), own, keyList(m.keys), receiver, callee.Text(callee.Decl.Type.Params), m.resultsText(), body)
	})
	if err != nil {
		return err
	}
	r.Replace(calleeIdent(call), cachedName(name))
	return r.remembered(m, own)
}

func keyList(keys []Key) string {
	if len(keys) == 0 {
		return "constants"
	}
	return unit.List(valuesOf(keys))
}
