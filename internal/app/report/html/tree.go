package html

import (
	"cmp"
	"container/heap"
	"slices"
	"strconv"
)

// cost is a value now, and in a differential profile also before.
type cost struct{ value, base float64 }

func (c *cost) add(more cost) { c.value, c.base = c.value+more.value, c.base+more.base }

func (c cost) weight() float64 { return c.value + c.base }

// sample is a stack of functions, outermost first.
type sample struct {
	path []int32
	cost
}

// tree is a call tree in columns, each call before those beneath it. Self and Base are a call's own costs.
type tree struct {
	Functions []int32   `json:"functions"`
	Depths    []int     `json:"depths"`
	Self      []float64 `json:"self"`
	Base      []float64 `json:"base"`

	dropped float64 // the weight that ends in lighter calls
}

// call is a node while a tree grows.
type call struct {
	function      int32
	depth         int
	samples       []sample // that pass through it
	weight        float64
	self, lighter cost
	parent        *call
	children      []*call
}

// frontier is the calls that could be added next, the heaviest first.
type frontier []*call

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].weight > f[j].weight }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(c any)        { *f = append(*f, c.(*call)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// grow keeps the heaviest calls, at most so many, and never builds the rest. Their cost goes to a
// call of the function rest, so every total that is kept is exact. It reorders samples.
func grow(samples []sample, most int, rest int32) *tree {
	root, next := &call{samples: samples}, new(frontier)
	root.branch(next)
	for kept := 0; kept < most && next.Len() > 0; kept++ {
		c := heap.Pop(next).(*call)
		c.parent.children = append(c.parent.children, c)
		c.branch(next)
	}
	t := new(tree)
	for _, c := range *next {
		for _, s := range c.samples {
			c.parent.lighter.add(s.cost)
		}
		t.dropped += c.weight
	}
	t.addBeneath(root, rest)
	return t
}

// branch divides a call's samples by what they call next.
func (c *call) branch(next *frontier) {
	callee := func(s sample) int32 {
		if c.depth == len(s.path) {
			return -1
		}
		return s.path[c.depth]
	}
	slices.SortFunc(c.samples, func(a, b sample) int { return cmp.Compare(callee(a), callee(b)) })
	for rest := c.samples; len(rest) > 0; {
		function, n, sum := callee(rest[0]), 0, cost{}
		for ; n < len(rest) && callee(rest[n]) == function; n++ {
			sum.add(rest[n].cost)
		}
		if function < 0 {
			c.self = sum
		} else {
			heap.Push(next, &call{function: function, depth: c.depth + 1, samples: rest[:n], weight: sum.weight(), parent: c})
		}
		rest = rest[n:]
	}
}

func (t *tree) addBeneath(c *call, rest int32) {
	add := func(function int32, self cost) {
		t.Functions, t.Depths = append(t.Functions, function), append(t.Depths, c.depth)
		t.Self, t.Base = append(t.Self, brief(self.value)), append(t.Base, brief(self.base))
	}
	for _, child := range c.children {
		add(child.function, child.self)
		t.addBeneath(child, rest)
	}
	if c.lighter.weight() > 0 {
		add(rest, c.lighter)
	}
}

// brief keeps a whole number as it is, and five digits of any other.
func brief(n float64) float64 {
	if n == float64(int64(n)) {
		return n
	}
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 5, 64), 64)
	return n
}
