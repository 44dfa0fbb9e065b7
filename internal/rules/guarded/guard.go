package guarded

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file has what all guards share: their site, their place, and the statement that they return with.

const (
	// oftenShare is how often a case must occur if its test costs next to nothing.
	oftenShare = 0.5
	// usualShare is how often it must occur if its test is a scan, which the other inputs pay for too.
	usualShare = 0.8
)

// guard is a fast path that has been proved.
type guard struct {
	// visited are the positions that the usual input passes in the old code.
	visited []token.Pos
	rewrite func(*engine.Rewriter) error
}

var errCheap = engine.Withhold("the usual case costs no more than a test for it would")

// uncounted returns the site of a guard that no counts speak for. It claims no cost, so it is never a finding.
func uncounted(node ast.Node, prove func() (*guard, error)) *engine.Site {
	return &engine.Site{
		Nodes: []ast.Node{node}, Mechanism: engine.Either(),
		Rewrite: func(r *engine.Rewriter) error {
			g, err := prove()
			if err != nil {
				return err
			}
			return g.rewrite(r)
		},
	}
}

// site returns the site of a guard, which bears the cost of the lines that the usual input passes.
func (g *guard) site(f *query.Function, message, advice string, facts ...string) *engine.Site {
	s := &engine.Site{
		Mechanism: engine.Anything, Allocates: true, Lifts: true, Yields: true,
		Message: message, Advice: advice, Facts: facts, Rewrite: g.rewrite,
	}
	for _, pos := range slices.CompactFunc(slices.Clone(g.visited), func(a, b token.Pos) bool { return f.File.Line(a) == f.File.Line(b) }) {
		if c, ok := f.Cursor.FindByPos(pos, pos+1); ok && query.Inside(c.Node(), f.Decl.Body) {
			s.Nodes = append(s.Nodes, onOneLine(f, c.Node(), pos))
		}
	}
	if len(s.Nodes) == 0 {
		s.Nodes = []ast.Node{f.Decl.Body}
	}
	return s
}

// onOneLine returns a node, or only its token at pos if the node goes on over other lines.
func onOneLine(f *query.Function, n ast.Node, pos token.Pos) ast.Node {
	if f.File.Line(n.Pos()) == f.File.Line(n.End()) {
		return n
	}
	return &ast.Ident{NamePos: pos, Name: "_"}
}

// firstOf returns the first guard that can be proved, or else why the first could not.
func firstOf(proofs ...func() (*guard, error)) func() (*guard, error) {
	return sync.OnceValues(func() (*guard, error) {
		var errs []error
		for _, prove := range proofs {
			g, err := prove()
			if err == nil {
				return g, nil
			}
			errs = append(errs, err)
		}
		return nil, errs[0]
	})
}

// subject is a value that a guard can test, and the place for that guard.
type subject struct {
	expr ast.Expr
	// after is the statement that assigns to it, or nil if the guard goes at the start of the function.
	after ast.Stmt
	// counts is nil if it was not counted.
	counts *values.Value
}

func (s subject) name() string { return types.ExprString(s.expr) }

func (s subject) question(f *query.Function) partial.Question {
	return partial.Question{Func: f.Func, Subject: s.expr, After: s.after != nil}
}

// parameters returns the receiver and the parameters that have names.
func parameters(f *query.Function) (all []subject) {
	counts := f.Counted()
	if recv := f.Decl.Recv; recv != nil && len(recv.List[0].Names) == 1 {
		all = append(all, subject{expr: recv.List[0].Names[0]})
		if counts != nil {
			all[0].counts = counts.Receiver
		}
	}
	i := 0
	for _, field := range f.Decl.Type.Params.List {
		for _, name := range field.Names {
			all, i = append(all, subject{expr: name, counts: counts.Arg(i)}), i+1
		}
	}
	return slices.DeleteFunc(all, func(s subject) bool { return s.name() == "_" })
}

// assignedLocals returns the variables that the function's outermost statements assign to.
func assignedLocals(f *query.Function) (all []subject) {
	if query.HasGoto(f.Cursor) {
		return nil
	}
	for _, stmt := range f.Decl.Body.List {
		assign, ok := stmt.(*ast.AssignStmt)
		if !ok || len(assign.Rhs) != 1 || !query.Is[*ast.Ident](assign.Lhs[0]) || f.Variable(assign.Lhs[0]) == nil {
			continue
		}
		// With several results, the others are assigned after this one.
		if slices.ContainsFunc(assign.Lhs[1:], func(e ast.Expr) bool { return f.Variable(e) == nil || f.Same(e, assign.Lhs[0]) }) {
			continue
		}
		s := subject{expr: assign.Lhs[0], after: stmt}
		if call, ok := assign.Rhs[0].(*ast.CallExpr); ok && (assign.Tok == token.ASSIGN || assign.Tok == token.DEFINE) {
			s.counts = f.CountedCall(call).Result(0)
		}
		if s.name() != "_" {
			all = append(all, s)
		}
	}
	return all
}

// position returns where a guard on the subject goes.
func (s subject) position(f *query.Function) token.Pos {
	if s.after != nil {
		return s.after.End()
	}
	return f.Decl.Body.Lbrace + 1
}

// insert puts a guard in its place.
func (s subject) insert(r *engine.Rewriter, code string) {
	if s.after != nil {
		r.After(s.after, code)
		return
	}
	if body := r.Decl.Body; r.File.Line(body.Lbrace) == r.File.Line(body.List[0].Pos()) {
		code = "\n" + code
	}
	r.Before(r.Decl.Body.List[0], code)
}

// flags are the bools that a guard tests beside its subject, with the values that it asks for.
type flags map[string]bool

// tests returns the tests of the flags, each preceded by &&.
func (all flags) tests() (text string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name] {
			text += " && " + name
		} else {
			text += " && !" + name
		}
	}
	return text
}

// withFlags asks a question. If that fails, it asks again for the usual value of a bool that the code depends on, such as an
// option. A parameter's usual value is counted. A field is taken to be left as false, and the timing shows if it is not.
func withFlags(f *query.Function, s subject, ask func(partial.Question) error) (flags, error) {
	const mostFlags = 2
	q, next := s.question(f), ""
	q.Flags, q.Unsettled = flags{}, func(name string) { next = cmp.Or(next, name) }
	first := ask(q)
	for err := first; err != nil; err = ask(q) {
		if next == "" || len(q.Flags) == mostFlags {
			return nil, first
		}
		q.Flags[next] = slices.ContainsFunc(parameters(f), func(p subject) bool {
			return p.name() == next && p.counts != nil && p.counts.True > oftenShare
		})
		next = ""
	}
	return q.Flags, nil
}

// notNil returns the tests that keep a guard from hiding the panic of a nil pointer, each followed by &&.
func notNil(outcomes ...*partial.Outcome) (tests string) {
	var names []string
	for _, o := range outcomes {
		names = append(names, o.NotNil...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		tests += name + " != nil && "
	}
	return tests
}

// returnStatement writes an outcome for a guard at pos.
func returnStatement(r *engine.Rewriter, o *partial.Outcome, pos token.Pos) string {
	var old []ast.Expr
	if c, ok := r.Cursor.FindByPos(o.Return, o.Return+1); ok && query.Is[*ast.ReturnStmt](c.Node()) {
		old = c.Node().(*ast.ReturnStmt).Results
	}
	var results []string
	var comment string
	for i, result := range o.Results {
		code := result.Code
		switch {
		case result.IsConstant && len(old) == len(o.Results) && r.IsConst(old[i]) && r.MeansSameAt(old[i], pos):
			code = r.Text(old[i]) // a constant keeps its name
		case result.Copied:
			code = copyOf(r, code, r.OwnSignature().Results().At(i).Type(), pos)
			if code != result.Code {
				comment = " // a copy keeps no larger text alive"
			}
		default:
			code = inScope(r, result, pos)
		}
		results = append(results, code)
	}
	return strings.TrimSpace("return "+strings.Join(results, ", ")) + comment
}

// inScope returns the code of a result, and fails the rewrite if a predeclared name in it means something else at pos.
func inScope(r *engine.Rewriter, result partial.Result, pos token.Pos) string {
	for _, word := range strings.FieldsFunc(result.Code, func(c rune) bool { return strings.ContainsRune("(), ", c) }) {
		if types.Universe.Lookup(word) != nil {
			r.Builtin(word, pos)
		}
	}
	if result.UsesStrconv && r.Pkg("strconv", pos) != "strconv." {
		r.Fail("the file imports strconv under another name")
	}
	return result.Code
}

// copyOf returns the code for a string of which the function used to return a copy. The string may be part of a
// larger text, which the result would keep in memory, so it stays a copy unless every caller soon drops it.
func copyOf(r *engine.Rewriter, name string, t types.Type, pos token.Pos) string {
	if callersCanBorrow(r) {
		return name
	}
	// In an interface, the copy needs the type of the variable. One that is an interface itself has been switched to string.
	if types.IsInterface(t) {
		t = r.Lookup(name, pos).Type()
	}
	if types.IsInterface(t) {
		t = types.Typ[types.String]
	}
	label := r.TypeLabel(t)
	if !r.NamesTypeAt(t, pos) {
		r.Fail("the type %s cannot be named here", label)
	}
	if label == "string" && r.Allows("go1.18") {
		return r.Pkg("strings", pos) + "Clone(" + name + ")"
	}
	return label + "([]" + r.Builtin("byte", pos) + "(" + name + "))"
}

func callersCanBorrow(r *engine.Rewriter) bool {
	name := r.Decl.Name
	if name.IsExported() || r.Decl.Recv != nil || r.OwnSignature().Results().Len() != 1 {
		return false
	}
	called := false
	for c := range r.Package.Root.Preorder((*ast.Ident)(nil)) {
		if r.Info.Uses[c.Node().(*ast.Ident)] != r.Info.Defs[name] {
			continue
		}
		call, ok := c.Parent().Node().(*ast.CallExpr)
		caller := r.FunctionAround(c)
		if !ok || call.Fun != c.Node() || caller == nil || !(&engine.Rewriter{Function: caller}).CanBorrow(call) {
			return false
		}
		called = true
	}
	return called && !r.MentionedOutsideBuild(name.Name)
}

// calledFact starts a fact about a function's calls.
func calledFact(f *query.Function) string {
	return f.Decl.Name.Name + " is called " + f.Counted().Times()
}
