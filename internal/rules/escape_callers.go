package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/toolchain/source"
)

// This is avoidable-escape's rewrite of a helper that a loop calls.

// takeFromCallers makes v a parameter, for which each loop that calls the function has one array.
// Callers that cannot be changed keep the old signature, in a wrapper.
//
//	func next(r io.Reader) byte {    func next(r io.Reader, b *[1]byte) byte {
//		var b [1]byte                    *b = [1]byte{}
func (r *rewriter) takeFromCallers(v *variable) error {
	calls, others := r.callsInLoops()
	if len(calls) == 0 || bodyOf(v.def) != r.Cursor {
		return withhold("it is not in a loop, and no loop in this file calls %s, so its memory has to come from the caller or the receiver", r.Decl.Name.Name)
	}
	if err := r.takesOneMoreParameter(); err != nil {
		return err
	}
	param, array, err := r.declareAsParameter(v)
	if err != nil {
		return err
	}
	fields := r.Decl.Type.Params
	if declared := param + " *" + array; len(fields.List) == 0 {
		r.splice(fields.Closing, fields.Closing, declared)
	} else {
		r.splice(fields.List[len(fields.List)-1].End(), fields.List[len(fields.List)-1].End(), ", "+declared)
	}
	name := r.Decl.Name.Name
	if others {
		name = r.keepSignature(param, array)
	}
	arrays := map[cursor]string{} // by loop
	for _, c := range calls {
		call, caller, loops := c.Node().(*ast.CallExpr), r.functionAround(c), loopsAround(c)
		loop := withLabels(loops[len(loops)-1])
		if arrays[loop] == "" {
			taken := func(name string) bool {
				return mentions(caller.Decl, name) || slices.Contains(r.locals, source.DeclName(caller.Decl)+" "+name)
			}
			arrays[loop] = firstFree([]string{v.Name(), "scratch"}, taken)
			r.locals = append(r.locals, source.DeclName(caller.Decl)+" "+arrays[loop])
			r.before(loop.Node(), "var "+arrays[loop]+" "+array)
			r.callers = append(r.callers, source.DeclName(caller.Decl))
		}
		if len(call.Args) == 0 {
			r.splice(call.Rparen, call.Rparen, "&"+arrays[loop])
		} else {
			r.splice(call.Args[len(call.Args)-1].End(), call.Args[len(call.Args)-1].End(), ", &"+arrays[loop])
		}
		if method, ok := call.Fun.(*ast.SelectorExpr); ok {
			r.replace(method.Sel, name)
		} else if others {
			r.replace(call.Fun, name)
		}
	}
	return r.done("declare %s once, before the loop that calls "+r.Decl.Name.Name+", and pass it in", v.Name())
}

// callsInLoops returns the file's calls of the function that a loop repeats, one after another.
// It also reports whether anything else may use the function: other code, a test, or an interface.
func (f *function) callsInLoops() (calls []cursor, others bool) {
	self := f.info.Defs[f.Decl.Name]
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if f.info.Uses[c.Node().(*ast.Ident)] != self {
			continue
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		if c.ParentEdgeKind() == edge.CallExpr_Fun && f.canPassArray(c.Parent()) {
			calls = append(calls, c.Parent())
		} else {
			others = true
		}
	}
	// Tests and the files of other systems have no types here, so they go by name.
	elsewhere := slices.ContainsFunc(f.Package.Program.Siblings(f.Package.Dir), func(file *source.File) bool {
		return file.Path != f.File.Path && mentions(file.Syntax, self.Name())
	})
	return calls, others || elsewhere || f.Decl.Recv != nil || self.Exported()
}

func (f *function) canPassArray(c cursor) bool {
	call, caller, loops := c.Node().(*ast.CallExpr), f.functionAround(c), loopsAround(c)
	return caller != nil && caller.File == f.File && caller.Decl != f.Decl && len(loops) > 0 && inList(withLabels(loops[len(loops)-1])) && !hasGoto(c) &&
		!isPostponed(c) && (len(call.Args) != 1 || !is[*types.Tuple](f.typeOf(call.Args[0])))
}

// takesOneMoreParameter checks that the signature can grow, and that the body can move one call down unnoticed.
func (f *function) takesOneMoreParameter() error {
	name, signature := f.Decl.Name.Name, f.info.Defs[f.Decl.Name].(*types.Func).Signature()
	vars := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		vars = append(vars, signature.Recv())
	}
	switch {
	case signature.Variadic() || signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0:
		return withhold("%s is generic or variadic, and whet adds no parameter to such a function", name)
	case slices.ContainsFunc(vars, func(v *types.Var) bool { return v.Name() == "" || v.Name() == "_" }):
		return withhold("%s has a parameter with no name, which cannot be passed on", name)
	case len(f.calls("recover", "runtime.Caller", "runtime.Callers")) > 0:
		return withhold("%s depends on who calls it, so its body cannot be moved", name)
	case f.Decl.Doc != nil && slices.ContainsFunc(f.Decl.Doc.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:linkname") }):
		return withhold("%s is known outside its package by a linkname", name)
	}
	return nil
}

// declareAsParameter turns v's declaration into a reset of the array that a new parameter points to.
// It returns that parameter's name, and the array's type as any function can spell it.
func (r *rewriter) declareAsParameter(v *variable) (param, array string, err error) {
	stmt, value, alone := declaration(v.def)
	if made := r.callTo(value, "make"); alone && made != nil && is[*types.Slice](v.Type()) && r.isConst(made.Args[1]) {
		if err := canReuse(r.valueOf(made), v.Name()); err != nil {
			return "", "", err
		}
		size, _ := r.constInt(made.Args[len(made.Args)-1])
		param, array = r.local("scratch"), fmt.Sprintf("[%d]byte", size)
		r.before(stmt.Node(), "*"+param+" = "+array+"{}")
		if len(made.Args) == 2 {
			r.replace(made, param+"[:]")
		} else {
			r.replace(made, param+"[:", made.Args[1], "]")
		}
		return param, array, nil
	}
	t, isArray := v.Type().(*types.Array)
	if !alone || !isArray || !is[*types.Basic](t.Elem()) || !hasInfo(t.Elem(), types.IsNumeric) {
		return "", "", withhold("whet passes in only an array of numbers, or a slice of bytes of a constant size")
	}
	if err := canReuse(r.memoryOf(v), v.Name()); err != nil {
		return "", "", err
	}
	for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
		switch id, kind := c.Node().(*ast.Ident), c.ParentEdgeKind(); {
		case id.Name != v.Name() || kind == edge.SelectorExpr_Sel || c == v.def:
		case r.info.ObjectOf(id) != v.Var:
			return "", "", withhold("the name %s has another meaning in the function", v.Name())
		case kind != edge.SliceExpr_X && kind != edge.IndexExpr_X && r.callTo(c.Parent().Node(), "len") == nil:
			return "", "", withhold("%s is also used as a whole, for which a pointer cannot stand in", v.Name())
		}
	}
	if value == nil {
		r.replace(stmt.Node(), "*"+v.Name()+" = "+t.String()+"{}")
	} else {
		r.replace(stmt.Node(), "*"+v.Name()+" = ", value)
	}
	return v.Name(), t.String(), nil
}

// keepSignature renames the function, puts a wrapper with the old name and comment in front of it, and returns the new name.
func (r *rewriter) keepSignature(param, array string) string {
	old := r.Decl.Name.Name
	name := firstFree([]string{lowerFirst(old) + "Using"}, func(name string) bool {
		return slices.ContainsFunc(r.Package.Program.Siblings(r.Package.Dir), func(file *source.File) bool { return mentions(file.Syntax, name) })
	})
	signature := r.info.Defs[r.Decl.Name].(*types.Func).Signature()
	var args []string
	for v := range signature.Params().Variables() {
		args = append(args, v.Name())
	}
	call := fmt.Sprintf("%s(%s)", name, strings.Join(append(args, r.builtin("new", r.Decl.Body.Lbrace)+"("+array+")"), ", "))
	if signature.Recv() != nil {
		call = signature.Recv().Name() + "." + call
	}
	if signature.Results().Len() > 0 {
		call = "return " + call
	}
	head := r.File.Content[r.File.Offset(r.Decl.Pos()):r.File.Offset(r.Decl.Body.Lbrace)]
	r.splice(r.Decl.Pos(), r.Decl.Pos(), fmt.Sprintf("%s{\n%s\n}\n\n// %s is %s, with %s as its working memory.\n", head, call, name, old, param))
	r.replace(r.Decl.Name, name)
	return name
}
