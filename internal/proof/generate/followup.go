package generate

import (
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

const (
	mostFailures = 1000
	smallSeed    = 400 // one of this size is not worth shortening
)

// job is a series of edits that a kept script's trace suggests. Each is made on a fresh copy of the script.
type job struct {
	entry        *entry
	target       *target
	done, rounds int
	// edit reports whether it changed anything.
	edit func(b *builder, round int) bool
}

func (g *Generator) planFollowUps(e *entry, t *target, reached, stateDiffers bool) {
	add := func(rounds int, edit func(*builder, int) bool) {
		const mostJobs = 500
		if rounds == 0 {
			return
		}
		jobs := g.jobs.of(e.public)
		if len(*jobs) >= mostJobs {
			*jobs = (*jobs)[1:]
		}
		*jobs = append(*jobs, &job{entry: e, target: t, rounds: rounds, edit: edit})
	}
	if fresh := g.freshOperands(e, reached); len(fresh) > 0 {
		add(operandRounds*len(fresh), func(b *builder, round int) bool {
			return b.useOperands(fresh[round%len(fresh)], round/len(fresh))
		})
	}
	if !reached {
		return
	}
	var failures []string
	for _, name := range e.failable {
		const scriptsPerFailure = 8
		seen := g.failuresSeen[name]
		if name != e.script.Fail && seen < scriptsPerFailure && (seen > 0 || len(g.failuresSeen) < mostFailures) {
			g.failuresSeen[name]++
			failures = append(failures, name)
		}
	}
	add(len(failures), func(b *builder, round int) bool {
		b.fail = failures[round]
		return true
	})
	if e.readClock && !slices.ContainsFunc(e.script.Steps, func(s wire.Step) bool { return s.Wait > 0 }) {
		add(4, func(b *builder, _ int) bool {
			b.repeatStep()
			b.addWait()
			return true
		})
	}
	const scriptsToProbe = 4
	if t.SharesState && e.public && t.keysProbed < scriptsToProbe {
		if rounds, edit := t.keyProbes(e.script); rounds > 0 {
			t.keysProbed++
			add(rounds, edit)
		}
	}
	if stateDiffers {
		add(8, func(b *builder, _ int) bool { return b.extend() })
	}
	if e.seed != nil && e.size > smallSeed {
		add(8, func(b *builder, _ int) bool {
			b.reduce(smallSeed)
			b.reduces = e.seed
			return true
		})
	}
	if e.seed != nil {
		add(2, func(b *builder, _ int) bool { return b.extend() })
		add(3, func(b *builder, _ int) bool { return b.repeatStep() })
	}
}

// keyProbes repeats a call in each way that shows a cache with a wrong key, since random edits seldom hit on the
// right one. It changes each leaf alone, and then each pair of neighbouring texts so that they join to the same key.
func (t *target) keyProbes(s wire.Script) (rounds int, edit func(*builder, int) bool) {
	const mostLeaves, mostPairs, mostSeparators, longestSeparator = 8, 3, 16, 2
	i := slices.IndexFunc(s.Steps, func(step wire.Step) bool { return slices.Contains(t.leading, step.Op) })
	if i < 0 || len(s.Steps) >= mostSteps {
		return 0, nil
	}
	texts := func(leaves []*wire.Node) []*wire.Node {
		return slices.DeleteFunc(leaves, func(n *wire.Node) bool { return !n.Whole })
	}
	leaves := appendLeaves(nil, &wire.Node{Kids: s.Steps[i].Args})
	// Each leaf is changed once in the first call and once in the second.
	alone := 2 * min(len(leaves), mostLeaves)
	pairs := max(0, min(len(texts(leaves))-1, mostPairs))
	separators := slices.Clone(keySeparators)
	for _, word := range t.own.words {
		if word != "" && len(word) <= longestSeparator && len(separators) < mostSeparators && !slices.Contains(separators, word) {
			separators = append(separators, word)
		}
	}
	return alone + pairs*len(separators), func(b *builder, round int) (edited bool) {
		b.insertAt(i+1, func() {
			step, copies, originals := b.copyStep(i)
			if round < alone {
				if edited = round/2 < len(copies); edited {
					b.editScalar([][]*wire.Node{copies, originals}[round%2][round/2])
				}
			} else {
				copies, originals = texts(copies), texts(originals)
				pair, separator := (round-alone)%pairs, separators[(round-alone)/pairs]
				if edited = pair+1 < len(copies); edited {
					joinAlike(originals[pair], copies[pair+1], separator)
				}
			}
			b.add(step)
		})
		return edited
	}
}

// followUp makes the next script of some job, and reports whether there was one.
func (b *builder) followUp() bool {
	const attempts = 8
	jobs := b.jobs.of(b.public)
	chosen := b.target
	for range attempts {
		if len(*jobs) == 0 {
			break
		}
		// The newest job is most often the next step of a climb. Of any two others, the smaller script goes first.
		i := len(*jobs) - 1
		if b.oneIn(2) {
			i = b.rand.IntN(len(*jobs))
			if other := b.rand.IntN(len(*jobs)); (*jobs)[other].entry.size < (*jobs)[i].entry.size {
				i = other
			}
		}
		j := (*jobs)[i]
		j.done++
		if j.done == j.rounds || j.target.settled {
			*jobs = slices.Delete(*jobs, i, i+1)
		}
		if j.target.settled {
			continue
		}
		b.target = j.target
		if b.load(j.entry.script); j.edit(b, j.done-1) {
			return true
		}
	}
	b.target = chosen
	b.load(wire.Script{})
	return false
}

// isNearest reports whether an entry is the smallest that reaches the site above some wanted one.
func (g *Generator) isNearest(e *entry, t *target) bool {
	b := &builder{Generator: g, target: t}
	return slices.ContainsFunc(t.wanted, func(position int) bool { return b.entryBefore(position, e.public) == e })
}

// planSweep changes each byte of an entry's short texts in turn. Operands tell only of comparisons
// that failed, so this is what leads to the branch for a byte that was as the code expected.
func (g *Generator) planSweep(e *entry, t *target) {
	const longest, mostBytes = 80, 400
	type place struct{ leaf, at int }
	var places []place
	for i, leaf := range lastLeavesFirst(e.script) {
		for at := 0; at < len(leaf.Text) && len(leaf.Text) <= longest && len(places) < mostBytes; at++ {
			places = append(places, place{i, at})
		}
	}
	if len(places) == 0 {
		return
	}
	jobs := g.jobs.of(e.public)
	*jobs = append(*jobs, &job{entry: e, target: t, rounds: len(places), edit: func(b *builder, round int) bool {
		leaf := lastLeavesFirst(b.script())[places[round].leaf]
		leaf.Text = slices.Clone(leaf.Text)
		leaf.Text[places[round].at] = pick(b, []byte("!~ Z\x80"))
		return true
	}})
}
