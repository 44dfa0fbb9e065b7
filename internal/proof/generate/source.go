package generate

import (
	"reflect"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// This file gets values in the ways that a caller does: from a variable, from a constructor, or from a real call.

// receiver is nearly always one that earlier calls used, and never nil. From is that of a real call, or nil.
func (b *builder) receiver(op, t int, from *wire.Node) *wire.Node {
	// Without a result as its receiver, a method of an interface would mostly run whet's own stand-in.
	resultOnly := b.public && !b.publicOp(op) || b.interfaceMethod(op)
	kind := b.typ(b.base(t)).Kind
	holdsState := kind == reflect.Struct || kind == reflect.Interface || b.base(t) != t
	if resultOnly || holdsState && !b.oneIn(12) || kind != reflect.String && b.oneIn(2) {
		if n := b.existing(t, resultOnly); n != nil {
			return n
		}
	}
	if resultOnly {
		if n := b.construct(t); n != nil {
			return n
		}
		if b.public && !b.publicOp(op) {
			return b.giveUp()
		}
	}
	if from != nil && !from.Nil && !b.oneIn(3) {
		return b.copyOf(from, t)
	}
	if n := b.obtain(t, 0); n != nil {
		return n
	}
	return b.makeUp(t, 0)
}

// giveUp notes that a value cannot be had, and returns a recipe to stand in its place.
func (b *builder) giveUp() *wire.Node {
	b.stuck = true
	return &wire.Node{Nil: true}
}

// obtain returns a value from a constructor or a real call, or nil if one is to be made up.
func (b *builder) obtain(t, depth int) *wire.Node {
	sealed := b.needsSource(b.base(t))
	switch {
	case sealed && !b.public && b.oneIn(8):
		return nil
	case sealed:
	case !b.declared(b.base(t)):
		if !b.few && b.oneIn(6) {
			return b.realSample(t)
		}
		return nil
	case b.oneIn(3) && (b.public || b.typ(t).Kind != reflect.Interface) || depth > 2:
		return nil
	}
	// A real value is preferred where it reaches branches cheaply, and a constructed one where it can be printed.
	realFirst := b.oneIn(3) == b.public
	if realFirst {
		if n := b.realSample(t); n != nil {
			return n
		}
	}
	if n := b.construct(t); n != nil {
		return n
	}
	if n := b.realSample(t); n != nil {
		return n
	}
	if !sealed {
		return nil
	}
	if n := b.existing(t, false); n != nil || !b.public {
		return n
	}
	return b.giveUp()
}

func (b *builder) realSample(t int) *wire.Node {
	samples := b.samples[t]
	if len(samples) == 0 {
		return nil
	}
	// Those that this script may use can be few, so a miss goes on to the next.
	start := b.rand.IntN(len(samples))
	for i := range samples {
		if s := samples[(start+i)%len(samples)]; b.mayUse(s) {
			b.budget -= len(s.node.Kids)
			return b.copyOf(s.node, t)
		}
	}
	return nil
}

// existing refers to a variable of a type, or to one that is a pointer away from it. It returns nil if there is none.
func (b *builder) existing(t int, resultOnly bool) *wire.Node {
	var refs []string
	for _, v := range b.vars {
		if ref := b.refTo(v, t); ref != "" && (v.isResult || !resultOnly) {
			refs = append(refs, ref)
		}
	}
	switch {
	case len(refs) == 0:
		return nil
	case b.oneIn(3):
		return &wire.Node{Ref: pick(b, refs)}
	case b.typ(t).Kind != reflect.Pointer || b.oneIn(4):
		// A wrapper comes after what it wraps, and a builder that is passed by value after the one that it extends.
		return &wire.Node{Ref: refs[len(refs)-1]}
	}
	return &wire.Node{Ref: refs[0]}
}

// refTo returns the Ref that gives a variable as a value of a type, or "".
func (x *index) refTo(v variable, t int) string {
	switch {
	case v.typ == t:
		return v.name
	case x.base(v.typ) == t && x.declared(t):
		return "*" + v.name
	case v.typ == x.base(t) && x.declared(v.typ):
		return "&" + v.name
	}
	return ""
}

func trimOperator(ref string) string { return strings.TrimLeft(ref, "*&") }

// construct adds a call of one of a type's constructors, and refers to its result. It returns nil if it cannot.
func (b *builder) construct(t int) *wire.Node {
	const mostNested, attempts = 3, 2
	constructors := b.usable(b.constructors[b.base(t)])
	if len(constructors) == 0 || b.nesting == mostNested || len(b.steps) >= mostSteps {
		return nil
	}
	b.nesting++
	defer func() { b.nesting-- }()
	for range attempts {
		op := pick(b, constructors)
		if other := pick(b, constructors); len(b.calls[op]) == 0 && (len(b.calls[other]) > 0 || b.plan.Ops[op].Method) {
			op = other
		}
		if !b.call(op, nil) {
			continue
		}
		id := b.steps[len(b.steps)-1].ID
		for i, out := range b.signature(op).Out {
			if ref := b.refTo(variable{resultName(id, i), out, true}, t); ref != "" {
				return &wire.Node{Ref: ref}
			}
		}
	}
	return nil
}
