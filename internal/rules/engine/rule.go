// Package engine is what a rule is made of: its sites, the mechanisms that tie a site to a profile, the
// rewriter, and the transformations that rules share. Those are hoisting to package level (hoist.go), moving
// within a function (move.go), reuse (reuse.go) and replacing a call (replace.go).
package engine

import (
	"fmt"
	"go/ast"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/query"
)

// Rule is one kind of fault.
type Rule struct {
	Name    string
	Message string // what is wrong, in a phrase
	Advice  string // the fix, in a sentence; advice.go lists its placeholders
	Manual  Manual
	// SharesState is set if the rewrite makes calls share a value, so that races need a check.
	SharesState bool
	// IdleBranches is set if the rewrite adds or removes branches that calls may be unable to take, such as one for
	// another log level or for an error that cannot occur. The proof lists them, and does not withhold the fix.
	IdleBranches bool
	// LeastShare is the share that the rule asks of some or all of its sites, or 0. A lighter site's cost goes to a hot spot.
	LeastShare float64
	// Releases is set if the rewrite releases a resource. Its sites come from a diagnosis, and it is judged by growth that stops.
	Releases bool
	// Advises is set if no site has a rewrite.
	Advises bool

	// Find returns the places in a function that have the fault's shape.
	Find func(*query.Function) []*Site
	// Signature, if set, recognises the fault by its mechanism alone, where find sees no site.
	Signature Mechanism
	// Guess, if set, names the likely cause where there is no source to look at.
	Guess *Guess
}

// Guess is a mechanism that usually means a rule's fault, and what can be said on that alone.
type Guess struct {
	Mechanism       Mechanism
	Message, Advice string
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

// GeneralAdvice is the advice for no code in particular.
func (r *Rule) GeneralAdvice() string { return General(r.Advice) }

// ReadsSource reports whether the rule looks for sites in a function.
func (r *Rule) ReadsSource() bool { return r.Find != nil }

// Rewrites reports whether the rule can mend what it finds.
func (r *Rule) Rewrites() bool { return (r.Find != nil && !r.Advises) || r.Releases }

// Site is one occurrence of a fault.
type Site struct {
	Nodes     []ast.Node // the lines of these bear its cost
	Mechanism Mechanism  // the part of those lines' cost that is the fault's
	// Allocates is set if the fault allocates with no library call in between. Heap profiles
	// drop the runtime's frames, so such allocations come with no mechanism.
	Allocates bool
	// ObjectSize is that of each of those allocations, if it is known.
	ObjectSize int64
	// Waits is set if time spent waiting for a lock or a channel can be the fault's too.
	Waits bool
	// Lifts is set if the fault's cost shows in the user's own functions that its lines call, up to
	// five calls down. The mechanism then gets those frames too, and the cost moves up to here.
	Lifts bool
	// Yields is set if it leaves those functions the cost that a rule explains in them.
	Yields bool
	// ComesLast is set if the site has no rewrite and covers much, so that it gets only what no other site in the function explains.
	ComesLast bool
	// Mended is set if the fault is put right here. What is left of its cost is then no finding of the rule, whatever its signature.
	Mended bool
	// Rare are statements that must bear little cost, for the fault to be one.
	Rare []ast.Stmt
	// Confirm, if set, has the last word, given all the cost that the site would get. It is called only
	// for a site that has some, so it may be slow. It may set message and advice.
	Confirm func([]evidence.Cost) bool
	Message string // if the rule's own does not fit
	Advice  string
	// Facts are whole sentences that show the fault, which the finding states. Confirm may set them.
	Facts []string
	// Rewrite mends the site, or returns a reason from withhold. It is nil for a rule that only advises.
	Rewrite func(*Rewriter) error
	// Variants are other rewrites of the site. A fix times them against Rewrite, and keeps the best.
	// If Rewrite is withheld, the first of them that is not takes its place.
	Variants []func(*Rewriter) error
	// VariantsDoLess is set if they are parts of Rewrite. They are then not timed, and are tried only if that fails the proof.
	VariantsDoLess bool
}

// Refuse is the rewrite of a site that has none.
func Refuse(reason string) func(*Rewriter) error {
	return func(*Rewriter) error { return Withhold("%s", reason) }
}

// Withhold returns the reason that a rewrite is not safe.
func Withhold(format string, args ...any) error { return fmt.Errorf(format, args...) }
