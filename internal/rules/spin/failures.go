package spin

import (
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// This file has the two spins whose loops look like healthy ones: on a closed channel, and on a call that fails.

// channelOf returns the channel from which a case receives, or nil.
func channelOf(clause *ast.CommClause) ast.Expr {
	if clause.Comm == nil || query.Is[*ast.SendStmt](clause.Comm) {
		return nil
	}
	for _, e := range paths.Each[*ast.UnaryExpr](clause.Comm) {
		if query.IsReceive(e) {
			return e.X
		}
	}
	return nil
}

func selectOf(b *paths.Body, clause *ast.CommClause) *ast.SelectStmt {
	return b.CursorOf(clause).Parent().Parent().Node().(*ast.SelectStmt)
}

func hasDefault(choice *ast.SelectStmt) bool {
	return slices.ContainsFunc(choice.Body.List, func(s ast.Stmt) bool { return s.(*ast.CommClause).Comm == nil })
}

// mayBeClosed reports whether the channel of a case can be closed, and the profile shows nothing that sends on one like it.
func (f *Finder) mayBeClosed(b *paths.Body, clause *ast.CommClause) bool {
	from := channelOf(clause)
	if from == nil {
		return false
	}
	channel, ok := b.TypeOf(from).Underlying().(*types.Chan)
	if !ok || paths.TypeName(channel.Elem()) == "time.Time" {
		return false
	}
	if b.CallTo(from, "(context.Context).Done") != nil {
		return true
	}
	// A loop that drains a channel through a default is costly also when it is called often, and finds nothing.
	assign, _ := clause.Comm.(*ast.AssignStmt)
	if hasDefault(selectOf(b, clause)) && (assign == nil || len(assign.Lhs) < 2) {
		return false
	}
	sending := 0.0
	for _, c := range f.Costs {
		isInSelect := c.Site.File == b.File.Path && c.Site.Line == b.File.Line(selectOf(b, clause).Pos())
		if isInSelect && blocked.Through(c.Beneath, "runtime.gopark", "runtime.recv", "runtime.send") {
			sending += c.Share // the select has blocked, or has met a sender
		}
		if c.Kind == evidence.CPU && blocked.Through(c.Beneath, "runtime.chansend", "runtime.selectnbsend", "runtime.selectgo") && f.sendsOn(c.Site, channel) {
			sending += c.Share
		}
	}
	return sending < leastShare/10
}

// sendsOn reports whether a line may send on a channel of some type.
func (f *Finder) sendsOn(at stack.Frame, channel *types.Chan) bool {
	b := f.At(at)
	return b == nil || slices.ContainsFunc(b.NodesOn(at.Line), func(n ast.Node) bool {
		send, ok := n.(*ast.SendStmt)
		if !ok {
			return false
		}
		to, ok := b.TypeOf(send.Chan).Underlying().(*types.Chan)
		return !ok || to.Elem().String() == channel.Elem().String()
	})
}

// retrying returns the turn in which a call fails, if it returns an error, and every turn of the loop gives it the same variables.
func (t turn) retrying(call *ast.CallExpr) (turn, bool) {
	b, last := t.body, t.body.TypeOf(call)
	if results, ok := last.(*types.Tuple); ok && results.Len() > 0 {
		last = results.At(results.Len() - 1).Type()
	}
	if !paths.IsError(last) {
		return t, false
	}
	if assign, ok := b.CursorOf(call).Parent().Node().(*ast.AssignStmt); ok {
		t.err = b.NamedBy(assign.Lhs[len(assign.Lhs)-1])
	} else if !query.Is[*ast.BinaryExpr](b.CursorOf(call).Parent().Node()) {
		return t, false
	}
	t.retried = call
	varies := func(e ast.Expr) bool { return b.NamedBy(e) != nil && b.FollowsLoop(e, t.scope) }
	return t, !slices.ContainsFunc(b.InputsOf(call), varies) && (t.err == nil || t.err.Name() != "_") && t.testsError()
}

func (t *turn) testsError() bool {
	return query.Has(t.scope, func(n ast.Node) bool {
		cond, ok := n.(ast.Expr)
		return ok && t.assume(cond) != paths.Either
	})
}

// errorMakers are the functions that run only when a call fails.
var errorMakers = []string{"errors.New", "fmt.Errorf", "os.NewSyscallError", "net/http.(*Client).do.func", "os.(*File).wrapErr", "google.golang.org/grpc/status.Error"}

// fails reports whether the profiles show that the retried call does fail: it makes errors, or
// the work that follows a success has next to no cost beside it. That second sign is weaker.
func (t *turn) fails(s *Spin, working float64) bool {
	const leastErrors = 0.01
	var all, errors, allAllocs, errorAllocs float64
	for _, i := range s.Costs {
		c := t.Costs[i]
		all, allAllocs = all+c.Share, allAllocs+c.Allocs
		if blocked.Through(c.Beneath, errorMakers...) || t.onlyAfterFailure(c) {
			errors, errorAllocs = errors+c.Share, errorAllocs+c.Allocs
		}
	}
	if errors > 5*leastErrors*all || errorAllocs > leastErrors*allAllocs {
		return true
	}
	s.Likely = true
	return working < leastErrors && t.worksAfterSuccess()
}

// onlyAfterFailure reports whether a cost is under a line of the loop that runs only if the error is set.
func (t *turn) onlyAfterFailure(c evidence.Cost) bool {
	return t.err != nil && slices.ContainsFunc(chain(c), func(f stack.Frame) bool {
		return f.File == t.body.File.Path && slices.ContainsFunc(t.body.NodesOn(f.Line), func(n ast.Node) bool { return t.body.IsGuardedBy(n, t.err) })
	})
}

// worksAfterSuccess reports whether a turn on which the call succeeds goes on to call or send something in the loop.
func (t *turn) worksAfterSuccess() (works bool) {
	t.body.Walk(paths.Walk{From: t.retried, Assume: func(cond ast.Expr, _ paths.State) paths.Truth {
		return [...]paths.Truth{paths.Either, paths.False, paths.True}[t.assume(cond)]
	}, Visit: func(n ast.Node, state paths.State) paths.State {
		if !query.Inside(n, t.scope) || query.Is[*ast.ReturnStmt](n) || query.Inside(t.retried, n) {
			return paths.Stop
		}
		works = works || query.Is[*ast.SendStmt](n) || t.body.HasCallOrReceive(n)
		return state
	}})
	return works
}
