package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file shows that some memory is only ever read, by following every value that can lead to it: into callees,
// back to callers, and through private fields and variables. The graph of one function cannot show that, since all
// that outlives a call is one object there.

// mostRoutes bounds the values that one walk follows.
const mostRoutes = 200_000

// route is a value that may lead to the protected memory.
type route struct {
	value ssa.Value
	// direct is set if it may refer to that memory itself. If not, it refers to a container that holds a reference to it.
	direct bool
	// entered is set if it came into its function as an argument, so that it returns only to the calls that passed it.
	entered bool
}

// misuse is an instruction that may write to the protected memory, or that takes it out of sight.
type misuse struct {
	pos  token.Pos
	does string
}

type readersWalk struct {
	analysis *analysis
	// allowsInit is set if a package's initialization may write to the memory. setByInit is set once an init function does.
	allowsInit, setByInit bool

	seen    map[route]bool
	pending []route
	traced  map[ssa.Value]bool
	// entries are the calls by which a function was entered, and returned the indexes of the results that lead to the memory.
	entries  map[*ssa.Function][]entry
	returned map[*ssa.Function][]int
	// containers are the places that a reference was stored in. Each must turn out to be followed too.
	containers []container
	found      *misuse
}

type entry struct {
	call    *ssa.Call
	entered bool
}

type container struct {
	value ssa.Value
	pos   token.Pos
}

func newReadersWalk(a *analysis) *readersWalk {
	return &readersWalk{
		analysis: a, seen: map[route]bool{}, traced: map[ssa.Value]bool{},
		entries: map[*ssa.Function][]entry{}, returned: map[*ssa.Function][]int{},
	}
}

// IsOnlyRead reports whether no code ever changes what an expression's value leads to, or compares it by address.
// One value can then stand in for all equal ones. An error among its results is left out.
func (f *Func) IsOnlyRead(e ast.Expr) error {
	v := f.valueOf(e)
	if v == nil {
		return Value{Func: f}.notFound()
	}
	w := newReadersWalk(f.analysis)
	w.followResults(v)
	return f.misused(w.finish())
}

// ResultsAreOnlyRead is IsOnlyRead for every call of the function.
func (f *Func) ResultsAreOnlyRead() error {
	if f.flow == nil {
		return f.obstacle(site{}, "")
	}
	w := newReadersWalk(f.analysis)
	calls, known := f.unit.callsOf(f.fn)
	if !known {
		w.stop(f.fn.Pos(), "returns it to callers that whet cannot see")
	}
	for _, call := range calls {
		if call.Value() != nil {
			w.followResults(call.Value())
		}
	}
	return f.misused(w.finish())
}

func (f *Func) misused(found *misuse) error {
	if found == nil {
		return nil
	}
	at := f.analysis.source.Fset.Position(found.pos)
	if at.IsValid() && at.Filename != f.file.Path {
		return &Obstacle{Line: f.line, Does: "starts a function that hands it to code that " + found.does, Within: at}
	}
	if !at.IsValid() {
		at.Line = f.line
	}
	return &Obstacle{Line: at.Line, Does: found.does}
}

func (w *readersWalk) followResults(v ssa.Value) {
	results, isTuple := v.Type().(*types.Tuple)
	if !isTuple {
		w.follow(route{value: v, direct: true})
		return
	}
	for i := range results.Len() {
		if !isError(results.At(i).Type()) {
			w.followResult(v, i, false)
		}
	}
}

// followResult follows one result of a call.
func (w *readersWalk) followResult(call ssa.Value, index int, entered bool) {
	if !is[*types.Tuple](call.Type()) {
		w.follow(route{call, true, entered})
		return
	}
	for _, instr := range *call.Referrers() {
		if part, ok := instr.(*ssa.Extract); ok && part.Index == index {
			w.follow(route{part, true, entered})
		}
	}
}

func (w *readersWalk) follow(r route) {
	t := r.value.Type()
	// Even a pointer to what never changes has an address that can be compared.
	canLead := !Immutable(t) || (!w.allowsInit && !Interchangeable(t))
	if canLead {
		w.add(r)
	}
}

func (w *readersWalk) add(r route) {
	if !w.seen[r] {
		w.seen[r], w.pending = true, append(w.pending, r)
	}
}

func (w *readersWalk) stop(pos token.Pos, does string) {
	if w.found == nil {
		w.found = &misuse{pos, does}
	}
}

// finish follows all that is pending, and returns the first misuse, or nil.
func (w *readersWalk) finish() *misuse {
	for len(w.pending) > 0 && w.found == nil {
		r := w.pending[0]
		w.pending = w.pending[1:]
		for _, instr := range w.analysis.usesOf(r.value) {
			w.visit(r, instr)
		}
		if len(w.seen) > mostRoutes {
			w.stop(token.NoPos, "uses it in too many places for whet to follow")
		}
	}
	for _, c := range w.containers {
		// A container that came in as an argument, or from a load, is known by other names too. That does
		// no harm only if initialization is filling the protected memory itself.
		if !w.allowsInit || (!w.seen[route{c.value, true, false}] && !w.seen[route{c.value, true, true}]) {
			w.stop(c.pos, "stores it where whet cannot follow it")
		}
	}
	return w.found
}

func (w *readersWalk) visit(r route, instr ssa.Instruction) {
	same := func(v ssa.Value) { w.follow(route{v, r.direct, r.entered}) }
	loaded := func(v ssa.Value) { w.follow(route{v, true, r.entered}) }
	switch in := instr.(type) {
	case *ssa.DebugRef:
	case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Slice, *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface,
		*ssa.TypeAssert, *ssa.SliceToArrayPointer:
		same(in.(ssa.Value))
	case *ssa.Field, *ssa.Index, *ssa.Range, *ssa.Next, *ssa.Extract:
		loaded(in.(ssa.Value))
	case *ssa.UnOp:
		if in.Op != token.MUL {
			w.stop(in.Pos(), "receives from it")
		}
		loaded(in)
	case *ssa.Lookup:
		if in.Index == r.value {
			w.compares(in)
		} else {
			loaded(in)
		}
	case *ssa.BinOp:
		if !isNil(in.X) && !isNil(in.Y) {
			w.compares(in)
		}
	case *ssa.Convert:
		if !hasInfo(in.Type(), types.IsString) {
			w.stop(in.Pos(), "converts it to an unsafe pointer")
		}
	case *ssa.Store:
		w.assign(r, in, in.Addr, in.Val)
	case *ssa.MapUpdate:
		if in.Key == r.value {
			w.compares(in)
		}
		w.assign(r, in, in.Map, in.Key)
		w.assign(r, in, in.Map, in.Value)
	case *ssa.MakeClosure:
		w.capture(r, in)
	case *ssa.Return:
		w.leave(r, in)
	case ssa.CallInstruction:
		w.pass(r, in)
	default:
		w.stop(instr.Pos(), "passes it on where whet cannot follow it")
	}
}

// compares notes a comparison by address. It does not change a variable, but it does tell one result from another.
func (w *readersWalk) compares(instr ssa.Instruction) {
	if !w.allowsInit {
		w.stop(instr.Pos(), "can tell it from an equal one")
	}
}

// write notes a write through a route, of the given values.
func (w *readersWalk) write(r route, instr ssa.Instruction, values ...ssa.Value) {
	if !r.direct {
		return
	}
	u := w.analysis.unitOf[instr.Parent().Prog]
	if !w.allowsInit || !u.runsOnlyInInit(instr.Parent(), 0) {
		w.stop(instr.Pos(), "may change it")
		return
	}
	w.setByInit = w.setByInit || instr.Parent() != u.ssa.Func("init")
	for _, v := range values {
		w.protectOrigin(v)
	}
}

func (w *readersWalk) assign(r route, instr ssa.Instruction, target, value ssa.Value) {
	if target == r.value {
		w.write(r, instr, value)
	}
	if value == r.value {
		w.hold(r, instr, target)
	}
}

// hold follows the place that a reference is stored in.
func (w *readersWalk) hold(r route, instr ssa.Instruction, target ssa.Value) {
	u := w.analysis.unitOf[instr.Parent().Prog]
	root := target
	for is[*ssa.FieldAddr](root) || is[*ssa.IndexAddr](root) || is[*ssa.Slice](root) {
		root = *root.(ssa.Instruction).Operands(nil)[0]
	}
	field, isField := target.(*ssa.FieldAddr)
	switch {
	case w.isOnlyPrinted(r.value, root):
	// An embedded field is not private: other packages can use the fields and methods that it promotes.
	case isField && u.slotName(field) != "" && !fieldOf(field).Exported() && !fieldOf(field).Embedded() && !isLocalStruct(root):
		if u.namedForOtherSystems(fieldOf(field).Name()) {
			w.stop(instr.Pos(), "stores it in a field that a file for another system uses")
		}
		if u.uses().compared[fieldOf(field).Name()] {
			w.compares(instr)
		}
		for _, use := range u.uses().fields[fieldOf(field).Name()] {
			w.follow(route{value: use, direct: is[*ssa.Field](use)})
		}
	case is[*ssa.Alloc](root), is[*ssa.MakeSlice](root), is[*ssa.MakeMap](root):
		w.follow(route{root, false, r.entered})
	case is[*ssa.Global](root) && u.slotName(root) != "":
		w.follow(route{value: root})
	default:
		w.containers = append(w.containers, container{target, instr.Pos()})
	}
}

// isOnlyPrinted reports whether a value goes into the arguments of fmt.Sprintf or the like, which runs no method on it.
func (w *readersWalk) isOnlyPrinted(v, array ssa.Value) bool {
	boxed, isBoxed := v.(*ssa.MakeInterface)
	arguments, isMade := array.(*ssa.Alloc)
	if !isBoxed || !isMade || arguments.Comment != "varargs" || isTypeParam(boxed.X.Type()) || !FormatsPlainly(boxed.X.Type()) {
		return false
	}
	for _, instr := range *arguments.Referrers() {
		if list, ok := instr.(*ssa.Slice); ok && len(*list.Referrers()) == 1 {
			call, ok := (*list.Referrers())[0].(*ssa.Call)
			if !ok || call.Call.StaticCallee() == nil {
				return false
			}
			m := w.analysis.modelOf(call.Call.StaticCallee())
			return m != nil && m.recovers
		}
	}
	return false
}

// isLocalStruct reports whether an address is that of a variable on the stack, all of whose uses are in one function.
func isLocalStruct(address ssa.Value) bool {
	variable, ok := address.(*ssa.Alloc)
	return ok && !variable.Heap
}

func (w *readersWalk) capture(r route, closure *ssa.MakeClosure) {
	body := closure.Fn.(*ssa.Function)
	for i, binding := range closure.Bindings {
		if binding == r.value {
			w.follow(route{value: body.FreeVars[i], direct: r.direct})
		}
	}
}

// leave follows a result to the callers.
func (w *readersWalk) leave(r route, ret *ssa.Return) {
	fn := ret.Parent()
	for index, result := range ret.Results {
		if result != r.value {
			continue
		}
		if r.entered {
			w.returned[fn] = append(w.returned[fn], index)
			for _, e := range w.entries[fn] {
				w.followResult(e.call, index, e.entered)
			}
			continue
		}
		calls, known := w.analysis.unitOf[fn.Prog].callsOf(fn)
		if !known {
			w.stop(ret.Pos(), "returns it")
		}
		for _, call := range calls {
			if call.Value() != nil {
				w.followResult(call.Value(), index, false)
			}
		}
	}
}

// pass follows an argument into a call.
func (w *readersWalk) pass(r route, instr ssa.CallInstruction) {
	call := instr.Common()
	if builtin, ok := call.Value.(*ssa.Builtin); ok {
		w.passToBuiltin(r, instr, builtin.Name())
		return
	}
	// FieldByNameFunc calls the function that it is given, which may change what that has captured.
	if call.IsInvoke() && describesType(call.Method) && !is[*types.Signature](r.value.Type().Underlying()) {
		return
	}
	callee := call.StaticCallee()
	if callee == nil || call.Value == r.value {
		w.stop(instr.Pos(), "passes it to code that whet cannot see")
		return
	}
	m := w.analysis.modelOf(callee)
	for i, arg := range call.Args {
		switch {
		case arg != r.value:
		case m != nil && !m.fromSource:
			w.passToModel(r, instr, m, i)
		default:
			w.enter(r, instr, callee, i)
		}
	}
}

func (w *readersWalk) enter(r route, instr ssa.CallInstruction, callee *ssa.Function, index int) {
	body := w.analysis.withBody(callee)
	if body == nil {
		w.stop(instr.Pos(), "passes it to code that whet cannot see")
		return
	}
	w.follow(route{body.Params[index], r.direct, true})
	if e := (entry{instr.Value(), r.entered}); e.call != nil && !slices.Contains(w.entries[body], e) {
		w.entries[body] = append(w.entries[body], e)
		for _, result := range w.returned[body] {
			w.followResult(e.call, result, e.entered)
		}
	}
}

func (w *readersWalk) passToModel(r route, instr ssa.CallInstruction, m *model, index int) {
	call := instr.Common()
	is := func(word string) bool { return slices.Contains(m.arguments[word], index) }
	from := func(word string) bool {
		return slices.ContainsFunc(m.arguments[word], func(first int) bool { return index >= first })
	}
	isReceiver := index == 0 && call.StaticCallee().Signature.Recv() != nil
	hasCallback := slices.ContainsFunc(call.Args, func(arg ssa.Value) bool { return mayBe[*types.Signature](arg.Type()) })
	isLent := slices.ContainsFunc(contracts, func(c contract) bool { return is(c.method) })
	if m.effects&(Blocks|Synchronises) != 0 {
		w.compares(instr) // two equal locks are still two locks
	}
	if m.inspects && isError(r.value.Type()) {
		w.compares(instr) // as errors.Is does
	}
	switch {
	case is("writes"), is("changes"):
		w.stop(instr.Pos(), "may change it")
	case m.opaque, m.streams, m.unwraps, isLent, len(m.arguments["stores"]) > 0, hasCallback && !isReceiver,
		is("output"), is("input"), is("methods"), from("hands"), from("keeps"), from("formats"):
		w.stop(instr.Pos(), "passes it to code that may keep or change it")
	case m.copies, instr.Value() == nil, len(m.arguments["parts"]) > 0 && !is("parts"):
	default:
		w.follow(route{instr.Value(), true, r.entered})
	}
}

func (w *readersWalk) passToBuiltin(r route, instr ssa.CallInstruction, name string) {
	args := instr.Common().Args
	switch name {
	case "len", "cap":
	case "append", "copy":
		if args[0] == r.value {
			w.write(r, instr, args[1])
			if name == "append" {
				w.follow(route{instr.Value(), r.direct, r.entered})
			}
		}
		if args[1] != r.value || holdsOnlyImmutable(args[1].Type()) {
			return
		}
		if name == "append" {
			w.holdInList(r, instr, instr.Value(), map[ssa.Value]bool{})
		} else {
			w.hold(r, instr, args[0])
		}
	case "clear", "delete":
		if args[0] == r.value {
			w.write(r, instr)
		}
	case "ssa:wrapnilchk":
		w.follow(route{instr.Value(), r.direct, r.entered})
	default:
		w.stop(instr.Pos(), "passes it to "+name)
	}
}

// holdInList follows a list that references are appended to, from where its arrays are made.
func (w *readersWalk) holdInList(r route, instr ssa.Instruction, list ssa.Value, seen map[ssa.Value]bool) {
	if seen[list] || isNil(list) {
		return
	}
	seen[list] = true
	switch list := list.(type) {
	case *ssa.Phi:
		for _, edge := range list.Edges {
			w.holdInList(r, instr, edge, seen)
		}
		return
	case *ssa.Call:
		if builtin, ok := list.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "append" {
			w.follow(route{list, false, r.entered})
			w.holdInList(r, instr, list.Call.Args[0], seen)
			return
		}
	}
	w.hold(r, instr, list)
}
