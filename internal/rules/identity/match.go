package identity

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// This file compares an identity's Before with typed syntax. Names are compared by what they resolve to.

// pattern is an identity, parsed.
type pattern struct {
	before ast.Expr
	after  ast.Expr          // nil for statements
	types  map[string]string // of the parameters
	// The parameters, each time that they are named.
	usedBefore, usedAfter, usedInLoop []string
	locals                            []string // that After declares
}

var patterns = sync.OnceValue(func() map[*Identity]*pattern {
	all := map[*Identity]*pattern{}
	for _, id := range table {
		all[id] = parse(id)
	}
	return all
})

func (id *Identity) pattern() *pattern { return patterns()[id] }

// mustParse is for the table's own source, all of which the tests parse.
func mustParse(source string) ast.Expr {
	e, err := parser.ParseExpr(source)
	if err != nil {
		panic(err)
	}
	return e
}

func parse(id *Identity) *pattern {
	p := &pattern{before: mustParse(id.Before), types: map[string]string{}}
	after := mustParse("func(" + id.Params + ") {\n" + id.After + "\n}").(*ast.FuncLit)
	for _, field := range after.Type.Params.List {
		for _, name := range field.Names {
			p.types[name.Name] = types.ExprString(field.Type)
		}
	}
	if !id.IsStatement {
		p.after = after.Body.List[0].(*ast.ExprStmt).X
	}
	p.usedBefore, p.usedAfter = p.parametersIn(p.before), p.parametersIn(after.Body)
	for n := range ast.Preorder(after.Body) {
		switch n := n.(type) {
		case *ast.ForStmt:
			p.usedInLoop = append(p.usedInLoop, p.parametersIn(n)...)
			p.locals = append(p.locals, types.ExprString(n.Init.(*ast.AssignStmt).Lhs[0]))
		case *ast.RangeStmt:
			p.usedInLoop = append(p.usedInLoop, p.parametersIn(n.Body)...)
			p.locals = append(p.locals, types.ExprString(n.Key), types.ExprString(n.Value))
		}
	}
	return p
}

func (p *pattern) parametersIn(n ast.Node) (names []string) {
	for n := range ast.Preorder(n) {
		if id, ok := n.(*ast.Ident); ok && p.types[id.Name] != "" {
			names = append(names, id.Name)
		}
	}
	return names
}

// Match is an expression that has the form of an identity's Before.
type Match struct {
	*Identity
	*query.Function
	Expr     ast.Expr
	Operands map[string]ast.Expr // by parameter

	at    query.Cursor
	parts []ast.Node // the nodes that Before spells out
	room  int64      // the bytes that the result was seen to need
}

func matchAt(f *query.Function, rule string, c query.Cursor) *Match {
	e := c.Node().(ast.Expr)
	if f.IsConst(e) || query.IsPostponed(c) {
		return nil
	}
	m := &Match{Function: f, Expr: e, Operands: map[string]ast.Expr{}, at: c}
	for _, id := range table {
		if id.Rule != rule {
			continue
		}
		clear(m.Operands)
		m.Identity, m.parts = id, nil
		if _, discarded := textbuild.Discarding(c); m.matches(id.pattern().before, e) && m.hasConstants() && (discarded || !id.IsStatement) {
			return m
		}
	}
	return nil
}

func (m *Match) hasConstants() bool {
	for name, holds := range m.Constants {
		if value, ok := m.PortableString(m.Operands[name]); !ok || !holds(value) {
			return false
		}
	}
	return true
}

func (m *Match) matches(want, e ast.Expr) bool {
	if id, ok := want.(*ast.Ident); ok && m.pattern().types[id.Name] != "" {
		m.Operands[id.Name] = e
		return m.hasType(e, m.pattern().types[id.Name])
	}
	e = ast.Unparen(e)
	m.parts = append(m.parts, e)
	switch want := want.(type) {
	case *ast.Ident:
		id, ok := e.(*ast.Ident)
		return ok && m.Info.Uses[id] == types.Universe.Lookup(want.Name)
	case *ast.BasicLit:
		got, ok := e.(*ast.BasicLit)
		return ok && got.Kind == want.Kind && constant.Compare(m.Info.Types[e].Value, token.EQL, constant.MakeFromLiteral(want.Value, want.Kind, 0))
	case *ast.ArrayType:
		return m.Info.Types[e].IsType() && m.hasType(e, types.ExprString(want))
	case *ast.SelectorExpr:
		got, ok := e.(*ast.SelectorExpr)
		return ok && got.Sel.Name == want.Sel.Name && m.matchesQualifier(want.X, got.X)
	case *ast.BinaryExpr:
		got, ok := e.(*ast.BinaryExpr)
		return ok && got.Op == want.Op && m.matches(want.X, got.X) && m.matches(want.Y, got.Y)
	case *ast.CompositeLit:
		got, ok := e.(*ast.CompositeLit)
		return ok && got.Type != nil && m.matches(want.Type, got.Type) && slices.EqualFunc(want.Elts, got.Elts, m.matches)
	case *ast.CallExpr:
		got, ok := e.(*ast.CallExpr)
		return ok && got.Ellipsis.IsValid() == want.Ellipsis.IsValid() && m.matches(want.Fun, got.Fun) && slices.EqualFunc(want.Args, got.Args, m.matches)
	}
	return false
}

// matchesQualifier compares what stands in front of a dot: a package, or the receiver of a method.
func (m *Match) matchesQualifier(want, e ast.Expr) bool {
	name := types.ExprString(want)
	if path, isPackage := engine.StandardPackages[name]; isPackage {
		id, _ := e.(*ast.Ident)
		imported, ok := m.Info.Uses[id].(*types.PkgName)
		return ok && imported.Imported().Path() == path
	}
	// A method with a pointer receiver can also be called on the value.
	m.Operands[name] = e
	kind := m.pattern().types[name]
	return !m.Info.Types[e].IsType() && (m.hasType(e, kind) || m.hasType(e, strings.TrimPrefix(kind, "*")))
}

var predeclaredAliases = strings.NewReplacer("byte", "uint8", "rune", "int32")

// hasType reports whether e has just the type that is written, and not one that is defined from it.
func (m *Match) hasType(e ast.Expr, written string) bool {
	return predeclaredAliases.Replace(types.Unalias(types.Default(m.TypeOf(e))).String()) == predeclaredAliases.Replace(written)
}
