package patterns

import (
	"regexp/syntax"
	"slices"
)

// This file decides whether a simpler pattern finds the same groups as the whole one. Which of its matches the regexp
// prefers is hard to say, so the question is whether all of them have those groups.

// mostMarks is how many starts and ends of groups a set of marks can hold.
const mostMarks = 64

// An arrival is an instruction that reads a character or matches, and the marks that were passed on the way to it.
type arrival struct {
	pc    uint32
	marks uint64
}

// withCaptures turns each mark into an empty group, which a program keeps.
func withCaptures(n *node) *node {
	if isMark(n) {
		return &node{Op: syntax.OpCapture, Cap: n.Cap, Sub: []*node{concat()}}
	}
	changed := *n
	changed.Sub = nil
	for _, sub := range n.Sub {
		changed.Sub = append(changed.Sub, withCaptures(sub))
	}
	return &changed
}

// arrivals returns where a program can get without reading a character. Assertions count as met.
func (p program) arrivals(pc uint32) (found []arrival) {
	seen := map[arrival]bool{}
	var follow func(at arrival)
	follow = func(at arrival) {
		if seen[at] {
			return
		}
		seen[at] = true
		switch inst := &p.Inst[at.pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			follow(arrival{inst.Out, at.marks})
			follow(arrival{inst.Arg, at.marks})
		case syntax.InstNop, syntax.InstEmptyWidth:
			follow(arrival{inst.Out, at.marks})
		case syntax.InstCapture:
			follow(arrival{inst.Out, at.marks | 1<<(inst.Arg/2)})
		default:
			found = append(found, at)
		}
	}
	follow(arrival{pc: pc})
	return found
}

// coversText reports whether every match is the whole text.
func coversText(n *node) bool {
	items := slices.DeleteFunc(slices.Clone(itemsOf(n)), isMark)
	return isAnchored(n) && items[len(items)-1].Op == syntax.OpEndText
}

// haveSameGroups reports whether two patterns that cover the text put each mark in the same place, in whatever
// way both match a text.
func haveSameGroups(whole, part *node) bool {
	if contains(whole, func(n *node) bool { return isMark(n) && n.Cap >= mostMarks }) {
		return false
	}
	type pair struct {
		whole, part uint32
		differ      bool
	}
	w, p, chars := compile(withCaptures(whole)), compile(withCaptures(part)), representatives(concat(whole, part))
	queue := []pair{{whole: uint32(w.Start), part: uint32(p.Start)}}
	for i := 0; i < len(queue); i++ {
		if len(queue) > mostStates {
			return false
		}
		inPart := p.arrivals(queue[i].part)
		for _, a := range w.arrivals(queue[i].whole) {
			for _, b := range inPart {
				x, y := &w.Inst[a.pc], &p.Inst[b.pc]
				next := pair{x.Out, y.Out, queue[i].differ || a.marks != b.marks}
				switch {
				case x.Op == syntax.InstMatch && y.Op == syntax.InstMatch && next.differ:
					return false
				case x.Op == syntax.InstMatch || y.Op == syntax.InstMatch || slices.Contains(queue, next):
				case slices.ContainsFunc(chars, func(c rune) bool { return x.MatchRune(c) && y.MatchRune(c) }):
					queue = append(queue, next)
				}
			}
		}
	}
	return true
}
