package effects

import (
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file has the graph of abstract objects.

const (
	// longestPath is how many loads from a parameter are told apart, unless that makes a graph too large.
	longestPath = 4
	// mostPaths is how many paths one function may tell apart, which bounds the work on recursive types.
	mostPaths = 120
)

// Labels name the part of an object that holds a reference. Most are the names of fields.
const (
	anyLabel       = "" // a place that is reached through a plain pointer, and so may be any part
	elementLabel   = "[]"
	keyLabel       = "[key]"
	variablePrefix = "var " // starts the label of a package variable, which goes on with its qualified name
	beyondLabel    = "**"   // as a step of a path: any number of loads, at least one
)

// path names an object in terms that a caller understands.
type path struct {
	// root is the index of a parameter, or sharedRoot, or below that for an object which the function made.
	root int
	// label chooses one field of a parameter that is a struct.
	label string
	// steps are the labels that are loaded in turn, each after a slash.
	steps string
}

const (
	sharedRoot = -1
	// innerRoot stands for all the objects that a function makes, other than those that it returns directly.
	innerRoot = -2
)

// resultRoot stands for the objects that a function makes and returns directly as one result.
func resultRoot(index int) int { return innerRoot - 1 - index }

// exposure is a way in which an object comes within the reach of other code.
type exposure uint8

const (
	// stored means that it is put into memory which a parameter leads to.
	stored exposure = iota
	// invoked means that a method of it is called, and the analysis does not know which.
	invoked
	// handed means that it is passed to unknown code.
	handed
	// kept means that it is seen to outlive the call: in a package variable, a channel or a goroutine.
	kept
	exposures
)

// site is where something happens: an instruction of the function, and the line of a callee that does it, if any.
type site struct {
	instr  ssa.Instruction
	within token.Pos
}

// object is a piece of abstract memory.
type object struct {
	// made is the instruction that allocates it. It is nil for memory that was there before the call.
	made ssa.Instruction
	path path // of an object that was there before the call

	contents refs
	children map[string]*object // the paths that go on from this one
	exposed  [exposures][]site
	passings []passing
	// owners are the paths that lead to an object of the function's own once it has been stored. Code that
	// goes by such a path may store into it.
	owners []*object

	collectedBy *collector
}

// passing records that an object was given to a method whose contract forbids keeping it.
type passing struct {
	contract int
	site
}

func (o *object) isLocal() bool  { return o.made != nil }
func (o *object) isShared() bool { return o.made == nil && o.path.root == sharedRoot }

// escapes reports whether code that the function knows nothing of may get hold of the object.
func (o *object) escapes() bool {
	return len(o.exposed[invoked])+len(o.exposed[handed])+len(o.exposed[kept]) > 0
}

// ref is a reference to an object. In a struct or an object, the label says which field holds it.
type ref struct {
	label string
	to    *object
}

// refs is a set, in the order in which it was filled, so that results do not depend on chance.
type refs []ref

func refTo(o *object) refs { return refs{{anyLabel, o}} }

// add returns the union of two sets. It may append to the first.
func (r refs) add(more refs) refs {
	const mostComparisons = 256
	if len(r)*len(more) <= mostComparisons {
		known := r
		for _, m := range more {
			if !slices.Contains(known, m) {
				r = append(r, m)
			}
		}
		return r
	}
	known := make(map[ref]bool, len(r))
	for _, each := range r {
		known[each] = true
	}
	for _, m := range more {
		if !known[m] {
			r = append(r, m)
		}
	}
	return r
}

// collector gathers plain references without repeats, in time that does not grow with their number.
// It marks the objects that it has, so only one can be in use at a time.
type collector struct {
	found refs
}

func (c *collector) add(o *object) {
	if o.collectedBy != c {
		o.collectedBy, c.found = c, append(c.found, ref{anyLabel, o})
	}
}

// addLabelled adds the references that a field of this name may hold.
func (c *collector) addLabelled(from refs, label string) {
	for _, each := range from {
		if label == anyLabel || each.label == anyLabel || each.label == label {
			c.add(each.to)
		}
	}
}

// labelled returns the references that a field of this name may hold, as plain references.
func (r refs) labelled(label string) refs {
	if len(r) == 0 {
		return nil
	}
	c := new(collector)
	c.addLabelled(r, label)
	return c.found
}

// as gives the label to the references that have none.
func (r refs) as(label string) refs {
	var plain, labelled refs
	for _, each := range r {
		if each.label == anyLabel {
			plain = append(plain, ref{label, each.to})
		} else {
			labelled = append(labelled, each)
		}
	}
	return plain.add(labelled)
}

func (r refs) has(o *object) bool {
	return slices.ContainsFunc(r, func(each ref) bool { return each.to == o })
}

// memory is the graph of one function.
type memory struct {
	objects []*object
	shared  *object
	roots   map[path]*object
	made    map[allocation]*object
	edges   map[edge]bool // all the objects' contents, as a set
	paths   int
	longest int  // how many loads from a parameter are told apart
	changed bool // since the analysis last cleared it
	work    int  // a count of steps, so that a very large graph can be given up
}

type edge struct {
	from *object
	ref
}

// allocation identifies an object that an instruction makes. A call can make several.
type allocation struct {
	instr ssa.Instruction
	root  int
}

func newMemory(longest int) *memory {
	m := &memory{longest: longest, roots: map[path]*object{}, made: map[allocation]*object{}, edges: map[edge]bool{}}
	m.shared = m.newObject(&object{path: path{root: sharedRoot}})
	return m
}

func (m *memory) newObject(o *object) *object {
	m.objects, m.changed = append(m.objects, o), true
	return o
}

// parameter returns the object that a parameter, or one field of it, refers to.
func (m *memory) parameter(index int, label string) *object {
	p := path{root: index, label: label}
	if m.roots[p] == nil {
		m.roots[p] = m.newObject(&object{path: p})
	}
	return m.roots[p]
}

func (m *memory) allocate(instr ssa.Instruction, root int) *object {
	key := allocation{instr, root}
	if m.made[key] == nil {
		m.made[key] = m.newObject(&object{made: instr})
	}
	return m.made[key]
}

// child returns the object for what a field held before the call.
func (m *memory) child(o *object, label string) *object {
	if o.isShared() || strings.HasSuffix(o.path.steps, beyondLabel) {
		return o
	}
	if o.children[label] == nil && (strings.Count(o.path.steps, "/") >= m.longest || m.paths >= mostPaths) {
		label = beyondLabel
	}
	if o.children[label] == nil {
		if o.children == nil {
			o.children = map[string]*object{}
		}
		m.paths++
		o.children[label] = m.newObject(&object{path: path{o.path.root, o.path.label, o.path.steps + "/" + label}})
	}
	return o.children[label]
}

// load returns what a field of any of the objects may refer to.
func (m *memory) load(from refs, label string) refs {
	c := new(collector)
	for _, each := range from {
		m.loadInto(c, each.to, label, label)
	}
	return c.found
}

// loadInto collects what a field of one object may refer to. For memory from before the call, its path goes on by step.
func (m *memory) loadInto(c *collector, o *object, label, step string) {
	m.work += 1 + len(o.contents) + len(o.owners)
	c.addLabelled(o.contents, label)
	if !o.isLocal() {
		c.add(m.child(o, step))
		return
	}
	if o.escapes() {
		c.add(m.shared)
	}
	for _, owner := range o.owners {
		c.add(m.child(owner, beyondLabel))
	}
}

// beyond returns all that can be reached from the objects by one load or more.
func (m *memory) beyond(from refs) refs {
	c := new(collector)
	for _, each := range from {
		m.loadInto(c, each.to, anyLabel, beyondLabel)
	}
	for i := 0; i < len(c.found); i++ {
		m.loadInto(c, c.found[i].to, anyLabel, beyondLabel)
	}
	return c.found
}

// reach returns the objects, and all that lies beyond them.
func (m *memory) reach(from refs) refs { return from.labelled(anyLabel).add(m.beyond(from)) }

// store makes the objects hold the references.
func (m *memory) store(into, values refs, at site) {
	for _, each := range into {
		o := each.to
		m.work += 1 + len(values)
		if o.isShared() {
			m.expose(values, kept, at)
			continue
		}
		for _, value := range values {
			if e := (edge{o, value}); !m.edges[e] {
				m.edges[e], o.contents, m.changed = true, append(o.contents, value), true
			}
		}
		if !o.isLocal() {
			m.expose(values, stored, at)
			for _, value := range values {
				if value.to.isLocal() {
					m.own(refs{value}, m.child(o, value.label))
				}
			}
		}
	}
}

func (m *memory) own(values refs, owner *object) {
	for _, each := range values {
		if o := each.to; o.isLocal() && !slices.Contains(o.owners, owner) {
			o.owners, m.changed = append(o.owners, owner), true
		}
	}
}

func (m *memory) expose(values refs, how exposure, at site) {
	for _, each := range values {
		o := each.to
		m.work += 1 + len(o.exposed[how])
		known := slices.ContainsFunc(o.exposed[how], func(s site) bool { return s.instr == at.instr })
		// Only for the function's own objects does it matter where, and not only whether.
		if !known && !o.isShared() && (o.isLocal() || len(o.exposed[how]) == 0) {
			o.exposed[how], m.changed = append(o.exposed[how], at), true
		}
	}
}

func (m *memory) passUnderContract(values refs, l passing) {
	for _, each := range values {
		o := each.to
		if !o.isShared() && !slices.ContainsFunc(o.passings, func(known passing) bool { return known.contract == l.contract }) {
			o.passings, m.changed = append(o.passings, l), true
		}
	}
}

// propagate exposes what the exposed objects hold.
func (m *memory) propagate() {
	for _, o := range m.objects {
		for how, sites := range o.exposed {
			for _, at := range sites {
				m.expose(o.contents, exposure(how), at)
			}
		}
		for _, owner := range o.owners {
			m.own(o.contents, owner)
		}
	}
}
