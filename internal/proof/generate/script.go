package generate

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// Join returns one script that plays several in turn, for a difference that depends on what earlier scripts left behind.
// It has the Fail of the last.
func Join(scripts ...wire.Script) wire.Script {
	var joined wire.Script
	for i, s := range scripts {
		s = clone(s)
		prefix := strconv.Itoa(i) + "."
		for k := range s.Steps {
			s.Steps[k].ID = prefix + s.Steps[k].ID
		}
		s.Walk(func(n *wire.Node) {
			if name := strings.TrimLeft(n.Ref, "*&"); name != "" {
				n.Ref = strings.TrimSuffix(n.Ref, name) + prefix + name
			}
		})
		joined.Steps, joined.Fail = append(joined.Steps, s.Steps...), s.Fail
	}
	return joined
}

func (g *Generator) newID() string {
	g.lastID++
	return "g" + strconv.Itoa(g.lastID)
}

func argName(id string, i int) string    { return id + "a" + strconv.Itoa(i) }
func resultName(id string, i int) string { return id + "r" + strconv.Itoa(i) }

// reference is a parsed Node.Ref.
type reference struct {
	step     int // the index of the step that declares the variable, or -1
	isResult bool
	position int
}

func resolve(steps []wire.Step, ref string) reference {
	name := strings.TrimLeft(ref, "*&")
	letter := strings.LastIndexAny(name, "ar")
	position, err := strconv.Atoi(name[letter+1:])
	if letter < 0 || err != nil {
		return reference{step: -1}
	}
	step := slices.IndexFunc(steps, func(s wire.Step) bool { return s.ID == name[:letter] })
	return reference{step, name[letter] == 'r', position}
}

// variableType returns the type of the variable that a Ref names, before any * or &.
func (x *index) variableType(steps []wire.Step, ref string) int {
	r := resolve(steps, ref)
	switch {
	case r.step < 0:
		return unknown
	case r.isResult:
		return at(x.resultTypes(steps, r.step), r.position)
	}
	return at(x.argTypes(steps, r.step), r.position)
}

func (x *index) argTypes(steps []wire.Step, i int) []int {
	step := steps[i]
	if step.Op >= 0 || len(step.Args) == 0 {
		return x.signature(step.Op).In
	}
	first := x.variableType(steps[:i], step.Args[0].Ref)
	if step.Op == wire.Assign && len(step.Args) == 2 {
		return []int{first, x.field(x.base(first), step.Args[1].Name).Type}
	}
	return append([]int{first}, x.typ(first).In...)
}

func (x *index) resultTypes(steps []wire.Step, i int) []int {
	step := steps[i]
	if step.Op == wire.CallFirst && len(step.Args) > 0 {
		return x.typ(x.variableType(steps[:i], step.Args[0].Ref)).Out
	}
	return x.signature(step.Op).Out
}

// walkSteps visits every node of some steps, with its type and the index of its step.
func (x *index) walkSteps(steps []wire.Step, visit func(n *wire.Node, t, step int)) {
	for i, step := range steps {
		types := x.argTypes(steps, i)
		for k, arg := range step.Args {
			x.walk(arg, at(types, k), func(n *wire.Node, t int) { visit(n, t, i) })
		}
	}
}

// playable removes, in place, the steps whose op cannot be called and those that need a step which is not there.
func (x *index) playable(steps []wire.Step) []wire.Step {
	kept := steps[:0]
	for _, step := range steps {
		ok := step.Op < 0 || x.callable(step.Op)
		for _, arg := range step.Args {
			arg.Walk(func(n *wire.Node) {
				ok = ok && (n.Ref == "" || resolve(kept, n.Ref).step >= 0)
			})
		}
		if ok {
			kept = append(kept, step)
		}
	}
	return kept
}

// sizeOf estimates what a script costs to play, in bytes of text.
func sizeOf(s wire.Script) int {
	const perStep, perNode, perReal = 32, 8, 64
	size := perStep * len(s.Steps)
	s.Walk(func(n *wire.Node) {
		size += perNode + len(n.Text)
		if n.Real != "" {
			size += perReal
		}
	})
	return size
}

// sizeWithCopies is sizeOf with the cost of copying the largest real value that a script names.
func (x *index) sizeWithCopies(s wire.Script) int {
	const perBlock = 6
	blocks := 0
	s.Walk(func(n *wire.Node) {
		if value := x.reals[n.Real]; value != nil {
			blocks = max(blocks, value.blocks)
		}
	})
	return sizeOf(s) + perBlock*blocks
}

// clone copies a script. Unlike Script.Clone it accepts nil nodes, and the copy has none.
func clone(s wire.Script) wire.Script {
	s.Steps = slices.Clone(s.Steps)
	for i := range s.Steps {
		s.Steps[i].Args = cloneNodes(s.Steps[i].Args)
	}
	return s
}

func cloneNodes(nodes []*wire.Node) []*wire.Node {
	if len(nodes) == 0 {
		return nil
	}
	copies, block := make([]*wire.Node, len(nodes)), make([]wire.Node, len(nodes))
	for i, n := range nodes {
		if copies[i] = &block[i]; n == nil {
			block[i].Nil = true
			continue
		}
		block[i] = *n
		block[i].Kids = cloneNodes(n.Kids)
	}
	return copies
}

func cloneNode(n *wire.Node) *wire.Node { return cloneNodes([]*wire.Node{n})[0] }

// replace overwrites a recipe, which stays in the same field.
func replace(n, with *wire.Node) {
	name, private := n.Name, n.Private
	*n = *with
	n.Name, n.Private = name, private
}

func isInteger(k reflect.Kind) bool { return k >= reflect.Int && k <= reflect.Uint64 }
func isFloat(k reflect.Kind) bool   { return k == reflect.Float32 || k == reflect.Float64 }

// spelled reports whether a recipe gives a value by its own fields.
func spelled(n *wire.Node) bool { return !n.Nil && n.Ref == "" && n.Real == "" }

func isText(n *wire.Node) bool   { return n.Whole && spelled(n) }
func isNumber(n *wire.Node) bool { return isInteger(n.Kind) && !n.Whole && spelled(n) }

// stride is how many of a node's children make one element, or 0 if their number cannot change.
func stride(n *wire.Node) int {
	switch {
	case n.Whole || !spelled(n):
		return 0
	case n.Kind == reflect.Map:
		return 2
	case n.Kind == reflect.Slice || n.Kind == reflect.Chan:
		return 1
	}
	return 0
}

// setInt stores a number as the node's kind would hold it, so that Bits can be compared with operands.
func setInt(n *wire.Node, v int64) {
	switch n.Kind {
	case reflect.Int8:
		v = int64(int8(v))
	case reflect.Int16:
		v = int64(int16(v))
	case reflect.Int32:
		v = int64(int32(v))
	case reflect.Uint8:
		v = int64(uint8(v))
	case reflect.Uint16:
		v = int64(uint16(v))
	case reflect.Uint32:
		v = int64(uint32(v))
	}
	n.Bits = uint64(v)
}
