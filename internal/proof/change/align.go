package change

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
)

// This file pairs the steps of two versions. First the blocks of each function are aligned, from the
// outside in. Then the steps that are left over are searched for code that has moved.

// mostPairs bounds the table that aligns two blocks. Beyond it their steps count as changed or moved.
const mostPairs = 4 << 20

// renaming says which local names of one function correspond to which of another.
type renaming struct {
	partners [2]map[token.Pos]token.Pos
	// oldNames is set between two different functions, and has the local names of the old one.
	oldNames map[string]bool
}

// aligner pairs the steps of a whole change.
type aligner struct {
	change    *Change
	renamings map[[2]*outline]*renaming
}

func (a *aligner) renamingOf(before, now *outline) *renaming {
	r := a.renamings[[2]*outline{before, now}]
	if r != nil {
		return r
	}
	r = &renaming{partners: [2]map[token.Pos]token.Pos{{}, {}}}
	a.renamings[[2]*outline{before, now}] = r
	if before.decl.Key != now.decl.Key {
		r.oldNames = map[string]bool{}
		for _, s := range before.steps {
			for _, l := range s.locals {
				r.oldNames[l.name] = true
			}
		}
	} else if before.decl.Func != nil && now.decl.Func != nil {
		r.bindParameters(before.decl, now.decl)
	}
	return r
}

// bindParameters pairs receivers, parameters and results by their position, if the signature is kept.
func (r *renaming) bindParameters(before, now *Decl) {
	var spelled [2]speller
	for side, d := range []*Decl{before, now} {
		spelled[side].info = d.Info
		if d.Func.Decl.Recv != nil {
			spelled[side].spell(d.Func.Decl.Recv)
		}
		spelled[side].spell(d.Func.Decl.Type)
	}
	if spelled[Old].text.String() == spelled[New].text.String() {
		r.agree(spelled[Old].locals, spelled[New].locals)
	}
}

// agree reports whether the mentions in two steps of one text are of corresponding names. If so, it
// records those that it has not seen before.
func (r *renaming) agree(before, now []local) bool {
	if len(before) != len(now) {
		return false
	}
	added := [2]map[token.Pos]token.Pos{{}, {}}
	partner := func(side int, l local) token.Pos { return max(r.partners[side][l.declared], added[side][l.declared]) }
	for i, old := range before {
		changed := now[i]
		if partner(Old, old).IsValid() || partner(New, changed).IsValid() {
			if partner(Old, old) != changed.declared {
				return false
			}
			continue
		}
		// A helper may have names of its own for the variables that it is passed.
		passed := r.oldNames != nil && !r.oldNames[changed.name]
		bothDeclare := old.defines && changed.defines
		if old.name != changed.name && !bothDeclare && !passed {
			return false
		}
		added[Old][old.declared], added[New][changed.declared] = changed.declared, old.declared
	}
	maps.Copy(r.partners[Old], added[Old])
	maps.Copy(r.partners[New], added[New])
	return true
}

// pair makes two steps partners, and aligns their blocks.
func (a *aligner) pair(before, now *step) {
	before.partner, now.partner = now, before
	same := before.text == now.text && a.renamingOf(before.outline, now.outline).agree(before.locals, now.locals)
	before.same, now.same = same, same
	if !same {
		a.findExtension(before, now)
	}
	for i := range min(len(before.literals), len(now.literals)) {
		a.align(before.literals[i], now.literals[i])
	}
	for i := range min(len(before.branches), len(now.branches)) {
		a.align(before.branches[i], now.branches[i])
	}
}

// align pairs the steps of two blocks in their order, so that the sum of their likeness is greatest.
func (a *aligner) align(oldBlock, newBlock *block) {
	before, now := unpaired(oldBlock.steps), unpaired(newBlock.steps)
	for len(before) > 0 && len(now) > 0 && identical(before[0], now[0]) {
		a.pair(before[0], now[0])
		before, now = before[1:], now[1:]
	}
	n, m := len(before), len(now)
	for n > 0 && m > 0 && identical(before[n-1], now[m-1]) {
		n, m = n-1, m-1
	}
	if n*m <= mostPairs {
		a.alignMiddle(before[:n], now[:m])
	}
	for i, s := range before[n:] {
		a.pair(s, now[m+i])
	}
}

func (a *aligner) alignMiddle(before, now []*step) {
	// best[i][j] is the greatest sum for before[i:] and now[j:].
	best := make([][]int32, len(before)+1)
	for i := range best {
		best[i] = make([]int32, len(now)+1)
	}
	for i := range slices.Backward(before) {
		for j := range slices.Backward(now) {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+likeness(before[i], now[j]))
		}
	}
	for i, j := 0, 0; i < len(before) && j < len(now); {
		switch score := likeness(before[i], now[j]); {
		case score > 0 && best[i][j] == best[i+1][j+1]+score:
			a.pair(before[i], now[j])
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
}

func unpaired(steps []*step) []*step {
	return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.partner != nil })
}

func identical(a, b *step) bool { return a.whole == b.whole && sameNames(a, b) }

func sameNames(a, b *step) bool {
	return slices.EqualFunc(a.locals, b.locals, func(x, y local) bool { return x.name == y.name })
}

// likeness is 0 for two steps that do not correspond, and more the surer it is that they do.
func likeness(a, b *step) int32 {
	if a.text == b.text {
		score := int32(3)
		if sameNames(a, b) {
			score += 4
		}
		if a.whole == b.whole && len(a.blocks()) > 0 {
			score += 4
		}
		return score
	}
	if kindOf(a.node) != kindOf(b.node) || len(a.blocks()) == 0 || len(b.blocks()) == 0 {
		return 0
	}
	if keepsHeader(a, b) || keepsHeader(b, a) {
		return 0
	}
	// The header was edited, if what it governs is much the same.
	if a.whole[len(a.text):] == b.whole[len(b.text):] {
		return 2
	}
	texts := map[string]bool{}
	a.holds(func(s *step) bool {
		texts[s.text] = true
		return false
	})
	if b.holds(func(s *step) bool { return texts[s.text] }) {
		return 1
	}
	return 0
}

// keepsHeader reports whether the header of s was not edited into that of other, but has moved
// inside it or beside it.
func keepsHeader(s, other *step) bool {
	alike := func(t *step) bool { return t.text == s.text && sameNames(s, t) }
	if other.holds(alike) && !s.holds(alike) {
		return true
	}
	count := func(b *block) (n int) {
		for _, t := range b.steps {
			if alike(t) {
				n++
			}
		}
		return n
	}
	return count(other.parent) >= count(s.parent)
}

// findMoves pairs the steps that are left over and say the same. Those with blocks go first, so
// that they keep the statements in them.
func (a *aligner) findMoves(outlines [2][]*outline) {
	left := map[string][]*step{}
	for _, o := range outlines[Old] {
		for _, s := range unpaired(o.steps) {
			left[s.text] = append(left[s.text], s)
		}
	}
	for _, withBlocks := range []bool{true, false} {
		for _, o := range outlines[New] {
			for _, now := range o.steps {
				if now.partner == nil && withBlocks == (len(now.blocks()) > 0) {
					a.findOrigin(now, left[now.text])
				}
			}
		}
	}
}

func (a *aligner) findOrigin(now *step, candidates []*step) {
	fit := func(before *step) (score int) {
		for _, offset := range []int{-1, 1} {
			if s := now.neighbour(offset); s != nil && s.partner != nil && s.partner == before.neighbour(offset) {
				score++
			}
		}
		if before.whole == now.whole {
			score += 3
		}
		return score
	}
	candidates = unpaired(candidates)
	slices.SortStableFunc(candidates, func(x, y *step) int { return fit(y) - fit(x) })
	for _, before := range candidates {
		if !a.mayMove(before.outline.decl, now.outline.decl) || !testsTheSame(before, now) {
			continue
		}
		if a.renamingOf(before.outline, now.outline).agree(before.locals, now.locals) {
			a.pair(before, now)
			before.moved, now.moved = true, true
			return
		}
	}
}

// mayMove reports whether code that left one declaration and came into another still serves the same callers.
func (a *aligner) mayMove(from, to *Decl) bool {
	c := a.change
	deleted, added := c.Decls[New][from.Key] == nil, c.Decls[Old][to.Key] == nil
	switch {
	case from.Key == to.Key, deleted && added:
		return true
	case added:
		return slices.Contains(c.Beneath(New, from.Key), to.Key)
	case deleted:
		return slices.Contains(c.Beneath(Old, to.Key), from.Key)
	}
	return false
}

// testsTheSame reports whether two headers of one text have the same subject. A test such as
// err != nil is about what the statement before it has assigned.
func testsTheSame(before, now *step) bool {
	a, b := before.subject(), now.subject()
	if a == nil || b == nil {
		return a == b || before.outline.decl.Key != now.outline.decl.Key
	}
	return a.text == b.text
}

// subject returns the assignment just before a header, if the header names what it assigns.
func (s *step) subject() *step {
	previous := s.neighbour(-1)
	if previous == nil || len(s.branches) == 0 {
		return nil
	}
	assign, ok := previous.node.(*ast.AssignStmt)
	if !ok {
		return nil
	}
	for _, target := range assign.Lhs {
		v := variableOf(s.outline.decl.Info, target)
		if v != nil && slices.ContainsFunc(s.locals, func(l local) bool { return l.declared == v.Pos() }) {
			return previous
		}
	}
	return nil
}
