package unclosed

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

func (r *Resource) rewrite(w *engine.Rewriter) error {
	if r.assign == nil && r.holder != nil {
		return engine.Withhold("%s is declared with var, and whet adds a release only after an assignment", r.holder.Name())
	} else if r.assign == nil {
		return engine.Withhold("the result is not kept in a variable; a statement that returns no rows needs Exec")
	}
	if r.Kind == Context && r.index == 0 {
		return engine.Withhold("the cancel function comes without its context, so it is not known what cancelling would stop")
	}
	if r.mayBeLent() {
		return engine.Withhold("%s can also return a value that it did not open", query.ShortExpr(r.Call.Fun))
	}
	results, isTuple := r.Body.TypeOf(r.Call).(*types.Tuple)
	t := r.Body.TypeOf(r.Call)
	if isTuple {
		t = results.At(r.index).Type()
	}
	var name string
	if r.holder != nil {
		name = r.holder.Name()
	} else if r.assign.Tok != token.DEFINE || r.isInLoop() {
		return engine.Withhold("the result is thrown away where no variable can be declared for it")
	} else {
		name = w.Local(map[*Kind]string{Context: "cancel", Body: "resp", Rows: "rows"}[r.Kind], "opened")
		w.Replace(r.assign.Lhs[r.index], name)
	}
	release := r.release(name, t)
	if release == "" {
		return engine.Withhold("its release needs an argument")
	}
	w.OnlyOnRequest("%s now runs on paths that left it out", release)
	if after := r.checked(); after != nil && r.canDefer() {
		for _, d := range r.laterDefers(w, after, release) {
			w.Remove(d, d)
		}
		w.After(after, "defer "+release)
		return w.Done("defer %s", release)
	}
	switch {
	case r.holder != nil:
		return r.releaseAtSkips(w, release)
	case r.outlivesCall():
		return engine.Withhold("the %s may still be in use after this function returns", r.Kind.Noun)
	}
	return engine.Withhold("the error is not checked in the next statement, so there is no safe place for a defer")
}

// canDefer reports whether a release that is deferred right after the call runs in time, and does no harm.
func (r *Resource) canDefer() bool {
	comesBack := func(skip paths.Exit) bool { return r.holder != nil && skip.Return == nil }
	if r.isInLoop() || slices.ContainsFunc(r.Skips(), comesBack) || r.outlivesCall() {
		return false
	}
	if r.holder == nil {
		return true
	}
	// Another deferred call may need the release to have run, as when it waits for work that a cancel ends.
	defers := slices.DeleteFunc(paths.Each[*ast.DeferStmt](r.Body.Block), func(d *ast.DeferStmt) bool { return d.Pos() < r.Call.Pos() })
	if len(defers) > 1 && slices.ContainsFunc(defers[1:], func(d *ast.DeferStmt) bool { return r.isReleasedBy(r.Body, d) }) {
		return false
	}
	return !query.Has(r.Body.Block, r.releasesForGood)
}

// releasesForGood reports whether a node releases a value that may not bear a second release, as the known types do.
func (r *Resource) releasesForGood(n ast.Node) bool {
	t := r.holder.Type()
	if kindOf(t) != nil || (r.Kind == Body && paths.TypeName(t) == "io.ReadCloser") {
		return false
	}
	return r.isReleasedBy(r.Body, n) || slices.ContainsFunc(paths.Each[*ast.CallExpr](n), r.isTakenBy)
}

// mayBeLent reports whether the user's function that makes the resource has a path that returns something else, such as os.Stdout.
func (r *Resource) mayBeLent(callers ...*paths.Body) bool {
	helper := r.Body.Target(r.Call.Fun)
	if helper == nil {
		return false
	} else if slices.Contains(callers, helper) { // it is recursive
		return true
	}
	return slices.ContainsFunc(paths.Each[*ast.ReturnStmt](helper.Block), func(ret *ast.ReturnStmt) bool {
		var value ast.Expr
		if len(ret.Results) > 0 {
			value = ret.Results[min(r.index, len(ret.Results)-1)]
		}
		if value != nil && types.ExprString(value) == "nil" {
			return false
		}
		return !slices.ContainsFunc(r.analysis.In(helper), func(made *Resource) bool {
			isReturned := value == made.Call || (value == nil && made.isResult()) || (value != nil && made.carries(value))
			return isReturned && !made.isReassigned() && !made.mayBeLent(append(callers, helper)...)
		})
	})
}

// isReassigned reports whether the holder is ever given another value.
func (r *Resource) isReassigned() bool {
	if r.holder == nil {
		return false
	}
	return r.holder.Kind() == types.ParamVar || query.Has(r.Body.Block, func(n ast.Node) bool {
		targets, values := assignment(n)
		return len(values) > 0 && ast.Unparen(values[0]) != r.Call && slices.ContainsFunc(targets, func(e ast.Expr) bool { return r.variable(e) == r.holder })
	})
}

// checked returns the statement after which the resource is sure to exist, or nil.
func (r *Resource) checked() ast.Node {
	stmt := r.Body.CursorOf(r.assign)
	if !query.InList(stmt) {
		return nil
	}
	if r.mayBeNil() {
		return nil
	} else if r.err == nil {
		return r.assign
	}
	next, _ := stmt.NextSibling()
	if !next.Valid() {
		return nil
	}
	check, ok := next.Node().(*ast.IfStmt)
	if !ok || check.Init != nil || check.Else != nil || len(check.Body.List) == 0 || !query.Is[*ast.ReturnStmt](check.Body.List[len(check.Body.List)-1]) {
		return nil
	}
	if operand, ifNil := paths.NilTest(check.Cond); ifNil != paths.False || r.variable(operand) != r.err {
		return nil
	}
	return check
}

// mayBeNil reports whether the value may be nil although the function has seen no error.
func (r *Resource) mayBeNil() bool {
	if results, ok := r.Body.TypeOf(r.Call).(*types.Tuple); ok && r.err == nil && paths.IsError(results.At(results.Len()-1).Type()) {
		return true
	}
	helper := r.Body.Target(r.Call.Fun)
	isNil := func(e ast.Expr) bool { return types.ExprString(e) == "nil" }
	return helper != nil && slices.ContainsFunc(paths.Each[*ast.ReturnStmt](helper.Block), func(ret *ast.ReturnStmt) bool {
		if len(ret.Results) == 0 {
			return r.err == nil
		}
		return isNil(ret.Results[min(r.index, len(ret.Results)-1)]) && (r.err == nil || isNil(ret.Results[len(ret.Results)-1]))
	})
}

// laterDefers returns the defers that one after a statement makes needless.
func (r *Resource) laterDefers(w *engine.Rewriter, after ast.Node, release string) []*ast.DeferStmt {
	// With another value in the variable, the later defer would be that value's.
	if r.holder == nil || r.isReassigned() {
		return nil
	}
	return slices.DeleteFunc(paths.Each[*ast.DeferStmt](r.Body.Block), func(d *ast.DeferStmt) bool {
		return d.Pos() < after.End() || types.ExprString(d.Call) != release || !r.isReleasedBy(r.Body, d) || w.CommentIn(after.End(), d.End()+1)
	})
}

// isNamedAt reports whether the holder's name is sure to stand for the resource in front of a statement.
func (r *Resource) isNamedAt(stmt ast.Node) bool {
	block := r.Body.CursorOf(r.assign).Parent().Node()
	isAfterCall := r.assign.End() <= stmt.Pos() && stmt.Pos() < block.End()
	return isAfterCall && !r.isReassigned() && r.Body.Lookup(r.holder.Name(), stmt.Pos()) == r.holder
}

// releaseAtSkips puts the release in front of each statement that skips it.
func (r *Resource) releaseAtSkips(w *engine.Rewriter, release string) error {
	var done []ast.Node
	for _, skip := range r.Skips() {
		n, text := skip.Node(), release
		switch {
		case skip.Body != r.Body:
			return engine.Withhold("the release is skipped in another function, %s", skip.Body.Name())
		case skip.State&deferred != 0, n == r.Call:
			return engine.Withhold("the body of the loop has to become a function, or release it at its end")
		case r.isInUseAfter(n):
			return engine.Withhold("the %s may still be in use after %s", r.Kind.Noun, skip)
		case !r.isNamedAt(n):
			return engine.Withhold("%s may have another value at %s", r.holder.Name(), skip)
		case r.canFollow(n, r.releasesForGood):
			return engine.Withhold("on some paths through %s, it would be released twice", skip)
		case skip.EndsTurn() && !query.DeclaredIn(r.holder, r.Body.Function.Target(r.Body.CursorOf(skip.Branch))):
			return engine.Withhold("%s can still be used after %s", r.holder.Name(), skip)
		case r.mayBeNil() || (r.err != nil && !r.existsAt(n)):
			text = fmt.Sprintf("if %s != nil {\n%s\n}", r.holder.Name(), release)
		}
		if !slices.Contains(done, n) {
			done = append(done, n)
			w.Before(n, text)
		}
	}
	return w.Done("call %s before each statement that skipped it", release)
}

// existsAt reports whether no path leads to a statement from a call that has failed.
func (r *Resource) existsAt(stmt ast.Node) bool {
	return !slices.ContainsFunc(r.Body.Walk(paths.Walk{From: r.Call, Visit: r.step, Assume: func(cond ast.Expr, state paths.State) paths.Truth {
		if operand, ifNil := paths.NilTest(cond); operand != nil && state&errorReused == 0 && r.variable(operand) == r.err {
			return paths.TruthOf(ifNil == paths.False)
		}
		return paths.Either
	}}), func(e paths.Exit) bool { return e.Node() == stmt })
}
