package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

var concatLoop = &Rule{
	Name:    "string-concat-loop",
	Message: "a string is copied each time a loop adds to it",
	Advice:  "collect the pieces in a strings.Builder",
	Manual: Manual{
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
	find: findConcats,
	guess: &guess{
		calling("runtime.concatstring"), "time goes to string concatenation, probably in a loop",
		"if a loop adds to one string, collect the pieces in a strings.Builder",
	},
}

var concatenating = calling("runtime.concatstring", "runtime.intstring", "runtime.slicebytetostring")

func findConcats(f *function) []*site {
	var sites []*site
	for _, a := range f.accumulators(func(c cursor) ast.Expr {
		if g := f.growth(c.Node()); g != nil {
			return g.target
		}
		return nil
	}) {
		s := &site{nodes: a.nodes(), mechanism: concatenating, allocates: true}
		if slices.ContainsFunc(a.stmts, func(c cursor) bool { return len(f.growth(c.Node()).prefix) > 0 }) {
			s.advice = "build what goes in front separately, in a strings.Builder or with strings.Repeat, and join the two once"
		}
		s.rewrite = func(r *rewriter) error { return r.rewriteConcat(a) }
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

func (f *function) growth(n ast.Node) *growth {
	left, right, op := single(n)
	if left == nil || !hasInfo(f.typeOf(left), types.IsString) {
		return nil
	}
	parts := f.operands(right)
	if op == token.ADD_ASSIGN {
		return &growth{target: left, suffix: parts}
	}
	i := slices.IndexFunc(parts, func(e ast.Expr) bool { return f.same(e, left) })
	if op != token.ASSIGN || i < 0 || len(parts) < 2 {
		return nil
	}
	return &growth{target: left, self: parts[i], prefix: parts[:i], suffix: parts[i+1:]}
}

func (r *rewriter) rewriteConcat(a *accumulator) error {
	name := r.text(a.target)
	v := r.variable(a.target)
	switch {
	case v == nil:
		return withhold("%s is not a local variable, so other code could read it while it is half built", name)
	case r.shared(v):
		return withhold("a closure or a pointer shares %s, and could read it while it is half built", name)
	case !isPlain(v.Type(), types.String):
		return withhold("%s has the type %s, which a strings.Builder does not produce", name, types.TypeString(v.Type(), types.RelativeTo(v.Pkg())))
	case hasGoto(v.def):
		return withhold("the function uses goto, so whet cannot follow %s", name)
	case !r.allows("go1.10"):
		return withhold("strings.Builder needs go 1.10 in go.mod")
	}
	if loop := loopsAround(a.stmts[0])[0]; len(a.stmts) == 1 && r.repeatPadding(v, loop) {
		return r.done("pad %s with strings.Repeat", name)
	}
	if r.becomeBuilder(v) {
		return r.done("build %s in a strings.Builder", name)
	}
	var handled []cursor
	for _, stmt := range a.stmts {
		if slices.ContainsFunc(handled, func(loop cursor) bool { return loop.Contains(stmt) }) {
			continue
		}
		rewrite := r.builderAround
		if len(r.growth(stmt.Node()).prefix) > 0 {
			rewrite = r.builderInFront
		}
		loop, err := rewrite(v, stmt)
		if err != nil {
			return err
		}
		handled = append(handled, loop)
	}
	return r.done("build %s in a strings.Builder", name)
}

// appendAt returns the growth that the write at use belongs to, if it only appends.
func (f *function) appendAt(use cursor) *growth {
	if g := f.growth(use.UnparenEnclosing().Parent().Node()); g != nil && len(g.prefix) == 0 {
		return g
	}
	return nil
}

// becomeBuilder changes the type of the variable itself, if all its writes allow that.
//
//	s := ""      var s strings.Builder
//	s += x       s.WriteString(x)
//	return s     return s.String()
func (r *rewriter) becomeBuilder(v *variable) bool {
	decl, initial, ok := declaration(v.def)
	if !ok || (initial != nil && mentions(initial, v.Name())) {
		return false
	}
	for _, use := range v.uses {
		stmt := use.Parent()
		_, value, op := single(stmt.Node())
		if isWrite(use) && r.appendAt(use) == nil && (op != token.ASSIGN || !inList(stmt) || len(v.usesIn(value)) > 0) {
			return false
		}
	}
	b := v.Name()
	restart := func(value ast.Expr) code {
		if value == nil || r.isEmpty(value) {
			return nil
		}
		return join("\n", r.write(b, value))
	}
	r.replace(decl.Node(), "var ", b, " ", r.pkg("strings", decl.Node().Pos()), "Builder", restart(initial))
	for _, use := range v.uses {
		if _, value, _ := single(use.Parent().Node()); isWrite(use) && r.appendAt(use) == nil {
			r.replace(use.Parent().Node(), b, ".Reset()", restart(value))
		}
	}
	r.redirect(v, v.uses, b)
	return true
}

// builderAround keeps the variable, and gives one loop a Builder. It returns that loop.
//
//	                  var b strings.Builder
//	                  b.WriteString(s)
//	for { s += x }    for { b.WriteString(x) }
//	                  s = b.String()
func (r *rewriter) builderAround(v *variable, stmt cursor) (cursor, error) {
	var loop cursor
	for _, outer := range loopsAround(stmt) {
		replaced := slices.ContainsFunc(v.usesIn(outer.Node()), func(use cursor) bool { return isWrite(use) && r.appendAt(use) == nil })
		if replaced || declaredIn(v, outer.Node()) {
			break
		}
		loop = outer
	}
	if !loop.Valid() {
		return loop, withhold("the loop also replaces %s or adds to its front, which a strings.Builder cannot do", v.Name())
	}
	if err := r.leavesOnlyAtEnd(v, loop); err != nil {
		return loop, err
	}
	outer := withLabels(loop).Node()
	b := r.local("b", "sb", v.Name()+"Builder")
	setup := "var " + b + " " + r.pkg("strings", outer.Pos()) + "Builder"
	finish := v.Name() + " = " + b + ".String()"
	if !r.emptyBefore(v, loop) {
		setup += "\n" + b + ".WriteString(" + v.Name() + ")"
		// A loop that does not run must not cost a copy.
		if guard := r.entryTest(v, loop); guard != "" {
			setup, finish = "if "+guard+" {\n"+setup, finish+"\n}"
		} else {
			r.warn("%s is now copied once, also when nothing is added to it", v.Name())
		}
	}
	r.before(outer, setup)
	r.redirect(v, v.usesIn(outer), b)
	if r.fallsThrough(loop) {
		r.after(outer, finish)
	}
	return loop, nil
}

// entryTest returns code that says whether a loop will run at all, if there is any.
func (r *rewriter) entryTest(v *variable, loop cursor) string {
	// Another string may itself become a Builder.
	plain := func(e ast.Expr) bool {
		return e != nil && !has(e, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return (ok && r.info.Uses[id] != v.Var && r.readsString(id)) || is[*ast.CompositeLit](n) || isReceive(n) || (is[*ast.CallExpr](n) && r.callTo(n, "len") == nil)
		})
	}
	if stmt, ok := loop.Node().(*ast.ForStmt); ok && stmt.Init == nil && plain(stmt.Cond) {
		return r.text(stmt.Cond)
	}
	if stmt, ok := loop.Node().(*ast.RangeStmt); ok && plain(stmt.X) && r.trips(stmt) != nil && r.trips(stmt).over == stmt.X {
		return r.builtin("len", stmt.Pos()) + "(" + r.text(stmt.X) + ") > 0"
	}
	return ""
}

// leavesOnlyAtEnd checks that nothing sees v between the loop's start and the statement after it.
func (f *function) leavesOnlyAtEnd(v *variable, loop cursor) error {
	if v.leaksAsResult(loop) {
		return withhold("%s is a named result, which a bare return or a recovered panic could hand out from inside the loop", v.Name())
	}
	if f.jumpsOut(loop) || !inList(withLabels(loop)) {
		return withhold("a labelled break or continue leaves the loop, and would skip the step that finishes %s", v.Name())
	}
	return nil
}

func (f *function) fallsThrough(loop cursor) bool {
	stmt, ok := loop.Node().(*ast.ForStmt)
	return !ok || stmt.Cond != nil || f.jumps(loop, token.BREAK)
}

func (f *function) isEmpty(e ast.Expr) bool {
	value, ok := f.constString(e)
	return ok && value == ""
}

// emptyBefore reports whether v is sure to be "" when the loop starts.
func (f *function) emptyBefore(v *variable, loop cursor) bool {
	_, initial, _ := declaration(v.def)
	repeated := slices.ContainsFunc(loopsAround(loop), func(outer cursor) bool { return !declaredIn(v, outer.Node()) })
	return (v.startsZero() || (initial != nil && f.isEmpty(initial))) && !repeated &&
		!slices.ContainsFunc(v.usesBetween(v.Pos(), loop.Node().Pos()), isWrite)
}

// redirect turns the appends to v, and the reads of it, into calls on the Builder b.
func (r *rewriter) redirect(v *variable, uses []cursor, b string) {
	var absorbed []ast.Expr // the second s of s = s + x
	for _, use := range uses {
		if isWrite(use) {
			if g := r.appendAt(use); g != nil {
				absorbed = append(absorbed, g.self)
				stmt := use.UnparenEnclosing().Parent()
				r.replace(stmt.Node(), r.writes(b, g.suffix, inList(stmt) && !slices.ContainsFunc(g.suffix[1:], v.readBy)))
			}
		} else if !slices.ContainsFunc(absorbed, func(e ast.Expr) bool { return e != nil && inside(use.Node(), e) }) {
			r.read(use, b)
		}
	}
}

func (v *variable) readBy(e ast.Expr) bool { return len(v.usesIn(e)) > 0 }

func (r *rewriter) read(use cursor, b string) {
	parent := use.Parent().Node()
	test, isTest := parent.(*ast.BinaryExpr)
	switch {
	case r.callTo(parent, "len") != nil:
		r.replace(parent, b+".Len()")
	case isTest && test.Op == token.EQL && r.isEmpty(test.Y):
		r.replace(parent, b+".Len() == 0")
	case isTest && test.Op == token.NEQ && r.isEmpty(test.Y):
		r.replace(parent, b+".Len() > 0")
	default:
		r.replace(use.Node(), b+".String()")
	}
}

// writes appends the operands to the Builder b: one by one where that is allowed, and their
// order among calls cannot matter.
func (r *rewriter) writes(b string, operands []ast.Expr, oneByOne bool) code {
	var out code
	split := len(operands) == 1 || oneByOne
	for _, e := range operands {
		split = split && r.orderFree(operands, e)
	}
	for i, e := range operands {
		switch {
		case split && i > 0:
			out = join(out, "\n", r.write(b, e))
		case split:
			out = r.write(b, e)
		case i > 0:
			out = join(out, " + ", e)
		default:
			out = join(b, ".WriteString(", e)
		}
	}
	if !split {
		out = join(out, ")")
	}
	return out
}

// write appends one operand, without building a string for it where that can be helped.
func (r *rewriter) write(b string, e ast.Expr) code {
	if call := r.callTo(e, "fmt.Sprintf"); call != nil && is[*ast.SelectorExpr](call.Fun) && !is[*types.Tuple](r.typeOf(call.Args[0])) {
		arguments := &ast.BadExpr{From: call.Lparen + 1, To: call.Rparen}
		return join(r.pkg("fmt", e.Pos()), "Fprintf(&", b, ", ", arguments, ")")
	}
	if operand := r.conversion(e); operand != nil {
		switch t := r.typeOf(operand); {
		case isPlain(t, types.Rune):
			return join(b, ".WriteRune(", operand, ")")
		case isKind(t, types.Byte, types.Rune) && !r.isConst(operand):
			// Not WriteByte: string(c) encodes a byte above 127 as two.
			return join(b, ".WriteRune(", r.builtin("rune", e.Pos()), "(", operand, "))")
		case isBytes(t):
			return join(b, ".Write(", operand, ")")
		}
	}
	return join(b, ".WriteString(", e, ")")
}
