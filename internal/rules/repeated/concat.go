package repeated

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var ConcatLoop = &engine.Rule{
	Name:    "string-concat-loop",
	Message: "a string is copied each time a loop adds to it",
	Advice:  "collect the pieces of {variable} in a strings.Builder",
	Manual: engine.Manual{
		Mechanism: "A string cannot change, so s += x allocates a new one and copies all of s into it. In a loop, the " +
			"bytes copied grow with the square of the result's length, and each step leaves garbage. A strings.Builder " +
			"appends into spare room, and hands over its bytes as a string without a copy.",
		Gain:          "12 times faster on 100 words",
		Before:        "s := \"\"\nfor _, w := range words {\n\ts += w + \" \"\n}\nreturn s",
		After:         "var s strings.Builder\nfor _, w := range words {\n\ts.WriteString(w)\n\ts.WriteString(\" \")\n}\nreturn s.String()",
		RewrittenWhen: "the string is a local variable, and the loop only appends to it or pads it with one unchanging piece.",
		WithheldWhen: []string{
			"it is a field or a package variable, a closure sees it, or its address is taken: other code could read it half built",
			"it has a string type of its own, or a goto or a labelled break or continue could skip the step that finishes it",
			"the loop also replaces it, or prepends pieces that differ",
			"it is a named result that a bare return or a recovered panic could hand out from inside the loop",
		},
	},
	Find: findConcats,
	Guess: &engine.Guess{
		Mechanism: engine.Calling("runtime.concatstring"),
		Message:   "time goes to string concatenation, probably in a loop",
		Advice:    "if a loop adds to one string, collect the pieces in a strings.Builder",
	},
}

var concatenating = engine.Calling("runtime.concatstring", "runtime.intstring", "runtime.slicebytetostring")

func findConcats(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, a := range f.Accumulators(func(c query.Cursor) ast.Expr {
		if g := growthAt(f, c.Node()); g != nil {
			return g.target
		}
		return nil
	}) {
		s := &engine.Site{Nodes: a.Nodes(), Mechanism: concatenating, Allocates: true}
		if slices.ContainsFunc(a.Stmts, func(c query.Cursor) bool { return len(growthAt(f, c.Node()).prefix) > 0 }) {
			s.Advice = "build what goes in front of {variable} separately, in a strings.Builder or with strings.Repeat, and join the two once"
		}
		s.Rewrite = func(r *engine.Rewriter) error { return rewriteConcat(r, a) }
		sites = append(sites, s)
	}
	return sites
}

// growth is an assignment of the form s = prefix + s + suffix, or s += suffix.
type growth struct {
	target         ast.Expr
	self           ast.Expr // the s on the right, if there is one
	prefix, suffix []ast.Expr
}

func growthAt(f *query.Function, n ast.Node) *growth {
	left, right, op := query.Single(n)
	if left == nil || !query.HasInfo(f.TypeOf(left), types.IsString) {
		return nil
	}
	parts := f.Operands(right)
	if op == token.ADD_ASSIGN {
		return &growth{target: left, suffix: parts}
	}
	i := slices.IndexFunc(parts, func(e ast.Expr) bool { return f.Same(e, left) })
	if op != token.ASSIGN || i < 0 || len(parts) < 2 {
		return nil
	}
	return &growth{target: left, self: parts[i], prefix: parts[:i], suffix: parts[i+1:]}
}

func rewriteConcat(r *engine.Rewriter, a *query.Accumulator) error {
	name := r.Text(a.Target)
	v := r.Variable(a.Target)
	switch {
	case v == nil:
		return engine.Withhold("%s is not a local variable, so other code could read it while it is half built", name)
	case r.Shared(v):
		return engine.Withhold("a closure or a pointer shares %s, and could read it while it is half built", name)
	case !query.IsPlain(v.Type(), types.String):
		return engine.Withhold("%s has the type %s, which a strings.Builder does not produce", name, types.TypeString(v.Type(), types.RelativeTo(v.Pkg())))
	case query.HasGoto(v.Def):
		return engine.Withhold("the function uses goto, so whet cannot follow %s", name)
	case !r.Allows("go1.10"):
		return engine.Withhold("strings.Builder needs go 1.10 in go.mod")
	}
	if loop := query.LoopsAround(a.Stmts[0])[0]; len(a.Stmts) == 1 && repeatPadding(r, v, loop) {
		return r.Done("pad %s with strings.Repeat", name)
	}
	if becomeBuilder(r, v) {
		return r.Done("build %s in a strings.Builder", name)
	}
	var handled []query.Cursor
	for _, stmt := range a.Stmts {
		if slices.ContainsFunc(handled, func(loop query.Cursor) bool { return loop.Contains(stmt) }) {
			continue
		}
		rewrite := builderAround
		if len(growthAt(r.Function, stmt.Node()).prefix) > 0 {
			rewrite = builderInFront
		}
		loop, err := rewrite(r, v, stmt)
		if err != nil {
			return err
		}
		handled = append(handled, loop)
	}
	return r.Done("build %s in a strings.Builder", name)
}

// appendAt returns the growth that the write at use belongs to, if it only appends.
func appendAt(f *query.Function, use query.Cursor) *growth {
	if g := growthAt(f, use.UnparenEnclosing().Parent().Node()); g != nil && len(g.prefix) == 0 {
		return g
	}
	return nil
}

// becomeBuilder changes the type of the variable itself, if all its writes allow that.
//
//	s := ""      var s strings.Builder
//	s += x       s.WriteString(x)
//	return s     return s.String()
func becomeBuilder(r *engine.Rewriter, v *query.Variable) bool {
	decl, initial, ok := query.Declaration(v.Def)
	if !ok || (initial != nil && query.Mentions(initial, v.Name())) {
		return false
	}
	for _, use := range v.Uses {
		stmt := use.Parent()
		_, value, op := query.Single(stmt.Node())
		if query.IsWrite(use) && appendAt(r.Function, use) == nil &&
			(op != token.ASSIGN || !query.InList(stmt) || len(v.UsesIn(value)) > 0) {
			return false
		}
	}
	b := v.Name()
	restart := func(value ast.Expr) engine.Code {
		if value == nil || isEmpty(r.Function, value) {
			return nil
		}
		return engine.Join("\n", write(r, b, value))
	}
	r.Replace(decl.Node(), "var ", b, " ", r.Pkg("strings", decl.Node().Pos()), "Builder", restart(initial))
	for _, use := range v.Uses {
		if _, value, _ := query.Single(use.Parent().Node()); query.IsWrite(use) && appendAt(r.Function, use) == nil {
			r.Replace(use.Parent().Node(), b, ".Reset()", restart(value))
		}
	}
	redirect(r, v, v.Uses, b)
	return true
}

// builderAround keeps the variable, and gives one loop a Builder. It returns that loop.
//
//	                  var b strings.Builder
//	                  b.WriteString(s)
//	for { s += x }    for { b.WriteString(x) }
//	                  s = b.String()
func builderAround(r *engine.Rewriter, v *query.Variable, stmt query.Cursor) (query.Cursor, error) {
	var loop query.Cursor
	for _, outer := range query.LoopsAround(stmt) {
		replaced := slices.ContainsFunc(v.UsesIn(outer.Node()), func(use query.Cursor) bool {
			return query.IsWrite(use) && appendAt(r.Function, use) == nil
		})
		if replaced || query.DeclaredIn(v, outer.Node()) {
			break
		}
		loop = outer
	}
	if !loop.Valid() {
		return loop, engine.Withhold("the loop also replaces %s or adds to its front, which a strings.Builder cannot do", v.Name())
	}
	if err := leavesOnlyAtEnd(r.Function, v, loop); err != nil {
		return loop, err
	}
	outer := query.WithLabels(loop).Node()
	b := r.Local("b", "sb", v.Name()+"Builder")
	setup := "var " + b + " " + r.Pkg("strings", outer.Pos()) + "Builder"
	finish := v.Name() + " = " + b + ".String()"
	if !emptyBefore(r.Function, v, loop) {
		setup += "\n" + b + ".WriteString(" + v.Name() + ")"
		// A loop that does not run must not cost a copy.
		if guard := entryTest(r, v, loop); guard != "" {
			setup, finish = "if "+guard+" {\n"+setup, finish+"\n}"
		} else {
			r.Warn("%s is now copied once, also when nothing is added to it", v.Name())
		}
	}
	r.Before(outer, setup)
	redirect(r, v, v.UsesIn(outer), b)
	if r.FallsThrough(loop) {
		r.After(outer, finish)
	}
	return loop, nil
}

// entryTest returns code that says whether a loop will run at all, if there is any.
func entryTest(r *engine.Rewriter, v *query.Variable, loop query.Cursor) string {
	// Another string may itself become a Builder.
	plain := func(e ast.Expr) bool {
		return e != nil && !query.Has(e, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return (ok && r.Info.Uses[id] != v.Var && readsString(r.Function, id)) || query.Is[*ast.CompositeLit](n) || query.IsReceive(n) || (query.Is[*ast.CallExpr](n) && r.CallTo(n, "len") == nil)
		})
	}
	if stmt, ok := loop.Node().(*ast.ForStmt); ok && stmt.Init == nil && plain(stmt.Cond) {
		return r.Text(stmt.Cond)
	}
	if stmt, ok := loop.Node().(*ast.RangeStmt); ok && plain(stmt.X) && r.Trips(stmt) != nil && r.Trips(stmt).Over == stmt.X {
		return r.Builtin("len", stmt.Pos()) + "(" + r.Text(stmt.X) + ") > 0"
	}
	return ""
}

// leavesOnlyAtEnd checks that nothing sees v between the loop's start and the statement after it.
func leavesOnlyAtEnd(f *query.Function, v *query.Variable, loop query.Cursor) error {
	if v.LeaksAsResult(loop) {
		return engine.Withhold("%s is a named result, which a bare return or a recovered panic could hand out from inside the loop", v.Name())
	}
	if f.JumpsOut(loop) || !query.InList(query.WithLabels(loop)) {
		return engine.Withhold("a labelled break or continue leaves the loop, and would skip the step that finishes %s", v.Name())
	}
	return nil
}

func isEmpty(f *query.Function, e ast.Expr) bool {
	value, ok := f.PortableString(e)
	return ok && value == ""
}

// emptyBefore reports whether v is sure to be "" when the loop starts.
func emptyBefore(f *query.Function, v *query.Variable, loop query.Cursor) bool {
	_, initial, _ := query.Declaration(v.Def)
	repeated := slices.ContainsFunc(query.LoopsAround(loop), func(outer query.Cursor) bool {
		return !query.DeclaredIn(v, outer.Node())
	})
	return (v.StartsZero() || (initial != nil && isEmpty(f, initial))) && !repeated &&
		!slices.ContainsFunc(v.UsesBetween(v.Pos(), loop.Node().Pos()), query.IsWrite)
}

// redirect turns the appends to v, and the reads of it, into calls on the Builder b.
func redirect(r *engine.Rewriter, v *query.Variable, uses []query.Cursor, b string) {
	var absorbed []ast.Expr // the second s of s = s + x
	for _, use := range uses {
		if query.IsWrite(use) {
			if g := appendAt(r.Function, use); g != nil {
				absorbed = append(absorbed, g.self)
				stmt := use.UnparenEnclosing().Parent()
				r.Replace(stmt.Node(), writes(r, b, g.suffix, query.InList(stmt) && !slices.ContainsFunc(g.suffix[1:], v.ReadBy)))
			}
		} else if !slices.ContainsFunc(absorbed, func(e ast.Expr) bool { return e != nil && query.Inside(use.Node(), e) }) {
			read(r, use, b)
		}
	}
}

func read(r *engine.Rewriter, use query.Cursor, b string) {
	parent := use.Parent().Node()
	test, isTest := parent.(*ast.BinaryExpr)
	switch {
	case r.CallTo(parent, "len") != nil:
		r.Replace(parent, b+".Len()")
	case isTest && test.Op == token.EQL && isEmpty(r.Function, test.Y):
		r.Replace(parent, b+".Len() == 0")
	case isTest && test.Op == token.NEQ && isEmpty(r.Function, test.Y):
		r.Replace(parent, b+".Len() > 0")
	default:
		r.Replace(use.Node(), b+".String()")
	}
}

// writes appends the operands to the Builder b: one by one where that is allowed, and their
// order among calls cannot matter.
func writes(r *engine.Rewriter, b string, operands []ast.Expr, oneByOne bool) engine.Code {
	var out engine.Code
	split := len(operands) == 1 || oneByOne
	for _, e := range operands {
		split = split && r.OrderFree(operands, e)
	}
	for i, e := range operands {
		switch {
		case split && i > 0:
			out = engine.Join(out, "\n", write(r, b, e))
		case split:
			out = write(r, b, e)
		case i > 0:
			out = engine.Join(out, " + ", e)
		default:
			out = engine.Join(b, ".WriteString(", e)
		}
	}
	if !split {
		out = engine.Join(out, ")")
	}
	return out
}

// write appends one operand, without building a string for it where that can be helped.
func write(r *engine.Rewriter, b string, e ast.Expr) engine.Code {
	if call := r.CallTo(e, "fmt.Sprintf"); call != nil && query.Is[*ast.SelectorExpr](call.Fun) &&
		!query.Is[*types.Tuple](r.TypeOf(call.Args[0])) {
		arguments := &ast.BadExpr{From: call.Lparen + 1, To: call.Rparen}
		return engine.Join(r.Pkg("fmt", e.Pos()), "Fprintf(&", b, ", ", arguments, ")")
	}
	if operand := r.Conversion(e); operand != nil {
		switch t := r.TypeOf(operand); {
		case query.IsPlain(t, types.Rune):
			return engine.Join(b, ".WriteRune(", operand, ")")
		case query.IsKind(t, types.Byte, types.Rune) && !r.IsConst(operand):
			// Not WriteByte: string(c) encodes a byte above 127 as two.
			return engine.Join(b, ".WriteRune(", r.Builtin("rune", e.Pos()), "(", operand, "))")
		case query.IsBytes(t):
			return engine.Join(b, ".Write(", operand, ")")
		}
	}
	return engine.Join(b, ".WriteString(", e, ")")
}
