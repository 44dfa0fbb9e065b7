package instrument

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
)

// State says what the change to one function can do to the state that calls share. It decides
// which of the checks of concurrency and memory are worth their time.
type State struct {
	// Writes is set if it may now write a package variable or a field that calls only read before.
	// WritesFields is set if a field is among those.
	Writes, WritesFields bool
	// Starts is set if it has a go statement, and Synchronizes if it uses locks or atomics in a way that may have changed.
	Starts, Synchronizes bool
	// Pools is set if it uses a sync.Pool, which serves one goroutine as well as many.
	Pools bool
	// Unlocks is set if locks or atomics that the old code used may be gone or changed.
	Unlocks bool
	// StoresLoaded is set if it now stores to an atomic, without a lock, a value that the same statement loads from it.
	StoresLoaded bool
	// Stores is set if either version adds to or removes from a map or a slice that outlives the call.
	Stores bool
	// Evicted and Evicts are set if the old and the new version have code that may bound what they store.
	Evicted, Evicts bool
	// KeepsForever is set if it writes new state that neither the clock nor another function renews.
	KeepsForever bool
	// Uncopies is set if the old version cloned a text, and the new one does not.
	Uncopies bool
	// Goroutines is set if its module shows any sign of them.
	Goroutines bool
	// Indivisible lists the ops that lead to it, and that the old code lets take effect in one step.
	Indivisible []int
}

// MayRace reports whether the change can add a data race.
func (s State) MayRace() bool { return s.Writes || s.Starts || s.Synchronizes }

func (p *planner) state(t *Target) (s State) {
	key := t.Func.Key
	old, now := p.Decls[change.Old][key], p.Decls[change.New][key]
	if now == nil || now.Func == nil || now.IsInit() {
		return s
	}
	s.Writes, s.WritesFields = p.writesMore(old, now)
	if s.Writes || p.Edited(key) {
		s.Starts, s.Pools = now.Starts, now.Calls["sync.Pool.Get"] || now.Calls["sync.Pool.Put"]
		s.Unlocks = old != nil && !keepsItsLock(old, now) && (synchronizes(old) || p.dropsLockedCall(old, now))
		s.Synchronizes = s.Unlocks || synchronizes(now) && (old == nil || !keepsItsLock(old, now)) || p.readsUnlocked(old, now)
		s.StoresLoaded = s.Unlocks && storesLoaded(now) && !storesLoaded(old)
		s.Stores = stores(now) || old != nil && stores(old)
		s.KeepsForever = p.keepsForever(now)
		s.Evicted = old != nil && p.evicts(old)
		s.Uncopies = old != nil && old.Calls["strings.Clone"] && !now.Calls["strings.Clone"]
	}
	s.Evicts = slices.ContainsFunc(p.nearBeneath(change.New, key), func(d *change.Decl) bool { return p.Func(d.Key) != nil && p.evicts(d) })
	if !s.MayRace() {
		return s
	}
	s.Goroutines = p.moduleUsesGoroutines(now.Func.Package)
	const mostCallers = 16
	for _, id := range append(slices.Clone(front(t.Callers, mostCallers)), t.Op) {
		if id >= 0 && !slices.ContainsFunc(p.ops[id].runs, func(key string) bool { return !p.isIndivisible(key, 0) }) {
			s.Indivisible = append(s.Indivisible, id)
		}
	}
	return s
}

func synchronizes(d *change.Decl) bool { return d.Uses["sync"] || d.Uses["sync/atomic"] }

// wholeLock returns the statements with which a function holds one mutex from start to end, if it synchronizes in no other way.
func wholeLock(d *change.Decl) string {
	if d.Func == nil || len(d.Func.Decl.Body.List) < 2 {
		return ""
	}
	lock, unlock := d.File.Text(d.Func.Decl.Body.List[0]), d.File.Text(d.Func.Decl.Body.List[1])
	uses := 0
	for n := range ast.Preorder(d.Func.Decl.Body) {
		if id, ok := n.(*ast.Ident); ok && strings.HasPrefix(change.Key(d.Info.Uses[id]), "sync") {
			uses++
		}
	}
	if uses != 2 || !strings.HasSuffix(lock, ".Lock()") || unlock != "defer "+strings.TrimSuffix(lock, "Lock()")+"Unlock()" {
		return ""
	}
	return lock
}

func keepsItsLock(old, now *change.Decl) bool {
	return wholeLock(old) != "" && wholeLock(old) == wholeLock(now)
}

// dropsLockedCall reports whether a function no longer calls one that synchronizes.
func (p *planner) dropsLockedCall(old, now *change.Decl) bool {
	for callee := range old.Calls {
		if d := p.Decls[change.Old][callee]; d != nil && !now.Calls[callee] && synchronizes(d) {
			return true
		}
	}
	return false
}

// readsUnlocked reports whether a method of a type with a lock now uses another of its fields.
func (p *planner) readsUnlocked(old, now *change.Decl) bool {
	receiver := receiverOf(now)
	if old == nil || receiver == nil || wholeLock(now) != "" || !holdsLock(receiver) {
		return false
	}
	return slices.ContainsFunc(fieldKeys(receiver), func(key string) bool { return now.Uses[key] && !old.Uses[key] })
}

func fieldKeys(t types.Type) (keys []string) {
	if named := change.NamedOf(t); named != nil {
		if fields, ok := named.Underlying().(*types.Struct); ok {
			for f := range fields.Fields() {
				keys = append(keys, change.Key(f))
			}
		}
	}
	return keys
}

// stateUse is a place where a function names a package variable, or a field of an object that it has not made itself.
type stateUse struct {
	key   string
	owner types.Type // nil for a package variable
	// value is the whole expression, with the fields and elements that it selects, and parent the node around that.
	value  ast.Expr
	parent ast.Node
}

func stateUses(d *change.Decl) (uses []stateUse) {
	if d.Func == nil {
		return nil
	}
	made := madeLocally(d)
	ast.PreorderStack(d.Func.Decl.Body, nil, func(n ast.Node, stack []ast.Node) bool {
		id, isName := n.(*ast.Ident)
		v, isVariable := d.Info.Uses[id].(*types.Var)
		if !isName || !isVariable || change.Key(v) == "" {
			return true
		}
		use := stateUse{key: change.Key(v), value: id}
		selector, isSelected := stack[len(stack)-1].(*ast.SelectorExpr)
		if v.IsField() {
			if !isSelected || selector.Sel != id {
				return true // it is a key of a literal
			}
			if root, ok := ast.Unparen(selector.X).(*ast.Ident); ok && made[d.Info.Uses[root]] {
				return true
			}
			use.owner = d.Info.TypeOf(selector.X)
		}
		for _, use.parent = range slices.Backward(stack) {
			if !selectsPart(d.Info, use.parent, use.value) {
				break
			}
			use.value = use.parent.(ast.Expr)
		}
		uses = append(uses, use)
		return true
	})
	return uses
}

// madeLocally finds the variables that hold a struct, or that are defined as a pointer to a new one.
func madeLocally(d *change.Decl) map[types.Object]bool {
	made := map[types.Object]bool{}
	for n := range ast.Preorder(d.Func.Decl.Body) {
		switch n := n.(type) {
		case *ast.ValueSpec:
			for _, name := range n.Names {
				if obj := d.Info.Defs[name]; obj != nil && len(n.Values) == 0 {
					_, made[obj] = obj.Type().Underlying().(*types.Struct)
				}
			}
		case *ast.AssignStmt:
			if name, ok := n.Lhs[0].(*ast.Ident); ok && d.Info.Defs[name] != nil {
				_, isLiteral := n.Rhs[0].(*ast.CompositeLit)
				if address, ok := n.Rhs[0].(*ast.UnaryExpr); ok {
					_, isLiteral = address.X.(*ast.CompositeLit)
				}
				made[d.Info.Defs[name]] = isLiteral || isBuiltinCall(d.Info, n.Rhs[0], "new")
			}
		}
	}
	return made
}

func isBuiltinCall(info *types.Info, n ast.Node, names ...string) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return false
	}
	id, _ := call.Fun.(*ast.Ident)
	builtin, ok := info.Uses[id].(*types.Builtin)
	return ok && slices.Contains(names, builtin.Name())
}

// selectsPart reports whether a node stands for an expression, or for a field or some elements of it.
func selectsPart(info *types.Info, n ast.Node, of ast.Expr) bool {
	switch n := n.(type) {
	case *ast.ParenExpr, *ast.StarExpr:
		return true
	case *ast.IndexExpr:
		return n.X == of
	case *ast.SliceExpr:
		return n.X == of
	case *ast.SelectorExpr:
		_, isVariable := info.Uses[n.Sel].(*types.Var)
		return isVariable
	}
	return false
}

func (u stateUse) isAssigned() bool {
	switch parent := u.parent.(type) {
	case *ast.AssignStmt:
		return slices.Contains(parent.Lhs, u.value)
	case *ast.IncDecStmt:
		return true
	}
	return false
}

// mayWrite is false only where the use is seen to read.
func (u stateUse) mayWrite(info *types.Info) bool {
	t := info.TypeOf(u.value)
	switch parent := u.parent.(type) {
	case *ast.UnaryExpr:
		return parent.Op == token.AND
	case *ast.RangeStmt, *ast.BinaryExpr:
		return false
	case *ast.SelectorExpr:
		method, ok := info.Uses[parent.Sel].(*types.Func)
		if ok && !isConstantType(t) {
			_, byPointer := method.Signature().Recv().Type().(*types.Pointer)
			return byPointer || refersToMemory(t)
		}
		return false
	case *ast.CallExpr:
		callee := calleeOf(info, parent)
		isSource := len(parent.Args) > 1 && parent.Args[0] != u.value && isBuiltinCall(info, parent, "append", "copy")
		isRead := strings.HasPrefix(callee, "bytes.") && !strings.Contains(callee, "NewBuffer") || strings.HasSuffix(callee, ".Write")
		if isSource || isRead || isBuiltinCall(info, parent, "len", "cap") {
			return false
		}
	}
	return u.isAssigned() || refersToMemory(t)
}

// constantTypes are those whose values any number of goroutines may use.
var constantTypes = []string{"regexp.Regexp", "strings.Replacer", "unicode.RangeTable", "reflect.Type", "time.Time", "time.Location"}

func isConstantType(t types.Type) bool {
	named := change.NamedOf(t)
	return isError(t) || named != nil && slices.Contains(constantTypes, change.Key(named.Obj()))
}

// refersToMemory reports whether code that has a copy of a value can write what the original refers to.
func refersToMemory(t types.Type) bool {
	if t == nil || isConstantType(t) {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return false
	case *types.Array:
		return refersToMemory(t.Elem())
	case *types.Tuple: // of a lookup in a map
		return refersToMemory(t.At(0).Type())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return refersToMemory(f.Type()) })
	}
	return true
}

// writesMore reports whether a function may write shared state that it did not. An object that has
// no lock and whose fields the old code wrote too cannot have been shared.
func (p *planner) writesMore(old, now *change.Decl) (writes, fields bool) {
	var written map[string]bool
	for _, use := range stateUses(now) {
		isNew := p.AddedField(use.key) || use.owner == nil && (p.Moved(use.key) || old == nil || !old.Uses[use.key])
		isNewlyAssigned := use.isAssigned() && (old == nil || !old.Writes[use.key])
		if !isNewlyAssigned && (!isNew || !use.mayWrite(now.Info)) {
			continue
		}
		if use.owner == nil {
			writes = true
			continue
		}
		if written == nil {
			written = p.writtenBefore(now.Key)
		}
		if holdsLock(use.owner) || !slices.ContainsFunc(fieldKeys(use.owner), func(key string) bool { return written[key] }) {
			return true, true
		}
	}
	return writes, false
}

func storesLoaded(d *change.Decl) bool {
	// variableOf returns the source of the atomic on which a node calls a method or a function with some verb.
	variableOf := func(n ast.Node, verb string) string {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			return ""
		}
		switch name, isAtomic := strings.CutPrefix(calleeOf(d.Info, call), "sync/atomic."); {
		case isAtomic && strings.HasPrefix(name, verb):
			return d.File.Text(call.Args[0])
		case isAtomic && strings.HasSuffix(name, "."+verb):
			return strings.TrimSuffix(d.File.Text(call.Fun), verb)
		}
		return ""
	}
	if d.Calls["sync.Mutex.Lock"] || d.Calls["sync.RWMutex.Lock"] {
		return false
	}
	for n := range ast.Preorder(d.Node) {
		if stored := variableOf(n, "Store"); stored != "" {
			for inner := range ast.Preorder(n) {
				if variableOf(inner, "Load") == stored {
					return true
				}
			}
		}
	}
	return false
}

// writtenBefore has what the old version of a function assigns to, itself or in those nearest beneath it.
// For a new function it has what its callers did.
func (p *planner) writtenBefore(key string) map[string]bool {
	keys := []string{key}
	if p.Decls[change.Old][key] == nil {
		keys = p.Callers(key)
	}
	written := map[string]bool{}
	for _, each := range keys {
		for _, d := range p.nearBeneath(change.Old, each) {
			for _, use := range stateUses(d) {
				written[use.key] = written[use.key] || use.isAssigned()
			}
		}
	}
	return written
}

func stores(d *change.Decl) bool {
	return slices.ContainsFunc(stateUses(d), func(use stateUse) bool {
		if element, ok := use.value.(*ast.IndexExpr); ok && use.isAssigned() {
			_, isMap := d.Info.TypeOf(element.X).Underlying().(*types.Map)
			return isMap
		}
		return isBuiltinCall(d.Info, use.parent, "append", "delete", "clear") && use.parent.(*ast.CallExpr).Args[0] == use.value
	})
}

// evicts reports whether a function removes from a store, tests its size, or keeps it in a list of some length.
func (p *planner) evicts(d *change.Decl) bool {
	if d.Uses["weak"] || d.Uses["unique"] || d.Uses["container/list"] {
		return true
	}
	return slices.ContainsFunc(stateUses(d), func(use stateUse) bool {
		if isBuiltinCall(d.Info, use.parent, "len", "delete", "clear") {
			return true
		}
		if selector, ok := use.parent.(*ast.SelectorExpr); ok {
			return p.mayEvict(d.Info.Uses[selector.Sel], use)
		}
		if compared, ok := use.parent.(*ast.BinaryExpr); ok {
			return slices.Contains([]token.Token{token.LSS, token.LEQ, token.GTR, token.GEQ}, compared.Op) && p.isAdded(use.key)
		}
		_, isSent := use.parent.(*ast.SendStmt)
		return isSent || isListElement(d.Info, use.value) && p.isAdded(use.key) && use.mayWrite(d.Info)
	})
}

func (p *planner) isAdded(key string) bool { return p.AddedField(key) || p.Moved(key) }

// mayEvict reports whether a method that is called on some state may bound a store: by its name, as
// a counter's, or as one of a cache whose code is not among the changed.
func (p *planner) mayEvict(method types.Object, use stateUse) bool {
	key := change.Key(method)
	switch {
	case strings.HasPrefix(key, "sync.Map."):
		return strings.Contains(key, "Delete") || strings.HasSuffix(key, "Clear")
	case strings.HasPrefix(key, "sync/atomic."):
		return p.isAdded(use.key)
	}
	return key != "" && p.isAdded(use.key) && p.Func(key) == nil && strings.Contains(strings.Split(method.Pkg().Path(), "/")[0], ".")
}

func isListElement(info *types.Info, e ast.Expr) bool {
	for n := range ast.Preorder(e) {
		if element, ok := n.(*ast.IndexExpr); ok && info.TypeOf(element.X) != nil {
			if _, isMap := info.TypeOf(element.X).Underlying().(*types.Map); !isMap {
				return true
			}
		}
	}
	return false
}

// isIndivisible reports whether the old version of a function leaves shared state alone, guards its
// own use of it, or leaves that to one other function that does.
func (p *planner) isIndivisible(key string, depth int) bool {
	const deepest = 4
	d := p.Decls[change.Old][key]
	if d == nil || depth > deepest {
		return false
	}
	beneath := p.graph.below(change.Old, mostBeneath, key)
	// Random numbers are drawn in the order of the calls, so their results fit no serial order.
	if slices.ContainsFunc(beneath, func(d *change.Decl) bool {
		return d.Uses["math/rand"] || d.Uses["math/rand/v2"] || d.Uses["crypto/rand"]
	}) {
		return false
	}
	if synchronizes(d) {
		return !callsAtomic(d, "Load") || !callsAtomic(d, "Store")
	}
	if changesState(d) {
		return false
	}
	var stateful []string
	for n := range ast.Preorder(d.Node) {
		if call, ok := n.(*ast.CallExpr); ok {
			if callee := calleeOf(d.Info, call); slices.ContainsFunc(p.graph.below(change.Old, mostBeneath, callee), changesState) {
				stateful = append(stateful, callee)
			}
		}
	}
	return len(stateful) == 0 || len(stateful) == 1 && p.isIndivisible(stateful[0], depth+1)
}

func changesState(d *change.Decl) bool {
	return d.Func != nil && (synchronizes(d) || slices.ContainsFunc(stateUses(d), stateUse.isAssigned))
}

func callsAtomic(d *change.Decl, verb string) bool {
	for callee := range d.Calls {
		if strings.HasPrefix(callee, "sync") && strings.Contains(callee, "."+verb) {
			return true
		}
	}
	return false
}
