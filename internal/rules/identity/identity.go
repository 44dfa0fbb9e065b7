// Package identity has a table of expressions for which the standard library has a cheaper equivalent.
//
// An entry gives the two as Go source over typed parameters. This package finds the first in a function, checks that
// the operands may be evaluated as the second does it, and rewrites it. To add an identity, add an entry to
// table.go: TestIdentitiesHold compiles both sides of every entry and compares them on generated inputs.
package identity

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// Identity says that two pieces of code do the same.
type Identity struct {
	Rule string // the rule that reports it
	// Fault says what is wrong, and Fix what the rewrite does. In both, {x} is the operand of the parameter x.
	Fault, Fix string

	Params string // as a function declares them
	// Before is an expression. In After, ROOM is as many items as the result was seen to need.
	Before, After string
	// IsStatement is set if After is statements. It then replaces a call whose results are dropped.
	IsStatement bool
	Helper      engine.Helper // what After calls, if anything
	Since       string        // the release that After needs

	// Constants has the parameters that must be constant strings, each with a test of its value.
	Constants Constants
	// Where is any other condition. Given says as Go source what that makes sure of, if the test has to know.
	Where Condition
	Given string
}

type (
	Constants map[string]func(string) bool
	// Condition returns the reason, if there is one, that an identity does not hold at a place.
	Condition func(*Match) error
)

// Add returns a rule's own sites together with those of its identities. Where both describe one call, the identity is kept.
func Add(f *query.Function, rule string, own []*engine.Site) []*engine.Site {
	var sites []*engine.Site
	var matched []ast.Node
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.BinaryExpr)(nil)) {
		if m := matchAt(f, rule, c); m != nil && !slices.Contains(matched, c.Node()) {
			sites, matched = append(sites, m.site()), append(matched, m.parts...)
		}
	}
	own = slices.DeleteFunc(own, func(s *engine.Site) bool { return slices.Contains(matched, s.Nodes[0]) })
	return append(own, sites...)
}

// Offer adds to a site the rewrite of another rule's identity, if one fits the expression at c.
func Offer(f *query.Function, s *engine.Site, rule string, c query.Cursor) {
	if m := matchAt(f, rule, c); m != nil {
		s.Variants = append(s.Variants, m.rewrite)
	}
}

var converting = []string{"runtime.slicebytetostring", "runtime.stringtoslice", "runtime.intstring", "runtime.convT"}

func (m *Match) site() *engine.Site {
	var frames []string
	allocates := false
	for _, part := range m.parts {
		call, ok := part.(*ast.CallExpr)
		if ok && m.Conversion(call) != nil {
			frames, allocates = append(frames, converting...), true
		} else if ok && strings.Contains(m.Callee(call), ".") && !m.isKept(call) {
			frames = append(frames, engine.FrameName(m.Callee(call)))
		}
	}
	s := &engine.Site{
		Nodes: []ast.Node{m.Expr}, Mechanism: engine.Calling(frames...), Allocates: allocates,
		Message: m.word(m.Fault), Advice: m.word(m.Fix), Rewrite: m.rewrite,
	}
	if m.Rule == Escape {
		// That a slice is on the heap is a fault only where it could be on the stack.
		s.Confirm = func(costs []evidence.Cost) bool {
			m.room = textbuild.UsualSize(costs)
			return engine.MeanAllocation(costs) > 0 && m.room <= textbuild.StackLimit(m.Function) && m.Where(m) == nil &&
				(!allocates || engine.CanBeOnStack(m.Function, m.Expr, "([]", costs))
		}
	}
	return s
}

// isKept reports whether a call does work that remains: it writes to a buffer, or After makes the same call.
func (m *Match) isKept(call *ast.CallExpr) bool {
	name := query.LastName(m.Callee(call))
	return (query.MethodOperand(call) != nil && textbuild.IsInMemory(m.TypeOf(query.MethodOperand(call))) && strings.HasPrefix(name, "Write")) ||
		strings.Contains(m.After, "."+name+"(") || name == "ReplaceAll"
}

func (m *Match) word(text string) string {
	for name, e := range m.Operands {
		text = strings.ReplaceAll(text, "{"+name+"}", query.ShortExpr(e))
	}
	return text
}

func (m *Match) rewrite(r *engine.Rewriter) error {
	if m.Since != "" && !r.Allows(m.Since) {
		return engine.Withhold("the cheaper form needs Go %s in go.mod", strings.TrimPrefix(m.Since, "go"))
	}
	if m.Where != nil {
		if err := m.Where(m); err != nil {
			return err
		}
	}
	if err := m.checkOperands(); err != nil {
		return err
	}
	operands := engine.Operands{}
	for name, e := range m.Operands {
		operands[name] = e
	}
	if slice, ok := m.TypeOf(m.Expr).(*types.Slice); ok {
		operands["ROOM"] = fmt.Sprint(cmp.Or(m.room, 2*textbuild.RoundUp(0)) / m.BytesOf(slice.Elem()))
	}
	for _, local := range m.pattern().locals {
		if slices.ContainsFunc(m.ordered(), func(e ast.Expr) bool { return query.Mentions(e, local) }) {
			operands[local] = r.Local(local)
		}
	}
	r.Need(m.Helper, m.Expr.Pos())
	old, code := ast.Node(m.Expr), r.Fill(m.After, m.Expr.Pos(), operands)
	if m.IsStatement {
		old, _ = textbuild.Discarding(m.at)
	} else if m.needsParentheses() {
		code = engine.Join("(", code, ")")
	}
	r.Substitute(old, code)
	return r.Done("%s", m.word(m.Fix))
}

// ordered returns the operands in the order of the source.
func (m *Match) ordered() (operands []ast.Expr) {
	for _, name := range m.pattern().usedBefore {
		operands = append(operands, m.Operands[name])
	}
	return operands
}

// checkOperands checks that the operands have the same values and effects where After evaluates them.
func (m *Match) checkOperands() error {
	if !slices.ContainsFunc(m.ordered(), func(e ast.Expr) bool { return !m.IsConst(e) }) {
		return engine.Withhold("all its operands are constants, and the new form would be checked at compile time")
	}
	p := m.pattern()
	var before, after []string // the parameters whose operands do more than name something
	isWork := func(name string) bool {
		e := m.Operands[name]
		if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
			e = address.X
		}
		return !m.IsConst(e) && !m.IsNamePath(e) && !m.IsLength(e)
	}
	for _, name := range p.usedBefore {
		if isWork(name) {
			before = append(before, name)
		}
	}
	for _, name := range p.usedAfter {
		if isWork(name) {
			after = append(after, name)
		}
	}
	if !slices.Equal(before, after) || slices.ContainsFunc(p.usedInLoop, isWork) {
		return engine.Withhold("an operand would be worked out twice or in another order: put it in a variable first")
	}
	if err := m.checkLoop(); err != nil {
		return err
	}
	// A helper with the same arguments reads them when the call did.
	if m.Helper.Name != "" && m.Conversion(m.Expr) == nil {
		return nil
	}
	if !m.OrderFree(m.ordered(), query.WholeExpr(m.at)) {
		return engine.Withhold("another call in the statement could change an operand, and the rewrite could read it at a different moment")
	}
	return nil
}

// checkLoop checks the operands that a loop in After evaluates any number of times, or never.
func (m *Match) checkLoop() error {
	for _, name := range m.pattern().usedInLoop {
		e := m.Operands[name]
		if m.IsConst(e) {
			continue
		}
		if m.HasCallOrReceive(e) || m.MayPanic(e) {
			return engine.Withhold("%s would be worked out on each turn of a loop: put it in a variable first", query.ShortExpr(e))
		}
		if query.Is[*types.Pointer](m.TypeOf(e).Underlying()) && !m.Analysis(e).NotNilHere(e) {
			return engine.Withhold("%s could be nil, and a loop with no turn would not panic on that", query.ShortExpr(e))
		}
	}
	return nil
}

// needsParentheses reports whether After binds less tightly than the place where Before stands.
func (m *Match) needsParentheses() bool {
	inner, ok := m.pattern().after.(*ast.BinaryExpr)
	if !ok {
		return false
	}
	switch outer := m.at.Parent().Node().(type) {
	case *ast.BinaryExpr:
		return outer.Op.Precedence() > inner.Op.Precedence() || (outer.Op.Precedence() == inner.Op.Precedence() && outer.Op != token.ADD)
	case *ast.IndexExpr:
		return outer.X == m.Expr
	case *ast.SliceExpr:
		return outer.X == m.Expr
	}
	return query.Is[*ast.UnaryExpr](m.at.Parent().Node())
}
