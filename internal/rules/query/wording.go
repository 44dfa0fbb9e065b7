package query

import (
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"strings"
	"unicode"
)

func (f *Function) PlaceOf(n ast.Node) string {
	return fmt.Sprintf("%s:%d", filepath.Base(f.File.Path), f.File.Line(n.Pos()))
}

// LowerFirst makes a name unexported, as in HTMLEscape to htmlEscape.
func LowerFirst(name string) string {
	letters := []rune(name)
	for i, c := range letters {
		if !unicode.IsUpper(c) || (i > 0 && i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			break
		}
		letters[i] = unicode.ToLower(c)
	}
	return string(letters)
}

func UpperFirst(name string) string {
	letters := []rune(name)
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}

// Brief is an expression's text, if that is short enough for a message.
func (f *Function) Brief(e ast.Expr, otherwise string) string {
	if text := types.ExprString(e); len(text) <= 40 {
		return text
	}
	return otherwise
}

// ShortExpr is an expression as a message names it.
func ShortExpr(e ast.Expr) string {
	const longest = 48
	text := types.ExprString(e)
	if len(text) <= longest {
		return text
	}
	if call, ok := e.(*ast.CallExpr); ok && len(types.ExprString(call.Fun)) <= longest {
		return types.ExprString(call.Fun) + "(...)"
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}

func (f *Function) TypeLabel(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == f.Package.Types {
			return ""
		}
		return p.Name()
	})
}
