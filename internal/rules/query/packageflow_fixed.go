package query

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"strconv"
	"strings"
)

// This file works out the value of an expression that is the same in every run.

// text returns the string that e is sure to be, unless the linker sets a variable. It follows variables that keep the
// value that they are declared with, concatenation, and the library functions by which patterns are put together.
func (p *PackageFlow) text(e boundExpr, depth int) (string, bool) {
	text, ok := p.fixedValue(e, depth).(string)
	return text, ok
}

// fixedValue returns a string, an int64, or nil.
func (p *PackageFlow) fixedValue(e boundExpr, depth int) any {
	const deepest = 200
	x := ast.Unparen(e.Expr)
	if value := p.Info.Types[x].Value; value != nil {
		// A type of its own could have a String method, which formatting would call.
		if basic, ok := types.Unalias(p.TypeOf(x)).(*types.Basic); !ok || basic.Info()&(types.IsString|types.IsInteger) == 0 {
			return nil
		}
		if p.Package.VaryingConstant(x) != nil {
			return nil
		}
		return constant.Val(value)
	}
	if depth++; depth > deepest {
		return nil
	}
	switch x := x.(type) {
	case *ast.BinaryExpr:
		left, ok := p.text(e.with(x.X), depth)
		if !ok || x.Op != token.ADD {
			return nil
		}
		if right, ok := p.text(e.with(x.Y), depth); ok {
			return left + right
		}
	case *ast.Ident:
		return p.fixedVariable(x, e, depth)
	case *ast.CallExpr:
		return p.fixedResult(x, e, depth)
	}
	return nil
}

func (p *PackageFlow) fixedVariable(id *ast.Ident, e boundExpr, depth int) any {
	v, ok := p.Info.Uses[id].(*types.Var)
	if !ok || !Is[*types.Basic](types.Unalias(v.Type())) {
		return nil
	}
	if argument, ok := e.arguments[v]; ok {
		return p.fixedValue(argument, depth)
	}
	if v.Kind() == types.PackageVar {
		// An importer can set an exported variable, but only once the package has been initialized.
		value := p.SoleInitializer(v)
		if value == nil || (v.Exported() && !p.runsAtStart(id)) {
			return nil
		}
		fixed := p.fixedValue(boundExpr{value, nil}, depth)
		if p.Package.LinkerCanSet(v, value) {
			if fixed == "" {
				return nil // it is there for the linker to fill
			}
			p.linkerReads++
		}
		return fixed
	}
	stores, complete := p.storesTo(v)
	if !complete || len(stores) != 1 || !Inside(stores[0].value, p.mentions[v][0].Parent().Node()) {
		return nil
	}
	return p.fixedValue(e.with(stores[0].value), depth)
}

func (p *PackageFlow) fixedResult(call *ast.CallExpr, e boundExpr, depth int) any {
	if helper := p.CalledBy(call); helper != nil {
		if p.Package.VariesByBuild(p.Info.Defs[helper.Decl.Name]) {
			return nil
		}
		if results := p.returnedBy(helper.Decl); len(results) == 1 && results[0] != nil && Is[*types.Basic](types.Unalias(p.TypeOf(call))) {
			return p.fixedValue(boundExpr{results[0], p.bind(call, e)}, depth)
		}
		return nil
	}
	name := p.Callee(call)
	var values []any
	var texts []string
	for _, argument := range p.spreadArguments(call, e) {
		value := p.fixedValue(argument, depth)
		if value == nil {
			return nil
		}
		values = append(values, value)
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	if len(values) == 0 {
		return nil
	}
	switch number, isNumber := values[0].(int64); {
	case name == "strconv.Itoa" && isNumber:
		return strconv.FormatInt(number, 10)
	case name == "regexp.QuoteMeta":
		return regexp.QuoteMeta(texts[0])
	case name == "strings.ReplaceAll" && len(texts) == 3:
		return strings.ReplaceAll(texts[0], texts[1], texts[2])
	case name == "strings.Join":
		return strings.Join(texts[:len(texts)-1], texts[len(texts)-1])
	case name == "fmt.Sprintf":
		// These show the types of the arguments, which are not known here.
		if text := fmt.Sprintf(texts[0], values[1:]...); !strings.Contains(text, "%!") && !strings.Contains(text, "int64") {
			return text
		}
	}
	return nil
}

// spreadArguments returns the arguments of a call. For strings.Join, the elements of a list that is spelled out stand in its place.
func (p *PackageFlow) spreadArguments(call *ast.CallExpr, e boundExpr) (arguments []boundExpr) {
	for i, argument := range call.Args {
		bound := e.with(argument)
		if i == 0 && p.Callee(call) == "strings.Join" {
			if passed, ok := e.arguments[p.NamedBy(argument)]; ok && passed.Pos() == token.NoPos {
				bound = passed // the list that bind has made
			}
			if list, ok := bound.Expr.(*ast.CompositeLit); ok {
				for _, element := range list.Elts {
					arguments = append(arguments, bound.with(element))
				}
				continue
			}
		}
		arguments = append(arguments, bound)
	}
	return arguments
}
