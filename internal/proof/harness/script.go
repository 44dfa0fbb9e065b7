//go:build go1.21

package harness

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Scope is all that the scripts about one function may use.
type Scope struct {
	Ops   []Op   // the function, and then those that make or look at its values
	Path  string // of the package that the calls are made in
	Here  any    // a value of a type of that package
	Types []any  // nil pointers to the types that interfaces may hold
	// Undotted lists the packages that look standard by their path, and are not.
	Undotted []string

	// Types are named as path.Name, and fields as path.Name.field.
	Sealed   []string // types whose private fields only the package's own code may set
	Hidden   []string // types whose private fields are not compared, and fields that one version lacks
	Replaced []string // types that one version lacks

	Globals, Locks, Errors []Var // package variables: to compare, to find unlocked, and for errors.Is
	Strings                []string
	Entries                []string // of the package variables that changed
	Ints                   []int64
	Nils                   bool // the old code expects nil pointers
	Statements             int  // how many are numbered for Reach
}

// Op is a function that a script may call.
type Op struct {
	Name   string // as source spells it; of a method, without its receiver
	Func   any
	Method bool
	Maker  bool // a constructor
}

// Var is a package variable.
type Var struct {
	Name    string
	Pointer any
}

// Script is some calls, of which later ones can use the values of earlier ones.
type Script []Step

// Step is one call. Its arguments are the variables ID+"a0" and so on, and its results ID+"r0".
type Step struct {
	ID   string
	Op   int
	Args []*Node
	Then string `json:",omitempty"` // what the caller does next
}

// CallFirst is the Op that calls its first argument, a function that an earlier step returned.
const CallFirst = -1

// What a caller can do with values after a call, which shows whether they share memory.
const (
	ChangeArguments = "changes the arguments"
	ChangeResults   = "changes the results"
	AppendToResults = "appends to the results"
)

// Session is the work of one process: to compose scripts and try them, or to play given ones.
type Session struct {
	Scope    int
	In, Out  string // files: the scripts, or for composing the recorded arguments of each Op; the traces
	Compose  bool
	From, To int
	Budget   time.Duration // for composing
	Limit    time.Duration // for one call
	Hints    []*Node       // values to favour, since they set a callee apart
	Tame     bool          // compose no huge numbers, since the code loops over them

	Explain  bool // add the facts and the source to each trace
	Exact    bool // the old code clips what it returns, so spare capacity is a fact
	Detached bool // what the caller does next touches nothing that the code could have kept
	Together bool // make each script's last call from two goroutines
}

// Trace is what one script was seen to do.
type Trace struct {
	Index   int
	Script  Script `json:",omitempty"` // when composing
	Tame    bool   `json:",omitempty"`
	Aspects []Aspect
	Reached []int    `json:",omitempty"`
	Calls   int      // of the scope's own function
	TooLong bool     `json:",omitempty"`
	Slices  bool     `json:",omitempty"` // a result was a slice with elements
	Spare   bool     `json:",omitempty"` // one had room for more
	Blind   []string `json:",omitempty"` // what could not be looked into
	Lines   []Line   `json:",omitempty"`
}

// Aspect is one kind of thing that could be seen after a step.
type Aspect struct {
	Step  int    `json:"s"`
	Name  string `json:"n"`
	Sum   uint64 `json:"h"`
	Loose bool   `json:"l,omitempty"` // if the old code does this, the new need not
	Void  bool   `json:"v,omitempty"` // it cannot be compared
	Facts []Fact `json:"f,omitempty"`
}

// The names of the aspects. One that has no facts is left out of a trace.
const (
	Locks     = "locks"
	Ending    = "ending"
	Results   = "results"
	Arguments = "arguments"
	Beyond    = "memory beyond an argument's length"
	Output    = "output"
	Callbacks = "callbacks"
	Queries   = "questions to callbacks"
	Variables = "package variables"
	Later     = "earlier values"
)

// Fact is a Go expression, and its value as a literal.
type Fact struct{ Expr, Value string }

// Line is one step as Go source. In it, a variable's name stands between two VarMarks, and an
// import path between two PathMarks before each use of its package.
type Line struct {
	Step     int
	Values   []Fact // the variables to declare first, with their source
	Call     string
	Twin     string // the same call with arguments of its own, for a second goroutine
	Results  []string
	Panicked bool
	Then     []string
}

// The marks in source. Neither can be in a quoted string.
const (
	VarMark  = "\x00"
	PathMark = "\x01"
)

func variable(name string) string { return VarMark + name + VarMark }

// std spells a name of the standard library, given as in "testing/iotest.ErrReader".
func std(name string) string {
	path := name[:strings.LastIndex(name, ".")]
	return PathMark + path + PathMark + name[strings.LastIndex(path, "/")+1:]
}

func (s *Scope) isHere(t reflect.Type) bool { return t.PkgPath() == reflect.TypeOf(s.Here).PkgPath() }

func (s *Scope) isStandard(t reflect.Type) bool {
	first, _, _ := strings.Cut(t.PkgPath(), "/")
	return first != "" && !strings.Contains(first, ".") && !s.isHere(t) && !slices.Contains(s.Undotted, t.PkgPath())
}

func (s *Scope) key(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	if s.isHere(t) {
		return s.Path + "." + name
	}
	return t.PkgPath() + "." + name
}

// settable reports whether a script may give a field a value.
func (s *Scope) settable(t reflect.Type, f reflect.StructField) bool {
	if f.Name == "_" || slices.Contains(s.Hidden, s.key(t)+"."+f.Name) {
		return false
	}
	return f.IsExported() || f.PkgPath == reflect.TypeOf(s.Here).PkgPath() && !slices.Contains(s.Sealed, s.key(t))
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
