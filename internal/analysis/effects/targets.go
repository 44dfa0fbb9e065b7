package effects

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file finds what a call through an interface or a function value can run.

// mostTargets is the most targets of one call that are followed. A call with more is Unknown.
const mostTargets = 12

// target is one thing that a function value or an interface can hold.
type target struct {
	// fn is the function, if the value is one.
	fn *ssa.Function
	// typ is the dynamic type of an interface, and unit is the package that knows it by that object.
	typ  types.Type
	unit *unit
}

// targets are all that a value can hold. For a variadic parameter, they are all that its elements can hold.
type targets struct {
	list  []target
	known bool
}

func (t *targets) add(more targets) {
	for _, m := range more.list {
		if !slices.ContainsFunc(t.list, m.equals) {
			t.list = append(t.list, m)
		}
	}
	t.known = t.known && more.known && len(t.list) <= mostTargets
}

func (t target) equals(u target) bool {
	return t.fn == u.fn && t.unit == u.unit && (t.typ == nil || types.Identical(t.typ, u.typ))
}

// keyOf identifies the targets of a function's parameters, for the cache of summaries.
func keyOf(given []targets) string {
	var key strings.Builder
	for i, t := range given {
		if !t.known {
			continue
		}
		fmt.Fprint(&key, ";", i)
		for _, each := range t.list {
			// Types that are declared in two functions can have one name, so they go by address.
			inner := each.typ
			if pointer, ok := inner.(*types.Pointer); ok {
				inner = pointer.Elem()
			}
			named, _ := inner.(*types.Named)
			fmt.Fprintf(&key, " %p %p %p %v", each.fn, each.unit, named, each.typ)
		}
	}
	return key.String()
}

// isDynamic reports whether calls can be made through a value, or through the elements of a slice.
func isDynamic(t types.Type) bool {
	if slice, ok := t.Underlying().(*types.Slice); ok {
		return types.IsInterface(slice.Elem()) && !isTypeParam(slice.Elem())
	}
	return is[*types.Signature](t.Underlying()) || (types.IsInterface(t) && !isTypeParam(t))
}

func (f *flow) targetsOf(v ssa.Value) targets {
	if !isDynamic(v.Type()) {
		return targets{}
	}
	// The elements of a slice that came by a variable or a field may have been changed since.
	if is[*types.Slice](v.Type().Underlying()) && !is[*ssa.Slice](v) && !is[*ssa.Parameter](v) && !isNil(v) {
		return targets{}
	}
	all := targets{known: true}
	for _, source := range f.unit.sources(v) {
		all.add(f.targetsAt(source))
		if !all.known {
			return targets{}
		}
	}
	return all
}

// targetsAt returns the targets of a value that is not a copy of another.
func (f *flow) targetsAt(v ssa.Value) targets {
	one := func(t target) targets { return targets{[]target{t}, true} }
	switch v := v.(type) {
	case *ssa.Const:
		return targets{known: true}
	case *ssa.Function:
		return one(target{fn: v})
	case *ssa.MakeClosure:
		return one(target{fn: v.Fn.(*ssa.Function)})
	case *ssa.MakeInterface:
		if !isTypeParam(v.X.Type()) {
			return one(target{typ: v.X.Type(), unit: f.unit})
		}
	case *ssa.Parameter:
		// A parameter that was reached through a field may be that of another call of this function.
		if i := slices.Index(f.fn.Params, v); i >= 0 && i < len(f.given) && staysInCall(v) {
			return f.given[i]
		}
	case *ssa.Call:
		return f.resultOf(v, 0).targets
	case *ssa.Extract:
		if call, ok := v.Tuple.(*ssa.Call); ok {
			return f.resultOf(call, v.Index).targets
		}
	}
	return targets{}
}

// staysInCall reports whether a parameter, or a conversion of it, is never stored in a field or a package
// variable. For a slice, its elements must not be touched either.
func staysInCall(v ssa.Value) bool {
	return !slices.ContainsFunc(*v.Referrers(), func(instr ssa.Instruction) bool {
		switch in := instr.(type) {
		case *ssa.Store:
			return !is[*ssa.Alloc](in.Addr) || slices.ContainsFunc(*in.Addr.Referrers(), func(use ssa.Instruction) bool {
				load, ok := use.(*ssa.UnOp)
				return is[*ssa.MakeClosure](use) && loopBody(use) == nil || ok && !staysInCall(load)
			})
		case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.TypeAssert, *ssa.Extract:
			return !staysInCall(in.(ssa.Value))
		case *ssa.Phi, *ssa.IndexAddr, *ssa.Slice:
			return true
		}
		return false
	})
}

// resultOf returns what is known of one result of a static call, whatever its arguments are.
func (f *flow) resultOf(call *ssa.Call, index int) result {
	callee := call.Call.StaticCallee()
	if callee == nil {
		return result{}
	}
	m := f.analysis.modelOf(callee)
	if m != nil && makesLibraryError(m, callee.Signature, index) {
		made := targets{[]target{{typ: libraryError, unit: f.unit}}, true}
		return result{notNil: m.wraps || callee.String() == "errors.New", targets: made}
	}
	if m != nil && !m.fromSource {
		return result{notNil: m.notNil && index == 0}
	}
	if s := f.analysis.summaryOf(callee, nil); s != nil && index < len(s.results) {
		return s.results[index]
	}
	return result{}
}

// method returns the function that a call of a method runs for a dynamic type. It returns nil if the type has no such method.
func (t target) method(pkg *types.Package, name string) *ssa.Function {
	program := t.unit.ssa.Prog
	selection := program.MethodSets.MethodSet(t.typ).Lookup(pkg, name)
	if selection == nil {
		return nil
	}
	if fn := program.MethodValue(selection); fn != nil {
		return fn
	}
	// The type has type parameters. A promoted method would need a wrapper, which ssa does not make for those.
	if len(selection.Index()) == 1 && types.Identical(selection.Obj().(*types.Func).Signature().Recv().Type(), t.typ) {
		if fn := program.FuncValue(selection.Obj().(*types.Func).Origin()); fn != nil {
			return fn
		}
	}
	return program.NewFunction(name, selection.Type().(*types.Signature), "unknown method")
}
