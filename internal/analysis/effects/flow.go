package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"golang.org/x/tools/go/ssa"
)

// This file has the state of one function's analysis, and the loads and stores that change it.

// mostWork bounds the steps that one function's graph may take. A function that needs more is Unknown.
const mostWork = 1_000_000

// flow is the analysis of one function. The bodies of its loops over iterators, which SSA makes into
// closures, are analysed as part of it.
type flow struct {
	*memory
	analysis *analysis
	unit     *unit
	fn       *ssa.Function
	// given are the known targets of the parameters, by index.
	given []targets
	// whole is set if every call is to be followed, because a rule will ask about the function's lines.
	whole bool

	instrs  []ssa.Instruction
	values  map[component]refs
	callees map[callKey]*summary
	// isUnknown is set once the function is known to call unknown code.
	isUnknown bool

	// actions are recorded only in the last pass, when the graph is complete.
	actions map[ssa.Instruction]*action
	current ssa.Instruction
}

// component is a value, or one of the values of a tuple.
type component struct {
	value ssa.Value
	index int
}

// action is what one instruction does.
type action struct {
	effects []caused
	// needs are the values that make the instruction panic if they are nil.
	needs                   []need
	reads, writes, inspects []access
	// keeps are the objects that it stores somewhere, or exposes.
	keeps []access
	// variables are the package variables that it names, itself or in a callee.
	variables []PackageVariable
}

type caused struct {
	effect Effect
	within token.Pos
	// fatal is set if a callee has the effect only on its way to a panic or an exit.
	fatal bool
}

type need struct {
	value  ssa.Value
	effect Effect // Panics or libraryPanics
	within token.Pos
}

type access struct {
	object *object
	cell   cell
	within token.Pos
}

// analyse builds a function's graph and records its actions. It returns nil if that is too much work.
func (a *analysis) analyse(fn *ssa.Function, given []targets, whole bool, longest int) *flow {
	f := &flow{
		memory: newMemory(longest), analysis: a, unit: a.unitOf[fn.Prog], fn: fn, given: given, whole: whole,
		values: map[component]refs{}, callees: map[callKey]*summary{},
	}
	f.collect(fn)
	for i, param := range fn.Params {
		for _, label := range labelsOf(param.Type(), anyLabel) {
			f.set(param, refs{{label, f.parameter(i, label)}})
		}
	}
	for i, captured := range fn.FreeVars {
		f.set(captured, f.load(refTo(f.parameter(len(fn.Params), anyLabel)), captureLabel(i)))
	}
	defer func() { a.effort += f.work + len(f.instrs) }()
	for f.changed = true; f.changed; {
		if f.work > mostWork {
			return nil
		}
		f.changed = false
		f.pass()
	}
	f.actions = map[ssa.Instruction]*action{}
	f.pass()
	return f
}

func captureLabel(index int) string { return "$" + strconv.Itoa(index) }

// yieldLabel is where an iterator leaves the values that it yields, in the closure for a loop's body.
const yieldLabel = "$yield"

// loopOf returns the loop over an iterator whose body a function is, or nil.
func loopOf(fn *ssa.Function) *ast.RangeStmt {
	loop, _ := fn.Syntax().(*ast.RangeStmt)
	return loop
}

// loopBody returns the function for a loop's body, if the value is its closure.
func loopBody(v any) *ssa.Function {
	if closure, ok := v.(*ssa.MakeClosure); ok && loopOf(closure.Fn.(*ssa.Function)) != nil {
		return closure.Fn.(*ssa.Function)
	}
	return nil
}

func (f *flow) collect(fn *ssa.Function) {
	for _, block := range fn.Blocks {
		for _, instr := range block.Instrs {
			f.instrs = append(f.instrs, instr)
			if body := loopBody(instr); body != nil {
				f.collect(body)
			}
		}
	}
}

func (f *flow) pass() {
	for _, f.current = range f.instrs {
		if f.actions == nil && f.work > mostWork {
			f.changed = true // so that the analysis is given up
			return
		}
		f.step(f.current)
		if f.actions != nil {
			f.notePanics(f.current)
			f.noteVariables(f.current)
		}
	}
	f.propagate()
}

// of returns what a value may refer to. The caller must not append to the result.
func (f *flow) of(v ssa.Value) refs {
	if is[*ssa.Global](v) {
		return refTo(f.shared)
	}
	known := f.values[component{v, 0}]
	return known[:len(known):len(known)]
}

func (f *flow) set(v ssa.Value, more refs) { f.setPart(v, 0, more) }

func (f *flow) setPart(v ssa.Value, index int, more refs) {
	key := component{v, index}
	before := f.values[key]
	f.work += 1 + len(before) + len(more)
	if after := before.add(more); len(after) > len(before) {
		f.values[key], f.changed = after, true
	}
}

func (f *flow) here(within token.Pos) site { return site{f.current, within} }

// action returns the record of the current instruction. Before the last pass it is thrown away.
func (f *flow) action() *action {
	if f.actions == nil {
		return new(action)
	}
	if f.actions[f.current] == nil {
		f.actions[f.current] = new(action)
	}
	return f.actions[f.current]
}

func (f *flow) does(effects Effect, within token.Pos) {
	f.isUnknown = f.isUnknown || (effects&Unknown != 0 && fatalEnd(f.current) == nil)
	for effect := range effects.each {
		f.action().effects = append(f.action().effects, caused{effect: effect, within: within})
	}
}

func (f *flow) accesses(list *[]access, objects refs, cells []cell, within token.Pos) {
	if f.actions == nil {
		return
	}
	for _, each := range objects {
		for _, c := range cells {
			*list = append(*list, access{each.to, c, within})
		}
	}
}

func (f *flow) reads(objects refs, cells ...cell) {
	f.accesses(&f.action().reads, objects, cells, token.NoPos)
}

func (f *flow) writes(objects refs, cells ...cell) {
	f.accesses(&f.action().writes, objects, cells, token.NoPos)
}

// inspects records that the code can tell the objects from equal ones: by their address, by their
// capacity, or because nil differs from empty.
func (f *flow) inspects(objects refs) {
	f.accesses(&f.action().inspects, objects, []cell{anyCell}, token.NoPos)
}

func (f *flow) store(into, values refs, at site) {
	f.accesses(&f.action().keeps, values, []cell{anyCell}, at.within)
	f.memory.store(into, values, at)
}

func (f *flow) expose(values refs, how exposure, at site) {
	f.accesses(&f.action().keeps, values, []cell{anyCell}, at.within)
	f.memory.expose(values, how, at)
}

// loadValue returns the references in a value of type t that lies in the objects.
func (f *flow) loadValue(from refs, t types.Type, label string) (found refs) {
	for _, part := range labelsOf(t, label) {
		loaded := f.load(from, part)
		if isAggregate(t) {
			loaded = loaded.as(part)
		}
		found = found.add(loaded)
	}
	return found
}

// storeValue puts a value of type t into the objects.
func (f *flow) storeValue(into, value refs, t types.Type, label string) {
	if !isAggregate(t) && !isTypeParam(t) {
		// An interface that holds a struct has the labels of the struct's fields, which are lost here.
		value = value.labelled(anyLabel).as(label)
	}
	f.store(into, value, f.here(token.NoPos))
}

// part returns the references in one field or element of a struct or an array that is held in a value.
func part(whole refs, t types.Type, label string) (found refs) {
	for _, each := range labelsOf(t, label) {
		if isAggregate(t) {
			found = found.add(whole.labelled(each).as(each))
		} else {
			found = found.add(whole.labelled(each))
		}
	}
	return found
}

// labelAt returns the label of the place that an address points to.
func labelAt(address ssa.Value) string {
	switch address := address.(type) {
	case *ssa.FieldAddr:
		if field := fieldOf(address); field != nil {
			return field.Name()
		}
	case *ssa.IndexAddr:
		return elementLabel
	case *ssa.Global:
		return variablePrefix + address.Pkg.Pkg.Path() + "." + address.Name()
	}
	return anyLabel
}

// fieldOf returns the field whose address is taken, or nil if its struct is hidden by a type parameter.
func fieldOf(address *ssa.FieldAddr) *types.Var {
	if pointer, ok := address.X.Type().Underlying().(*types.Pointer); ok {
		if fields, ok := pointer.Elem().Underlying().(*types.Struct); ok {
			return fields.Field(address.Field)
		}
	}
	return nil
}
