package generate

import (
	"bytes"
	"go/constant"
	"go/token"
	"math"
	"reflect"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// Public reports whether a real caller could make a script.
func (g *Generator) Public(s wire.Script) bool {
	for i, step := range s.Steps {
		if step.Op >= 0 && !g.publicCall(step) {
			return false
		}
		types := g.argTypes(s.Steps, i)
		for k, arg := range step.Args {
			if arg != nil && arg.Private || !g.publicValue(arg, at(types, k)) {
				return false
			}
		}
	}
	return true
}

// MadeUp reports whether a script edits private state or makes it up, so that it may hold a value
// that the package's own code would never build.
func (g *Generator) MadeUp(s wire.Script) bool {
	var madeUp func(n *wire.Node, t int) bool
	madeUp = func(n *wire.Node, t int) bool {
		switch {
		case n == nil || n.Ref != "":
			return false
		case n.Private || strings.Contains(n.Type, ".whetStandIn") || g.holdsPrivateType(n, t):
			return true
		case n.Real == "" && g.typ(g.base(t)).Sealed && g.declared(g.base(t)):
			return true
		}
		for i, kid := range n.Kids {
			if madeUp(kid, g.kidType(n, t, i)) {
				return true
			}
		}
		return false
	}
	for i, step := range s.Steps {
		types := g.argTypes(s.Steps, i)
		for k, arg := range step.Args {
			if madeUp(arg, at(types, k)) {
				return true
			}
		}
	}
	return false
}

// publicOp reports whether a caller may call an op on any values that it can get.
func (x *index) publicOp(op int) bool {
	o := &x.plan.Ops[op]
	return o.Public || x.interfaceMethod(op)
}

func (x *index) interfaceMethod(op int) bool {
	return x.plan.Ops[op].Method && x.plan.Ops[op].Key == ""
}

// mayBePublic is also true of an op that is public only on a receiver that a public call returned.
func (x *index) mayBePublic(op int) bool { return x.publicOp(op) || x.plan.Ops[op].Hidden }

func (x *index) publicCall(step wire.Step) bool {
	if !x.mayBePublic(step.Op) {
		return false
	}
	if !x.publicOp(step.Op) && (len(step.Args) == 0 || !namesResult(step.Args[0])) {
		return false
	}
	for i, allowed := range x.plan.Ops[step.Op].Constants {
		if i < len(step.Args) && !isOneOf(step.Args[i], allowed) {
			return false
		}
	}
	return true
}

func namesResult(n *wire.Node) bool {
	return n != nil && strings.HasSuffix(strings.TrimRight(n.Ref, digits), "r")
}

// publicValue ignores the node's own Private, which is about the field that holds it.
func (x *index) publicValue(n *wire.Node, t int) bool {
	if n == nil {
		return !x.needsSource(t)
	}
	switch {
	case n.Ref != "":
		return true
	case n.Real != "":
		if value := x.reals[n.Real]; value == nil || !value.public {
			return false
		}
	case x.needsSource(t), x.holdsPrivateType(n, t):
		return false
	case !n.Nil && len(n.Kids) == 0 && x.needsSource(x.base(t)):
		return false // a pointer to the zero value
	}
	for i, kid := range n.Kids {
		if kid == nil {
			continue
		}
		if kid.Private && (n.Real != "" || !x.open[t]) {
			return false
		}
		if !x.publicValue(kid, x.kidType(n, t, i)) {
			return false
		}
	}
	return true
}

// holdsPrivateType reports whether a recipe puts a value in an interface that callers could not, since
// its type is private to a package that they import.
func (x *index) holdsPrivateType(n *wire.Node, t int) bool {
	isPrivate := func(name string) bool {
		name, _, _ = strings.Cut(strings.TrimLeft(name, "*[]"), "[")
		path, base := name[:max(0, strings.LastIndex(name, "."))], name[strings.LastIndex(name, ".")+1:]
		return slices.Contains(x.plan.Packages, path) && !token.IsExported(base) && !strings.HasPrefix(base, "whetStandIn") && !x.inMain(name)
	}
	return n.Kind == reflect.Interface && !n.Nil && isPrivate(n.Type) && !isPrivate(x.typ(t).Name)
}

// needsSource reports whether callers get values of a type from somewhere, and do not make them up.
func (x *index) needsSource(t int) bool {
	typ := x.typ(t)
	return typ.Sealed && x.declared(t) && (len(x.constructors[t]) > 0 || x.hasReal[t])
}

// findOpenTypes finds the structs whose private fields a public script may make up, since it has no other way to fill them.
func (x *index) findOpenTypes() {
	// With a second op that takes the type, calls of one may be what fills it for the other.
	takers := map[int]int{}
	for op := range x.catalog.Ops {
		for _, in := range x.signature(op).In {
			takers[x.base(in)]++
		}
	}
	for t, typ := range x.catalog.Types {
		if typ.Kind != reflect.Struct || !typ.Sealed || x.needsSource(t) {
			continue
		}
		x.open[t] = takers[t] <= 1 || x.inMain(typ.Name)
	}
}

func (x *index) inMain(typeName string) bool {
	for _, target := range x.plan.Targets {
		for _, version := range target.Func.Versions {
			if version != nil && version.Package.Types.Name() == "main" && strings.HasPrefix(typeName, target.Func.Package+".") {
				return true
			}
		}
	}
	return false
}

func isOneOf(n *wire.Node, allowed []constant.Value) bool {
	if n == nil || n.Ref != "" || n.Real != "" {
		return false
	}
	return slices.ContainsFunc(allowed, func(value constant.Value) bool {
		c := constantNode(value, n.Kind)
		if n.Kind == reflect.Float32 {
			return float32(math.Float64frombits(c.Bits)) == float32(math.Float64frombits(n.Bits))
		}
		return c.Bits == n.Bits && bytes.Equal(c.Text, n.Text)
	})
}

func constantNode(value constant.Value, kind reflect.Kind) *wire.Node {
	n := &wire.Node{Kind: kind}
	switch {
	case value.Kind() == constant.String:
		n.Text, n.Whole = []byte(constant.StringVal(value)), true
	case value.Kind() == constant.Bool:
		if constant.BoolVal(value) {
			n.Bits = 1
		}
	case isFloat(kind):
		f, _ := constant.Float64Val(constant.ToFloat(value))
		n.Bits = math.Float64bits(f)
	case constant.Sign(value) < 0:
		i, _ := constant.Int64Val(constant.ToInt(value))
		n.Bits = uint64(i)
	default:
		n.Bits, _ = constant.Uint64Val(constant.ToInt(value))
	}
	return n
}

// keepConstants undoes edits of arguments for which callers pass only certain constants.
func (b *builder) keepConstants() {
	for _, step := range b.steps {
		if step.Op < 0 {
			continue
		}
		for i, arg := range step.Args {
			if allowed := b.plan.Ops[step.Op].Constants[i]; len(allowed) > 0 && !isOneOf(arg, allowed) {
				step.Args[i] = constantNode(pick(b, allowed), b.typ(at(b.signature(step.Op).In, i)).Kind)
			}
		}
	}
}
