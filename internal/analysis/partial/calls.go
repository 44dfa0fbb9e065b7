package partial

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// deepestCall is the longest chain of calls that is followed.
const deepestCall = 8

// call is one call of a function that has a model. A receiver is its first argument.
type call struct {
	*evaluator
	p    *path
	name string
	fn   *ssa.Function // nil for a method of an interface
	args []value
}

// model returns the result of a call, or nil if it does not know it for these arguments.
type model func(c call) value

// call returns each path by which a call returns, with its results.
func (e *evaluator) call(p *path, in *ssa.Call) []stop {
	args := e.getAll(p, in.Call.Args)
	if builtin, ok := in.Call.Value.(*ssa.Builtin); ok {
		return returning(p, e.builtin(p, builtin.Name(), in, args))
	}
	callee := e.get(p, in.Call.Value)
	if in.Call.IsInvoke() {
		if result := e.applyModel(p, in.Call.Method, nil, append([]value{callee}, args...)); result != nil {
			return returning(p, result)
		}
		// A builder that is passed as a writer keeps its models.
		if held, ok := callee.(boxed); ok && is[pointer](held.value) {
			name := "(" + held.typ.String() + ")." + in.Call.Method.Name()
			if m := modelOf(name); m != nil {
				if result := m(call{e, p, name, nil, append([]value{held.value}, args...)}); result != nil {
					return returning(p, result)
				}
			}
		}
		panic(obstacle("calls " + in.Call.Method.Name() + ", whose code is not known"))
	}
	target, ok := callee.(*closure)
	if !ok {
		panic(obstacle("calls a function whose code is not known"))
	}
	return e.apply(p, target, args)
}

func returning(p *path, result value) []stop {
	if results, ok := result.(tuple); ok {
		return []stop{{path: p, results: results}}
	}
	return []stop{{path: p, results: []value{result}}}
}

func (e *evaluator) applyModel(p *path, obj *types.Func, fn *ssa.Function, args []value) value {
	name := obj.Origin().FullName()
	if m := modelOf(name); m != nil {
		return m(call{e, p, name, fn, args})
	}
	return nil
}

// apply calls a function by its model, by its body, or else as one that returns something unknown.
func (e *evaluator) apply(p *path, target *closure, args []value) []stop {
	fn := target.fn
	if obj, ok := fn.Object().(*types.Func); ok && len(target.bindings) == 0 {
		if result := e.applyModel(p, obj, fn, args); result != nil {
			return returning(p, result)
		}
	}
	if e.bodies.PackageOf(fn).VariesByBuild(fn.Object()) {
		panic(obstacle("calls " + fn.Name() + ", which other builds define in another way"))
	}
	var failed *failure
	// The types in an instance's body would be those of the generic function.
	if body := e.bodies.Body(fn); body != nil && len(fn.TypeArgs()) == 0 && len(e.calling) < deepestCall && !slices.Contains(e.calling, body) {
		var stops []stop
		if failed = e.attempt(func() { stops = e.runBody(e.fork(p), body, target.bindings, args) }); failed == nil {
			return stops
		}
	}
	if len(target.bindings) == 0 && e.steps < mostSteps && takesOnlyData(fn.Signature) && e.bodies.OnlyComputes(fn) {
		return returning(p, e.unknownResults(p, fn, args))
	}
	if failed != nil {
		panic(failed.obstacle)
	}
	panic(obstacle("calls " + fn.Name() + ", which may panic or have an effect"))
}

func (e *evaluator) runBody(p *path, fn *ssa.Function, bindings, args []value) []stop {
	e.needSameInAllBuilds(fn)
	for i, param := range fn.Params {
		p.values[param] = args[i]
	}
	for i, captured := range fn.FreeVars {
		p.values[captured] = bindings[i]
	}
	outer := e.calling
	e.calling = append(slices.Clip(outer), fn)
	stops := e.run(p, fn.Blocks[0], 0, nil)
	e.calling = outer
	return stops
}

// needSameInAllBuilds checks that a function has no constant such as runtime.GOOS. Its SSA form has only the value for this build.
func (e *evaluator) needSameInAllBuilds(fn *ssa.Function) {
	if e.checked[fn] || fn.Syntax() == nil {
		return
	}
	if constant := e.bodies.PackageOf(fn).VaryingConstant(fn.Syntax()); constant != nil {
		panic(failure{obstacle("depends on " + constant.Name() + ", which differs from one build to another"), fn.Pos()})
	}
	e.checked[fn] = true
}

// takesOnlyData reports whether a function's parameters are all basic types, or slices of them.
func takesOnlyData(signature *types.Signature) bool {
	params := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		params = append(params, signature.Recv())
	}
	return !slices.ContainsFunc(params, func(param *types.Var) bool {
		t := param.Type()
		if is[*types.Slice](t.Underlying()) {
			t = elementOf(t)
		}
		return !is[*types.Basic](t.Underlying()) || isKind(t, types.UnsafePointer)
	})
}

func (e *evaluator) unknownResults(p *path, fn *ssa.Function, args []value) tuple {
	results := make(tuple, fn.Signature.Results().Len())
	for i := range results {
		results[i] = &unknown{}
	}
	work := cheapWork
	if len(results) == 1 {
		result, t := e.strconvResult(p, fn, args), fn.Signature.Results().At(0).Type()
		switch {
		case result.code.text != "":
			work = 0 // a guard would make the same call
		case (hasInfo(t, types.IsString) || is[*types.Slice](t.Underlying())) && !strings.HasPrefix(fn.Name(), "Trim"):
			work = costlyWork
		}
		results[0] = result
	}
	p.work += work
	return results
}

func (e *evaluator) builtin(p *path, name string, in *ssa.Call, args []value) value {
	switch name {
	case "len":
		switch t := in.Call.Args[0].Type(); {
		case is[*types.Chan](t.Underlying()), is[*types.Pointer](t.Underlying()), is[*types.Array](t.Underlying()):
			return &unknown{}
		case mayChange(args[0], t):
			return e.newSymbol()
		case isTypeParam(t) && !is[*unknown](args[0]):
			panic(notFollowed)
		}
		return e.length(p, args[0])
	case "cap", "min", "max":
		return &unknown{}
	case "append":
		p.work += costlyWork
		return e.appended(p, args[0], args[1], in.Type())
	case "copy":
		if p.areEqual(e.length(p, args[0]), sum{}) || p.areEqual(e.length(p, args[1]), sum{}) {
			return sum{}
		}
	case "ssa:wrapnilchk":
		e.load(p, args[0])
		return args[0]
	}
	panic(obstacle("calls " + name))
}

func (e *evaluator) appended(p *path, slice, added value, t types.Type) value {
	if p.areEqual(e.length(p, added), sum{}) {
		return slice
	}
	if start, ok := asText(slice); ok && isTextSlice(t) {
		more, known := e.textOf(p, added)
		if known && (is[null](slice) || p.spend(start.buffer)) {
			joined := p.join(start, more)
			joined.buffer = e.newBuffer()
			return joined
		}
	}
	if !isOwn(slice) {
		panic(obstacle("appends to a slice that may be shared"))
	}
	length := e.length(p, slice).plus(e.length(p, added))
	return &unknown{own: true, length: &length}
}

// elements returns those of a slice, if they are tracked.
func (e *evaluator) elements(p *path, slice value) (all []value, ok bool) {
	items, ok := slice.(list)
	for i := items.low; i < items.high; i++ {
		all = append(all, e.load(p, items.array.to(i)))
	}
	return all, ok || is[null](slice)
}

// textOf returns the text in a string or in a slice of bytes or runes.
func (e *evaluator) textOf(p *path, v value) (text, bool) {
	if t, ok := asText(v); ok {
		return t, true
	}
	elements, ok := e.elements(p, v)
	var parts []text
	for _, element := range elements {
		part, known := e.character(p, element)
		parts, ok = append(parts, part), ok && known
	}
	return p.join(parts...), ok
}
