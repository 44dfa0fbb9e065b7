// Package stack is the one shape of all evidence that has a call stack.
package stack

// Frame is one call in a stack. An inlined call is a frame like any other.
type Frame struct {
	Function string
	File     string
	Line     int
}

// Sample is a stack, innermost frame first, with one value for each of its set's types.
type Sample struct {
	Frames []Frame
	Values []int64
}

// Set is a collection of weighted stacks, such as one profile.
type Set struct {
	Types   []string // names of the values, such as "cpu" or "alloc_space"
	Samples []Sample
}
