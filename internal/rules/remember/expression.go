package remember

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds the calls and the concatenations that only compute from a few plain values.

// ownedCalls are the starts of the names of the functions that have a rule of their own, which asks for Mend.
var ownedCalls = strings.Fields(`regexp.Compile regexp.MustCompile regexp.Match strings.NewReplacer text/template.Must html/template.Must
	(*text/template.Template).Parse (*html/template.Template).Parse`)

func expressionSites(f *query.Function, byType bool) (sites []*engine.Site) {
	f.Cursor.Inspect([]ast.Node{(*ast.CallExpr)(nil), (*ast.BinaryExpr)(nil)}, func(c query.Cursor) bool {
		e := c.Node().(ast.Expr)
		if call, ok := e.(*ast.CallExpr); ok && query.StartsWithAny(f.Callee(call), ownedCalls...) {
			return false
		}
		switch {
		case usesType(f, e) != byType:
		case isCandidate(f, c):
			sites = append(sites, expressionSite(f, c))
		case query.Is[*ast.CallExpr](e):
			if s := callSite(f, c); s != nil {
				sites = append(sites, s)
			}
		}
		return true
	})
	return sites
}

// isCandidate goes by syntax alone.
func isCandidate(f *query.Function, c query.Cursor) bool {
	e := c.Node().(ast.Expr)
	if parent, ok := c.UnparenEnclosing().Parent().Node().(*ast.BinaryExpr); ok && query.Is[*ast.BinaryExpr](e) && isConcatenation(f, parent) {
		return false
	}
	// A look-up by two texts takes as long as reading one tag does.
	if call := f.CallTo(e, "(reflect.StructTag).Get", "(reflect.StructTag).Lookup"); call != nil && !f.IsConst(call.Args[0]) {
		return false
	}
	if !isRepeated(f, c) {
		return false
	}
	_, ok := (&splitter{Function: f, isLoose: true}).operands(e)
	return ok
}

// isRepeated reports whether an expression is work whose value is used, in code that runs more than once.
func isRepeated(f *query.Function, c query.Cursor) bool {
	return !query.IsPostponed(c) && c.ParentEdgeKind() != edge.ExprStmt_X && !guess.RunsOnce(f, c) && isWork(f, c.Node(), 0)
}

func expressionSite(f *query.Function, c query.Cursor) *engine.Site {
	e := c.Node().(ast.Expr)
	s := &engine.Site{Nodes: []ast.Node{e}, Mechanism: engine.Calling("runtime.concatstring"), Allocates: isConcatenation(f, e)}
	call, isCall := e.(*ast.CallExpr)
	if isCall {
		s.Mechanism = engine.Enters(query.LastName(f.Callee(call)))
		if takesInConcatenation(f, call) {
			s.Mechanism, s.Allocates = engine.Either(s.Mechanism, engine.Calling("runtime.concatstring")), true
		}
		s.Lifts = !query.StartsWithAny(f.Callee(call), "(reflect.") && !isLibraryCall(f, call)
	}
	onlyIf(f, s, func() bool {
		w, err := check(f, c)
		isPlainFault := func() bool { return isCall && ((s.Lifts && repeatsPlainly(f, call)) || repeatsForSettings(f, call, w)) }
		if err != nil && !isPlainFault() {
			return false
		}
		s.Yields = err != nil // there is no rewrite here, and there may be one in the callee
		describe(s, query.ShortExpr(e), w.keys)
		return !isCovered(f, c)
	})
	mend(f, c, s, func() bool { return isCovered(f, c) })
	return s
}

// takesInConcatenation reports whether an argument of a call is a concatenation that a cache would save along with the call.
func takesInConcatenation(f *query.Function, call *ast.CallExpr) bool {
	joins := func(e ast.Expr) bool { return isConcatenation(f, e) && !f.IsConst(e) }
	if !slices.ContainsFunc(call.Args, joins) {
		return false
	}
	inputs, ok := (&splitter{Function: f}).operands(call)
	return ok && !slices.ContainsFunc(inputs, joins)
}

func isLibraryCall(f *query.Function, call *ast.CallExpr) bool {
	name := strings.TrimLeft(f.Callee(call), "(*")
	meta := f.Package.Program.Graph.Package(name[:max(0, strings.LastIndexByte(strings.Split(name, ")")[0], '.'))])
	return meta != nil && meta.Standard
}

// repeatsPlainly reports whether the counts alone show the fault: within one operation, most calls repeat an earlier one.
func repeatsPlainly(f *query.Function, call *ast.CallExpr) bool {
	counts := f.CountedCall(call)
	return counts != nil && counts.Repeated >= 0.8 && guess.OnlyComputes(f, call) && f.CodeOf(call).LacksSeen(effects.Varies) == nil
}

// repeatsForSettings reports whether a call only computes from types and settings, which were counted to repeat. That is
// a fault even if no rewrite is safe, as when a caller could change the syntax tree that a parser returns.
func repeatsForSettings(f *query.Function, call *ast.CallExpr, w work) bool {
	isOpen := func(k key) bool { return k.origin != guess.Setting }
	// A call with only flags and kinds for inputs is a constructor, and its caller wants a new object.
	isParsed := func(k key) bool { return query.IsReflectType(k.typ) || query.HasInfo(k.typ, types.IsString) }
	if slices.ContainsFunc(w.keys, isOpen) || !slices.ContainsFunc(w.keys, isParsed) || hasCache(f) || checkKeys(w.keys, w.counts) != nil {
		return false
	}
	if callee := f.CalledBy(call); (callee != nil && hasCache(callee)) || query.StartsWithAny(query.LowerFirst(f.CalleeName(call)), "new", "make") {
		return false
	}
	return w.counts.Call != nil && w.counts.fitsStore() == nil && guess.Repeatable(f, call) && f.CodeOf(call).LacksSeen(effects.Unknown) == nil
}

// isCovered reports whether code around this expression, or its callee itself, can be remembered in its place.
func isCovered(f *query.Function, c query.Cursor) bool {
	for outer := c.Parent(); query.Is[ast.Expr](outer.Node()); outer = outer.Parent() {
		if !isCandidate(f, outer) {
			continue
		}
		w, err := check(f, outer)
		if err == nil && !slices.ContainsFunc(w.Inputs, func(input ast.Expr) bool { return query.Inside(c.Node(), input) }) {
			return true
		}
	}
	covers := func(steps *engine.Steps) bool {
		return steps.Stmts[0].Pos() <= c.Node().Pos() && c.Node().End() <= end(steps)
	}
	if isInRememberedRest(f, c.Node().End()) || isInRememberedSearch(f, c.Node()) || slices.ContainsFunc(rememberedSteps(f, stepsOf(f)), covers) {
		return true
	}
	callee := f.CalledBy(c.Node().(ast.Expr))
	return callee != nil && !hasCache(callee) && firstRemembered(callee, restsOf(callee)) != nil
}

// Mend gives a site the rewrites that remember the expression at c, or the reasons that they cannot.
func Mend(f *query.Function, c query.Cursor, s *engine.Site) {
	mend(f, c, s, func() bool { return false })
}

func mend(f *query.Function, c query.Cursor, s *engine.Site, isCovered func() bool) {
	rewrite := func(inOwner bool) func(*engine.Rewriter) error {
		return func(r *engine.Rewriter) error {
			w, err := split(f, c)
			if err != nil {
				return err
			}
			if isCovered() {
				return errCovered
			}
			if !inOwner {
				err = w.counts.fitsStore()
			} else if w.Owner = ownerOf(f, w.Inputs); w.Owner == nil {
				err = engine.Withhold("no input is a field of an object that could hold the result")
			}
			if err != nil && !w.isTable() {
				return err
			}
			if call, ok := w.Expr.(*ast.CallExpr); ok && isMatch(f, call) {
				return r.RememberMatch(call, w.Owner)
			}
			return r.Remember(w.Computation)
		}
	}
	s.Rewrite = rewrite(false)
	if query.Has(c.Node(), func(n ast.Node) bool { return holderOfField(f, n) != nil }) {
		s.Variants = append(s.Variants, rewrite(true))
	}
}

// MendOtherwise is Mend for a site that has a simpler rewrite, which comes first.
func MendOtherwise(f *query.Function, c query.Cursor, s *engine.Site, first func(*engine.Rewriter) error) {
	Mend(f, c, s)
	s.Rewrite, s.Variants = first, append([]func(*engine.Rewriter) error{s.Rewrite}, s.Variants...)
}

func isMatch(f *query.Function, call *ast.CallExpr) bool {
	return strings.HasPrefix(f.Callee(call), "regexp.Match")
}

// holderOfField returns x, if n is x.field, the field is a text, and x points to one of the package's own structs.
func holderOfField(f *query.Function, n ast.Node) ast.Expr {
	field, ok := n.(*ast.SelectorExpr)
	if !ok || f.Info.Selections[field] == nil || !query.HasInfo(f.TypeOf(field), types.IsString) || !f.IsNamePath(field.X) {
		return nil
	}
	if v := f.NamedBy(field); v == nil || v.Pkg() != f.Package.Types || !query.Is[*types.Pointer](f.TypeOf(field.X)) {
		return nil
	}
	return field.X
}

// ownerOf returns the object whose fields are all the inputs, apart from types and flags, or nil.
func ownerOf(f *query.Function, inputs []ast.Expr) (owner ast.Expr) {
	for _, input := range inputs {
		holder := holderOfField(f, ast.Unparen(input))
		switch {
		case holder != nil && (owner == nil || f.Same(owner, holder)):
			owner = holder
		case !guess.HasFewValues(f.TypeOf(input)) || f.HasCallOrReceive(input):
			return nil
		}
	}
	return owner
}

// work is an expression that is split into its inputs and the computation on them.
type work struct {
	engine.Computation
	keys   []key
	counts repetition
}

func (w work) isTable() bool { return w.Owner == nil && len(w.keys) == 1 && isCharacter(w.keys[0].typ) }

// check returns the reason, if there is one, that the expression at c is not to be remembered.
func check(f *query.Function, c query.Cursor) (work, error) {
	w, err := split(f, c)
	if err == nil && !w.isTable() && ownerOf(f, w.Inputs) == nil {
		err = w.counts.fitsStore()
	}
	if err == nil {
		err = engine.CanRemember(f, w.Computation)
	}
	return w, err
}

// split takes as much as it can into the computation, so that a hit saves the most.
func split(f *query.Function, c query.Cursor) (w work, err error) {
	e := c.Node().(ast.Expr)
	w.Expr, w.Name, w.IsPattern = e, nameOf(f, c), usesRegexp(f, e)
	call, isCall := e.(*ast.CallExpr)
	var ok bool
	if isCall && isMatch(f, call) {
		w.Inputs = call.Args[:1]
	} else if w.Inputs, ok = (&splitter{Function: f}).operands(e); !ok {
		return w, engine.Withhold("its inputs are not all texts, numbers, flags and types, so they cannot be the key of a cache")
	}
	for i, input := range w.Inputs {
		if !f.IsConst(input) && !slices.ContainsFunc(w.Inputs[:i], func(earlier ast.Expr) bool { return f.Same(earlier, input) }) {
			w.keys = append(w.keys, key{query.ShortExpr(input), f.TypeOf(input), guess.OriginOf(f, input), func() bool { return guess.IsWord(f, input) }})
		}
	}
	w.counts = countsOf(f, e, w.Inputs)
	if !isCall && guess.BecomesPattern(f, e) {
		w.Name, w.IsPattern = "pattern", true
	}
	if hasCache(f) {
		return w, engine.Withhold("the function has a cache already, and these are its misses")
	}
	return w, checkKeys(w.keys, w.counts)
}

// countsOf returns the counts that say most about an expression's inputs.
func countsOf(f *query.Function, e ast.Expr, inputs []ast.Expr) repetition {
	// What a closure does with an input is counted for each call of the closure, and says nothing of the expression.
	if len(inputs) == 1 && query.BodyOf(f.CursorOf(inputs[0])) == query.BodyOf(f.CursorOf(e)) {
		at := f.CursorOf(inputs[0])
		if at.ParentEdgeKind() == edge.CallExpr_Args && !isVariadic(f, at.Parent().Node().(*ast.CallExpr)) {
			counted := f.CountedCall(at.Parent().Node().(*ast.CallExpr))
			return ofKey(counted, counted.Arg(at.ParentEdgeIndex()))
		}
		if getter, ok := inputs[0].(*ast.CallExpr); ok {
			return ofKey(f.CountedCall(getter), f.CountedCall(getter).Result(0))
		}
	}
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return repetition{}
	}
	// Pointers are counted by address, so those that the expression makes itself never repeat.
	return repetition{Call: f.CountedCall(call), isExact: !slices.ContainsFunc(f.InputsOf(call), func(part ast.Expr) bool {
		return !query.IsKeyType(f.TypeOf(part)) && f.HasCallOrReceive(part)
	})}
}

func isVariadic(f *query.Function, call *ast.CallExpr) bool {
	signature, ok := f.TypeOf(call.Fun).(*types.Signature)
	return ok && signature.Variadic()
}

func usesRegexp(f *query.Function, n ast.Node) bool {
	return query.Has(n, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && query.StartsWithAny(f.Callee(call), "regexp.Compile", "regexp.MustCompile", "regexp.Match", "(*text/template.", "(*html/template.")
	})
}

// nameOf names a computation after what it calls, or after the variable that takes it.
func nameOf(f *query.Function, c query.Cursor) string {
	name := "text"
	if v := f.Holder(c); v != nil && len(v.Name()) > 2 {
		name = v.Name()
	}
	call, ok := c.Node().(*ast.CallExpr)
	if !ok {
		return query.LowerFirst(name)
	}
	switch callee := f.Callee(call); {
	case strings.Contains(callee, "/template."):
		return "template"
	case callee == "strings.NewReplacer":
		return "replacer"
	case strings.HasPrefix(callee, "(reflect.StructTag)"):
		return "tag"
	case c.ParentEdgeKind() == edge.ReturnStmt_Results && isLibraryCall(f, call) && !strings.HasPrefix(callee, "regexp.") && takesInConcatenation(f, call):
		name = f.Decl.Name.Name // the library's name would hide the rest of the work
	case name == "text" || !isLibraryCall(f, call) || strings.HasPrefix(callee, "regexp."):
		name = cmp.Or(query.LastName(callee), name)
	}
	return query.LowerFirst(name)
}

// splitter finds the inputs of an expression.
type splitter struct {
	*query.Function
	// isLoose is set to go by types alone, and take the first input that fits.
	isLoose bool
}

// operands returns the inputs of a call, a concatenation or a selection, if all its operands are made of inputs.
func (s *splitter) operands(e ast.Expr) (inputs []ast.Expr, ok bool) {
	var parts []ast.Expr
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		if !isConcatenation(s.Function, e) {
			return nil, false
		}
		parts = s.Operands(e)
	case *ast.SelectorExpr:
		parts = []ast.Expr{e.X}
	case *ast.CallExpr:
		isNamed := s.CalleeName(e) != "" || strings.HasPrefix(s.Callee(e), "(reflect.Type).") || s.Conversion(e) != nil
		if !isNamed || (!query.Is[*ast.SelectorExpr](e.Fun) && query.Has(e.Fun, s.IsLocal) && s.CalledBy(e) == nil) || query.Is[*ast.IndexExpr](e.Fun) {
			return nil, false
		}
		parts = s.InputsOf(e)
	default:
		return nil, false
	}
	for _, part := range parts {
		more, ok := s.inputs(part)
		if !ok {
			return nil, false
		}
		inputs = append(inputs, more...)
	}
	return inputs, true
}

func (s *splitter) inputs(e ast.Expr) ([]ast.Expr, bool) {
	if closure, ok := ast.Unparen(e).(*ast.FuncLit); ok {
		return engine.CapturedKeys(s.Function, closure)
	}
	isKey := query.IsKeyType(types.Default(s.TypeOf(e)))
	if s.isFixed(e, isKey) {
		return nil, true
	}
	if isKey && (s.isLoose || !isWorthTakingIn(s.Function, e)) {
		return []ast.Expr{e}, true
	}
	inner, ok := s.operands(e)
	switch {
	case s.isLoose:
		return inner, ok
	case ok && len(inner) <= mostKeys && (!isKey || (guess.Repeatable(s.Function, e) && !slices.ContainsFunc(inner, s.isData))):
		return inner, true
	}
	return []ast.Expr{e}, isKey
}

// isFixed reports whether an expression means the same in a function at package level, and is best left in the computation.
func (s *splitter) isFixed(e ast.Expr, isKey bool) bool {
	if query.Has(e, s.IsLocal) {
		return false
	}
	if s.IsConst(e) || s.Info.Types[e].IsNil() || s.CallTo(e, "new") != nil {
		return true
	}
	id, _ := ast.Unparen(e).(*ast.Ident)
	if qualified, ok := ast.Unparen(e).(*ast.SelectorExpr); ok && s.Info.Selections[qualified] == nil {
		id = qualified.Sel
	}
	switch obj := s.Info.Uses[id].(type) {
	case *types.Func:
		return true
	case *types.Var:
		return !isKey || (!s.isLoose && s.Analysis(e).IsSettled(obj))
	}
	return false
}

func (s *splitter) isData(e ast.Expr) bool { return guess.OriginOf(s.Function, e) == guess.Data }

func isWorthTakingIn(f *query.Function, e ast.Expr) bool {
	return query.Has(e, func(n ast.Node) bool { return isWork(f, n, 0) })
}
