package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// Keeper says what keeps the memory that a line allocates, and what to do about it. Both are
// empty unless the source shows it.
func Keeper(fn *source.Func, line int) (cause, advice string) {
	if fn == nil {
		return "", ""
	}
	f := newFunction(fn)
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil), (*ast.BinaryExpr)(nil), (*ast.AssignStmt)(nil)) {
		if f.File.Line(c.Node().Pos()) != line {
			continue
		}
		if k := f.keeperOf(c, trail{}); k != nil {
			if cause, advice = k.describe(); cause != "" {
				return cause, advice
			}
		}
	}
	return "", ""
}

// trail is how a value has been followed so far.
type trail struct {
	steps int
	piece string // the expression that cut a part out of it, if any
}

// keeper is a map or a slice that outlives the call, at the place where it is given a value.
type keeper struct {
	*function
	store ast.Expr
	piece string
}

// keeperOf follows the value at c, through locals and the package's own functions, to where it is stored.
func (f *function) keeperOf(c cursor, t trail) *keeper {
	const longestTrail = 12
	if t.steps++; t.steps > longestTrail {
		return nil
	}
	if left, _, _ := single(c.Node()); is[*ast.IndexExpr](left) { // the map itself grows
		return f.lastingStore(left.(*ast.IndexExpr).X, t)
	}
	if call := f.callTo(c.Node(), "append", "(*sync.Map).Store", "(*sync.Map).LoadOrStore"); call != nil {
		if f.callee(call) != "append" {
			return f.lastingStore(methodOperand(call), t)
		} else if left, _, _ := single(c.Parent().Node()); left != nil && f.same(left, call.Args[0]) && f.variable(left) == nil {
			return f.lastingStore(left, t)
		}
	}
	switch parent := c.Parent().Node().(type) {
	case *ast.ParenExpr, *ast.UnaryExpr, *ast.CompositeLit, *ast.KeyValueExpr:
		return f.keeperOf(c.Parent(), t)
	case *ast.SliceExpr:
		if c.ParentEdgeKind() != edge.SliceExpr_X {
			return nil
		}
		if parent.High != nil && f.isConst(parent.High) {
			t.piece = types.ExprString(parent)
		}
		return f.keeperOf(c.Parent(), t)
	case *ast.IndexExpr:
		if c.ParentEdgeKind() == edge.IndexExpr_Index && isWrite(c.Parent()) { // as a key
			return f.lastingStore(parent.X, t)
		}
	case *ast.AssignStmt, *ast.ValueSpec:
		if left, right, _ := single(parent); right == c.Node() && is[*ast.IndexExpr](left) {
			return f.keeperOf(c.Parent(), t)
		}
		if kind := c.ParentEdgeKind(); kind == edge.AssignStmt_Rhs || kind == edge.ValueSpec_Values {
			if v := f.holder(c); v != nil {
				return f.keeperAmong(v.usesBetween(parent.End(), f.Decl.End()), t)
			}
		}
	case *ast.ReturnStmt:
		if c.ParentEdgeIndex() == 0 && bodyOf(c) == f.Cursor {
			return f.keeperInCallers(t)
		}
	case *ast.CallExpr:
		if c.ParentEdgeKind() != edge.CallExpr_Args {
			return nil
		}
		callee := typeutil.StaticCallee(f.info, parent)
		if helper := f.Package.Func(callee); helper != nil && c.ParentEdgeIndex() < callee.Signature().Params().Len() {
			inner := newFunction(helper)
			_, uses := inner.references(callee.Origin().Signature().Params().At(c.ParentEdgeIndex()))
			return inner.keeperAmong(uses, t)
		}
		if !parent.Ellipsis.IsValid() && f.callTo(parent, "append", "(*sync.Map).Store", "(*sync.Map).LoadOrStore") != nil {
			return f.keeperOf(c.Parent(), t)
		}
	}
	return nil
}

// keeperInCallers follows the function's first result.
func (f *function) keeperInCallers(t trail) *keeper {
	for c := range f.Package.Root.Preorder((*ast.CallExpr)(nil)) {
		if f.Package.Func(typeutil.StaticCallee(f.info, c.Node().(*ast.CallExpr))) != f.Func {
			continue
		}
		// Following a recursive call would multiply the search, and lead nowhere new.
		if caller := f.functionAround(c); caller != nil && caller.Func != f.Func {
			if k := caller.keeperOf(c, trail{t.steps + 2, t.piece}); k != nil {
				return k
			}
		}
	}
	return nil
}

func (f *function) keeperAmong(uses []cursor, t trail) *keeper {
	for _, use := range uses {
		if k := f.keeperOf(use, t); k != nil {
			return k
		}
	}
	return nil
}

// lastingStore returns e as a keeper if it is a package's variable or a field, or an element of one.
func (f *function) lastingStore(e ast.Expr, t trail) *keeper {
	if index, ok := e.(*ast.IndexExpr); ok {
		return f.lastingStore(index.X, t)
	}
	if v := f.namedBy(e); v != nil && (v.IsField() || v.Kind() == types.PackageVar) {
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
	v, uses := k.namedBy(k.store), k.packageUses(k.namedBy(k.store))
	if v.Pkg() != k.Package.Types || slices.ContainsFunc(uses, k.mayShrink) || !slices.ContainsFunc(uses, k.enlarges) {
		return "", ""
	}
	return fmt.Sprintf("it is kept in %s, from which nothing in its package removes anything", where),
		fmt.Sprintf("bound %s: remove what is finished with, or evict the oldest entries above a limit", name)
}

// enlarges tells a store that can grow from an array or a slice whose elements are only replaced.
func (f *function) enlarges(use cursor) bool {
	t := f.typeOf(use.Node().(ast.Expr))
	return is[*types.Map](t.Underlying()) || !is[*types.Slice](t.Underlying()) && !is[*types.Array](t.Underlying()) || f.callTo(use.Parent().Node(), "append") != nil
}

// mayShrink reports whether a use of a map or a slice could take something out of it.
func (f *function) mayShrink(use cursor) bool {
	switch parent := use.Parent().Node().(type) {
	case *ast.SelectorExpr:
		return !slices.Contains([]string{"Load", "Store", "LoadOrStore", "Range"}, parent.Sel.Name)
	case *ast.CallExpr:
		return f.callTo(parent, "len", "cap", "append") == nil
	case *ast.IndexExpr:
		return f.callTo(use.Parent().Parent().Node(), "delete", "clear") != nil
	case *ast.UnaryExpr:
		return true
	case *ast.AssignStmt:
		left, right, _ := single(parent)
		if call := f.callTo(right, "append"); call != nil && f.same(left, call.Args[0]) {
			return false
		}
		// Making it where it is nil is no reset.
		guard, ok := use.Parent().Parent().Parent().Node().(*ast.IfStmt)
		return !ok || left == nil || types.ExprString(guard.Cond) != types.ExprString(left)+" == nil"
	}
	return false
}
