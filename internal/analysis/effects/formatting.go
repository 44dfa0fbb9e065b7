package effects

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file finds the methods that fmt and the encoders call by reflection.

var formattingMethods = []string{
	"Format", "GoString", "Error", "String", "Is", "Unwrap", "IsZero", "AppendText", "GobEncode", "GobDecode",
	"MarshalJSON", "MarshalJSONTo", "MarshalText", "MarshalBinary", "MarshalXML", "MarshalXMLAttr",
}

// decodingMethods change their receiver, and only a decoder calls them.
var decodingMethods = []string{"UnmarshalJSON", "UnmarshalJSONFrom", "UnmarshalText", "UnmarshalBinary"}

// formatAll formats a value, or each of a call's variadic arguments by itself.
func (f *flow) formatAll(arg argument, decodes bool) {
	if values, ok := variadicArguments(arg.value); ok && arg.value != nil && is[*types.Slice](arg.value.Type().Underlying()) {
		verbs := f.verbsFor(arg.value)
		for i, v := range values {
			namesOnlyType := len(verbs) == len(values) && verbs[i] == "%T"
			if !namesOnlyType && !f.wrapsSentinel(v) {
				f.format(f.argument(v), decodes)
			}
		}
		return
	}
	f.format(arg, decodes)
}

// wrapsSentinel reports whether the current call is of fmt.Errorf, and one of its arguments is a sentinel error.
func (f *flow) wrapsSentinel(arg ssa.Value) bool {
	call, isCall := f.current.(*ssa.Call)
	boxed, isBoxed := arg.(*ssa.ChangeInterface)
	if !isCall || !isBoxed || call.Call.StaticCallee() == nil || call.Call.StaticCallee().String() != "fmt.Errorf" {
		return false
	}
	load, ok := boxed.X.(*ssa.UnOp)
	if !ok {
		return false
	}
	global, ok := load.X.(*ssa.Global)
	return ok && f.analysis.isSentinel(PackageVariable{global.Pkg.Pkg.Path(), global.Name()})
}

var verbPattern = regexp.MustCompile(`%[-+# 0-9.]*[^-+# 0-9.]`)

// verbsFor returns the verbs for a list of values, if the current call is one of package fmt with a constant format
// that takes them one by one.
func (f *flow) verbsFor(list ssa.Value) []string {
	call, ok := f.current.(*ssa.Call)
	if !ok || call.Call.StaticCallee() == nil {
		return nil
	}
	name, args := call.Call.StaticCallee().String(), call.Call.Args
	if !strings.HasPrefix(name, "fmt.") || !strings.HasSuffix(name, "f") || args[len(args)-1] != list {
		return nil
	}
	format, _ := constText(args[len(args)-2])
	verbs := slices.DeleteFunc(verbPattern.FindAllString(format, -1), func(verb string) bool { return strings.HasSuffix(verb, "%") })
	if strings.ContainsAny(format, "[*") {
		return nil
	}
	return verbs
}

func (f *flow) format(arg argument, decodes bool) {
	if boxesReflectType(arg.value) {
		return // its String method only names the type
	}
	reachable, found := f.reach(arg.refs), f.argumentTargets(arg)
	f.inspects(reachable) // nil prints differently from empty, and a pointer prints as its address
	if !found.known {
		f.formatUnknown(reachable)
		return
	}
	if arg.value != nil && is[*types.Slice](arg.value.Type().Underlying()) {
		f.reads(arg.refs, elementCells(arg.value.Type())...)
	}
	names := formattingMethods
	if decodes {
		names = decodingMethods
	}
	for _, t := range found.list {
		f.reads(reachable, reachableCells(t.typ, 0)...)
		seen := eachPart(t.typ, nil, func(part types.Type) {
			for _, name := range names {
				if fn := (target{typ: part, unit: t.unit}).method(nil, name); fn != nil {
					receiver := argument{refs: reachable}
					if part == t.typ {
						receiver.value = arg.value
					}
					f.callWithOwnArguments(fn, receiver)
				}
			}
		})
		if !seen {
			f.formatUnknown(reachable)
		}
	}
}

func (f *flow) formatUnknown(reachable refs) {
	f.does(Formats, token.NoPos)
	f.reads(reachable, anyCell)
	f.expose(reachable, invoked, f.here(token.NoPos))
}

// eachPart visits a type, and the types of all that reflection can reach from it. It reports whether
// those are all known, which they are not behind an interface.
func eachPart(t types.Type, path []types.Type, visit func(types.Type)) (known bool) {
	if types.IsInterface(t) {
		return false
	}
	if slices.ContainsFunc(path, func(outer types.Type) bool { return types.Identical(outer, t) }) {
		return true
	}
	if len(path) > 2*longestPath {
		return false
	}
	visit(t)
	// The methods of a time print all of it.
	if name := types.Unalias(t).String(); name == "time.Time" || name == "*time.Time" {
		return true
	}
	var parts []types.Type
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for field := range u.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Map:
		parts = append(parts, u.Key(), u.Elem())
	case *types.Chan:
	case interface{ Elem() types.Type }:
		parts = append(parts, u.Elem())
	}
	known = true
	for _, part := range parts {
		// An encoder calls a pointer's method on a part that has an address.
		if is[*types.Named](types.Unalias(part)) && !types.IsInterface(part) && !is[*types.Pointer](t.Underlying()) &&
			hasPointerMethods(part) {
			visit(types.NewPointer(part))
		}
		known = eachPart(part, append(path, t), visit) && known
	}
	return known
}

// hasPointerMethods reports whether a pointer to the type has formatting or decoding methods that the type itself lacks.
func hasPointerMethods(t types.Type) bool {
	own, pointers := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	return slices.ContainsFunc(slices.Concat(formattingMethods, decodingMethods), func(name string) bool {
		return own.Lookup(nil, name) == nil && pointers.Lookup(nil, name) != nil
	})
}

// FormatsPlainly reports whether fmt prints a value of this type without calling any of the program's code.
func FormatsPlainly(t types.Type) bool {
	plain := true
	return eachPart(t, nil, func(part types.Type) {
		name := types.Unalias(part).String()
		methods := types.NewMethodSet(part)
		hasMethod := slices.ContainsFunc(formattingMethods, func(name string) bool { return methods.Lookup(nil, name) != nil })
		plain = plain && (!hasMethod || name == "time.Time" || name == "time.Duration")
	}) && plain
}
