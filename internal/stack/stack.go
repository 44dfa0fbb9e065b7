// Package stack is the one shape of all evidence that has a call stack.
package stack

import (
	"fmt"
	"slices"
)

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
	// Functions gives the line on which each function starts, or 0, if the source of the set tells.
	Functions []Frame
}

// Sum adds up one type of value.
func (s *Set) Sum(valueType string) (sum int64) {
	if i := slices.Index(s.Types, valueType); i >= 0 {
		for _, sample := range s.Samples {
			sum += sample.Values[i]
		}
	}
	return sum
}

// Since returns what a cumulative set has gained over an earlier one of the same types.
func (s *Set) Since(base *Set) *Set {
	gained := &Set{Types: s.Types, Functions: s.Functions}
	index := map[string]int{}
	for _, sample := range s.Samples {
		key := fmt.Sprint(sample.Frames)
		if _, ok := index[key]; !ok {
			index[key] = len(gained.Samples)
			gained.Samples = append(gained.Samples, Sample{sample.Frames, make([]int64, len(s.Types))})
		}
		for i, value := range sample.Values {
			gained.Samples[index[key]].Values[i] += value
		}
	}
	for _, sample := range base.Samples {
		if at, ok := index[fmt.Sprint(sample.Frames)]; ok && len(sample.Values) == len(s.Types) {
			for i, value := range sample.Values {
				gained.Samples[at].Values[i] = max(0, gained.Samples[at].Values[i]-value)
			}
		}
	}
	return gained
}
