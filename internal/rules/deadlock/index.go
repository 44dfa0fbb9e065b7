package deadlock

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// action is what an operation does to its object.
type action int

const (
	locks action = iota + 1
	readLocks
	unlocks
	sends
	receives
	closes
	adds
	finishes // Done
	spawns   // Go, of a wait group or an errgroup
	waits
	signals
)

var actions = map[string]action{
	"Lock": locks, "TryLock": locks, "Acquire": locks, "RLock": readLocks, "Unlock": unlocks, "RUnlock": unlocks, "Release": unlocks,
	"Add": adds, "Done": finishes, "Go": spawns, "TryGo": spawns, "Wait": waits, "Signal": signals, "Broadcast": signals,
}

// place is a node of a body.
type place struct {
	body *paths.Body
	node ast.Node
}

func (p place) String() string { return p.body.PlaceOf(p.node) }

// op is one operation on a lock, a channel or a wait group.
type op struct {
	place
	action  action
	operand ast.Expr
	object  *object // nil if it is not known
}

func (o *op) name() string { return query.ShortExpr(o.operand) }

// index has the operations and the calls of some packages.
type index struct {
	*paths.Bodies
	objects  objects
	packages []*source.Package
	ops      map[*paths.Body][]*op
	byObject map[*object][]*op
	callers  map[*paths.Body][]place
	holds    map[taking][]hold
	// escapes has the functions that code which is not followed may call at any time, such as handlers and callbacks.
	escapes map[*paths.Body]bool
}

func newIndex(bodies *paths.Bodies, packages []*source.Package) *index {
	x := &index{
		Bodies: bodies, objects: objects{}, packages: packages, ops: map[*paths.Body][]*op{}, byObject: map[*object][]*op{},
		callers: map[*paths.Body][]place{}, holds: map[taking][]hold{}, escapes: map[*paths.Body]bool{},
	}
	var all []*paths.Body
	for _, pkg := range packages {
		all = append(all, bodies.Of(pkg)...)
	}
	for _, b := range all {
		x.objects.follow(b)
		x.noteCalls(b)
	}
	for _, b := range all {
		x.noteOps(b)
		isDeclared := query.Is[*ast.FuncDecl](b.At.Node())
		mayBeImported := b.Decl.Name.IsExported() && b.Package.Name != "main"
		mayBeDispatched := b.Decl.Recv != nil && len(x.callers[b]) == 0
		if b.At == b.Cursor && (!isDeclared || mayBeImported || mayBeDispatched) {
			x.escapes[b] = true
		}
	}
	return x
}

func (x *index) noteOps(b *paths.Body) {
	add := func(n ast.Node, a action, operand ast.Expr, o *object) {
		found := &op{place: place{b, n}, action: a, operand: operand, object: o}
		x.ops[b] = append(x.ops[b], found)
		if o != nil {
			x.byObject[o] = append(x.byObject[o], found)
		}
	}
	for _, n := range paths.Each[ast.Node](b.Block) {
		switch n := n.(type) {
		case *ast.SendStmt:
			add(n, sends, n.Chan, x.objects.of(b, n.Chan))
		case *ast.UnaryExpr:
			if query.IsReceive(n) {
				add(n, receives, n.X, x.objects.of(b, n.X))
			}
		case *ast.RangeStmt:
			if query.Is[*types.Chan](b.TypeOf(n.X).Underlying()) {
				add(n, receives, n.X, x.objects.of(b, n.X))
			}
		case *ast.CallExpr:
			method, isMethod := n.Fun.(*ast.SelectorExpr)
			if b.Callee(n) == "close" {
				add(n, closes, n.Args[0], x.objects.of(b, n.Args[0]))
			} else if isMethod && actions[method.Sel.Name] != 0 && isPrimitive(b.Callee(n)) {
				add(n, actions[method.Sel.Name], method.X, x.objects.ofReceiver(b, method))
			}
		}
	}
}

func isPrimitive(callee string) bool {
	receiver, _, _ := strings.Cut(strings.TrimLeft(callee, "(*"), ")")
	return slices.Contains(synchronising, receiver)
}

// noteCalls records where each function that a body names is called from, or that it escapes.
func (x *index) noteCalls(b *paths.Body) {
	for _, c := range query.Own[ast.Expr](b.At) {
		e := c.Node().(ast.Expr)
		isName := query.Is[*ast.SelectorExpr](e) || (query.Is[*ast.Ident](e) && c.ParentEdgeKind() != edge.SelectorExpr_Sel && b.Info.Uses[e.(*ast.Ident)] != nil)
		if c == b.At || (!isName && !query.Is[*ast.FuncLit](e)) || !query.Is[*types.Signature](b.TypeOf(e).Underlying()) {
			continue
		}
		target := b.Target(e)
		call, _ := c.Parent().Node().(*ast.CallExpr)
		switch kind := c.ParentEdgeKind(); {
		case target == nil:
		case kind == edge.CallExpr_Fun, kind == edge.CallExpr_Args && runsArgument(b, call, c.ParentEdgeIndex()):
			x.callers[target] = append(x.callers[target], place{b, call})
		case query.Is[*ast.FuncLit](e) && b.Holder(c) != nil && b.InitialValue(b.Holder(c).Def.Node().(ast.Expr)) == e:
			// Each use of the variable is looked at in its turn.
		default:
			x.escapes[target] = true
		}
	}
}

// runsArgument reports whether a call runs a function that it is given, or starts it, and does not keep it for later.
func runsArgument(b *paths.Body, call *ast.CallExpr, index int) bool {
	if isPrimitive(b.Callee(call)) || b.Callee(call) == "(*sync.Once).Do" {
		return true
	}
	helper := b.Target(call.Fun)
	if helper == nil || index >= len(helper.Parameters()) {
		return false
	}
	_, uses := helper.References(helper.Parameters()[index])
	return !slices.ContainsFunc(uses, func(use query.Cursor) bool { return use.ParentEdgeKind() != edge.CallExpr_Fun })
}

// on returns the operations on an object that do one of some things.
func (x *index) on(o *object, wanted ...action) []*op {
	return slices.DeleteFunc(slices.Clone(x.byObject[o]), func(found *op) bool { return !slices.Contains(wanted, found.action) })
}

// starts reports whether a call starts a goroutine.
func (p place) starts() bool {
	call, ok := p.node.(*ast.CallExpr)
	return ok && (query.Is[*ast.GoStmt](p.body.CursorOf(call).Parent().Node()) || (isPrimitive(p.body.Callee(call)) && actions[query.LastName(p.body.Callee(call))] == spawns))
}

// deepestHelper bounds how many calls deep an operation is looked for.
const deepestHelper = 2

// does reports whether running a node does one of some things to an object, itself or in a helper that does not undo it.
func (x *index) does(b *paths.Body, n ast.Node, o *object, wanted, opposite []action, depth int) *op {
	for _, found := range x.ops[b] {
		if found.object == o && slices.Contains(wanted, found.action) && query.Inside(found.node, n) {
			return found
		}
	}
	if depth == 0 {
		return nil
	}
	for _, call := range paths.Each[*ast.CallExpr](n) {
		helper := b.Target(call.Fun)
		if helper == nil || x.does(helper, helper.Block, o, opposite, nil, depth-1) != nil {
			continue
		}
		if found := x.does(helper, helper.Block, o, wanted, opposite, depth-1); found != nil {
			return found
		}
	}
	return nil
}
