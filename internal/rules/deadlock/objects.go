package deadlock

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// object stands for all the locks, channels or wait groups that can be in the same variables and fields.
// Two values of one struct type have the same object for a field, since a dump does not tell them apart.
type object struct {
	merged *object
	// makers are the functions that make or declare it.
	makers []*paths.Body
	// shared is set if it is in a field or a package variable, and so outlives the call that made it.
	shared bool
	// lost is set if it comes from, or goes to, code that is not followed.
	lost bool
}

func (o *object) root() *object {
	for o != nil && o.merged != nil {
		o = o.merged
	}
	return o
}

// objects has the object of each variable, field and result, by a name that is the same in every package.
type objects map[string]*object

func (os objects) named(name string) *object {
	if os[name] == nil {
		os[name] = &object{}
	}
	return os[name].root()
}

func nameOf(b *paths.Body, v *types.Var) string {
	at := b.Package.Program.Fset.Position(v.Origin().Pos())
	return fmt.Sprint(v.Pkg().Path(), " ", filepath.Base(at.Filename), " ", at.Line, " ", v.Name())
}

func (os objects) ofVariable(b *paths.Body, v *types.Var) *object {
	if v == nil || v.Pkg() == nil {
		return nil
	}
	o := os.named(nameOf(b, v))
	if v.IsField() || v.Parent() == v.Pkg().Scope() {
		o.shared, o.lost = true, o.lost || (v.Exported() && v.Pkg().Name() != "main")
	}
	return o
}

func (os objects) ofResult(b *paths.Body, index int) *object {
	return os.named(fmt.Sprint("result ", index, " ", b.Block.Pos()))
}

// of returns the object that an expression names, or nil. The elements of a slice or a map share its object.
func (os objects) of(b *paths.Body, e ast.Expr) *object {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return os.of(b, e.X)
		}
	case *ast.StarExpr:
		return os.of(b, e.X)
	case *ast.IndexExpr:
		return os.of(b, e.X)
	case *ast.SliceExpr:
		return os.of(b, e.X)
	case *ast.CallExpr:
		if helper := b.Target(e.Fun); helper != nil {
			return os.ofResult(helper, 0)
		}
	case *ast.SelectorExpr:
		if e.Sel.Name == "L" && paths.TypeName(b.TypeOf(e.X)) == "sync.Cond" {
			return os.lockOf(b, e.X)
		}
		return os.ofVariable(b, b.NamedBy(e))
	case *ast.Ident:
		return os.ofVariable(b, b.NamedBy(e))
	}
	return nil
}

// lockOf returns the lock of a sync.Cond.
func (os objects) lockOf(b *paths.Body, cond ast.Expr) *object {
	if v := b.NamedBy(cond); v != nil && v.Pkg() != nil {
		return os.named("lock of " + nameOf(b, v))
	}
	return nil
}

// ofReceiver returns the object whose method is called, which may be an embedded field.
func (os objects) ofReceiver(b *paths.Body, method *ast.SelectorExpr) *object {
	selection := b.Info.Selections[method]
	if selection == nil || len(selection.Index()) == 1 {
		return os.of(b, method.X)
	}
	var field *types.Var
	t := selection.Recv()
	for _, i := range selection.Index()[:len(selection.Index())-1] {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
		}
		fields, ok := t.Underlying().(*types.Struct)
		if !ok {
			return nil
		}
		field = fields.Field(i)
		t = field.Type()
	}
	return os.ofVariable(b, field)
}

func join(a, b *object) {
	switch a, b = a.root(), b.root(); {
	case a == b:
	case a == nil:
		b.lost = true
	case b == nil:
		a.lost = true
	default:
		a.makers, a.shared, a.lost, b.merged = append(a.makers, b.makers...), a.shared || b.shared, a.lost || b.lost, a
	}
}

var synchronising = []string{
	"sync.Mutex", "sync.RWMutex", "sync.Locker", "sync.WaitGroup", "sync.Cond", "golang.org/x/sync/errgroup.Group", "golang.org/x/sync/semaphore.Weighted",
}

// synchronises reports whether values of a type are followed.
func synchronises(t types.Type) bool {
	const deepest = 3 // a slice or a map type can contain itself
	for range deepest {
		switch container := t.Underlying().(type) {
		case *types.Chan:
			return true
		case *types.Slice:
			t = container.Elem()
		case *types.Array:
			t = container.Elem()
		case *types.Map:
			if t = container.Elem(); query.Is[*types.Chan](container.Key().Underlying()) {
				return true
			}
		default:
			return slices.Contains(synchronising, paths.TypeName(t))
		}
	}
	return false
}

var constructors = []string{"make", "new", "sync.NewCond", "golang.org/x/sync/errgroup.WithContext", "golang.org/x/sync/semaphore.NewWeighted"}

// flow notes that a value is put in an object. With none, it goes where it cannot be followed.
func (os objects) flow(b *paths.Body, to *object, value ast.Expr) {
	value = ast.Unparen(value)
	if address, ok := value.(*ast.UnaryExpr); ok && address.Op == token.AND {
		value = address.X
	}
	if !synchronises(b.TypeOf(value)) && b.CallTo(value, constructors...) == nil {
		return
	}
	if call := b.CallTo(value, "append"); call != nil {
		for _, arg := range call.Args {
			os.flow(b, to, arg)
		}
	} else if literal, ok := value.(*ast.CompositeLit); ok || b.CallTo(value, constructors...) != nil {
		if to = to.root(); to != nil {
			to.makers = append(to.makers, b)
		}
		if ok {
			for _, element := range literal.Elts {
				os.flow(b, to, element)
			}
		}
	} else {
		join(to, os.of(b, value))
	}
}

func (os objects) assign(b *paths.Body, targets, values []ast.Expr) {
	for i, target := range targets {
		if !synchronises(b.TypeOf(target)) {
			continue
		}
		to := os.of(b, target)
		if len(values) == 0 {
			if to != nil {
				to.makers = append(to.makers, b)
			}
			continue
		}
		value := values[min(i, len(values)-1)]
		if cond := b.CallTo(value, "sync.NewCond"); cond != nil {
			os.flow(b, os.lockOf(b, target), cond.Args[0])
		}
		call, isCall := value.(*ast.CallExpr)
		switch {
		case len(values) == len(targets), b.CallTo(value, constructors...) != nil:
			os.flow(b, to, value)
		case isCall && b.Target(call.Fun) != nil:
			join(to, os.ofResult(b.Target(call.Fun), i))
		default:
			join(to, os.of(b, value))
		}
	}
}

// follow notes where a body puts locks, channels and wait groups.
func (os objects) follow(b *paths.Body) {
	for _, n := range paths.Each[ast.Node](b.Block) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			os.assign(b, n.Lhs, n.Rhs)
		case *ast.ValueSpec:
			var names []ast.Expr
			for _, name := range n.Names {
				names = append(names, name)
			}
			os.assign(b, names, n.Values)
		case *ast.CompositeLit:
			os.followLiteral(b, n)
		case *ast.IndexExpr: // a channel can be the key of a set
			if query.Is[*types.Chan](b.TypeOf(n.Index).Underlying()) {
				os.flow(b, os.of(b, n.X), n.Index)
			}
		case *ast.RangeStmt:
			for _, each := range []ast.Expr{n.Key, n.Value} {
				if each != nil && synchronises(b.TypeOf(each)) && query.Is[*types.Chan](b.TypeOf(n.X).Underlying()) {
					join(os.of(b, each), nil)
				} else if each != nil && synchronises(b.TypeOf(each)) {
					join(os.of(b, each), os.of(b, n.X))
				}
			}
		case *ast.SendStmt:
			os.flow(b, nil, n.Value)
		case *ast.ReturnStmt:
			for i, value := range n.Results {
				os.flow(b, os.ofResult(b, i), value)
			}
		case *ast.CallExpr:
			os.followCall(b, n)
		}
	}
}

func (os objects) followLiteral(b *paths.Body, literal *ast.CompositeLit) {
	t := b.TypeOf(literal).Underlying()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	fields, ok := t.(*types.Struct)
	for i, element := range literal.Elts {
		if pair, isPair := element.(*ast.KeyValueExpr); ok && isPair {
			os.assign(b, []ast.Expr{pair.Key}, []ast.Expr{pair.Value})
		} else if ok && i < fields.NumFields() {
			os.flow(b, os.ofVariable(b, fields.Field(i)), element)
		}
	}
}

func (os objects) followCall(b *paths.Body, call *ast.CallExpr) {
	if b.Info.Types[call.Fun].IsBuiltin() || b.Callee(call) == "sync.NewCond" {
		return
	}
	for i, arg := range call.Args {
		if !synchronises(b.TypeOf(arg)) {
			continue
		}
		var to *object
		if helper := b.Target(call.Fun); helper != nil && len(helper.Parameters()) > 0 {
			to = os.ofVariable(helper, helper.Parameters()[min(i, len(helper.Parameters())-1)])
		}
		os.flow(b, to, arg)
	}
}
