// Package generate makes up the scripts that both versions of a program play, and shrinks those that differ.
//
// It is a fuzzer that knows the types of its inputs. A script is either composed afresh, from constructors, a call
// that leads to a changed function, and calls that observe the outcome, or it is a mutation of one in the corpus.
// The corpus holds the real calls, and the scripts whose traces showed something new. The package runs nothing
// itself, and the same seed and traces give the same scripts.
package generate

import (
	"math/rand/v2"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

// Large scripts are slow to send and to play, so they are rationed. Sizes are as sizeWithCopies counts them.
const (
	largeScript        = 4000
	firstAllowance     = 1 << 20
	allowancePerScript = 400
)

// Generator makes up scripts, and learns from their traces. It is not safe for concurrent use.
type Generator struct {
	*index
	corpus
	rand    *rand.Rand
	targets []*target
	owners  map[int]*target // by site
	shared  dictionary      // from real calls and from comparisons

	unplayed  []wire.Script // seeds
	lastID    int
	allowance int // for large scripts
}

// New returns a generator that calls the ops of a catalog. It never modifies the plan or the catalog.
func New(plan *instrument.Plan, catalog *wire.Catalog, seed uint64) *Generator {
	g := &Generator{
		index:     newIndex(plan, catalog),
		corpus:    newCorpus(),
		rand:      rand.New(rand.NewPCG(seed, 0)),
		owners:    map[int]*target{},
		allowance: firstAllowance,
	}
	for i := range plan.Targets {
		g.addTarget(&plan.Targets[i])
	}
	for _, call := range catalog.Calls {
		g.AddSeed(wire.Script{Steps: []wire.Step{{ID: g.newID(), Op: call.ID.Op, Args: call.Args}}})
	}
	for _, value := range g.realOrder {
		for _, leaf := range value.leaves {
			g.shared.addValue(leaf)
		}
	}
	return g
}

// AddSeed adds a script to play as it is before any that is made up, and then to mutate.
// Steps that cannot be called are dropped.
func (g *Generator) AddSeed(s wire.Script) {
	s = clone(s)
	if s.Steps = g.playable(s.Steps); len(s.Steps) == 0 {
		return
	}
	g.unplayed = append(g.unplayed, s)
	g.seeds[&s.Steps[0]] = nil
	for i := range s.Steps {
		g.addCall(s.Steps, i, g.rand)
	}
	s.Walk(g.shared.addValue)
}

// Next returns the next script, which the caller must not modify. It has no steps if every target
// is settled, or none of the others can be called.
func (g *Generator) Next() wire.Script {
	if len(g.unplayed) > 0 {
		s := g.unplayed[0]
		g.unplayed = g.unplayed[1:]
		return s
	}
	g.allowance += allowancePerScript
	if g.OwesBoundaries() && g.rand.IntN(3) == 0 {
		if s := g.nextBoundary(); len(s.Steps) > 0 {
			return s
		}
	}
	const attempts = 200
	for attempt := range attempts {
		// Where nothing but a large real value leads to the changed code, the search goes on with that.
		if attempt == attempts/2 {
			g.allowance = max(g.allowance, 1)
		}
		t := g.pickTarget()
		if t == nil {
			break
		}
		// An attempt at a public script fails if the target has no public caller.
		b := g.newBuilder(t, g.rand.IntN(4) > 0)
		if b.build() && b.finish() {
			if b.reduces != nil {
				g.seeds[&b.steps[0]] = b.reduces
			}
			return b.script()
		}
	}
	return wire.Script{}
}

// build fills in the builder's script in one of three ways, and reports whether it could.
func (b *builder) build() bool {
	if b.oneIn(3) && b.followUp() {
		return true
	}
	if !b.oneIn(4) {
		if e := b.pickEntry(); e != nil {
			b.mutate(e)
			return true
		}
	}
	return b.compose()
}

// finish applies the rules that hold for every script, however it was made, and reports whether to play it.
func (b *builder) finish() bool {
	if b.steps = b.playable(b.steps); len(b.steps) == 0 {
		return false
	}
	b.limitNumbers()
	b.keepConstants()
	public := b.Public(b.script())
	if b.public && !public {
		return false
	}
	changesValues := false
	for i := range b.steps {
		if !public {
			b.steps[i].Then = ""
		}
		changesValues = changesValues || b.steps[i].Then != ""
	}
	if changesValues {
		// Whether an append moves a slice depends on its capacity, so with spare capacity
		// two right versions could differ in which values share memory.
		b.script().Walk(func(n *wire.Node) { n.Spare = 0 })
	}
	if size := b.sizeWithCopies(b.script()); size > largeScript {
		if b.allowance <= 0 {
			return false
		}
		b.allowance -= size
	}
	return true
}
