// Package guarded has the rule missing-fast-path, and the guards that other rules put in front of general code.
//
// Counts say which case is the usual one. Package partial then works out what the code does in that case, and
// the rewrite is a test for the case that returns the same. All other inputs go through the old code.
package guarded

import (
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var MissingFastPath = &engine.Rule{
	Name:    "missing-fast-path",
	Message: "the usual input takes the path that is written for all inputs",
	Advice:  "in {function}, test for the usual input first, and return its result at once",
	Manual: engine.Manual{
		Mechanism: "General code pays for its generality on every call: it sets up for a list that is empty, copies text that it does " +
			"not change, searches the tables of Unicode for an ASCII letter, or parses a short integer as a fraction of any size. " +
			"whet counts which inputs are usual, and then runs the code on symbols under the assumption that the input is of that kind. " +
			"If every path returns the same with no effect, a test for that kind can return it at once. The counts only choose the case: " +
			"the test makes it exact, and all other inputs go through the old code.",
		Gain:   "7.6 times faster on a sentence with nothing to escape",
		Before: "func slug(s string) string {\n\tvar b strings.Builder\n\t// ...\n}",
		After:  "func slug(s string) string {\n\tif unchangedBySlug(s) {\n\t\treturn strings.Clone(s)\n\t}\n\tvar b strings.Builder\n\t// ...\n}",
		RewrittenWhen: "a function, the rest of one, a loop with its set-up, or a call in a condition has a simple result for an input that is empty, an ASCII " +
			"character, or text of certain ASCII bytes; a local map or slice is mostly left empty, and nothing tells nil from empty; " +
			"package big parses what is mostly a short integer; or a sync.Map is cleared.",
		WithheldWhen: []string{
			"in the usual case the code has an effect, may panic, may not end, or calls what whet cannot see",
			"its result in that case depends on a setting other than one or two bools, on a table that other code can change, or on the system or a build tag",
			"what it does to a byte depends on the bytes before it",
			"the bytes that it leaves alone are too scattered for a short test",
			"a map that is mostly left empty is in a field, where a copy of the struct or a comparison could tell nil from empty",
		},
	},
	Find: findMissingFastPaths,
}

func findMissingFastPaths(f *query.Function) []*engine.Site {
	sites := emptySites(f)
	// A guard for the empty case also skips the making of what would be left empty.
	if len(sites) == 0 || f.Counted() == nil {
		sites = append(sites, lazySites(f)...)
	}
	return slices.Concat(sites, textSites(f), characterSites(f), numberSites(f), clearSites(f))
}
