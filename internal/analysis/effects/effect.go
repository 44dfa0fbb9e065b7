package effects

import (
	"fmt"
	"go/token"
	"math/bits"
	"path/filepath"
)

// Effect is a set of things that code may do, apart from reading and writing memory.
type Effect uint16

const (
	// Panics means that the code may panic.
	Panics Effect = 1 << iota
	// Loops means that it may not end.
	Loops
	// Blocks means that it may wait for another goroutine, or for time to pass.
	Blocks
	// Idles means that the wait may be long, as one on a channel or a connection is. It comes only with Blocks.
	Idles
	// Synchronises means that it may see or publish another goroutine's writes without waiting.
	Synchronises
	// Spawns means that it may start a goroutine.
	Spawns
	// Defers means that it may leave a call to run when the enclosing function returns.
	Defers
	// Varies means that its result may depend on the clock, on randomness or on the call stack.
	Varies
	// SeesCallers means that it may count the frames of the call stack, as a logger does to name its caller.
	SeesCallers
	// Prints means that it may write to standard output, standard error or the log.
	Prints
	// Exits means that it may end the program.
	Exits
	// Outside means that it may use files, the network, processes or the environment.
	Outside
	// Formats means that it may call the String, Error or Is method of a value whose type is not known.
	Formats
	// Unknown means that it may call code that was not analysed, and so may do anything.
	Unknown

	// These two stand for Panics and Loops while they arise in the standard library's own code.
	// They are dropped when they reach a function whose documentation promises neither.
	libraryPanics
	libraryLoops
)

const (
	// Anything is every effect.
	Anything = Unknown<<1 - 1
	// unseen are the effects that stand for code which the analysis has not seen.
	unseen = Formats | Unknown
	// disturbs are the effects during which any memory that other code can reach may change.
	disturbs = Blocks | Synchronises | Spawns | Prints | Outside | unseen
)

var effectPhrases = [...]string{
	"may panic", "may not end", "may wait", "may wait for long", "synchronises with other goroutines", "starts a goroutine", "defers a call",
	"depends on the clock, on chance or on the stack", "looks at its callers", "prints", "may end the program", "reaches outside the program",
	"calls a formatting method that whet cannot see", "calls code that whet cannot see", "may panic", "may not end",
}

// each yields the single effects in the set, the least first.
func (e Effect) each(yield func(Effect) bool) {
	for ; e != 0; e &= e - 1 {
		if !yield(e & -e) {
			return
		}
	}
}

// phrase words a single effect, as the rest of a sentence about the code that has it.
func (e Effect) phrase() string { return effectPhrases[bits.TrailingZeros16(uint16(e))] }

// Obstacle is the reason for a "no": a line of the function that was asked about, and what it does.
type Obstacle struct {
	Line int
	// Call names the function that the line calls, if it is that call which does it.
	Call string
	// Does is the rest of a sentence, such as "may panic".
	Does string
	// Within is the line of the called code that does it, if that is known.
	Within token.Position
}

func (o *Obstacle) Error() string {
	text := fmt.Sprintf("line %d %s", o.Line, o.Does)
	if o.Call != "" {
		text = fmt.Sprintf("%s on %s", o.Call, text)
	}
	if o.Within.IsValid() {
		text += fmt.Sprintf(" (%s:%d)", filepath.Base(o.Within.Filename), o.Within.Line)
	}
	return text
}
