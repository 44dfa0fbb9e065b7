package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"
)

// TextConversion returns the operand of a conversion from one form of text to another.
func (f *Function) TextConversion(n ast.Node) (operand ast.Expr, from, to TextForm) {
	if e, ok := n.(ast.Expr); ok && f.Conversion(e) != nil {
		operand = f.Conversion(e)
		from, to = TextFormOf(f.TypeOf(operand)), TextFormOf(f.TypeOf(e))
		if from != NotText && to != NotText && from != to {
			return operand, from, to
		}
	}
	return nil, NotText, NotText
}

func LastName(callee string) string { return callee[strings.LastIndexByte(callee, '.')+1:] }

func CalleeIdent(call *ast.CallExpr) *ast.Ident {
	id, _ := ast.Unparen(call.Fun).(*ast.Ident)
	return id
}

// CalleeName returns the name of the function or method that a call names, or "" if it names none.
func CalleeName(call *ast.CallExpr) string {
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.Ident:
		return fun.Name
	case *ast.SelectorExpr:
		return fun.Sel.Name
	}
	return ""
}

func StartsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// InputsOf returns a call's arguments, and its receiver if it has one.
func (f *Function) InputsOf(call *ast.CallExpr) []ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && f.Info.Selections[sel] != nil {
		return append([]ast.Expr{sel.X}, call.Args...)
	}
	return call.Args
}

// CalleeName is the bare name of what a call is sure to run, or "".
func (f *Function) CalleeName(call *ast.CallExpr) string {
	if callee := typeutil.StaticCallee(f.Info, call); callee != nil {
		return callee.Name()
	}
	return ""
}

// SelfAppend returns the call in s = append(s, ...).
func (f *Function) SelfAppend(n ast.Node) *ast.CallExpr {
	if left, right, op := Single(n); op == token.ASSIGN {
		if call := f.CallTo(right, "append"); call != nil && f.Same(left, call.Args[0]) {
			return call
		}
	}
	return nil
}

// MapEntry returns the m[k] that a statement sets.
func (f *Function) MapEntry(n ast.Node) *ast.IndexExpr {
	left, _, _ := Single(n)
	if step, ok := n.(*ast.IncDecStmt); ok {
		left = step.X
	}
	if entry, ok := left.(*ast.IndexExpr); ok && Is[*types.Map](f.TypeOf(entry.X).Underlying()) {
		return entry
	}
	return nil
}

// CalledBy returns the declaration of the package's own function that e calls, or nil.
// It is nil also if another build has another declaration in its place.
func (f *Function) CalledBy(e ast.Expr) *Function {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		callee := typeutil.StaticCallee(f.Info, call)
		if helper := f.Package.Func(callee); helper != nil && !f.Package.BodyVariesFor(callee, call.Pos()) {
			return NewFunction(helper)
		}
	}
	return nil
}

func (f *Function) OwnSignature() *types.Signature {
	return f.Info.Defs[f.Decl.Name].(*types.Func).Signature()
}

// PassedFor returns what a call of helper gives for one of its parameters, or for its receiver.
func PassedFor(call *ast.CallExpr, helper *Function, param *types.Var) ast.Expr {
	signature := helper.OwnSignature()
	if signature.Params().Len() != len(call.Args) || (signature.Variadic() && !call.Ellipsis.IsValid()) || param == nil {
		return nil
	}
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && param == signature.Recv() {
		return sel.X
	}
	if i := slices.Index(slices.Collect(signature.Params().Variables()), param); i >= 0 {
		return call.Args[i]
	}
	return nil
}

// AppendOnto returns the call, if n is list = append(list, ...).
func (f *Function) AppendOnto(n ast.Node, list ast.Expr) *ast.CallExpr {
	left, right, op := Single(n)
	if call := f.CallTo(right, "append"); op == token.ASSIGN && call != nil && f.Same(left, list) && f.Same(call.Args[0], list) {
		return call
	}
	return nil
}

// ParametersOf returns those of the package's function or the closure that is called, one for each argument.
func (f *Function) ParametersOf(call *ast.CallExpr) []*types.Var {
	signature, _ := f.TypeOf(call.Fun).(*types.Signature)
	if callee := typeutil.StaticCallee(f.Info, call); f.Package.Func(callee) != nil {
		signature = callee.Origin().Signature()
	} else if !Is[*ast.FuncLit](ast.Unparen(call.Fun)) {
		return nil
	}
	if signature.Variadic() || signature.Params().Len() != len(call.Args) {
		return nil
	}
	return slices.Collect(signature.Params().Variables())
}

// FunctionAround returns the declared function that a node of the package is in, or nil.
func (f *Function) FunctionAround(c Cursor) *Function {
	for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
		if fn := f.Package.Func(f.Info.Defs[decl.Node().(*ast.FuncDecl).Name]); fn != nil {
			return NewFunction(fn)
		}
	}
	return nil
}

func MethodOperand(call *ast.CallExpr) ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		return sel.X
	}
	return nil
}

// IsTransfer reports whether a method is that of an io.Reader or an io.Writer, which must not retain its argument.
func IsTransfer(method *types.Func) bool {
	s := method.Signature()
	return s.Recv() != nil && slices.Contains([]string{"Read", "Write", "ReadAt", "WriteAt"}, method.Name()) &&
		s.Params().Len() > 0 && IsBytes(s.Params().At(0).Type()) && s.Results().Len() == 2 &&
		IsPlain(s.Results().At(0).Type(), types.Int)
}

// IsPostponed reports whether the call at c is that of a go or a defer statement.
func IsPostponed(c Cursor) bool {
	return c.ParentEdgeKind() == edge.GoStmt_Call || c.ParentEdgeKind() == edge.DeferStmt_Call
}
