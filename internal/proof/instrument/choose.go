package instrument

import (
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/proof/change"
)

// Bounds on the ops of each kind. Every op is compiled and linked, and shares the search's time.
const (
	mostPublicCallers  = 200
	mostPrivateCallers = 120
	mostRelated        = 100
	mostOps            = 500 // with the rest of the exported functions
	mostExtraOps       = 200 // the constructors and methods that those call for

	mostConstructors = 4  // of one type
	mostMethods      = 20 // of one interface, or of one type in a package that is not a home
)

// choose picks the ops. Those that matter most come first, so a bound leaves out the least useful.
func (p *planner) choose() {
	var callers, related [][]string
	for _, f := range p.Funcs {
		if o := p.opFor(f.Key); o.whyNot == "" {
			p.add(o)
		}
		callers = append(callers, p.graph.above(f.Key).keys)
		related = append(related, byScore(p.relatedTo(f.Key)))
	}
	promoted := p.promotedMethods()
	isExported := func(o *op) bool { return o.Hidden || p.isPublic(o) }
	p.addInTurns(callers, promoted, mostPublicCallers, p.isPublic)
	p.addInTurns(callers, promoted, mostPrivateCallers, func(*op) bool { return true })
	p.addInTurns(related, promoted, mostRelated, isExported)
	p.addSetters()

	needed := p.addNeeded(0, true)
	var exported, hidden []string
	for _, key := range p.keys {
		d := p.Decls[change.New][key]
		switch receiver := receiverOf(d); {
		case d.Func == nil || !d.Object.Exported() || p.byPath[d.Object.Pkg().Path()] == nil:
		case receiver != nil && !receiver.Obj().Exported():
			hidden = append(hidden, key)
		default:
			exported = append(exported, key)
		}
	}
	p.addInTurns([][]string{slices.Concat(exported, hidden)}, promoted, mostOps-len(p.ops), func(*op) bool { return true })
	p.addNeeded(needed, false)
}

// add chooses an op, unless it has been chosen before.
func (p *planner) add(o *op) {
	if o.chosen {
		return
	}
	o.Public = p.isPublic(o)
	o.CallersEdited = !o.Public && p.allCallersEdited(o.Key)
	o.chosen = true
	o.Constants = p.constantArguments(o)
	p.ops = append(p.ops, o)
}

// addInTurns chooses up to most ops from the fronts of the lists, so that no changed function is left without.
func (p *planner) addInTurns(lists [][]string, promoted map[string][]member, most int, wanted func(*op) bool) {
	next := func(list []string) (rest []string) {
		for i, key := range list {
			ops := []*op{p.opFor(key)}
			for _, m := range promoted[key] {
				ops = append(ops, p.describe(m))
			}
			for _, o := range ops {
				if !o.chosen && o.callable() && wanted(o) {
					p.add(o)
					most--
					return list[i:]
				}
			}
		}
		return nil
	}
	lists = slices.Clone(lists)
	for len(lists) > 0 && most > 0 {
		for i := 0; i < len(lists) && most > 0; i++ {
			lists[i] = next(lists[i])
		}
		lists = slices.DeleteFunc(lists, func(list []string) bool { return list == nil })
	}
}

// promotedMethods lists the exported methods that types get from embedded fields, in either
// version, by the key of the method's declaration.
func (p *planner) promotedMethods() map[string][]member {
	promoted := map[string][]member{}
	for _, h := range p.homes {
		for _, pkg := range h.versions {
			scope := pkg.Types.Scope()
			for _, name := range scope.Names() {
				named := namedType(scope.Lookup(name))
				if named == nil || !embedsAny(named) {
					continue
				}
				for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
					key, m := change.Key(method.Obj()), member{h.path, name, method.Obj().Name()}
					if key != m.key() && method.Obj().Exported() && !slices.Contains(promoted[key], m) {
						promoted[key] = append(promoted[key], m)
					}
				}
			}
		}
	}
	return promoted
}

func embedsAny(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), (*types.Var).Embedded)
}

// addNeeded chooses, for the ops from the given one on, the constructors of what they take and
// the methods of the interfaces that they return. It returns how many ops it has now dealt with.
func (p *planner) addNeeded(from int, nearChange bool) int {
	last, most := len(p.ops), len(p.ops)+mostExtraOps
	seen := map[types.Type]bool{}
	for i := from; i < len(p.ops) && len(p.ops) < most; i++ {
		o := p.ops[i]
		if !o.callable() {
			continue
		}
		p.addInterfaceMethods(o)
		p.eachValueType(o.signature.Params(), seen, func(named *types.Named) {
			if p.byPath[named.Obj().Pkg().Path()] != nil {
				p.addConstructors(named)
			} else if nearChange && i < last {
				p.addConstructors(named)
				p.addMethods(named)
			}
		})
	}
	return len(p.ops)
}

// eachValueType visits the types outside the standard library of which a caller has to make values.
func (p *planner) eachValueType(t types.Type, seen map[types.Type]bool, visit func(*types.Named)) {
	change.EachNamed(t, seen, func(named *types.Named) bool {
		if p.isStandard(named) {
			return false
		}
		fields, isStruct := named.Underlying().(*types.Struct)
		if isStruct || types.IsInterface(named) || named.NumMethods() > 0 {
			visit(named)
		}
		if !isStruct {
			return true
		}
		for f := range fields.Fields() {
			if f.Exported() || named.NumMethods() == 0 {
				p.eachValueType(f.Type(), seen, visit)
			}
		}
		return false
	})
}

// addConstructors chooses functions that make a type, since made-up private fields could break its invariants.
func (p *planner) addConstructors(named *types.Named) {
	var exported, methods, private []member
	for _, m := range p.constructorsOf(named) {
		switch {
		case !token.IsExported(m.name):
			private = append(private, m)
		case m.typeName != "":
			methods = append(methods, m)
		default:
			exported = append(exported, m)
		}
	}
	if p.addSome(exported, mostConstructors) == 0 {
		p.addSome(methods, mostConstructors)
		p.addSome(private, mostConstructors)
	}
}

// addMethods chooses the exported methods of a type, by which a script fills a value and looks at it.
func (p *planner) addMethods(named *types.Named) {
	var methods []member
	for method := range named.Origin().Methods() {
		if method.Exported() {
			methods = append(methods, member{method.Pkg().Path(), named.Obj().Name(), method.Name()})
		}
	}
	p.addSome(methods, mostMethods)
}

// addSome chooses the first few that can be called, and returns how many it found.
func (p *planner) addSome(members []member, most int) (found int) {
	for _, m := range members {
		if found == most {
			break
		}
		if o := p.describe(m); o.callable() {
			p.add(o)
			found++
		}
	}
	return found
}

// constructorsOf lists the functions and methods of a type's package that return one without taking one.
func (p *planner) constructorsOf(named *types.Named) []member {
	path := named.Obj().Pkg().Path()
	if p.constructors[path] == nil {
		p.constructors[path] = map[string][]member{}
		if h := p.homeFor(path); h != nil && h.view(change.New, path) != nil {
			findConstructors(h.view(change.New, path), p.constructors[path])
		}
	}
	return p.constructors[path][change.Key(named.Obj())]
}

func findConstructors(pkg *types.Package, byType map[string][]member) {
	add := func(fn *types.Func, typeName string) {
		for result := range fn.Signature().Results().Variables() {
			made := change.NamedOf(result.Type())
			if made != nil && !takes(fn, made) {
				key := change.Key(made.Obj())
				byType[key] = append(byType[key], member{pkg.Path(), typeName, fn.Name()})
			}
		}
	}
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if fn, ok := obj.(*types.Func); ok {
			add(fn, "")
		} else if named := namedType(obj); named != nil {
			for method := range named.Methods() {
				add(method, name)
			}
		}
	}
}

func takes(fn *types.Func, named *types.Named) bool {
	for param := range withReceiver(fn.Signature(), receiverType(fn)).Params().Variables() {
		if taken := change.NamedOf(param.Type()); taken != nil && taken.Origin() == named.Origin() {
			return true
		}
	}
	return false
}

// addInterfaceMethods chooses the methods of the named interfaces that an op returns, as a middleware does.
func (p *planner) addInterfaceMethods(from *op) {
	for result := range from.signature.Results().Variables() {
		named, ok := types.Unalias(result.Type()).(*types.Named)
		if !ok || !types.IsInterface(named) || named.Obj().Pkg() == nil {
			continue
		}
		iface := named.Underlying().(*types.Interface)
		receiver, ok := from.home.spell(named)
		if !ok || (p.isStandard(named) && iface.NumMethods() > mostMethods) {
			continue
		}
		methods := slices.DeleteFunc(slices.Collect(iface.Methods()), func(m *types.Func) bool { return !m.Exported() })
		for _, method := range methods[:min(len(methods), mostMethods)] {
			if !p.Fits(method.Type()) {
				continue
			}
			o := p.interfaceMethod(from.home, named, receiver, method)
			o.returnedBy = append(o.returnedBy, from.runs...)
			// The method may run a literal of the function that returned the value.
			for _, key := range from.runs {
				if len(p.graph.literals[key]) > 0 {
					o.runs = append(o.runs, key)
				}
			}
			p.add(o)
		}
	}
}

func (p *planner) interfaceMethod(h *home, named *types.Named, receiver string, method *types.Func) *op {
	// Each home has its own, since a binary may lack the others.
	m := member{h.path, "(" + receiver + ")", method.Name()}
	if o := p.described[m]; o != nil {
		return o
	}
	o := &op{
		Op:   Op{Package: named.Obj().Pkg().Path(), Name: named.Obj().Name() + "." + method.Name(), Method: true, Hidden: true},
		home: h, expr: m.typeName + "." + m.name, spelling: m.name, signature: withReceiver(method.Signature(), named),
	}
	for _, d := range p.graph.methods[method.Name()] {
		if hasMethodsOf(receiverOf(d), named.Underlying().(*types.Interface)) {
			o.runs = append(o.runs, d.Key)
		}
	}
	p.described[m] = o
	return o
}

// dropBrokenOps leaves out the ops that do not compile in both versions, since one would fail the
// whole build. A changed function stays for the sake of its real calls.
func (p *planner) dropBrokenOps() {
	for _, h := range p.homes {
		ops := p.opsOf(h)
		var snippets []string
		for _, o := range ops {
			snippets = append(snippets, "var _ = "+o.expr)
		}
		for i, err := range h.checkBoth(snippets) {
			if err != nil {
				ops[i].Uncallable = "whet could not write a call of it: " + err.Error()
			}
		}
	}
	p.ops = slices.DeleteFunc(p.ops, func(o *op) bool { return o.Uncallable != "" && (o.promoted || p.Func(o.Key) == nil) })
}

// opsOf lists the ops that a home registers.
func (p *planner) opsOf(h *home) []*op {
	return slices.DeleteFunc(slices.Clone(p.ops), func(o *op) bool { return o.home != h || !o.callable() })
}
