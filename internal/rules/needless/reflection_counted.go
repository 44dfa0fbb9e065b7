package needless

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guarded"
	"whet.example/whet/internal/rules/query"
)

// This file names reflection on values whose types the source leaves open, where the counts show that there are few.

const (
	// fewTypes is as many cases as are worth writing by hand, and they have to serve nearlyAllValues.
	fewTypes        = 4
	nearlyAllValues = 0.9
	fewestValues    = 10
)

// usualTypes returns the fewest types that nearly all of some values have, or nil if they are not few.
func usualTypes(counts *values.Value) []values.TypeShare {
	if counts == nil || counts.N < fewestValues {
		return nil
	}
	for n := 1; n <= min(fewTypes, len(counts.Types)); n++ {
		if guarded.TotalShare(counts.Types[:n]) >= nearlyAllValues {
			return counts.Types[:n]
		}
	}
	return nil
}

// usualType returns the one type that a value always has and the fact that says so, if that type has a fixed shape.
func usualType(subject string, counts *values.Value) (name string, facts []string) {
	usual := usualTypes(counts)
	if len(usual) != 1 || usual[0].Share < 1 || strings.HasSuffix(usual[0].Name, "interface {}") {
		return "", nil
	}
	name = strings.TrimPrefix(usual[0].Name, "*")
	if strings.HasPrefix(name, "struct {") {
		name = "struct of one shape"
	}
	return name, guarded.TypesFact(subject, usual)
}

// fewTypesSite returns a site for a function's uses of reflect, if the reflect.Value that it is passed has few types. It
// leaves to the specific sites the cost that they recognise, and to the others their calls.
func fewTypesSite(f *query.Function, uses []ast.Node, specific, others []*engine.Site) *engine.Site {
	params := slices.Collect(f.OwnSignature().Params().Variables())
	i := slices.IndexFunc(params, func(p *types.Var) bool { return p.Type().String() == "reflect.Value" })
	if i < 0 {
		return nil
	}
	uses = slices.DeleteFunc(slices.Clone(uses), func(use ast.Node) bool {
		return slices.ContainsFunc(others, func(s *engine.Site) bool { return slices.Contains(s.Nodes, use) })
	})
	name, usual := params[i].Name(), usualTypes(f.Counted().Arg(i))
	if len(usual) == 0 || len(uses) == 0 {
		return nil
	}
	return &engine.Site{
		Nodes: uses, Facts: guarded.TypesFact(name, usual),
		Mechanism: func(beneath []stack.Frame) bool {
			return callingReflect(beneath) && !slices.ContainsFunc(specific, func(s *engine.Site) bool { return s.Mechanism(beneath) })
		},
		Message: fmt.Sprintf("%s is handled by reflection, though nearly all its values are of %s", name, unit.Plural(len(usual), "type")),
		Advice:  fmt.Sprintf("write code for the usual types of %s where it is still an interface, and keep reflection for the others", name),
	}
}
