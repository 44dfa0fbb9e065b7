package effects

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// This file finds a function's summary, and iterates recursive functions until theirs settle.

const (
	// deepestCall is the longest chain of calls that is followed.
	deepestCall = 40
	// mostRounds is how often a recursive function is analysed before it counts as Unknown.
	mostRounds = 8
	// mostFacts is the size above which a summary would slow all its callers down.
	mostFacts = 500
	// mostEffort is how many steps the callees of one function that a rule asks about may take. Beyond it, they are Unknown.
	mostEffort = 8 * mostWork
)

type summaryKey struct {
	fn    *ssa.Function
	given string
}

// summaryCache holds the summaries that are finished, and those that wait for a recursion to settle.
type summaryCache struct {
	entries map[summaryKey]*summaryEntry
	depth   int
	// reliesOn is the least depth of a function in progress whose summary so far the current one has used.
	reliesOn int
	// provisional are the keys of the finished entries that rely on one in progress.
	provisional []summaryKey
}

type summaryEntry struct {
	summary *summary // nil means Unknown
	// reliesOn is the depth of the function in progress that must settle first, or 0 if the summary is final.
	reliesOn int
	// recursive is set if the entry was used while it was in progress.
	recursive bool
}

// isUnsettled reports whether a function is being analysed for unknown targets, or waits for a recursion that is.
func (c *summaryCache) isUnsettled(fn *ssa.Function) bool {
	e := c.entries[summaryKey{fn: fn}]
	return e != nil && e.reliesOn > 0
}

// isOwnFunction reports whether a function is declared in one of the user's packages.
func (a *analysis) isOwnFunction(fn *ssa.Function) bool {
	obj, ok := fn.Object().(*types.Func)
	if !ok {
		return false
	}
	meta := a.packageOf(obj, a.unitOf[fn.Prog])
	return meta != nil && a.isOwn(meta)
}

// withBody returns the declaration that a function refers to, which may be in another package, or nil.
func (a *analysis) withBody(fn *ssa.Function) *ssa.Function {
	if generic := fn.Origin(); generic != nil {
		fn = generic
	}
	if fn.Blocks != nil {
		return fn
	}
	obj, ok := fn.Object().(*types.Func)
	if !ok {
		return nil
	}
	meta := a.packageOf(obj, a.unitOf[fn.Prog])
	if meta == nil {
		return nil
	}
	return a.body(obj, meta)
}

// summaryOf returns what a function does when its parameters have the given targets, or nil if that is not known.
func (a *analysis) summaryOf(fn *ssa.Function, given []targets) *summary {
	fn = a.withBody(fn)
	if fn == nil {
		return nil
	}
	cache, key := &a.summaries, summaryKey{fn, keyOf(given)}
	if e := cache.entries[key]; e != nil {
		if e.reliesOn > 0 {
			e.recursive, cache.reliesOn = true, min(cache.reliesOn, e.reliesOn)
		}
		return e.summary
	}
	if cache.depth == deepestCall {
		return nil
	}
	// A rule's panic is caught further up. The summaries in progress claim too little, and must not outlive it.
	finished := false
	defer func() {
		if !finished {
			*cache = summaryCache{entries: map[summaryKey]*summaryEntry{}}
		}
	}()
	cache.depth++
	outer, earlier := cache.reliesOn, len(cache.provisional)
	// A recursive call starts as one that does nothing, except that it may go on for ever.
	e := &summaryEntry{summary: &summary{within: map[fact]token.Pos{}}, reliesOn: cache.depth}
	e.summary.add(fact{kind: doesFact, effect: (&flow{unit: a.unitOf[fn.Prog]}).own(Loops)}, fn.Pos())
	cache.entries[key] = e
	for round := 1; ; round++ {
		cache.reliesOn, e.recursive = deepestCall+1, false
		if a.refine(e, fn, given, round) {
			break
		}
		// What was worked out from the old summary has to be worked out again.
		for _, stale := range cache.provisional[earlier:] {
			delete(cache.entries, stale)
		}
		cache.provisional = cache.provisional[:earlier]
	}
	if cache.reliesOn < cache.depth {
		e.reliesOn, cache.provisional = cache.reliesOn, append(cache.provisional, key)
		for _, waiting := range cache.provisional[earlier:] {
			cache.entries[waiting].reliesOn = cache.reliesOn
		}
		outer = min(outer, cache.reliesOn)
	} else {
		e.reliesOn = 0
		for _, settled := range cache.provisional[earlier:] {
			cache.entries[settled].reliesOn = 0
		}
		cache.provisional = cache.provisional[:earlier]
	}
	cache.depth, cache.reliesOn, finished = cache.depth-1, outer, true
	return e.summary
}

// refine analyses a function once more, and reports whether its summary has settled.
func (a *analysis) refine(e *summaryEntry, fn *ssa.Function, given []targets, round int) (settled bool) {
	if e.summary == nil {
		return true
	}
	var next *summary
	if round <= mostRounds && a.effort <= mostEffort {
		next = a.summarize(fn, given)
	}
	if next == nil {
		e.summary = nil
		return !e.recursive
	}
	if !e.recursive && round == 1 {
		e.summary = next
		return true
	}
	grown := &summary{within: map[fact]token.Pos{}, returnsLists: next.returnsLists}
	for _, s := range []*summary{e.summary, next} {
		for _, f := range s.facts {
			grown.add(f, s.within[f])
		}
		grown.variables = withVariables(grown.variables, s.variables)
	}
	settled = len(grown.facts) == len(e.summary.facts) && len(grown.variables) == len(e.summary.variables)
	e.summary = grown
	return settled
}

// summarize analyses a function, with shorter paths if its graph or its summary would be too large.
func (a *analysis) summarize(fn *ssa.Function, given []targets) *summary {
	for _, longest := range []int{longestPath, 1, 0} {
		if f := a.analyse(fn, given, false, longest); f != nil {
			if s := f.summarize(); len(s.facts) <= mostFacts {
				return s
			}
		}
	}
	return nil
}
