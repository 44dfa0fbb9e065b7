package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guarded"
	"whet.example/whet/internal/rules/query"
)

// This file takes the common types past reflect and fmt, and asks reflect each question once.

// commonEnough is the share of values that a shortcut has to serve.
const commonEnough = 0.5

// shareOfTypes returns how often a value has one of some types, and the fact that says so.
func shareOfTypes(name string, counts *values.Value, wanted func(typeName string) bool) (float64, []string) {
	found := slices.DeleteFunc(guarded.CommonTypes(counts), func(t values.TypeShare) bool { return !wanted(t.Name) })
	return guarded.TotalShare(found), guarded.TypesFact(name, found)
}

func isBasicType(name string) bool { return partial.PrintedForm(name) != "" }

// isFallback reports whether a short function has tested the type of e before, as the helpers in this file do.
func isFallback(f *query.Function, e ast.Expr) bool {
	return len(f.Decl.Body.List) <= 2 && typeSwitchOn(f, e) != nil
}

const deepEqualCode = `// NAME is reflect.DeepEqual, with a shortcut for the basic types.
func NAME(a, b any) bool {
switch a.(type) {
case string, bool, int, int64, float64:
return a == b
}
return reflect.DeepEqual(a, b)
}`

// dynamicEqualSite is for DeepEqual on interfaces that mostly hold basic values.
func dynamicEqualSite(f *query.Function, call *ast.CallExpr) *engine.Site {
	if len(call.Args) != 2 || !guarded.IsAny(f.TypeOf(call.Args[0])) || isFallback(f, call.Args[0]) {
		return nil
	}
	if slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return f.CallTo(arg, boxValue) != nil && comparesWithZero(f, f.CursorOf(arg)) }) {
		return nil // see zeroTestSite
	}
	name := query.ShortExpr(call.Args[0])
	share, facts := shareOfTypes(name, f.CountedCall(call).Arg(0), func(typeName string) bool {
		return slices.Contains([]string{"string", "bool", "int", "int64", "float64"}, typeName)
	})
	return &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Calling("reflect.DeepEqual"), Facts: facts,
		Confirm: func([]evidence.Cost) bool { return share >= commonEnough },
		Message: "reflect.DeepEqual compares values that are mostly of a basic type", Advice: "before {call}, compare those with == after a type switch",
		Rewrite: func(r *engine.Rewriter) error {
			r.Replace(call.Fun, r.Helper(deepEqualCode, call.Pos(), "deepEqual", "valuesEqual"))
			return r.Done("compare basic values without reflection")
		},
	}
}

// equalsPlainly reports whether == does for a type what DeepEqual does. It does not follow pointers, and skips blank fields.
func equalsPlainly(t types.Type) bool {
	return !query.EmbedsType(t, func(t types.Type) bool {
		if fields, ok := t.Underlying().(*types.Struct); ok {
			return slices.ContainsFunc(slices.Collect(fields.Fields()), func(v *types.Var) bool { return v.Name() == "_" })
		}
		return !query.Is[*types.Array](t.Underlying()) && !query.HasInfo(t, types.IsBoolean|types.IsNumeric|types.IsString)
	})
}

const equalElementsCode = `// NAME is reflect.DeepEqual for this type, so nil differs from empty.
func NAME(a, b %s) bool {
if len(a) != len(b) || (a == nil) != (b == nil) {
return false
}
for %s {
return false
}
}
return true
}`

// compareByType replaces DeepEqual on two values of one known type.
func compareByType(r *engine.Rewriter, call *ast.CallExpr) error {
	c, t := r.CursorOf(call), r.TypeOf(call.Args[0])
	if query.IsPostponed(c) || c.ParentEdgeKind() == edge.ExprStmt_X {
		return engine.Withhold("the result is not used, or the call is deferred, so a comparison cannot take its place")
	}
	compared := []types.Type{t}
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		compared = append(compared, container.Elem())
	}
	if slices.ContainsFunc(call.Args, r.TypeMayVary) || slices.ContainsFunc(compared, func(t types.Type) bool { return query.EmbedsType(t, r.IsTypePerBuild) }) {
		return engine.Withhold("another build may declare the type with other parts, on which == differs")
	}
	// The same slice or map is deeply equal to itself without a look at its elements, which matters for a NaN.
	isExact := func(t types.Type) bool {
		return equalsPlainly(t) && !query.EmbedsType(t, func(t types.Type) bool { return query.HasInfo(t, types.IsFloat|types.IsComplex) })
	}
	const outside = "typed code would differ on pointers, interfaces or NaN, or would have to name a type of another package"
	canName := func(t types.Type) bool { return isExact(t) && r.NamesTypeAt(t, r.File.Syntax.Name.Pos()) }
	var loop, noun string
	switch under := t.Underlying().(type) {
	case *types.Slice:
		if !canName(under.Elem()) {
			return engine.Withhold(outside)
		}
		t, noun, loop = under, helperNoun(under), "i := range a {\nif a[i] != b[i]"
	case *types.Map:
		if !canName(under.Key()) || !canName(under.Elem()) {
			return engine.Withhold(outside)
		}
		t, noun, loop = under, helperNoun(under.Elem())+"Maps", "key, x := range a {\nif y, ok := b[key]; !ok || x != y"
	default:
		if !equalsPlainly(t) || slices.ContainsFunc(call.Args, func(e ast.Expr) bool { return !r.IsStoredValue(e) }) {
			return engine.Withhold(outside)
		}
		r.TakeOutOfCall(c, call.Args[0])
		r.TakeOutOfCall(c, call.Args[1])
		a, b := r.Text(call.Args[0]), r.Text(call.Args[1])
		r.ReplaceTest(c, a+" == "+b, a+" != "+b)
		return r.Done("compare %s without reflection", query.ShortExpr(call.Args[0]))
	}
	name := "equal" + query.UpperFirst(noun)
	r.Replace(call.Fun, r.Helper(fmt.Sprintf(equalElementsCode, r.TypeLabel(t), loop), call.Pos(), name, name+"Deeply"))
	return r.Done("compare %s without reflection", query.ShortExpr(call.Args[0]))
}

// convertCode leaves to Convert the values whose flags that would change: one with an address, a private field and a method.
const convertCode = `// NAME is v.Convert(t), with a shortcut for a value that has that type already.
func NAME(v reflect.Value, t reflect.Type) reflect.Value {
if v.IsValid() && v.Type() == t && !v.CanAddr() && v.CanInterface() && v.Kind() != reflect.Func {
return v
}
return v.Convert(t)
}`

// sameTypeSite is for a Convert that mostly gets and gives one type.
func sameTypeSite(f *query.Function, call *ast.CallExpr) *engine.Site {
	value := query.MethodOperand(call)
	if !isReflectValue(f, value) || testsAddress(f, value) {
		return nil
	}
	name, share := query.ShortExpr(value), 0.0
	if counts := f.CountedCall(call); counts != nil && counts.Receiver != nil && counts.Result(0) != nil {
		// Only the types of each side were counted, so this is the least share in which both must have been the same.
		for _, from := range counts.Receiver.Types {
			for _, to := range counts.Result(0).Types {
				if from.Name == to.Name {
					share = max(share, from.Share+to.Share-1)
				}
			}
		}
	}
	return &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Calling("reflect.Value.Convert"),
		Confirm: func([]evidence.Cost) bool { return share >= commonEnough },
		Facts:   []string{fmt.Sprintf("It has the wanted type already in at least %s of the calls.", values.Percent(share))},
		Message: name + " is converted to the type that it mostly has", Advice: "compare the types first",
		Rewrite: func(r *engine.Rewriter) error {
			r.Replace(call, r.Helper(convertCode, call.Pos(), "convertTo", "convertValue")+"(", value, ", ", call.Args[0], ")")
			return r.Done("convert %s only if its type differs", name)
		},
	}
}

// mapKeysSite is for a loop that looks up each key of a map again.
func mapKeysSite(f *query.Function, call *ast.CallExpr) *engine.Site {
	table := query.MethodOperand(call)
	nodes := []ast.Node{call}
	for _, c := range f.Calls("(reflect.Value).MapIndex") {
		lookup := c.Node().(*ast.CallExpr)
		if len(query.LoopsAround(c)) > 0 && lookup.Pos() > call.Pos() && f.Same(query.MethodOperand(lookup), table) {
			nodes = append(nodes, lookup)
		}
	}
	isSorted := len(f.Calls("sort.Slice", "sort.Sort", "sort.SliceStable", "slices.SortFunc")) > 0
	if len(nodes) == 1 || isSorted {
		return nil
	}
	name := query.ShortExpr(table)
	s := &engine.Site{
		Nodes: nodes, Mechanism: engine.Calling("reflect.Value.MapKeys", "reflect.Value.MapIndex"), Confirm: engine.CpuAtLeast(leastReflection / 2),
		Message: "the keys of " + name + " are copied to a list, and each is then looked up again",
		Advice:  "range over it with " + name + ".MapRange(), which yields each value with its key, or directly if it has a common type",
		Rewrite: engine.Refuse("MapRange would see changes that the loop makes to the map, and the values of keys that are NaN"),
	}
	if counts := f.CountedCall(call); counts != nil && counts.Receiver != nil && len(counts.Receiver.Types) > 0 {
		s.Facts = guarded.TypesFact(name, counts.Receiver.Types[:1])
	}
	return s
}

// repeatedFieldSites finds a reflect.StructField that is built anew for each of its parts.
func repeatedFieldSites(f *query.Function) (sites []*engine.Site) {
	calls := slices.DeleteFunc(f.Calls("(reflect.Type).Field"), func(c query.Cursor) bool {
		part, ok := c.Parent().Node().(*ast.SelectorExpr)
		return !ok || part.Sel.Name == "Index" // each call has an Index of its own
	})
	for len(calls) > 0 {
		first := calls[0].Node().(*ast.CallExpr)
		stmt := statementStartingWith(f, calls[0])
		var same []ast.Node
		calls = slices.DeleteFunc(calls, func(c query.Cursor) bool {
			joins := c.Node() == first || stmt.Valid() && f.Text(c.Node()) == f.Text(first) && query.Inside(c.Node(), stmt.Parent().Node()) &&
				query.BodyOf(c) == query.BodyOf(stmt) && f.MeansSameAt(c.Node(), stmt.Node().Pos())
			if joins {
				same = append(same, c.Node())
			}
			return joins
		})
		if len(same) > 1 {
			sites = append(sites, &engine.Site{
				Nodes: same, Mechanism: engine.Enters("Field"),
				Message: fmt.Sprintf("%s builds the same description in %d places", query.ShortExpr(first), len(same)),
				Advice:  "run {call} once, and keep the StructField in a variable",
				Rewrite: func(r *engine.Rewriter) error { return describeFieldOnce(r, stmt, same) },
			})
		}
	}
	return sites
}

// statementStartingWith returns the statement of a block that is sure to make the call at c before any other, if there is one.
func statementStartingWith(f *query.Function, c query.Cursor) query.Cursor {
	call := c.Node()
	for ; !query.InList(c); c = c.Parent() {
		switch c.ParentEdgeKind() {
		case edge.BinaryExpr_Y:
			if op := c.Parent().Node().(*ast.BinaryExpr).Op; op == token.LAND || op == token.LOR {
				return query.Cursor{}
			}
		case edge.IfStmt_Else, edge.ForStmt_Cond, edge.ForStmt_Post, edge.CaseClause_List, edge.CommClause_Comm, edge.LabeledStmt_Stmt:
			return query.Cursor{}
		}
	}
	if query.Has(c.Node(), func(n ast.Node) bool { return n.End() <= call.Pos() && f.IsCallOrReceive(n) }) || !f.MeansSameAt(call, c.Node().Pos()) {
		return query.Cursor{}
	}
	return c
}

func describeFieldOnce(r *engine.Rewriter, stmt query.Cursor, calls []ast.Node) error {
	first := calls[0].(*ast.CallExpr)
	typ := query.MethodOperand(first)
	if of := r.CallTo(typ, "(reflect.Value).Type"); of != nil {
		typ = query.MethodOperand(of)
	}
	for _, operand := range []ast.Expr{typ, first.Args[0]} {
		v := r.Variable(operand)
		if !r.IsConst(operand) && (v == nil || !r.Private(v) || slices.ContainsFunc(v.UsesBetween(stmt.Node().Pos(), stmt.Parent().Node().End()), query.IsWrite)) {
			return engine.Withhold("%s is not a local that stays the same between the calls", query.ShortExpr(operand))
		}
	}
	if query.HasGoto(stmt) {
		return engine.Withhold("a goto could jump over the new variable")
	}
	name := r.Local("field", "structField")
	r.Before(stmt.Node(), name+" := "+r.Text(first))
	for _, call := range calls {
		r.Replace(call, name)
	}
	return r.Done("describe the field %s once", query.ShortExpr(first))
}

// loneVerb returns the format with which a call prints its last argument, if it prints nothing else. Otherwise it returns "".
func loneVerb(f *query.Function, call *ast.CallExpr) (format string) {
	switch {
	case call.Ellipsis.IsValid():
	case f.Callee(call) == "fmt.Sprint" && len(call.Args) == 1:
		format = "%v"
	case f.Callee(call) == "fmt.Sprintf" && len(call.Args) == 2:
		format, _ = f.PortableString(call.Args[0])
	}
	return format
}

// printedValue returns the interface that a call prints alone, with %v, %s or %d. It returns nil for any other call.
func printedValue(f *query.Function, call *ast.CallExpr) ast.Expr {
	if printerNames[loneVerb(f, call)] == nil {
		return nil
	}
	if value := call.Args[len(call.Args)-1]; guarded.IsAny(f.TypeOf(value)) && !isFallback(f, value) {
		return value
	}
	return nil
}

// printerNames are the names for the helper that stands for a verb.
var printerNames = map[string][]string{
	"%v": {"sprintValue", "formatValue", "valueText"},
	"%s": {"sprintString", "formatString"},
	"%d": {"sprintInteger", "formatInteger"},
}

// printsPlainly reports whether a verb prints a basic type as %v does.
func printsPlainly(verb, typeName string) bool {
	return isBasicType(typeName) && (verb == "%v" || verb == "%s" && typeName == "string" || verb == "%d" && strings.Contains(typeName, "int"))
}

// printCommonTypes gives a site of fmt-hot-path a type switch in front of fmt, if it prints an interface that mostly holds basic values.
func printCommonTypes(f *query.Function, c query.Cursor, s *engine.Site) {
	call := c.Node().(*ast.CallExpr)
	value, verb := printedValue(f, call), loneVerb(f, call)
	if value == nil || query.IsPostponed(c) {
		return
	}
	name, counts := query.ShortExpr(value), printedCounts(f, value)
	share, facts := shareOfTypes(name, counts, func(typeName string) bool { return printsPlainly(verb, typeName) })
	if counts != nil && share < commonEnough {
		return
	}
	s.Facts, s.Advice = append(s.Facts, facts...), "format the basic types of "+name+" with strconv in a type switch, and leave the others to fmt"
	s.Variants = nil
	s.Rewrite = func(r *engine.Rewriter) error {
		general := "fmt.Sprint(v)"
		if verb != "%v" {
			general = fmt.Sprintf("fmt.Sprintf(%q, v)", verb)
		}
		code := "// NAME is " + general + ", with a shortcut for the common types.\nfunc NAME(v any) string {\nswitch v := v.(type) {\n"
		for _, t := range guarded.CommonTypes(counts) {
			if !printsPlainly(verb, t.Name) {
				continue
			}
			form := strings.Replace(partial.PrintedForm(t.Name), "%s", "v", 1)
			if form == "v" && !r.CanBorrow(call) {
				form = cloneCode(r, "v") + " // as in fmt, a copy keeps no larger text alive"
			}
			code += "case " + t.Name + ":\nreturn " + form + "\n"
		}
		r.Replace(call, r.Helper(code+"}\nreturn "+general+"\n}", call.Pos(), printerNames[verb]...)+"(", value, ")")
		return r.Done("format the common types of %s without fmt", name)
	}
}

// printedCounts returns the counts of a value that is printed, from where it comes: fmt's own argument is counted as a list.
// A parameter counts only if the function has not sorted out some types before.
func printedCounts(f *query.Function, value ast.Expr) *values.Value {
	if made, ok := value.(*ast.CallExpr); ok {
		return f.CountedCall(made).Result(0)
	}
	if v := f.Variable(value); v != nil && len(v.Uses) == 1 {
		return f.Counted().Arg(slices.Index(slices.Collect(f.OwnSignature().Params().Variables()), v.Var))
	}
	return nil
}
