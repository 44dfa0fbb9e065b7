package change

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const reviewIt = "review this change yourself, and cover it with a test"

func (c *Change) addUnchecked(u result.Unchecked) {
	if !slices.Contains(c.Unchecked, u) {
		c.Unchecked = append(c.Unchecked, u)
	}
}

// listSource lists a changed file of a package, if no comparison follows what it does.
func (c *Change) listSource(p *gotool.Package, path string) {
	var why string
	switch {
	case slices.Contains(p.Files(p.CgoFiles), path):
		why = "it uses cgo, which whet does not compare"
	case slices.Contains(p.Files(p.EmbedFiles), path):
		why = "it is an embedded file, and whet cannot tell which parts of it were read"
	case filepath.Ext(path) != ".go":
		why = "it is not Go, so whet cannot tell which of its lines ran"
	default:
		return
	}
	c.addUnchecked(result.Unchecked{File: path, Why: why, Remedy: reviewIt})
}

// listFile lists a changed file that is in no package of the build, unless it cannot matter.
func (c *Change) listFile(path string) {
	name := filepath.Base(path)
	switch {
	case strings.HasSuffix(name, "_test.go"), isProse(name):
	case name == "go.sum" || name == "go.work.sum" || name == "modules.txt":
		// A dependency of another version is listed by its module.
	case name == "go.mod":
		before, _ := c.Programs[Old].Files.Read(path)
		after, _ := c.Programs[New].Files.Read(path)
		if languageOf(before) != languageOf(after) {
			c.addUnchecked(result.Unchecked{File: path, Why: "its go, toolchain or godebug lines changed, which can affect any code", Remedy: "read the release notes of Go"})
		}
	case filepath.Ext(name) == ".go":
		c.addUnchecked(result.Unchecked{File: path, Why: "it is not in this build", Remedy: "capture a run in its module, with its build tags and on its system"})
	default:
		c.addUnchecked(result.Unchecked{File: path, Why: "it is not Go source of this build, so both versions ran with the file as it is on disk", Remedy: reviewIt})
	}
}

func isProse(name string) bool {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	return slices.Contains([]string{".md", ".rst", ".gitignore"}, filepath.Ext(name)) || slices.Contains([]string{"README", "LICENSE", "CHANGELOG", "NOTICE", "AUTHORS"}, stem)
}

// languageOf spells what a go.mod says of the language and the runtime.
func languageOf(content []byte) string {
	f, err := modfile.Parse("go.mod", content, nil)
	if err != nil {
		return string(content)
	}
	text := ""
	if f.Go != nil {
		text += f.Go.Version
	}
	if f.Toolchain != nil {
		text += " " + f.Toolchain.Name
	}
	for _, setting := range f.Godebug {
		text += " " + setting.Key + "=" + setting.Value
	}
	return text
}

// listDeclarations lists the changes at package level that code outside the changed functions can see.
func (c *Change) listDeclarations() {
	for _, key := range slices.Sorted(maps.Keys(c.Decls[Old])) {
		before, now := c.Decls[Old][key], c.Decls[New][key]
		isPublic := Exported(before.Object) && !Confined(before.Object)
		why := ""
		switch {
		case now == nil && before.IsInit():
			why = "an init function was removed"
		case now == nil && before.Func != nil && before.Func.Decl.Recv != nil && c.mayBeCalledIndirectly(before.Object):
			why = "the method was removed, and may have been called through an interface"
		case now == nil && isPublic:
			why = "it was removed, and other modules may use it"
		case before.Func != nil || (now != nil && !c.moved[key]):
		case now != nil && isPublic && c.Edited(key):
			why = "its declaration changed, which other modules can see"
		case is[*types.Var](before) && !c.isUsed(key) && c.runsOwnCode(before, now):
			why = "its initializer changed, and may do more than give it a value"
		}
		if why != "" {
			c.addUnchecked(declared(key, before, why))
		}
	}
}

func declared(key string, d *Decl, why string) result.Unchecked {
	if d.IsInit() {
		key = d.Object.Pkg().Path() + ".init"
	}
	return result.Unchecked{Function: key, File: d.File.Path, Line: d.Line, Why: why, Remedy: reviewIt}
}

// isUsed reports whether the old version has code that names a declaration.
func (c *Change) isUsed(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Decls[Old])), func(user *Decl) bool { return user.Uses[key] })
}

// runsOwnCode reports whether an initializer, in either version, calls a function outside the standard library.
func (c *Change) runsOwnCode(versions ...*Decl) bool {
	for side, v := range versions {
		if v == nil {
			continue
		}
		for key := range v.Calls {
			if callee := c.Decls[side][key]; callee != nil && callee.Func != nil {
				return true
			}
		}
	}
	return false
}

func (c *Change) mayBeCalledIndirectly(method types.Object) bool {
	return method.Exported() || len(c.users[New][interfaceKey(method)]) > 0
}

// listDirectives lists what acts without being a named declaration, if only one version has it.
func (c *Change) listDirectives() {
	var found [2]map[string]result.Unchecked
	for side, program := range c.Programs {
		found[side] = map[string]result.Unchecked{}
		for path := range c.Files {
			if file, err := program.Parse(path); err == nil { // one version may lack the file
				directivesOf(file, found[side])
			}
		}
	}
	for side := range found {
		for _, key := range slices.Sorted(maps.Keys(found[side])) {
			if _, both := found[1-side][key]; !both {
				c.addUnchecked(found[side][key])
			}
		}
	}
}

// directivesOf adds a file's blank imports, blank variables and directives, by their folder and text.
func directivesOf(file *source.File, found map[string]result.Unchecked) {
	add := func(n ast.Node, text, what string) {
		why := fmt.Sprintf("%s is in one version only, and whet does not compare what it does", what)
		found[filepath.Dir(file.Path)+" "+text] = result.Unchecked{File: file.Path, Line: file.Line(n.Pos()), Why: why, Remedy: reviewIt}
	}
	for _, spec := range file.Syntax.Imports {
		if spec.Name != nil && spec.Name.Name == "_" && spec.Path.Value != `"embed"` && spec.Path.Value != `"unsafe"` {
			add(spec, spec.Path.Value, "the blank import of "+spec.Path.Value)
		}
	}
	for _, group := range file.Syntax.Comments {
		for _, c := range group.List {
			if verb, _, _ := strings.Cut(c.Text, " "); slices.Contains([]string{"//go:debug", "//go:embed", "//go:linkname", "//go:build"}, verb) {
				add(c, c.Text, "the line "+c.Text)
			}
		}
	}
	for _, node := range file.Syntax.Decls {
		gen, ok := node.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range gen.Specs {
			// One that has a type only asserts that a value fits it.
			if v, ok := spec.(*ast.ValueSpec); ok && v.Names[0].Name == "_" && v.Type == nil {
				add(v, tokens(file.Text(v)), "the initializer of a blank variable")
			}
		}
	}
}
