package proof

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// This file lists the parts of a patch that nothing compared. A statement was compared if it ran
// while old and new were given the same input and their outcomes were set side by side: in
// generated calls, or in a whole program. A test that runs it is not enough, since a test sees
// only what it asserts.

const reviewIt = "review this change yourself, and cover it with a test"

func (t *trial) unchecked(u result.Unchecked) {
	if !slices.Contains(t.report.Unchecked, u) {
		t.report.Unchecked = append(t.report.Unchecked, u)
	}
}

// uncheckedSource lists a changed file of a package, if no comparison follows what it does.
func (t *trial) uncheckedSource(p *gotool.Package, path string) {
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
	t.unchecked(result.Unchecked{File: path, Why: why, Remedy: reviewIt})
}

// uncheckedFile lists a changed file that is in no package of the build, unless it cannot matter.
func (t *trial) uncheckedFile(path string) {
	name := filepath.Base(path)
	switch {
	case strings.HasSuffix(name, "_test.go"), isProse(name):
	case name == "go.sum" || name == "go.work.sum" || name == "modules.txt":
		// A dependency of another version is listed by its module.
	case name == "go.mod":
		before, _ := t.Old.Files.Read(path)
		after, _ := t.new.Files.Read(path)
		if languageOf(before) != languageOf(after) {
			t.unchecked(result.Unchecked{File: path, Why: "its go, toolchain or godebug lines changed, which can affect any code", Remedy: "read the release notes of Go"})
		}
	case filepath.Ext(name) == ".go":
		t.unchecked(result.Unchecked{File: path, Why: "it is not in this build", Remedy: "capture a run in its module, with its build tags and on its system"})
	default:
		t.unchecked(result.Unchecked{File: path, Why: "it is not Go source of this build, so both versions ran with the file as it is on disk", Remedy: reviewIt})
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

// listUnchecked goes through the changed code once the checks have ended, or were cut short.
func (t *trial) listUnchecked(cutShort bool) {
	programCompared := slices.ContainsFunc(t.report.Checks, func(c result.Check) bool {
		return c.Name == result.CheckProgram && c.Status != result.Skipped && c.Status != result.Unknown
	})
	for _, key := range slices.Sorted(maps.Keys(t.patch.byKey)) {
		f := t.patch.byKey[key]
		if _, differs := result.FirstFailure(f.Checks); differs {
			continue
		}
		add := func(line int, why, remedy string) {
			t.unchecked(result.Unchecked{Function: f.Package + "." + f.Name, File: f.File, Line: line, Why: why, Remedy: remedy})
		}
		if cutShort && f.compared == nil {
			add(f.Line, "the checks ended before it was compared", "run `whet verify` again, with more time")
			continue
		}
		t.uncheckedStatements(f, programCompared, add)
		for _, doubt := range f.doubts {
			add(f.Line, doubt, reviewIt)
		}
		for _, why := range t.patch.unseenEffects(f) {
			add(f.Line, why, reviewIt)
		}
	}
	t.uncheckedDeclarations()
	t.uncheckedDirectives()
}

func (t *trial) uncheckedStatements(f *changedFunc, programCompared bool, add func(line int, why, remedy string)) {
	missed := func(lines map[int]int) (missed []int) {
		for number, line := range lines {
			if !f.compared[number] && (!programCompared || !f.byProgram[number]) {
				missed = append(missed, line)
			}
		}
		return slices.Sorted(slices.Values(missed))
	}
	const reachIt = "add a test or a benchmark that takes that path, whose arguments whet then uses; or review it yourself"
	changed := missed(f.lines)
	if len(changed) == len(f.lines) {
		why := "nothing compared it: " + cmp.Or(f.whyNot, "no input reached its changed lines")
		if f.Tested {
			why += "; tests run it, but see only what they assert"
		}
		add(f.Line, why, "verify a run of a program that executes it (`whet run`), or review it yourself")
		return
	}
	if len(changed) > 0 {
		add(changed[0], "no compared input reached "+edit.Describe(slices.Compact(changed)), reachIt)
	}
	if removed := missed(f.removed); len(removed) > 0 {
		add(f.Line, "no compared input took the branch that was at "+edit.Describe(slices.Compact(removed))+" of the old file", reachIt)
	}
	if len(f.compared) > 0 {
		return
	}
	// Only a whole program ran it, and of that only the output and the responses were compared.
	for _, key := range t.patch.beneath(newSide, keyOf(objectOf(f.new))) {
		if d := t.patch.decls[newSide][key]; d != nil && f.Name != "main" {
			if name := firstUse(d.uses, changesOutside); name != "" {
				add(f.Line, "it can call "+name+", and whet does not compare what a program stores or starts", reviewIt)
				return
			}
		}
	}
}

// uncheckedDeclarations lists the changes at package level that code outside the changed functions can see.
func (t *trial) uncheckedDeclarations() {
	d := t.patch.delta
	for _, key := range slices.Sorted(maps.Keys(d.decls[oldSide])) {
		before, now := d.decls[oldSide][key], d.decls[newSide][key]
		isPublic := exported(before.obj) && !confined(before.obj)
		why := ""
		switch {
		case now == nil && isInit(key):
			why = "an init function was removed"
		case now == nil && before.fn != nil && before.fn.Decl.Recv != nil && d.mayBeCalledIndirectly(before.obj):
			why = "the method was removed, and may have been called through an interface"
		case now == nil && isPublic:
			why = "it was removed, and other modules may use it"
		case before.fn != nil || (now != nil && !d.moved[key]):
		case now != nil && isPublic && d.edited(key):
			why = "its declaration changed, which other modules can see"
		case isVar(before.obj) && !d.isUsed(key) && d.runsOwnCode(before, now):
			why = "its initializer changed, and may do more than give it a value"
		}
		if why != "" {
			t.unchecked(declared(key, before, why))
		}
	}
}

func declared(key string, d *decl, why string) result.Unchecked {
	if isInit(key) {
		key = d.obj.Pkg().Path() + ".init"
	}
	return result.Unchecked{Function: key, File: d.file, Line: d.line, Why: why, Remedy: reviewIt}
}

// isUsed reports whether the old version has code that names a declaration.
func (d *delta) isUsed(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.decls[oldSide])), func(user *decl) bool { return user.uses[key] })
}

// runsOwnCode reports whether an initializer, in either version, calls a function outside the standard library.
func (d *delta) runsOwnCode(versions ...*decl) bool {
	for side, v := range versions {
		if v == nil {
			continue
		}
		for key := range v.calls {
			if callee := d.decls[side][key]; callee != nil && callee.fn != nil {
				return true
			}
		}
	}
	return false
}

func (d *delta) mayBeCalledIndirectly(method types.Object) bool {
	wanted := map[string]bool{method.Pkg().Path() + ".*." + method.Name(): true}
	return method.Exported() || slices.ContainsFunc(slices.Collect(maps.Values(d.decls[newSide])), func(user *decl) bool { return usesAny(user, wanted) })
}

// uncheckedDirectives lists what acts without being a named declaration, if only one version has it.
func (t *trial) uncheckedDirectives() {
	var found [2]map[string]result.Unchecked
	for side, program := range t.patch.programs {
		found[side] = map[string]result.Unchecked{}
		for path := range t.Files {
			if file, err := program.Parse(path); err == nil { // one version may lack the file
				directivesOf(file, found[side])
			}
		}
	}
	for side := range found {
		for _, key := range slices.Sorted(maps.Keys(found[side])) {
			if _, both := found[1-side][key]; !both {
				t.unchecked(found[side][key])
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
