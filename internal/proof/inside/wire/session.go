package wire

import (
	"io"
	"time"
)

// EnvSetup names the file that holds a process's Setup, in gob's encoding. Without it the harness does nothing.
const EnvSetup = "WHET_PROOF_SETUP"

// Setup tells the harness about the change, and what to do in this process.
type Setup struct {
	Sites int
	Ops   []OpKind // by ID
	// SharesState is set if the change may keep something from one script to the next.
	SharesState bool
	// Strict is set for a rewrite of whet's own, which must also divide its output into the same writes.
	Strict bool

	// Own has the packages of the user's modules and of the changed ones, and Undotted those that
	// look standard by their path and are not. Main is the import path of this binary's package main.
	Own, Undotted []string
	Main          string
	// Replaced and Unshared are the types and the fields that the two versions do not share.
	Replaced, Unshared []string

	// Records, if set, is the file to which every RealCall is written. The facts of those in the
	// test Explained are kept.
	Records   string
	Explain   bool
	Explained string

	// With Requests set, the process copies the arguments of the calls in Capture. Then it engages
	// the guard, writes a Catalog to Replies, and answers each script of each Request with a Trace.
	Capture           []Capture
	Requests, Replies string
	Private           string // the guard's folder
	Coverage          string // a file through which a process hands on what it has seen to the next
	// Signal is set for a service, which does not end by itself. It serves once this file exists.
	Signal string
}

// OpKind is what the probes need to know of an Op.
type OpKind struct{ Changed, Public, Exported bool }

// Capture asks for a copy of the call that this version knows as Call. The Catalog lists it as Label.
// Calls may come in another order the next time, so one whose GivenState is State is taken in its place.
type Capture struct {
	Call, Label CallID
	State       uint64
}

// Request is some scripts to play, one after another.
type Request struct {
	Scripts []Script
	// If Limits is set, the process forgets each reply of its Catalog that is not among Replies.
	Limits  bool
	Replies map[uint64]uint64
	Options
}

// Options say how to play a script.
type Options struct {
	// A call is ended after so many comparisons in the covered packages, and the process after so much time.
	Comparisons int
	Time        time.Duration

	// Lazy leaves out most of what could be seen until a site has run, since the versions are alike until then.
	Lazy bool
	// Follow lists the private functions whose calls are to be noted in Trace.Inner.
	Follow []int

	// At most one of these is set. It asks for another way to play the script.
	Together *Together
	Repeat   *Repeat

	Explain  bool   // add the facts and the source to the trace
	Here     string // the package in which that source is to stand
	Exact    bool   // the old code clips what it returns, so spare capacity is a fact
	Detached bool   // what the caller does next touches nothing that the code could have kept
}

// The exit statuses of a process that could not end a call, and of one whose heap passed its bound.
const (
	ExitTime   = 113
	ExitMemory = 114
)

// RealCall is one call that a test or a workload made. If its Op is Period, it is no call
// but a span of time in one test, with all the sites that ran in it.
type RealCall struct {
	ID      CallID // N counts up from 0 for outermost calls, and down from -1 for those inside another
	Took    time.Duration
	Reached []int

	// Lasting marks a record that only says that an outermost call has gone on for long.
	Lasting bool
	// Seen is set if the rest was noted, which ends for a test once that has cost enough.
	Seen bool
	// Given covers what a caller can see of the arguments, and GivenState their private fields too.
	Given, GivenState uint64
	Size              int // about how many values the arguments hold
	Classes           []Classes
	Aspects           []Aspect
	Origins           []Origin
}

// Period is the Op of a record that stands for a span of time.
const Period = -1

// Outermost reports whether no other recorded call was in progress.
func (c *RealCall) Outermost() bool { return c.ID.N >= 0 }

// Origin says that an argument is a result of an earlier outermost call.
type Origin struct {
	Arg, Result int
	Call        CallID
}

// Tail reads a file that another process is still writing. At its end it calls Wait, which
// reports whether more may come. Files serve on every system, and survive a crash of the writer.
type Tail struct {
	File io.Reader
	Wait func(tries int) bool
}

func (t *Tail) Read(p []byte) (int, error) {
	for tries, more := 0, true; ; tries++ {
		n, err := t.File.Read(p)
		if n > 0 || err != io.EOF || !more {
			return n, err
		}
		more = t.Wait(tries)
	}
}

// Pause is how long a Tail's reader should sleep: briefly at first, since most answers come at once.
func Pause(tries int) time.Duration {
	return min(time.Duration(tries+1)*50*time.Microsecond, 5*time.Millisecond)
}
