package memory

import (
	"fmt"
	"go/ast"
	"go/types"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Keeper says what keeps the memory that a line allocates, and what to do about it. Both are
// empty unless the source shows it.
func Keeper(fn *source.Func, line int) (cause, advice string) {
	if fn == nil {
		return "", ""
	}
	f := query.NewFunction(fn)
	if cause, advice = pendingTimer(f, line); cause != "" {
		return cause, advice
	}
	if cause, advice = grownInPool(f, line); cause != "" {
		return cause, advice
	}
	for k := range keepersOnLine(f, line) {
		if cause, advice = k.describe(); cause != "" {
			return cause, advice
		}
	}
	return "", ""
}

// KeptIn returns the variable or field that Keeper names for growing without bound, and the function that stores in it.
// Both are nil if Keeper names none, or another cause.
func KeptIn(fn *source.Func, line int) (store *types.Var, storer *source.Func) {
	for k := range keepersOnLine(query.NewFunction(fn), line) {
		if k.piece != "" {
			break
		}
		if cause, _ := k.describe(); cause != "" {
			return k.NamedBy(k.store), k.Func
		}
	}
	return nil, nil
}

// keepersOnLine yields where the values that a line makes are stored: fields and package variables first, and then locals.
func keepersOnLine(f *query.Function, line int) iter.Seq[*keeper] {
	return func(yield func(*keeper) bool) {
		for _, locals := range []bool{false, true} {
			for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil), (*ast.BinaryExpr)(nil), (*ast.AssignStmt)(nil)) {
				if f.File.Line(c.Node().Pos()) != line {
					continue
				}
				if k := keeperOf(f, c, trail{locals: locals, searched: map[trailEnd]int{}}); k != nil && !yield(k) {
					return
				}
			}
		}
	}
}

// pendingTimer explains the timers of time.After and time.Tick, which older releases keep until they fire.
func pendingTimer(f *query.Function, line int) (cause, advice string) {
	for _, c := range f.Calls("time.After", "time.Tick") {
		if f.File.Line(c.Node().Pos()) == line && !f.Allows("go1.23") {
			return fmt.Sprintf("each timer from %s is kept until it fires, since go.mod names a Go before 1.23", f.Callee(c.Node().(*ast.CallExpr))),
				"make one timer and Reset it, or raise the go line of go.mod to 1.23 or later"
		}
	}
	return "", ""
}

// grownInPool explains a line that enlarges a value from a sync.Pool, in a function that checks no capacity.
func grownInPool(f *query.Function, line int) (cause, advice string) {
	checksSize := query.Has(f.Decl, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && (f.Callee(call) == "cap" || query.LastName(f.Callee(call)) == "Cap")
	})
	for _, get := range f.Calls("(*sync.Pool).Get") {
		v := f.Holder(get.Parent()) // of the type assertion
		if v == nil || checksSize || !slices.ContainsFunc(v.Uses, func(use query.Cursor) bool { return f.File.Line(use.Node().Pos()) == line }) {
			continue
		}
		pool := types.ExprString(query.MethodOperand(get.Node().(*ast.CallExpr)))
		return fmt.Sprintf("%s goes back to the pool %s however large it has become, so all the pooled values end up large", v.Name(), pool),
			fmt.Sprintf("put %s back only if its capacity is small, such as 64 KB or less", v.Name())
	}
	return "", ""
}

// cutters return pieces of their first argument, which share its memory.
var cutters = query.InStringsAndBytes("Cut", "CutPrefix", "CutSuffix", "Split", "SplitN", "Fields", "TrimSpace", "Trim", "TrimPrefix", "TrimSuffix")

// trail is how a value has been followed so far.
type trail struct {
	steps  int
	piece  string // the expression that cut a part out of it, if any
	locals bool   // a local counts as a keeper too
	// searched has the fewest steps after which the callers of a function have been searched. Without it, the search is exponential.
	searched map[trailEnd]int
}

// trailEnd is a function that returns the value, or a piece of it.
type trailEnd struct {
	fn      *source.Func
	isPiece bool
}

// keeper is a map or a slice that outlives the call, at the place where it is given a value.
type keeper struct {
	*query.Function
	store ast.Expr
	piece string
}

// keeperOf follows the value at c, through locals and the package's own functions, to where it is stored.
func keeperOf(f *query.Function, c query.Cursor, t trail) *keeper {
	const longestTrail = 12
	t.steps++
	if t.steps > longestTrail {
		return nil
	}
	if left, _, _ := query.Single(c.Node()); query.Is[*ast.IndexExpr](left) { // the map itself grows
		return lastingStore(f, left.(*ast.IndexExpr).X, t)
	}
	if call := f.CallTo(c.Node(), "append", "(*sync.Map).Store", "(*sync.Map).LoadOrStore"); call != nil {
		if f.Callee(call) != "append" {
			return lastingStore(f, query.MethodOperand(call), t)
		} else if left, _, _ := query.Single(c.Parent().Node()); left != nil && f.Same(left, call.Args[0]) &&
			(f.Variable(left) == nil || t.locals) {
			return lastingStore(f, left, t)
		}
	}
	switch parent := c.Parent().Node().(type) {
	case *ast.ParenExpr, *ast.UnaryExpr, *ast.CompositeLit, *ast.KeyValueExpr:
		return keeperOf(f, c.Parent(), t)
	case *ast.SliceExpr:
		if c.ParentEdgeKind() != edge.SliceExpr_X {
			return nil
		}
		if parent.High != nil && f.IsConst(parent.High) {
			t.piece = types.ExprString(parent)
		}
		return keeperOf(f, c.Parent(), t)
	case *ast.IndexExpr:
		if c.ParentEdgeKind() == edge.IndexExpr_Index && query.IsWrite(c.Parent()) { // as a key
			return lastingStore(f, parent.X, t)
		}
		if c.ParentEdgeKind() == edge.IndexExpr_X && t.piece != "" { // one of the pieces
			return keeperOf(f, c.Parent(), t)
		}
	case *ast.AssignStmt, *ast.ValueSpec:
		if left, right, _ := query.Single(parent); right == c.Node() && query.Is[*ast.IndexExpr](left) {
			return keeperOf(f, c.Parent(), t)
		}
		if kind := c.ParentEdgeKind(); kind == edge.AssignStmt_Rhs || kind == edge.ValueSpec_Values {
			if v := f.Holder(c); v != nil {
				return keeperAmong(f, v.UsesBetween(parent.End(), f.Decl.End()), t)
			}
		}
	case *ast.ReturnStmt:
		if c.ParentEdgeIndex() == 0 && query.BodyOf(c) == f.Cursor {
			return keeperInCallers(f, t)
		}
	case *ast.CallExpr:
		if c.ParentEdgeKind() != edge.CallExpr_Args {
			return nil
		}
		if name := f.Callee(parent); c.ParentEdgeIndex() == 0 && slices.Contains(cutters, name) {
			if !strings.Contains(name, "Trim") && !strings.HasSuffix(name, "fix") { // those leave nearly all
				t.piece = "the result of " + name
			}
			return keeperOf(f, c.Parent(), t)
		}
		if conversion := f.Conversion(parent); conversion != nil && types.Identical(f.TypeOf(parent).Underlying(), f.TypeOf(conversion).Underlying()) {
			return keeperOf(f, c.Parent(), t)
		}
		callee := typeutil.StaticCallee(f.Info, parent)
		if helper := f.Package.Func(callee); helper != nil && c.ParentEdgeIndex() < callee.Signature().Params().Len() {
			inner := query.NewFunction(helper)
			_, uses := inner.References(callee.Origin().Signature().Params().At(c.ParentEdgeIndex()))
			return keeperAmong(inner, uses, t)
		}
		if !parent.Ellipsis.IsValid() && f.CallTo(parent, "append", "(*sync.Map).Store", "(*sync.Map).LoadOrStore") != nil {
			return keeperOf(f, c.Parent(), t)
		}
	}
	return nil
}

// keeperInCallers follows the function's first result.
func keeperInCallers(f *query.Function, t trail) *keeper {
	end := trailEnd{f.Func, t.piece != ""}
	if steps, done := t.searched[end]; done && steps <= t.steps {
		return nil
	}
	t.searched[end] = t.steps
	t.steps += 2
	for c := range f.Package.Root.Preorder((*ast.CallExpr)(nil)) {
		if f.Package.Func(typeutil.StaticCallee(f.Info, c.Node().(*ast.CallExpr))) != f.Func {
			continue
		}
		// Following a recursive call would multiply the search, and lead nowhere new.
		if caller := f.FunctionAround(c); caller != nil && caller.Func != f.Func {
			if k := keeperOf(caller, c, t); k != nil {
				return k
			}
		}
	}
	return nil
}

func keeperAmong(f *query.Function, uses []query.Cursor, t trail) *keeper {
	for _, use := range uses {
		if k := keeperOf(f, use, t); k != nil {
			return k
		}
	}
	return nil
}

// lastingStore returns e as a keeper if it is a package's variable or a field, or an element of one.
// A local counts only if the trail says so.
func lastingStore(f *query.Function, e ast.Expr, t trail) *keeper {
	if index, ok := e.(*ast.IndexExpr); ok {
		return lastingStore(f, index.X, t)
	}
	if v := f.NamedBy(e); v != nil && (v.IsField() || v.Kind() == types.PackageVar || (t.locals && v.Kind() == types.LocalVar)) {
		return &keeper{f, e, t.piece}
	}
	return nil
}

func (k *keeper) describe() (cause, advice string) {
	name := types.ExprString(k.store)
	where := fmt.Sprintf("%s (%s:%d)", name, filepath.Base(k.File.Path), k.File.Line(k.store.Pos()))
	if k.piece != "" {
		return fmt.Sprintf("%s keeps %s, a piece that pins the whole buffer", where, k.piece),
			fmt.Sprintf("store a copy of %s, from strings.Clone or bytes.Clone, and see that %s is bounded", k.piece, name)
	}
	v, uses := k.NamedBy(k.store), k.PackageUses(k.NamedBy(k.store))
	if v.Pkg() != k.Package.Types || slices.ContainsFunc(uses, func(x query.Cursor) bool { return mayShrink(k.Function, x) }) ||
		!slices.ContainsFunc(uses, func(x query.Cursor) bool { return enlarges(k.Function, x) }) {
		return "", ""
	}
	return fmt.Sprintf("it is kept in %s, from which nothing in its package removes anything", where),
		fmt.Sprintf("bound %s: remove what is finished with, or evict the oldest entries above a limit", name)
}

// enlarges tells a store that can grow from an array or a slice whose elements are only replaced.
func enlarges(f *query.Function, use query.Cursor) bool {
	t := f.TypeOf(use.Node().(ast.Expr))
	return query.Is[*types.Map](t.Underlying()) ||
		!query.Is[*types.Slice](t.Underlying()) && !query.Is[*types.Array](t.Underlying()) ||
		f.CallTo(use.Parent().Node(), "append") != nil
}

// mayShrink reports whether a use of a map or a slice could take something out of it.
func mayShrink(f *query.Function, use query.Cursor) bool {
	switch parent := use.Parent().Node().(type) {
	case *ast.SelectorExpr:
		return !slices.Contains([]string{"Load", "Store", "LoadOrStore", "Range"}, parent.Sel.Name)
	case *ast.CallExpr:
		return f.CallTo(parent, "len", "cap", "append") == nil
	case *ast.IndexExpr:
		return f.CallTo(use.Parent().Parent().Node(), "delete", "clear") != nil
	case *ast.UnaryExpr:
		return true
	case *ast.AssignStmt:
		left, right, _ := query.Single(parent)
		if call := f.CallTo(right, "append"); call != nil && f.Same(left, call.Args[0]) {
			return false
		}
		// Making it where it is nil is no reset.
		guard, ok := use.Parent().Parent().Parent().Node().(*ast.IfStmt)
		return !ok || left == nil || types.ExprString(guard.Cond) != types.ExprString(left)+" == nil"
	}
	return false
}
