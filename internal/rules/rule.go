// Package rules names the cause of a measured cost and, where that is safe, rewrites it.
//
// A rule finds sites in a function's typed syntax. The engine joins them with measured cost,
// so a cold site is never reported, and it owns imports, names and formatting.
package rules

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

// Rule is one kind of fault.
type Rule struct {
	Name    string
	Message string // what is wrong, in a phrase
	Advice  string // the fix, in a sentence
	Manual  Manual
	// SharesState is set if the rewrite makes calls share a value, so that races need a check.
	SharesState bool
	// advises is set if no site has a rewrite.
	advises bool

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
	Gain          string   `json:"gain,omitempty"` // as BenchmarkGains measured it
	Before        string   `json:"before"`
	After         string   `json:"after"`
	RewrittenWhen string   `json:"rewritten_when"`
	WithheldWhen  []string `json:"withheld_when"`
}

// precedence decides which rule gets a cost that several recognise: the larger fault comes first.
var precedence = strings.Fields(`eager-log-argument regexp-compile-per-call replacer-per-call compressor-per-call lock-contention
	connection-not-reused io-per-item unbuffered-io read-whole-input quadratic-scan repeated-parse transform-to-inspect needless-conversion
	eager-work loop-invariant string-concat-loop regexp-for-simple-parse pool-misuse needless-copy missing-prealloc large-value-copy
	buffer-not-pooled fmt-hot-path slow-sort reflection-hot-path stack-capture defer-in-loop timer-per-call missing-timeout cgo-call finalizer
	allocation-per-item avoidable-escape missed-inline bounds-check goroutine-leak retained-memory
	serial-work goroutine-per-item chatty-channel scheduler-latency blocking-syscalls gc-pressure hot-spot`)

var all []*Rule

// The list is made here and not by an initializer, which could not refer to rules that refer to it.
func init() {
	all = slices.Concat(memoryRules, dataRules, workRules, systemRules, []*Rule{
		regexpPerCall, replacerPerCall, concatLoop, missingPrealloc, fmtHotPath, GoroutineLeak, RetainedMemory,
		SerialWork, GoroutinePerItem, ChattyChannel, SchedulerLatency, BlockingSyscalls, GCPressure, HotSpot,
	})
	slices.SortFunc(all, func(a, b *Rule) int { return slices.Index(precedence, a.Name) - slices.Index(precedence, b.Name) })
}

// All returns every rule, in order of precedence. HotSpot is last.
func All() []*Rule { return all }

// ReadsSource reports whether the rule looks for sites in a function.
func (r *Rule) ReadsSource() bool { return r.find != nil }

// Rewrites reports whether the rule can mend what it finds.
func (r *Rule) Rewrites() bool { return r.find != nil && !r.advises }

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
	// objectSize is that of each of those allocations, if it is known.
	objectSize int64
	// waits is set if time spent waiting for a lock or a channel can be the fault's too.
	waits bool
	// lifts is set if the fault's cost shows in the user's own functions that its lines call, up to
	// three calls down. The mechanism then gets those frames too, and the cost moves up to here.
	lifts bool
	// yields is set if it leaves those functions the cost that a rule explains in them.
	yields bool
	// mended is set if the fault is put right here. What is left of its cost is then no finding of the rule, whatever its signature.
	mended bool
	// rare are statements that must bear little cost, for the fault to be one.
	rare []ast.Stmt
	// confirm, if set, has the last word, given all the cost that the site would get. It is called only
	// for a site that has some, so it may be slow. It may set message and advice.
	confirm func([]evidence.Cost) bool
	message string // if the rule's own does not fit
	advice  string
	// rewrite mends the site, or returns a reason from withhold. It is nil for a rule that only advises.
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

// ownCode matches time in the line's own instructions, with no call beneath it.
func ownCode(beneath []stack.Frame) bool {
	return len(beneath) == 0 || beneath[0].Function == "runtime.asyncPreempt"
}

// anything matches all of a line's cost.
func anything([]stack.Frame) bool { return true }

// either matches what any of the mechanisms does.
func either(mechanisms ...mechanism) mechanism {
	return func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(mechanisms, func(m mechanism) bool { return m(beneath) })
	}
}

// refuse is the rewrite of a site that has none.
func refuse(reason string) func(*rewriter) error {
	return func(*rewriter) error { return withhold("%s", reason) }
}
