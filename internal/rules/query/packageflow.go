package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/toolchain/source"
)

// PackageFlow follows values through the variables, fields and functions of one package, whatever the order of its
// statements. Unlike the analysis of effects, it gives the expressions that a value comes from.
type PackageFlow struct {
	*Function
	mentions map[types.Object][]Cursor // each declaration and use
	// linkerReads counts how often a value was taken from a variable that the linker can set.
	linkerReads int
}

// NewPackageFlow reads the whole of f's package.
func NewPackageFlow(f *Function) *PackageFlow {
	p := &PackageFlow{Function: f, mentions: map[types.Object][]Cursor{}}
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		object := f.Info.ObjectOf(c.Node().(*ast.Ident))
		switch generic := object.(type) {
		case *types.Var:
			object = generic.Origin()
		case *types.Func:
			object = generic.Origin()
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		p.mentions[object] = append(p.mentions[object], c)
	}
	return p
}

func (p *PackageFlow) cursorOf(n ast.Node) Cursor {
	c, _ := p.Package.Root.FindNode(n)
	return c
}

// boundExpr is an expression, with the arguments of the call by which its function was entered.
type boundExpr struct {
	ast.Expr
	arguments map[*types.Var]boundExpr
}

func (e boundExpr) with(other ast.Expr) boundExpr { return boundExpr{other, e.arguments} }

// bind returns the arguments of a call, for the parameters that keep them.
func (p *PackageFlow) bind(call *ast.CallExpr, caller boundExpr) map[*types.Var]boundExpr {
	arguments := map[*types.Var]boundExpr{}
	for i := range call.Args {
		if param := p.parameterFor(call, i); param != nil && !slices.ContainsFunc(p.mentions[param], p.maySet) {
			arguments[param] = caller.with(call.Args[i])
		}
	}
	if rest, first := p.joinedParameter(call); rest != nil {
		arguments[rest] = caller.with(&ast.CompositeLit{Elts: call.Args[first:]})
	}
	return arguments
}

// joinedParameter returns the variadic parameter of the package's function that a call lists values for, and the index of the
// first of those. It returns nil unless the function only passes that parameter to strings.Join.
func (p *PackageFlow) joinedParameter(call *ast.CallExpr) (rest *types.Var, first int) {
	helper := p.CalledBy(call)
	if helper == nil || helper.Decl.Recv != nil || !helper.OwnSignature().Variadic() || call.Ellipsis.IsValid() {
		return nil, 0
	}
	first = helper.OwnSignature().Params().Len() - 1
	rest = helper.OwnSignature().Params().At(first)
	hasOtherUse := slices.ContainsFunc(p.mentions[rest], func(c Cursor) bool {
		return c.ParentEdgeKind() != edge.Field_Names && p.CallTo(c.Parent().Node(), "strings.Join") == nil
	})
	if hasOtherUse || first > len(call.Args) {
		return nil, 0
	}
	return rest, first
}

// parameterFor returns the parameter of the package's own function that takes an argument as it is, or nil.
func (p *PackageFlow) parameterFor(call *ast.CallExpr, i int) *types.Var {
	helper := p.CalledBy(call)
	if helper == nil {
		return nil
	}
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && p.Info.Types[method.X].IsType() {
		return nil
	}
	signature := helper.OwnSignature()
	if last := signature.Params().Len() - 1; i > last || signature.Variadic() && i == last || Is[*types.Tuple](p.TypeOf(call.Args[0])) {
		return nil
	}
	return signature.Params().At(i)
}

func (p *PackageFlow) maySet(c Cursor) bool {
	c = c.UnparenEnclosing()
	address, ok := c.Parent().Node().(*ast.UnaryExpr)
	return IsWrite(c) || ok && address.Op == token.AND
}

// A store gives a variable a value. For the first of several results, value is their call. For the element of a
// range, it is what is ranged over.
type store struct {
	value ast.Expr
	call  *ast.CallExpr // if the variable is a parameter
}

// storesTo returns the stores to a variable or a field, and reports whether it can get no other value but zero.
func (p *PackageFlow) storesTo(v *types.Var) (stores []store, complete bool) {
	isShared := v.IsField() || v.Parent() == p.Package.Types.Scope()
	stores, complete = p.storesInPackage(v)
	return stores, complete && v.Pkg() == p.Package.Types && (!isShared || !v.Exported())
}

// storesInPackage is storesTo for the code of the package itself, on any system.
func (p *PackageFlow) storesInPackage(v *types.Var) (stores []store, complete bool) {
	complete = true
	for _, c := range p.mentions[v] {
		c = c.UnparenEnclosing()
		var values []ast.Expr
		i := c.ParentEdgeIndex()
		switch parent := c.Parent().Node(); c.ParentEdgeKind() {
		case edge.ValueSpec_Names:
			values = parent.(*ast.ValueSpec).Values
		case edge.AssignStmt_Lhs:
			assign := parent.(*ast.AssignStmt)
			values, complete = assign.Rhs, complete && (assign.Tok == token.ASSIGN || assign.Tok == token.DEFINE)
		case edge.KeyValueExpr_Key:
			if v.IsField() {
				values, i = []ast.Expr{parent.(*ast.KeyValueExpr).Value}, 0
			}
		case edge.RangeStmt_Value:
			values, i, complete = []ast.Expr{parent.(*ast.RangeStmt).X}, 0, false
		default:
			complete = complete && !p.maySet(c)
		}
		if i >= 0 && i < len(values) {
			stores = append(stores, store{value: values[i]})
		} else if len(values) > 0 {
			complete = false
		}
	}
	switch v.Kind() {
	case types.FieldVar:
		unkeyed, isConverted := p.storesByPosition(v)
		stores, complete = append(stores, unkeyed...), complete && !isConverted && !p.isSetOutsideBuild(v.Name())
	case types.PackageVar:
		complete = complete && !p.isSetOutsideBuild(v.Name())
	case types.ParamVar:
		arguments, areAll := p.argumentsFor(v)
		stores, complete = append(stores, arguments...), complete && areAll
	case types.LocalVar:
		complete = complete && len(stores) > 0 // the variable of a type switch has none
	default:
		complete = false
	}
	return stores, complete
}

// storesByPosition returns the values that literals without keys give a field. It also reports whether a
// conversion makes or takes its struct, by which a field of another type could set it.
func (p *PackageFlow) storesByPosition(field *types.Var) (stores []store, isConverted bool) {
	indexIn := func(t types.Type) int {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if fields, ok := t.Underlying().(*types.Struct); ok {
			return slices.IndexFunc(slices.Collect(fields.Fields()), func(v *types.Var) bool { return v.Origin() == field })
		}
		return -1
	}
	for c := range p.Package.Root.Preorder((*ast.CompositeLit)(nil), (*ast.CallExpr)(nil)) {
		e := c.Node().(ast.Expr)
		if literal, ok := e.(*ast.CompositeLit); ok {
			if i := indexIn(p.TypeOf(e)); i >= 0 && i < len(literal.Elts) && !Is[*ast.KeyValueExpr](literal.Elts[i]) {
				stores = append(stores, store{value: literal.Elts[i]})
			}
		} else if operand := p.Conversion(e); operand != nil {
			isConverted = isConverted || (indexIn(p.TypeOf(e)) >= 0) != (indexIn(p.TypeOf(operand)) >= 0)
		}
	}
	return stores, isConverted
}

// argumentsFor returns what the package's own calls pass for a parameter, and reports whether it can get nothing else.
func (p *PackageFlow) argumentsFor(param *types.Var) (stores []store, complete bool) {
	if len(p.mentions[param]) == 0 {
		return nil, false
	}
	owner := p.FunctionAround(p.mentions[param][0])
	if owner == nil {
		return nil, false
	}
	function := p.Info.Defs[owner.Decl.Name]
	uses := 0
	for _, c := range p.mentions[function] {
		if c.Node() != owner.Decl.Name {
			uses++
		}
		if call, ok := c.Parent().Node().(*ast.CallExpr); ok && c.ParentEdgeKind() == edge.CallExpr_Fun {
			for i, argument := range call.Args {
				if p.parameterFor(call, i) == param {
					stores = append(stores, store{argument, call})
				}
			}
		}
	}
	isOnlyCalled := uses > 0 && len(stores) == uses && owner.Stored == nil
	return stores, isOnlyCalled && p.isPrivate(function) && !p.MentionedOutsideBuild(function.Name())
}

// inFilesOutsideBuild looks for a node in the tests, and in the files for other systems. Those have no types.
func (p *PackageFlow) inFilesOutsideBuild(match func(ast.Node) bool) bool {
	return slices.ContainsFunc(p.Package.Program.Siblings(p.Package.Dir), func(file *source.File) bool {
		inBuild := slices.ContainsFunc(p.Package.Syntax, func(own *source.File) bool { return own.Path == file.Path })
		return !inBuild && Has(file.Syntax, match)
	})
}

func (p *PackageFlow) isSetOutsideBuild(name string) bool {
	isNamed := func(e ast.Expr) bool { return LastName(types.ExprString(ast.Unparen(e))) == name }
	return p.MentionedOutsideBuild(name) && p.inFilesOutsideBuild(func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.AssignStmt:
			return n.Tok != token.DEFINE && slices.ContainsFunc(n.Lhs, isNamed)
		case *ast.ValueSpec:
			return slices.ContainsFunc(n.Names, func(id *ast.Ident) bool { return id.Name == name })
		case *ast.KeyValueExpr:
			return isNamed(n.Key)
		case *ast.UnaryExpr:
			return n.Op == token.AND && isNamed(n.X)
		}
		return false
	})
}

// namesAnywhere reports whether any file in the package's folder has one of the names.
func (p *PackageFlow) namesAnywhere(names ...string) bool {
	return slices.ContainsFunc(p.Package.Program.Siblings(p.Package.Dir), func(file *source.File) bool {
		return slices.ContainsFunc(names, func(name string) bool { return Mentions(file.Syntax, name) })
	})
}

// returnedBy returns the first result of each return statement of a function. A nil expression stands for a result
// that is not known: that of a bare return, or one that a deferred call could set.
func (p *PackageFlow) returnedBy(function ast.Node) (results []ast.Expr) {
	for _, c := range Own[*ast.ReturnStmt](p.cursorOf(function)) {
		results = append(results, nil)
		if list := c.Node().(*ast.ReturnStmt).Results; len(list) > 0 {
			results[len(results)-1] = list[0]
		}
	}
	if Has(function, func(n ast.Node) bool { return Is[*ast.DeferStmt](n) }) && Has(function, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v, ok := p.Info.Defs[id].(*types.Var)
		return ok && v.Kind() == types.ResultVar
	}) {
		return append(results, nil)
	}
	return results
}

// runsAtStart reports whether e is evaluated once, while its package is initialized.
func (p *PackageFlow) runsAtStart(e ast.Expr) bool {
	for c := range p.cursorOf(e).Parent().Enclosing() {
		switch n := c.Node().(type) {
		case *ast.FuncDecl:
			return n.Name.Name == "init" && n.Recv == nil
		case *ast.FuncLit, *ast.IfStmt, *ast.ForStmt, *ast.RangeStmt, *ast.CaseClause, *ast.CommClause:
			return false
		}
	}
	return true
}

// SoleInitializer returns the value that a package variable is declared with in every build, if its package gives it no other.
func (p *PackageFlow) SoleInitializer(v *types.Var) ast.Expr {
	stores, complete := p.storesInPackage(v)
	if v.Kind() != types.PackageVar || !complete || len(stores) != 1 || p.cursorOf(stores[0].value).ParentEdgeKind() != edge.ValueSpec_Values {
		return nil
	}
	if !p.Package.AlwaysDeclares(v) {
		return nil
	}
	return stores[0].value
}

// isConfined reports whether the value at c stays within the package, where only the allowed methods are called on
// it. A function that returns the value, and a list that holds it, are followed as the value itself.
func (p *PackageFlow) isConfined(c Cursor, seen map[types.Object]bool, allows func(method string) bool) bool {
	follow := func(c Cursor) bool { return p.isConfined(c, seen, allows) }
	followAll := func(object types.Object) bool {
		if v, ok := object.(*types.Var); ok && v != nil {
			object = v.Origin()
		}
		if seen[object] {
			return true
		}
		seen[object] = true
		return p.isPrivate(object) && !slices.ContainsFunc(p.mentions[object], func(use Cursor) bool { return !follow(use) })
	}
	into := func(target ast.Expr) bool {
		if id, ok := target.(*ast.Ident); ok {
			return id.Name == "_" || followAll(p.Info.ObjectOf(id))
		}
		return p.NamedBy(target) != nil && followAll(p.NamedBy(target))
	}
	c = c.UnparenEnclosing()
	i := c.ParentEdgeIndex()
	switch parent := c.Parent().Node(); c.ParentEdgeKind() {
	case edge.AssignStmt_Lhs, edge.ValueSpec_Names, edge.Field_Names, edge.FuncDecl_Name, edge.RangeStmt_Value,
		edge.BinaryExpr_X, edge.BinaryExpr_Y, edge.SwitchStmt_Tag, edge.CaseClause_List, edge.ExprStmt_X:
		return true
	case edge.KeyValueExpr_Key:
		return p.NamedBy(c.Node().(ast.Expr)) != nil && p.NamedBy(c.Node().(ast.Expr)).IsField() && Is[*ast.Ident](c.Node())
	case edge.SelectorExpr_X:
		return allows(parent.(*ast.SelectorExpr).Sel.Name) && p.Info.Selections[parent.(*ast.SelectorExpr)].Obj().Pkg() != p.Package.Types
	case edge.CallExpr_Fun, edge.IndexExpr_X:
		return follow(c.Parent())
	case edge.RangeStmt_X:
		value := parent.(*ast.RangeStmt).Value
		return !Is[*types.Signature](p.TypeOf(c.Node().(ast.Expr)).Underlying()) && (value == nil || into(value))
	case edge.AssignStmt_Rhs:
		return into(parent.(*ast.AssignStmt).Lhs[i])
	case edge.ValueSpec_Values:
		return into(parent.(*ast.ValueSpec).Names[i])
	case edge.KeyValueExpr_Value:
		if key, ok := parent.(*ast.KeyValueExpr).Key.(*ast.Ident); ok && p.NamedBy(key) != nil && p.NamedBy(key).IsField() {
			return into(key)
		}
		return follow(c.Parent().Parent())
	case edge.CompositeLit_Elts:
		t := p.TypeOf(parent.(ast.Expr)).Underlying()
		if fields, ok := t.(*types.Struct); ok {
			return followAll(fields.Field(i))
		}
		return !Is[*types.Pointer](t) && follow(c.Parent())
	case edge.CallExpr_Args:
		call := parent.(*ast.CallExpr)
		if param := p.parameterFor(call, i); param != nil {
			return followAll(param)
		}
		return p.Callee(call) == "len" || p.Callee(call) == "sync.OnceValue" && follow(c.Parent())
	case edge.ReturnStmt_Results:
		if i > 0 {
			return false
		}
		body := BodyOf(c.Parent())
		if decl, ok := body.Node().(*ast.FuncDecl); ok {
			return followAll(p.Info.Defs[decl.Name])
		}
		return follow(body)
	}
	return false
}

// isPrivate reports whether only the package's own mentions of a variable or a function can get at its value.
func (p *PackageFlow) isPrivate(object types.Object) bool {
	switch object := object.(type) {
	case *types.Func:
		// A method can be called through an interface.
		return !object.Exported() && object.Signature().Recv() == nil
	case *types.Var:
		switch object.Kind() {
		case types.ResultVar:
			return false
		case types.FieldVar, types.PackageVar:
			return !object.Exported() && !object.Embedded()
		}
		return true
	}
	return false
}
