package system

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This is unbuffered-io's rewrite of writes.

// regularFileCode turns the buffer off unless the path is that of a regular file. A bufio.Writer passes on at
// once whatever does not fit, so with room for one byte, each write stays whole.
const regularFileCode = `
if %[4]s, err := %[3]s.Stat(); err != %[5]s || !%[4]s.Mode().IsRegular() {
%[1]s = %[2]sNewWriterSize(%[3]s, 1) // a buffer would tear the lines on a pipe that others write to
}`

// bufferWrites flushes after the loop, and by a defer if the loop can be left in another way.
// That defer comes later than any that closes the file, and so runs first.
func bufferWrites(r *engine.Rewriter, name string, loop query.Cursor, all []transfer) error {
	if !r.FallsThrough(loop) {
		return engine.Withhold("the loop has no end at which to flush")
	}
	outer, writer := query.WithLabels(loop).Node(), r.Local("bw", "writer", "buffered")
	flush, checks, err := flushLike(r, all, loop, writer)
	if err != nil {
		return err
	}
	returns := slices.ContainsFunc(query.Own[*ast.ReturnStmt](loop), func(c query.Cursor) bool {
		return !slices.ContainsFunc(checks, func(check *ast.IfStmt) bool { return query.Inside(c.Node(), check) })
	})
	// What follows a failed write is the same with a buffer, so only the rest of the loop matters.
	between := codeAround(r.Function, loop.Node(), all)
	for _, check := range checks {
		between[0] = between[0].Except(check.Body)
	}
	if len(checks) > 0 && (returns || changesState(between)) {
		return engine.Withhold("a buffer reports a failed write later, when the loop may have returned or changed something else")
	}
	for _, check := range checks {
		// The error's own variable is set on every turn, and the flush gets one of its own.
		failure := r.Variable(check.Cond.(*ast.BinaryExpr).X)
		if err := between[0].Except(failure.Def.Node()).Preserves(r.CodeOf(check.Body).Reads()); err != nil {
			return engine.Withhold("a buffer reports a failed write later, and what is returned then depends on how far the loop got: %v", err)
		}
	}
	bufio, stream := r.Pkg("bufio", outer.Pos()), name
	if all[0].stream == nil {
		stream = r.Pkg("os", outer.Pos()) + "Stdout"
	}
	setup := writer + " := " + bufio + "NewWriter(" + stream + ")"
	if isStandardStream(r.Function, all[0]) {
		r.OnlyOnRequest("%s gets its data in blocks of 4 KB, so on a pipe or a terminal that others write to as well, lines can be torn", name)
	} else {
		setup += fmt.Sprintf(regularFileCode, writer, bufio, stream, r.Local("info", "fileInfo"), r.Builtin("nil", outer.Pos()))
		r.Warn("%s gets its data in blocks of 4 KB, so a process that follows it sees lines later", name)
	}
	if returns || slices.ContainsFunc(between, func(code effects.Code) bool { return code.Lacks(effects.Panics) != nil }) {
		if len(query.LoopsAround(loop)) > 0 {
			return engine.Withhold("a return or a panic in the loop needs a deferred flush, and that would be in a loop itself")
		}
		setup += "\ndefer " + writer + ".Flush() // if the loop returns or panics"
	}
	r.Before(outer, setup)
	for _, t := range all {
		if t.stream != nil {
			r.Replace(t.stream, writer)
			continue
		}
		call := t.call()
		sel, ok := call.Fun.(*ast.SelectorExpr)
		if !ok || (len(call.Args) == 1 && query.Is[*types.Tuple](r.TypeOf(call.Args[0]))) {
			return engine.Withhold("the print call cannot be given a writer")
		}
		r.Splice(sel.Sel.Pos(), call.Lparen+1, "F"+query.LowerFirst(sel.Sel.Name)+"("+writer+", ")
	}
	r.After(outer, flush)
	return r.Done("write to %s through a bufio.Writer", name)
}

// changesState reports whether a loop, or one of the helpers that follow it in the list, does anything that lasts beyond a return.
func changesState(codes []effects.Code) bool {
	return codes[0].ChangesOnlyLocals() != nil ||
		slices.ContainsFunc(codes[1:], func(helper effects.Code) bool { return helper.ChangesNoMemory() != nil })
}

// flushLike returns a Flush that treats an error as the writes do, and their checks.
// They must all ignore it, or all return it in the same way.
func flushLike(r *engine.Rewriter, all []transfer, loop query.Cursor, writer string) (flush string, checks []*ast.IfStmt, err error) {
	for _, t := range all {
		this := writer + ".Flush()"
		if t.via == nil && !t.ignored() { // a helper that takes a buffer ignores its errors
			check := errorReturn(r.Function, t, loop)
			if check == nil {
				return "", nil, engine.Withhold("the loop uses what %s returns, and a buffer reports errors later", types.ExprString(t.call().Fun))
			}
			assign := t.Parent().Node().(*ast.AssignStmt)
			this, checks = "if "+r.Text(assign.Lhs[len(assign.Lhs)-1])+" := "+this+"; "+r.Text(check.Cond)+" "+r.Text(check.Body), append(checks, check)
		}
		if flush != "" && flush != this {
			return "", nil, engine.Withhold("the writes treat errors in different ways, and one Flush cannot stand for all")
		}
		flush = this
	}
	return flush, checks, nil
}

// errorReturn returns the if of `_, err := write; if err != nil { return ... }`, provided that the return
// names nothing else that the loop declares.
func errorReturn(f *query.Function, t transfer, loop query.Cursor) *ast.IfStmt {
	assign, ok := t.Parent().Node().(*ast.AssignStmt)
	if !ok || assign.Tok != token.DEFINE || len(assign.Rhs) != 1 ||
		(len(assign.Lhs) == 2 && types.ExprString(assign.Lhs[0]) != "_") {
		return nil
	}
	at, failure := t.Parent().Parent(), assign.Lhs[len(assign.Lhs)-1]
	if query.InList(t.Parent()) {
		at, ok = t.Parent().NextSibling()
		if !ok {
			return nil
		}
	}
	check, ok := at.Node().(*ast.IfStmt)
	if !ok || (check.Init != nil && check.Init != assign) || check.Else != nil || len(check.Body.List) != 1 ||
		f.Text(check.Cond) != f.Text(failure)+" != nil" {
		return nil
	}
	ret, ok := check.Body.List[0].(*ast.ReturnStmt)
	if !ok || len(ret.Results) == 0 || query.Has(ret, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && !f.Same(id, failure) && f.Info.Uses[id] != nil && query.DeclaredIn(f.Info.Uses[id], loop.Node())
	}) {
		return nil
	}
	return check
}
