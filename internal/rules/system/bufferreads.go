package system

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This is unbuffered-io's rewrite of reads.

// bufferReads reads through a buffer in scope, which is a loop or the call of a helper that has one.
func bufferReads(r *engine.Rewriter, name string, scope query.Cursor, all []transfer) error {
	for _, t := range all {
		if t.via == nil {
			if err := readsExactly(r.Function, t); err != nil {
				return err
			}
		}
	}
	widenParameters(r, all)
	if outer := query.WithLabels(scope).Node(); query.Is[*ast.CallExpr](outer) {
		r.Replace(all[0].stream, r.Pkg("bufio", outer.Pos()), "NewReader(", all[0].stream, ")")
	} else {
		reader := r.Local("br", "reader", "buffered")
		r.Before(outer, reader+" := "+r.Pkg("bufio", outer.Pos())+"NewReader("+name+")")
		for _, t := range all {
			r.Replace(t.stream, reader)
		}
	}
	if !readsToEnd(r.Function, scope, all) {
		r.OnlyOnRequest("%s is read up to 4 KB ahead, which matters if it is a pipe or a device that others read too", name)
	}
	return r.Done("read %s through a bufio.Reader", name)
}

// readsExactly checks that a read gets the same bytes from a buffer, which hands out only what it holds.
func readsExactly(f *query.Function, t transfer) error {
	call := t.call()
	if f.CallTo(call, "io.ReadFull", "encoding/binary.Read") != nil ||
		(f.CallTo(call, "(*os.File).Read", "(io.Reader).Read") != nil && isOneByte(f, call.Args[0])) {
		return nil
	}
	return engine.Withhold("through a buffer, %s could take in another number of bytes", types.ExprString(call.Fun))
}

// isOneByte reports whether a slice is sure to have that length.
func isOneByte(f *query.Function, e ast.Expr) bool {
	switch e := f.OriginOf(e).(type) {
	case *ast.SliceExpr:
		if e.Low != nil {
			low, known := f.PortableInt(e.Low)
			if !known || low != 0 {
				return false
			}
		}
		if e.High != nil {
			high, _ := f.PortableInt(e.High)
			return high == 1
		}
		array := query.ArrayOf(f.TypeOf(e.X))
		return (array != nil && array.Len() == 1) || isOneByte(f, e.X)
	case *ast.CompositeLit:
		return len(e.Elts) == 1 && !query.Is[*ast.KeyValueExpr](e.Elts[0])
	case *ast.CallExpr:
		if f.Callee(e) == "make" {
			length, _ := f.PortableInt(e.Args[1])
			return length == 1
		}
	}
	return false
}

// readsToEnd reports whether scope is left only when its one read has failed, so that nothing stays behind in a buffer.
func readsToEnd(f *query.Function, scope query.Cursor, all []transfer) bool {
	if len(all) != 1 {
		return false
	}
	read := all[0]
	if scope == read.Cursor {
		if read.via == nil {
			return false
		}
		inner := read.via.transfers[0].Cursor
		if loops := query.LoopsAround(inner); len(loops) > 0 {
			inner = loops[len(loops)-1]
		}
		return readsToEnd(read.via.Function, inner, read.via.transfers)
	}
	loop, ok := scope.Node().(*ast.ForStmt)
	failure := failureOf(f, read)
	if !ok || query.HasGoto(scope) {
		return false
	}
	// The loop's own condition may be that the read succeeds.
	if test, ok := loop.Cond.(*ast.BinaryExpr); loop.Cond != nil &&
		(!ok || test.Op != token.EQL || test.X != read.Node() || read.via != nil) {
		return false
	}
	return !slices.ContainsFunc(query.Own[ast.Node](scope), func(c query.Cursor) bool {
		branch, _ := c.Node().(*ast.BranchStmt)
		leaves := query.Is[*ast.ReturnStmt](c.Node()) || f.CallTo(c.Node(), "panic") != nil ||
			(query.Is[*ast.CallExpr](c.Node()) && f.CodeOf(c.Node()).LacksSeen(effects.Exits) != nil) ||
			(branch != nil && branch.Tok == token.BREAK && f.Target(c) == loop)
		return leaves && (failure == nil || !onlyAfter(failure, c))
	})
}

// failureOf returns the variable that holds a read's error and nothing else, or nil.
func failureOf(f *query.Function, read transfer) *query.Variable {
	assign, ok := read.Parent().Node().(*ast.AssignStmt)
	if !ok || len(assign.Rhs) != 1 || (read.via != nil && !read.via.returnsOnlyFailure()) {
		return nil
	}
	v := f.Variable(assign.Lhs[len(assign.Lhs)-1])
	if v == nil || !f.Private(v) || (!query.Inside(v.Def.Node(), assign) && !v.StartsZero()) ||
		slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
			return query.IsWrite(use) && !query.Inside(use.Node(), assign)
		}) {
		return nil
	}
	return v
}

// returnsOnlyFailure reports whether the helper's error is that of its one read, or nil.
func (h *handover) returnsOnlyFailure() bool {
	failure := failureOf(h.Function, h.transfers[0])
	return len(h.transfers) == 1 && failure != nil &&
		!slices.ContainsFunc(query.Own[*ast.ReturnStmt](h.Cursor), func(c query.Cursor) bool {
			results := c.Node().(*ast.ReturnStmt).Results
			return len(results) == 0 || (h.Root(results[len(results)-1]) != failure.Var && !h.Info.Types[results[len(results)-1]].IsNil())
		})
}

// onlyAfter reports whether c is in a branch that needs the error to be set.
func onlyAfter(failure *query.Variable, c query.Cursor) bool {
	name := failure.Name()
	for branch := range c.Enclosing((*ast.IfStmt)(nil)) {
		test := branch.Node().(*ast.IfStmt)
		if query.Inside(c.Node(), test.Body) && failure.ReadBy(test.Cond) &&
			slices.Contains([]string{name + " != nil", name + " == io.EOF", "errors.Is(" + name + ", io.EOF)"}, types.ExprString(test.Cond)) {
			return true
		}
	}
	return false
}
