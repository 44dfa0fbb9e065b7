package calls

import (
	"go/ast"
	"go/constant"
	"go/token"
	"reflect"
	"unicode/utf8"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file finds a special case for a benchmark's input in the source. It serves where no other
// input is valid or takes a like time, so that timing cannot show one.

// specialCase returns a value that a benchmark's call is given, and that only the new code spells
// out. It returns "" if there is none.
func (s *search) specialCase(r repeatable) string {
	edited := s.Change.EditedDecls()
	known := change.ConstantsOf(s.Change.AllBeneath(change.Old, edited[change.Old]))
	spelled := map[string]bool{}
	for _, d := range edited[change.New] {
		for _, value := range soughtValues(d) {
			spelled[value.ExactString()] = !known[value.ExactString()]
		}
	}
	call := r.Steps[len(r.Steps)-1]
	found := ""
	for i, arg := range call.Args {
		if i == 0 && s.plan.Ops[call.Op].Method {
			continue
		}
		arg.Walk(func(n *wire.Node) {
			if value := rareValue(n); value != nil && spelled[value.ExactString()] {
				found = value.String()
			}
		})
	}
	return found
}

// rareValue returns the text or the number in a node. It returns nil for the short and small ones that any fast path may name.
func rareValue(n *wire.Node) constant.Value {
	const leastText, leastNumber = 6, 11
	switch {
	case n.Kind == reflect.Int32 && n.Bits < utf8.RuneSelf:
		return nil // it may be a rune
	case n.Whole && len(n.Text) >= leastText:
		return constant.MakeString(string(n.Text))
	case !n.Whole && isWideNumber(n.Kind) && int64(n.Bits) >= leastNumber:
		return constant.MakeUint64(n.Bits)
	}
	return nil
}

// soughtValues lists the texts in a declaration, and the numbers that it compares with or uses as keys. Other numbers are mostly sizes.
func soughtValues(d *change.Decl) (values []constant.Value) {
	for _, value := range d.Constants() {
		if value.Kind() == constant.String {
			values = append(values, value)
		}
	}
	for n := range ast.Preorder(d.Node) {
		var operands []ast.Expr
		switch n := n.(type) {
		case *ast.BinaryExpr:
			if n.Op == token.EQL || n.Op == token.NEQ {
				operands = []ast.Expr{n.X, n.Y}
			}
		case *ast.CaseClause:
			operands = n.List
		case *ast.KeyValueExpr:
			operands = []ast.Expr{n.Key}
		}
		for _, e := range operands {
			if value := d.Info.Types[e].Value; value != nil {
				values = append(values, value)
			}
		}
	}
	return values
}
