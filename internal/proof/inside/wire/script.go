// Package wire holds the messages between whet and the harness in the user's binary: the scripts
// that whet sends, the traces that come back, and the records of real calls. It is plain data.
package wire

import (
	"reflect"
	"time"
)

// Script is some calls, of which later ones can use the values of earlier ones. It means the same
// in both versions.
type Script struct {
	Steps []Step
	// Fail is an entry of an earlier Trace.Failable. That use of the outside fails throughout the script.
	Fail string
}

// Step is one call. Its arguments are the variables ID+"a0" and so on, and its results ID+"r0".
// A step that names a variable without a value is left out.
type Step struct {
	ID   string
	Op   int     // the ID of an Op, or CallFirst or Assign
	Args []*Node // a method's receiver comes first
	Then string  // what the caller does next
	// Wait is how far the clock moves before the call.
	Wait time.Duration
}

// Two steps are not calls of a declared function.
const (
	// CallFirst calls its first argument, a function that an earlier step returned.
	CallFirst = -1
	// Assign sets an exported field of its first argument, a variable, to its second, whose Name is the field's.
	Assign = -2
)

// What a caller can do with values after a call, which shows whether they share memory.
const (
	ChangeArguments = "changes the arguments"
	ChangeResults   = "changes the results"
	AppendToResults = "appends to the results"
)

// Node is the recipe for a value. A nil Node gives the zero value.
//
// The Kids of a pointer or an interface are the one value that it holds. Those of a map alternate
// between key and value, and those of a struct are named fields. Those of a channel are sent before
// it is closed. Each of a function's is one answer, whose Kids are the results.
type Node struct {
	Kind  reflect.Kind
	Name  string // of the field that holds it
	Type  string // the Holder that an interface holds
	Nil   bool
	Bits  uint64 // of a number or a bool; for a function, Panics
	Text  []byte
	Whole bool // Text stands for all of it
	Kids  []*Node
	Spare int // a slice's capacity beyond its length

	// Ref is a variable of the script to use, after * or & if need be.
	Ref string
	// Real names a value that a real call was given. The script gets a copy of it. Kids are then
	// changed copies of some of its Leaves.
	Real string
	// Private is set on a field or a leaf that code in other packages could not set.
	Private bool
}

// Panics, as the Bits of a function, makes it panic.
const Panics = 1

// Walk visits the node and all beneath it.
func (n *Node) Walk(visit func(*Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, kid := range n.Kids {
		kid.Walk(visit)
	}
}

// Kid returns nil if there is no such child.
func (n *Node) Kid(i int) *Node {
	if n == nil || i >= len(n.Kids) {
		return nil
	}
	return n.Kids[i]
}

// Clone copies a node and all beneath it. The copies share their Text, so that is replaced and never written to.
func (n *Node) Clone() *Node {
	c := *n
	c.Kids = make([]*Node, len(n.Kids))
	for i, kid := range n.Kids {
		c.Kids[i] = kid.Clone()
	}
	return &c
}

// Clone copies a script and its recipes.
func (s Script) Clone() Script {
	s.Steps = append([]Step(nil), s.Steps...)
	for i := range s.Steps {
		s.Steps[i].Args = (&Node{Kids: s.Steps[i].Args}).Clone().Kids
	}
	return s
}

// Walk visits every node of a script.
func (s Script) Walk(visit func(*Node)) {
	for _, step := range s.Steps {
		for _, arg := range step.Args {
			arg.Walk(visit)
		}
	}
}
