package engine

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
)

// CanBeOnStack reports whether the compiler sees no way to the heap for a slice that is made at n, other than its
// size. The compiler's name for the slice starts with subject. It cannot see as far as the analysis of effects does,
// through an interface for one. It takes seconds to ask, so the answer for a small cost is no.
func CanBeOnStack(f *query.Function, n ast.Node, subject string, costs []evidence.Cost) bool {
	return WorthCompiling(costs) && !slices.ContainsFunc(f.Decisions(n, optlog.Escape), func(d optlog.Decision) bool {
		// Until Go 1.24: non-constant size.
		return strings.HasPrefix(d.Message, subject) && (len(d.Path) != 1 || d.Path[0].Why != "non-constant size")
	})
}
