package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	off = iota
	recording
	engaged
)

var mode atomic.Int32

// Recording reports whether Record has been called, and Engage has not.
func Recording() bool { return mode.Load() == recording }

// Engaged reports whether Engage has been called.
func Engaged() bool { return mode.Load() == engaged }

// The most entries of each kind that one Take returns.
const (
	maxRequests = 10000
	maxNames    = 256
)

var (
	// mu guards noted and the models of files, output and the environment. Only code that uses the outside takes
	// it, so it hides no data race in other code.
	mu    sync.Mutex
	noted Effects
	// tried has the failing requests that this script has sent.
	tried = map[string]bool{}
	// unreported and unreset let Take and Reset skip the lock when nothing has happened.
	unreported, unreset atomic.Bool

	failing             atomic.Pointer[string]
	script, epoch, uses atomic.Int64
	onReset, onTake     []func()
)

// lock takes mu for a use of the outside.
func lock() {
	mu.Lock()
	unreported.Store(true)
	unreset.Store(true)
	uses.Add(1)
}

// Uses counts the uses of the outside so far.
func Uses() int { return int(uses.Load()) }

// OnReset adds a function for each Reset to call. Call it only from init.
func OnReset(f func()) { onReset = append(onReset, f) }

// OnTake adds a function for each Take to call first. It may call Note. Call OnTake only from init.
func OnTake(f func()) { onTake = append(onTake, f) }

// OpenDB returns a *sql.DB that the guard answers for. It is nil in a binary that has no stand-in for databases.
var OpenDB func() any

// Reset starts a script: no file has been written, and randomness starts again. The use of the
// outside that fail names, if any, fails until the next Reset.
func Reset(fail string) {
	if fail != Failing() {
		name := fail
		failing.Store(&name)
	}
	script.Add(1)
	epoch.Store(0)
	for _, f := range onReset {
		f()
	}
	resetClock()
	resetRandomness()
	takeRefusedCall()
	if !unreset.Load() {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	resetModels()
	noted = Effects{}
	unreported.Store(false)
	unreset.Store(false)
}

// Take returns the effects since it was last called.
func Take() Effects {
	for _, f := range onTake {
		f()
	}
	if number, refused := takeRefusedCall(); refused {
		NoteUnsupported(fmt.Sprint("the raw system call ", number))
	}
	clockRead := takeClock()
	if !unreported.Load() {
		return Effects{ReadClock: clockRead}
	}
	mu.Lock()
	defer mu.Unlock()
	takeModels()
	effects := noted
	effects.ReadClock = clockRead
	slices.Sort(effects.Failable)
	noted = Effects{}
	unreported.Store(false)
	return effects
}

func resetModels() {
	resetFiles()
	resetEnvironment()
	clear(tried)
	outputs, recorded, exited = nil, nil, false
}

func takeModels() {
	noted.Output = takeOutput()
	noted.Files = append(takeFiles(), takeRecorded()...)
	slices.SortFunc(noted.Files, func(a, b File) int {
		// The names of temporary files are masked, and so two may be equal.
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Content, b.Content), cmp.Compare(a.Mode, b.Mode))
	})
	exited = false
}

// Script counts the calls of Reset.
func Script() int { return int(script.Load()) }

// Epoch counts the calls of NextEpoch in this script.
func Epoch() int { return int(epoch.Load()) }

// NextEpoch says that a request has changed the outside, so that later replies may differ from earlier ones.
func NextEpoch() { epoch.Add(1) }

// Note adds a request to the effects.
func Note(r Request) {
	lock()
	defer mu.Unlock()
	note(r)
}

func note(r Request) {
	if len(noted.Requests) < maxRequests && !exited {
		r.Text = Portable(r.Text)
		noted.Requests = append(noted.Requests, r)
	}
}

// NoteUnsupported says that the guard refused something and cannot stand in for it.
func NoteUnsupported(what string) {
	lock()
	defer mu.Unlock()
	addName(&noted.Unsupported, what)
}

// noteOnce is for a request that counts the same however often a call makes it.
func noteOnce(r Request) {
	r.Text = Portable(r.Text)
	if !slices.Contains(noted.Requests, r) {
		note(r)
	}
}

func addName(names *[]string, name string) {
	if len(*names) < maxNames && !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

// Failing returns the name that the last Reset was given.
func Failing() string {
	if name := failing.Load(); name != nil {
		return *name
	}
	return ""
}

// Fails adds a use of the outside to Failable, and reports whether it is the one that is to fail.
func Fails(name string) bool {
	lock()
	defer mu.Unlock()
	return fails(name)
}

// RequestFails is Fails for a request that code may try again. Once it is seen to, the request can
// also be made to fail only the first time that it is sent with these details.
func RequestFails(name, details string) bool {
	lock()
	defer mu.Unlock()
	once := "the first try of " + name
	if Failing() != name && Failing() != once {
		return fails(name)
	}
	again := tried[name+details]
	if tried[name+details] = true; again {
		addName(&noted.Failable, once)
	}
	return fails(name) || !again
}

// TimesOut is Fails for an answer that comes after a context's deadline. With no deadline it cannot be late.
func TimesOut(ctx context.Context, whose string) bool {
	_, limited := ctx.Deadline()
	return limited && Fails("getting the answer of "+whose+" in time")
}

func fails(name string) bool {
	addName(&noted.Failable, name)
	return name == Failing()
}
