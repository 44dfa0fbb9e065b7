package rules

import (
	"fmt"
	"go/ast"
	"regexp"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/toolchain/optlog"
)

var missedInline = &Rule{
	Name:    "missed-inline",
	Message: "a small function with a quick way out is too large to inline",
	Advice:  "move its rare path into a function of its own",
	Manual: Manual{
		Mechanism: "The compiler inlines a function whose cost, roughly its number of syntax nodes, is at most 80, and a call to " +
			"another function counts for about 60. So a rare path can make every caller pay for a call, a stack check and a frame. " +
			"whet names this only when the time on the function's first line, which is that entry, is itself large, and the other path takes little.",
		Gain:          "2.9 times faster on a loop that does nothing but call it",
		Before:        "func (r *Reader) Next() int {\n\tif r.at == len(r.buf) {\n\t\tr.fill()\n\t\tr.count()\n\t}\n\tr.at++\n\treturn r.at\n}",
		After:         "func (r *Reader) Next() int {\n\tif r.at == len(r.buf) {\n\t\tr.refill()\n\t}\n\tr.at++\n\treturn r.at\n}",
		RewrittenWhen: "never: only you know which path is rare.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    findMissedInlines,
}

const (
	// leastEntry is the share that entering a function must take.
	leastEntry = 0.05
	// mostFastNodes is the syntax that fits in the compiler's budget beside one call.
	mostFastNodes = 32
)

var inlineCost = regexp.MustCompile(`cost (\d+) exceeds budget (\d+)`)

func findMissedInlines(f *function) []*site {
	rare := f.rarePath()
	if rare == nil {
		return nil
	}
	name := f.Decl.Name.Name
	s := &site{nodes: []ast.Node{f.Decl.Name}, mechanism: ownCode, rare: rare}
	s.confirm = func(costs []evidence.Cost) bool {
		if !cpuAtLeast(leastEntry)(costs) {
			return false
		}
		for _, d := range f.decisions(f.Decl.Name, optlog.NotInlined) {
			if m := inlineCost.FindStringSubmatch(d.Message); m != nil {
				s.message = fmt.Sprintf("entering %s is costly, and it is not inlined: its cost is %s, and the budget %s", name, m[1], m[2])
				s.advice = fmt.Sprintf("if the path at line %d is rare, move it into a function of its own, and check with -gcflags=-m that %s can then be inlined",
					f.File.Line(rare[0].Pos()), name)
				return true
			}
		}
		return false
	}
	return []*site{s}
}

// rarePath returns the statements on one side of the function's first if, when the rest is small and calls nothing.
func (f *function) rarePath() []ast.Stmt {
	body := f.Decl.Body.List
	i := slices.IndexFunc(body, func(stmt ast.Stmt) bool { return is[*ast.IfStmt](stmt) })
	if i < 0 || f.File.Line(body[0].Pos()) == f.File.Line(f.Decl.Name.Pos()) || f.callsItself() {
		return nil
	}
	branch := body[i].(*ast.IfStmt).Body.List
	paths := [][]ast.Stmt{branch}
	if len(branch) > 0 && is[*ast.ReturnStmt](branch[len(branch)-1]) && !has(body[i], f.isErrorValue) {
		paths = append(paths, body[i+1:])
	}
	for _, rare := range paths {
		nodes, plain := 0, true
		ast.Inspect(f.Decl.Body, func(n ast.Node) bool {
			if stmt, ok := n.(ast.Stmt); n == nil || (ok && slices.Contains(rare, stmt)) {
				return false
			}
			nodes++
			plain = plain && !f.isCallOrReceive(n) && !is[*ast.ForStmt](n) && !is[*ast.RangeStmt](n)
			return true
		})
		if len(rare) > 1 && plain && nodes <= mostFastNodes {
			return rare
		}
	}
	return nil
}

// isErrorValue tells a guard against failure, after which the rest is the usual path, from a quick way out.
func (f *function) isErrorValue(n ast.Node) bool {
	e, ok := n.(ast.Expr)
	return ok && f.typeOf(e).String() == "error"
}

func (f *function) callsItself() bool {
	return has(f.Decl.Body, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && f.info.Uses[id] == f.info.Defs[f.Decl.Name]
	})
}
