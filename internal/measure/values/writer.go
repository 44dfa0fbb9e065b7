package values

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/toolchain/source"
)

// writer inserts the counting code into one function. Nodes come in preorder, so that of two insertions
// at one place the outer is first.
type writer struct {
	*Overlay
	fn   *source.Func
	info *types.Info
}

const skip = "whet_.Skip{}"

func (f *fileEdits) replace(from, to token.Pos, text string) {
	start, end := f.file.Offset(from), f.file.Offset(to)
	text += strings.Repeat("\n", strings.Count(string(f.file.Content[start:end]), "\n"))
	f.edits = append(f.edits, edit.Edit{Start: start, End: end, New: text})
}

func (f *fileEdits) insert(at token.Pos, text string) { f.replace(at, at, text) }

func (w *writer) newSite(n ast.Node, args, results []types.Type) (id int, f *fileEdits) {
	w.sites = append(w.sites, site{fn: w.fn, node: n, args: args, results: results})
	return len(w.sites) - 1, w.editsOf(w.fn.File)
}

// body counts the calls of a function or a closure. It names the results, for a deferred call to read:
//
//	func f(s string) (whet_r0 int) { if c := Call(7); c.Wanted() { c.Args(Skip{}, s); defer func() { c.Results(whet_r0) }() }; ...
func (w *writer) body(n ast.Node, receiver *ast.FieldList, signature *ast.FuncType, body *ast.BlockStmt) {
	args, argTypes := []string{skip}, []types.Type{nil}
	if receiver != nil {
		args, argTypes = w.parameters(receiver)
	}
	names, nameTypes := w.parameters(signature.Params)
	results, resultTypes := w.nameResults(signature.Results)
	id, f := w.newSite(n, append(argTypes, nameTypes...), resultTypes)
	code := fmt.Sprintf(" if whet_c := whet_.Call(%d); whet_c.Wanted() { whet_c.Args(%s)", id, strings.Join(append(args, names...), ", "))
	if len(results) > 0 {
		code += fmt.Sprintf("; defer func() { whet_c.Results(%s) }()", strings.Join(results, ", "))
	}
	f.insert(body.Lbrace+1, code+" };")
}

// parameters returns what to pass to the counter for each parameter, and its type.
func (w *writer) parameters(list *ast.FieldList) (names []string, of []types.Type) {
	for _, field := range list.List {
		if len(field.Names) == 0 {
			names, of = append(names, skip), append(of, nil)
		}
		for _, id := range field.Names {
			t := w.info.TypeOf(id)
			names, of = append(names, shown(id.Name, t)), append(of, t)
		}
	}
	return names, of
}

// nameResults is parameters for results. It gives a name to each that has none.
func (w *writer) nameResults(list *ast.FieldList) (names []string, of []types.Type) {
	if list == nil {
		return nil, nil
	}
	f := w.editsOf(w.fn.File)
	for _, field := range list.List {
		t := w.info.TypeOf(field.Type)
		add := func(name string) { names, of = append(names, shown(name, t)), append(of, t) }
		if len(field.Names) == 0 {
			name := fmt.Sprint("whet_r", len(names))
			if list.Opening.IsValid() {
				f.insert(field.Pos(), name+" ")
			} else {
				f.insert(field.Pos(), "("+name+" ")
				f.insert(field.End(), ")")
			}
			add(name)
		}
		for _, id := range field.Names {
			name := id.Name
			if name == "_" {
				name = fmt.Sprint("whet_r", len(names))
				f.replace(id.Pos(), id.End(), name)
			}
			add(name)
		}
	}
	return names, of
}

// shown is the expression that shows a variable to the counter.
func shown(name string, t types.Type) string {
	if name == "_" || isAddress(t) {
		return skip
	}
	return name
}

// isAddress reports whether a type may hold an address that escape analysis or the collector does not see.
func isAddress(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && (basic.Kind() == types.UnsafePointer || basic.Kind() == types.Uintptr)
}

// loop counts the entries and the turns of a for statement:
//
//	{ l := Loop(7); for ... { l.Turn(); ... } }
func (w *writer) loop(c inspector.Cursor) {
	loop := c.Node().(ast.Stmt)
	whole := c
	for {
		label, ok := whole.Parent().Node().(*ast.LabeledStmt)
		if !ok {
			break
		}
		if w.jumpsTo(label) {
			return // a goto cannot enter the new block
		}
		whole = whole.Parent()
	}
	id, f := w.newSite(loop, nil, nil)
	f.insert(whole.Node().Pos(), fmt.Sprintf("{ whet_l := whet_.Loop(%d); ", id))
	f.insert(bodyOf(loop).Lbrace+1, " whet_l.Turn();")
	// The brace is replaced, so that an inner loop that ends right before it is closed first.
	f.replace(loop.End()-1, loop.End(), "}}")
}

func (w *writer) jumpsTo(label *ast.LabeledStmt) bool {
	for n := range ast.Preorder(w.fn.Decl) {
		if branch, ok := n.(*ast.BranchStmt); ok && branch.Tok == token.GOTO && branch.Label.Name == label.Label.Name {
			return true
		}
	}
	return false
}

func bodyOf(loop ast.Stmt) *ast.BlockStmt {
	if r, ok := loop.(*ast.RangeStmt); ok {
		return r.Body
	}
	return loop.(*ast.ForStmt).Body
}

// call counts a call expression. A function literal of the same signature takes the callee's place, with
// the receiver or the function value as one more argument. So x.M(a) becomes
//
//	func(whet_f X, whet_a0 A) (whet_r0 R) { ...; whet_r0 = whet_f.M(whet_a0); ...; return }(x, a)
//
// The operands stay where they are, among the same calls, and so are evaluated in the same order.
func (w *writer) call(c inspector.Cursor) {
	call := c.Node().(*ast.CallExpr)
	signature := w.signatureOf(c)
	if signature == nil {
		return
	}
	s := &speller{fn: w.fn, at: call.Pos(), imports: maps.Clone(w.editsOf(w.fn.File).imports)}
	var params, passed, results, assigned []string
	args, argTypes := []string{skip}, []types.Type{nil}
	operand, operandType, selector := w.operandOf(call)
	if operand != nil {
		params = append(params, "whet_f "+s.spell(operandType))
		if selector != "" {
			args[0], argTypes[0] = "whet_f", operandType
		}
	}
	for i := range signature.Params().Len() {
		name, t := fmt.Sprint("whet_a", i), signature.Params().At(i).Type()
		args, argTypes = append(args, name), append(argTypes, t)
		if signature.Variadic() && i == signature.Params().Len()-1 {
			params, passed = append(params, name+" ..."+strings.TrimPrefix(s.spell(t), "[]")), append(passed, name+"...")
		} else {
			params, passed = append(params, name+" "+s.spell(t)), append(passed, name)
		}
	}
	var resultTypes []types.Type
	for v := range signature.Results().Variables() {
		name := fmt.Sprint("whet_r", len(results))
		results, assigned, resultTypes = append(results, name+" "+s.spell(v.Type())), append(assigned, name), append(resultTypes, v.Type())
	}
	spreads := len(call.Args) == 1 && isTuple(w.info.TypeOf(call.Args[0]))
	hidesAddress := slices.ContainsFunc(slices.Concat(argTypes, resultTypes), func(t types.Type) bool { return t != nil && isAddress(t) })
	if s.failed || hidesAddress || (spreads && operand != nil) {
		return
	}

	id, f := w.newSite(call, argTypes, resultTypes)
	f.imports = s.imports
	before := fmt.Sprintf("func(%s) (%s) { whet_c := whet_.Call(%d); if whet_c.Wanted() { whet_c.Args(%s) }; ",
		strings.Join(params, ", "), strings.Join(results, ", "), id, strings.Join(args, ", "))
	after := "(" + strings.Join(passed, ", ") + ")"
	if len(results) > 0 {
		list := strings.Join(assigned, ", ")
		before += list + " = "
		after += "; if whet_c.Wanted() { whet_c.Results(" + list + ") }; return"
	}
	after += " }"
	if operand == nil {
		f.insert(call.Pos(), before)
		f.insert(call.Lparen, after)
		return
	}
	before += "whet_f" + selector + after + "("
	if !types.Identical(operandType, w.info.TypeOf(operand)) {
		before += "&"
	}
	f.insert(call.Pos(), before)
	f.replace(operand.End(), call.Lparen+1, ", ")
}

// signatureOf returns the signature of a call or a conversion, or nil if it is not to be counted.
func (w *writer) signatureOf(c inspector.Cursor) *types.Signature {
	call := c.Node().(*ast.CallExpr)
	switch c.Parent().Node().(type) {
	case *ast.GoStmt, *ast.DeferStmt:
		return nil // one more frame would keep a deferred function from recovering
	}
	fun := w.info.Types[call.Fun]
	if fun.IsBuiltin() || w.info.Types[call].Value != nil {
		return nil
	}
	if fun.IsType() {
		from := w.info.TypeOf(call.Args[0])
		if !convertsText(from, fun.Type) || w.info.Types[call.Args[0]].Value != nil {
			return nil
		}
		tuple := func(t types.Type) *types.Tuple { return types.NewTuple(types.NewParam(token.NoPos, nil, "", t)) }
		return types.NewSignatureType(nil, nil, nil, tuple(from), tuple(fun.Type), false)
	}
	switch ast.Unparen(call.Fun).(type) {
	case *ast.FuncLit:
		return nil // it is counted as a closure
	case *ast.SelectorExpr:
		if call.Fun != ast.Unparen(call.Fun) {
			return nil
		}
	}
	// Callers of these look at the stack, and their arguments say nothing of the work.
	if callee, ok := typeutil.Callee(w.info, call).(*types.Func); ok && callee.Pkg() != nil {
		if path := callee.Pkg().Path(); path == "runtime" || path == "runtime/debug" || path == "testing" {
			return nil
		}
	}
	signature, _ := fun.Type.Underlying().(*types.Signature)
	return signature
}

// convertsText reports whether a conversion is between a string and bytes or runes, and so copies.
func convertsText(from, to types.Type) bool {
	isString := func(t types.Type) bool {
		basic, ok := t.Underlying().(*types.Basic)
		return ok && basic.Info()&types.IsString != 0
	}
	isSlice := func(t types.Type) bool {
		_, ok := t.Underlying().(*types.Slice)
		return ok
	}
	return (isString(from) && isSlice(to)) || (isSlice(from) && isString(to))
}

// operandOf returns the part of a callee that is evaluated: a method's receiver, with its selector, or a
// function value. The type is a pointer if the call takes the receiver's address. A declared function has none.
func (w *writer) operandOf(call *ast.CallExpr) (operand ast.Expr, t types.Type, selector string) {
	if sel, ok := call.Fun.(*ast.SelectorExpr); ok {
		if s := w.info.Selections[sel]; s != nil && s.Kind() == types.MethodVal {
			t = w.info.TypeOf(sel.X)
			if method, _, _ := types.LookupFieldOrMethod(t, false, s.Obj().Pkg(), sel.Sel.Name); method == nil {
				t = types.NewPointer(t)
			}
			return sel.X, t, "." + sel.Sel.Name
		}
	}
	if _, isDeclared := typeutil.Callee(w.info, call).(*types.Func); isDeclared || w.info.Types[call.Fun].IsType() {
		return nil, nil, ""
	}
	return call.Fun, w.info.TypeOf(call.Fun), ""
}

func isTuple(t types.Type) bool {
	_, ok := t.(*types.Tuple)
	return ok
}
