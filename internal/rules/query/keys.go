package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// This file finds the plain values that some code depends on, so that they can be the key of a cache.

// IsKeyType reports whether two values of a type that are == cannot be told apart, and refer to nothing that can change.
// That leaves out floats, of which 0 equals -0.
func IsKeyType(t types.Type) bool {
	return IsReflectType(t) || HasInfo(t, types.IsBoolean|types.IsInteger|types.IsString)
}

// IsReflectType reports whether t is reflect.Type.
func IsReflectType(t types.Type) bool { return types.Unalias(t).String() == "reflect.Type" }

// FieldPath leads from a variable through some fields, to a value of a key type or to a pointer of which it matters only whether it is nil.
// From a reflect.Value it leads on to its type, as if that were a field named TypeOfValue.
type FieldPath []*types.Var

// TypeOfValue is the code that selects the type of a reflect.Value.
const TypeOfValue = "Type()"

// IsReflectValue reports whether t is reflect.Value.
func IsReflectValue(t types.Type) bool { return types.Unalias(t).String() == "reflect.Value" }

// FieldPaths returns all that some uses of a variable read from it, also in the package's functions that they pass it to.
// If a use does more than that, it returns that use.
func (f *Function) FieldPaths(uses []Cursor) (paths []FieldPath, other ast.Node) {
	r := &pathReader{entered: map[*types.Var]FieldPath{}}
	for _, use := range uses {
		if !r.read(f, use, nil) {
			return nil, use.Parent().Node()
		}
	}
	return r.paths, nil
}

type pathReader struct {
	paths   []FieldPath
	entered map[*types.Var]FieldPath // the parameters that are being followed, each with the path that it stands for
	// typeField is the field that stands for the type of a reflect.Value, once a path has needed it.
	typeField *types.Var
}

func (r *pathReader) add(path FieldPath) bool {
	if !slices.ContainsFunc(r.paths, func(known FieldPath) bool { return slices.Equal(known, path) }) {
		r.paths = append(r.paths, path)
	}
	return true
}

// read follows the expression at c, whose value lies at the end of a path.
func (r *pathReader) read(f *Function, c Cursor, path FieldPath) bool {
	c = c.UnparenEnclosing()
	t := f.TypeOf(c.Node().(ast.Expr))
	if IsWrite(c) {
		return false
	}
	if IsKeyType(t) {
		return !f.IsAddressed(c) && r.add(path)
	}
	if other, _ := ComparedWith(c); other != nil {
		return f.Info.Types[other].IsNil() && Is[*types.Pointer](t.Underlying()) && r.add(path)
	}
	switch c.ParentEdgeKind() {
	case edge.SelectorExpr_X:
		return r.readSelection(f, c.Parent(), path)
	case edge.CallExpr_Args:
		call := c.Parent().Node().(*ast.CallExpr)
		callee, params := f.CalledBy(call), f.ParametersOf(call)
		return callee != nil && params != nil && !f.Info.Types[MethodOperand(call)].IsType() &&
			r.enter(callee, params[c.ParentEdgeIndex()], path)
	}
	return false
}

func (r *pathReader) readSelection(f *Function, c Cursor, path FieldPath) bool {
	selection := f.Info.Selections[c.Node().(*ast.SelectorExpr)]
	if selection == nil {
		return false
	}
	// Embedded fields are spelled out, since one of them may be a pointer.
	t, indexes := selection.Recv(), selection.Index()
	if selection.Kind() != types.FieldVal {
		indexes = indexes[:len(indexes)-1]
	}
	for _, index := range indexes {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
			r.add(path) // the selection panics if the pointer is nil, also where no plain value lies behind it
		}
		fields, ok := t.Underlying().(*types.Struct)
		if !ok {
			return false
		}
		path, t = append(slices.Clip(path), fields.Field(index)), fields.Field(index).Type()
	}
	if selection.Kind() == types.FieldVal {
		return r.read(f, c, path)
	}
	if receiver := selection.Obj().(*types.Func).Signature().Recv(); Is[*types.Pointer](t.Underlying()) && !Is[*types.Pointer](receiver.Type()) {
		r.add(path) // a method that takes a copy follows the pointer too
	}
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Fun {
		return false
	}
	if f.Callee(call) == "(reflect.StructField).IsExported" {
		field, _, _ := types.LookupFieldOrMethod(t, false, nil, "PkgPath")
		return r.add(append(slices.Clip(path), field.(*types.Var)))
	}
	// The answers of these methods depend only on the type of a valid Value.
	if IsReflectValue(t) && f.CallTo(call, "(reflect.Value).Type", "(reflect.Value).Kind", "(reflect.Value).NumField", "(reflect.Value).IsValid") != nil {
		if reflect := selection.Obj().Pkg(); r.typeField == nil {
			r.typeField = types.NewField(token.NoPos, reflect, TypeOfValue, reflect.Scope().Lookup("Type").Type(), false)
		}
		return r.add(append(slices.Clip(path), r.typeField))
	}
	callee := f.CalledBy(call)
	return callee != nil && !IsKeyType(t) && r.enter(callee, callee.OwnSignature().Recv(), path)
}

// enter follows the uses of a callee's parameter.
func (r *pathReader) enter(callee *Function, param *types.Var, path FieldPath) bool {
	// A function that walks a list or a tree reads paths without end.
	if known, ok := r.entered[param]; ok {
		return slices.Equal(known, path)
	}
	if types.IsInterface(param.Type()) || IsKeyType(param.Type()) {
		return false
	}
	r.entered[param] = path
	_, uses := callee.References(param)
	return !slices.ContainsFunc(uses, func(use Cursor) bool { return !r.read(callee, use, path) })
}
