package memory

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file has a private function take a large struct by pointer, for large-value-copy. All its calls change with it.

// receiverIndex stands for a method's receiver among the indexes of its parameters.
const receiverIndex = -1

func passByPointer(r *engine.Rewriter, call *ast.CallExpr, index int) error {
	callee := r.CalledBy(call)
	if callee == nil || callee.Decl.Name.IsExported() || r.MentionedOutsideBuild(callee.Decl.Name.Name) {
		return engine.Withhold("a pointer here changes a type that other code uses, and lets writes be shared")
	}
	name, signature := callee.Decl.Name.Name, callee.OwnSignature()
	if signature.Recv() != nil && r.InterfaceNames(name) {
		return engine.Withhold("an interface has a method %s, which a pointer here would no longer fit", name)
	}
	param := signature.Recv()
	if index != receiverIndex {
		if signature.Variadic() {
			return engine.Withhold("%s takes a list of arguments", name)
		}
		param = signature.Params().At(index)
	}
	v := &query.Variable{Var: param}
	v.Def, v.Uses = callee.References(param)
	if query.Is[*types.Pointer](param.Type().Underlying()) || types.IsInterface(param.Type()) {
		return engine.Withhold("the value is copied into an interface, or by way of a pointer")
	}
	if !v.Def.Valid() || len(v.Def.Parent().Node().(*ast.Field).Names) > 1 || len(v.Uses) == 0 {
		return engine.Withhold("the parameter of %s is not read, or shares its type with another", name)
	}
	for use := range r.Package.Root.Preorder((*ast.Ident)(nil)) {
		if called, ok := r.Info.Uses[use.Node().(*ast.Ident)].(*types.Func); ok && called.Origin() == r.Info.Defs[callee.Decl.Name] {
			if err := passAddress(r, use, callee, index); err != nil {
				return err
			}
		}
	}
	inCallee, declared := r.In(callee.Func), v.Def.Parent().Node().(*ast.Field).Type
	if err := pointInstead(inCallee, v, nil); err != nil {
		return err
	}
	// An insertion would not conflict with the same one in another caller's plan.
	inCallee.Replace(declared, "*"+callee.Text(declared))
	return r.Done("pass %s by pointer", param.Name()+" to "+name)
}

// passAddress changes one use of the function, which must be a call during which the argument stays as it is.
func passAddress(r *engine.Rewriter, use query.Cursor, callee *query.Function, index int) error {
	if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
		use = use.Parent()
	}
	caller, place := r.FunctionAround(use), r.Package.Program.Fset.Position(use.Node().Pos())
	if caller == nil || use.ParentEdgeKind() != edge.CallExpr_Fun || query.IsPostponed(use.Parent()) {
		return engine.Withhold("line %d uses %s other than in a plain call", place.Line, callee.Decl.Name)
	}
	call := use.Parent().Node().(*ast.CallExpr)
	arg := query.MethodOperand(call)
	if len(call.Args) != callee.OwnSignature().Params().Len() || (arg != nil && r.Info.Types[arg].IsType()) {
		return engine.Withhold("%s passes its arguments in another form", caller.PlaceOf(call))
	}
	if index != receiverIndex {
		arg = call.Args[index]
	} else if len(r.Info.Selections[use.Node().(*ast.SelectorExpr)].Index()) > 1 {
		return engine.Withhold("%s calls %s through an embedded field", caller.PlaceOf(call), callee.Decl.Name)
	}
	if index == receiverIndex && query.Is[*types.Pointer](r.TypeOf(arg).Underlying()) {
		if !caller.Analysis(arg).NotNilHere(arg) && !startsByReadingReceiver(callee) {
			return engine.Withhold("%s calls %s on a pointer that could be nil, which would no longer panic", caller.PlaceOf(call), callee.Decl.Name)
		}
		if !caller.IsPure(call) {
			return engine.Withhold("%s calls %s on a pointer, and the call does more than compute", caller.PlaceOf(call), callee.Decl.Name)
		}
		return nil
	}
	if !r.Info.Types[arg].Addressable() {
		return engine.Withhold("%s passes a value that has no address", caller.PlaceOf(call))
	}
	if err := caller.CodeOf(call).Preserves(caller.CodeOf(arg).Reads()); err != nil || !caller.OrderFree([]ast.Expr{arg}, query.WholeExpr(use)) {
		return engine.Withhold("%s could change while %s runs at %s, and the copy would not have", query.ShortExpr(arg), callee.Decl.Name, caller.PlaceOf(call))
	}
	// The callee's own parameter is about to be a pointer.
	if v := caller.Variable(arg); v != nil && caller.Decl == callee.Decl && slices.Contains([]types.VarKind{types.ParamVar, types.RecvVar}, v.Kind()) {
		return engine.Withhold("%s passes its own parameter on to itself", callee.Decl.Name)
	}
	if index != receiverIndex {
		r.In(caller.Func).Splice(arg.Pos(), arg.Pos(), "&")
	}
	return nil
}

// startsByReadingReceiver reports whether a method is sure to read a field of its receiver in its first statement.
func startsByReadingReceiver(method *query.Function) bool {
	var first ast.Node
	switch stmt := method.Decl.Body.List[0].(type) {
	case *ast.ReturnStmt, *ast.AssignStmt:
		first = stmt
	case *ast.IfStmt:
		first = cmp.Or[ast.Node](stmt.Init, stmt.Cond)
	default:
		return false
	}
	reads := false
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok && method.IsConst(e) {
			return false // such as the length of an array
		}
		switch n := n.(type) {
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				ast.Inspect(n.X, visit)
				return false
			}
		case *ast.SelectorExpr:
			reads = reads || method.Root(n) == method.OwnSignature().Recv()
		}
		return true
	}
	ast.Inspect(first, visit)
	return reads
}
