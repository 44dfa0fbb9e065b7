package engine

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
)

// Redeclare declares a variable that has a declaration of its own with another name and value, which gives it its type.
// The comment may be empty.
func (r *Rewriter) Redeclare(v *query.Variable, comment, name string, value ...any) {
	stmt, _, alone := query.Declaration(v.Def)
	old, operator := stmt.Node(), " := "
	if !alone {
		old, operator = v.Def.Parent().Node(), " = "
	}
	if comment != "" {
		r.Before(old, comment)
	}
	r.Substitute(old, name+operator, Join(value...))
}

// KeepAsBytes is for a text that is about to be appended to a []byte. If the plan has replaced it by string(b), where
// b is a []byte that the plan declares, it becomes b.
func (r *Rewriter) KeepAsBytes(text ast.Expr) {
	i := slices.IndexFunc(r.edits, func(e edit.Edit) bool {
		return e.Start == r.File.Offset(text.Pos()) && e.End == r.File.Offset(text.End())
	})
	if i < 0 {
		return
	}
	if name := strings.TrimSuffix(strings.TrimPrefix(r.edits[i].New, "string("), ")"); slices.Contains(r.Locals, name) {
		r.edits = slices.Clone(r.edits) // a checkpoint has the old ones
		r.edits[i].New = name
	}
}
