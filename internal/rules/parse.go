package rules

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
)

var repeatedParse = &Rule{
	Name:    "repeated-parse",
	Message: "the same text is parsed again and again",
	Advice:  "parse it once, and keep the result",
	Manual: Manual{
		Mechanism: "None of the standard parsers keeps a cache. A sort compares each element about 2×log n times, so a key that is " +
			"parsed in the comparison is parsed that often. URL.Query parses the whole query on each call, time.LoadLocation " +
			"reads a file, and a template costs far more to parse than to execute.",
		Gain:   "20 times faster on a one-line template",
		Before: "func Greet(w io.Writer, name string) error {\n\tt := template.Must(template.New(\"\").Parse(page))\n\treturn t.Execute(w, name)\n}",
		After:  "var greetTemplate = template.Must(template.New(\"\").Parse(page))\n\nfunc Greet(w io.Writer, name string) error {\n\treturn greetTemplate.Execute(w, name)\n}",
		RewrittenWhen: "a constant template that parses is only executed, or a number, a duration or an address is parsed in a loop " +
			"from text that the loop does not change.",
		WithheldWhen: []string{
			"it is in a comparison: the parsed keys have to be stored beside the elements",
			"the text is a setting or a file: the result needs a home, and may have to follow changes",
			"the result is a map or a pointer that its user may change",
		},
	},
	SharesState: true,
	find:        findParses,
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
	parsingKeys = either(parsingText, throughCallees(keyMakers), func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			name := stack.Plain(f.Function)
			return !strings.HasPrefix(name, "fmt.") && isParserName(name[strings.LastIndex(name, ".")+1:])
		})
	})
	comparingSorts = strings.Fields(`sort.Slice sort.SliceStable slices.SortFunc slices.SortStableFunc slices.SortedFunc slices.SortedStableFunc
		golang.org/x/exp/slices.SortFunc golang.org/x/exp/slices.SortStableFunc`)
)

func isParserName(name string) bool {
	return startsWithAny(name, "Parse", "parse", "MustParse", "mustParse")
}

const leastParse = 0.02

func findParses(f *function) []*site {
	var sites []*site
	if signature := f.ownSignature(); f.Decl.Name.Name == "Less" && signature.Recv() != nil && signature.Params().Len() == 2 {
		sites = append(sites, parseInComparison(f.Decl.Body, "the elements of "+f.typeLabel(signature.Recv().Type())))
	}
	var earlier []*ast.CallExpr
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		if f.callTo(call, comparingSorts...) != nil && len(call.Args) == 2 {
			s := parseInComparison(call.Args[1], "the elements of "+shortExpr(call.Args[0]))
			if !is[*ast.FuncLit](call.Args[1]) {
				s.nodes, s.mechanism = []ast.Node{call}, func(beneath []stack.Frame) bool { return enters(f.calleeName(call))(beneath) && parsingKeys(beneath) }
			}
			sites = append(sites, s)
		}
		texts, m := f.parsedBy(call, 0)
		if len(texts) == 0 {
			continue
		}
		if s := f.parseSite(c, texts, earlier); s != nil {
			s.mechanism, s.lifts, sites = m, !startsWithAny(f.callee(call), textParsers...), append(sites, s)
			if strings.Contains(f.callee(call), "html/template") {
				f.addFirstExecution(s, c)
			}
		}
		earlier = append(earlier, call)
	}
	for _, s := range sites {
		s.confirm = cpuAtLeast(leastParse)
	}
	return sites
}

func parseInComparison(n ast.Node, elements string) *site {
	return &site{
		nodes: []ast.Node{n}, mechanism: parsingKeys, lifts: true,
		message: fmt.Sprintf("the keys of %s are worked out from their text again for every comparison", elements),
		advice:  fmt.Sprintf("work out the key of each of %s once, store it beside the element, and sort on that", elements),
		rewrite: refuse("the keys have to be stored beside the elements, which changes their type or the order in which errors show"),
	}
}

// parsedBy returns the inputs that a call parses, itself or in a helper, and how that shows in a profile.
func (f *function) parsedBy(call *ast.CallExpr, depth int) ([]ast.Expr, mechanism) {
	callee := typeutil.StaticCallee(f.info, call)
	if callee == nil || callee.Pkg() == nil {
		return nil, nil
	}
	isText := func(e ast.Expr) bool { return hasInfo(f.typeOf(e), types.IsString) || isBytes(f.typeOf(e)) }
	texts := slices.DeleteFunc(slices.Clone(call.Args), func(e ast.Expr) bool { return !isText(e) })
	switch name := callee.FullName(); {
	case name == "(*net/url.URL).Query" || strings.HasPrefix(name, "(*net/http.Request).Cookie"):
		return []ast.Expr{methodOperand(call)}, enters(callee.Name())
	case startsWithAny(name, textParsers...):
		return texts, enters(callee.Name())
	case isParserName(callee.Name()) && !strings.Contains(callee.Name(), "File") && callee.Signature().Recv() == nil && len(texts) == len(call.Args) && callee.Signature().Results().Len() > 0:
		return texts, enters(callee.Name())
	}
	helper := f.calledBy(call)
	if helper == nil || depth == deepestHelper-1 || len(texts) == 0 {
		return nil, nil
	}
	// A helper counts if all that it parses is its parameters: a profile could not tell one parse in it from another.
	var passed []ast.Expr
	for c := range helper.Cursor.Preorder((*ast.CallExpr)(nil)) {
		inner, _ := helper.parsedBy(c.Node().(*ast.CallExpr), depth+1)
		for _, text := range inner {
			if v := helper.variable(text); v != nil && !slices.ContainsFunc(v.uses, isWrite) && passedFor(call, helper, v.Var) != nil {
				passed = append(passed, passedFor(call, helper, v.Var))
			} else if !helper.isConst(text) {
				return nil, nil
			}
		}
	}
	return passed, func(beneath []stack.Frame) bool { return enters(callee.Name())(beneath) && parsingText(beneath) }
}

func (f *function) parseSite(c cursor, texts []ast.Expr, earlier []*ast.CallExpr) *site {
	call := c.Node().(*ast.CallExpr)
	name, text := f.callee(call), shortExpr(texts[len(texts)-1])
	if i := slices.IndexFunc(texts, func(e ast.Expr) bool { return !f.isConst(e) }); i >= 0 {
		text = shortExpr(texts[i])
	}
	s := &site{nodes: []ast.Node{call}}
	all := func(match func(ast.Expr) bool) bool {
		return !slices.ContainsFunc(texts, func(e ast.Expr) bool { return !match(e) })
	}
	ofRequest := strings.HasPrefix(name, "(*net/")
	loops := f.invariantLoops(c, texts)
	if around := f.workLoops(c); ofRequest && len(around) > 0 && f.root(texts[0]) != nil && !f.followsLoop(texts[0], around[0].Node()) && !f.endsLoop(c, around[0]) {
		loops = around[:1]
	}
	switch twin := f.parsedBefore(c, texts, earlier); {
	case strings.HasSuffix(f.File.Path, "_test.go"):
		return nil
	case strings.HasSuffix(name, "template.Template).Parse") && f.isConst(texts[0]) && !f.runsOnce(c):
		s.message, s.advice = "a constant template is parsed on every call", "parse it once, at package level; a parsed template can be executed by many goroutines"
		s.rewrite = func(r *rewriter) error { return r.hoistTemplate(c) }
	case len(loops) > 0:
		s.message = fmt.Sprintf("%s is parsed again on every turn of the loop", text)
		s.advice = fmt.Sprintf("parse %s once, before the loop, and use the result", text)
		s.rewrite = func(r *rewriter) error { return r.moveBeforeLoop(c, loops) }
	case !f.runsOnce(c) && !ofRequest && all(func(e ast.Expr) bool { return f.settled(e, true) }):
		s.message = fmt.Sprintf("%s does not change, and is parsed again on every call", text)
		s.advice = fmt.Sprintf("parse %s once, where it is set or through sync.OnceValues, and keep the result", text)
		s.rewrite = refuse("the result needs a home that outlives the call, and its users must not change it")
	case name == "time.LoadLocation" && !f.runsOnce(c):
		s.message = "time.LoadLocation reads and parses a zone's file on every call"
		s.advice = fmt.Sprintf("keep the locations in a sync.Map, by %s", text)
		s.rewrite = refuse("the zone differs from call to call, so it takes a cache")
	case twin != nil:
		s.nodes = append(s.nodes, twin)
		s.message = fmt.Sprintf("%s is parsed more than once in one call, first on line %d", text, f.File.Line(twin.Pos()))
		s.advice = fmt.Sprintf("keep the result of %s in a variable, and use that each time", shortExpr(twin))
		s.rewrite = refuse("each call returns a value of its own, and code between them may change the text")
	case f.parsedPerOuterTurn(c, texts):
		s.message = fmt.Sprintf("each %s is parsed again on every turn of the outer loop", text)
		s.advice = fmt.Sprintf("parse each %s once, into a slice, before the outer loop", text)
		s.rewrite = refuse("the results need a slice of their own, and errors would show in another order")
	default:
		return nil
	}
	return s
}

// parsedBefore returns a call that has parsed the same texts whenever the one at c runs, or nil.
func (f *function) parsedBefore(c cursor, texts []ast.Expr, earlier []*ast.CallExpr) *ast.CallExpr {
	call := c.Node().(*ast.CallExpr)
	for _, first := range earlier {
		if types.ExprString(first) != types.ExprString(call) {
			continue
		}
		block := f.cursorOf(first)
		for !inList(block) {
			block = block.Parent()
		}
		changes := func(e ast.Expr) bool {
			return f.hasCallOrReceive(e) || f.readsVar(e, func(v *types.Var) bool { return v.Pos() > first.Pos() && declaredIn(v, f.Decl) }) ||
				slices.ContainsFunc(f.assignedIn(block.Parent().Node()), func(target ast.Expr) bool {
					return target.Pos() > first.Pos() && f.readsVar(e, func(v *types.Var) bool { return v == f.startOf(target) })
				})
		}
		// A field may be a parser's current token, which any call moves on.
		local := strings.HasPrefix(f.callee(call), "(*net/") || !slices.ContainsFunc(texts, func(e ast.Expr) bool { return !f.isConst(e) && f.variable(e) == nil })
		if local && inside(call, block.Parent().Node()) && !slices.ContainsFunc(texts, changes) {
			return first
		}
	}
	return nil
}

// parsedPerOuterTurn reports whether the texts are elements of a list that an outer loop goes through again and again.
func (f *function) parsedPerOuterTurn(c cursor, texts []ast.Expr) bool {
	loops := f.workLoops(c)
	if len(loops) < 2 || f.endsLoop(c, loops[0]) {
		return false
	}
	inner, ok := loops[0].Node().(*ast.RangeStmt)
	return ok && inner.Value != nil && f.sameEachTurn(inner.X, loops[1]) &&
		!slices.ContainsFunc(texts, func(e ast.Expr) bool { return !f.isConst(e) && (f.root(e) == nil || f.root(e) != f.root(inner.Value)) })
}

// addFirstExecution gives a site the escaping that html/template puts off until a template is first executed.
func (f *function) addFirstExecution(s *site, c cursor) {
	if f.callTo(c.Parent().Node(), "html/template.Must") != nil {
		c = c.Parent()
	}
	if v := f.holder(c); v != nil {
		s.nodes = append(s.nodes, f.linesThatUse(v)...)
	}
	s.mechanism = either(s.mechanism, through("html/template.escapeTemplate"))
}

var templateKind = hoistKind{noun: "template", suffix: "Template"}

// templateBuiltins are the functions that every template can call.
var templateBuiltins = strings.Fields("and call html index slice js len not or print printf println urlquery eq ge gt le lt ne")

func (r *rewriter) hoistTemplate(c cursor) error {
	call := c.Node().(*ast.CallExpr)
	fresh := r.callTo(methodOperand(call), "text/template.New", "html/template.New")
	if fresh == nil || !r.isConst(fresh.Args[0]) || has(call, r.isLocal) {
		return withhold("the template has functions, options or a parent, or is made from names that are declared in the function")
	}
	name, _ := r.constString(fresh.Args[0])
	text, _ := r.constString(call.Args[0])
	builtins := map[string]any{}
	for _, builtin := range templateBuiltins {
		builtins[builtin] = true
	}
	if _, err := parse.Parse(name, text, "", "", builtins); err != nil {
		return withhold("the template does not parse (%v), and at package level that would stop the program at start-up", err)
	}
	var err error
	if must := c.Parent(); c.ParentEdgeKind() == edge.CallExpr_Args && r.callTo(must.Node(), "text/template.Must", "html/template.Must") != nil {
		err = r.hoist(templateKind, must, r.text(must.Node()), nil)
	} else {
		var check ast.Node
		if check, err = r.deadErrorCheck(c); err == nil {
			err = r.hoist(templateKind, c, strings.TrimSuffix(r.text(fresh.Fun), "New")+"Must("+r.text(call)+")", check)
		}
	}
	if err != nil {
		return err
	}
	return r.done("parse constant templates once")
}

func throughCallees(names []string) mechanism {
	prefixes := make([]string, len(names))
	for i, name := range names {
		prefixes[i] = frameName(name)
	}
	return through(prefixes...)
}
