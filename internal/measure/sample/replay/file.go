//go:build go1.22

package replay

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// TB is the part of testing.TB that this package uses.
type TB interface {
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Known gives the things that the data refers to by name.
type Known struct {
	Types     []reflect.Type // of values in interfaces
	Funcs     map[string]any
	Variables map[string]any // pointers to package variables
	// Linked has functions that use private types of the data. Without them the linker would leave those types out.
	Linked []any
}

// File is a file of recorded calls.
type File struct {
	// Unknown collects the names in the data that are not known. What they stand for is left zero.
	Unknown map[string]bool
	// KeepOutput makes Output return what the calls write to files and responses.
	KeepOutput bool

	tb       TB
	known    Known
	calls    []object
	original []int // for each call, the first that is the same
	types    map[string]reflect.Type
	patterns map[string]*regexp.Regexp
	zones    map[string]*time.Location
	inputs   map[string]string // the path of each content
	outputs  []func() []byte
	dir      string
	paths    int
	server   any        // of http.go
	making   sync.Mutex // a pool may be used by any goroutine
}

type document struct {
	Variables object
	Calls     []object
	original  []int
}

// parsed keeps each file's data, since the testing package starts a benchmark several times.
var parsed sync.Map

// linkedTypes is set by private.go, which is here only if some call needs it.
var linkedTypes = func() map[string]reflect.Type { return nil }

// Open reads a file. Until the benchmark ends, the package variables that the recorded program had
// changed have its values, and standard output is discarded.
func Open(tb TB, path string, known Known) *File {
	f := &File{
		Unknown: map[string]bool{}, tb: tb, known: known, types: map[string]reflect.Type{},
		patterns: map[string]*regexp.Regexp{}, zones: map[string]*time.Location{}, inputs: map[string]string{},
	}
	for _, t := range known.Types {
		f.types[typeName(t)] = t
	}
	defer f.explain(path)
	doc := parse(path)
	f.calls, f.original = doc.Calls, doc.original
	f.decodeAll(doc.Variables, func(name string) reflect.Value {
		if known.Variables[name] == nil {
			return reflect.Value{}
		}
		variable := reflect.ValueOf(known.Variables[name]).Elem()
		before := variableWith(variable)
		tb.Cleanup(func() { variable.Set(before) })
		variable.SetZero()
		return variable
	})
	stdout, discard := os.Stdout, must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	os.Stdout = discard
	tb.Cleanup(func() { os.Stdout, _ = stdout, discard.Close() })
	return f
}

func parse(path string) *document {
	if doc, ok := parsed.Load(path); ok {
		return doc.(*document)
	}
	doc := new(document)
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(must(os.ReadFile(path)), []byte("\ufeff"))))
	decoder.UseNumber()
	must(0, decoder.Decode(doc))
	for i, call := range doc.Calls {
		doc.original = append(doc.original, i)
		if call["$same"] != nil {
			doc.original[i] = integer(call["$same"])
			doc.Calls[i] = doc.Calls[doc.original[i]]
			continue
		}
		for name, data := range call {
			if o, _ := data.(object); o["$same"] != nil {
				call[name] = doc.Calls[integer(o["$same"])][name]
			}
		}
	}
	parsed.Store(path, doc)
	return doc
}

// explain turns a panic of the decoder into a failure of the benchmark.
func (f *File) explain(what string) {
	if cause := recover(); cause != nil {
		f.tb.Fatalf("cannot rebuild %s: %v. If a type has changed, mend the data or record the calls again.", what, cause)
	}
}

func (f *File) typeNamed(name string) reflect.Type {
	if f.types[name] == nil {
		f.types[name] = linkedTypes()[name]
	}
	if f.types[name] == nil {
		f.Unknown[name] = true
	}
	return f.types[name]
}

// Len is the number of calls.
func (f *File) Len() int { return len(f.calls) }

// Decode builds call i in the struct that call points to. If that has a method Finish, it is called then.
// The function that it returns undoes what a run of the call has done to its inputs.
func (f *File) Decode(i int, call any) (restore func()) {
	in := saveInputs(f.decode(i, call).parts)
	findChanges := sync.OnceFunc(in.restoreRest)
	return func() {
		in.restoreNoted()
		findChanges()
	}
}

func (f *File) decode(i int, call any) *decoder {
	defer f.explain("call " + strconv.Itoa(i))
	d := f.decodeAll(f.calls[i], func(name string) reflect.Value { return field(reflect.ValueOf(call).Elem(), name) })
	if c, ok := call.(interface{ Finish() }); ok {
		c.Finish()
	}
	return d
}

// Output returns what was written by the calls that were built since the last Output.
func (f *File) Output() (written []string) {
	for _, output := range f.outputs {
		written = append(written, string(output()))
	}
	f.outputs = nil
	return written
}
