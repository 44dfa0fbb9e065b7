package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds, for needless-conversion, a value that is encoded as JSON only to be decoded again, as is
// often done to copy it or to give it another type.

func findRoundTrips(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("encoding/json.Unmarshal", "(*encoding/json.Decoder).Decode") {
		decoding := c.Node().(*ast.CallExpr)
		encoding := encoderOf(f, f.InputsOf(decoding)[0], 0)
		if encoding == nil {
			continue
		}
		subject := "a value"
		if len(encoding.Args) > 0 {
			subject = f.Brief(encoding.Args[0], subject)
		}
		s := &engine.Site{
			Nodes: []ast.Node{decoding, encoding}, Mechanism: engine.Calling("encoding/json."),
			Message: subject + " is encoded as JSON only to be decoded again",
			Advice:  "copy or convert " + subject + " directly, field by field or by a type switch",
			Facts:   []string{fmt.Sprintf("Line %d decodes the text from line %d, and nothing else reads it.", f.File.Line(decoding.Pos()), f.File.Line(encoding.Pos()))},
			Rewrite: engine.Refuse("the round trip follows tags and methods, and changes the types of numbers, so a direct copy has to be written by hand"),
		}
		if helper := f.CalledBy(encoding); helper != nil {
			s.Mechanism, s.Lifts = engine.Either(s.Mechanism, engine.Entering(helper)), true
		}
		sites = append(sites, s)
	}
	return sites
}

// encoderOf returns the call that e has its text from, if that is of json.Marshal or of a helper that returns its
// result, and the text goes nowhere else.
func encoderOf(f *query.Function, e ast.Expr, depth int) *ast.CallExpr {
	if v := f.Variable(e); v != nil {
		readers := slices.DeleteFunc(slices.Clone(v.Uses), func(use query.Cursor) bool {
			return f.CallTo(use.Parent().Parent().Node(), "(*encoding/json.Decoder).UseNumber", "(*encoding/json.Decoder).DisallowUnknownFields") != nil
		})
		if value := query.DeclaredWith(v); value != nil && len(readers) == 1 {
			return encoderOf(f, value, depth)
		}
		return nil
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.StarExpr:
		return encoderOf(f, e.X, depth)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return encoderOf(f, e.X, depth)
		}
	case *ast.CallExpr:
		if f.CallTo(e, "encoding/json.Marshal") != nil || returnsEncoded(f.CalledBy(e), depth+1) {
			return e
		}
		if f.Conversion(e) != nil || f.CallTo(e, "encoding/json.NewDecoder", "bytes.NewReader", "bytes.NewBuffer", "strings.NewReader") != nil {
			return encoderOf(f, e.Args[0], depth)
		}
	}
	return nil
}

// returnsEncoded reports whether the first result of a helper's last statement is a text that it has just encoded.
func returnsEncoded(helper *query.Function, depth int) bool {
	if helper == nil || depth > query.DeepestHelper || len(helper.Decl.Body.List) == 0 {
		return false
	}
	last, ok := helper.Decl.Body.List[len(helper.Decl.Body.List)-1].(*ast.ReturnStmt)
	return ok && len(last.Results) > 0 && encoderOf(helper, last.Results[0], depth) != nil
}
