package instrument

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
)

// Bounds on what one home offers for the interfaces in its ops.
const (
	mostTypesVisited = 3000
	mostStandIns     = 60
	mostForAny       = 20 // own types for an empty interface
)

// holders returns nil pointers to the types that the interfaces of a home's ops may hold, and the
// declarations of those that are made up.
func (p *planner) holders(h *home, ops []*op) (pointers, declarations []string) {
	var names, snippets []string
	add := func(name, declaration string) {
		if !slices.Contains(names, name) {
			names, declarations = append(names, name), append(declarations, declaration)
			snippets = append(snippets, declaration+"\nvar _ *"+name)
		}
	}
	own := slices.DeleteFunc(h.ownTypes(), func(named *types.Named) bool { return !p.Fits(named) })
	standIns := 0
	for _, t := range p.interfacesIn(ops) {
		iface := t.Underlying().(*types.Interface)
		fitting := p.fitting(own, iface)
		for _, named := range fitting {
			add(named.Obj().Name(), "")
		}
		// Only its own package can implement an interface with a private method, and that has done so.
		isPrivate := func(m *types.Func) bool { return !m.Exported() }
		closed := len(fitting) > 0 && slices.ContainsFunc(slices.Collect(iface.Methods()), isPrivate)
		if iface.Empty() || isError(t) || closed || standIns == mostStandIns {
			continue
		}
		name := fmt.Sprint("whetStandIn", p.standInsNamed)
		if declaration, ok := p.standIn(h, name, iface); ok {
			add(name, declaration)
			standIns++
			p.standInsNamed++
		}
	}

	all := declarations
	declarations = nil
	for i, err := range h.checkBoth(snippets) {
		if err != nil {
			continue
		}
		pointers = append(pointers, "(*"+names[i]+")(nil)")
		if all[i] != "" {
			declarations, p.standIns[names[i]] = append(declarations, all[i]), all[i]
		}
	}
	return pointers, declarations
}

// fitting lists the own types that implement an interface. Any type fits an empty one, so for
// that it lists those that the changed code names, as it does in a type switch.
func (p *planner) fitting(own []*types.Named, iface *types.Interface) []*types.Named {
	if !iface.Empty() {
		return slices.DeleteFunc(slices.Clone(own), func(named *types.Named) bool {
			return !types.Implements(types.NewPointer(named), iface)
		})
	}
	named := slices.DeleteFunc(slices.Clone(own), func(named *types.Named) bool {
		return !slices.ContainsFunc(p.graph.users(change.Key(named.Obj())), func(user string) bool { return p.Func(user) != nil })
	})
	return named[:min(len(named), mostForAny)]
}

// interfacesIn lists the interfaces of which a script may have to make values for some ops, the nearest first.
func (p *planner) interfacesIn(ops []*op) []types.Type {
	var queue, found []types.Type
	seen, seenMethods := map[string]bool{}, map[string]bool{}
	push := func(t types.Type) {
		if text := canonical(t); !seen[text] {
			queue, seen[text] = append(queue, types.Unalias(t)), true
		}
	}
	pushAll := func(tuple *types.Tuple) {
		for v := range tuple.Variables() {
			push(v.Type())
		}
	}
	for _, o := range ops {
		pushAll(o.signature.Params())
	}
	for _, o := range ops {
		pushAll(o.signature.Results())
	}
	for i := 0; i < min(len(queue), mostTypesVisited); i++ {
		named, isNamed := queue[i].(*types.Named)
		standard := isNamed && p.isStandard(named)
		switch t := queue[i].Underlying().(type) {
		case *types.Struct:
			for f := range t.Fields() {
				// Through its fields, one standard type leads to hundreds of others.
				if !standard || (f.Exported() && types.IsInterface(f.Type())) {
					push(f.Type())
				}
			}
		case *types.Interface:
			if text := canonical(t); !seenMethods[text] {
				found, seenMethods[text] = append(found, queue[i]), true
			}
			for method := range t.Methods() {
				pushAll(method.Signature().Results())
			}
		case *types.Signature:
			pushAll(t.Params())
			pushAll(t.Results())
		case *types.Map:
			push(t.Key())
			push(t.Elem())
		case interface{ Elem() types.Type }:
			push(t.Elem())
		}
	}
	return found
}

// standIn declares a type with a function field for each method of an interface, if the home can.
func (p *planner) standIn(h *home, name string, iface *types.Interface) (string, bool) {
	s := speller{home: h}
	var fields, methods strings.Builder
	for method := range iface.Methods() {
		signature := method.Signature()
		if !p.Fits(signature) {
			return "", false
		}
		params := make([]string, signature.Params().Len())
		for i := range params {
			params[i] = fmt.Sprint("a", i)
		}
		args := strings.Join(params, ", ")
		if signature.Variadic() {
			args += "..."
		}
		body := fmt.Sprintf("s.On%s(%s)", method.Name(), args)
		if signature.Results().Len() > 0 {
			body = "return " + body
		}
		head := s.signature(signature, params)
		fmt.Fprintf(&fields, "\tOn%s func%s\n", s.member(method), head)
		fmt.Fprintf(&methods, "\nfunc (s %s) %s%s { %s }\n", name, method.Name(), head, body)
	}
	return fmt.Sprintf("type %s struct {\n%s}\n%s", name, &fields, &methods), !s.failed
}
