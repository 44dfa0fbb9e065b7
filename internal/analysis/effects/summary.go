package effects

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// summary is all that a caller can see of a function.
type summary struct {
	facts []fact
	// within has, for each fact, the line of the user's code that gives rise to it.
	within  map[fact]token.Pos
	results []result
	// returnsLists is set if a result is a slice or a map.
	returnsLists bool
	// variables are the package variables that it names, itself or in a callee. They are left out if it calls unknown code.
	variables []PackageVariable
}

// result is what holds for one result on every return.
type result struct {
	notNil  bool
	targets targets
}

type factKind uint8

const (
	doesFact     factKind = iota // the function has the effect
	needsFact                    // it has the effect, a panic, if the parameter at.root is nil
	readsFact                    // it reads the cell of the objects at
	writesFact                   // it writes that cell
	inspectsFact                 // it can tell the objects at from equal ones
	storesFact                   // it makes the field cell.label of at refer to value
	returnsFact                  // the field cell.label of its result at index refers to value
	exposesFact                  // it exposes at, in the way that index says
	lendsFact                    // it lends at, under the contract at index
)

type fact struct {
	kind      factKind
	effect    Effect
	at, value path
	cell      cell
	index     int
	fatal     bool // it has the effect only on its way to a panic or an exit
}

func (p path) labels() []string { return strings.Split(p.steps, "/")[1:] }

func (s *summary) add(f fact, within token.Pos) {
	if _, known := s.within[f]; !known {
		s.facts, s.within[f] = append(s.facts, f), within
	}
}

// summarize keeps of a function's graph what its callers can see.
func (f *flow) summarize() *summary {
	s := &summary{within: map[fact]token.Pos{}}
	add := func(x fact, at site) {
		if f.unit.Standard {
			s.add(x, at.within) // the line of a callback, if any, and never the library's own
		} else {
			s.add(x, cmp.Or(at.within, at.instr.Pos()))
		}
	}
	names := f.nameObjects()
	cells := map[fact]int{}
	// An object that is accessed in many ways counts as accessed in every way, which keeps summaries small.
	addAccess := func(x fact, at site) {
		whole := fact{kind: x.kind, at: x.at}
		if _, known := s.within[x]; !known && x.kind >= readsFact {
			cells[whole]++
			if cells[whole] > mostCells {
				x = whole
			}
		}
		add(x, at)
	}
	for _, instr := range f.instrs {
		if act := f.actions[instr]; act != nil {
			f.summarizeAction(instr, act, addAccess)
			s.variables = withVariables(s.variables, act.variables)
		}
	}
	for _, o := range f.objects {
		at, visible := names[o]
		if !visible || at.root == sharedRoot {
			continue
		}
		for _, held := range o.contents {
			where := site{instr: f.instrs[0]}
			if sites := held.to.exposed[stored]; len(sites) > 0 {
				where = sites[0]
			}
			add(fact{kind: storesFact, at: at, value: names[held.to], cell: cell{label: held.label}}, where)
		}
		for how := invoked; how < exposures; how++ {
			if sites := o.exposed[how]; len(sites) > 0 {
				add(fact{kind: exposesFact, at: at, index: int(how)}, sites[0])
			}
		}
		for _, l := range o.passings {
			add(fact{kind: lendsFact, at: at, index: l.contract}, l.site)
		}
	}
	f.summarizeResults(s, names)
	return s
}

func (f *flow) summarizeAction(instr ssa.Instruction, act *action, add func(fact, site)) {
	for _, c := range act.effects {
		if c.effect != Defers { // the deferred call has run by the time that the function returns
			fatal := (c.fatal && f.fn.Recover == nil) || fatalEnd(instr) != nil
			add(fact{kind: doesFact, effect: c.effect, fatal: fatal}, site{instr, c.within})
		}
	}
	for _, n := range act.needs {
		param, _ := origin(n.value).(*ssa.Parameter)
		switch i := slices.Index(f.fn.Params, param); {
		case f.notNil(n.value, instr):
		case i >= 0:
			add(fact{kind: needsFact, effect: n.effect, at: path{root: i}}, site{instr, n.within})
		default:
			add(fact{kind: doesFact, effect: n.effect}, site{instr, n.within})
		}
	}
	for i, list := range [][]access{act.reads, act.writes, act.inspects} {
		for _, a := range list {
			if !a.object.isLocal() {
				add(fact{kind: readsFact + factKind(i), at: a.object.path, cell: a.cell}, site{instr, a.within})
			}
		}
	}
}

func (f *flow) returns() (all []*ssa.Return) {
	for _, instr := range f.instrs {
		if ret, ok := instr.(*ssa.Return); ok && ret.Parent() == f.fn {
			all = append(all, ret)
		}
	}
	return all
}

// nameObjects gives a path to each object that a caller can reach.
func (f *flow) nameObjects() map[*object]path {
	names := map[*object]path{}
	var pending []*object
	name := func(o *object, p path) {
		if _, done := names[o]; !done {
			names[o], pending = p, append(pending, o)
		}
	}
	for _, o := range f.objects {
		if !o.isLocal() {
			name(o, o.path)
		}
	}
	for _, ret := range f.returns() {
		for i, v := range ret.Results {
			for _, each := range f.of(v) {
				name(each.to, path{root: resultRoot(i)})
			}
		}
	}
	for i := 0; i < len(pending); i++ {
		for _, held := range pending[i].contents {
			name(held.to, path{root: innerRoot})
		}
	}
	return names
}

func (f *flow) summarizeResults(s *summary, names map[*object]path) {
	returns := f.returns()
	for i, v := range slices.Collect(f.fn.Signature.Results().Variables()) {
		t := v.Type().Underlying()
		s.returnsLists = s.returnsLists || is[*types.Slice](t) || is[*types.Map](t) || isTypeParam(v.Type())
		r := result{notNil: is[*types.Pointer](t) || is[*types.Signature](t) || v.Type().String() == "error", targets: targets{known: !is[*types.Slice](t)}}
		for _, ret := range returns {
			for _, each := range f.of(ret.Results[i]) {
				s.add(fact{kind: returnsFact, index: i, value: names[each.to], cell: cell{label: each.label}}, token.NoPos)
			}
			r.notNil = r.notNil && f.notNil(ret.Results[i], ret)
			if r.targets.known {
				r.targets.add(f.targetsOf(ret.Results[i]))
			}
		}
		s.results = append(s.results, r)
	}
}
