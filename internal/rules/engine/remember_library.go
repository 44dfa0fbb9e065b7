package engine

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/query"
)

// This file remembers the part of a library call that depends only on a pattern, or on a type and a name.

// RememberMatch replaces a call of regexp.MatchString, Match or MatchReader by one that compiles each pattern once.
// owner is as in a Computation.
func (r *Rewriter) RememberMatch(call *ast.CallExpr, owner ast.Expr) error {
	if len(call.Args) != 2 {
		return Withhold("its arguments are the results of another call")
	}
	method, pos := r.CalleeName(call), r.Decl.Pos()
	signature := r.TypeOf(call.Fun).(*types.Signature)
	regexps := r.Info.Uses[calleeIdent(call)].Pkg().Scope().Lookup("Regexp").Type()
	keys := []Key{{Name: "pattern", Value: "pattern", Type: types.Typ[types.String], IsPattern: true, isVariable: true}}
	m := &memo{Rewriter: r, pos: pos, keys: keys, results: []types.Type{types.NewPointer(regexps)}, fails: true}
	m.compute = r.Pkg("regexp", pos) + "Compile(pattern)"
	m.subject = m.compute
	w, err := m.declareWrapper("compile", keys, owner, call.Pos())
	if err != nil {
		return err
	}
	name, err := r.declareShared(query.LowerFirst(method), call.Pos(), func(name string) string {
		return fmt.Sprintf(`// %s is regexp.%s, except that it compiles each pattern only once.
func %[1]s(%[3]spattern string, input %s) (bool, error) {
	re, err := %s(%spattern)
	if err != nil {
		return false, err
	}
	return re.%[2]s(input), nil
}`, cachedName(name), method, w.slotParameter, m.typeText(signature.Params().At(1).Type()), w.name, w.slotName)
	})
	if err != nil {
		return err
	}
	r.Replace(call, cachedName(name)+"("+w.slotArgument, call.Args[0], ", ", call.Args[1], ")")
	return r.remembered(m, "regexp.Compile")
}

func calleeIdent(call *ast.CallExpr) *ast.Ident {
	if qualified, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		return qualified.Sel
	}
	return query.CalleeIdent(call)
}

// These are the functions that stand in for a look-up by name, in terms of reflect's own code for it. The first condition
// passes on the values for which that panics, or has nothing to search.
const (
	fieldLookup = `if v.Kind() != %[1]sStruct {
		return v.FieldByName(name)
	}
	if index := %[2]s; index != nil {
		return v.FieldByIndex(index)
	}`
	methodLookup = `if !v.IsValid() || v.NumMethod() == 0 {
		return v.MethodByName(name)
	}
	if index := %[2]s; index >= 0 {
		return v.Method(index)
	}`
)

// reflectValueOf returns the value that a call searches.
func (r *Rewriter) reflectValueOf(call *ast.CallExpr) (ast.Expr, error) {
	operand := query.MethodOperand(call)
	if r.TypeOf(operand).String() != "reflect.Value" || r.Info.Types[operand].IsType() {
		return nil, Withhold("%s is not itself a reflect.Value, and whet rewrites only calls on that type", query.ShortExpr(operand))
	}
	return operand, nil
}

// RememberLookup replaces a call of a reflect.Value's FieldByName or MethodByName by one that searches each type once for each name.
// owner is as in a Computation. If keepsMissing is set, the cache also keeps that a name was not found.
func (r *Rewriter) RememberLookup(call *ast.CallExpr, owner ast.Expr, keepsMissing bool) error {
	method, pos := r.CalleeName(call), r.Decl.Pos()
	operand, err := r.reflectValueOf(call)
	if err != nil {
		return err
	}
	if owner != nil && r.HasCallOrReceive(operand) {
		return Withhold("%s would be read before the calls in %s", query.ShortExpr(owner), query.ShortExpr(operand))
	}
	reflect := r.Pkg("reflect", pos)
	keys := []Key{
		{Name: "t", Value: "t", Type: r.Info.Uses[calleeIdent(call)].Pkg().Scope().Lookup("Type").Type()},
		{Name: "name", Value: "name", Type: types.Typ[types.String], isVariable: true},
	}
	m := &memo{Rewriter: r, pos: pos, keys: keys, results: []types.Type{types.NewSlice(types.Typ[types.Int])}, missing: "nil"}
	lookup, what := fieldLookup, "field"
	if method == "MethodByName" {
		lookup, what, m.results[0], m.missing = methodLookup, "method", types.Typ[types.Int], "-1"
		if r.IsConst(call.Args[0]) {
			return Withhold("with a constant name the linker keeps only the methods of that name, and with an index it would keep all")
		}
	}
	m.search = fmt.Sprintf("if found, ok := t.%s(name); ok {\nreturn found.Index\n}\nreturn %s", method, m.missing)
	m.searchDoc = "returns " + m.missing + " if it finds nothing"
	if keepsMissing {
		m.missing = ""
	}
	w, err := m.declareWrapper(what+"Index", keys, owner, call.Pos())
	if err != nil {
		return err
	}
	name, err := r.declareShared(query.LowerFirst(method), call.Pos(), func(name string) string {
		body := fmt.Sprintf(lookup, reflect, w.name+"("+w.slotName+"v.Type(), name)")
		return fmt.Sprintf("// %s is v.%s(name), except that it does not search a type again.\nfunc %[1]s(%[3]sv %[4]sValue, name string) %[4]sValue {\n%s\nreturn %[4]sValue{}\n}",
			cachedName(name), method, w.slotParameter, reflect, strings.TrimSpace(body))
	})
	if err != nil {
		return err
	}
	r.Replace(call, cachedName(name)+"("+w.slotArgument, operand, ", ", call.Args[0], ")")
	return r.remembered(m, method)
}

// RememberFieldMatch is RememberLookup for FieldByNameFunc. Its closure moves to the function that searches, and
// the variables that the closure captures take the place of the name.
func (r *Rewriter) RememberFieldMatch(call *ast.CallExpr, keepsMissing bool) error {
	operand, err := r.reflectValueOf(call)
	if err != nil {
		return err
	}
	match, ok := ast.Unparen(call.Args[0]).(*ast.FuncLit)
	if !ok || len(match.Body.List) == 0 {
		return Withhold("the function that matches a name is not written in the call")
	}
	inputs, ok := CapturedKeys(r.Function, match)
	if !ok {
		return Withhold("the function that matches a name uses a variable that changes, or that cannot be the key of a cache")
	}
	found := facts{results: []types.Type{types.NewSlice(types.Typ[types.Int])}}
	if found.varying, err = r.CodeOf(match.Body.List[0], (&Rest{Stmts: match.Body.List}).Nodes()...).CanRemember(); err != nil {
		return Withhold("its result cannot be kept, because %v", err)
	}
	captured, args, matchText := r.parameterize(Computation{Expr: match, Inputs: inputs})
	free := func(choices ...string) string {
		return FirstFree(choices, func(name string) bool {
			return query.Mentions(match, name) || slices.ContainsFunc(captured, func(k Key) bool { return k.Name == name })
		})
	}
	t, v, index, pos := free("t", "structType"), free("v", "value"), free("index", "path"), r.Decl.Pos()
	keys := append([]Key{{Name: t, Value: t, Type: r.Info.Uses[calleeIdent(call)].Pkg().Scope().Lookup("Type").Type()}}, captured...)
	m := r.newMemo(found, keys, pos)
	if !keepsMissing {
		m.missing = "nil"
	}
	m.search = fmt.Sprintf("%s, _ := %s.FieldByNameFunc(%s)\nreturn %[1]s.Index", free("found", "matched"), t, matchText)
	m.searchDoc = "returns nil if it finds nothing.\n// It must depend on nothing but " + keyList(m.keys) + ", since its results are cached"
	w, err := m.declareWrapper("matchingIndex", keys, nil, call.Pos())
	if err != nil {
		return err
	}
	params, passed := "", ""
	for _, k := range captured {
		params, passed = params+", "+k.Name+" "+m.typeText(k.Type), passed+", "+k.Name
	}
	name, err := r.declareShared("matchingField", call.Pos(), func(name string) string {
		return fmt.Sprintf(`// %s returns the field that %s finds, or the zero Value.
func %[1]s(%[3]s %[4]sValue%[5]s) %[4]sValue {
	if %[3]s.Kind() != %[4]sStruct {
		return %[3]s.FieldByNameFunc(nil) // panics, as it does with any function
	}
	if %[6]s := %[2]s(%[3]s.Type()%[7]s); %[6]s != nil {
		return %[3]s.FieldByIndex(%[6]s)
	}
	return %[4]sValue{}
}`, cachedName(name), w.name, v, r.Pkg("reflect", pos), params, index, passed)
	})
	if err != nil {
		return err
	}
	if len(args) > 0 {
		args = append([]any{", "}, args...)
	}
	r.Replace(call, cachedName(name)+"(", operand, Code(args), ")")
	return r.remembered(m, "FieldByNameFunc")
}
