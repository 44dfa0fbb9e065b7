package engine

import (
	"fmt"
	"go/ast"
	"go/types"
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

// RememberLookup replaces a call of a reflect.Value's FieldByName or MethodByName by one that searches each type once for each name.
// owner is as in a Computation.
func (r *Rewriter) RememberLookup(call *ast.CallExpr, owner ast.Expr) error {
	operand, method, pos := query.MethodOperand(call), r.CalleeName(call), r.Decl.Pos()
	if r.TypeOf(operand).String() != "reflect.Value" || r.Info.Types[operand].IsType() {
		return Withhold("%s is not itself a reflect.Value", query.ShortExpr(operand))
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
