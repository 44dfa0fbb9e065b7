package repeated

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/patterns"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/remember"
)

var RegexpPerCall = &engine.Rule{
	Name:    "regexp-compile-per-call",
	Message: "a pattern is compiled on every call",
	Advice:  "compile the pattern of {call} once, in a package-level variable",
	Manual: engine.Manual{
		Mechanism: "regexp.MustCompile parses the pattern and builds a program for it, with dozens of allocations. " +
			"That usually costs many times more than the match. regexp.MatchString and regexp.Match hide the same work: " +
			"the package keeps no cache. A compiled Regexp is safe for any number of goroutines, so one can serve all calls.",
		Gain:   "3.7 times faster on a short pattern and a 13-byte text",
		Before: "func Slug(s string) string {\n\tre := regexp.MustCompile(`[^a-z0-9]+`)\n\treturn re.ReplaceAllString(s, \"-\")\n}",
		After:  "var slugPattern = regexp.MustCompile(`[^a-z0-9]+`)\n\nfunc Slug(s string) string {\n\treturn slugPattern.ReplaceAllString(s, \"-\")\n}",
		RewrittenWhen: "the pattern is a constant that compiles, and the Regexp is only used to match. A pattern that is made at run time " +
			"is compiled through a cache, as `whet explain repeated-computation` describes.",
		WithheldWhen: []string{
			"the pattern is made from a request or from quoted data, or more than 512 were counted: a cache would seldom hit",
			"the pattern does not compile: the panic would move to start-up",
			"the pattern is a constant, and Longest is called on it, or it is returned, stored or passed on: calls would share the change",
			"an initializer in an earlier file runs the function: the order of initialization would change",
		},
	},
	SharesState:  true,
	IdleBranches: true,
	Find:         findRegexps,
	Signature:    compiling,
}

var (
	compilers = []string{"regexp.MustCompile", "regexp.MustCompilePOSIX", "regexp.Compile", "regexp.CompilePOSIX"}
	matchers  = []string{"regexp.MatchString", "regexp.Match", "regexp.MatchReader"}

	compiling engine.Mechanism = func(beneath []stack.Frame) bool {
		return engine.Calling("regexp.")(beneath) &&
			engine.Through("regexp.compile", "regexp.Compile", "regexp.MustCompile")(beneath)
	}
)

func findRegexps(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(slices.Concat(compilers, matchers)...) {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: compiling}
		if pattern, fixed := f.FixedValue(call.Args[0]); fixed {
			s.Message = "a constant pattern is compiled on every call"
			s.Rewrite = func(r *engine.Rewriter) error { return hoistRegexp(r, c, pattern) }
		} else {
			s.Advice = "in place of {call}, compile the pattern where it is set and keep the result, or cache compiled patterns in a bounded map"
			remember.Mend(f, c, s)
		}
		sites = append(sites, s)
	}
	return sites
}

func hoistRegexp(r *engine.Rewriter, c query.Cursor, pattern string) error {
	call := c.Node().(*ast.CallExpr)
	name := strings.TrimPrefix(r.Callee(call), "regexp.")
	compile, must := regexp.Compile, "MustCompile"
	if strings.HasSuffix(name, "POSIX") {
		compile, must = regexp.CompilePOSIX, "MustCompilePOSIX"
	}
	compiled, err := compile(pattern)
	if err != nil {
		return engine.Withhold("the pattern does not compile (%v), and at package level that would stop the program at start-up", err)
	}
	text, comments := r.Outside(call.Args[0])
	if r.CommentIn(call.Pos(), call.Args[0].Pos()) || r.CommentIn(call.Args[0].End(), call.End()) {
		return engine.Withhold("the rewrite would lose a comment inside the call")
	}
	value := strings.TrimSuffix(r.Text(call.Fun), name) + must + "(" + text + ")"
	kind := engine.HoistKind{Noun: "pattern", Suffix: "Pattern", Subject: patterns.NameOf(compiled)}
	switch {
	case strings.HasPrefix(name, "Must"):
		err = r.Hoist(kind, c, value, nil)
	case strings.HasPrefix(name, "Compile"):
		var check ast.Node
		if check, err = r.DeadErrorCheck(c); err == nil {
			err = r.Hoist(kind, c, value, check)
		}
	default:
		err = hoistMatch(r, kind, c, name, value)
	}
	if err != nil {
		return err
	}
	r.KeepComments(comments)
	return r.Done("compile constant patterns once")
}

// hoistMatch rewrites the one-call forms.
//
//	ok, _ := regexp.MatchString(`a+`, s)    ok := wordPattern.MatchString(s)
func hoistMatch(r *engine.Rewriter, kind engine.HoistKind, c query.Cursor, method, value string) error {
	if err := r.SafeDuringInit(); err != nil {
		return err
	}
	call := c.Node().(*ast.CallExpr)
	name := r.Declare(engine.Global{Value: value}, nil, r.NameChoices(kind, nil, nil)...)
	r.ReplaceMoved(call.Pos(), call.Args[1].Pos(), name+"."+method+"(")
	if c.ParentEdgeKind() == edge.ReturnStmt_Results {
		r.Splice(call.End(), call.End(), ", "+r.Builtin("nil", call.Pos()))
		return nil
	}
	check, err := r.DeadErrorCheck(c)
	if err != nil {
		return err
	}
	assign := c.Parent().Node().(*ast.AssignStmt)
	op := assign.Tok.String()
	if id, ok := assign.Lhs[0].(*ast.Ident); ok && (id.Name == "_" || r.Info.Defs[id] == nil) {
		op = "="
	}
	r.Splice(assign.Lhs[0].End(), call.Pos(), " "+op+" ")
	if check != nil {
		r.Remove(check, check)
	}
	return nil
}
