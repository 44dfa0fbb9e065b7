package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/analysis/effects"
)

// This is unbuffered-io's rewrite of reads.

// bufferReads reads through a buffer in scope, which is a loop or the call of a helper that has one.
func (r *rewriter) bufferReads(name string, scope cursor, all []transfer) error {
	for _, t := range all {
		if t.via == nil {
			if err := r.readsExactly(t); err != nil {
				return err
			}
		}
	}
	r.widenParameters(all)
	if outer := withLabels(scope).Node(); is[*ast.CallExpr](outer) {
		r.replace(all[0].stream, r.pkg("bufio", outer.Pos()), "NewReader(", all[0].stream, ")")
	} else {
		reader := r.local("br", "reader", "buffered")
		r.before(outer, reader+" := "+r.pkg("bufio", outer.Pos())+"NewReader("+name+")")
		for _, t := range all {
			r.replace(t.stream, reader)
		}
	}
	if !r.readsToEnd(scope, all) {
		r.onlyOnRequest("%s is read up to 4 KB ahead, which matters if it is a pipe or a device that others read too", name)
	}
	return r.done("read %s through a bufio.Reader", name)
}

// readsExactly checks that a read gets the same bytes from a buffer, which hands out only what it holds.
func (f *function) readsExactly(t transfer) error {
	call := t.call()
	if f.callTo(call, "io.ReadFull", "encoding/binary.Read") != nil || (f.callTo(call, "(*os.File).Read", "(io.Reader).Read") != nil && f.isOneByte(call.Args[0])) {
		return nil
	}
	return withhold("through a buffer, %s could take in another number of bytes", types.ExprString(call.Fun))
}

// isOneByte reports whether a slice is sure to have that length.
func (f *function) isOneByte(e ast.Expr) bool {
	switch e := f.originOf(e).(type) {
	case *ast.SliceExpr:
		if e.Low != nil {
			low, known := f.constInt(e.Low)
			if !known || low != 0 {
				return false
			}
		}
		if e.High != nil {
			high, _ := f.constInt(e.High)
			return high == 1
		}
		array := arrayOf(f.typeOf(e.X))
		return (array != nil && array.Len() == 1) || f.isOneByte(e.X)
	case *ast.CompositeLit:
		return len(e.Elts) == 1 && !is[*ast.KeyValueExpr](e.Elts[0])
	case *ast.CallExpr:
		if f.callee(e) == "make" {
			length, _ := f.constInt(e.Args[1])
			return length == 1
		}
	}
	return false
}

// readsToEnd reports whether scope is left only when its one read has failed, so that nothing stays behind in a buffer.
func (f *function) readsToEnd(scope cursor, all []transfer) bool {
	if len(all) != 1 {
		return false
	}
	read := all[0]
	if scope == read.cursor {
		if read.via == nil {
			return false
		}
		inner := read.via.transfers[0].cursor
		if loops := loopsAround(inner); len(loops) > 0 {
			inner = loops[len(loops)-1]
		}
		return read.via.readsToEnd(inner, read.via.transfers)
	}
	loop, ok := scope.Node().(*ast.ForStmt)
	failure := f.failureOf(read)
	if !ok || hasGoto(scope) {
		return false
	}
	// The loop's own condition may be that the read succeeds.
	if test, ok := loop.Cond.(*ast.BinaryExpr); loop.Cond != nil && (!ok || test.Op != token.EQL || test.X != read.Node() || read.via != nil) {
		return false
	}
	return !slices.ContainsFunc(own[ast.Node](scope), func(c cursor) bool {
		branch, _ := c.Node().(*ast.BranchStmt)
		leaves := is[*ast.ReturnStmt](c.Node()) || f.callTo(c.Node(), "panic") != nil ||
			(is[*ast.CallExpr](c.Node()) && f.codeOf(c.Node()).LacksSeen(effects.Exits) != nil) ||
			(branch != nil && branch.Tok == token.BREAK && f.target(c) == loop)
		return leaves && (failure == nil || !f.onlyAfter(failure, c))
	})
}

// failureOf returns the variable that holds a read's error and nothing else, or nil.
func (f *function) failureOf(read transfer) *variable {
	assign, ok := read.Parent().Node().(*ast.AssignStmt)
	if !ok || len(assign.Rhs) != 1 || (read.via != nil && !read.via.returnsOnlyFailure()) {
		return nil
	}
	v := f.variable(assign.Lhs[len(assign.Lhs)-1])
	if v == nil || !f.private(v) || (!inside(v.def.Node(), assign) && !v.startsZero()) ||
		slices.ContainsFunc(v.uses, func(use cursor) bool { return isWrite(use) && !inside(use.Node(), assign) }) {
		return nil
	}
	return v
}

// returnsOnlyFailure reports whether the helper's error is that of its one read, or nil.
func (h *handover) returnsOnlyFailure() bool {
	failure := h.failureOf(h.transfers[0])
	return len(h.transfers) == 1 && failure != nil && !slices.ContainsFunc(own[*ast.ReturnStmt](h.Cursor), func(c cursor) bool {
		results := c.Node().(*ast.ReturnStmt).Results
		return len(results) == 0 || (h.root(results[len(results)-1]) != failure.Var && !h.info.Types[results[len(results)-1]].IsNil())
	})
}

// onlyAfter reports whether c is in a branch that needs the error to be set.
func (f *function) onlyAfter(failure *variable, c cursor) bool {
	name := failure.Name()
	for branch := range c.Enclosing((*ast.IfStmt)(nil)) {
		test := branch.Node().(*ast.IfStmt)
		if inside(c.Node(), test.Body) && failure.readBy(test.Cond) &&
			slices.Contains([]string{name + " != nil", name + " == io.EOF", "errors.Is(" + name + ", io.EOF)"}, types.ExprString(test.Cond)) {
			return true
		}
	}
	return false
}
