package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
)

var regexpPerCall = &Rule{
	Name:    "regexp-compile-per-call",
	Message: "a pattern is compiled on every call",
	Advice:  "compile it once, at package level",
	Manual: Manual{
		Mechanism: "regexp.MustCompile parses the pattern and builds a program for it, with dozens of allocations. " +
			"That usually costs many times more than the match. regexp.MatchString and regexp.Match hide the same work: " +
			"the package keeps no cache. A compiled Regexp is safe for any number of goroutines, so one can serve all calls.",
		Gain:          "3.7 times faster on a short pattern and a 13-byte text",
		Before:        "func Slug(s string) string {\n\tre := regexp.MustCompile(`[^a-z0-9]+`)\n\treturn re.ReplaceAllString(s, \"-\")\n}",
		After:         "var slugPattern = regexp.MustCompile(`[^a-z0-9]+`)\n\nfunc Slug(s string) string {\n\treturn slugPattern.ReplaceAllString(s, \"-\")\n}",
		RewrittenWhen: "the pattern is a constant that compiles, and the Regexp is only used to match.",
		WithheldWhen: []string{
			"the pattern is made at run time: keep a cache, or compile it where it is configured",
			"the pattern does not compile: the panic would move to start-up",
			"Longest is called on it, or it is returned, stored or passed on: calls would share the change",
			"an initializer in an earlier file runs the function: the order of initialization would change",
		},
	},
	SharesState: true,
	find:        findRegexps,
	signature:   compiling,
}

var (
	compilers = []string{"regexp.MustCompile", "regexp.MustCompilePOSIX", "regexp.Compile", "regexp.CompilePOSIX"}
	matchers  = []string{"regexp.MatchString", "regexp.Match", "regexp.MatchReader"}

	compiling mechanism = func(beneath []stack.Frame) bool {
		return calling("regexp.")(beneath) && through("regexp.compile", "regexp.Compile", "regexp.MustCompile")(beneath)
	}

	regexpKind = hoistKind{noun: "pattern", suffix: "Pattern"}
)

func findRegexps(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(slices.Concat(compilers, matchers)...) {
		call := c.Node().(*ast.CallExpr)
		s := &site{nodes: []ast.Node{call}, mechanism: compiling}
		if pattern, fixed := f.fixedValue(call.Args[0]); fixed {
			s.message = "a constant pattern is compiled on every call"
			s.rewrite = func(r *rewriter) error { return r.hoistRegexp(c, pattern) }
		} else {
			s.advice = "compile it where the pattern is set and keep the result, or cache compiled patterns in a bounded map"
			s.rewrite = refuse("the pattern is not a constant, so it can differ from call to call")
		}
		sites = append(sites, s)
	}
	return sites
}

func (r *rewriter) hoistRegexp(c cursor, pattern string) error {
	call := c.Node().(*ast.CallExpr)
	name := strings.TrimPrefix(r.callee(call), "regexp.")
	compile, must := regexp.Compile, "MustCompile"
	if strings.HasSuffix(name, "POSIX") {
		compile, must = regexp.CompilePOSIX, "MustCompilePOSIX"
	}
	if _, err := compile(pattern); err != nil {
		return withhold("the pattern does not compile (%v), and at package level that would stop the program at start-up", err)
	}
	text, comments := r.outside(call.Args[0])
	if r.commentIn(call.Pos(), call.Args[0].Pos()) || r.commentIn(call.Args[0].End(), call.End()) {
		return withhold("the rewrite would lose a comment inside the call")
	}
	value := strings.TrimSuffix(r.text(call.Fun), name) + must + "(" + text + ")"
	var err error
	switch {
	case strings.HasPrefix(name, "Must"):
		err = r.hoist(regexpKind, c, value, nil)
	case strings.HasPrefix(name, "Compile"):
		var check ast.Node
		if check, err = r.deadErrorCheck(c); err == nil {
			err = r.hoist(regexpKind, c, value, check)
		}
	default:
		err = r.hoistMatch(c, name, value)
	}
	if err != nil {
		return err
	}
	r.keepComments(comments)
	return r.done("compile constant patterns once")
}

// hoistMatch rewrites the one-call forms.
//
//	ok, _ := regexp.MatchString(`a+`, s)    ok := wordPattern.MatchString(s)
func (r *rewriter) hoistMatch(c cursor, method, value string) error {
	if err := r.safeDuringInit(); err != nil {
		return err
	}
	call := c.Node().(*ast.CallExpr)
	name := r.declare(global{value: value}, nil, r.nameChoices(regexpKind, nil, nil)...)
	r.replaceMoved(call.Pos(), call.Args[1].Pos(), name+"."+method+"(")
	if c.ParentEdgeKind() == edge.ReturnStmt_Results {
		r.splice(call.End(), call.End(), ", "+r.builtin("nil", call.Pos()))
		return nil
	}
	check, err := r.deadErrorCheck(c)
	if err != nil {
		return err
	}
	assign := c.Parent().Node().(*ast.AssignStmt)
	op := assign.Tok.String()
	if id, ok := assign.Lhs[0].(*ast.Ident); ok && (id.Name == "_" || r.info.Defs[id] == nil) {
		op = "="
	}
	r.splice(assign.Lhs[0].End(), call.Pos(), " "+op+" ")
	if check != nil {
		r.remove(check, check)
	}
	return nil
}

// deadErrorCheck looks at how the error of a call that cannot fail is handled. If the error is
// dropped it returns nil, and if the next statement is all that tests it, that statement.
func (r *rewriter) deadErrorCheck(c cursor) (ast.Node, error) {
	tangled := withhold("its error, though always nil, is used in a way that whet cannot remove")
	assign, ok := c.Parent().Node().(*ast.AssignStmt)
	if !ok || len(assign.Lhs) != 2 || len(assign.Rhs) != 1 {
		return nil, tangled
	}
	id, ok := assign.Lhs[1].(*ast.Ident)
	if ok && id.Name == "_" {
		return nil, nil
	}
	next, found := c.Parent().NextSibling()
	if !ok || r.info.Defs[id] == nil || !inList(c.Parent()) || !found {
		return nil, tangled
	}
	check, ok := next.Node().(*ast.IfStmt)
	if !ok || check.Init != nil || check.Else != nil || types.ExprString(check.Cond) != id.Name+" != nil" {
		return nil, tangled
	}
	// A later := in the same block can take over declaring the variable.
	if later := r.variable(id).usesBetween(check.End(), r.Decl.End()); len(later) > 0 {
		redeclare, ok := later[0].Parent().Node().(*ast.AssignStmt)
		if !ok || redeclare.Tok != token.DEFINE || !isWrite(later[0]) || len(r.variable(id).usesIn(redeclare)) > 1 || !r.yieldsError(redeclare, later[0].ParentEdgeIndex()) {
			return nil, tangled
		}
	}
	return check, nil
}

// yieldsError reports whether the value for the i-th name of an assignment has the type error itself.
func (f *function) yieldsError(assign *ast.AssignStmt, i int) bool {
	t := f.typeOf(assign.Rhs[min(i, len(assign.Rhs)-1)])
	if tuple, ok := t.(*types.Tuple); ok {
		t = tuple.At(i).Type()
	}
	return types.Identical(t, types.Universe.Lookup("error").Type())
}
