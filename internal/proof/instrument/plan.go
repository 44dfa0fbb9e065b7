// Package instrument prepares both versions of a program for the harness. It chooses the functions
// that scripts may call, writes the file through which each package registers them, and puts
// probes in the source. Every insertion keeps the lines as they are.
package instrument

import (
	"go/constant"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
)

// Options are what the user and the job add to a change.
type Options struct {
	// Strict makes every changed function answer for itself.
	Strict bool
	// Assume maps the name of a function, as Matches takes it, to a condition on its receiver and parameters.
	Assume map[string]string
	// Programs are the main packages that will be run as hosts.
	Programs []*gotool.Package
}

// Plan is both versions, ready to be built with the harness.
type Plan struct {
	// Files are each version's overlay, with its probes and generated files.
	Files [2]gotool.Files
	// Bare are the same without the probes, which would order the goroutines of a build for races.
	Bare [2]gotool.Files
	// Packages are the import paths of those that have a generated file.
	Packages []string
	// Ops are numbered by their index, which is their ID in both versions.
	Ops []Op
	// Targets has one entry for each of the change's Funcs, in the same order.
	Targets []Target
	// StandIns has the source of each made-up type by its name, with imports marked as in wire.Line.
	StandIns map[string]string
}

// Op is a function that both versions have, with one signature.
type Op struct {
	// Key is as in change.Func, or "" for a method of an interface and for a setter. That of a
	// promoted method has the outer type, so it names no declaration.
	Key           string
	Package, Name string // the name is as in source.DeclName
	Method        bool
	// Uncallable says why scripts cannot call it. Its real calls are still recorded.
	Uncallable string
	// Public is set if it answers for itself, since code that scripts cannot call in its place may
	// give it any arguments. Any other may change its ways, so long as its callers do not.
	Public bool
	// CallersEdited is set if the change edits all that call it, so that they may expect other results of it.
	CallersEdited bool
	// Hidden is set on an exported method of a private type. It is public on a receiver that a public call returned.
	Hidden bool
	// Constants has, by argument, the only values that its callers pass, where all are known and pass constants.
	Constants map[int][]constant.Value
}

// Target is what a search needs to know to exercise one changed function.
type Target struct {
	Func *change.Func
	// Op is the function's own, or -1 with WhyNot if it is new or has another signature.
	Op     int
	WhyNot string
	// Callers are the Ops that may lead to it, the nearest first.
	Callers []int
	// Related are the Ops that write or read the same fields or package variables as either version
	// of it does, setters of exported variables included, the most closely related first.
	Related []int
	// Fields are the names of the exported fields that either version of it reads.
	Fields []string

	// The constants of both versions and of what they lead to. Entries are those that fill changed tables.
	Strings, Entries []string
	Ints             []int64
	Floats           []float64

	ExpectsNil bool // the old code tests a pointer for nil, or leaves one to fmt
	Matches    bool // either version calls the regexp package itself
	Clips      bool // the old code takes care to leave a slice no spare capacity
	// SharesState is set if the change touches a package variable, a new field, a lock or a goroutine.
	SharesState bool
	// Concurrent is set if there is a sign that goroutines share it.
	Concurrent bool
	State      State
	// Lost words the precautions that only the old version takes.
	Lost []string
}
