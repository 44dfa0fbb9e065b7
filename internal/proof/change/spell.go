package change

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"strconv"
	"strings"
)

// speller writes syntax in a form that can be compared between versions. Layout, comments and
// parentheses are left out. A name is written as what it resolves to, and a constant expression as
// its value. A local name is written as its type alone and listed apart, since it may have been renamed.
type speller struct {
	info *types.Info
	// omit, if set, sees each node first, and can leave it out.
	omit func(ast.Node) bool

	text   strings.Builder
	locals []local
}

// local is one mention of a name that is declared inside a function.
type local struct {
	declared token.Pos
	name     string
	defines  bool
}

// spellWhole spells a node, and numbers its local names in the order of their first mention.
func spellWhole(info *types.Info, node ast.Node, omit func(ast.Node) bool) string {
	s := speller{info: info, omit: omit}
	s.spell(node)
	numbers := map[token.Pos]int{}
	for _, l := range s.locals {
		if numbers[l.declared] == 0 {
			numbers[l.declared] = len(numbers) + 1
		}
		s.word(strconv.Itoa(numbers[l.declared]))
	}
	return s.text.String()
}

func (s *speller) word(words ...string) {
	for _, word := range words {
		s.text.WriteString(word)
		s.text.WriteByte(' ')
	}
}

// spell adds some nodes, of which any may be nil.
func (s *speller) spell(nodes ...ast.Node) {
	for _, node := range nodes {
		if node != nil {
			ast.Inspect(node, s.visit)
		}
		s.word(";")
	}
}

func (s *speller) visit(n ast.Node) bool {
	if n == nil {
		s.word(")")
		return false
	}
	if s.omit != nil && s.omit(n) {
		return false
	}
	if e, ok := n.(ast.Expr); ok && constantOf(s.info, e) != nil {
		s.word(s.info.Types[e].Value.ExactString(), typeText(s.info.Types[e].Type))
		return false
	}
	switch n := n.(type) {
	case *ast.CommentGroup:
		return false
	case *ast.ParenExpr:
		ast.Inspect(n.X, s.visit)
		return false
	case *ast.Ident:
		s.name(n)
		return false
	case *ast.SelectorExpr:
		if isQualified(s.info, n) {
			s.name(n.Sel)
			return false
		}
	}
	s.word(reflect.TypeOf(n).Elem().Name(), s.detail(n), "(")
	return true
}

// detail is what tells a node from another of its type with the same children.
func (s *speller) detail(n ast.Node) string {
	switch n := n.(type) {
	case *ast.BasicLit:
		return n.Value
	case *ast.UnaryExpr:
		return n.Op.String()
	case *ast.BinaryExpr:
		return n.Op.String()
	case *ast.AssignStmt:
		return n.Tok.String() + strconv.Itoa(len(n.Lhs))
	case *ast.IncDecStmt:
		return n.Tok.String()
	case *ast.BranchStmt:
		return n.Tok.String()
	case *ast.RangeStmt:
		return n.Tok.String()
	case *ast.GenDecl:
		return n.Tok.String()
	case *ast.ForStmt:
		return fmt.Sprint(n.Init == nil, n.Cond == nil, n.Post == nil)
	case *ast.SliceExpr:
		return fmt.Sprint(n.Low == nil, n.High == nil, n.Max == nil)
	case *ast.CallExpr:
		return strconv.FormatBool(n.Ellipsis.IsValid())
	case *ast.TypeSpec:
		return strconv.FormatBool(n.Assign.IsValid())
	case *ast.ChanType:
		return strconv.Itoa(int(n.Dir))
	case *ast.SelectorExpr:
		return promotedThrough(s.info.Selections[n])
	case *ast.CompositeLit:
		return unkeyedFields(s.info, n)
	}
	return ""
}

func (s *speller) name(id *ast.Ident) {
	obj, used := s.info.Uses[id]
	defined, defines := s.info.Defs[id]
	if !used {
		obj = defined
	}
	switch {
	case id.Name == "_":
		s.word("_")
	case obj == nil && defines:
		// The variable of a type switch has an object for each clause, all declared here.
		s.word("$")
		s.locals = append(s.locals, local{id.Pos(), id.Name, true})
	case obj == nil || obj.Pkg() == nil:
		s.word(id.Name)
	case Key(obj) != "":
		s.word(Key(obj))
	default:
		s.word("$" + typeText(obj.Type()))
		s.locals = append(s.locals, local{obj.Pos(), id.Name, !used})
	}
}

func isQualified(info *types.Info, e *ast.SelectorExpr) bool {
	id, _ := e.X.(*ast.Ident)
	_, ok := info.Uses[id].(*types.PkgName)
	return ok
}

// promotedThrough names the embedded fields that a selector passes through without naming them.
func promotedThrough(selection *types.Selection) string {
	if selection == nil {
		return ""
	}
	path, t := "", selection.Recv()
	for _, i := range selection.Index()[:len(selection.Index())-1] {
		fields := structOf(t)
		if fields == nil {
			break
		}
		path, t = path+fields.Field(i).Name()+".", fields.Field(i).Type()
	}
	return path
}

// unkeyedFields names the fields that a struct literal without keys sets.
func unkeyedFields(info *types.Info, literal *ast.CompositeLit) string {
	fields := structOf(typeOf(info, literal))
	if fields == nil || len(literal.Elts) == 0 {
		return ""
	}
	if _, keyed := literal.Elts[0].(*ast.KeyValueExpr); keyed {
		return ""
	}
	names := ""
	for field := range fields.Fields() {
		names += field.Name() + ","
	}
	return names
}

// typeText spells a type alike in both versions.
func typeText(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case nil:
		return ""
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Signature:
		// The names of the parameters are no part of the type.
		text := "func" + strconv.FormatBool(t.Variadic())
		for _, tuple := range []*types.Tuple{t.Params(), t.Results()} {
			for v := range tuple.Variables() {
				text += "," + v.Type().String()
			}
			text += ";"
		}
		return text
	case *types.Named:
		if t.Obj().Pkg() != nil && Key(t.Obj()) == "" {
			return t.Underlying().String() // the name of a local type says nothing
		}
		return t.String()
	default:
		return t.String()
	}
}
