package repeated

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"text/template/parse"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/remember"
)

var RepeatedParse = &engine.Rule{
	Name:    "repeated-parse",
	Message: "the same text is parsed again and again",
	Advice:  "run {call} once, and keep the result",
	Manual: engine.Manual{
		Mechanism: "None of the standard parsers keeps a cache. A sort compares each element about 2×log n times, so a key that is " +
			"parsed in the comparison is parsed that often. URL.Query parses the whole query on each call, time.LoadLocation " +
			"reads a file, and a template costs far more to parse than to execute.",
		Gain:   "20 times faster on a one-line template",
		Before: "func Greet(w io.Writer, name string) error {\n\tt := template.Must(template.New(\"\").Parse(page))\n\treturn t.Execute(w, name)\n}",
		After:  "var greetTemplate = template.Must(template.New(\"\").Parse(page))\n\nfunc Greet(w io.Writer, name string) error {\n\treturn greetTemplate.Execute(w, name)\n}",
		RewrittenWhen: "a constant template that parses is only executed, or a number, a duration or an address is parsed in a loop " +
			"from text that the loop does not change. A setting or a template that is given at run time is parsed through a cache, " +
			"as `whet explain repeated-computation` describes.",
		WithheldWhen: []string{
			"it is in a comparison: the parsed keys have to be stored beside the elements",
			"it reads a file or time.Local, as time.LoadLocation and time.Parse do: the result may have to follow changes",
			"the result is a map or a pointer that its user may change",
		},
	},
	SharesState:  true,
	IdleBranches: true,
	Find:         findParses,
	LeastShare:   leastParse,
}

// textParsers are the starts of the names of the standard functions that parse their arguments.
var textParsers = strings.Fields(`strconv.Atoi strconv.Parse time.Parse time.LoadLocation net/url.Parse (*net/url.URL).Query net.Parse net/netip.Parse net/netip.MustParse
	mime.ParseMediaType net/mail.Parse crypto/x509.Parse crypto/tls.X509KeyPair encoding/pem.Decode encoding/json.Unmarshal fmt.Sscan
	text/template.Parse html/template.Parse (*text/template.Template).Parse (*html/template.Template).Parse
	(*net/http.Request).Cookie`)

// keyMakers cut or fold a text, which in a comparison is as good as parsing it.
var keyMakers = strings.Fields(`strings.Split strings.Fields strings.ToLower strings.ToUpper (*regexp.Regexp).Find`)

var (
	parsingText = throughCallees(textParsers)
	parsingKeys = engine.Either(parsingText, throughCallees(keyMakers), func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			name := stack.Plain(f.Function)
			return !strings.HasPrefix(name, "fmt.") && isParserName(name[strings.LastIndex(name, ".")+1:])
		})
	})
	comparingSorts = strings.Fields(`sort.Slice sort.SliceStable slices.SortFunc slices.SortStableFunc slices.SortedFunc slices.SortedStableFunc
		golang.org/x/exp/slices.SortFunc golang.org/x/exp/slices.SortStableFunc`)
)

func isParserName(name string) bool {
	return query.StartsWithAny(name, "Parse", "parse", "MustParse", "mustParse")
}

const leastParse = 0.02

func findParses(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	if signature := f.OwnSignature(); f.Decl.Name.Name == "Less" && signature.Recv() != nil && signature.Params().Len() == 2 {
		sites = append(sites, parseInComparison(f.Decl.Body, "the elements of "+f.TypeLabel(signature.Recv().Type())))
	}
	var earlier []*ast.CallExpr
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		if f.CallTo(call, comparingSorts...) != nil && len(call.Args) == 2 {
			s := parseInComparison(call.Args[1], "the elements of "+query.ShortExpr(call.Args[0]))
			if !query.Is[*ast.FuncLit](call.Args[1]) {
				s.Nodes, s.Mechanism = []ast.Node{call}, func(beneath []stack.Frame) bool {
					return engine.Enters(f.CalleeName(call))(beneath) && parsingKeys(beneath)
				}
			}
			sites = append(sites, s)
		}
		texts, m := parsedBy(f, call, 0)
		if len(texts) == 0 {
			continue
		}
		if s := parseSite(f, c, texts, earlier); s != nil {
			s.Mechanism, s.Lifts, sites = m, !query.StartsWithAny(f.Callee(call), textParsers...), append(sites, s)
			if strings.Contains(f.Callee(call), "html/template") {
				addFirstExecution(f, s, c)
			}
		}
		earlier = append(earlier, call)
	}
	for _, s := range sites {
		s.Confirm = engine.CpuAtLeast(leastParse)
	}
	return sites
}

func parseInComparison(n ast.Node, elements string) *engine.Site {
	return &engine.Site{
		Nodes: []ast.Node{n}, Mechanism: parsingKeys, Lifts: true,
		Message: fmt.Sprintf("the keys of %s are worked out from their text again for every comparison", elements),
		Advice:  fmt.Sprintf("work out the key of each of %s once, store it beside the element, and sort on that", elements),
		Rewrite: engine.Refuse("the keys have to be stored beside the elements, which changes their type or the order in which errors show"),
	}
}

// parsedBy returns the inputs that a call parses, itself or in a helper, and how that shows in a profile.
func parsedBy(f *query.Function, call *ast.CallExpr, depth int) ([]ast.Expr, engine.Mechanism) {
	callee := typeutil.StaticCallee(f.Info, call)
	if callee == nil || callee.Pkg() == nil {
		return nil, nil
	}
	isText := func(e ast.Expr) bool { return query.HasInfo(f.TypeOf(e), types.IsString) || query.IsBytes(f.TypeOf(e)) }
	texts := slices.DeleteFunc(slices.Clone(call.Args), func(e ast.Expr) bool { return !isText(e) })
	switch name := callee.FullName(); {
	case name == "(*net/url.URL).Query" || strings.HasPrefix(name, "(*net/http.Request).Cookie"):
		return []ast.Expr{query.MethodOperand(call)}, engine.Enters(callee.Name())
	case query.StartsWithAny(name, textParsers...):
		return texts, engine.Enters(callee.Name())
	case isParserName(callee.Name()) && !strings.Contains(callee.Name(), "File") && callee.Signature().Recv() == nil &&
		len(texts) == len(call.Args) && callee.Signature().Results().Len() > 0:
		return texts, engine.Enters(callee.Name())
	}
	helper := f.CalledBy(call)
	if helper == nil || depth == query.DeepestHelper-1 || len(texts) == 0 {
		return nil, nil
	}
	// A helper counts if all that it parses is its parameters: a profile could not tell one parse in it from another.
	var passed []ast.Expr
	for c := range helper.Cursor.Preorder((*ast.CallExpr)(nil)) {
		inner, _ := parsedBy(helper, c.Node().(*ast.CallExpr), depth+1)
		for _, text := range inner {
			if v := helper.Variable(text); v != nil && !slices.ContainsFunc(v.Uses, query.IsWrite) &&
				query.PassedFor(call, helper, v.Var) != nil {
				passed = append(passed, query.PassedFor(call, helper, v.Var))
			} else if !helper.IsConst(text) {
				return nil, nil
			}
		}
	}
	return passed, func(beneath []stack.Frame) bool { return engine.Enters(callee.Name())(beneath) && parsingText(beneath) }
}

func parseSite(f *query.Function, c query.Cursor, texts []ast.Expr, earlier []*ast.CallExpr) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	name, text := f.Callee(call), query.ShortExpr(texts[len(texts)-1])
	if i := slices.IndexFunc(texts, func(e ast.Expr) bool { return !f.IsConst(e) }); i >= 0 {
		text = query.ShortExpr(texts[i])
	}
	s := &engine.Site{Nodes: []ast.Node{call}}
	all := func(match func(ast.Expr) bool) bool {
		return !slices.ContainsFunc(texts, func(e ast.Expr) bool { return !match(e) })
	}
	ofRequest := strings.HasPrefix(name, "(*net/")
	loops := guess.InvariantLoops(f, c, texts)
	if around := f.WorkLoops(c); ofRequest && len(around) > 0 && f.Root(texts[0]) != nil &&
		!f.FollowsLoop(texts[0], around[0].Node()) && !f.EndsLoop(c, around[0]) {
		loops = around[:1]
	}
	switch twin := parsedBefore(f, c, texts, earlier); {
	case strings.HasSuffix(f.File.Path, "_test.go"):
		return nil
	case strings.HasSuffix(name, "template.Template).Parse") && f.IsConst(texts[0]) && !guess.RunsOnce(f, c):
		s.Message, s.Advice = "a constant template is parsed on every call", "move {call} to a package-level variable; a parsed template can be executed by many goroutines"
		s.Rewrite = func(r *engine.Rewriter) error { return hoistTemplate(r, c) }
	case len(loops) > 0:
		s.Message = fmt.Sprintf("%s is parsed again on every turn of the loop", text)
		s.Advice = fmt.Sprintf("parse %s once, before the loop, and use the result", text)
		remember.MendOtherwise(f, c, s, func(r *engine.Rewriter) error { return r.MoveBeforeLoop(c, loops) })
	case !guess.RunsOnce(f, c) && !ofRequest && all(func(e ast.Expr) bool { return guess.Settled(f, e, true) }):
		s.Message = fmt.Sprintf("%s does not change, and is parsed again on every call", text)
		s.Advice = fmt.Sprintf("parse %s once, where it is set or through sync.OnceValues, and keep the result", text)
		remember.Mend(f, withMust(f, c), s)
	case strings.HasSuffix(name, "template.Template).Parse") && !guess.RunsOnce(f, c) && !guess.FromInput(f, texts[0]):
		s.Message = fmt.Sprintf("the template %s is parsed on every call", text)
		s.Advice = fmt.Sprintf("parse %s where it is set and keep the result, or cache parsed templates in a bounded map", text)
		remember.Mend(f, withMust(f, c), s)
	case name == "time.LoadLocation" && !guess.RunsOnce(f, c):
		s.Message = "time.LoadLocation reads and parses a zone's file on every call"
		s.Advice = fmt.Sprintf("keep the locations in a sync.Map, by %s", text)
		s.Rewrite = engine.Refuse("the zone differs from call to call, so the fix needs a cache")
	case twin != nil:
		s.Nodes = append(s.Nodes, twin)
		s.Message = fmt.Sprintf("%s is parsed more than once in one call, first on line %d", text, f.File.Line(twin.Pos()))
		s.Advice = fmt.Sprintf("keep the result of %s in a variable, and use that each time", query.ShortExpr(twin))
		s.Rewrite = engine.Refuse("each call returns a value of its own, and code between them may change the text")
	case parsedPerOuterTurn(f, c, texts):
		s.Message = fmt.Sprintf("each %s is parsed again on every turn of the outer loop", text)
		s.Advice = fmt.Sprintf("parse each %s once, into a slice, before the outer loop", text)
		s.Rewrite = engine.Refuse("the results need a slice of their own, and errors would show in another order")
	default:
		return nil
	}
	return s
}

// withMust returns the call of template.Must around a parse, or else the parse.
func withMust(f *query.Function, c query.Cursor) query.Cursor {
	if f.ArgumentOf(c, "text/template.Must", "html/template.Must") != nil {
		return c.Parent()
	}
	return c
}

// parsedBefore returns a call that has parsed the same texts whenever the one at c runs, or nil.
func parsedBefore(f *query.Function, c query.Cursor, texts []ast.Expr, earlier []*ast.CallExpr) *ast.CallExpr {
	call := c.Node().(*ast.CallExpr)
	for _, first := range earlier {
		if types.ExprString(first) != types.ExprString(call) {
			continue
		}
		block := f.CursorOf(first)
		for !query.InList(block) {
			block = block.Parent()
		}
		changes := func(e ast.Expr) bool {
			return f.HasCallOrReceive(e) ||
				f.ReadsVar(e, func(v *types.Var) bool { return v.Pos() > first.Pos() && query.DeclaredIn(v, f.Decl) }) ||
				slices.ContainsFunc(f.AssignedIn(block.Parent().Node()), func(target ast.Expr) bool {
					return target.Pos() > first.Pos() && f.ReadsVar(e, func(v *types.Var) bool { return v == f.StartOf(target) })
				})
		}
		// A field may be a parser's current token, which any call moves on.
		local := strings.HasPrefix(f.Callee(call), "(*net/") ||
			!slices.ContainsFunc(texts, func(e ast.Expr) bool { return !f.IsConst(e) && f.Variable(e) == nil })
		if local && query.Inside(call, block.Parent().Node()) && !slices.ContainsFunc(texts, changes) {
			return first
		}
	}
	return nil
}

// parsedPerOuterTurn reports whether the texts are elements of a list that an outer loop goes through again and again.
func parsedPerOuterTurn(f *query.Function, c query.Cursor, texts []ast.Expr) bool {
	loops := f.WorkLoops(c)
	if len(loops) < 2 || f.EndsLoop(c, loops[0]) {
		return false
	}
	inner, ok := loops[0].Node().(*ast.RangeStmt)
	return ok && inner.Value != nil && guess.SameEachTurn(f, inner.X, loops[1]) &&
		!slices.ContainsFunc(texts, func(e ast.Expr) bool {
			return !f.IsConst(e) && (f.Root(e) == nil || f.Root(e) != f.Root(inner.Value))
		})
}

// addFirstExecution gives a site the escaping that html/template puts off until a template is first executed.
func addFirstExecution(f *query.Function, s *engine.Site, c query.Cursor) {
	if f.CallTo(c.Parent().Node(), "html/template.Must") != nil {
		c = c.Parent()
	}
	if v := f.Holder(c); v != nil {
		s.Nodes = append(s.Nodes, engine.LinesThatUse(f, v)...)
	}
	s.Mechanism = engine.Either(s.Mechanism, engine.Through("html/template.escapeTemplate"))
}

var templateKind = engine.HoistKind{Noun: "template", Suffix: "Template"}

// templateBuiltins are the functions that every template can call.
var templateBuiltins = strings.Fields("and call html index slice js len not or print printf println urlquery eq ge gt le lt ne")

func hoistTemplate(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	fresh := r.CallTo(query.MethodOperand(call), "text/template.New", "html/template.New")
	if fresh == nil || !r.IsConst(fresh.Args[0]) || query.Has(call, r.IsLocal) {
		return engine.Withhold("the template has functions, options or a parent, or is made from names that are declared in the function")
	}
	name, _ := r.ConstString(fresh.Args[0])
	text, isPortable := r.PortableString(call.Args[0])
	if !isPortable {
		return engine.Withhold("the template's text is not a constant that is the same in every build")
	}
	builtins := map[string]any{}
	for _, builtin := range templateBuiltins {
		builtins[builtin] = true
	}
	if _, err := parse.Parse(name, text, "", "", builtins); err != nil {
		return engine.Withhold("the template does not parse (%v), and at package level that would stop the program at start-up", err)
	}
	var err error
	if must := c.Parent(); c.ParentEdgeKind() == edge.CallExpr_Args &&
		r.CallTo(must.Node(), "text/template.Must", "html/template.Must") != nil {
		err = r.Hoist(templateKind, must, r.Text(must.Node()), nil)
	} else {
		var check ast.Node
		if check, err = r.DeadErrorCheck(c); err == nil {
			err = r.Hoist(templateKind, c, strings.TrimSuffix(r.Text(fresh.Fun), "New")+"Must("+r.Text(call)+")", check)
		}
	}
	if err != nil {
		return err
	}
	return r.Done("parse constant templates once")
}

func throughCallees(names []string) engine.Mechanism {
	prefixes := make([]string, len(names))
	for i, name := range names {
		prefixes[i] = engine.FrameName(name)
	}
	return engine.Through(prefixes...)
}
