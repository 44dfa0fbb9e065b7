package effects

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file models the methods of reflect.Type. It is an interface, so library.txt cannot name them.

// These methods only describe a type, which never changes. Those of the second list panic on the wrong kind or index.
var (
	totalTypeMethods = []string{
		"Align", "Comparable", "FieldAlign", "Kind", "MethodByName", "Name", "NumMethod", "PkgPath", "Size", "String",
	}
	partialTypeMethods = []string{
		"AssignableTo", "Bits", "ChanDir", "ConvertibleTo", "Elem", "Field", "FieldByIndex", "FieldByName", "FieldByNameFunc",
		"Implements", "In", "IsVariadic", "Key", "Len", "Method", "NumField", "NumIn", "NumOut", "Out",
	}
)

func isReflectType(t types.Type) bool { return types.Unalias(t).String() == "reflect.Type" }

// describesType reports whether a method is one of reflect.Type that only describes the type.
func describesType(method *types.Func) bool {
	return isReflectType(method.Signature().Recv().Type()) &&
		(slices.Contains(totalTypeMethods, method.Name()) || slices.Contains(partialTypeMethods, method.Name()))
}

// describeType applies such a method. Its results are new, and share nothing with its arguments.
func (f *flow) describeType(receiver argument, method *types.Func, args []argument) []refs {
	if receiver.value == nil || slices.Contains(partialTypeMethods, method.Name()) {
		f.does(f.own(Panics), token.NoPos)
	} else {
		f.needs(receiver.value)
	}
	signature := method.Signature()
	for i, arg := range args {
		// FieldByNameFunc calls its argument with the names of the fields.
		if match, ok := signature.Params().At(i).Type().(*types.Signature); ok {
			f.callValue(arg, match, make([]argument, match.Params().Len()))
			continue
		}
		f.reads(arg.refs, reachableCells(signature.Params().At(i).Type(), 0)...)
	}
	results := make([]refs, signature.Results().Len())
	for i := range results {
		if !Immutable(signature.Results().At(i).Type()) {
			results[i] = refTo(f.allocate(f.current, resultRoot(i)))
		}
	}
	return results
}

// boxesReflectType reports whether a value is a reflect.Type that is passed as another interface.
func boxesReflectType(v ssa.Value) bool {
	boxed, ok := v.(*ssa.ChangeInterface)
	return ok && isReflectType(boxed.X.Type())
}
