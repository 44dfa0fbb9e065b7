package repeated

import (
	"go/ast"
	"slices"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/remember"
)

var ReplacerPerCall = &engine.Rule{
	Name:    "replacer-per-call",
	Message: "a strings.Replacer is built on every call",
	Advice:  "build the Replacer of {function} once, in a package-level variable",
	Manual: engine.Manual{
		Mechanism: "strings.NewReplacer only notes its arguments. The first Replace builds a table or a trie from them, " +
			"up to several kilobytes, which is why a profile shows the cost under Replace. A Replacer that is used once " +
			"pays for that table every time. It is safe for any number of goroutines, so one can serve all calls.",
		Gain:   "7.6 times faster on two pairs and a 20-byte text",
		Before: "func clean(name string) string {\n\treturn strings.NewReplacer(\":\", \"_\", \"|\", \"_\").Replace(name)\n}",
		After:  "var cleanReplacer = strings.NewReplacer(\":\", \"_\", \"|\", \"_\")\n\nfunc clean(name string) string {\n\treturn cleanReplacer.Replace(name)\n}",
		RewrittenWhen: "every argument is a constant, and the Replacer is only used to replace. One that is made from settings " +
			"is kept in a cache, as `whet explain repeated-computation` describes.",
		WithheldWhen: []string{
			"an argument may be data, or the pairs come from a slice that can change: they can differ from call to call",
			"the number of arguments is odd: the panic would move to start-up",
			"it is returned, stored or passed on: other code could overwrite the one that calls share",
			"an initializer in an earlier file runs the function: the order of initialization would change",
		},
	},
	SharesState: true,
	Find:        findReplacers,
	Signature:   buildingReplacer,
}

func buildingReplacer(beneath []stack.Frame) bool {
	return engine.Calling("strings.")(beneath) && engine.Through("strings.NewReplacer", "strings.(*Replacer).build")(beneath)
}

var replacerKind = engine.HoistKind{Noun: "Replacer", Suffix: "Replacer"}

func findReplacers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls("strings.NewReplacer") {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: buildingReplacer}
		// The cost is on the line that first uses it.
		if v := f.Holder(c); v != nil {
			for _, use := range v.Uses {
				s.Nodes = append(s.Nodes, use.Parent().Node())
			}
		} else {
			s.Nodes = append(s.Nodes, c.Parent().Node())
		}
		varies := func(arg ast.Expr) bool {
			_, fixed := f.FixedValue(arg)
			return !fixed && !f.IsConst(arg)
		}
		switch {
		case call.Ellipsis.IsValid() || slices.ContainsFunc(call.Args, varies):
			s.Advice = "move {call} to where its pairs are set and keep it, or use strings.ReplaceAll for a single pair"
			remember.Mend(f, c, s)
		case len(call.Args)%2 != 0:
			s.Rewrite = engine.Refuse("it panics on an odd number of arguments, and at package level that would stop the program at start-up")
		default:
			s.Rewrite = func(r *engine.Rewriter) error {
				value, comments := r.Outside(call)
				if err := r.Hoist(replacerKind, c, value, nil); err != nil {
					return err
				}
				r.KeepComments(comments)
				return r.Done("build the Replacer once")
			}
		}
		sites = append(sites, s)
	}
	return sites
}
