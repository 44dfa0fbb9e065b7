// Package hook holds the function variables that the guarded standard library calls. Packages as
// low as syscall import it, so it imports nothing above them. A nil variable is not called.
package hook

// The compiler reports the comparisons of covered packages to these. They may panic.
var (
	// CompareInts gets two integers of size bytes. pc tells one comparison from another.
	CompareInts func(a, b uint64, size int, pc uint)
	// CompareTexts must copy what it keeps, since the strings may be on the caller's stack.
	CompareTexts func(a, b string, pc uint)
)

// Counters returns the 8-bit counters of the covered packages' edges, which the caller may clear.
var Counters = func() []byte { return []byte{} }

// The course of a test binary or a program.
var (
	// Starting is called in a test binary after all initializers, and before TestMain.
	Starting func()
	// Test gets the full name of the test, subtest, example or benchmark that runs from now on.
	// When one ends it gets the parent's, which is empty at the top.
	Test func(name string)
	// Exiting is called when testing.M.Run is about to return, and at the start of os.Exit.
	Exiting func()
)
