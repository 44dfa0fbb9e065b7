package instrument

import (
	"cmp"
	"go/types"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
)

// A function is related to a changed one by the fields and package variables that both use. It
// scores more the more of those they share, the fewer other functions use them, and the more
// directly each side does. Writing counts for more than reading, since it sets up the state that
// the other then meets.

// relatedTo scores the declarations that share state with a function.
func (p *planner) relatedTo(key string) map[string]float64 {
	if scores, ok := p.related[key]; ok {
		return scores
	}
	scores := map[string]float64{}
	state := p.stateOf(key)
	for shared := range state {
		state[shared] /= math.Sqrt(float64(1 + len(p.graph.users(shared))))
	}
	const mostShared = 16
	for _, shared := range front(byScore(state), mostShared) {
		weight := state[shared]
		scores[shared] += 2 * weight // which the setter of a variable takes as its own
		for _, user := range p.graph.usersNear(shared) {
			scores[user.to] += weight / float64(user.cost)
		}
	}
	// Its callers use all that it uses, and are tried as callers anyway.
	for _, caller := range p.graph.above(key).keys {
		if _, ok := scores[caller]; ok && p.graph.decl(caller).Func != nil {
			scores[caller] /= 4
		}
	}
	const mostAround = 100
	for _, method := range front(p.methodsAround(key), mostAround) {
		scores[method] += 0.05
	}
	delete(scores, key)
	p.related[key] = scores
	return scores
}

// byScore sorts keys, the highest score first.
func byScore[K cmp.Ordered](scores map[K]float64) []K {
	type scored struct {
		key   K
		score float64
	}
	list := make([]scored, 0, len(scores))
	for key, score := range scores {
		list = append(list, scored{key, score})
	}
	slices.SortFunc(list, func(a, b scored) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Compare(a.key, b.key)
	})
	keys := make([]K, len(list))
	for i, entry := range list {
		keys[i] = entry.key
	}
	return keys
}

// stateOf weighs the fields and variables that a function uses, itself or in the functions nearest beneath it.
func (p *planner) stateOf(key string) map[string]float64 {
	state := map[string]float64{}
	for side := range p.Decls {
		for _, d := range p.nearBeneath(side, key) {
			weight := 0.3
			if d.Key == key {
				weight = 1
			}
			for used := range d.Uses {
				switch {
				case isField(used):
					state[used] = max(state[used], weight)
				case !isVariable(p.Decls[side][used]):
				case p.isMutable(used) || p.Decls[side][used].Object.Exported():
					state[used] = max(state[used], 2*weight)
				default:
					state[used] = max(state[used], weight/4)
				}
			}
		}
	}
	return state
}

func isField(key string) bool { return strings.Contains(key, ".#") }

// mostBeneath bounds the declarations beneath one changed function that are looked at for its sake.
const mostBeneath = 200

// nearBeneath lists a function, the nearest that it leads to, and some more of those that have changed.
func (p *planner) nearBeneath(side int, key string) []*change.Decl {
	const nearest = 12
	var funcs []*change.Decl
	for _, d := range p.graph.below(side, mostBeneath, key) {
		if d.Func != nil && (len(funcs) < nearest || p.Func(d.Key) != nil) {
			funcs = append(funcs, d)
		}
	}
	return front(funcs, 2*nearest)
}

// usersNear lists the functions that use a field or a variable, and those a few calls above them.
// The cost is 1 for one that writes it, and 2 for one that reads it. It doubles with each call.
func (g *graph) usersNear(key string) []edge {
	const mostCost, mostUsers = 8, 100
	if found, ok := g.nearUsers[key]; ok {
		return found
	}
	var byCost [2*mostCost + 1][]string
	for _, user := range g.users(key) {
		if g.decl(user).Writes[key] {
			byCost[1] = append(byCost[1], user)
		} else {
			byCost[2] = append(byCost[2], user)
		}
	}
	var found []edge
	seen := map[string]bool{}
	for cost := 1; cost <= mostCost; cost *= 2 {
		for _, user := range byCost[cost] {
			if seen[user] || len(found) == mostUsers {
				continue
			}
			found, seen[user] = append(found, edge{user, cost}), true
			for _, e := range g.up(user) {
				if e.cost <= costOfDispatch {
					byCost[2*cost] = append(byCost[2*cost], e.to)
				}
			}
		}
	}
	g.nearUsers[key] = found
	return found
}

// methodsAround lists the methods of a function's receiver, parameters and results, which can show its effects.
func (p *planner) methodsAround(key string) []string {
	fn := p.graph.decl(key).Object.(*types.Func)
	var keys []string
	change.EachNamed(withReceiver(fn.Signature(), receiverType(fn)), map[types.Type]bool{}, func(named *types.Named) bool {
		if !p.isStandard(named) {
			for method := range named.Origin().Methods() {
				keys = append(keys, change.Key(method))
			}
		}
		return false
	})
	return keys
}

// isMutable reports whether a package variable can change once the package is initialized.
func (p *planner) isMutable(key string) bool {
	mutable, ok := p.mutable[key]
	if ok {
		return mutable
	}
	for side, decls := range p.Decls {
		if v := decls[key]; v != nil && strings.Contains(v.Object.Type().String(), "sync") {
			mutable = true
		}
		for _, user := range p.Users(side, key) {
			if decls[user].Writes[key] && !decls[user].IsInit() {
				mutable = true
			}
		}
	}
	p.mutable[key] = mutable
	return mutable
}
