package wire

import (
	"fmt"
	"reflect"
)

// Catalog is what a process can call, and the real calls that it holds copies of.
type Catalog struct {
	Ops   map[int]int // the function's type, by the Op's ID. A binary may lack some Ops.
	Types []Type      // other fields refer to these by index
	Calls []Captured
	// AtStart has the sites that ran while the packages were initialized.
	AtStart []int
	// Walled is set if the operating system confines the process too.
	Walled bool
	// Replies has a sum of each reply that real calls got from a database or a server, by a sum of its request.
	Replies map[uint64]uint64
}

// Type describes a Go type, as far as a recipe for it needs.
type Type struct {
	Kind reflect.Kind
	Name string // unique in the catalog
	// Text is set if a value is made from a Node's Text, with Whole set: strings, []byte, []rune,
	// and standard types such as time.Time, *bytes.Buffer, *regexp.Regexp, *url.URL and *sql.DB.
	Text      bool
	Len       int // of an array
	Key, Elem int
	Fields    []Field // those that a recipe may set
	// Sealed is set on a struct that has private fields. If the package offers a constructor, or a
	// real call gives a value, a caller gets it in that way.
	Sealed  bool
	In, Out []int
	// Holders are what an interface may hold.
	Holders []Holder
}

// The names of two types. The Fields of a request are not those of the struct, but Method, Path and
// Body, which are text, and Query, Header and PathValues, which map text to text.
const (
	ErrorType   = "error"
	RequestType = "net/http.Request"
)

// Field is a field of a struct.
type Field struct {
	Name    string
	Type    int
	Private bool
}

// Holder is one kind of value for an interface. Its recipe is the interface's only Kid.
type Holder struct {
	Name   string
	Type   int
	Weight int  // how often to choose it, beside the others
	Made   bool // whet made the type up, with a function field for each method
}

// CallID names a real call alike in both versions: the nth recorded call of an Op in one test,
// subtest or benchmark. Test is "" for the start of the process, and throughout a program.
type CallID struct {
	Test string
	Op   int
	N    int
}

// Captured is a real call of whose arguments the process holds copies.
type Captured struct {
	ID CallID
	// Args are recipes. Plain data is spelled out, and the rest is named by Node.Real.
	Args []*Node
	// Leaves are the texts, numbers and bools inside each value that Node.Real names. The Name of each is its path.
	Leaves map[string][]*Node
	// Sum covers the arguments with their private fields. If both versions have the same, they were in the same state.
	Sum uint64
	// Blocks counts the blocks of memory that are copied for each script that names one of these values.
	Blocks int
}

// RealName is how the Node.Real of a call's argument, and of each value inside it, begins.
func RealName(id CallID, arg int) string {
	return fmt.Sprintf("%q %d %d %d", id.Test, id.Op, id.N, arg)
}

// OriginOf returns the test and the op of the call that a Node.Real comes from.
func OriginOf(name string) (test string, op int, ok bool) {
	_, err := fmt.Sscanf(name, "%q %d", &test, &op)
	return test, op, err == nil
}
