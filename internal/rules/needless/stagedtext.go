package needless

import (
	"fmt"
	"go/ast"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// This file finds, for needless-copy, the strings that are made only to be copied into a longer text.

// Since Go 1.24: runtime.concatbyte.
var makingString = engine.Calling("runtime.concatstring", "runtime.concatbyte", "runtime.intstring")

// findStagedText finds the concatenations that are only written to a buffer, and the lists that are only joined.
func findStagedText(f *query.Function) (sites []*engine.Site) {
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		w := textbuild.WriteAt(f, c)
		if w == nil || !query.Has(w.Text, func(n ast.Node) bool { return query.Is[*ast.BinaryExpr](n) }) {
			continue
		}
		text := w.Text
		if operand, _, _ := f.TextConversion(text); operand != nil {
			text = operand
		}
		if len(f.Operands(text)) < 2 {
			continue
		}
		buffer := f.Brief(w.Buffer, "a buffer")
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{text}, Mechanism: engine.Either(makingString, convertingText), Allocates: true,
			Message: "strings are concatenated only to be copied into " + buffer, Advice: "write them to " + buffer + " one after another",
			Rewrite: func(r *engine.Rewriter) error {
				pieces := textbuild.Of(r.Function, w.Text)
				if len(pieces) < 2 {
					return engine.Withhold("a call in the text could change another of its pieces")
				}
				if err := textbuild.WriteSingly(r, c, w.Buffer, pieces); err != nil {
					return err
				}
				return r.Done("write the pieces of a text one by one")
			},
		})
	}
	for _, v := range f.SeparateLocals() {
		if list := textbuild.JoinedList(f, v); list != nil {
			sites = append(sites, joinedSite(f, list))
		}
	}
	return sites
}

// joinedSite leaves the growth of the list to missing-prealloc, and the formatting of its strings to fmt-hot-path.
func joinedSite(f *query.Function, list *textbuild.Joined) *engine.Site {
	size := textbuild.RoundUp(0)
	s := &engine.Site{
		Nodes:     []ast.Node{list.Join.Node(), list.Def.Node()},
		Mechanism: engine.Either(makingString, engine.Calling("strings.Join", "runtime.makeslice", "strconv.")), Allocates: true,
		Message: fmt.Sprintf("%s is filled only to be joined, so each of its strings is made and then copied", list.Name()),
		Advice:  "in {function}, append the pieces and the separators to one []byte or strings.Builder",
		Confirm: func(costs []evidence.Cost) bool {
			size = min(textbuild.UsualSize(costs), textbuild.StackLimit(f))
			return list.IsWorthWriting(f)
		},
		Rewrite: func(r *engine.Rewriter) error { return list.WriteInPlace(r, size) },
	}
	for _, fill := range list.Fills {
		s.Nodes = append(s.Nodes, fill.Node())
	}
	return s
}
