package wire

import "time"

// Together asks for two neighbouring steps of a script to be made by two goroutines. The steps
// before them set the state up, and those after them show what has become of it.
type Together struct {
	First, Second string // the IDs of the two steps
	// Apart has the IDs of the steps that get copies of real values of their own.
	Apart []string

	// Swap lets the second call begin.
	Swap bool
	// Stop is where the call that begins waits for the other. It counts that call's arrivals at
	// sites from 1, and only the first Arrivals at each site count. It may also be AtEnd or Nowhere.
	Stop, Arrivals int
	// Times, if above 1, is how often each goroutine makes its call.
	Times int
}

// Two values of Together.Stop are no site.
const (
	AtEnd   = 0  // one call follows the other
	Nowhere = -1 // the scheduler decides
)

// Overlap is what happened when two calls were made together.
type Overlap struct {
	Stops   int  // how many the call that began came to
	Site    int  // at which it waited, or -1
	Blocked bool // the other call could not end meanwhile
	Stuck   bool // the two never ended
	// Races are those that the detector reported during the script, and Earlier those before it.
	Races, Earlier []Race
	// Unread is set if the detector reported a race whose report could not be read.
	Unread bool
}

// Race is two uses of the same memory by the user's code, with nothing to order them.
type Race struct {
	Uses [2]Access
	// Started is set if one of the goroutines is the code's own.
	Started bool
}

// Access is one side of a Race.
type Access struct {
	Writes   bool
	Function string // as the runtime names it
	File     string
	Line     int
}

// Repeat asks for the last step of a script to be made many times on one receiver.
type Repeat struct {
	// Leaves are the texts and numbers that differ in each call. They are numbered in the order in
	// which Walk visits the step's arguments.
	Leaves []int
	// Calls and Time bound the repeats.
	Calls int
	Time  time.Duration
	// Batch, if not zero, is how many calls are timed together, in place of the usual number.
	Batch int
	// Weigh asks for the live heap, in place of the time that a call takes.
	Weigh bool
	// Pad, if not zero, is how many bytes to add to the texts. The results of the calls are then kept.
	Pad int
}

// Repeated is what came of a Repeat.
type Repeated struct {
	Calls int
	// Valid is set if the calls ended as the original does, as far as errors, panics and empty results show.
	Valid bool

	// Nanoseconds and Allocations are those of one call, in the best batch.
	Nanoseconds, Allocations float64

	// Bytes and Goroutines are what stayed behind for each call, if that had not stopped when the repeats did.
	Bytes, Goroutines float64
	// Rising is set if the heap was growing when the repeats ended, even if they were too few for Bytes.
	Rising bool
}

// RaceLog is how the name of the race detector's file in Setup.Private begins.
const RaceLog = "races"
