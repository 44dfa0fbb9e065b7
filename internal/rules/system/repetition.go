package system

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/toolchain/source"
)

// This file is the part of io-per-item that works from counts. They prove that a statement is repeated, and
// the source only has to say by which loop, so syntax is enough.

// RepeatingLoop returns the innermost loop that can run a line once for each of many items, or nil.
// The line may be in a function literal, since a loop that starts a goroutine for each item repeats it too.
func RepeatingLoop(file *source.File, line int) ast.Stmt {
	var loops []ast.Stmt
	ast.Inspect(file.Syntax, func(n ast.Node) bool {
		if n == nil || !file.Covers(n, line) {
			return false
		}
		if body := loopBody(n); body != nil && file.Line(body.Lbrace) < line {
			loops = append(loops, n.(ast.Stmt))
		}
		return true
	})
	for _, loop := range slices.Backward(loops) {
		if !isRetry(loop) && !leavesAfter(file, loop, line) {
			return loop
		}
	}
	return nil
}

func loopBody(n ast.Node) *ast.BlockStmt {
	switch loop := n.(type) {
	case *ast.ForStmt:
		return loop.Body
	case *ast.RangeStmt:
		return loop.Body
	}
	return nil
}

var retryWords = regexp.MustCompile(`(?i)^(max|num)?(retry|retries|attempt|tries|try$|backoff)`)

// isRetry goes by the names in a loop's header, and by a body that returns as soon as there is no error.
func isRetry(loop ast.Stmt) bool {
	body := loopBody(loop)
	for n := range ast.Preorder(loop) {
		if id, ok := n.(*ast.Ident); ok && id.Pos() < body.Lbrace && retryWords.MatchString(id.Name) {
			return true
		}
	}
	return slices.ContainsFunc(body.List, func(s ast.Stmt) bool {
		test, ok := s.(*ast.IfStmt)
		return ok && types.ExprString(test.Cond) == "err == nil" && endsInExit(test.Body.List)
	})
}

// leavesAfter reports whether a line is in a block that ends its loop, as the body of a search does.
func leavesAfter(file *source.File, loop ast.Stmt, line int) (leaves bool) {
	ast.Inspect(loopBody(loop), func(n ast.Node) bool {
		if _, isFunc := n.(*ast.FuncLit); n == nil || isFunc || loopBody(n) != nil || !file.Covers(n, line) {
			return false
		}
		if block, ok := n.(*ast.BlockStmt); ok && file.Line(block.Lbrace) < line && endsInExit(block.List) {
			leaves = true
		}
		return true
	})
	return leaves
}

func endsInExit(list []ast.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	switch last := list[len(list)-1].(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.BranchStmt:
		return last.Tok == token.BREAK
	}
	return false
}

// IsOverFixedList reports whether a loop is over a list that is written out in its header. It repeats by design.
func IsOverFixedList(loop ast.Stmt) bool {
	ranging, ok := loop.(*ast.RangeStmt)
	if !ok {
		return false
	}
	_, isList := ranging.X.(*ast.CompositeLit)
	return isList
}

// IsOpenEnded reports whether a loop may be one that waits for work: it has no condition, or ranges over
// something with no index, as a loop over a channel does.
func IsOpenEnded(loop ast.Stmt) bool {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		return ranging.Value == nil
	}
	return loop.(*ast.ForStmt).Cond == nil
}

// IsPaced reports whether a loop sleeps or waits for a timer on each turn. It then polls, or keeps to a rate, on purpose.
func IsPaced(loop ast.Stmt) bool {
	for n := range ast.Preorder(loop) {
		if selector, ok := n.(*ast.SelectorExpr); ok && timerWords.MatchString(types.ExprString(selector)) {
			return true
		}
	}
	return false
}

var timerWords = regexp.MustCompile(`^time\.(Sleep|Tick)$|(?i:tick\w*)\.C$`)

// OnlyCounts reports whether a loop just runs its body a number of times, with no item: the body does not use the counter.
func OnlyCounts(loop ast.Stmt) bool {
	var counter ast.Expr
	switch loop := loop.(type) {
	case *ast.RangeStmt:
		if loop.Key == nil {
			return true
		}
		if loop.Value == nil {
			counter = loop.Key
		}
	case *ast.ForStmt:
		if step, ok := loop.Post.(*ast.IncDecStmt); ok {
			counter = step.X
		}
	}
	if counter == nil {
		return false
	}
	for n := range ast.Preorder(loopBody(loop)) {
		if id, ok := n.(*ast.Ident); ok && id.Name == types.ExprString(counter) {
			return false
		}
	}
	return true
}

// Collection returns what a loop goes through, as the source spells it, or "".
func Collection(loop ast.Stmt) string {
	var over ast.Expr
	switch loop := loop.(type) {
	case *ast.RangeStmt:
		over = loop.X
	case *ast.ForStmt:
		switch cond := loop.Cond.(type) {
		case *ast.BinaryExpr: // i < len(items)
			if _, isCall := cond.Y.(*ast.CallExpr); isCall {
				over = cond.Y
			}
		case *ast.CallExpr: // rows.Next()
			if method, ok := cond.Fun.(*ast.SelectorExpr); ok {
				over = method.X
			}
		}
	}
	if call, ok := over.(*ast.CallExpr); ok && len(call.Args) == 1 && types.ExprString(call.Fun) == "len" {
		over = call.Args[0]
	}
	switch over.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		return types.ExprString(over)
	}
	return ""
}

// IsBatched reports whether each call of a statement already carries many items, or reads a page of them.
func IsBatched(s *hook.Statement, counts hook.Counts) bool {
	const fewestInBatch, fewestInPage = 8, 20
	if counts.PerCall(counts.Items) >= fewestInBatch {
		return true
	}
	if !s.IsQuery() {
		return false
	}
	access := sqltext.Describe(s.Text)
	if access.TakesArray || access.Verb == "copy" {
		return true
	}
	continues := access.Skips || slices.ContainsFunc(access.Columns, func(c sqltext.Column) bool { return c.Use == sqltext.Range })
	return access.Limited && continues && counts.PerCall(counts.Rows) >= fewestInPage
}

// BatchAdvice says how to do in one step what a statement does for each of some items, such as "all of ids".
func BatchAdvice(s *hook.Statement, items string) string {
	if !s.IsQuery() {
		return fmt.Sprintf("ask for %s in one request if the other service can take that, or keep its replies if the items recur", items)
	}
	if s.Kind == hook.Batch {
		return fmt.Sprintf("queue the statements for %s in one batch, and send it after the loop", items)
	}
	access := sqltext.Describe(s.Text)
	var keys []string
	for _, c := range access.Columns {
		if c.Use == sqltext.Equal && c.Name != "deleted_at" {
			keys = append(keys, c.Name)
		}
	}
	condition := "IN or a join"
	if len(keys) > 0 {
		condition = keys[0] + " IN (...)"
	}
	tables := ""
	if len(access.Tables) > 0 {
		tables = " on " + unit.List(access.Tables)
	}
	switch {
	case access.Verb == "insert" || access.Verb == "replace":
		return fmt.Sprintf("store %s with an INSERT of many rows, in one transaction", items)
	case access.Verb == "commit" || access.Verb == "begin":
		return fmt.Sprintf("handle %s in one transaction", items)
	case access.Writes():
		return fmt.Sprintf("change %s with one statement%s, with %s or a join to a list of values, or at least in one transaction", items, tables, condition)
	case access.Aggregates && len(keys) > 0:
		return fmt.Sprintf("make one query%s for %s, with %s and GROUP BY %s, and look the results up in a map", tables, items, condition, keys[0])
	}
	return fmt.Sprintf("make one query%s for %s, with %s, and look the rows up in a map; or join it to the query that gave the items", tables, items, condition)
}
