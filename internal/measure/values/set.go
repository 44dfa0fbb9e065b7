package values

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"go/ast"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// Set is the counts of a run, by function. A function's key holds a hash of its text, so counts follow
// a function that has moved, and are not found for one that has changed.
type Set map[string]*Func

// Func is the counts of one declared function. Its parts go by the offset of their opening
// parenthesis or keyword from the start of the declaration.
type Func struct {
	Workload int           `json:"workload"`         // its index in the run
	Bodies   map[int]*Call `json:"bodies,omitempty"` // the function itself, at 0, and its closures
	Calls    map[int]*Call `json:"calls,omitempty"`
	Loops    map[int]*Loop `json:"loops,omitempty"`
}

// Key names a function in a Set.
func Key(fn *source.Func) string {
	return fmt.Sprintf("%s.%s%s", fn.Package.Path(), source.DeclName(fn.Decl), keyEnding(fn.File.Text(fn.Decl)))
}

func keyEnding(text string) string {
	sum := sha256.Sum256([]byte(text))
	return " " + hex.EncodeToString(sum[:4])
}

// WithText returns the counts of the function whose declaration has a text, or nil. It needs no types.
func (s Set) WithText(text string) *Func {
	ending := keyEnding(text)
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if strings.HasSuffix(key, ending) {
			return s[key]
		}
	}
	return nil
}

// For returns a function's counts, and adds empty ones if it has none.
func (s Set) For(fn *source.Func) *Func {
	key := Key(fn)
	if s[key] == nil {
		s[key] = &Func{Bodies: map[int]*Call{}, Calls: map[int]*Call{}, Loops: map[int]*Loop{}}
	}
	return s[key]
}

// Offset is the place of a function, a call or a loop within a declaration.
func Offset(fn *source.Func, n ast.Node) int {
	if call, ok := n.(*ast.CallExpr); ok {
		return int(call.Lparen - fn.Decl.Pos())
	}
	return int(n.Pos() - fn.Decl.Pos())
}

// Of returns the counts that a function's program has for it. They are empty if it was not counted.
func Of(fn *source.Func) Func {
	set, _ := fn.Package.Program.Counts.(Set)
	if len(set) == 0 {
		return Func{}
	}
	if counts := set[Key(fn)]; counts != nil {
		return *counts
	}
	return Func{}
}
