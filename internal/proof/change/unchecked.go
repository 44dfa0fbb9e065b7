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
	"golang.org/x/tools/go/types/typeutil"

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
	c.listPath(path, why, reviewIt)
}

func (c *Change) listPath(path, why, remedy string) {
	c.addUnchecked(result.Unchecked{File: path, Why: why, Remedy: remedy})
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
			c.listPath(path, "its go, toolchain or godebug lines changed, which can affect any code", "read the release notes of Go")
		}
	case filepath.Ext(name) == ".go":
		c.listPath(path, "it is not in this build", "capture a run in its module, with its build tags and on its system")
	default:
		c.listPath(path, "it is not Go source of this build, so both versions ran with the file as it is on disk", reviewIt)
	}
}

func isProse(name string) bool {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	return slices.Contains([]string{".md", ".rst", ".gitignore"}, filepath.Ext(name)) ||
		slices.Contains([]string{"README", "LICENSE", "CHANGELOG", "NOTICE", "AUTHORS"}, stem)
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

// listDeclarations lists the changes at package level that no function of this build would show.
func (c *Change) listDeclarations() {
	for side, decls := range c.Decls {
		for _, key := range slices.Sorted(maps.Keys(decls)) {
			d := decls[key]
			why := c.unseenStartup(side, d)
			if why == "" && side == Old {
				why = c.unseenOutside(d)
			}
			name := key
			if d.IsInit() {
				name = d.Object.Pkg().Path() + ".init"
			}
			listed := slices.ContainsFunc(c.Unchecked, func(u result.Unchecked) bool { return u.Function == name && u.Why == why })
			if why != "" && !listed {
				c.addUnchecked(result.Unchecked{Function: name, File: d.File.Path, Line: d.Line, Why: why, Remedy: reviewIt})
			}
		}
	}
}

// unseenStartup says what an initializer may now do differently that no function shows, or is "".
func (c *Change) unseenStartup(side int, d *Decl) string {
	if what := c.outside[d]; what != "" {
		return "code that runs at start-up and differs between the versions " + what + ", and whet does not compare what that does"
	}
	if d.IsInit() && c.Decls[New][d.Key] == nil && c.doesMoreThanSet(d) {
		return "an init function was removed, which did more than set variables"
	}
	if !is[*types.Var](d) || len(c.users[Old][d.Key])+len(c.users[New][d.Key]) > 0 {
		return ""
	}
	if c.Decls[New][d.Key] != nil && (!c.moved[d.Key] || !c.Edited(d.Key)) {
		return ""
	}
	// Nothing reads the variable, so its initializer may be there for an effect, as with expvar.NewInt.
	for key := range d.Calls {
		if !strings.HasPrefix(key, "errors.") && !strings.HasPrefix(key, "regexp.") && !is[*types.TypeName](c.Decls[side][key]) {
			return "its initializer differs, and may do more than give it a value"
		}
	}
	return ""
}

// unseenOutside says how other modules may notice a change to an old declaration, or is "".
func (c *Change) unseenOutside(before *Decl) string {
	now := c.Decls[New][before.Key]
	if !Exported(before.Object) {
		return ""
	}
	if Confined(before.Object) {
		if now == nil && before.isMethod() && c.mayBeHandedOut(before) {
			return "the method was removed, and other modules may call it on a value that they are given"
		}
		return ""
	}
	switch {
	case now == nil:
		return "it was removed, and other modules may use it"
	case before.Func != nil:
		return ""
	case is[*types.TypeName](now):
		changed := slices.ContainsFunc(c.altered[now.Key], func(a alteration) bool { return !a.isMethod() && a.what != privateFields })
		if changed || c.replaced[now.Key] {
			return "its declaration changed, which other modules can see"
		}
	case c.moved[now.Key] && c.Edited(now.Key):
		return "its declaration changed, which other modules can see"
	case c.moved[now.Key] && !c.isRead(now.Key):
		return "it may have another value after start-up, which only other modules can see"
	}
	return ""
}

// mayBeHandedOut reports whether an exported declaration of an importable package has the private
// receiver of a method in its type.
func (c *Change) mayBeHandedOut(method *Decl) bool {
	receiver := NamedOf(method.Object.(*types.Func).Signature().Recv().Type())
	if receiver == nil || c.Decls[New][Key(receiver.Obj())] == nil {
		return false
	}
	found, seen := false, map[types.Type]bool{}
	for _, d := range c.Decls[Old] {
		if Exported(d.Object) && !Confined(d.Object) {
			EachNamed(d.Object.Type(), seen, func(named *types.Named) bool {
				found = found || Key(named.Obj()) == Key(receiver.Obj())
				return true
			})
		}
	}
	return found
}

// doesMoreThanSet reports whether an init function, or what it leads to, may print, fail, start a
// goroutine or ask something of the system.
func (c *Change) doesMoreThanSet(init *Decl) bool {
	for _, key := range c.Beneath(Old, init.Key) {
		d := c.Decls[Old][key]
		if d.Starts || d.Uses["os"] || d.Uses["net"] || d.Uses["net/http"] || d.Uses["log"] || d.Uses["log/slog"] {
			return true
		}
		for n := range ast.Preorder(d.Node) {
			call, ok := n.(*ast.CallExpr)
			if ok && (builtinOf(d.Info, call) == "panic" || strings.HasPrefix(Key(typeutil.Callee(d.Info, call)), "fmt.Print")) {
				return true
			}
		}
	}
	return false
}

// isRead reports whether a function that runs after start-up names a variable.
func (c *Change) isRead(key string) bool {
	return slices.ContainsFunc(c.users[New][key], func(user string) bool {
		return c.Decls[New][user].Func != nil && !c.Decls[New][user].IsInit()
	})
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
		key := filepath.Dir(file.Path) + " " + text
		found[key] = result.Unchecked{File: file.Path, Line: file.Line(n.Pos()), Why: why, Remedy: reviewIt}
	}
	for _, spec := range file.Syntax.Imports {
		if spec.Name != nil && spec.Name.Name == "_" && spec.Path.Value != `"embed"` && spec.Path.Value != `"unsafe"` {
			add(spec, spec.Path.Value, "the blank import of "+spec.Path.Value)
		}
	}
	for _, group := range file.Syntax.Comments {
		for _, c := range group.List {
			verb, _, _ := strings.Cut(c.Text, " ")
			if slices.Contains([]string{"//go:debug", "//go:embed", "//go:linkname", "//go:build"}, verb) {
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
				add(v, strings.Join(strings.Fields(file.Text(v)), " "), "the initializer of a blank variable")
			}
		}
	}
}
