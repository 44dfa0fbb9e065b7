package spin

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// poll is a way in which a loop looks whether it can go on. Of several in one loop, the greatest words the finding.
type poll int

const (
	none poll = iota
	readsFlag
	readsClock
	readsFile
	readsLength
	readsAtomic
	triesLock
	selectsDefault
	yields
	naps
	retries
	receivesClosed
)

// longestNap is the longest pause that does not count as waiting.
const longestNap = time.Millisecond

var pollsByCallee = map[string]poll{
	"runtime.Gosched": yields, "(*sync.Mutex).TryLock": triesLock, "(*sync.RWMutex).TryLock": triesLock, "(*sync.RWMutex).TryRLock": triesLock,
	"(*golang.org/x/sync/semaphore.Weighted).TryAcquire": triesLock, "(*golang.org/x/time/rate.Limiter).Allow": readsClock,
	"(*sync.Mutex).Lock": readsFlag, "(*sync.RWMutex).Lock": readsFlag, "(*sync.RWMutex).RLock": readsFlag, "(sync.Locker).Lock": readsFlag,
	"(*sync.Map).Load": readsFlag, "(context.Context).Err": readsFlag, "time.Now": readsClock, "time.Since": readsClock, "time.Until": readsClock,
	"os.Stat": readsFile, "os.Lstat": readsFile,
}

// neutral are the starts of the calls that neither work nor poll.
var neutral = []string{
	"len", "cap", "min", "max", "(*sync.Mutex).Unlock", "(*sync.RWMutex).Unlock", "(*sync.RWMutex).RUnlock", "(sync.Locker).Unlock", "(context.Context).Done",
	"(time.Time).Before", "(time.Time).After", "(time.Time).Sub", "(time.Time).Add", "(time.Time).Unix", "errors.Is", "errors.New", "os.IsNotExist",
	"(*container/list.List).Len", "(*container/list.List).Front", "(*bytes.Buffer).Len",
}

// turn judges the nodes of one loop, or of one function that a loop calls.
type turn struct {
	*Finder
	body  *paths.Body
	scope ast.Node // the loop, or the function
	depth int
	// retried is the call that is taken to fail, and err its error.
	retried *ast.CallExpr
	err     *types.Var
	// closed is the case of a select whose channel is taken to be closed.
	closed *ast.CommClause
}

// verdict is what a node does, if that is no work.
type verdict struct {
	poll poll
	at   ast.Node // that polls, in the loop's own function
	nap  time.Duration
	// lines are those of helpers that it runs.
	lines []line
}

func (v *verdict) add(other verdict) {
	if other.poll > v.poll {
		v.poll, v.at = other.poll, other.at
	}
	v.nap, v.lines = max(v.nap, other.nap), append(v.lines, other.lines...)
}

// judge reports whether a node of the graph does no work, and does not wait.
func (t *turn) judge(n ast.Node) (v verdict, idle bool) {
	if clause := t.clauseOf(n); clause != nil {
		return t.judgeCase(clause), true
	}
	switch n := n.(type) {
	case *ast.GoStmt, *ast.SendStmt:
		return v, false
	case *ast.IncDecStmt:
		return v, t.isCounter(n.X)
	case *ast.AssignStmt:
		if !t.assignsNothingNew(n) {
			return v, false
		}
	}
	if slices.ContainsFunc(paths.Each[*ast.UnaryExpr](n), func(e *ast.UnaryExpr) bool { return query.IsReceive(e) }) {
		return v, t.closed != nil && query.Inside(n, t.closed.Comm)
	}
	for _, call := range paths.Each[*ast.CallExpr](n) {
		more, idle := t.judgeCall(call)
		if !idle {
			return v, false
		}
		v.add(more)
	}
	return v, true
}

func (t *turn) clauseOf(n ast.Node) *ast.CommClause {
	// The graph ends a function with a return that is not in the source.
	if query.Is[*ast.ReturnStmt](n) {
		return nil
	}
	clause, _ := t.body.CursorOf(n).Parent().Node().(*ast.CommClause)
	if clause != nil && clause.Comm == n {
		return clause
	}
	return nil
}

func (t *turn) judgeCase(clause *ast.CommClause) verdict {
	choice := selectOf(t.body, clause)
	v := verdict{lines: []line{lineOf(t.body, choice)}}
	switch nap, isNap := t.napOf(clause); {
	case clause == t.closed:
		v.poll, v.at = receivesClosed, clause.Comm
	case isNap:
		v.poll, v.at, v.nap = naps, clause.Comm, nap
	case hasDefault(choice):
		v.poll, v.at = selectsDefault, choice
	}
	return v
}

// napOf returns the time of a case that waits for time.After, if that is too short to count as waiting.
func (t *turn) napOf(n ast.Node) (time.Duration, bool) {
	if clause, ok := n.(*ast.CommClause); ok && clause.Comm != nil {
		n = clause.Comm
	} else if ok {
		return 0, false
	}
	for _, call := range paths.Each[*ast.CallExpr](n) {
		if t.body.CallTo(call, "time.Sleep", "time.After") == nil {
			continue
		}
		arg := call.Args[0]
		if initial := t.body.InitialValue(arg); initial != nil {
			arg = initial
		}
		d, isConst := t.body.ConstInt(arg)
		return time.Duration(d), isConst && time.Duration(d) <= longestNap
	}
	return 0, false
}

// isCounter reports whether a variable only counts the turns. It does not if it ends the loop, or picks an element.
func (t *turn) isCounter(e ast.Expr) bool {
	v := t.body.NamedBy(e)
	if loop, ok := t.scope.(*ast.ForStmt); v == nil || (ok && loop.Cond != nil && query.Mentions(loop.Cond, v.Name())) {
		return false
	}
	return !query.Has(t.scope, func(n ast.Node) bool {
		index, ok := n.(*ast.IndexExpr)
		return ok && query.Mentions(index.Index, v.Name())
	})
}

// assignsNothingNew reports whether an assignment leaves the next turn as this one was: it sets variables of
// the turn's own, or sets an outer one to what a call has returned.
func (t *turn) assignsNothingNew(assign *ast.AssignStmt) bool {
	return !slices.ContainsFunc(assign.Lhs, func(target ast.Expr) bool {
		name, isName := target.(*ast.Ident)
		if !isName || (assign.Tok == token.ASSIGN && query.Is[*types.Chan](t.body.TypeOf(name).Underlying())) {
			return true
		}
		inside := t.scope
		if loop, ok := inside.(*ast.ForStmt); ok {
			inside = loop.Body
		}
		if v := t.body.NamedBy(name); v == nil || name.Name == "_" || query.DeclaredIn(v, inside) {
			return false
		}
		return assign.Tok != token.ASSIGN || slices.ContainsFunc(assign.Rhs, func(e ast.Expr) bool { return query.Mentions(e, name.Name) })
	})
}

func (t *turn) judgeCall(call *ast.CallExpr) (v verdict, idle bool) {
	b, callee := t.body, t.body.Callee(call)
	v.at = call
	switch name := query.LastName(callee); {
	case call == t.retried:
		v.poll = retries
	case callee == "time.Sleep":
		v.poll = naps
		if v.nap, idle = t.napOf(call); !idle {
			return v, false
		}
	case callee == "len" && query.Is[*types.Chan](b.TypeOf(call.Args[0]).Underlying()):
		v.poll = readsLength
	case pollsByCallee[callee] != none:
		v.poll = pollsByCallee[callee]
	case strings.Contains(callee, "/atomic.") && strings.HasPrefix(name, "Load"):
		v.poll = readsAtomic
	case strings.Contains(callee, "/atomic.") && (strings.HasPrefix(name, "CompareAndSwap") || strings.HasPrefix(name, "Swap")):
		// A swap from a value that was just read is an update, which fails only if another has succeeded.
		v.poll = readsAtomic
		return v, b.IsConst(call.Args[len(call.Args)-1])
	case b.Conversion(call) != nil, query.StartsWithAny(callee, neutral...):
	case (t.retried != nil || t.closed != nil) && query.StartsWithAny(callee, "log.", "(*log.", "log/slog.", "(*log/slog.", "fmt.Print", "fmt.Fprint", "(error).Error"):
		// To log the same thing on every turn is no progress.
	default:
		return t.judgeHelper(call)
	}
	return v, true
}

// judgeHelper looks for a path through one of the user's functions that does no work.
func (t *turn) judgeHelper(call *ast.CallExpr) (verdict, bool) {
	const deepest = 3
	helper := t.body.Target(call.Fun)
	if helper == nil || t.depth == deepest {
		return verdict{}, false
	}
	v, done := t.helpers[helper]
	if !done {
		t.helpers[helper] = nil
		v = (&turn{Finder: t.Finder, body: helper, scope: helper.At.Node(), depth: t.depth + 1}).throughFunction()
		t.helpers[helper] = v
	}
	// A call whose result is not looked at is made for what it does, unless that is to yield.
	if v == nil || (query.Is[*ast.ExprStmt](t.body.CursorOf(call).Parent().Node()) && v.poll < selectsDefault) {
		return verdict{}, false
	}
	return verdict{poll: v.poll, at: call, nap: v.nap, lines: v.lines}, true
}

// assume follows the paths of a call that has failed, and of a receive that has found its channel closed.
func (t *turn) assume(cond ast.Expr) paths.Truth {
	if operand, ifNil := paths.NilTest(cond); operand != nil && (operand == t.retried || (t.err != nil && t.body.NamedBy(operand) == t.err)) {
		return paths.TruthOf(ifNil == paths.False)
	}
	if t.closed == nil {
		return paths.Either
	}
	if assign, ok := t.closed.Comm.(*ast.AssignStmt); ok && len(assign.Lhs) == 2 && t.body.NamedBy(cond) != nil && t.body.NamedBy(cond) == t.body.NamedBy(assign.Lhs[1]) {
		return paths.False
	}
	return paths.Either
}
