package memory

import (
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
	"whet.example/whet/internal/toolchain/source"
)

// This file asks whether the code that gets a bytes.Buffer can tell a used array from a new one: by its size, by
// what is left in it, or because a new buffer has none. The standard library does so only in ReadFrom.

// roomIsUnseen checks that no code which the function leads to can tell.
func (g *growth) roomIsUnseen(f *query.Function) error {
	users, err := bufferUsers(f)
	if err != nil {
		return err
	}
	for _, in := range users {
		for _, c := range in.Calls("(*bytes.Buffer).Cap", "(*bytes.Buffer).Available", "(*bytes.Buffer).AvailableBuffer", "(*bytes.Buffer).Bytes", "(*bytes.Buffer).Next") {
			call := c.Node().(*ast.CallExpr)
			if slices.ContainsFunc(g.Calls, func(own textbuild.BufferCall) bool { return own.Cursor == c }) {
				continue // returnedBytes looks at these itself
			}
			if g.mayBe(in, query.MethodOperand(call)) && (!query.IsBytes(in.TypeOf(call)) || in.UsesSpareRoom(c) || !readsOnlyBytes(in, c)) {
				return engine.Withhold("%s could tell a used buffer from a new one, and may get %s", in.PlaceOf(call), g.Name())
			}
		}
	}
	return nil
}

// mayBe reports whether the receiver of a method of bytes.Buffer could be the buffer, or embed a pointer to it.
func (g *growth) mayBe(f *query.Function, receiver ast.Expr) bool {
	v, t := f.Variable(receiver), f.TypeOf(receiver)
	if v != nil && v.Var == g.Var {
		return true
	}
	if textbuild.IsInMemory(t) && !query.Is[*types.Pointer](t.Underlying()) {
		return query.Is[*ast.StarExpr](ast.Unparen(receiver))
	}
	return textbuild.LocalBuffer(f, v) == nil
}

// mayReadFrom reports whether a reader could be handed the buffer's spare room.
func (g *growth) mayReadFrom(f *query.Function) bool {
	if !g.otherThanWriting(f).Valid() {
		return len(g.CallsOf("ReadFrom")) > 0
	}
	users, err := bufferUsers(f)
	return err != nil || slices.ContainsFunc(users, func(in *query.Function) bool {
		return query.Mentions(in.Decl, "ReadFrom") || len(in.Calls("io.Copy", "io.CopyN", "io.CopyBuffer")) > 0
	})
}

// bufferUsers returns a function, and those outside the standard library to which it could pass a *bytes.Buffer, at any depth.
func bufferUsers(f *query.Function) ([]*query.Function, error) {
	users, named := []*query.Function{f}, map[string]bool{}
	for i := 0; i < len(users); i++ {
		from := users[i]
		for c := range from.Cursor.Preorder((*ast.Ident)(nil)) {
			used, ok := from.Info.Uses[c.Node().(*ast.Ident)].(*types.Func)
			if !ok || used.Pkg() == nil || !mayTakeBuffer(used.Signature()) {
				continue
			}
			key := from.Package.Path() + " " + used.Origin().FullName()
			if named[key] {
				continue
			}
			named[key] = true
			declared, err := declarationsOf(from, used.Origin(), f.Package)
			if err != nil {
				return nil, err
			}
			for _, fn := range declared {
				if !slices.ContainsFunc(users, func(user *query.Function) bool { return user.Decl == fn.Decl }) {
					users = append(users, query.NewFunction(fn))
				}
			}
		}
	}
	return users, nil
}

// declarationsOf returns the source of a function that another names, unless it is the standard library's. For the
// method of an interface it returns all of that name in the interface's package, in the caller's and in home.
func declarationsOf(from *query.Function, used *types.Func, home *source.Package) (found []*source.Func, err error) {
	receiver, program := used.Signature().Recv(), from.Package.Program
	isAbstract := receiver != nil && types.IsInterface(receiver.Type())
	var packages []*source.Package
	if isAbstract || used.Pkg() == from.Package.Types {
		packages = append(packages, from.Package, home)
	}
	if meta := program.Graph.Package(used.Pkg().Path()); used.Pkg() != from.Package.Types && meta != nil && !meta.Standard {
		pkg, err := program.Check(meta)
		if err != nil {
			return nil, engine.Withhold("the buffer may reach %s, whose source cannot be read", used.FullName())
		}
		packages = append(packages, pkg)
	}
	for _, pkg := range slices.Compact(packages) {
		for c := range pkg.Root.Preorder((*ast.FuncDecl)(nil)) {
			declared, ok := pkg.Info.Defs[c.Node().(*ast.FuncDecl).Name].(*types.Func)
			if !ok || declared.Name() != used.Name() {
				continue
			}
			fits := declared.FullName() == used.FullName() || (isAbstract && declared.Signature().Recv() != nil && mayTakeBuffer(declared.Signature()))
			if fn := pkg.Func(declared); fits && fn != nil {
				found = append(found, fn)
			}
		}
	}
	return found, nil
}

// mayTakeBuffer reports whether the receiver or a parameter could lead to a *bytes.Buffer.
func mayTakeBuffer(signature *types.Signature) bool {
	seen := map[types.Type]bool{}
	var leads func(types.Type) bool
	holds := func(v *types.Var) bool { return v != nil && leads(v.Type()) }
	leads = func(t types.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		switch t := t.Underlying().(type) {
		case *types.Basic:
			return false
		case *types.Struct:
			return slices.ContainsFunc(slices.Collect(t.Fields()), holds)
		case *types.Pointer:
			return textbuild.IsInMemory(t) || leads(t.Elem())
		case *types.Map:
			return leads(t.Key()) || leads(t.Elem())
		case interface{ Elem() types.Type }:
			return leads(t.Elem())
		}
		return true // an interface or a function
	}
	return holds(signature.Recv()) || slices.ContainsFunc(slices.Collect(signature.Params().Variables()), holds)
}
