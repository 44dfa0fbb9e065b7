package engine

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// This file gives a function one more parameter. It comes last, or just before a variadic one.

// AddParameter adds a parameter to a signature in the rewriter's file. The name is left out if the others have none.
func (r *Rewriter) AddParameter(signature *ast.FuncType, name, typ string) {
	fields := signature.Params.List
	declared := name + " " + typ
	if len(fields) == 0 {
		r.Splice(signature.Params.Closing, signature.Params.Closing, declared)
		return
	}
	last := fields[len(fields)-1]
	if len(last.Names) == 0 {
		declared = typ
		if name != "_" && r.Decl != nil && signature == r.Decl.Type {
			r.Fail("the parameters of %s have no names", r.Decl.Name)
		}
	}
	if query.Is[*ast.Ellipsis](last.Type) {
		r.Splice(last.Pos(), last.Pos(), declared+", ")
	} else {
		r.Splice(last.End(), last.End(), ", "+declared)
	}
}

// AddArgument passes a value for the parameter that AddParameter gives to what a call runs.
func (r *Rewriter) AddArgument(call *ast.CallExpr, value string) {
	signature := r.TypeOf(call.Fun).Underlying().(*types.Signature)
	before := signature.Params().Len()
	if signature.Variadic() {
		before--
	}
	switch {
	case len(call.Args) == 1 && query.Is[*types.Tuple](r.TypeOf(call.Args[0])):
		r.Fail("line %d passes on the results of another call, to which no argument can be added", r.File.Line(call.Pos()))
	case before > 0:
		r.Splice(call.Args[before-1].End(), call.Args[before-1].End(), ", "+value)
	case len(call.Args) > 0:
		r.Splice(call.Lparen+1, call.Lparen+1, value+", ")
	default:
		r.Splice(call.Lparen+1, call.Lparen+1, value)
	}
}

// Twin describes the private function that takes over another's body, along with one more parameter.
type Twin struct {
	// Names are the choices for its name.
	Names []string
	// Argument is what the old function passes for the new parameter.
	Argument string
	// Doc ends the sentence "TWIN is FUNCTION, ...".
	Doc string
}

// KeepSignature renames the rewriter's function, and puts a wrapper with the old name, comment and signature in
// front of it. It returns the new name. The caller adds the parameter.
func (r *Rewriter) KeepSignature(twin Twin) (string, error) {
	old, signature := r.Decl.Name.Name, r.OwnSignature()
	args, err := r.forwarded(twin.Argument)
	if err != nil {
		return "", err
	}
	if r.CanRunDeeper(r.Decl.Body) != nil {
		return "", Withhold("%s depends on who calls it, so its body cannot be moved", old)
	}
	name := r.UnusedName(twin.Names...)
	call := name
	if signature.Recv() != nil {
		call = signature.Recv().Name() + "." + call
	}
	var typeArgs []string
	for param := range signature.TypeParams().TypeParams() {
		typeArgs = append(typeArgs, param.Obj().Name())
	}
	if len(typeArgs) > 0 {
		call += "[" + strings.Join(typeArgs, ", ") + "]"
	}
	call += "(" + strings.Join(args, ", ") + ")"
	if signature.Results().Len() > 0 {
		call = "return " + call
	}
	head := r.File.Content[r.File.Offset(r.Decl.Pos()):r.File.Offset(r.Decl.Body.Lbrace)]
	r.Splice(r.Decl.Pos(), r.Decl.Pos(), fmt.Sprintf("%s{\n%s\n}\n\n// %s is %s, %s.\n", head, call, name, old, twin.Doc))
	r.Replace(r.Decl.Name, name)
	return name, nil
}

// forwarded returns the arguments by which a wrapper passes on the function's parameters, and one more.
func (r *Rewriter) forwarded(more string) (args []string, err error) {
	signature := r.OwnSignature()
	inputs := slices.Collect(signature.Params().Variables())
	for _, v := range inputs {
		args = append(args, v.Name())
	}
	if signature.Recv() != nil {
		inputs = append(inputs, signature.Recv())
	}
	if slices.ContainsFunc(inputs, func(v *types.Var) bool { return v.Name() == "" || v.Name() == "_" }) {
		return nil, Withhold("%s has a parameter with no name, which cannot be passed on", r.Decl.Name)
	}
	if !signature.Variadic() {
		return append(args, more), nil
	}
	args[len(args)-1] += "..."
	return slices.Insert(args, len(args)-1, more), nil
}

// UnusedName returns a name for a new function or method that nothing in the package mentions, so that
// no local variable, field or embedded method can hide it or be hidden by it.
func (r *Rewriter) UnusedName(choices ...string) string {
	name := FirstFree(choices, func(name string) bool {
		return r.isTaken(name) || slices.ContainsFunc(r.Package.Program.Siblings(r.Package.Dir), func(file *source.File) bool {
			return query.Mentions(file.Syntax, name)
		})
	})
	return r.FreeName(name)
}

// At returns the rewriter for the function, or else the file, that a node of the package is in.
func (r *Rewriter) At(n ast.Node) *Rewriter {
	if c, ok := r.Package.Root.FindByPos(n.Pos(), n.End()); ok && r.FunctionAround(c) != nil {
		return r.In(r.FunctionAround(c).Func)
	}
	return r.InFile(n.Pos())
}
