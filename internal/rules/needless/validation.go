package needless

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds, for transform-to-inspect, a text that is parsed into a new value only to be tested.

// buildingParsers allocate their first result, and report invalid input in their second.
var buildingParsers = strings.Fields(`net/url.Parse net/url.ParseRequestURI net/url.ParseQuery net/mail.ParseAddress
	net/mail.ParseAddressList net.ParseMAC (*encoding/base64.Encoding).DecodeString (*encoding/base32.Encoding).DecodeString encoding/hex.DecodeString`)

// parseInspection recognises a parse whose value is dropped, or only has fields compared with constants.
func parseInspection(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	assign, ok := c.Parent().Node().(*ast.AssignStmt)
	if !ok || len(assign.Rhs) != 1 {
		return nil
	}
	subject, purpose := f.Brief(call.Args[0], "the text"), "whether it is valid"
	if types.ExprString(assign.Lhs[0]) != "_" {
		fields := testedFields(f, f.Holder(c))
		if len(fields) == 0 {
			return nil
		}
		purpose = "whether it is valid, and to test its " + unit.List(fields)
	}
	parser := query.ShortExpr(call.Fun)
	return &engine.Site{
		Message: fmt.Sprintf("%s builds a whole value from %s only to learn %s", parser, subject, purpose),
		Advice:  fmt.Sprintf("recognise the usual form of %s by a loop over its bytes, and leave the other forms to %s", subject, parser),
		Rewrite: engine.Refuse("whet has no test that accepts just what " + parser + " does"),
	}
}

// testedFields returns the names of the fields that are compared with constants, if that is all that is done with v.
func testedFields(f *query.Function, v *query.Variable) (fields []string) {
	if v == nil {
		return nil
	}
	for _, use := range v.Uses {
		if use.ParentEdgeKind() != edge.SelectorExpr_X {
			return nil
		}
		field := use.Parent()
		if f.ArgumentOf(field, "len") != nil {
			field = field.Parent()
		}
		if other, _ := query.ComparedWith(field); other == nil || !f.IsConst(other) {
			return nil
		}
		if name := use.Parent().Node().(*ast.SelectorExpr).Sel.Name; !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	return fields
}
