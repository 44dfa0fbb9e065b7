// Package change finds what differs between two versions of a program: the functions whose code
// differs or depends on something that does, and the statements and branches of those that a
// proof has to compare. It reads source, and runs nothing.
//
// Declarations are matched by key. Types and values are compared first, which tells what unchanged
// code depends on a change (types.go, values.go, dependents.go). Each function that differs is then
// made into a tree of steps (outline.go), and the steps of the two versions are paired (align.go).
// A step that has no equal is needed (needed.go), unless it cannot run (reach.go).
package change

import (
	"go/ast"
	"go/token"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// The two versions, as indexes.
const (
	Old = iota
	New
)

// Change is how two versions differ.
type Change struct {
	Programs [2]*source.Program
	// Packages have a changed file or a changed function, and Upgraded are of another version.
	Packages, Upgraded []*gotool.Package
	// Files are the Go files that differ, as the new version has them. One that was deleted is nil.
	Files gotool.Files
	// Funcs are sorted by key.
	Funcs []*Func
	// Sites are numbered by their index.
	Sites []Site
	// Unchecked is what differs and is beyond any comparison of calls, such as assembly or a //go:debug line.
	Unchecked []result.Unchecked

	// Replaced names the types, as path.Name, that one version lacks or that are of another kind.
	// Unshared names the fields, as path.Name.field, that one version lacks or that have another type.
	Replaced, Unshared []string

	// Decls has each version's declarations by key. It covers the changed packages, the packages
	// of the user's modules that import them, and those that Load has added.
	Decls [2]map[string]*Decl

	paths   []string // of all the files that differ
	funcs   map[string]*Func
	loaded  [2]map[string]*source.Package
	users   [2]map[string][]string // by key, the declarations that name it
	beneath [2]map[string][]string
	finders map[string][]string // see findersOf

	// moved holds the variables, constants, types and fields that differ, and the upgraded packages.
	moved map[string]bool
	// holders are the variables that differ only in the function literals that they hold.
	holders                         map[string]bool
	replaced, reshaped, addedFields map[string]bool
	altered                         map[string][]alteration            // by type
	held                            map[string]map[string][]alteration // the part of altered that each type reaches
	sought                          map[string]bool                    // see isSought
	outside                         map[*Decl]string                   // what a changed initializer does beyond the compared packages
	depends                         map[*Decl]map[ast.Node]dependence
	analyses                        [2]*analysis
}

// Compare fills in all that Locate left out. Both versions must build.
func (c *Change) Compare() error {
	if err := c.loadAffected(); err != nil {
		return err
	}
	c.moveEmbedded()
	c.compareTypes()
	c.compareValues()
	c.findFuncs()
	c.listDeclarations()
	c.listDirectives()
	return nil
}

// Func returns the changed function with a key, or nil.
func (c *Change) Func(key string) *Func { return c.funcs[key] }

// Func is a function that may behave differently.
type Func struct {
	Key           string // alike in both versions
	Package, Name string
	File          string
	Line          int
	Versions      [2]*source.Func // the old one is nil for a new function
	// Sites has those of the old version and then those of the new. The first of each is its start.
	Sites []int
}

// Site is a place in a changed function at which a probe reports that it ran. Each version has
// one at the start of the function, and one before each statement of a block, and one in each empty
// block or case. That includes the blocks of its function literals.
type Site struct {
	Func *Func
	Side int
	// File is the function's, unless the site is in a function literal of a package variable that it names.
	File *source.File
	Pos  token.Pos // Before, a statement and After can be inserted here
	// Before and After are empty, except where an outcome of a condition has no block. Then they
	// make one, such as " else { " and " }". The code is whole only with a probe at every site.
	Before, After string
	Line          int
	// Needed is set if the versions are not known to be the same until this place has run in a
	// comparison. In the old version it stands for a branch that was removed.
	Needed bool
	// Readers are the sites that read what an edited statement assigns to a local variable. If there are
	// any, it has been compared only in a call that also ran one of them.
	Readers []int
	// ReadLater is set if the variable lasts while its function waits on a channel, as that of a
	// worker does. Then the reader may run in a later call.
	ReadLater bool

	readers []*Site
}
