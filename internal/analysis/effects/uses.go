package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/source"
)

// This file indexes the uses of what SSA keeps no list of referrers for.

// useIndex has the uses within one package.
type useIndex struct {
	variables map[*ssa.Global][]ssa.Instruction
	// functions goes by the object, so that a method's wrappers and a generic function's instances count.
	functions map[types.Object][]ssa.Instruction
	// fields has each selection of a field. It goes by name, because a conversion can turn one struct type into another.
	fields map[string][]ssa.Value
	// invoked has the names of the methods that are called through an interface, or that one lists.
	invoked map[string]bool
	// compared has the names of the fields that are compared as part of a whole struct, with == or as a map's key.
	compared map[string]bool
}

func (u *unit) uses() *useIndex {
	if u.index != nil {
		return u.index
	}
	u.index = &useIndex{
		variables: map[*ssa.Global][]ssa.Instruction{}, functions: map[types.Object][]ssa.Instruction{},
		fields: map[string][]ssa.Value{}, invoked: map[string]bool{}, compared: map[string]bool{},
	}
	for _, obj := range u.Info.Defs {
		if method, ok := obj.(*types.Func); ok && isAbstract(method) {
			u.index.invoked[method.Name()] = true
		}
	}
	for _, fn := range u.functions() {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				u.index.add(instr)
			}
		}
	}
	return u.index
}

func (x *useIndex) add(instr ssa.Instruction) {
	switch in := instr.(type) {
	case *ssa.DebugRef:
		return
	case *ssa.BinOp:
		x.noteCompared(in.X.Type())
	case *ssa.Lookup:
		x.noteCompared(in.Index.Type())
	case *ssa.MapUpdate:
		x.noteCompared(in.Key.Type())
	case *ssa.FieldAddr:
		if field := fieldOf(in); field != nil {
			x.fields[field.Name()] = append(x.fields[field.Name()], in)
		}
	case *ssa.Field:
		if fields, ok := in.X.Type().Underlying().(*types.Struct); ok {
			name := fields.Field(in.Field).Name()
			x.fields[name] = append(x.fields[name], in)
		}
	}
	var operands [4]*ssa.Value
	for _, operand := range instr.Operands(operands[:0]) {
		switch v := (*operand).(type) {
		case *ssa.Global:
			x.variables[v] = append(x.variables[v], instr)
		case *ssa.Function:
			if obj, ok := v.Object().(*types.Func); ok {
				x.functions[obj.Origin()] = append(x.functions[obj.Origin()], instr)
			}
		}
	}
}

func (x *useIndex) noteCompared(t types.Type) {
	leaves(t, anyLabel, func(_ types.Type, label string) { x.compared[label] = true })
}

// usesOf returns the instructions that have a value as an operand. For a package variable, they are those of its own package.
func (a *analysis) usesOf(v ssa.Value) []ssa.Instruction {
	if global, ok := v.(*ssa.Global); ok {
		return a.unitOf[global.Pkg.Prog].uses().variables[global]
	}
	if v.Referrers() == nil {
		return nil
	}
	return *v.Referrers()
}

// namedForOtherSystems reports whether a file that this build leaves out, other than a test, has a name.
func (u *unit) namedForOtherSystems(name string) bool {
	if u.Standard {
		return false
	}
	return slices.ContainsFunc(u.Program.Siblings(u.Dir), func(file *source.File) bool {
		if slices.Contains(u.Syntax, file) || strings.HasSuffix(file.Path, "_test.go") || file.Syntax.Name.Name != u.Name {
			return false
		}
		for n := range ast.Preorder(file.Syntax) {
			if id, ok := n.(*ast.Ident); ok && id.Name == name {
				return true
			}
		}
		return false
	})
}

// callsOf returns the calls of a function, and whether those are all the ways in which it can run.
func (u *unit) callsOf(fn *ssa.Function) (calls []ssa.CallInstruction, known bool) {
	var uses []ssa.Instruction
	switch obj := fn.Object(); {
	case fn.Parent() != nil:
		uses = slices.DeleteFunc(slices.Clone(*fn.Referrers()), func(instr ssa.Instruction) bool { return is[*ssa.DebugRef](instr) })
	case obj == nil || fn.Syntax() == nil || token.IsExported(obj.Name()):
		return nil, false
	case fn.Signature.Recv() != nil && u.uses().invoked[obj.Name()]:
		return nil, false
	case u.namedForOtherSystems(obj.Name()), u.HasLinkname(obj.Name()):
		return nil, false
	default:
		uses = u.uses().functions[obj]
	}
	isFunction := func(v ssa.Value) bool {
		other, ok := v.(*ssa.Function)
		return ok && (other == fn || other.Origin() == fn)
	}
	for _, use := range uses {
		call, ok := use.(ssa.CallInstruction)
		if !ok || !isFunction(call.Common().Value) || slices.ContainsFunc(call.Common().Args, isFunction) {
			return nil, false
		}
		calls = append(calls, call)
	}
	return calls, true
}
