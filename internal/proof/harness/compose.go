//go:build go1.21

package harness

import (
	"fmt"
	"math/rand"
	"reflect"
	"slices"
)

// composer makes up scripts. Script number i is the same in every process.
type composer struct {
	dice
	scope *Scope
	seeds [][][]*Node // recorded arguments, by Op
	// telling are texts on which a function beneath this one differs.
	telling []string

	index   int
	steps   Script
	made    int // steps, with those that are not yet complete
	vars    []known
	left    int     // values; once they run out, the rest stay zero
	changes float64 // the chance that a part of a recipe is drawn afresh
	making  int     // constructors that wait for their arguments
	palette
	tame, huge bool // huge numbers are not wanted; one was drawn
	spare      bool // slices get spare capacity
}

// known is a variable that a later step can use.
type known struct {
	name string
	kind reflect.Type
}

func newComposer(s *Scope, seeds [][][]*Node, hints []*Node) *composer {
	const mostWords = 60
	c := &composer{scope: s, seeds: seeds, dice: dice{strings: slices.Clone(s.Strings), ints: slices.Clone(s.Ints)}}
	(&Node{Kids: hints}).walk(func(n *Node) {
		if n.Whole && len(n.Text) > 0 {
			c.telling = append(c.telling, string(n.Text))
		}
		for i := 0; i <= len(s.Strings)/4; i++ {
			if n.Whole {
				c.strings = append(c.strings, string(n.Text))
			} else if n.Kind >= reflect.Int && n.Kind <= reflect.Uint64 {
				c.ints = append(c.ints, int64(n.Bits))
			}
		}
	})
	for _, calls := range seeds {
		for _, call := range calls {
			(&Node{Kids: call}).walk(func(n *Node) {
				if text := string(n.Text); text != "" && len(text) < 200 && len(c.strings) < len(s.Strings)+mostWords && !slices.Contains(c.strings, text) {
					c.strings = append(c.strings, text)
				}
			})
		}
	}
	return c
}

func (c *composer) script(i int, tame bool) Script {
	c.Rand = rand.New(&splitMix{uint64(i) << 32})
	c.index, c.steps, c.made, c.vars, c.tame, c.huge = i, nil, 0, nil, tame, false
	c.palette, c.spare = palette{reuse: []float64{0, 0.4, 0.8}[c.Intn(3)]}, c.oneIn(4)
	if i < len(c.seeds[0]) {
		c.changes, c.spare = 0, false
		c.call(0, c.seeds[0][i])
		return c.steps
	}
	var others []int
	for op := 1; op < len(c.scope.Ops); op++ {
		if !c.scope.Ops[op].Maker || c.scope.Ops[op].Method {
			others = append(others, op)
		}
	}
	length := []int{1, 1, 1, 2, 2, 4}[c.Intn(6)]
	if len(others) > 0 || c.scope.Ops[0].Method {
		length = 1 + c.Intn([]int{3, 3, 6, 6, 12, 30}[c.Intn(6)])
		if c.few = c.oneIn(3); c.few {
			length += 6
		}
	}
	// Each script has a favourite, so that some fill a structure up before they look at it.
	pick := func() int { return append(others, 0)[c.Intn(len(others)+1)] }
	favourite, own := pick(), c.Intn(length)
	if other := pick(); c.few && c.takes(other) > c.takes(favourite) {
		favourite = other // what stores a value takes more than what asks for one
	}
	if c.scope.Ops[0].Maker && !c.scope.Ops[0].Method {
		own = 0
	}
	for k := 0; k < length; k++ {
		switch {
		case k == own || c.oneIn(4):
			c.step(0)
		case c.oneIn(2):
			c.step(favourite)
		default:
			c.step(pick())
		}
	}
	for k := 0; k < min(len(others), 3); k++ {
		c.step(others[c.Intn(len(others))])
	}
	return c.steps
}

func (c *composer) takes(op int) int { return reflect.TypeOf(c.scope.Ops[op].Func).NumIn() }

// step adds a call: like an earlier one, which is what fools a cache; like a recorded one; or new.
func (c *composer) step(op int) (id string) {
	var earlier [][]*Node
	for _, s := range c.steps {
		if s.Op == op {
			earlier = append(earlier, s.Args)
		}
	}
	var from []*Node
	switch seeds := c.seeds[op]; {
	case c.few && !c.oneIn(4):
	case len(earlier) > 0 && c.oneIn(2):
		from, c.changes = c.vary(earlier[c.Intn(len(earlier))]), 0
	case len(seeds) > 0 && (c.oneIn(3) || c.scope.Ops[op].Maker && c.oneIn(2)):
		from = seeds[c.Intn(len(seeds))]
		nodes := 0
		(&Node{Kids: from}).walk(func(*Node) { nodes++ })
		c.changes = min(0.5, float64(c.Intn(4))/float64(nodes))
	}
	id = c.call(op, from)
	// Whether an append moves a slice depends on its capacity, so such scripts change nothing.
	if last := &c.steps[len(c.steps)-1]; !c.spare && c.oneIn(5) {
		last.Then = []string{ChangeArguments, ChangeResults, AppendToResults}[c.Intn(3)]
	}
	return id
}

// vary returns arguments that differ from the given ones in one small way, or not at all.
func (c *composer) vary(args []*Node) []*Node {
	root := (&Node{Kids: args}).Clone()
	var leaves []*Node
	root.walk(func(n *Node) {
		if n.Ref == "" && len(n.Kids) == 0 && n != root {
			leaves = append(leaves, n)
		}
	})
	if len(leaves) == 0 || c.oneIn(6) {
		return root.Kids
	}
	at := c.Intn(len(leaves))
	a, b := leaves[at], leaves[(at+1)%len(leaves)]
	switch alike := a != b && a.Kind == b.Kind; {
	case alike && c.oneIn(4):
		a.Text, b.Text, a.Bits, b.Bits = b.Text, a.Text, b.Bits, a.Bits
	case alike && a.Whole && b.Whole && c.oneIn(2): // the same text, divided in another place
		left, right, glue := string(a.Text), string(b.Text), ""
		if c.oneIn(2) {
			glue = c.piece()
		}
		cut := c.Intn(len(left) + 1)
		if glue != "" { // the earlier call changes too, so that both join to left+glue+glue+right
			c.replaceLeaf(args, at, left+glue)
			cut = len(left)
		}
		a.Text, b.Text = []byte(left[:cut]), []byte(left[cut:]+glue+right)
	case alike && a.Kind == reflect.Int && a.Bits < 1000 && b.Bits < 1000 && c.oneIn(2): // 1, 23 and 12, 3
		digits := fmt.Sprint(a.Bits, "", b.Bits)
		cut := 1 + c.Intn(len(digits)-1)
		_, _ = fmt.Sscan(digits[:cut]+" "+digits[cut:], &a.Bits, &b.Bits) // a leading zero gives other numbers, which do as well
	case a.Whole && !a.Nil:
		a.Text = []byte(c.near(string(a.Text)))
	case a.Kind == reflect.Int && c.oneIn(2):
		a.Bits += []uint64{1, ^uint64(0), 8, 16, 64, 256, 1024, -(2 * a.Bits)}[c.Intn(8)]
	default:
		*a = Node{Name: a.Name} // to be drawn afresh
	}
	return root.Kids
}

func (c *composer) replaceLeaf(args []*Node, at int, text string) {
	for _, arg := range args {
		arg.walk(func(n *Node) {
			if n.Ref == "" && len(n.Kids) == 0 {
				if at--; at == -1 {
					n.Text = []byte(text)
				}
			}
		})
	}
}

// call adds a step, after any that make its arguments, and calls the functions that it returns.
func (c *composer) call(op int, from []*Node) string {
	signature := reflect.TypeOf(c.scope.Ops[op].Func)
	id := c.add(Step{Op: op}, signature, from)
	for i := 0; i < signature.NumOut(); i++ {
		for n := 0; n < 2 && signature.Out(i).Kind() == reflect.Func; n++ {
			c.add(Step{Op: CallFirst, Args: []*Node{{Ref: fmt.Sprint(id, "r", i)}}}, signature.Out(i), nil)
		}
	}
	return id
}

func (c *composer) add(s Step, signature reflect.Type, from []*Node) string {
	c.made++
	s.ID = fmt.Sprint(c.index, ".", c.made)
	var vars []known
	for i := 0; i < signature.NumIn(); i++ {
		t := signature.In(i)
		c.left = 400
		var arg *Node
		if i == 0 && s.Op >= 0 && c.scope.Ops[s.Op].Method {
			arg = c.receiver(t, kid(&Node{Kids: from}, 0))
		} else {
			arg = c.draw(t, kid(&Node{Kids: from}, i), 0)
		}
		if arg.Ref == "" {
			vars = append(vars, known{fmt.Sprint(s.ID, "a", len(s.Args)), t})
		}
		s.Args = append(s.Args, arg)
	}
	for i := 0; i < signature.NumOut(); i++ {
		vars = append(vars, known{fmt.Sprint(s.ID, "r", i), signature.Out(i)})
	}
	c.steps, c.vars = append(c.steps, s), append(c.vars, vars...)
	return s.ID
}

// receiver is nearly always the one that earlier calls used, and never nil.
func (c *composer) receiver(t reflect.Type, from *Node) *Node {
	if pointee(t).Kind() == reflect.Struct || t.Kind() == reflect.Interface || t.Kind() != reflect.String && c.oneIn(2) {
		if ref := c.existing(t); ref != nil && !c.oneIn(12) {
			return ref
		}
	}
	n := c.draw(t, from, 0)
	if n.Nil && t.Kind() == reflect.Pointer {
		return &Node{Kind: reflect.Pointer}
	}
	return n
}

// existing refers to a variable of type t, or one that is a pointer away from it.
func (c *composer) existing(t reflect.Type) *Node {
	var refs []string
	for _, v := range c.vars {
		switch {
		case v.kind == t:
			refs = append(refs, v.name)
		case pointee(t).Kind() != reflect.Struct:
		case pointee(v.kind) == t:
			refs = append(refs, "*"+v.name)
		case v.kind == pointee(t):
			refs = append(refs, "&"+v.name)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	if t.Kind() == reflect.Interface && c.oneIn(2) {
		refs = refs[len(refs)-1:] // a wrapper comes after what it wraps
	} else if c.oneIn(2) {
		refs = refs[:1]
	}
	return &Node{Ref: refs[c.Intn(len(refs))]}
}

// construct adds a call to one of a type's constructors, and refers to its result.
func (c *composer) construct(t reflect.Type) *Node {
	const mostNested, mostSteps = 3, 60
	var makers []int
	for i, op := range c.scope.Ops {
		if op.Maker && pointee(reflect.TypeOf(op.Func).Out(0)) == pointee(t) {
			makers = append(makers, i)
		}
	}
	if len(makers) == 0 {
		return nil
	}
	if c.making == mostNested || c.made > mostSteps {
		if ref := c.existing(t); ref != nil {
			return ref
		}
		return &Node{Ref: "missing"} // the step is left out
	}
	left, changes := c.left, c.changes
	c.making++
	maker := makers[c.Intn(len(makers))]
	id := c.step(maker)
	c.making--
	c.left, c.changes = left, changes
	switch {
	case reflect.TypeOf(c.scope.Ops[maker].Func).Out(0) == t:
		return &Node{Ref: id + "r0"}
	case t.Kind() == reflect.Pointer:
		return &Node{Ref: "&" + id + "r0"}
	}
	return &Node{Ref: "*" + id + "r0"}
}

// Clone copies a node and all beneath it.
func (n *Node) Clone() *Node {
	c := *n
	c.Kids = make([]*Node, len(n.Kids))
	for i, kid := range n.Kids {
		c.Kids[i] = kid.Clone()
	}
	return &c
}

// kid returns nil if there is no such child.
func kid(n *Node, i int) *Node {
	if n == nil || i >= len(n.Kids) {
		return nil
	}
	return n.Kids[i]
}

func named(n *Node, name string) *Node {
	for i := 0; kid(n, i) != nil; i++ {
		if n.Kids[i].Name == name {
			return n.Kids[i]
		}
	}
	return nil
}
