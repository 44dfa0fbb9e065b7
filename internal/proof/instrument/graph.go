package instrument

import (
	"go/ast"
	"go/types"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/proof/change"
)

// graph says what may lead to a declaration in either version. To the names that each declaration
// uses, it adds the calls that go through interfaces, function values and libraries. It only
// steers the search, so it would rather have an edge too many.
type graph struct {
	*change.Change
	calls   map[string][]call         // by the callee's key
	values  map[string][]valueUse     // by the key of a function that is named without being called
	methods map[string][]*change.Decl // by name
	// interfaceCalls has the uses of the methods of interfaces, by the method's name.
	interfaceCalls map[string][]interfaceCall
	// valueCalls has the declarations that call a function value, by its canonical type.
	valueCalls map[string][]string
	// literals has the canonical types of each declaration's function literals.
	literals map[string][]string

	edges     map[string][]edge
	used      map[*change.Decl][]*change.Decl
	bothUsers map[string][]string
	distances map[string]*distances
	nearUsers map[string][]edge // see usersNear
}

type call struct {
	in   *change.Decl
	expr *ast.CallExpr
	// literal is the canonical type of the outermost function literal around it, or "".
	literal string
}

type valueUse struct {
	in     *change.Decl
	kind   string   // the canonical type of the value
	parent ast.Node // the expression or statement that holds it
}

type interfaceCall struct {
	in    string
	iface *types.Interface
}

// edge leads from a declaration to one that may run it. The less sure that is, the higher its cost.
type edge struct {
	to   string
	cost int
}

const (
	costOfCall       = 1
	costOfDispatch   = 2 // through an interface, a function value or a variable that init sets
	costOfLiteral    = 4 // a call of a function value, which may be a literal of the declaration
	costOfReflection = 5
)

func newGraph(c *change.Change, keys []string) *graph {
	g := &graph{
		Change: c, calls: map[string][]call{}, values: map[string][]valueUse{}, interfaceCalls: map[string][]interfaceCall{},
		valueCalls: map[string][]string{}, literals: map[string][]string{}, methods: map[string][]*change.Decl{},
		edges: map[string][]edge{}, used: map[*change.Decl][]*change.Decl{},
		bothUsers: map[string][]string{}, distances: map[string]*distances{}, nearUsers: map[string][]edge{},
	}
	for _, key := range keys {
		d := c.Decls[change.New][key]
		g.scan(d)
		if receiverOf(d) != nil {
			g.methods[d.Object.Name()] = append(g.methods[d.Object.Name()], d)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.Decls[change.Old])) {
		if c.Decls[change.New][key] == nil || c.Func(key) != nil || c.Moved(key) {
			g.scan(c.Decls[change.Old][key])
		}
	}
	return g
}

// decl returns a declaration of the new version, or else of the old, or nil.
func (g *graph) decl(key string) *change.Decl {
	if d := g.Decls[change.New][key]; d != nil {
		return d
	}
	return g.Decls[change.Old][key]
}

func (g *graph) scan(d *change.Decl) {
	called := map[*ast.Ident]bool{}
	ast.PreorderStack(d.Node, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			if fn, ok := typeutil.Callee(d.Info, n).(*types.Func); ok {
				called[nameIn(n.Fun)] = true
				if key := change.Key(fn); g.decl(key) != nil {
					g.calls[key] = append(g.calls[key], call{d, n, literalAround(d.Info, stack)})
				}
			} else if kind := valueCalled(d.Info, n); kind != "" {
				g.valueCalls[kind] = append(g.valueCalls[kind], d.Key)
			}
		case *ast.FuncLit:
			// Nearly any code has a func(), so that type says nothing about who calls it.
			if t := d.Info.TypeOf(n); t != nil && n.Type.Params.NumFields()+n.Type.Results.NumFields() > 0 {
				g.literals[d.Key] = append(g.literals[d.Key], canonical(t))
			}
		case *ast.Ident:
			if fn, ok := d.Info.Uses[n].(*types.Func); ok {
				g.addUse(d, fn, n, called[n], stack)
			}
		}
		return true
	})
}

func (g *graph) addUse(d *change.Decl, fn *types.Func, name *ast.Ident, isCalled bool, stack []ast.Node) {
	if receiver := fn.Signature().Recv(); receiver != nil {
		if iface, ok := receiver.Type().Underlying().(*types.Interface); ok {
			g.interfaceCalls[fn.Name()] = append(g.interfaceCalls[fn.Name()], interfaceCall{d.Key, iface})
			return
		}
	}
	if isCalled {
		return
	}
	var value ast.Expr = name
	for _, n := range slices.Backward(stack) {
		if outer, ok := n.(ast.Expr); ok && nameIn(outer) == name {
			value = outer
			continue
		}
		if t := d.Info.TypeOf(value); t != nil {
			key := change.Key(fn)
			g.values[key] = append(g.values[key], valueUse{d, canonical(t), n})
		}
		return
	}
}

func literalAround(info *types.Info, stack []ast.Node) string {
	for i, n := range stack {
		literal, ok := n.(*ast.FuncLit)
		if !ok || info.TypeOf(literal) == nil {
			continue
		}
		// One that is called where it stands is just a block.
		if outer, ok := stack[i-1].(*ast.CallExpr); !ok || outer.Fun != literal {
			return canonical(info.TypeOf(literal))
		}
	}
	return ""
}

// nameIn returns the f of an expression such as f, x.f or f[T], or nil.
func nameIn(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return nameIn(e.X)
	case *ast.IndexListExpr:
		return nameIn(e.X)
	}
	return nil
}

// valueCalled returns the canonical type of the function value that a call runs, or "" if it runs none.
func valueCalled(info *types.Info, c *ast.CallExpr) string {
	fun := info.Types[c.Fun]
	if _, isLiteral := ast.Unparen(c.Fun).(*ast.FuncLit); isLiteral || !fun.IsValue() {
		return ""
	}
	if signature, ok := fun.Type.Underlying().(*types.Signature); ok {
		return canonical(signature)
	}
	return ""
}

// users lists, sorted, the other declarations that name a key in either version. The caller must not modify the list.
func (g *graph) users(key string) []string {
	keys, ok := g.bothUsers[key]
	if !ok {
		keys = slices.Concat(g.Users(change.Old, key), g.Users(change.New, key))
		slices.Sort(keys)
		keys = slices.DeleteFunc(slices.Compact(keys), func(user string) bool { return user == key })
		g.bothUsers[key] = keys
	}
	return keys
}

// interfaceUsers lists the other declarations that may call a method through an interface.
func (g *graph) interfaceUsers(d *change.Decl) []string {
	receiver := receiverOf(d)
	if receiver == nil {
		return nil
	}
	var keys []string
	fits := map[*types.Interface]bool{}
	for _, use := range g.interfaceCalls[d.Object.Name()] {
		if _, known := fits[use.iface]; !known {
			fits[use.iface] = hasMethodsOf(receiver, use.iface)
		}
		if fits[use.iface] && use.in != d.Key {
			keys = append(keys, use.in)
		}
	}
	return keys
}

// receiverOf returns the type that declares a method, or nil for any other declaration.
func receiverOf(d *change.Decl) *types.Named {
	fn, ok := d.Object.(*types.Func)
	if !ok || fn.Signature().Recv() == nil {
		return nil
	}
	return change.NamedOf(fn.Signature().Recv().Type())
}

// hasMethodsOf stands in for types.Implements, which cannot compare the types of packages that
// were checked apart. It goes by the methods' names and their numbers of parameters and results.
func hasMethodsOf(t *types.Named, iface *types.Interface) bool {
	for wanted := range iface.Methods() {
		obj, _, _ := types.LookupFieldOrMethod(t, true, wanted.Pkg(), wanted.Name())
		method, ok := obj.(*types.Func)
		if !ok {
			return false
		}
		a, b := method.Signature(), wanted.Signature()
		if a.Params().Len() != b.Params().Len() || a.Results().Len() != b.Results().Len() {
			return false
		}
	}
	return true
}

// libraryMethod matches the methods that standard packages call on a value that they are given.
var libraryMethod = regexp.MustCompile(`^(String|GoString|Error|Format|Unwrap|Is|As|LogValue|(Marshal|Unmarshal)\w+|` +
	`Len|Less|Swap|Push|Pop|Scan|Value|Read|Write|WriteTo|ReadFrom|ServeHTTP|RoundTrip)$`)

// up lists what may run a declaration, or use its value, the surest first.
func (g *graph) up(key string) []edge {
	edges, ok := g.edges[key]
	d := g.decl(key)
	if ok || d == nil {
		return edges
	}
	add := func(cost int, keys ...string) {
		for _, to := range keys {
			edges = append(edges, edge{to, cost})
		}
	}
	for _, user := range g.users(key) {
		if d.Func == nil || g.decl(user).Calls[key] {
			add(costOfCall, user)
		} else {
			add(costOfDispatch, user)
		}
	}
	if d.Object.Name() == "Error" {
		add(costOfReflection, g.interfaceUsers(d)...) // code that handles any error seldom meets this one
	} else {
		add(costOfDispatch, g.interfaceUsers(d)...)
	}
	for _, use := range g.values[key] {
		add(costOfDispatch, g.valueCalls[use.kind]...)
	}
	if receiver := receiverOf(d); receiver != nil && d.Object.Exported() {
		add(costOfReflection, g.libraryUsers(d, receiver, len(edges) > 0)...)
	}
	for _, kind := range g.literals[key] {
		add(costOfLiteral, g.valueCalls[kind]...)
	}
	if d.IsInit() {
		add(costOfDispatch, g.setBy(d)...)
	}
	slices.SortStableFunc(edges, func(a, b edge) int { return a.cost - b.cost })
	seen := map[string]bool{}
	edges = slices.DeleteFunc(edges, func(e edge) bool {
		repeated := seen[e.to]
		seen[e.to] = true
		return repeated
	})
	g.edges[key] = edges
	return edges
}

// libraryUsers lists the declarations that may give a method's receiver to a library that calls it.
func (g *graph) libraryUsers(method *change.Decl, receiver *types.Named, hasCallers bool) []string {
	users := g.users(change.Key(receiver.Obj()))
	switch {
	case libraryMethod.MatchString(method.Object.Name()):
		return users
	case hasCallers:
		return nil
	}
	// A template may call it. The type's other methods name the type too, but only as their receiver.
	return slices.DeleteFunc(slices.Clone(users), func(user string) bool {
		other := receiverOf(g.decl(user))
		return other != nil && change.Key(other.Obj()) == change.Key(receiver.Obj())
	})
}

// setBy lists the package variables that a function assigns to, itself or in a function that it calls.
func (g *graph) setBy(d *change.Decl) []string {
	written := maps.Clone(d.Writes)
	for key := range d.Calls {
		if callee := g.decl(key); callee != nil {
			maps.Copy(written, callee.Writes)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(written)), func(key string) bool { return !isVariable(g.decl(key)) })
}

func isVariable(d *change.Decl) bool {
	if d == nil {
		return false
	}
	_, ok := d.Object.(*types.Var)
	return ok
}

// below lists some declarations of one version and the nearest that they lead to, up to a number.
func (g *graph) below(side, most int, keys ...string) []*change.Decl {
	var found []*change.Decl
	seen := map[*change.Decl]bool{nil: true}
	add := func(d *change.Decl) {
		if !seen[d] {
			found, seen[d] = append(found, d), true
		}
	}
	for _, key := range keys {
		add(g.Decls[side][key])
	}
	for i := 0; i < len(found) && len(found) < most; i++ {
		for _, used := range g.down(side, found[i]) {
			add(used)
		}
	}
	return found
}

// down lists the declarations that one names, sorted by key.
func (g *graph) down(side int, d *change.Decl) []*change.Decl {
	used, ok := g.used[d]
	if !ok {
		for _, key := range slices.Sorted(maps.Keys(d.Uses)) {
			if other := g.Decls[side][key]; other != nil {
				used = append(used, other)
			}
		}
		g.used[d] = used
	}
	return used
}

// distances are the costs of the cheapest ways up from one declaration.
type distances struct {
	keys []string // the nearest first, from the declaration itself
	cost map[string]int
}

// above finds what may lead to a declaration.
func (g *graph) above(key string) *distances {
	// The more functions have changed, the less of the search each one gets.
	const mostInAll, least, mostForOne = 50_000, 100, 2000
	most := min(max(mostInAll/max(1, len(g.Funcs)), least), mostForOne)
	if found := g.distances[key]; found != nil {
		return found
	}
	found := &distances{cost: map[string]int{}}
	byCost := [][]string{{key}}
	for cost := 0; cost < len(byCost) && len(found.keys) < most; cost++ {
		for _, from := range byCost[cost] {
			if _, seen := found.cost[from]; seen || len(found.keys) == most {
				continue
			}
			found.keys, found.cost[from] = append(found.keys, from), cost
			for _, e := range front(g.up(from), most) {
				for len(byCost) <= cost+e.cost {
					byCost = append(byCost, nil)
				}
				byCost[cost+e.cost] = append(byCost[cost+e.cost], e.to)
			}
		}
	}
	g.distances[key] = found
	return found
}
