// Package rules names the cause of a measured cost and, where that is safe, rewrites it.
//
// A rule finds sites in a function's typed syntax. The engine joins them with measured cost,
// so a cold site is never reported, and it owns imports, names and formatting.
package rules

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/stack"
)

// Rule is one kind of fault.
type Rule struct {
	Name    string
	Message string // what is wrong, in a phrase
	Advice  string // the fix, in a sentence
	Manual  Manual
	// SharesState is set if the rewrite makes calls share a value, so that races need a check.
	SharesState bool

	// find returns the places in a function that have the fault's shape.
	find func(*function) []*site
	// signature, if set, recognises the fault by its mechanism alone, where find sees no site.
	signature mechanism
	// guess, if set, names the likely cause where there is no source to look at.
	guess *guess
}

// guess is a mechanism that usually means a rule's fault, and what can be said on that alone.
type guess struct {
	mechanism       mechanism
	message, advice string
}

// Manual is a rule's page in whet explain.
type Manual struct {
	Mechanism     string   `json:"mechanism"`
	Before        string   `json:"before"`
	After         string   `json:"after"`
	RewrittenWhen string   `json:"rewritten_when"`
	WithheldWhen  []string `json:"withheld_when"`
}

// All returns every rule. HotSpot is last.
func All() []*Rule {
	return []*Rule{
		regexpPerCall, replacerPerCall, concatLoop, missingPrealloc, fmtHotPath, GoroutineLeak, RetainedMemory,
		SerialWork, GoroutinePerItem, ChattyChannel, SchedulerLatency, BlockingSyscalls, GCPressure, HotSpot,
	}
}

// Rewrites reports whether the rule can mend what it finds.
func (r *Rule) Rewrites() bool { return r.find != nil }

// Named returns the rule with this name, or nil.
func Named(name string) *Rule {
	if i := slices.IndexFunc(All(), func(r *Rule) bool { return r.Name == name }); i >= 0 {
		return All()[i]
	}
	return nil
}

// site is one occurrence of a fault.
type site struct {
	nodes     []ast.Node // the lines of these bear its cost
	mechanism mechanism  // the part of those lines' cost that is the fault's
	// allocates is set if the fault allocates with no library call in between. Heap profiles
	// drop the runtime's frames, so such allocations come with no mechanism.
	allocates bool
	message   string // if the rule's own does not fit
	advice    string
	// rewrite mends the site, or returns a reason from withhold.
	rewrite func(*rewriter) error
}

// mechanism recognises the frames beneath a line, outermost first.
type mechanism func(beneath []stack.Frame) bool

// through matches stacks with a function that starts with one of the prefixes.
func through(prefixes ...string) mechanism {
	return func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
		})
	}
}

// calling matches stacks in which the line itself calls such a function.
func calling(prefixes ...string) mechanism {
	return func(beneath []stack.Frame) bool { return through(prefixes...)(beneath[:min(1, len(beneath))]) }
}

// refuse is the rewrite of a site that has none.
func refuse(reason string) func(*rewriter) error {
	return func(*rewriter) error { return withhold("%s", reason) }
}
