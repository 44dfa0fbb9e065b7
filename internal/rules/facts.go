package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/query"
)

// A count is stated only if it says something: a share that is nearly all, in enough calls.
const (
	nearlyAll      = 0.9
	fewestCalls    = 10
	mostFewValues  = 16
	mostlyRepeated = 0.5
)

// Facts returns the sentences that show the fault. They are the rule's own if it has some, and else what
// the counts say of a line and its function.
func (h *Hit) Facts(line int) []string {
	if len(h.sites) > 0 && len(h.sites[0].Facts) > 0 {
		return h.sites[0].Facts
	}
	if h.Func == nil {
		return nil
	}
	f := query.NewFunction(h.Func)
	facts := []string{funcFact(f, line), h.callFact(f, line), loopFact(f, line)}
	return slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
}

// funcFact describes the calls of the function or the closure around a line.
func funcFact(f *query.Function, line int) string {
	name, signature, counted := f.Decl.Name.Name, f.Decl.Type, f.Counted()
	if f.Stored != nil {
		name = f.Stored.Label
	}
	for n := range ast.Preorder(f.Decl.Body) {
		if lit, ok := n.(*ast.FuncLit); ok && f.File.Covers(lit, line) && f.File.Line(lit.Pos()) < line {
			name, signature, counted = fmt.Sprintf("The closure on line %d", f.File.Line(lit.Pos())), lit.Type, f.CountedClosure(lit)
		}
	}
	if counted == nil {
		return ""
	}
	var names []string
	for _, field := range signature.Params.List {
		for _, id := range field.Names {
			names = append(names, id.Name)
		}
	}
	return callSentence(name+" is called", counted, names)
}

// callFact describes the call on a line that bears the hit's cost.
func (h *Hit) callFact(f *query.Function, line int) string {
	weights := map[string]float64{}
	for _, c := range h.Costs {
		if c.Site.Line == line && len(c.Beneath) > 0 {
			function := c.Beneath[0].Function
			weights[function[strings.LastIndexByte(function, '.')+1:]] += c.Share
		}
	}
	var heaviest *ast.CallExpr
	weight := 0.0
	for n := range ast.Preorder(f.Decl.Body) {
		call, ok := n.(*ast.CallExpr)
		if !ok || f.File.Line(call.Lparen) != line || f.CountedCall(call) == nil {
			continue
		}
		if name := query.CalleeName(call); weights[name] > weight {
			heaviest, weight = call, weights[name]
		}
	}
	if heaviest == nil {
		return ""
	}
	// A constant is always the same, and a variadic parameter is no one expression.
	signature, _ := f.TypeOf(heaviest.Fun).Underlying().(*types.Signature)
	names := make([]string, len(heaviest.Args))
	for i, arg := range heaviest.Args {
		if signature != nil && !f.IsConst(arg) && (!signature.Variadic() || i < signature.Params().Len()-1) {
			names[i] = f.Brief(arg, fmt.Sprint("argument ", i+1))
		}
	}
	callee := f.Brief(heaviest.Fun, query.CalleeName(heaviest))
	return callSentence(fmt.Sprintf("Line %d calls %s", line, callee), f.CountedCall(heaviest), names)
}

// callSentence says how often something is called, and what stands out in its arguments, which have these names.
func callSentence(subject string, c *values.Call, names []string) string {
	const mostClauses = 2
	var clauses []string
	if c.N >= fewestCalls && c.Unchanged >= nearlyAll {
		clauses = append(clauses, "the text comes back unchanged "+ofTheTime(c.Unchanged))
	}
	for i, name := range names {
		if clause := argumentClause(c, c.Arg(i), name); clause != "" {
			clauses = append(clauses, clause)
		}
	}
	if c.N >= fewestCalls && c.Repeated >= mostlyRepeated && len(c.Args) > 0 && len(clauses) == 0 {
		clauses = append(clauses, values.Percent(c.Repeated)+" of the calls repeat the arguments of an earlier one")
	}
	return strings.Join(slices.Insert(clauses[:min(len(clauses), mostClauses)], 0, subject+" "+c.Times()), "; ") + "."
}

func argumentClause(c *values.Call, v *values.Value, name string) string {
	if v == nil || name == "" || c.N < fewestCalls {
		return ""
	}
	// A benchmark repeats its payload, so few values say something only if one operation has many more calls.
	calls := c.PerOp
	if calls == 0 && c.Repeated > 0 {
		calls = float64(c.N)
	}
	hasText := v.MaxLen > 0 && v.ASCII > 0
	switch {
	case v.Empty >= nearlyAll:
		return name + " is empty " + ofTheTime(v.Empty)
	case v.Nil >= nearlyAll:
		return name + " is nil " + ofTheTime(v.Nil)
	case hasText && v.Distinct <= mostFewValues && calls >= float64(fewestCalls*v.Distinct):
		return name + " has " + unit.Plural(v.Distinct, "distinct value")
	case len(v.Types) > 0 && v.Types[0].Share >= nearlyAll && v.Types[0].Name != "*reflect.rtype":
		return name + " holds a " + v.Types[0].Name + " " + ofTheTime(v.Types[0].Share)
	case hasText && v.ASCII >= nearlyAll && len(v.Types) == 0:
		return fmt.Sprintf("%s is ASCII %s, with a median length of %s", name, ofTheTime(v.ASCII), values.Number(int64(v.MedianLen)))
	}
	return ""
}

func ofTheTime(share float64) string {
	if share == 1 {
		return "every time"
	}
	return values.Percent(share) + " of the time"
}

// loopFact describes the innermost loop around a line.
func loopFact(f *query.Function, line int) (fact string) {
	for n := range ast.Preorder(f.Decl.Body) {
		stmt, ok := n.(ast.Stmt)
		if !ok || !f.File.Covers(n, line) || (!query.Is[*ast.ForStmt](n) && !query.Is[*ast.RangeStmt](n)) {
			continue
		}
		switch l := f.CountedLoop(stmt); {
		case l == nil || l.Capped:
			fact = ""
		case l.Empty >= nearlyAll:
			fact = fmt.Sprintf("The loop on line %d has nothing to do %s.", f.File.Line(n.Pos()), ofTheTime(l.Empty))
		default:
			fact = fmt.Sprintf("The loop on line %d starts %s, and its mean number of turns is %s.",
				f.File.Line(n.Pos()), l.Times(), unit.Count(float64(l.Turns)/float64(l.Entries)))
		}
	}
	return fact
}
