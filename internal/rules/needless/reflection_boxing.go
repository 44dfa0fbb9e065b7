package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file is about reflect.Value.Interface. For a value that has an address, such as a field of a struct behind
// a pointer or an element of a slice, it makes a copy on the heap. Often the copy is only asked for its type.

const boxValue = "(reflect.Value).Interface"

// A standIn is a helper that takes the place of Interface where the result is only asked for its type. For a value that
// cannot have any of those types, it returns an empty struct, which has none of them either and needs no copy.
type standIn struct{ name, code string }

// Both leave an interface to Interface, since what counts is the value in it.
var (
	boxIfMethods = &standIn{"boxIfMethods", `// NAME is v.Interface() for an assertion that needs a method. A value without
// methods would fail that, so an empty struct stands in for its copy on the heap.
func NAME(v reflect.Value) any {
if v.CanAddr() && v.CanInterface() && v.Kind() != reflect.Interface && v.Type().NumMethod() == 0 {
return struct{}{}
}
return v.Interface()
}`}
	boxUnlessBasic = &standIn{"boxUnlessBasic", `// NAME is v.Interface() for an assertion that no string, number or bool without
// methods can pass. An empty struct stands in for such a value's copy on the heap.
func NAME(v reflect.Value) any {
kind := v.Kind()
if v.CanAddr() && v.CanInterface() && (kind <= reflect.Complex128 || kind == reflect.String) && v.Type().NumMethod() == 0 {
return struct{}{}
}
return v.Interface()
}`}
)

const boxTypeOnlyCode = `// NAME is v.Interface() for a type switch that does not read the value. The zero
// value has the same type, and needs no copy on the heap.
func NAME(v reflect.Value) any {
if v.CanAddr() && v.CanInterface() && v.Kind() != reflect.Interface {
return reflect.Zero(v.Type()).Interface()
}
return v.Interface()
}`

const newIfMethodsCode = `// NAME is reflect.New(t).Interface() for an assertion that needs a method. A pointer
// without methods would fail that, so an empty struct stands in for it.
func NAME(t reflect.Type) any {
if t != nil && reflect.%s(t).NumMethod() == 0 {
return struct{}{}
}
return reflect.New(t).Interface()
}`

const assertInPlaceCode = `// NAME is v.Interface().(%[1]s), without the copy that Interface puts on the heap.
func NAME(v reflect.Value) %[1]s {
if v.CanAddr() && v.CanInterface() {
if p, ok := v.Addr().Interface().(*%[1]s); ok {
return *p
}
}
return v.Interface().(%[1]s)
}`

const testInPlaceCode = `// NAME is v.Interface().(%[1]s), without the copy that Interface puts on the heap.
func NAME(v reflect.Value) (x %[1]s, ok bool) {
if !v.CanAddr() || !v.CanInterface() || v.Kind() == reflect.Interface {
x, ok = v.Interface().(%[1]s)
} else if p, isType := v.Addr().Interface().(*%[1]s); isType {
x, ok = *p, true
}
return x, ok
}`

const dynamicTypeCode = `// NAME is reflect.TypeOf(v.Interface()), without the copy that Interface puts on the heap.
func NAME(v reflect.Value) reflect.Type {
if v.CanAddr() && v.CanInterface() && v.Kind() != reflect.Interface {
return v.Type()
}
return reflect.TypeOf(v.Interface())
}`

// isZeroCode leaves out floats, of which -0 equals the zero value but is not it in every release of Go.
const isZeroCode = `// NAME reports whether v equals the zero value of its type. Text, integers and
// bools are tested in place.
func NAME(v reflect.Value) bool {
if kind := v.Kind(); (kind == reflect.String || reflect.Bool <= kind && kind <= reflect.Uintptr) && v.CanInterface() {
return v.IsZero()
}
return %s
}`

// mapEntryCode goes back to reflection for a missing key, so that it panics as before.
const mapEntryCode = `// NAME is m.MapIndex(key).Interface(), with a shortcut for the commonest kind of map.
func NAME(m, key reflect.Value) any {
if m.Kind() == reflect.Map && m.CanInterface() && key.Kind() == reflect.String && key.CanInterface() && key.Type() == reflect.TypeOf("") {
if entries, ok := m.Interface().(map[string]any); ok {
if entry, found := entries[key.String()]; found {
return entry
}
}
}
return m.MapIndex(key).Interface()
}`

// copiesToHeap is the confirm of a site that is a fault only where it allocates.
func copiesToHeap(costs []evidence.Cost) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool { return c.Kind == evidence.Alloc || engine.Mallocs(c.Beneath) })
}

func boxingSites(f *query.Function) (sites []*engine.Site) {
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		var s *engine.Site
		if f.CallTo(call, boxValue) != nil && isReflectValue(f, query.MethodOperand(call)) && !testsAddress(f, query.MethodOperand(call)) {
			s = boxingSite(f, c)
		} else if wrapper := f.CalledBy(call); wrapper != nil && len(returnedBoxes(wrapper)) > 0 && standInAt(f, c) != nil {
			s = wrappedBoxingSite(c, wrapper, standInAt(f, c))
		}
		if s == nil {
			continue
		}
		if s.Mechanism == nil {
			s.Nodes, s.Mechanism = []ast.Node{call}, engine.Calling("reflect.Value.Interface")
		}
		if counts := f.CountedCall(call); counts != nil {
			s.Facts = append(s.Facts, query.ShortExpr(call)+" is called "+counts.Times()+".")
		}
		s.Confirm = copiesToHeap
		sites = append(sites, s)
	}
	return sites
}

func isReflectValue(f *query.Function, e ast.Expr) bool {
	return e != nil && f.TypeOf(e).String() == "reflect.Value" && !f.Info.Types[e].IsType()
}

// testsAddress reports whether a short function asks if a value has an address, as the helpers in this file do.
func testsAddress(f *query.Function, v ast.Expr) bool {
	const longest = 3
	return len(f.Decl.Body.List) <= longest && slices.ContainsFunc(f.Calls("(reflect.Value).CanAddr", "(reflect.Value).IsZero"), func(c query.Cursor) bool {
		return f.Same(query.MethodOperand(c.Node().(*ast.CallExpr)), v)
	})
}

func boxingSite(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	value := query.MethodOperand(call)
	name := query.ShortExpr(value)
	assertion, _ := c.Parent().Node().(*ast.TypeAssertExpr)
	switch {
	case f.CallTo(value, "(reflect.Value).Addr") != nil:
		return nil // a pointer needs no box
	case f.CallTo(value, "reflect.New") != nil:
		return newValueSite(f, c)
	case comparesWithZero(f, c):
		return zeroTestSite(f, c.Parent(), value)
	case f.CallTo(value, "(reflect.Value).MapIndex") != nil:
		return mapEntrySite(f, call)
	case assertion != nil && assertion.Type != nil && readableInPlace(f, assertion.Type):
		return &engine.Site{
			Message: fmt.Sprintf("%s is copied to the heap only to be read as a %s", name, query.ShortExpr(assertion.Type)),
			Advice:  "in place of {call}, read the value through its address, or with the method of its kind, such as String or Int",
			Rewrite: func(r *engine.Rewriter) error { return assertInPlace(r, assertion, value) },
		}
	case standInAt(f, c) != nil:
		helper := standInAt(f, c)
		return &engine.Site{
			Message: name + " is copied to the heap only to be tested for types that a plain value cannot have",
			Advice:  "rule those out first, by " + name + ".Type().NumMethod() and its kind",
			Rewrite: func(r *engine.Rewriter) error {
				r.Replace(call, r.Helper(helper.code, call.Pos(), helper.name)+"(", value, ")")
				return r.Done("box %s only if it can pass the test", name)
			},
		}
	case assertion != nil && assertion.Type == nil:
		return typeSwitchSite(c, value)
	case f.CallTo(c.Parent().Node(), "reflect.TypeOf") != nil:
		return &engine.Site{
			Message: name + " is copied to the heap only to get its type", Advice: "call " + name + ".Type(), unless its kind is Interface",
			Rewrite: func(r *engine.Rewriter) error {
				r.Replace(c.Parent().Node(), r.Helper(dynamicTypeCode, call.Pos(), "dynamicType", "dynamicTypeOf")+"(", value, ")")
				return r.Done("get the type of %s without boxing it", name)
			},
		}
	}
	return nil
}

// typeSwitchSite is for the call of Interface at c, which a type switch asserts.
func typeSwitchSite(c query.Cursor, value ast.Expr) *engine.Site {
	name := query.ShortExpr(value)
	s := &engine.Site{
		Message: name + " is copied to the heap only to switch on its type",
		Advice:  "switch on " + name + ".Kind() for the basic types, and read them with String, Int and Float",
		Rewrite: engine.Refuse("the switch reads the value, and a kind also covers named types, such as time.Duration, which it tells apart"),
	}
	if declaresNothing := c.Parent().ParentEdgeKind() == edge.ExprStmt_X; declaresNothing {
		s.Advice = "switch on the zero value of the type of " + name + ", which needs no copy"
		s.Rewrite = func(r *engine.Rewriter) error {
			r.Replace(c.Node(), r.Helper(boxTypeOnlyCode, value.Pos(), "boxTypeOnly")+"(", value, ")")
			return r.Done("switch on the type of %s without copying it", name)
		}
	}
	return s
}

// newValueSite is for reflect.New(t).Interface() at c. It returns nil unless that is only tested for methods.
func newValueSite(f *query.Function, c query.Cursor) *engine.Site {
	if standInAt(f, c) != boxIfMethods {
		return nil
	}
	box := c.Node().(*ast.CallExpr)
	t := f.CallTo(query.MethodOperand(box), "reflect.New").Args[0]
	name := query.ShortExpr(t)
	return &engine.Site{
		Nodes: []ast.Node{box}, Mechanism: engine.Calling("reflect.New"),
		Message: "a new value of the type " + name + " is allocated to ask whether it has a method",
		Advice:  "first ask reflect.PointerTo(" + name + ") whether it has any methods",
		Rewrite: func(r *engine.Rewriter) error {
			pointerTo := "PtrTo"
			if r.Allows("go1.18") {
				pointerTo = "PointerTo"
			}
			r.Replace(box, r.Helper(fmt.Sprintf(newIfMethodsCode, pointerTo), box.Pos(), "newIfMethods")+"(", t, ")")
			return r.Done("allocate a value of the type %s only if it can pass the test", name)
		},
	}
}

// readableInPlace reports whether a helper at package level can assert a type, and values of it need a box.
func readableInPlace(f *query.Function, typ ast.Expr) bool {
	return query.NeedsBox(f.TypeOf(typ)) && helperNoun(f.TypeOf(typ)) != "" && f.MeansSameAt(typ, f.File.Syntax.Name.Pos())
}

// helperNoun names a type within the name of a helper, or returns "".
func helperNoun(t types.Type) string {
	switch t := t.(type) {
	case *types.Basic:
		return t.Name()
	case *types.Named:
		if t.TypeArgs().Len() == 0 {
			return query.LowerFirst(t.Obj().Name())
		}
	case *types.Slice:
		if noun := helperNoun(t.Elem()); noun != "" {
			return noun + "s"
		}
	}
	return ""
}

func assertInPlace(r *engine.Rewriter, assertion *ast.TypeAssertExpr, value ast.Expr) error {
	noun := helperNoun(r.TypeOf(assertion.Type))
	code, name := assertInPlaceCode, noun+"In"
	if query.Is[*types.Tuple](r.TypeOf(assertion)) {
		code, name = testInPlaceCode, "as"+query.UpperFirst(noun)
		if !query.IsPlain(r.TypeOf(assertion).(*types.Tuple).At(1).Type(), types.Bool) {
			return engine.Withhold("the second result has a type of its own, and the rewrite would give a plain bool")
		}
	}
	r.Replace(assertion, r.Helper(fmt.Sprintf(code, r.Text(assertion.Type)), assertion.Pos(), name, name+"Value")+"(", value, ")")
	return r.Done("read %s without boxing it", query.ShortExpr(value))
}

// hasExportedMethod reports whether every value of a type has a method that reflection counts.
func hasExportedMethod(t types.Type) bool {
	return slices.ContainsFunc(slices.Collect(types.NewMethodSet(t).Methods()), func(m *types.Selection) bool { return m.Obj().Exported() })
}

// standInAt returns the helper that can make the interface at c, or nil.
func standInAt(f *query.Function, c query.Cursor) *standIn {
	uses := []query.Cursor{c}
	if left, _, op := query.Single(c.Parent().Node()); op == token.DEFINE && f.Variable(left) != nil {
		uses = f.Variable(left).Uses
	}
	var asked []types.Type
	for _, use := range uses {
		more, ok := typesAskedOf(f, use)
		if !ok {
			return nil
		}
		asked = append(asked, more...)
	}
	if len(asked) == 0 {
		return nil
	}
	helper := boxIfMethods
	for _, t := range asked {
		switch {
		case f.IsTypePerBuild(t):
			return nil
		case hasExportedMethod(t) || query.IsKind(t, types.UntypedNil):
		case types.IsInterface(t) || query.Is[*types.Basic](t.Underlying()) || types.Identical(t, types.NewStruct(nil, nil)):
			return nil
		default:
			helper = boxUnlessBasic
		}
	}
	return helper
}

// typesAskedOf returns the types that the interface at c is tested for. It fails for a use that depends on more than the answers.
func typesAskedOf(f *query.Function, c query.Cursor) (asked []types.Type, ok bool) {
	if test, ok := c.Parent().Node().(*ast.BinaryExpr); ok {
		return nil, f.Info.Types[test.Y].IsNil()
	}
	assertion, ok := c.Parent().Node().(*ast.TypeAssertExpr)
	if !ok || c.ParentEdgeKind() != edge.TypeAssertExpr_X {
		return nil, false
	}
	if assertion.Type != nil {
		return []types.Type{f.TypeOf(assertion.Type)}, query.Is[*types.Tuple](f.TypeOf(assertion))
	}
	for _, stmt := range c.Parent().Parent().Parent().Node().(*ast.TypeSwitchStmt).Body.List {
		clause := stmt.(*ast.CaseClause)
		for _, t := range clause.List {
			asked = append(asked, f.TypeOf(t))
		}
		if bound := f.Info.Implicits[clause]; clause.List == nil && bound != nil {
			if _, uses := f.References(bound); len(uses) > 0 {
				return nil, false
			}
		}
	}
	return asked, true
}

// returnedBoxes returns the calls of Interface that a short function returns as they are.
func returnedBoxes(f *query.Function) (calls []*ast.CallExpr) {
	const mostLines = 10
	signature := f.OwnSignature()
	if f.File.Line(f.Decl.End())-f.File.Line(f.Decl.Pos()) > mostLines || signature.Results().Len() != 1 || signature.Results().At(0).Name() != "" ||
		signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0 {
		return nil
	}
	for _, c := range query.Own[*ast.ReturnStmt](f.Cursor) {
		call := f.CallTo(c.Node().(*ast.ReturnStmt).Results[0], boxValue)
		if call == nil || f.CallTo(query.MethodOperand(call), "reflect.New", "reflect.Zero") != nil {
			continue // those values have no address, so Interface makes no copy
		}
		if isReflectValue(f, query.MethodOperand(call)) && !testsAddress(f, query.MethodOperand(call)) {
			calls = append(calls, call)
		}
	}
	return calls
}

// wrappedBoxingSite is for a function of the package that stands for Interface.
func wrappedBoxingSite(c query.Cursor, wrapper *query.Function, helper *standIn) *engine.Site {
	call, name := c.Node().(*ast.CallExpr), wrapper.Decl.Name.Name
	return &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Enters(name), Lifts: true,
		Message: query.ShortExpr(call) + " copies a value to the heap only to test it for types that a plain value cannot have",
		Advice:  "before {call}, rule those out by the number of the value's methods and its kind",
		Rewrite: func(r *engine.Rewriter) error { return callWithoutBox(r, call, wrapper, helper) },
	}
}

// callWithoutBox calls a copy of the wrapper that boxes only a value with methods.
func callWithoutBox(r *engine.Rewriter, call *ast.CallExpr, wrapper *query.Function, helper *standIn) error {
	callee, ok := call.Fun.(*ast.Ident)
	if method, isMethod := call.Fun.(*ast.SelectorExpr); isMethod {
		callee, ok = method.Sel, true
	}
	if !ok || !canCopy(r, wrapper) {
		return engine.Withhold("whet would need a variant of %s, and cannot safely copy that function", wrapper.Decl.Name.Name)
	}
	in, decl := r.In(wrapper.Func), wrapper.Decl
	between := func(from, to token.Pos) string {
		return string(wrapper.File.Content[wrapper.File.Offset(from):wrapper.File.Offset(to)])
	}
	code := fmt.Sprintf("// NAME is %s for a result that only goes to a type assertion.\n// It does not copy a value that is sure to fail that.\n", decl.Name.Name) + between(decl.Pos(), decl.Name.Pos()) + "NAME"
	at := decl.Name.End()
	for _, box := range returnedBoxes(wrapper) {
		code += between(at, box.Pos()) + in.Helper(helper.code, box.Pos(), helper.name) + "(" + wrapper.Text(query.MethodOperand(box)) + ")"
		at = box.End()
	}
	r.Replace(callee, in.Helper(code+between(at, decl.End()), decl.Pos(), query.LowerFirst(decl.Name.Name)+strings.TrimPrefix(helper.name, "box")))
	return r.Done("box the value of %s only if it can pass the test", query.ShortExpr(call))
}

// canCopy reports whether a function can be the template of a helper that every build of the caller has.
func canCopy(r *engine.Rewriter, f *query.Function) bool {
	if ast.IsGenerated(f.File.Syntax) || strings.HasSuffix(f.File.Path, "_test.go") || f.File != r.File && !f.File.IsAlwaysBuilt() {
		return false
	}
	// In a template, NAME stands for the helper, and a name such as errors for the standard package.
	return !strings.Contains(f.Text(f.Decl), "NAME") && !query.Has(f.Decl, func(n ast.Node) bool {
		selector, ok := n.(*ast.SelectorExpr)
		if !ok || !query.Is[*ast.Ident](selector.X) {
			return false
		}
		name := selector.X.(*ast.Ident)
		path, isStandard := engine.StandardPackages[name.Name]
		imported, isPackage := f.Info.Uses[name].(*types.PkgName)
		return isStandard && (!isPackage || imported.Imported().Path() != path)
	})
}

// comparesWithZero reports whether v.Interface() at c is compared with reflect.Zero(v.Type()).Interface().
func comparesWithZero(f *query.Function, c query.Cursor) bool {
	var operands []ast.Expr
	if test, ok := c.Parent().Node().(*ast.BinaryExpr); ok && (test.Op == token.EQL || test.Op == token.NEQ) {
		operands = []ast.Expr{test.X, test.Y}
	} else if test := f.CallTo(c.Parent().Node(), "reflect.DeepEqual"); test != nil {
		operands = test.Args
	}
	return slices.ContainsFunc(operands, func(operand ast.Expr) bool {
		box := f.CallTo(operand, boxValue)
		if box == nil {
			return false
		}
		zero := f.CallTo(query.MethodOperand(box), "reflect.Zero")
		if zero == nil {
			return false
		}
		typ := f.CallTo(zero.Args[0], "(reflect.Value).Type")
		return typ != nil && f.Same(query.MethodOperand(typ), query.MethodOperand(c.Node().(*ast.CallExpr)))
	})
}

func zeroTestSite(f *query.Function, test query.Cursor, value ast.Expr) *engine.Site {
	name := query.ShortExpr(value)
	return &engine.Site{
		Nodes: []ast.Node{test.Node()}, Mechanism: engine.Calling("reflect.Value.Interface", "reflect.Zero", "reflect.DeepEqual", "runtime.efaceeq"),
		Message: name + " and a zero value are copied to the heap only to be compared", Advice: "call " + name + ".IsZero()",
		Rewrite: func(r *engine.Rewriter) error {
			if !r.Allows("go1.13") {
				return engine.Withhold("Value.IsZero needs go 1.13 in go.mod")
			}
			const zero = "reflect.Zero(v.Type()).Interface()"
			old, helper, not := "reflect.DeepEqual(v.Interface(), "+zero+")", "deeplyEqualsZero", ""
			if compared, ok := test.Node().(*ast.BinaryExpr); ok {
				old, helper = "v.Interface() == "+zero, "equalsZero"
				if compared.Op == token.NEQ {
					not = "!"
				}
			}
			r.Replace(test.Node(), not+r.Helper(fmt.Sprintf(isZeroCode, old), value.Pos(), helper)+"("+f.Text(value)+")")
			return r.Done("test %s for zero in place", name)
		},
	}
}

func mapEntrySite(f *query.Function, box *ast.CallExpr) *engine.Site {
	lookup := f.CallTo(query.MethodOperand(box), "(reflect.Value).MapIndex")
	table := query.MethodOperand(lookup)
	isMended := query.Has(f.Decl, func(n ast.Node) bool {
		assertion, ok := n.(*ast.TypeAssertExpr)
		return ok && assertion.Type != nil && query.Is[*ast.MapType](assertion.Type) && len(f.Decl.Body.List) == 2
	})
	if isMended || !isReflectValue(f, table) {
		return nil
	}
	name, share := query.ShortExpr(table), 1.0
	var facts []string
	if counts := f.CountedCall(lookup); counts != nil && counts.Receiver != nil {
		share, facts = shareOfTypes(name, counts.Receiver, func(typeName string) bool { return typeName == "map[string]interface {}" })
	}
	if share < commonEnough {
		return nil
	}
	return &engine.Site{
		Nodes: []ast.Node{box}, Mechanism: engine.Calling("reflect.Value.MapIndex", "reflect.Value.Interface"), Facts: facts,
		Message: "each entry of " + name + " is copied to the heap by reflection", Advice: "index it directly if it is a map[string]any",
		Rewrite: func(r *engine.Rewriter) error {
			r.Replace(box, r.Helper(mapEntryCode, box.Pos(), "mapEntry", "mapEntryOf")+"(", table, ", ", lookup.Args[0], ")")
			return r.Done("index %s directly if it is a map[string]any", name)
		},
	}
}
