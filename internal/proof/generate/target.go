package generate

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

// target is the state of the search for one changed function.
type target struct {
	*instrument.Target
	// leading are the ops that may reach it and related are those that share its state. Both have the nearest first.
	leading, related []int
	own              dictionary // the constants of its code
	planted          dictionary // values on which it differed in a script that was not public
	patterns         []*syntax.Regexp

	settled bool
	wanted  []int // positions in Func.Sites
	// reaching are the kept scripts that ran it, and approaching those that called a leading op and did not.
	reaching, approaching byAccess[[]*entry]
	stateDiffered         int
	keysProbed            int           // on so many scripts
	boundariesFrom        byAccess[int] // so many entries
}

// byAccess holds one value for public scripts, and one for the others.
type byAccess[T any] struct{ public, private T }

func (a *byAccess[T]) of(public bool) *T {
	if public {
		return &a.public
	}
	return &a.private
}

var nameParts = regexp.MustCompile(`[A-Z]*[a-z0-9]+|[A-Z]+`)

func (g *Generator) addTarget(planned *instrument.Target) {
	t := &target{Target: planned}
	for _, op := range append([]int{planned.Op}, planned.Callers...) {
		if g.callable(op) && !slices.Contains(t.leading, op) {
			t.leading = append(t.leading, op)
		}
	}
	for _, op := range planned.Related {
		if g.callable(op) {
			t.related = append(t.related, op)
		}
	}
	for _, text := range slices.Concat(planned.Entries, planned.Strings) {
		t.own.addWord(text)
	}
	for _, n := range planned.Ints {
		t.own.addInt(n)
	}
	t.own.floats = slices.Clone(planned.Floats)
	t.patterns = patternsIn(planned.Strings)

	// A function that a table selects is often named after its key, as filterTrimLeft is after "trim_left".
	// A lookup in a map shows no operands, so the name may be the only clue.
	name := planned.Func.Name[strings.LastIndex(planned.Func.Name, ".")+1:]
	if parts := nameParts.FindAllString(name, -1); len(parts) > 1 {
		t.own.addWord(strings.ToLower(strings.Join(parts[1:], "")))
		t.own.addWord(strings.ToLower(strings.Join(parts[1:], "_")))
	}
	for _, site := range planned.Func.Sites {
		g.owners[site] = t
	}
	g.targets = append(g.targets, t)
}

// Want names the sites that are still to be reached, in place of those that were named before.
func (g *Generator) Want(sites []int) {
	for _, t := range g.targets {
		t.wanted = nil
	}
	for _, site := range slices.Sorted(slices.Values(sites)) {
		if t := g.owners[site]; t != nil {
			t.wanted = append(t.wanted, slices.Index(t.Func.Sites, site))
		}
	}
}

// Settle ends the search for differences in a target, which is given by its index in the plan.
func (g *Generator) Settle(target int) { g.targets[target].settled = true }

// Plant takes a script that is not public and showed a difference. From now on its texts and numbers
// are put in public scripts that lead to the same functions.
func (g *Generator) Plant(lead wire.Script) {
	for _, t := range g.targets {
		if !t.calledBy(lead) {
			continue
		}
		lead.Walk(func(n *wire.Node) {
			switch {
			case isText(n):
				t.planted.addWord(string(n.Text))
			case isNumber(n):
				t.planted.addInt(int64(n.Bits))
				t.planted.addWord(strconv.FormatInt(int64(n.Bits), 10))
			case isFloat(n.Kind):
				f := math.Float64frombits(n.Bits)
				t.planted.floats = append(t.planted.floats, f)
				t.planted.addWord(strconv.FormatFloat(f, 'f', -1, 64))
			}
		})
	}
}

func (t *target) calledBy(s wire.Script) bool {
	return slices.ContainsFunc(s.Steps, func(step wire.Step) bool { return slices.Contains(t.leading, step.Op) })
}

// weight is a target's share of the scripts. One whose sites are all reached keeps a share,
// since most wrong patches differ at a boundary of a branch that is easy to reach.
func (t *target) weight() int {
	if t.settled || len(t.leading)+len(t.reaching.public)+len(t.reaching.private) == 0 {
		return 0
	}
	weight := 1
	if len(t.wanted) > 0 {
		weight += 2
	}
	if len(t.planted.words) > 0 {
		weight += 3
	}
	return weight
}

func (g *Generator) pickTarget() *target {
	i := weighted(g.rand, len(g.targets), func(i int) int { return g.targets[i].weight() })
	if i < 0 {
		return nil
	}
	return g.targets[i]
}
