package guarded

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file puts a type switch in front of reflection or fmt, for the types that an interface mostly holds.

// likelyTypes stand in for the counts where there are none.
var likelyTypes = []string{"string", "int", "int64", "float64", "bool"}

// CommonTypes returns the dynamic types of a value that are worth a case of their own, commonest first.
func CommonTypes(counts *values.Value) []values.TypeShare {
	const least = 0.02
	if counts != nil {
		return slices.DeleteFunc(slices.Clone(counts.Types), func(t values.TypeShare) bool { return t.Share < least })
	}
	var likely []values.TypeShare
	for _, name := range likelyTypes {
		likely = append(likely, values.TypeShare{Name: name})
	}
	return likely
}

// TypesFact says how often a value has some types, or returns nil if it was not counted.
func TypesFact(name string, found []values.TypeShare) []string {
	var names []string
	for _, t := range found {
		names = append(names, t.Name)
	}
	if TotalShare(found) == 0 {
		return nil
	}
	list := strings.Replace(unit.List(names), " and ", " or ", 1)
	return []string{fmt.Sprintf("The type of %s is %s %s of the time.", name, list, values.Percent(TotalShare(found)))}
}

// ParameterTypes is TypesFact for the common types of a parameter.
func ParameterTypes(f *query.Function, param ast.Expr) []string {
	for _, s := range parameters(f) {
		if f.Same(s.expr, param) {
			return TypesFact(s.name(), CommonTypes(s.counts))
		}
	}
	return nil
}

// TotalShare adds up the shares of some types.
func TotalShare(found []values.TypeShare) (share float64) {
	for _, t := range found {
		share += t.Share
	}
	return min(share, 1)
}

// IsAny reports whether a type is the empty interface.
func IsAny(t types.Type) bool {
	methods, ok := t.Underlying().(*types.Interface)
	return ok && methods.Empty() && !query.Is[*types.TypeParam](types.Unalias(t))
}

func anyParameters(f *query.Function) []subject {
	return slices.DeleteFunc(parameters(f), func(s subject) bool { return !IsAny(f.TypeOf(s.expr)) })
}

// TypeSite returns the site of a function that has a simple result for the types that it mostly gets, or nil.
func TypeSite(f *query.Function) *engine.Site {
	for _, s := range anyParameters(f) {
		if s.counts == nil {
			continue
		}
		if g, handled, err := typeGuard(f, s); err == nil && TotalShare(handled) >= oftenShare {
			return g.site(f, fmt.Sprintf("%s goes through reflection or fmt for %s, which mostly has a basic type", f.Decl.Name.Name, s.name()),
				fmt.Sprintf("handle the common types of %s in a type switch first", s.name()), TypesFact(s.name(), handled)...)
		}
	}
	return nil
}

// SwitchOnType has a function return at once for the common types of a parameter, where their results are simple.
func SwitchOnType(r *engine.Rewriter) error {
	var proofs []func() (*guard, error)
	for _, s := range anyParameters(r.Function) {
		proofs = append(proofs, func() (*guard, error) {
			g, _, err := typeGuard(r.Function, s)
			return g, err
		})
	}
	if len(proofs) == 0 {
		return engine.Withhold("the value is not a parameter of type any, so there is no place for a type switch")
	}
	g, err := firstOf(proofs...)()
	if err != nil {
		return err
	}
	return g.rewrite(r)
}

// typeCase is one clause of the switch.
type typeCase struct {
	names   []string
	outcome *partial.Outcome
}

func (c typeCase) unboxes() bool {
	return slices.ContainsFunc(c.outcome.Results, func(r partial.Result) bool { return r.Unboxes })
}

func typeGuard(f *query.Function, s subject) (g *guard, handled []values.TypeShare, err error) {
	var cases []typeCase
	g, err = new(guard), engine.Withhold("the types of %s are not the language's own, such as int or string, so a type switch would have to name its callers' types", s.name())
	for _, common := range CommonTypes(s.counts) {
		// Only the predeclared names resolve.
		t, unknown := types.Eval(token.NewFileSet(), nil, token.NoPos, common.Name)
		if unknown != nil || !t.IsType() || !partial.IsPredeclared(t.Type) {
			continue
		}
		o, failed := s.question(f).IfOfType(t.Type)
		switch {
		case failed != nil:
			err = engine.Withhold("%s has no simple result for the type %s, because %v", f.Decl.Name.Name, common.Name, failed)
			continue
		case !o.IsCostly():
			err = errCheap
			continue
		}
		handled, g.visited = append(handled, common), append(g.visited, o.Visited...)
		i := slices.IndexFunc(cases, func(c typeCase) bool { return !c.unboxes() && slices.Equal(c.outcome.Results, o.Results) })
		if i < 0 {
			i, cases = len(cases), append(cases, typeCase{outcome: o})
		}
		cases[i].names, cases[i].outcome.NotNil = append(cases[i].names, common.Name), append(cases[i].outcome.NotNil, o.NotNil...)
		if cases[i].outcome.Return != o.Return {
			cases[i].outcome.Return = token.NoPos
		}
	}
	if len(cases) == 0 {
		return nil, nil, err
	}
	slices.Sort(g.visited)
	g.rewrite = func(r *engine.Rewriter) error { return writeSwitch(r, s, cases) }
	return g, handled, nil
}

func writeSwitch(r *engine.Rewriter, s subject, cases []typeCase) error {
	pos, binding := s.position(r.Function), ""
	if slices.ContainsFunc(cases, typeCase.unboxes) {
		binding = s.name() + " := "
	}
	code := fmt.Sprintf("switch %s%s.(type) {\n", binding, s.name())
	var outcomes []*partial.Outcome
	for _, c := range cases {
		list := strings.ReplaceAll(strings.Join(c.names, ", "), "interface {}", r.Any(pos))
		for _, name := range strings.FieldsFunc(list, func(c rune) bool { return strings.ContainsRune("[], ", c) }) {
			if types.Universe.Lookup(name) != nil {
				r.Builtin(name, pos)
			}
		}
		code += fmt.Sprintf("case %s:\n%s\n", list, returnStatement(r, c.outcome, pos))
		outcomes = append(outcomes, c.outcome)
	}
	code += "}"
	if needs := notNil(outcomes...); needs != "" {
		code = fmt.Sprintf("if %s {\n%s\n}", strings.TrimSuffix(needs, " && "), code)
	}
	s.insert(r, "// The common types need none of the work below.\n"+code)
	return r.Done("handle the common types of %s first", s.name())
}

func isCheap(err error) bool { return errors.Is(err, errCheap) }
