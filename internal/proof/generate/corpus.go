package generate

import (
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

// corpus is what the traces so far have taught.
type corpus struct {
	// seeds has the first step of each seed that is yet to be observed, and of each shorter form of one.
	seeds map[*wire.Step]*reduction
	sites map[int]*site
	given map[argument]wire.Classes
	jobs  byAccess[[]*job]
	// boundaries are the values that are still to be tried, the oldest first.
	boundaries []boundary

	operandsSeen map[wire.Operands]int
	sidesSeen    map[wire.Operands]int // by one operand alone, as A
	failuresSeen map[string]int
	readClock    bool
	// overruns counts, by op, the scripts that gave it a huge number and then crashed or took too long.
	overruns map[int]overruns
}

func newCorpus() corpus {
	return corpus{
		seeds: map[*wire.Step]*reduction{}, sites: map[int]*site{}, given: map[argument]wire.Classes{},
		operandsSeen: map[wire.Operands]int{}, sidesSeen: map[wire.Operands]int{},
		failuresSeen: map[string]int{}, overruns: map[int]overruns{},
	}
}

// argument names one parameter of a changed function.
type argument struct{ function, position int }

type site struct {
	hits     int
	smallest byAccess[*entry]
}

// entry is a script that is kept to be mutated.
type entry struct {
	script    wire.Script
	size      int
	public    bool
	seed      *reduction // nil unless it is a seed
	work      int        // as in a Trace
	picks     int
	operands  []wire.Operands // those seen least often come first
	failable  []string
	readClock bool
}

// cost is lower for an entry that is more worth mutating.
func (e *entry) cost() int {
	const fixed = 200 // what any script costs, whatever its size
	effort := e.size + e.work/20
	if e.seed != nil {
		effort /= 8 // a real input is valid, and has parts that no trace shows to matter
	}
	return (fixed + effort) * (e.picks + 4)
}

// reduction is the search for a shorter form of a seed that reaches as many sites.
type reduction struct{ sites, size int }

// noteSeed takes a new seed, for which r is nil, or a shorter form of one. It returns nil if that is no better.
func noteSeed(r *reduction, size int, trace *wire.Trace) *reduction {
	sites := len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(trace.Reached...)))))
	if r == nil {
		return &reduction{sites, size}
	}
	if sites < r.sites || 4*size > 3*r.size {
		return nil
	}
	r.size = size
	return r
}

// Observe learns from what a script did in the two versions. A trace is nil if its process crashed.
// The generator may keep the script, so the caller must not modify it afterwards.
func (g *Generator) Observe(s wire.Script, old, changed *wire.Trace) {
	if len(s.Steps) == 0 {
		return
	}
	reduces, seed := g.seeds[&s.Steps[0]]
	delete(g.seeds, &s.Steps[0])
	if old == nil || changed == nil || old.TooLong || changed.TooLong {
		g.noteOverrun(s)
		return
	}
	e := &entry{script: s, size: sizeOf(s), work: max(old.Work, changed.Work), public: g.Public(s)}
	e.readClock = old.ReadClock || changed.ReadClock
	if seed {
		e.seed = noteSeed(reduces, e.size, old)
	}
	g.readClock = g.readClock || e.readClock
	reached, smallest := g.noteSites(e, old, changed)
	newClasses := g.noteGiven(old, changed)
	e.failable = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Failable, changed.Failable))))
	newFailure := len(g.failuresSeen) < mostFailures &&
		slices.ContainsFunc(e.failable, func(name string) bool { return g.failuresSeen[name] == 0 })
	hidden := len(reached) > 0 && onlyStateDiffers(old, changed) && g.worthExtending(reached[0])
	novel := old.Novel+changed.Novel > 0
	closer := old.Closer+changed.Closer > 0
	if e.seed == nil && !smallest && !newClasses && !newFailure && !hidden && !novel && !closer {
		return
	}
	e.operands = g.noteOperands(slices.Concat(old.Operands, changed.Operands))
	for _, t := range reached {
		if g.isSmallestIn(e, t) {
			g.planBoundaries(e, t)
		}
	}
	if t := g.keep(e, reached); t != nil {
		g.planFollowUps(e, t, len(reached) > 0, hidden)
		if i := slices.IndexFunc(reached, func(t *target) bool { return len(t.wanted) > 0 && g.isNearest(e, t) }); smallest && i >= 0 {
			g.planSweep(e, reached[i])
		}
	}
}

// noteSites returns the targets that a script reached. It also reports whether the script is
// the first to reach some site, or much smaller than any that did.
func (g *Generator) noteSites(e *entry, traces ...*wire.Trace) (reached []*target, smallest bool) {
	for _, trace := range traces {
		for _, ids := range trace.Reached {
			for _, id := range ids {
				s := g.sites[id]
				if s == nil {
					s = &site{}
					g.sites[id] = s
				}
				s.hits++
				if best := s.smallest.of(e.public); *best == nil || 4*e.size < 3*(*best).size {
					*best, smallest = e, true
				}
				if t := g.owners[id]; t != nil && !slices.Contains(reached, t) {
					reached = append(reached, t)
				}
			}
		}
	}
	return reached, smallest
}

// isSmallestIn reports whether an entry is the smallest that reaches some site of a target.
func (g *Generator) isSmallestIn(e *entry, t *target) bool {
	return slices.ContainsFunc(t.Func.Sites, func(id int) bool {
		return g.sites[id] != nil && *g.sites[id].smallest.of(e.public) == e
	})
}

func (g *Generator) noteGiven(traces ...*wire.Trace) (isNew bool) {
	for _, trace := range traces {
		for function, args := range trace.Given {
			for position, classes := range args {
				if key := (argument{function, position}); classes&^g.given[key] != 0 {
					g.given[key] |= classes
					isNew = true
				}
			}
		}
	}
	return isNew
}

// onlyStateDiffers reports whether the versions left different private state, and agreed in all that a caller saw.
func onlyStateDiffers(old, changed *wire.Trace) bool {
	var state, rest uint64
	for _, aspects := range [][]wire.Aspect{old.Aspects, changed.Aspects} {
		for _, a := range aspects {
			// Equal aspects cancel out. The factor keeps the same sum at two steps from doing so.
			sum := a.Sum * uint64(2*a.Step+1)
			if a.Name == wire.State {
				state ^= sum
			} else {
				rest ^= sum
			}
		}
	}
	return state != 0 && rest == 0
}

// worthExtending thins out the scripts whose state differs, since after a right patch that may be all of them.
func (g *Generator) worthExtending(t *target) bool {
	const always = 16
	t.stateDiffered++
	return g.rand.IntN(t.stateDiffered) < always
}

// keep files an entry under its targets, and returns the one that needs it most, or nil if none does.
func (g *Generator) keep(e *entry, reached []*target) *target {
	var neediest *target
	need := 0
	for _, t := range g.targets {
		score := t.weight()
		switch {
		case t.settled:
			continue
		case slices.Contains(reached, t):
			insert(t.reaching.of(e.public), e)
			score *= 2
		case t.calledBy(e.script):
			insert(t.approaching.of(e.public), e)
		default:
			continue
		}
		if score = score*8 + g.rand.IntN(8); score > need {
			neediest, need = t, score
		}
	}
	if len(reached) > 0 && e.seed == nil && e.size < largeScript {
		for i := range e.script.Steps {
			g.addCall(e.script.Steps, i, g.rand)
		}
	}
	return neediest
}

// insert adds an entry to a list. From a full one it drops the entry that is least worth mutating.
func insert(list *[]*entry, e *entry) {
	const mostKept = 200
	if len(*list) >= mostKept {
		worst := 0
		for i, other := range *list {
			if other.cost() > (*list)[worst].cost() {
				worst = i
			}
		}
		*list = slices.Delete(*list, worst, worst+1)
	}
	*list = append(*list, e)
}

// pickEntry chooses a kept script to mutate for the builder's target, or returns nil.
func (b *builder) pickEntry() *entry {
	t := b.target
	// A script that is not public can start from one that is, and edit its private state.
	public := b.public || b.oneIn(4)
	var e *entry
	switch n := b.rand.IntN(8); {
	case n < 2 && len(t.wanted) > 0:
		e = b.entryBefore(pick(b, t.wanted), public)
	case n < 4 && len(t.Func.Sites) > 0:
		e = b.entryAtRareSite(public)
	}
	if e != nil {
		return e
	}
	list := *t.reaching.of(public)
	if others := *t.approaching.of(public); len(others) > 0 && (len(list) == 0 || b.oneIn(10)) {
		list = others
	}
	if len(list) == 0 {
		return nil
	}
	e = pick(b, list)
	for range 2 {
		if other := pick(b, list); other.cost() < e.cost() {
			e = other
		}
	}
	return e
}

// entryBefore returns a script that reached the nearest site above a wanted one, which is likely to be its condition.
func (b *builder) entryBefore(position int, public bool) *entry {
	for _, id := range slices.Backward(b.target.Func.Sites[:position+1]) {
		if s := b.sites[id]; s != nil && *s.smallest.of(public) != nil {
			return *s.smallest.of(public)
		}
	}
	return nil
}

func (b *builder) entryAtRareSite(public bool) *entry {
	var rarest *site
	for range 4 {
		s := b.sites[pick(b, b.target.Func.Sites)]
		if s != nil && *s.smallest.of(public) != nil && (rarest == nil || s.hits < rarest.hits) {
			rarest = s
		}
	}
	if rarest == nil {
		return nil
	}
	return *rarest.smallest.of(public)
}
