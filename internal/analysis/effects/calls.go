package effects

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file applies a callee's summary at a call.

// argument is what is passed for one parameter.
type argument struct {
	refs refs
	// value is nil for an argument that the program does not spell out, as when fmt calls a String method.
	value ssa.Value
	// targets stand in for those of the value, if there is none.
	targets targets
}

// callKey identifies one target of one call.
type callKey struct {
	instr ssa.Instruction
	fn    *ssa.Function
}

func (f *flow) argument(v ssa.Value) argument { return argument{refs: f.of(v), value: v} }

func (f *flow) argumentTargets(arg argument) targets {
	if arg.value == nil {
		return arg.targets
	}
	return f.targetsOf(arg.value)
}

// call returns what each result may refer to.
func (f *flow) call(call *ssa.CallCommon) []refs {
	if builtin, ok := call.Value.(*ssa.Builtin); ok {
		return []refs{f.builtin(builtin.Name(), call.Args)}
	}
	args := make([]argument, len(call.Args))
	for i, v := range call.Args {
		args[i] = f.argument(v)
	}
	if call.IsInvoke() {
		return f.invoke(f.argument(call.Value), call.Method, args)
	}
	return f.callValue(f.argument(call.Value), call.Signature(), args)
}

func (f *flow) callValue(fn argument, signature *types.Signature, args []argument) []refs {
	found := f.argumentTargets(fn)
	if !found.known {
		return f.callUnknown(fn, "", signature, args)
	}
	results := make([]refs, signature.Results().Len())
	for _, t := range found.list {
		addResults(results, f.callFunction(t.fn, args, fn.refs))
	}
	return results
}

func (f *flow) invoke(receiver argument, method *types.Func, args []argument) []refs {
	found := f.argumentTargets(receiver)
	if !found.known && describesType(method) {
		return f.describeType(receiver, method, args)
	}
	if !found.known || (method.Name() != "Error" && slices.ContainsFunc(found.list, func(t target) bool { return t.typ == libraryError })) {
		return f.callUnknown(receiver, method.Name(), method.Signature(), args)
	}
	results := make([]refs, method.Signature().Results().Len())
	for _, t := range found.list {
		// A type without the method cannot get here, because an assertion lies on the way.
		if fn := t.method(method.Pkg(), method.Name()); fn != nil {
			self := argument{refs: receiver.refs}
			if boxed, ok := receiver.value.(*ssa.MakeInterface); ok {
				self.value = boxed.X
			}
			addResults(results, f.callFunction(fn, append([]argument{self}, args...), nil))
		}
	}
	return results
}

func addResults(results, more []refs) {
	for i := range min(len(results), len(more)) {
		results[i] = results[i].add(more[i])
	}
}

// callFunction applies one target. For a closure, captured is the object that holds its variables.
func (f *flow) callFunction(fn *ssa.Function, args []argument, captured refs) []refs {
	if loopOf(fn) != nil {
		// The loop's body is analysed with the function that it is in, which only needs the values.
		for _, arg := range args {
			f.store(captured, arg.refs.labelled(anyLabel).as(yieldLabel), f.here(token.NoPos))
		}
		return nil
	}
	m := f.analysis.modelOf(fn)
	if m != nil && !m.fromSource {
		if readsLocalZone(fn) {
			f.usesVariables(localZone)
		}
		return f.applyModel(m, fn, args)
	}
	key := callKey{f.current, fn}
	s, decided := f.callees[key]
	if !decided {
		s = f.summaryFor(fn, args, captured)
		f.callees[key] = s
	}
	if s == nil && fn.Signature.Recv() != nil {
		// A body that could not be analysed is no reason to trust a contract, so the method goes unnamed.
		return f.callUnknown(args[0], "", fn.Signature, args[1:])
	}
	if s == nil {
		return f.callUnknown(argument{refs: captured}, "", fn.Signature, args)
	}
	total := m != nil && m.total && f.analysis.isTotal(fn)
	if total {
		f.needsPointers(args)
	}
	return f.apply(s, append(args[:len(args):len(args)], argument{refs: captured}), fn.Signature.Results().Len(), total)
}

// summaryFor returns the summary of a callee for these arguments, or nil if it is to count as Unknown.
func (f *flow) summaryFor(fn *ssa.Function, args []argument, captured refs) *summary {
	if f.isUnknown && !f.whole && !f.isWorthFollowing(fn, args, captured) {
		return nil
	}
	// A rewrite has to be right in every build, and the bodies for the others cannot be analysed.
	if body := f.analysis.withBody(fn); body != nil {
		if u := f.analysis.unitOf[body.Prog]; u.own && u.BodyVariesFor(body.Object(), f.fn.Pos()) {
			return nil
		}
	}
	given := make([]targets, len(args))
	for i, arg := range args {
		given[i] = f.argumentTargets(arg)
	}
	return f.analysis.summaryOf(fn, given)
}

// isWorthFollowing decides about a call in a function that is Unknown already. All that such a callee can
// still tell is what becomes of the memory that it is passed.
func (f *flow) isWorthFollowing(fn *ssa.Function, args []argument, captured refs) bool {
	passed := captured.labelled(anyLabel)
	for _, arg := range args {
		// The check of a handler's contract looks for a writer that is kept, also after it was handed to unknown code.
		if arg.value != nil && arg.value.Type().String() == "net/http.ResponseWriter" &&
			(fn.Blocks != nil || f.analysis.isOwnFunction(fn)) {
			return true
		}
		passed = passed.add(arg.refs)
	}
	// In a large program, this is what keeps one question from leading to all of its code. A recursive call leads to no more.
	const deepestUnknown = 3
	if f.analysis.summaries.depth > deepestUnknown && !f.unit.Standard && !f.analysis.summaries.isUnsettled(fn) {
		return false
	}
	return slices.ContainsFunc(f.reach(passed), func(r ref) bool { return !r.to.isShared() && !r.to.escapes() })
}

// callUnknown applies a call whose target is not known. The method's name is empty for a function.
func (f *flow) callUnknown(callee argument, method string, signature *types.Signature, args []argument) []refs {
	if (method == "String" || method == "Error") && len(args) == 0 {
		f.does(Formats, token.NoPos)
	} else {
		f.does(Unknown, token.NoPos)
	}
	f.expose(callee.refs, invoked, f.here(token.NoPos))
	for i, arg := range args {
		if c := contractFor(method, signature); c >= 0 && i == 0 {
			f.lendUnder(c, arg)
		} else {
			f.expose(arg.refs, handed, f.here(token.NoPos))
		}
	}
	return slices.Repeat([]refs{refTo(f.shared)}, signature.Results().Len())
}

// needsPointers records that a library function follows the pointers that it is given.
func (f *flow) needsPointers(args []argument) {
	for _, arg := range args {
		if arg.value != nil && is[*types.Pointer](arg.value.Type().Underlying()) {
			f.needs(arg.value)
		}
	}
}

// apply does what a summary says, with the arguments in place of the parameters.
func (f *flow) apply(s *summary, args []argument, results int, total bool) []refs {
	resolved := map[path]refs{}
	resolve := func(p path) refs {
		if _, done := resolved[p]; !done {
			resolved[p] = f.resolve(p, args)
		}
		return resolved[p]
	}
	// If the library calls the program back, the summary also has what the program's code reads.
	onlyLibrary := total && !slices.ContainsFunc(args, func(arg argument) bool {
		return arg.value != nil && isDynamic(arg.value.Type())
	})
	f.inheritVariables(s, total)
	returned := make([]refs, results)
	for _, fact := range s.facts {
		within := s.within[fact]
		switch fact.kind {
		case doesFact:
			if fact.fatal {
				f.doesFatally(f.crossing(fact.effect, total), within)
			} else {
				f.does(f.crossing(fact.effect, total), within)
			}
		case needsFact:
			effect := f.crossing(fact.effect, total)
			if v := args[fact.at.root].value; v != nil && effect != 0 {
				f.action().needs = append(f.action().needs, need{v, effect, within})
			} else {
				f.does(effect, within)
			}
		case readsFact:
			// The library's own tables do not change.
			if !onlyLibrary || fact.at.root != sharedRoot {
				f.accesses(&f.action().reads, resolve(fact.at), []cell{fact.cell}, within)
			}
		case writesFact:
			f.accesses(&f.action().writes, resolve(fact.at), []cell{fact.cell}, within)
		case inspectsFact:
			// A library function that returns no slice gives the same for any two that are equal, unless it searches for a pointer.
			mayCompare := func(arg argument) bool { return arg.value != nil && listsAddresses(arg.value.Type()) }
			if !onlyLibrary || s.returnsLists || slices.ContainsFunc(args, mayCompare) {
				f.accesses(&f.action().inspects, resolve(fact.at), []cell{anyCell}, within)
			}
		case storesFact:
			f.store(resolve(fact.at), resolve(fact.value).as(fact.cell.label), f.here(within))
		case returnsFact:
			returned[fact.index] = returned[fact.index].add(resolve(fact.value).as(fact.cell.label))
		case exposesFact:
			f.expose(resolve(fact.at), exposure(fact.index), f.here(within))
		case lendsFact:
			f.passUnderContract(resolve(fact.at), passing{fact.index, f.here(within)})
		}
	}
	return returned
}

// crossing returns a callee's effect as its caller has it.
func (f *flow) crossing(effect Effect, total bool) Effect {
	switch {
	case effect != libraryPanics && effect != libraryLoops:
		return effect
	case total:
		return 0
	case effect == libraryLoops:
		return f.own(Loops)
	}
	return f.own(Panics)
}

// resolve returns the caller's objects for a path in a callee's summary.
func (f *flow) resolve(p path, args []argument) refs {
	switch {
	case p.root == sharedRoot:
		return refTo(f.shared)
	case p.root < sharedRoot:
		return refTo(f.allocate(f.current, p.root))
	}
	found := args[p.root].refs.labelled(p.label)
	for _, label := range p.labels() {
		if label == beyondLabel {
			return f.beyond(found)
		}
		found = f.load(found, label)
	}
	return found
}
