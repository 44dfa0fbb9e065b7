package needless

import (
	"fmt"
	"go/ast"
	"regexp"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
)

var MissedInline = &engine.Rule{
	Name:    "missed-inline",
	Message: "a small function with a quick way out is too large to inline",
	Advice:  "move the rare path of {function} into a function of its own",
	Manual: engine.Manual{
		Mechanism: "The compiler inlines a function whose cost, roughly its number of syntax nodes, is at most 80, and a call to " +
			"another function counts for about 60. So a rare path can make every caller pay for a call, a stack check and a frame. " +
			"whet names this only when the time on the function's first line, which is that entry, is itself large, and the other path takes little.",
		Gain:          "2.9 times faster on a loop that does nothing but call it",
		Before:        "func (r *Reader) Next() int {\n\tif r.at == len(r.buf) {\n\t\tr.fill()\n\t\tr.count()\n\t}\n\tr.at++\n\treturn r.at\n}",
		After:         "func (r *Reader) Next() int {\n\tif r.at == len(r.buf) {\n\t\tr.refill()\n\t}\n\tr.at++\n\treturn r.at\n}",
		RewrittenWhen: "never: only you know which path is rare.",
		WithheldWhen:  []string{},
	},
	Advises:    true,
	Find:       findMissedInlines,
	LeastShare: leastEntry,
}

const (
	// leastEntry is the share that entering a function must take.
	leastEntry = 0.05
	// mostFastNodes is the syntax that fits in the compiler's budget beside one call.
	mostFastNodes = 32
)

var inlineCost = regexp.MustCompile(`cost (\d+) exceeds budget (\d+)`)

func findMissedInlines(f *query.Function) []*engine.Site {
	rare := rareBranch(f)
	if rare == nil {
		return nil
	}
	name := f.Decl.Name.Name
	s := &engine.Site{Nodes: []ast.Node{f.Decl.Name}, Mechanism: engine.OwnCode, Rare: rare}
	s.Confirm = func(costs []evidence.Cost) bool {
		if !engine.CpuAtLeast(leastEntry)(costs) {
			return false
		}
		for _, d := range f.Decisions(f.Decl.Name, optlog.NotInlined) {
			if m := inlineCost.FindStringSubmatch(d.Message); m != nil {
				s.Message = fmt.Sprintf("entering %s is costly, and it is not inlined: its cost is %s, and the budget %s", name, m[1], m[2])
				s.Advice = fmt.Sprintf("if the path at line %d is rare, move it into a function of its own, and check with -gcflags=-m that %s can then be inlined",
					f.File.Line(rare[0].Pos()), name)
				return true
			}
		}
		return false
	}
	return []*engine.Site{s}
}

// rareBranch returns the statements on one side of the function's first if, when the rest is small and calls nothing.
func rareBranch(f *query.Function) []ast.Stmt {
	body := f.Decl.Body.List
	i := slices.IndexFunc(body, func(stmt ast.Stmt) bool { return query.Is[*ast.IfStmt](stmt) })
	if i < 0 || f.File.Line(body[0].Pos()) == f.File.Line(f.Decl.Name.Pos()) || callsItself(f) {
		return nil
	}
	branch := body[i].(*ast.IfStmt).Body.List
	paths := [][]ast.Stmt{branch}
	if len(branch) > 0 && query.Is[*ast.ReturnStmt](branch[len(branch)-1]) &&
		!query.Has(body[i], func(x ast.Node) bool { return isErrorValue(f, x) }) {
		paths = append(paths, body[i+1:])
	}
	for _, rare := range paths {
		nodes, plain := 0, true
		ast.Inspect(f.Decl.Body, func(n ast.Node) bool {
			if stmt, ok := n.(ast.Stmt); n == nil || (ok && slices.Contains(rare, stmt)) {
				return false
			}
			nodes++
			plain = plain && !f.IsCallOrReceive(n) && !query.Is[*ast.ForStmt](n) && !query.Is[*ast.RangeStmt](n)
			return true
		})
		if len(rare) > 1 && plain && nodes <= mostFastNodes {
			return rare
		}
	}
	return nil
}

// isErrorValue tells a guard against failure, after which the rest is the usual path, from a quick way out.
func isErrorValue(f *query.Function, n ast.Node) bool {
	e, ok := n.(ast.Expr)
	return ok && f.TypeOf(e).String() == "error"
}

func callsItself(f *query.Function) bool {
	return query.Has(f.Decl.Body, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && f.Info.Uses[id] == f.Info.Defs[f.Decl.Name]
	})
}
