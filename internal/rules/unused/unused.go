// Package unused has the rule about work whose result nothing needs.
package unused

import (
	"go/ast"
	"slices"
	"sync"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var Result = &engine.Rule{
	Name:    "unused-result",
	Message: "work is done whose result nothing needs",
	Advice:  "leave {code} out",
	Manual: engine.Manual{
		Mechanism: "The compiler removes no call, because it does not know which calls only compute. So a function formats an error " +
			"for a caller that drops it or only compares it with nil, a second call or look-up repeats one whose result is at hand, a pattern is " +
			"matched and then searched for again, a loop goes on after its answer is known, a list is built only for its length, " +
			"and a costly operand comes before the cheap test that the counts show to decide. A function that builds a result for " +
			"nothing gains a parameter that says whether the caller reads it. Its other callers get what they got before, " +
			"through a wrapper with the old name.",
		Gain:   "about 100 times faster where the message is all the work",
		Before: "func check(n int) error {\n\tif n > limit {\n\t\treturn fmt.Errorf(\"%d is too large\", n)\n\t}\n\treturn nil\n}\n\nfunc Fits(n int) bool { return check(n) == nil }",
		After: "func check(n int, explain bool) error {\n\tif n > limit {\n\t\tif !explain {\n\t\t\treturn errUnexplained\n\t\t}\n\t\treturn fmt.Errorf(\"%d is too large\", n)\n\t}\n\treturn nil\n}\n\n" +
			"func Fits(n int) bool { return check(n, false) == nil }",
		RewrittenWhen: "the work that is left out has no effect and cannot panic, String and Error methods included, and all the code " +
			"between it and its caller is in one package. A second call may be one that panics, since the first did not.",
		WithheldWhen: []string{
			"a value in the message has a String or Error method that whet cannot see, or one with an effect",
			"the error is built in another package, or behind an exported interface or function type",
			"something between two equal calls could change what they read, or one of their results is changed or kept",
			"each of two equal calls makes a pointer that is compared or kept, as time.FixedZone does for a time",
			"the first of two equal calls runs on only some paths, and has no place for a variable",
			"a later turn of the loop could panic or have an effect, as the Is method that errors.Is calls can",
			"a function whose signature would change is kept in a field that reflection can reach",
		},
	},
	LeastShare: leastShare,
	Find: func(f *query.Function) []*engine.Site {
		return slices.Concat(findDiscarded(f), findSecondCalls(f), findTestThenUse(f), findRepeatedInHelpers(f), findDecidedLoops(f),
			findCountedLists(f), findSeldomNeeded(f))
	},
}

// leastShare is the share of processor time below which unused work is not worth a finding.
const leastShare = 0.01

// lazily puts off a slow question until a cost depends on the answer. If the question panics, the answer is no.
func lazily(f *query.Function, ask func() bool) func() bool {
	return sync.OnceValue(func() (yes bool) {
		_ = f.Try("the rule unused-result", func() { yes = ask() })
		return yes
	})
}

// costsOn keeps the costs on the lines of some nodes.
func costsOn(f *query.Function, costs []evidence.Cost, at []query.Cursor) []evidence.Cost {
	return slices.DeleteFunc(slices.Clone(costs), func(cost evidence.Cost) bool {
		return !slices.ContainsFunc(at, func(c query.Cursor) bool { return f.File.Covers(c.Node(), cost.Site.Line) })
	})
}

func nodesOf(cursors []query.Cursor) (nodes []ast.Node) {
	for _, c := range cursors {
		nodes = append(nodes, c.Node())
	}
	return nodes
}
