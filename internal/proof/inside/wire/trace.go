package wire

import "time"

// Trace is what one script was seen to do.
type Trace struct {
	Aspects []Aspect
	Reached [][]int // by step, the sites that ran
	Signs   []Signs // by step
	TooLong bool    // a call did not end within the limit
	Work    int     // the most comparisons that one call made
	// Unobserved is how many steps Options.Lazy passed over.
	Unobserved int
	// CPU is set in the last trace of a Request, to the time that all of it took.
	CPU time.Duration
	// Unsupported names what the code tried to do that the guard could only refuse.
	Unsupported []string

	// Novel counts the branches that the script was the first in its process to take, or to take
	// that often, and Closer the comparisons whose operands it brought nearer than any before.
	Novel, Closer int
	// Operands are those of comparisons that were not equal. They are given only for a script that was novel or closer.
	Operands []Operands
	// Given has, for each changed function that ran, the classes of value that each argument was seen to have.
	Given     map[int][]Classes
	Inner     []InnerCall
	Failable  []string // the uses of the outside that Script.Fail could name
	ReadClock bool
	Outside   bool // it did more to the outside than print

	Slices bool   // a result was a slice with elements
	Spare  bool   // one had room for more
	Lines  []Line // only in an explanation
	// Unspelled is set if the Lines name a real call's value, so that they are no test.
	Unspelled bool

	// Overlap and Repeated answer Options.Together and Options.Repeat.
	Overlap  *Overlap
	Repeated *Repeated
}

// Signs is a set of things that a call did, which are no difference by themselves.
type Signs uint8

// The signs.
const (
	ActsLate        Signs = 1 << iota // a goroutine used the outside or told a callback after the call had returned
	CallsLocked                       // it called a callback that returns nothing while a lock of its arguments was held
	LeavesGoroutine                   // one that it started had not ended a moment later
	Asks                              // it asked something of the outside, or of a callback that can fail
)

// InnerCall is a call of a private function that a step led to, with sums of what it was given, of how it
// ended, and of its arguments afterwards.
type InnerCall struct {
	Op                        int
	Given, Results, Arguments uint64
}

// Operands are the two sides of one comparison: numbers, or texts if IsText is set.
type Operands struct {
	A, B         int64
	TextA, TextB string
	IsText       bool
}

// Classes is a set of properties that values had, such as being negative or empty.
type Classes uint64

// Aspect is one kind of thing that could be seen after a step.
type Aspect struct {
	Step int
	Name string
	Sum  uint64
	// Unordered is a sum that does not depend on the order of elements, or of the bytes of a text.
	Unordered         uint64
	Loose             bool // if the old code does this, the new need not
	Panics, ByRuntime bool // of an Ending
	Cut               bool // the value was too large to look at all of it
	// Items has a sum for each question that got a made-up answer, for each kind of changing request, and for each leak.
	Items []uint64
	// Asked has a sum for each question to the outside.
	Asked []uint64
	Facts []Fact // only in an explanation
}

// The names of the aspects. One that has no facts is left out of a trace.
const (
	Ending    = "ending"
	Locks     = "locks"
	Results   = "results"
	Arguments = "arguments"
	Beyond    = "memory beyond an argument's length"
	Sent      = "values sent on channels"
	Output    = "output"
	Files     = "files"
	Changes   = "requests that change something outside"
	Questions = "questions to the outside"
	Leaks     = "files, rows and bodies left open"
	Callbacks = "callbacks"
	Queries   = "questions to callbacks"
	Variables = "package variables"
	Later     = "earlier values"
	// Opaque is the private fields of results that have no method to ask.
	Opaque = "private fields of results"
	// State is the private fields that both versions have. A caller cannot see them, but later calls may show them.
	State = "private fields"
)

// Fact is a Go expression, and its value as a literal.
type Fact struct{ Expr, Value string }

// The variables of a test that facts can name: what a call panicked with, a function that returns
// what has been printed, and the calls that stand-ins have had.
const (
	PanicVar  = "panicked"
	OutputVar = "printed"
	CallsVar  = "calls"
)

// LogTime matches the time as the log package writes it, which a test has to leave out.
const LogTime = `(\d{4}/\d\d/\d\d )?\d\d:\d\d:\d\d(\.\d+)? `

// Line is one step as Go source. In it, a variable's name stands between two VarMarks, and an
// import path between two PathMarks before each use of its package.
type Line struct {
	Step     int
	Before   []string // statements that come first
	Values   []Fact   // the variables to declare, with their source
	Call     string
	Results  []string
	Panicked bool
	Then     []string
}

// The marks in source. Neither can be in a quoted string.
const (
	VarMark  = "\x00"
	PathMark = "\x01"
)
