package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

// This file tells what stays the same from one turn of a loop, or one call, to the next.

// workLoops is loopsAround without a benchmark's own loop, which repeats its work on purpose.
func (f *function) workLoops(c cursor) []cursor {
	return slices.DeleteFunc(loopsAround(c), func(loop cursor) bool {
		return slices.ContainsFunc(loopHeader(loop.Node()), func(part ast.Node) bool {
			return has(part, func(n ast.Node) bool {
				id, ok := n.(*ast.Ident)
				return ok && strings.HasPrefix(f.typeOf(id).String(), "*testing.")
			})
		})
	})
}

// loopHeader returns the parts of a loop that decide whether it goes on.
func loopHeader(loop ast.Node) []ast.Node {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		return []ast.Node{ranging.X}
	}
	if cond := loop.(*ast.ForStmt).Cond; cond != nil {
		return []ast.Node{cond}
	}
	return nil
}

func loopBlock(loop ast.Node) *ast.BlockStmt {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		return ranging.Body
	}
	return loop.(*ast.ForStmt).Body
}

// startOf returns the variable at the start of a chain of fields, indexes and pointers, or nil.
func (f *function) startOf(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return f.startOf(e.X)
	case *ast.SliceExpr:
		return f.startOf(e.X)
	case *ast.StarExpr:
		return f.startOf(e.X)
	case *ast.UnaryExpr:
		return f.startOf(e.X)
	case *ast.SelectorExpr:
		if f.info.Selections[e] == nil {
			return f.root(e.Sel)
		}
		return f.startOf(e.X)
	}
	return f.root(e)
}

// readsVar reports whether n names a variable, other than a field, that satisfies match.
func (f *function) readsVar(n ast.Node, match func(*types.Var) bool) bool {
	return has(n, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v, ok := f.info.Uses[id].(*types.Var)
		return ok && !v.IsField() && match(v)
	})
}

// followsLoop reports whether e names a variable that the loop declares or assigns to.
func (f *function) followsLoop(e, loop ast.Node) bool {
	targets := f.assignedIn(loop)
	return f.readsVar(e, func(v *types.Var) bool {
		return (declaredIn(v, loop) && !declaredIn(v, e)) || slices.ContainsFunc(targets, func(target ast.Expr) bool { return f.startOf(target) == v })
	})
}

// calledBy returns the declaration of the package's own function that e calls, or nil.
func (f *function) calledBy(e ast.Expr) *function {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		if helper := f.Package.Func(typeutil.StaticCallee(f.info, call)); helper != nil {
			return newFunction(helper)
		}
	}
	return nil
}

func (f *function) ownSignature() *types.Signature {
	return f.info.Defs[f.Decl.Name].(*types.Func).Signature()
}

// passedFor returns what a call of helper gives for one of its parameters, or for its receiver.
func passedFor(call *ast.CallExpr, helper *function, param *types.Var) ast.Expr {
	signature := helper.ownSignature()
	if signature.Params().Len() != len(call.Args) || (signature.Variadic() && !call.Ellipsis.IsValid()) || param == nil {
		return nil
	}
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && param == signature.Recv() {
		return sel.X
	}
	if i := slices.Index(slices.Collect(signature.Params().Variables()), param); i >= 0 {
		return call.Args[i]
	}
	return nil
}

// enters matches stacks in which the line calls a function of this name, in whatever package.
func enters(name string) mechanism {
	return func(beneath []stack.Frame) bool {
		return len(beneath) > 0 && strings.HasSuffix(stack.Plain(beneath[0].Function), "."+name)
	}
}

// cpuAtLeast returns a confirm that asks for so much of a workload's processor time.
func cpuAtLeast(least float64) func([]evidence.Cost) bool {
	return func(costs []evidence.Cost) bool {
		shares := map[int]float64{}
		for _, c := range costs {
			if c.Kind == evidence.CPU {
				if shares[c.Workload] += c.Share; shares[c.Workload] >= least {
					return true
				}
			}
		}
		return false
	}
}

// frontOf returns a loop with its labels, if a declaration can go in front of it.
func frontOf(loop cursor) (ast.Node, error) {
	if loop = withLabels(loop); !inList(loop) || hasGoto(loop) {
		return nil, withhold("there is no place for a declaration in front of the loop")
	}
	return loop.Node(), nil
}

// shortExpr is an expression as a message names it.
func shortExpr(e ast.Expr) string {
	const longest = 48
	text := types.ExprString(e)
	if len(text) <= longest {
		return text
	}
	if call, ok := e.(*ast.CallExpr); ok && len(types.ExprString(call.Fun)) <= longest {
		return types.ExprString(call.Fun) + "(...)"
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
