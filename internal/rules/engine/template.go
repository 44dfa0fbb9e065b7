package engine

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"

	"whet.example/whet/internal/rules/query"
)

// This file makes new code from templates. A template is Go source in which some names stand for operands.

// StandardPackages has the import path of each package that a template may name.
var StandardPackages = map[string]string{
	"atomic": "sync/atomic", "binary": "encoding/binary", "bufio": "bufio", "bytes": "bytes", "errors": "errors", "flate": "compress/flate", "fmt": "fmt",
	"hex": "encoding/hex", "io": "io", "math": "math", "png": "image/png", "regexp": "regexp", "strconv": "strconv",
	"big": "math/big", "reflect": "reflect", "strings": "strings", "sync": "sync", "syntax": "regexp/syntax",
	"unicode": "unicode", "utf8": "unicode/utf8", "zlib": "compress/zlib",
}

// Operands says what the names in a template stand for: an ast.Expr, a string or Code.
type Operands map[string]any

type templateToken struct {
	kind   token.Token
	text   string
	offset int
}

func scanTemplate(template string) (tokens []templateToken) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(template))
	s.Init(file, []byte(template), nil, 0)
	for {
		pos, kind, text := s.Scan()
		tokens = append(tokens, templateToken{kind, text, file.Offset(pos)})
		if kind == token.EOF {
			return tokens
		}
	}
}

// Fill returns a template's code for use at pos. It imports the packages that the template names, and
// fails the rewrite if one of those names, or a predeclared one, means something else there.
func (r *Rewriter) Fill(template string, pos token.Pos, operands Operands) Code {
	var code Code
	tokens, copied := scanTemplate(template), 0
	for i, t := range tokens {
		before := token.ILLEGAL
		if i > 0 {
			before = tokens[i-1].kind
		}
		if t.kind != token.IDENT || before == token.PERIOD {
			continue
		}
		after := tokens[i+1].kind // the last token is EOF
		if operand, ok := operands[t.text]; ok {
			code, copied = Join(code, template[copied:t.offset], r.between(before, operand, after)), t.offset+len(t.text)
		} else if path, ok := StandardPackages[t.text]; ok && after == token.PERIOD {
			code, copied = Join(code, template[copied:t.offset], r.Pkg(path, pos)), tokens[i+1].offset+1
		} else if types.Universe.Lookup(t.text) != nil {
			r.Builtin(t.text, pos)
		}
	}
	return Join(code, template[copied:])
}

// between returns an operand in the form that it needs between two tokens.
func (r *Rewriter) between(before token.Token, operand any, after token.Token) any {
	selected := after == token.PERIOD || after == token.LBRACK
	switch e := operand.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.AND && after == token.PERIOD && r.IsNamePath(e.X) {
			return e.X // the method call takes the address
		}
		if selected {
			return Join("(", e, ")")
		}
	case *ast.StarExpr:
		if selected {
			return Join("(", e, ")")
		}
	case *ast.BinaryExpr:
		besideOperator := before.Precedence() > 0 || after.Precedence() > 0 || before == token.NOT
		if selected || (besideOperator && !query.HasInfo(r.TypeOf(e), types.IsString)) {
			return Join("(", e, ")")
		}
	}
	return operand
}

// Substitute is Replace for code whose nodes may be repeated, out of order or outside the old node. It copies their text.
func (r *Rewriter) Substitute(old ast.Node, parts ...any) {
	code, at := Join(parts...), old.Pos()
	for i, part := range code {
		switch n, isNode := part.(ast.Node); {
		case isNode && at <= n.Pos() && n.End() <= old.End():
			at = n.End()
		case isNode:
			code[i] = r.Text(n)
		}
	}
	r.Replace(old, code)
}

// Source returns code as text.
func (r *Rewriter) Source(parts ...any) (text string) {
	for _, part := range Join(parts...) {
		if n, ok := part.(ast.Node); ok {
			text += r.Text(n)
		} else {
			text += part.(string)
		}
	}
	return text
}

// Need has the package declare a helper whose code is a formatted template, for new code at pos. Each name
// that the code declares must contain the helper's name.
func (r *Rewriter) Need(h Helper, pos token.Pos) {
	if h.Name != "" {
		r.DeclareHelper(h.Name, r.Source(r.Fill(h.Code, r.Decl.Pos(), nil)), pos)
	}
}
