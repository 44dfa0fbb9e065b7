package system

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/rules/query"
)

// This file reads what a function does while it holds a lock.

// lockUse is all that one function does with one mutex.
type lockUse struct {
	*query.Function
	mutex     ast.Expr
	calls     []query.Cursor
	held      []query.Cursor // the nodes that run under the lock
	exclusive bool
	wrapped   bool // the methods are not package sync's own
}

// lockVerb returns a mutex's method in lower case, and "" for any other name.
func lockVerb(name string) string {
	if verb := strings.ToLower(name); slices.Contains([]string{"lock", "unlock", "rlock", "runlock"}, verb) {
		return verb
	}
	return ""
}

// lockCall returns the mutex and the verb, if n locks or unlocks.
func lockCall(f *query.Function, n ast.Node) (mutex ast.Expr, verb string) {
	if call, ok := n.(*ast.CallExpr); ok && len(call.Args) == 0 {
		if sel, ok := call.Fun.(*ast.SelectorExpr); ok && f.Info.Selections[sel] != nil && lockVerb(sel.Sel.Name) != "" {
			return sel.X, lockVerb(sel.Sel.Name)
		}
	}
	return nil, ""
}

func lockUses(f *query.Function) (uses []*lockUse) {
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		mutex, verb := lockCall(f, c.Node())
		if mutex == nil {
			continue
		}
		i := slices.IndexFunc(uses, func(l *lockUse) bool { return types.ExprString(l.mutex) == types.ExprString(mutex) })
		if i < 0 {
			i, uses = len(uses), append(uses, &lockUse{Function: f, mutex: mutex})
		}
		l := uses[i]
		l.calls, l.exclusive = append(l.calls, c), l.exclusive || verb == "lock"
		l.wrapped = l.wrapped || !strings.HasPrefix(f.Callee(c.Node().(*ast.CallExpr)), "(*sync.")
		if !strings.HasSuffix(verb, "unlock") {
			l.noteHeld(c.Parent())
		}
	}
	return uses
}

func (l *lockUse) unlocks(n ast.Node) bool {
	mutex, verb := lockCall(l.Function, n)
	return strings.HasSuffix(verb, "unlock") && types.ExprString(mutex) == types.ExprString(l.mutex)
}

// noteHeld follows the statements after a Lock up to its Unlock. Of a branch that unlocks, only
// what comes before that is held, and so is what follows the branch if it leaves.
func (l *lockUse) noteHeld(lock query.Cursor) {
	for stmt, more := lock.NextSibling(); more && query.InList(lock); stmt, more = stmt.NextSibling() {
		if query.Is[*ast.DeferStmt](stmt.Node()) {
			continue
		}
		var unlock query.Cursor
		stmt.Inspect(nil, func(c query.Cursor) bool {
			if unlock.Valid() || query.Is[*ast.GoStmt](c.Node()) || query.Is[*ast.FuncLit](c.Node()) {
				return false
			}
			if l.unlocks(c.Node()) {
				unlock = c
				return false
			}
			l.held = append(l.held, c)
			return true
		})
		if !unlock.Valid() {
			continue
		}
		last, _ := unlock.Parent().Parent().LastChild()
		if unlock.Parent() == stmt || (!query.Is[*ast.ReturnStmt](last.Node()) && !query.Is[*ast.BranchStmt](last.Node())) {
			return
		}
	}
}

// lines returns where the lock's cost can show. A deferred Unlock runs on the line that returns.
func (l *lockUse) lines() (nodes []ast.Node) {
	for _, c := range l.calls {
		nodes = append(nodes, c.Node())
	}
	for _, c := range l.calls {
		if c.ParentEdgeKind() == edge.DeferStmt_Call {
			nodes = append(nodes, &ast.Ident{NamePos: query.BodyOf(c).Node().End() - 1, Name: "}"})
			for _, ret := range query.Own[*ast.ReturnStmt](query.BodyOf(c)) {
				nodes = append(nodes, ret.Node())
			}
		}
	}
	return nodes
}

// otherHolders returns the package's other functions that lock the same field or variable.
func (l *lockUse) otherHolders() (others []*lockUse) {
	v := l.NamedBy(l.mutex)
	if v == nil {
		return nil
	}
	seen := map[ast.Node]bool{l.Decl: true}
	for _, use := range l.PackageUses(v) {
		for decl := range use.Enclosing((*ast.FuncDecl)(nil)) {
			if fn := l.Package.Func(l.Info.Defs[decl.Node().(*ast.FuncDecl).Name]); fn != nil && !seen[fn.Decl] &&
				!strings.HasSuffix(fn.File.Path, "_test.go") {
				seen[fn.Decl] = true
				others = append(others, slices.DeleteFunc(lockUses(query.NewFunction(fn)), func(o *lockUse) bool {
					return o.NamedBy(o.mutex) != v
				})...)
			}
		}
	}
	return others
}

// heldWork is something slow that is done under a lock.
type heldWork struct {
	rank   int // higher is slower; 0 is nothing slow
	node   ast.Node
	name   string
	advice string // has a %s for the name, and one for the lock
}

const (
	heldLoop = iota + 1
	heldUnknown
	heldComputing
	heldBlocking
)

var (
	blockingUnderLock  = strings.Fields(`os. io. net. net/ database/sql. log. log/slog. bufio.Writer.Flush syscall. os/exec. time.Sleep fmt.Fp fmt.Print`)
	computingUnderLock = strings.Fields(`encoding/json. encoding/xml. encoding/gob. compress/ crypto/ hash. hash/ regexp. sort.S slices.Sort text/template. html/template. fmt.Sp maps.Clone`)
)

func (l *lockUse) slowestWork() (slowest heldWork) {
	for _, c := range l.held {
		if rank := slowness(l.Function, c.Node(), 0); rank > slowest.rank {
			slowest = heldWork{rank: rank, node: c.Node(), name: "a channel operation"}
		}
	}
	slowest.advice = "move %s out of the lock: copy what it needs, release %s, and lock again only to store the result"
	switch n := slowest.node.(type) {
	case *ast.CallExpr:
		slowest.name = types.ExprString(n.Fun)
	case *ast.RangeStmt:
		slowest.name = "a loop over " + types.ExprString(n.X)
	case *ast.ForStmt:
		slowest.name = "a loop"
	}
	switch slowest.rank {
	case heldBlocking:
		slowest.advice = "%s can block: do it after %s is released, or, if the lock is there to order it, hand the work in batches to one goroutine"
	case heldLoop:
		slowest.advice = "shorten %s, with an index or a running total, or let it work on a copy after %s is released"
	}
	return slowest
}

func slowness(f *query.Function, n ast.Node, depth int) int {
	switch n := n.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		return heldLoop
	case *ast.SendStmt, *ast.UnaryExpr:
		if (query.Is[*ast.SendStmt](n) || query.IsReceive(n)) && !neverWaits(f.CursorOf(n)) {
			return heldBlocking
		}
	case *ast.CallExpr:
		return slownessOfCall(f, n, depth)
	}
	return 0
}

// neverWaits reports whether a send or a receive is a case of a select with a default.
func neverWaits(op query.Cursor) bool {
	choice := query.SelectAround(op)
	return choice != nil && slices.ContainsFunc(choice.Body.List, func(s ast.Stmt) bool {
		return s.(*ast.CommClause).Comm == nil
	})
}

func slownessOfCall(f *query.Function, call *ast.CallExpr, depth int) (rank int) {
	callee := typeutil.Callee(f.Info, call)
	if helper := f.Package.Func(callee); helper != nil {
		if depth < query.DeepestHelper {
			for _, c := range query.Own[ast.Node](helper.Cursor) {
				rank = max(rank, slowness(query.NewFunction(helper), c.Node(), depth+1))
			}
		}
		return rank
	}
	name := strings.NewReplacer("(", "", ")", "", "*", "").Replace(f.Callee(call))
	among := func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch {
	case among([]string{"net/url.", "net/netip.", "net/http.Header.", "net.IP", "net.Parse", "os.Getenv", "os.Is"}):
	case among(blockingUnderLock):
		return heldBlocking
	case among(computingUnderLock):
		return heldComputing
	case query.Is[*types.Var](callee) && len(call.Args) > 0: // a callback
		return heldUnknown
	}
	return 0
}

// written returns what is changed under the lock, other than local variables. For an element, it is the container.
func (l *lockUse) written() (targets []ast.Expr) {
	for _, c := range l.held {
		e, ok := c.Node().(ast.Expr)
		if call := l.CallTo(c.Node(), "delete", "clear"); call != nil {
			e = call.Args[0]
		} else if !ok || !query.IsWrite(c) || types.ExprString(e) == "_" {
			continue
		}
		if index, ok := e.(*ast.IndexExpr); ok {
			e = index.X
		}
		if v := l.Variable(e); v != nil && !v.Captured(c) && (e == c.Node() || v.Kind() == types.LocalVar) {
			continue
		}
		if !slices.ContainsFunc(targets, func(t ast.Expr) bool { return l.Same(t, e) }) {
			targets = append(targets, e)
		}
	}
	return targets
}

func (l *lockUse) callsNothing() bool {
	return !slices.ContainsFunc(l.held, func(c query.Cursor) bool { return l.IsCallOrReceive(c.Node()) })
}

// onlyCounts reports whether all that is written is integers that are added to, with no test.
func (l *lockUse) onlyCounts() bool {
	return l.callsNothing() && !slices.ContainsFunc(l.held, func(c query.Cursor) bool {
		e, ok := c.Node().(ast.Expr)
		if !ok || !query.IsWrite(c) {
			return query.Is[*ast.IfStmt](c.Node()) || query.Is[*ast.SwitchStmt](c.Node())
		}
		_, _, op := query.Single(c.Parent().Node())
		adds := query.Is[*ast.IncDecStmt](c.Parent().Node()) || op == token.ADD_ASSIGN || op == token.SUB_ASSIGN
		return op != token.DEFINE && (!adds || query.Is[*ast.IndexExpr](e) || !query.HasInfo(l.TypeOf(e), types.IsInteger))
	})
}

// cacheRead returns the map in which a key is looked up under an exclusive lock, if that map is all
// that changes, and only when the key is missing.
func (l *lockUse) cacheRead() ast.Expr {
	written := l.written()
	shares := slices.ContainsFunc(l.calls, func(c query.Cursor) bool {
		_, verb := lockCall(l.Function, c.Node())
		return verb == "rlock"
	})
	if shares || len(written) != 1 || !query.Is[*types.Map](l.TypeOf(written[0]).Underlying()) {
		return nil
	}
	var found *query.Variable // tells a hit from a miss
	filled := false
	for _, c := range l.held {
		index, ok := c.Node().(*ast.IndexExpr)
		if !ok || !l.Same(index.X, written[0]) {
			continue
		}
		if assign, ok := c.Parent().Node().(*ast.AssignStmt); ok && !query.IsWrite(c) && len(assign.Rhs) == 1 {
			found = l.Variable(assign.Lhs[len(assign.Lhs)-1])
		} else if query.IsWrite(c) {
			filled = found != nil && l.onlyOnMiss(c, found)
			if !filled {
				return nil
			}
		}
	}
	if !filled {
		return nil
	}
	return written[0]
}

// onlyOnMiss reports whether a store is under a test that found is false or nil, or after a return if it is not.
func (l *lockUse) onlyOnMiss(store query.Cursor, found *query.Variable) bool {
	return slices.ContainsFunc(found.Uses, func(use query.Cursor) bool {
		test, miss := use, false
		switch parent := use.Parent().Node().(type) {
		case *ast.UnaryExpr:
			test, miss = use.Parent(), parent.Op == token.NOT
		case *ast.BinaryExpr:
			if l.Info.Types[parent.Y].IsNil() {
				test, miss = use.Parent(), parent.Op == token.EQL
			}
		}
		branch, ok := test.Parent().Node().(*ast.IfStmt)
		if !ok || len(branch.Body.List) == 0 {
			return false
		}
		if miss {
			return query.Inside(store.Node(), branch.Body)
		}
		leaves := query.Is[*ast.ReturnStmt](branch.Body.List[len(branch.Body.List)-1])
		return store.Node().Pos() > branch.Body.End() && (leaves || query.Inside(store.Node(), branch))
	})
}
