// Package values counts what hot code is called with: how often, with how many distinct arguments,
// how long those are, and of which dynamic types.
//
// The counts come from one further run of a workload, with an overlay that reports each call and each
// turn of a loop to the package counter. Only counts leave that process, and never a value. They
// choose a rewrite and word a finding. They never make a rewrite safe, since other inputs may differ.
package values

// Value describes one receiver, argument or result, over all its calls.
type Value struct {
	N int64 `json:"n"`
	// Distinct is how many values differed. Text, numbers and short slices are compared by content,
	// and pointers, maps and channels by identity. Many is set if there were more than were tracked.
	Distinct int  `json:"distinct,omitempty"`
	Many     bool `json:"many,omitempty"`
	// These are shares of N, where the type has them. Text, slices and maps can be empty, and a nil one is.
	Empty float64 `json:"empty,omitempty"`
	ASCII float64 `json:"ascii,omitempty"` // of text, runes and bytes
	Nil   float64 `json:"nil,omitempty"`
	True  float64 `json:"true,omitempty"`
	Small float64 `json:"small,omitempty"` // of integers: from 0 to 255
	// UsualLen covers 99% of the values. Above 16, it and MedianLen are rounded up by at most a quarter.
	MedianLen int `json:"median_len,omitempty"`
	UsualLen  int `json:"usual_len,omitempty"`
	MaxLen    int `json:"max_len,omitempty"`
	// Types has the dynamic types of an interface, or the types of a reflect.Value, commonest first.
	Types []TypeShare `json:"types,omitempty"`
}

// TypeShare is a dynamic type, named as package reflect prints it, and its share of all values.
type TypeShare struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
}

// Call describes the calls of a function, or those of one call expression.
type Call struct {
	N     int64   `json:"n"`
	PerOp float64 `json:"per_op,omitempty"` // 0 for a program
	// Capped is set if the counting stopped at about four million calls, so that there were more.
	Capped bool `json:"capped,omitempty"`
	// Distinct is how many tuples of receiver and arguments differed in the whole run. A benchmark
	// repeats its payload, so a small number shows little unless PerOp is larger: see Repeated.
	Distinct int  `json:"distinct,omitempty"`
	Many     bool `json:"many,omitempty"`
	// Repeated is the share of calls whose tuple an earlier call had within the same operation of a
	// benchmark, or within the run of a program.
	Repeated float64 `json:"repeated,omitempty"`
	// Receiver is nil for a function. Args has one entry for each parameter, so a variadic one is one
	// slice. An entry is nil for a parameter with no name. Arg and Result are safe for any index.
	Receiver *Value   `json:"receiver,omitempty"`
	Args     []*Value `json:"args,omitempty"`
	Results  []*Value `json:"results,omitempty"`
	// Unchanged is the share of calls whose first result equals their first text argument.
	Unchanged float64 `json:"unchanged,omitempty"`
}

// Arg returns the counts of a parameter, or nil if it or the call was not counted.
func (c *Call) Arg(i int) *Value {
	if c == nil || i < 0 || i >= len(c.Args) {
		return nil
	}
	return c.Args[i]
}

// Result returns the counts of a result, or nil if it or the call was not counted.
func (c *Call) Result(i int) *Value {
	if c == nil || i < 0 || i >= len(c.Results) {
		return nil
	}
	return c.Results[i]
}

// Loop describes a for statement.
type Loop struct {
	Entries    int64   `json:"entries"`
	Turns      int64   `json:"turns,omitempty"`
	PerOp      float64 `json:"per_op,omitempty"`      // entries; 0 for a program
	Empty      float64 `json:"empty,omitempty"`       // the share of entries with no turn
	UsualTurns int     `json:"usual_turns,omitempty"` // covers 99% of the entries
	Capped     bool    `json:"capped,omitempty"`      // as in Call, for entries or turns
}
