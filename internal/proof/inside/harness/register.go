package harness

import "reflect"

// Package is what the generated file of one of the user's packages registers as it starts.
type Package struct {
	Path  string
	Here  any // a value of a type that the generated file declares
	Ops   []Op
	Types []any // nil pointers to the types that interfaces may hold, made-up ones included

	// The package variables to compare, to find unlocked, and to try with errors.Is.
	Globals, Locks, Errors []Var
}

// Op is a function that a script may call.
type Op struct {
	ID     int
	Name   string // as its package spells it, with any type arguments; of a method, without its receiver
	Func   any    // a method is given as a method expression
	Method bool
	// Assume, if not nil, takes the same arguments and reports whether they meet the user's precondition.
	Assume any
}

// Var is a package variable.
type Var struct {
	Name    string
	Pointer any
}

var packages []Package

// Register makes a package's functions callable.
func Register(p Package) {
	packages = append(packages, p)
	for _, op := range p.Ops {
		signatures.Store(op.ID, reflect.TypeOf(op.Func))
	}
}
