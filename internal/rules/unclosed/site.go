package unclosed

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// Site words the resource's skips, of which it must have one, and has the rewrite that releases it.
func (r *Resource) Site() *engine.Site {
	const most = 3
	skips := r.Skips()
	s := &engine.Site{Nodes: []ast.Node{r.Call}, Rewrite: r.rewrite}
	notReleased := r.Name() + " is not " + r.participle()
	switch first := skips[0]; {
	case r.holder == nil:
		s.Message, s.Advice = notReleased+": it is thrown away", "keep it in a variable, and defer its release"
		if r.Kind == Context && r.assign != nil && r.contextOutlivesCall() {
			s.Advice = "hand it on together with the context, and call it when the work is done"
		} else if r.Kind == Rows || r.Kind == row {
			s.Advice += "; for a statement that returns no rows, use Exec"
		}
	case first.Return == nil && first.State&deferred != 0:
		s.Message = notReleased + " until the function returns, because its release is deferred inside a loop"
		s.Advice = "move the body of the loop into a function, so that the defer runs on each turn"
	case !r.isReleasedBy(r.Body, r.Body.Block) && !r.outlivesCall() && len(r.inHelper) == 0 && r.Kind != Rows:
		s.Message, s.Advice = fmt.Sprintf("%s is never %s: %s leaves it behind", r.Name(), r.participle(), first), r.advice()
	default:
		s.Message, s.Advice = fmt.Sprintf("%s on the path through %s", notReleased, first), r.advice()
	}
	var others []string
	for _, skip := range skips[1:min(len(skips), most+1)] {
		if text := skip.String(); text != skips[0].String() && (skip.Branch == nil || skip.Branch != skips[0].Branch) && !slices.Contains(others, text) {
			others = append(others, text)
		}
	}
	if len(others) > 0 {
		s.Facts = append(s.Facts, "The release is also skipped by "+unit.List(others)+".")
	}
	s.Facts = append(s.Facts, fmt.Sprintf("Each %s that is left open keeps %s.", r.Kind.Noun, r.Kind.Keeps))
	return s
}

func (r *Resource) participle() string {
	switch r.Kind {
	case Context:
		return "called"
	case Tx:
		return "committed or rolled back"
	case ticker:
		return "stopped"
	case row:
		return "scanned"
	}
	return "closed"
}

func (r *Resource) advice() string {
	release := r.release(r.holder.Name(), r.holder.Type())
	switch {
	case release == "":
		return "release it on that path too"
	case r.Skips()[0].Body.Decl != r.Body.Decl:
		return "release it at the top of " + r.Skips()[0].Body.Name() + ", with a defer"
	case r.isInLoop() || r.outlivesCall():
		return fmt.Sprintf("call %s on that path too", release)
	case r.err == nil:
		return fmt.Sprintf("put `defer %s` on the next line", release)
	}
	if r.assign != nil && r.checked() == nil {
		return fmt.Sprintf("check %s by itself first, and put `defer %s` right after that", r.err.Name(), release)
	}
	return fmt.Sprintf("put `defer %s` right after the check of %s", release, r.err.Name())
}

// release spells the call that releases a variable, or returns "" if that needs an argument.
func (r *Resource) release(name string, t types.Type) string {
	if signature, ok := t.Underlying().(*types.Signature); ok {
		if signature.Params().Len() == 1 { // a cause of nil means context.Canceled
			return name + "(nil)"
		}
		return name + "()"
	}
	if r.Kind.Field != "" && kindOf(t) != nil {
		return name + "." + r.Kind.Field + ".Close()"
	}
	for _, method := range append(slices.Clone(r.Kind.Methods), "Close") {
		if obj, _, _ := types.LookupFieldOrMethod(t, true, nil, method); query.Is[*types.Func](obj) {
			if obj.(*types.Func).Signature().Params().Len() > 0 {
				return ""
			}
			return name + "." + method + "()"
		}
	}
	return ""
}

func (r *Resource) isInLoop() bool { return len(query.LoopsAround(r.Body.CursorOf(r.Call))) > 0 }

// outlivesCall reports whether the function may return, store or send the resource, or start a goroutine with it.
func (r *Resource) outlivesCall() bool {
	return query.Has(r.Body.Block, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			return r.mentionedIn(n)
		case *ast.ReturnStmt:
			return slices.ContainsFunc(n.Results, r.carries) || r.isResult()
		case *ast.SendStmt, *ast.AssignStmt:
			return r.isHandedOn(n)
		}
		return false
	})
}

// contextOutlivesCall reports whether the context that comes with a cancel function may still be in use after the call.
func (r *Resource) contextOutlivesCall() bool {
	if r.Kind != Context {
		return false
	}
	v := r.variable(r.assign.Lhs[0])
	if v == nil || r.index == 0 {
		return true
	}
	ctx := &Resource{Kind: Context, Body: r.Body, analysis: r.analysis}
	ctx.hold(v)
	return query.Has(r.Body.Block, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			return ctx.mentionedIn(n)
		case *ast.ReturnStmt:
			return slices.ContainsFunc(n.Results, func(e ast.Expr) bool { return ctx.mentionedIn(e) && !r.isPlainResult(e) })
		case *ast.SendStmt:
			return ctx.carries(n.Value)
		case *ast.AssignStmt:
			return slices.ContainsFunc(n.Rhs, ctx.carries)
		}
		return false
	})
}

// isPlainResult reports whether a value is of a type that cannot hold a context or depend on one.
func (r *Resource) isPlainResult(e ast.Expr) bool {
	isPlain := func(t types.Type) bool {
		return query.Is[*types.Basic](t.Underlying()) || paths.IsError(t) || query.IsBytes(t)
	}
	if tuple, ok := r.Body.TypeOf(e).(*types.Tuple); ok {
		return !slices.ContainsFunc(slices.Collect(tuple.Variables()), func(v *types.Var) bool { return !isPlain(v.Type()) })
	}
	return isPlain(r.Body.TypeOf(e))
}

func (r *Resource) rewrite(w *engine.Rewriter) error {
	if r.assign == nil {
		return engine.Withhold("the result is not kept in a variable; a statement that returns no rows needs Exec")
	}
	if r.contextOutlivesCall() {
		return engine.Withhold("the context may be in use after this function returns, and cancelling it would stop that work")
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
	if after := r.checked(); after != nil && !r.isInLoop() && !r.outlivesCall() {
		r.removeLaterDefer(w, after, release)
		w.After(after, "defer "+release)
		return w.Done("defer %s", release)
	}
	if r.holder == nil {
		return engine.Withhold("the error is not checked in the next statement, so there is no safe place for a defer")
	}
	return r.releaseAtSkips(w, release)
}

// checked returns the statement after which the resource is sure to exist, or nil.
func (r *Resource) checked() ast.Node {
	stmt := r.Body.CursorOf(r.assign)
	if !query.InList(stmt) {
		return nil
	}
	if r.ignoresError() {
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

// ignoresError reports whether the call can fail without the function knowing, so that the value may be nil.
func (r *Resource) ignoresError() bool {
	results, ok := r.Body.TypeOf(r.Call).(*types.Tuple)
	return ok && r.err == nil && paths.IsError(results.At(results.Len()-1).Type())
}

func (r *Resource) removeLaterDefer(w *engine.Rewriter, after ast.Node, release string) {
	// With another value in the variable, the later defer would be that value's.
	if r.holder == nil || slices.ContainsFunc(r.Body.Variable(r.assign.Lhs[r.index]).UsesBetween(after.End(), r.Body.Block.End()), query.IsWrite) {
		return
	}
	for _, d := range paths.Each[*ast.DeferStmt](r.Body.Block) {
		if d.Pos() > after.End() && types.ExprString(d.Call) == release && !w.CommentIn(after.End(), d.End()+1) {
			w.Remove(d, d)
		}
	}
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
		case r.mentionedIn(n):
			return engine.Withhold("%s still uses it", skip)
		case skip.EndsTurn() && !query.DeclaredIn(r.holder, r.Body.Function.Target(r.Body.CursorOf(skip.Branch))):
			return engine.Withhold("%s can still be used after %s", r.holder.Name(), skip)
		case r.ignoresError() || (r.err != nil && !r.existsAt(n)):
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
