package rules

import (
	"cmp"
	"go/ast"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Hit is the cost in one function that one rule explains.
type Hit struct {
	Rule  *Rule
	Func  *source.Func // nil if the source is not at hand
	Costs []evidence.Cost

	sites []*hotSite // heaviest first
}

type hotSite struct {
	*engine.Site
	rule   *Rule
	fn     *source.Func
	shares map[int]float64 // by workload
	costs  []evidence.Cost
}

func (s *hotSite) weight() float64 {
	heaviest := 0.0
	for _, share := range s.shares {
		heaviest = max(heaviest, share)
	}
	return heaviest
}

// sitesIn returns every rule's sites in a function, in order of precedence. A rule that panics has none, and the
// diagnosis names it in a gap.
func sitesIn(fn *source.Func) []*hotSite {
	var sites, last []*hotSite
	for _, rule := range All() {
		if fn == nil || rule.Find == nil {
			continue
		}
		_ = fn.Try("the rule "+rule.Name, func() {
			for _, s := range rule.Find(query.NewFunction(fn)) {
				if site := (&hotSite{Site: s, rule: rule, fn: fn}); s.ComesLast {
					last = append(last, site)
				} else {
					sites = append(sites, site)
				}
			}
		})
	}
	return append(sites, last...)
}

func (s *hotSite) confirmed(costs []evidence.Cost) (yes bool) {
	if s.Confirm == nil {
		return true
	}
	_ = s.fn.Try("the rule "+s.rule.Name, func() { yes = s.Confirm(costs) })
	return yes
}

// isRare reports whether the site's rare statements cost little beside it, in the workload where it weighs most.
func (s *hotSite) isRare(fn *source.Func, all []evidence.Cost) bool {
	const most = 0.2
	if len(s.Rare) == 0 {
		return true
	}
	from, to, share := fn.File.Line(s.Rare[0].Pos()), fn.File.Line(s.Rare[len(s.Rare)-1].End()), 0.0
	for _, c := range all {
		if c.Site.Line >= from && c.Site.Line <= to && s.shares[c.Workload] == s.weight() {
			share += c.Share
		}
	}
	return share < most*s.weight()
}

// Match divides the costs of one function among the rules. What none explains is returned as rest.
func Match(fn *source.Func, costs []evidence.Cost) (hits []*Hit, rest []evidence.Cost) {
	for sites := sitesIn(fn); ; {
		hits, rest = divide(fn, sites, costs)
		before := len(sites)
		sites = slices.DeleteFunc(sites, func(s *hotSite) bool {
			return len(s.costs) > 0 && (!s.isRare(fn, costs) || !s.confirmed(s.costs))
		})
		if len(sites) == before {
			return hits, rest
		}
	}
}

func divide(fn *source.Func, sites []*hotSite, costs []evidence.Cost) (hits []*Hit, rest []evidence.Cost) {
	for _, s := range sites {
		s.shares, s.costs = map[int]float64{}, nil
	}
	byLine := map[int][]evidence.Cost{}
	for _, c := range costs {
		byLine[c.Site.Line] = append(byLine[c.Site.Line], c)
	}
	type lineSites struct {
		all        []*hotSite
		allocators []*hotSite
		guessed    *Rule
	}
	lines := map[int]lineSites{}
	for line, costs := range byLine {
		on := slices.DeleteFunc(slices.Clone(sites), func(s *hotSite) bool { return nodeOn(s.Site, fn, line) == nil })
		lines[line] = lineSites{on, allocators(on, costs), guessedAllocator(costs)}
	}

	byRule := map[*Rule]*Hit{}
	for _, c := range costs {
		owners := lines[c.Site.Line].allocators
		if c.Kind != evidence.Alloc || len(c.Beneath) > 0 {
			owners = claimants(lines[c.Site.Line].all, c)
		}
		rule := bySignature(c, fn == nil)
		if len(owners) > 0 {
			rule = owners[0].rule
		} else if fn == nil && c.Kind == evidence.Alloc && len(c.Beneath) == 0 {
			rule = lines[c.Site.Line].guessed
		}
		if rule == nil || (len(owners) > 0 && owners[0].Mended) {
			rest = append(rest, c)
			continue
		}
		if byRule[rule] == nil {
			byRule[rule] = &Hit{Rule: rule, Func: fn}
			hits = append(hits, byRule[rule])
		}
		hit := byRule[rule]
		if len(owners) > 0 && c.Kind == evidence.Alloc && len(c.Beneath) == 0 {
			c.Allocs *= objectsPerSample(owners[0].Site, c.Size)
		}
		hit.Costs = append(hit.Costs, c)
		for _, s := range owners {
			if len(s.shares) == 0 {
				hit.sites = append(hit.sites, s)
			}
			s.shares[c.Workload], s.costs = s.shares[c.Workload]+c.Share, append(s.costs, c)
		}
	}
	for _, hit := range hits {
		slices.SortStableFunc(hit.sites, func(a, b *hotSite) int { return cmp.Compare(b.weight(), a.weight()) })
	}
	return hits, rest
}

// objectsPerSample makes up for the runtime's packing of tiny objects into blocks, of which a profile counts only the blocks.
func objectsPerSample(s *engine.Site, size int64) float64 {
	const block = 16
	if size != block || s.ObjectSize <= 0 || s.ObjectSize > block {
		return 1
	}
	return float64(block / s.ObjectSize)
}

func nodeOn(s *engine.Site, fn *source.Func, line int) ast.Node {
	if i := slices.IndexFunc(s.Nodes, func(n ast.Node) bool { return fn.File.Covers(n, line) }); i >= 0 {
		return s.Nodes[i]
	}
	return nil
}

func isWork(c evidence.Cost) bool { return c.Kind == evidence.CPU || c.Kind == evidence.Alloc }

func claims(s *engine.Site, c evidence.Cost) bool {
	return (isWork(c) || (s.Waits && (c.Kind == evidence.Lock || c.Kind == evidence.Wait))) && s.Mechanism(c.Beneath)
}

// claimants returns the sites of the first rule that recognises a cost. Profiles have no
// columns, so two sites of one rule on one line are hot together.
func claimants(sites []*hotSite, c evidence.Cost) []*hotSite {
	var owners []*hotSite
	for _, s := range sites {
		if claims(s.Site, c) && (len(owners) == 0 || (owners[0].rule == s.rule && owners[0].ComesLast == s.ComesLast)) {
			owners = append(owners, s)
		}
	}
	return owners
}

func bySignature(c evidence.Cost, mayGuess bool) *Rule {
	for _, rule := range All() {
		if isWork(c) && ((rule.Signature != nil && rule.Signature(c.Beneath)) ||
			(mayGuess && rule.Guess != nil && rule.Guess.Mechanism(c.Beneath))) {
			return rule
		}
	}
	return nil
}

// guessedAllocator is allocators for a line with no source: the guess under which most of its CPU time is, if any.
func guessedAllocator(costs []evidence.Cost) (best *Rule) {
	seen := map[*Rule]float64{}
	for _, c := range costs {
		if c.Kind == evidence.CPU && engine.Calling("runtime.")(c.Beneath) {
			seen[bySignature(c, true)] += c.Share
		}
	}
	for _, rule := range All() {
		if seen[rule] > seen[best] {
			best = rule
		}
	}
	return best
}

// allocators returns the sites to which a line's own allocations belong: those under which
// the CPU profile shows the most allocating, unless something else on the line shows more.
func allocators(sites []*hotSite, costs []evidence.Cost) []*hotSite {
	sites = slices.DeleteFunc(slices.Clone(sites), func(s *hotSite) bool { return !s.Allocates })
	seen := map[*Rule]float64{}
	for _, c := range costs {
		if c.Kind != evidence.CPU || !engine.Calling("runtime.", "internal/runtime/")(c.Beneath) || !engine.Mallocs(c.Beneath) {
			continue
		}
		var rule *Rule
		if owners := claimants(sites, c); len(owners) > 0 {
			rule = owners[0].rule
		}
		seen[rule] += c.Share
	}
	if len(sites) == 0 {
		return nil
	}
	best := slices.MaxFunc(sites, func(a, b *hotSite) int { return cmp.Compare(seen[a.rule], seen[b.rule]) }).rule
	if seen[best] < seen[nil] {
		return nil
	}
	return slices.DeleteFunc(sites, func(s *hotSite) bool { return s.rule != best })
}

// Guessed reports whether the cause is only likely, for want of source.
func (h *Hit) Guessed() bool { return h.Func == nil && h.Rule.Guess != nil }

// Message says what is wrong.
func (h *Hit) Message() string {
	if h.Guessed() {
		return h.Rule.Guess.Message
	}
	if len(h.sites) > 0 {
		return cmp.Or(h.sites[0].Message, h.Rule.Message)
	}
	return h.Rule.Message
}

// Advice says how to mend it.
func (h *Hit) Advice() string {
	if h.Guessed() {
		return h.Rule.Guess.Advice
	}
	if len(h.sites) > 0 {
		return h.sites[0].Particular(cmp.Or(h.sites[0].Advice, h.Rule.Advice), query.NewFunction(h.Func))
	}
	if h.Func != nil {
		return new(engine.Site).Particular(h.Rule.Advice, query.NewFunction(h.Func))
	}
	return h.Rule.GeneralAdvice()
}

// Mark returns the code to point at on a line, or nil.
func (h *Hit) Mark(line int) ast.Node {
	for _, s := range h.sites {
		if n := nodeOn(s.Site, h.Func, line); n != nil {
			return n
		}
	}
	return nil
}

// Cause returns the line that has to change, if the cost shows on another: a Replacer, for
// one, is built by its first use. It is 0 if the hit has no site.
func (h *Hit) Cause() int {
	if len(h.sites) == 0 || !h.Rule.SharesState {
		return 0
	}
	return h.Func.File.Line(h.sites[0].Nodes[0].Pos())
}
