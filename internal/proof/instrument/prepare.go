package instrument

import (
	"go/constant"
	"maps"
	"slices"

	"whet.example/whet/internal/proof/change"
)

// planner holds what Prepare has worked out so far. Its types are those of the new version.
type planner struct {
	*change.Change
	options Options
	graph   *graph
	keys    []string // of the new version's declarations, sorted

	homes  []*home // dependencies first
	byPath map[string]*home

	described map[member]*op
	byKey     map[string]*op // see opFor
	// concerning has the ops that can be called, by the key of each declaration that they run, set or show.
	concerning map[string][]*op
	ops        []*op // those that were chosen, in order

	standIns      map[string]string // as in Plan
	standInsNamed int

	// The rest are answers that are needed many times.
	instances    map[string]map[string]instance // by the key of a generic declaration, and the arguments' text
	constructors map[string]map[string][]member // by package, and the key of the type
	related      map[string]map[string]float64
	answers      map[string]bool // of answersForItself
	literals     map[*change.Decl][]constant.Value
	entries      map[string][]constant.Value
	mutable      map[string]bool
	// usesGoroutines has, by module, whether its code shows any sign of them.
	usesGoroutines map[string]bool
}

func newPlanner(c *change.Change, o Options) *planner {
	return &planner{
		Change:         c,
		options:        o,
		byPath:         map[string]*home{},
		described:      map[member]*op{},
		byKey:          map[string]*op{},
		concerning:     map[string][]*op{},
		standIns:       map[string]string{},
		constructors:   map[string]map[string][]member{},
		related:        map[string]map[string]float64{},
		answers:        map[string]bool{},
		literals:       map[*change.Decl][]constant.Value{},
		entries:        map[string][]constant.Value{},
		mutable:        map[string]bool{},
		usesGoroutines: map[string]bool{},
	}
}

// Prepare chooses the ops of a change, and writes both versions' overlays.
func Prepare(c *change.Change, o Options) (*Plan, error) {
	p := newPlanner(c, o)
	if err := p.findHomes(); err != nil {
		return nil, err
	}
	p.keys = slices.Sorted(maps.Keys(c.Decls[change.New]))
	p.graph = newGraph(c, p.keys)
	p.choose()
	if err := p.addAssumptions(); err != nil {
		return nil, err
	}
	p.dropBrokenOps()

	plan := &Plan{StandIns: p.standIns}
	for id, o := range p.ops {
		o.id = id
		plan.Ops = append(plan.Ops, o.Op)
		if !o.callable() {
			continue
		}
		for _, key := range slices.Concat(o.runs, o.returnedBy, []string{o.sets}) {
			p.concerning[key] = append(p.concerning[key], o)
		}
	}
	for _, f := range c.Funcs {
		plan.Targets = append(plan.Targets, p.target(f))
	}
	generated := p.generate(plan)
	for side, program := range c.Programs {
		probed, err := p.probe(side)
		if err != nil {
			return nil, err
		}
		plan.Bare[side] = program.Files.With(generated[side])
		plan.Files[side] = plan.Bare[side].With(probed)
	}
	return plan, nil
}
