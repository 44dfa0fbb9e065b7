package needless

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/patterns"
	"whet.example/whet/internal/rules/query"
)

var RegexpForSimpleParse = &engine.Rule{
	Name:    "regexp-for-simple-parse",
	Message: "the regexp engine does a job that a little code can do",
	Advice:  "in place of {call}, match the text with strings functions or a short loop",
	Manual: engine.Manual{
		Mechanism: "Package regexp interprets its pattern, one instruction for each character, takes its state from a pool, and allocates " +
			"what it captures. Code for one pattern needs none of that. Where such code would be long, a cheap test can still keep most " +
			"texts from the engine: one for a character that every match has, or for the plainest matches, such as " +
			"an everyday address or version number.",
		Gain:   "47 times faster on a file name and two endings",
		Before: "if imagePattern.MatchString(name) { // `\\.(png|jpg)$`\n\tshow(name)\n}",
		After:  "func matchImage(s string) bool {\n\treturn strings.HasSuffix(s, \".png\") || strings.HasSuffix(s, \".jpg\")\n}",
		RewrittenWhen: "the package compiles the pattern from constants: for a variable, a field, a table or a helper's parameter, at once or on first use. " +
			"The new functions go to matchers.go, and fuzz tests that hold them equal to the regexps go to matchers_test.go. They hand back to " +
			"the regexp if other code has replaced it or -ldflags=-X has changed its pattern, and for long text on which they could take more than linear time. " +
			"Also where one call tries many regexps of which few match, whatever their patterns: the new code reads each pattern once for the " +
			"literal texts that every match has, and skips the regexp for a short text that lacks one.",
		WithheldWhen: []string{
			"the code would be too long for what the call costs, and no cheap test settles most texts",
			"the pattern depends on the system or on a build tag",
			"other code could put in the regexp's place one from CompilePOSIX, which reads the same pattern in another way",
		},
	},
	// No call can take the way back to a regexp that other code has replaced. The steps of a matcher are compared
	// with the regexp when they are planned, and again by their fuzz test.
	IdleBranches: true,
	Find:         findSimplePatterns,
}

// regexpCall is a call of a method that searches a text.
type regexpCall struct {
	query.Cursor
	receiver ast.Expr
	method   string
	args     []ast.Expr
}

func regexpCallAt(f *query.Function, c query.Cursor) (call regexpCall, ok bool) {
	node, ok := c.Node().(*ast.CallExpr)
	if !ok {
		return call, false
	}
	call = regexpCall{Cursor: c, receiver: query.MethodOperand(node), args: node.Args}
	if call.method, ok = strings.CutPrefix(f.Callee(node), "(*regexp.Regexp)."); !ok || !patterns.Handles(call.method) {
		return call, false
	}
	isPlain := call.receiver != nil && f.Info.Types[call.receiver].IsValue() && query.IsRegexp(f.TypeOf(call.receiver))
	if !isPlain || len(call.args) == 0 || query.Is[*types.Tuple](f.TypeOf(call.args[0])) {
		return call, false
	}
	// These methods give the same for a string as for a copy of it.
	operand, from, _ := f.TextConversion(call.args[0])
	if from == query.AsString && len(call.args) == 1 && !strings.Contains(call.method, "String") {
		if call.method == "Match" || strings.HasSuffix(call.method, "Index") {
			call.method = strings.NewReplacer("Find", "FindString", "Match", "MatchString").Replace(call.method)
			call.args = []ast.Expr{operand}
		}
	}
	return call, true
}

// text returns the code for the text that is searched. One with a string type of its own is converted.
func (c regexpCall) text(r *engine.Rewriter) engine.Code {
	text := c.args[0]
	if text == c.Node().(*ast.CallExpr).Args[0] || query.IsPlain(r.TypeOf(text), types.String) {
		return engine.Join(text)
	}
	return engine.Join(r.Builtin("string", text.Pos())+"(", text, ")")
}

// patternSite is a use of a regexp that can be made cheaper.
type patternSite struct {
	*engine.Site
	f    *query.Function
	flow func() *query.PackageFlow
	regexpCall
	// costs are nil if the site was never weighed.
	costs   []evidence.Cost
	targets func() ([]*target, error)
	origins query.RegexpOrigins
}

// target is a regexp that the site uses, with the ways to do its work.
type target struct {
	query.RegexpOrigin
	isUnchanged bool
	matchers    []*patterns.Matcher
}

func findSimplePatterns(f *query.Function) (sites []*engine.Site) {
	// What a matcher leaves to its regexp is what could not be done better.
	if bytes.HasPrefix(f.File.Content, []byte(matchersHeader)) {
		return nil
	}
	flow := sync.OnceValue(func() *query.PackageFlow { return query.NewPackageFlow(f) })
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, ok := regexpCallAt(f, c)
		if !ok {
			continue
		}
		s := &patternSite{f: f, flow: flow, regexpCall: call}
		s.targets = sync.OnceValues(s.findTargets)
		s.Site = &engine.Site{Nodes: []ast.Node{c.Node()}, Mechanism: engine.Calling("regexp.(*Regexp)."), Confirm: s.confirm, Rewrite: s.variant(0)}
		s.Variants = s.prechecks()
		sites = append(sites, s.Site)
	}
	return sites
}

func (s *patternSite) confirm(costs []evidence.Cost) bool {
	s.costs = costs
	targets, err := s.targets()
	s.Advice, s.Rewrite, s.Variants, s.Facts = "", s.variant(0), s.prechecks(), s.facts()
	origins := s.busiest(s.origins.List)
	if len(origins) == 0 {
		return s.confirmTriedInTurn()
	}
	name := s.f.Brief(s.receiver, "the regexp")
	s.Message = fmt.Sprintf("%s runs the regexp engine for a constant pattern: `%s`", name, patterns.Brief(origins[0].Pattern, 60))
	if len(origins) > 1 {
		s.Message = fmt.Sprintf("%s runs the regexp engine for %d constant patterns", name, len(origins))
	}
	if err != nil {
		return true
	}
	variants := 0
	for _, t := range targets {
		variants = max(variants, len(t.matchers))
	}
	for i := 1; i < variants; i++ {
		s.Variants = slices.Insert(s.Variants, i-1, s.variant(i))
	}
	s.Advice = [...]string{
		patterns.Scanner:  "in place of {call}, read the text with a few lines of code that do what the pattern says",
		patterns.Filter:   "first look for what every match must have, and run {call} only if it is there",
		patterns.Shortcut: "accept the plainest matches with a few lines of code, and run {call} only for other text",
	}[targets[0].matchers[0].Kind]
	return true
}

// matchShare returns the share of the counted calls that found a match.
func (s *patternSite) matchShare() (share float64, known bool) {
	call := s.Node().(*ast.CallExpr)
	counts := s.f.CountedCall(call)
	switch result, method := counts.Result(0), query.LastName(s.f.Callee(call)); {
	case result == nil || method == "Split":
		return 0, false
	case strings.HasPrefix(method, "Match"):
		return result.True, true
	case strings.HasPrefix(method, "Replace"):
		return 1 - counts.Unchanged, true
	default:
		return 1 - result.Empty, true
	}
}

func (s *patternSite) facts() []string {
	share, known := s.matchShare()
	if !known {
		return nil
	}
	times := s.f.CountedCall(s.Node().(*ast.CallExpr)).Times()
	return []string{fmt.Sprintf("The regexp runs %s, and finds a match in %s of those calls.", times, values.Percent(share))}
}

// mostTargets is the most regexps for which one site gets code.
const mostTargets = 8

func (s *patternSite) findTargets() (targets []*target, err error) {
	s.origins = s.flow().RegexpsOf(s.receiver)
	if slices.ContainsFunc(s.origins.List, s.isCompiledEachTime) {
		s.origins.List = nil
		return nil, engine.Withhold("the pattern is compiled for each use, which is to be mended first")
	}
	origins := s.busiest(s.origins.List)
	switch {
	case len(origins) == 0:
		return nil, engine.Withhold("the pattern is not a constant")
	case len(origins) > mostTargets:
		return nil, engine.Withhold("it runs %d patterns, and code for them all would be long", len(origins))
	}
	// Any regexp with a target's source passes a test of the source. Unless all are known, that could be one that was changed.
	mayBeLongest := !s.allHaveNames(origins) && !s.allStayAsCompiled()
	for _, origin := range origins {
		t := &target{RegexpOrigin: origin, isUnchanged: s.flow().StaysAsCompiled(origin.Compile)}
		if patterns.Reserved(strings.TrimSuffix(t.Global, "()")) && !s.isDirect(t) {
			t.Global = ""
		}
		req := s.request(origin.Pattern)
		req.MayBeLongest, req.MostLines = mayBeLongest, s.linesWorth(len(origins))
		matchers, why := patterns.Compile(req)
		// With several patterns, the counts are those of all together.
		if len(origins) == 1 {
			matchers = s.helpful(matchers)
		}
		if t.matchers = matchers; len(matchers) > 0 {
			targets = append(targets, t)
		}
		err = cmp.Or(err, why)
	}
	if len(targets) == 0 {
		return nil, cmp.Or(err, engine.Withhold("the code that whet can write would help only on texts that this call seldom gets"))
	}
	return targets, nil
}

// isCompiledEachTime reports whether the function compiles the regexp, and then uses it here only once.
func (s *patternSite) isCompiledEachTime(o query.RegexpOrigin) bool {
	isKept := o.Holder != nil && (o.Holder.IsField() || o.Holder.Kind() == types.PackageVar)
	if isKept || !query.Inside(o.Compile, s.f.Decl) || !query.Inside(o.Compile, query.BodyOf(s.Cursor).Node()) {
		return false
	}
	loops := query.LoopsAround(s.Cursor)
	return len(loops) == 0 || query.Inside(o.Compile, loops[0].Node())
}

// allStayAsCompiled reports whether the site can get only regexps that the package compiles, and that nothing changes.
func (s *patternSite) allStayAsCompiled() bool {
	return s.origins.Complete && !slices.ContainsFunc(s.origins.List, func(o query.RegexpOrigin) bool { return !s.flow().StaysAsCompiled(o.Compile) })
}

// allHaveNames reports whether code can tell the regexps by their identity alone.
func (s *patternSite) allHaveNames(origins []query.RegexpOrigin) bool {
	return !slices.ContainsFunc(origins, func(o query.RegexpOrigin) bool {
		return o.Global == "" || o.IsPresumed || patterns.Reserved(strings.TrimSuffix(o.Global, "()")) || !s.flow().StaysAsCompiled(o.Compile)
	})
}

// busiest returns one origin for each pattern. Of those that callers pass, it keeps the ones whose calls bear the cost.
func (s *patternSite) busiest(origins []query.RegexpOrigin) (kept []query.RegexpOrigin) {
	const leastPart = 0.03
	parts := map[string]float64{}
	for _, o := range origins {
		if o.Passed == nil || s.costs == nil || len(origins) == 1 {
			parts[o.Pattern] = 1
			continue
		}
		position := s.f.Package.Program.Fset.PositionFor(o.Passed.Lparen, false)
		parts[o.Pattern] += engine.PartOfCosts(s.costs, func(c evidence.Cost) bool {
			return slices.ContainsFunc(c.Above, func(frame stack.Frame) bool {
				return frame.Line == position.Line && s.f.Package.Program.Locate(frame).File == position.Filename
			})
		})
	}
	for _, o := range origins {
		if parts[o.Pattern] >= leastPart && !slices.ContainsFunc(kept, func(other query.RegexpOrigin) bool { return other.Pattern == o.Pattern }) {
			kept = append(kept, o)
		}
	}
	if len(kept) > mostTargets && !slices.ContainsFunc(kept, func(o query.RegexpOrigin) bool { return o.Passed == nil }) {
		slices.SortStableFunc(kept, func(a, b query.RegexpOrigin) int { return cmp.Compare(parts[b.Pattern], parts[a.Pattern]) })
		return kept[:mostTargets]
	}
	return kept
}

func (s *patternSite) request(pattern string) patterns.Request {
	req := patterns.Request{Pattern: pattern, Method: s.method}
	if len(s.args) < 2 {
		return req
	}
	second := s.args[1]
	if operand, from, to := s.f.TextConversion(ast.Unparen(second)); from == query.AsString && to == query.AsBytes {
		second = operand
	}
	req.Template, req.HasTemplate = s.f.PortableString(second)
	if limit, ok := s.f.PortableInt(second); ok {
		req.NoLimit = limit < 0
	}
	return req
}

// linesWorth returns how long the code for each of the site's patterns may be, or 0 if the site was never weighed.
func (s *patternSite) linesWorth(targets int) int {
	// A site with a hundredth of the cost may get 30 lines, and one with a twelfth the longest.
	const freeLines, linesForAll = 20, 1000
	if s.costs == nil {
		return 0
	}
	shares := map[int]float64{}
	heaviest := 0.0
	for _, c := range s.costs {
		shares[c.Workload] += c.Share
		heaviest = max(heaviest, shares[c.Workload])
	}
	return freeLines + int(linesForAll*heaviest)/targets
}

// helpful leaves out the matchers that the counted calls would not gain from.
func (s *patternSite) helpful(matchers []*patterns.Matcher) []*patterns.Matcher {
	const rare = 0.1
	matches, counted := s.matchShare()
	text := s.f.CountedCall(s.Node().(*ast.CallExpr)).Arg(0)
	return slices.DeleteFunc(matchers, func(m *patterns.Matcher) bool {
		switch {
		case counted && m.Kind == patterns.Filter:
			return matches > 1-rare
		case counted && m.Kind == patterns.Shortcut && matches < rare:
			return true
		}
		return text != nil && !m.MayRead(text.MedianLen)
	})
}
