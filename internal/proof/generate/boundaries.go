package generate

import (
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

// A condition that is wrong by one differs on a single value, and takes no branch that other inputs do not.
// Coverage therefore does not lead there, and a short search may not hit on it by chance. So each number and each
// text's length in a small script is set in turn to every value beside the function's constants and the other lengths.

const (
	boundaryEntries   = 4 // of one target, and as many again that are public
	boundaryConstants = 6
	boundaryScripts   = 48 // from one entry
)

// boundary is one value for one leaf of a kept script.
type boundary struct {
	entry  *entry
	target *target
	leaf   int
	value  int64
}

// lastLeavesFirst lists a script's leaves. Those of its last call are the likeliest to matter.
func lastLeavesFirst(s wire.Script) (leaves []*wire.Node) {
	for _, step := range slices.Backward(s.Steps) {
		leaves = appendLeaves(leaves, &wire.Node{Kids: step.Args})
	}
	return leaves
}

// planBoundaries takes an entry that is the smallest to reach some site of a target.
func (g *Generator) planBoundaries(e *entry, t *target) {
	const longestText = 300
	used := t.boundariesFrom.of(e.public)
	if e.size > smallSeed || *used == boundaryEntries || len(t.own.ints) == 0 {
		return
	}
	leaves := lastLeavesFirst(e.script)
	limits := slices.Clone(t.own.ints[:min(len(t.own.ints), boundaryConstants)])
	for _, leaf := range leaves {
		if isText(leaf) {
			limits = append(limits, int64(len(leaf.Text)))
		}
	}
	var values []int64
	for _, limit := range limits {
		for _, value := range []int64{limit, limit - 1, limit + 1} {
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	var numbers, lengths []boundary
	for i, leaf := range leaves {
		for _, value := range values {
			if isNumber(leaf) {
				numbers = append(numbers, boundary{e, t, i, value})
			} else if isText(leaf) && value >= 0 && value <= longestText {
				lengths = append(lengths, boundary{e, t, i, value})
			}
		}
	}
	if all := append(numbers, lengths...); len(all) > 0 {
		*used++
		g.boundaries = append(g.boundaries, all[:min(len(all), boundaryScripts)]...)
	}
}

// OwesBoundaries reports whether some boundary value has yet to be tried.
func (g *Generator) OwesBoundaries() bool { return len(g.boundaries) > 0 }

// nextBoundary makes the script of the oldest boundary. It has no steps if that may not be played.
func (g *Generator) nextBoundary() wire.Script {
	next := g.boundaries[0]
	g.boundaries = g.boundaries[1:]
	b := g.newBuilder(next.target, next.entry.public)
	b.load(next.entry.script)
	if leaf := lastLeavesFirst(b.script())[next.leaf]; isNumber(leaf) {
		setInt(leaf, next.value)
	} else {
		leaf.Text = []byte(resizeText(string(leaf.Text), int(next.value)))
	}
	if next.target.settled || !b.finish() {
		return wire.Script{}
	}
	return b.script()
}
