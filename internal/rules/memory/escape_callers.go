package memory

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// This is avoidable-escape's rewrite of a helper that a loop calls.

// takeFromCallers makes v a parameter, for which each loop that calls the function has one array.
// Callers that cannot be changed keep the old signature, in a wrapper.
//
//	func next(r io.Reader) byte {    func next(r io.Reader, b *[1]byte) byte {
//		var b [1]byte                    *b = [1]byte{}
func takeFromCallers(r *engine.Rewriter, v *query.Variable) error {
	calls, others := callsInLoops(r.Function)
	if len(calls) == 0 || query.BodyOf(v.Def) != r.Cursor {
		return engine.Withhold("it is not in a loop, and no loop in this file calls %s, so its memory has to come from the caller or the receiver", r.Decl.Name.Name)
	}
	if err := takesOneMoreParameter(r.Function); err != nil {
		return err
	}
	param, array, err := declareAsParameter(r, v)
	if err != nil {
		return err
	}
	r.AddParameter(r.Decl.Type, param, "*"+array)
	name := r.Decl.Name.Name
	if others {
		name, err = r.KeepSignature(engine.Twin{
			Names: []string{query.LowerFirst(name) + "Using"}, Argument: r.Builtin("new", r.Decl.Body.Lbrace) + "(" + array + ")",
			Doc: "with " + param + " as its working memory",
		})
		if err != nil {
			return err
		}
	}
	arrays := map[query.Cursor]string{} // by loop
	for _, c := range calls {
		call, caller, loops := c.Node().(*ast.CallExpr), r.FunctionAround(c), query.LoopsAround(c)
		loop := query.WithLabels(loops[len(loops)-1])
		if arrays[loop] == "" {
			taken := func(name string) bool {
				return query.Mentions(caller.Decl, name) || slices.Contains(r.Locals, source.DeclName(caller.Decl)+" "+name)
			}
			arrays[loop] = engine.FirstFree([]string{v.Name(), "scratch"}, taken)
			r.Locals = append(r.Locals, source.DeclName(caller.Decl)+" "+arrays[loop])
			r.Before(loop.Node(), "var "+arrays[loop]+" "+array)
		}
		r.AddArgument(call, "&"+arrays[loop])
		if method, ok := call.Fun.(*ast.SelectorExpr); ok {
			r.Replace(method.Sel, name)
		} else if others {
			r.Replace(call.Fun, name)
		}
	}
	return r.Done("declare %s once, before the loop that calls "+r.Decl.Name.Name+", and pass it in", v.Name())
}

// callsInLoops returns the file's calls of the function that a loop repeats, one after another.
// It also reports whether anything else may use the function: other code, a test, or an interface.
func callsInLoops(f *query.Function) (calls []query.Cursor, others bool) {
	self := f.Info.Defs[f.Decl.Name]
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if f.Info.Uses[c.Node().(*ast.Ident)] != self {
			continue
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		if c.ParentEdgeKind() == edge.CallExpr_Fun && canPassArray(f, c.Parent()) {
			calls = append(calls, c.Parent())
		} else {
			others = true
		}
	}
	return calls, others || f.MentionedOutsideBuild(self.Name()) || f.Decl.Recv != nil || self.Exported()
}

func canPassArray(f *query.Function, c query.Cursor) bool {
	call, caller, loops := c.Node().(*ast.CallExpr), f.FunctionAround(c), query.LoopsAround(c)
	return caller != nil && caller.File == f.File && caller.Decl != f.Decl && len(loops) > 0 &&
		query.InList(query.WithLabels(loops[len(loops)-1])) && !query.HasGoto(c) &&
		!query.IsPostponed(c) && (len(call.Args) != 1 || !query.Is[*types.Tuple](f.TypeOf(call.Args[0])))
}

// takesOneMoreParameter checks that the signature can grow, and that the body can move one call down unnoticed.
func takesOneMoreParameter(f *query.Function) error {
	name, signature := f.Decl.Name.Name, f.Info.Defs[f.Decl.Name].(*types.Func).Signature()
	vars := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		vars = append(vars, signature.Recv())
	}
	switch {
	case signature.Variadic() || signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0:
		return engine.Withhold("%s is generic or variadic, and whet adds no parameter to such a function", name)
	case slices.ContainsFunc(vars, func(v *types.Var) bool { return v.Name() == "" || v.Name() == "_" }):
		return engine.Withhold("%s has a parameter with no name, which cannot be passed on", name)
	case f.CanRunDeeper(f.Decl.Body) != nil:
		return engine.Withhold("%s depends on who calls it, so its body cannot be moved", name)
	case f.Stored != nil:
		return engine.Withhold("it is called through %s, so its callers are not known", f.Stored.Variable.Name)
	case f.Package.HasLinkname(name):
		return engine.Withhold("%s is known outside its package by a linkname", name)
	}
	return nil
}

// declareAsParameter turns v's declaration into a reset of the array that a new parameter points to.
// It returns that parameter's name, and the array's type as any function can spell it.
func declareAsParameter(r *engine.Rewriter, v *query.Variable) (param, array string, err error) {
	stmt, value, alone := query.Declaration(v.Def)
	if constant := r.Package.VaryingConstant(v.Def.Parent().Node()); constant != nil {
		return "", "", engine.Withhold("the size of %s may be another in another build, as %s is", v.Name(), constant.Name())
	}
	if made := r.CallTo(value, "make"); alone && made != nil && query.Is[*types.Slice](v.Type()) && r.IsConst(made.Args[1]) {
		if err := engine.CanReuse(r.ValueOf(made), v.Name()); err != nil {
			return "", "", err
		}
		size, _ := r.ConstInt(made.Args[len(made.Args)-1])
		param, array = r.Local("scratch"), fmt.Sprintf("[%d]byte", size)
		r.Before(stmt.Node(), "*"+param+" = "+array+"{}")
		if len(made.Args) == 2 {
			r.Replace(made, param+"[:]")
		} else {
			r.Replace(made, param+"[:", made.Args[1], "]")
		}
		return param, array, nil
	}
	t, isArray := v.Type().(*types.Array)
	if !alone || !isArray || !query.Is[*types.Basic](t.Elem()) || !query.HasInfo(t.Elem(), types.IsNumeric) {
		return "", "", engine.Withhold("whet passes in only an array of numbers, or a slice of bytes of a constant size")
	}
	if err := engine.CanReuse(r.MemoryOf(v), v.Name()); err != nil {
		return "", "", err
	}
	for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
		switch id, kind := c.Node().(*ast.Ident), c.ParentEdgeKind(); {
		case id.Name != v.Name() || kind == edge.SelectorExpr_Sel || c == v.Def:
		case r.Info.ObjectOf(id) != v.Var:
			return "", "", engine.Withhold("the name %s has another meaning in the function", v.Name())
		case kind != edge.SliceExpr_X && kind != edge.IndexExpr_X && r.CallTo(c.Parent().Node(), "len") == nil:
			return "", "", engine.Withhold("%s is also used as a whole, for which a pointer cannot stand in", v.Name())
		}
	}
	if value == nil {
		r.Replace(stmt.Node(), "*"+v.Name()+" = "+t.String()+"{}")
	} else {
		r.Replace(stmt.Node(), "*"+v.Name()+" = ", value)
	}
	return v.Name(), t.String(), nil
}
