package guard

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"go/version"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/toolchain/gotool"
)

// patches are all changes to the standard library. Each file of this package adds its own in init, and so in order of
// file name. Where two insert into one function, the code of the later runs first.
var patches []patch

// patch is a change to one package of the standard library.
type patch struct {
	pkg      string
	systems  []string // the values of GOOS that it is for; none means all
	since    string   // the first release that it is for, such as go1.24
	until    string   // the last
	inserts  []insert
	rewrites []rewrite
	// files are added to the package, or replace those of the same name. They import "whetproof/hook".
	files map[string]string
}

// insert is code to run at the start of a function. It is put on one line, so that the library's
// line numbers stay: separate statements with semicolons. It may use the packages hook and oshook, what the
// function's file imports, and these:
//
//	$0          the receiver
//	$1, $2 ...  the parameters
//	$r1 ...     the results, for a deferred function to read or a bare return to give
//	$err        the last result
//	$real       the function without the code; for a method, bound to its receiver
//
// A function whose code uses $real also has that form under its name with "whet" in front, as in
// whetOpenFile, for added files to call.
type insert struct {
	fn       string // such as "Exit" or "File.Write"
	code     string
	optional bool // some releases or systems lack the function
}

// rewrite changes a declaration that has no body to insert into. Its pattern must match in one of the package's files.
type rewrite struct {
	pattern *regexp.Regexp
	with    string // as for Regexp.ReplaceAll
}

// apply adds the patched files to the library, on top of any earlier patch to them.
func (p patch) apply(env gotool.Env, library gotool.Files) error {
	if len(p.systems) > 0 && !slices.Contains(p.systems, env.GOOS) {
		return nil
	}
	release := version.Lang(env.Release())
	if p.since != "" && version.Compare(release, p.since) < 0 {
		return nil
	}
	if p.until != "" && version.Compare(release, p.until) > 0 {
		return nil
	}
	for name, source := range p.files {
		library[path.Join(p.pkg, name)] = []byte(source)
	}
	if len(p.inserts)+len(p.rewrites) == 0 {
		return nil
	}
	dir := filepath.Join(env.GOROOT, "src", filepath.FromSlash(p.pkg))
	names, err := builtFiles(env, dir)
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, name := range names {
		source, patched := library[path.Join(p.pkg, name)]
		if !patched {
			if source, err = os.ReadFile(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		for _, r := range p.rewrites {
			if r.pattern.Match(source) {
				source, found[r.pattern.String()] = r.pattern.ReplaceAll(source, []byte(r.with)), true
				library[path.Join(p.pkg, name)] = source
			}
		}
		edited, err := p.edit(name, source, found)
		if err != nil {
			return unsupported(env, err.Error())
		}
		if edited != nil {
			library[path.Join(p.pkg, name)] = edited
		}
	}
	for _, in := range p.inserts {
		if !found[in.fn] && !in.optional {
			return unsupported(env, fmt.Sprintf("package %s has no function %s", p.pkg, in.fn))
		}
	}
	for _, r := range p.rewrites {
		if !found[r.pattern.String()] {
			return unsupported(env, fmt.Sprintf("nothing in package %s matches %s", p.pkg, r.pattern))
		}
	}
	return nil
}

func unsupported(env gotool.Env, why string) error {
	return fault.New("whet cannot guard the standard library of %s for %s/%s: %s", env.Release(), env.GOOS, env.GOARCH, why).
		Try("upgrade whet, or choose an earlier Go with GOTOOLCHAIN")
}

// builtFiles lists the Go files in dir that a build for the platform compiles, with cgo or without.
func builtFiles(env gotool.Env, dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	target := build.Default
	target.GOOS, target.GOARCH = env.GOOS, env.GOARCH
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, target.CgoEnabled = range []bool{true, false} {
			matches, err := target.MatchFile(dir, name)
			if err != nil {
				return nil, err
			}
			if matches {
				names = append(names, name)
				break
			}
		}
	}
	return names, nil
}

// replacement puts text in place of source[from:to].
type replacement struct {
	from, to token.Pos
	text     string
}

// hookPackages are those that inserted code may use.
var hookPackages = regexp.MustCompile(`\b(hook|oshook)\.`)

// edit returns a file with the inserts made, or nil if it has none of their functions.
func (p patch) edit(name string, source []byte, found map[string]bool) ([]byte, error) {
	mentioned := slices.ContainsFunc(p.inserts, func(in insert) bool {
		return bytes.Contains(source, []byte(" "+in.fn[strings.Index(in.fn, ".")+1:]+"("))
	})
	if !mentioned {
		return nil, nil
	}
	// A later Go has syntax that this parser complains of, such as generic methods, but it still finds the functions.
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution|parser.AllErrors)
	if !file.Package.IsValid() {
		return nil, err
	}
	var edits []replacement
	imports := ""
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || fn.Body == nil {
			continue
		}
		var code []string
		for _, in := range p.inserts {
			if in.fn == funcName(fn) {
				found[in.fn] = true
				code = append(code, strings.ReplaceAll(in.code, "\n", " "))
				imports += missingImports(in.code, source, imports)
			}
		}
		if len(code) == 0 {
			continue
		}
		edit, err := insertInto(fn, strings.Join(code, "; "))
		if err != nil {
			return nil, fmt.Errorf("%s.%s %w", p.pkg, funcName(fn), err)
		}
		// A signature that took several lines now takes one.
		edit.text += strings.Repeat("\n", bytes.Count(source[edit.from-file.FileStart:edit.to-file.FileStart], []byte("\n")))
		edits = append(edits, edit)
	}
	if len(edits) == 0 {
		return nil, nil
	}
	edits = slices.Insert(edits, 0, replacement{file.Name.End(), file.Name.End(), imports})
	var edited []byte
	done := 0
	for _, edit := range edits {
		edited = append(edited, source[done:edit.from-file.FileStart]...)
		edited = append(edited, edit.text...)
		done = int(edit.to - file.FileStart)
	}
	return append(edited, source[done:]...), nil
}

// missingImports returns the declarations that code needs, and that are neither in a file's source nor already added.
func missingImports(code string, source []byte, added string) string {
	missing := ""
	for _, use := range hookPackages.FindAllStringSubmatch(code, -1) {
		declaration := `; import "` + Prefix + use[1] + `"`
		if !bytes.Contains(source, []byte(declaration)) && !strings.Contains(added+missing, declaration) {
			missing += declaration
		}
	}
	return missing
}

func funcName(fn *ast.FuncDecl) string {
	if fn.Recv == nil {
		return fn.Name.Name
	}
	return strings.TrimPrefix(types.ExprString(fn.Recv.List[0].Type), "*") + "." + fn.Name.Name
}

var placeholder = regexp.MustCompile(`\$(real|err|r?\d)`)

// insertInto replaces a function's signature by one in which everything has a name, followed by the code.
func insertInto(fn *ast.FuncDecl, code string) (replacement, error) {
	values := map[string]string{}
	receiver, receivers := nameFields(fn.Recv, "$", 0, values)
	params, arguments := nameFields(fn.Type.Params, "$", 1, values)
	results, returned := nameFields(fn.Type.Results, "$r", 1, values)
	values["$err"] = values[fmt.Sprint("$r", len(returned))]
	realName := "whet" + fn.Name.Name
	values["$real"] = strings.Join(append(receivers, realName), ".")

	var err error
	text := fmt.Sprintf("func %s %s%s %s { ", receiver, fn.Name.Name, params, results)
	text += placeholder.ReplaceAllStringFunc(code, func(name string) string {
		if values[name] == "" {
			err = cmp.Or(err, fmt.Errorf("has no %s", name))
		}
		return values[name]
	}) + ";"
	if strings.Contains(code, "$real") {
		if results != "" {
			text += " return"
		}
		text += fmt.Sprintf(" %s(%s) }; ", values["$real"], strings.Join(arguments, ", "))
		text += fmt.Sprintf("func %s %s%s %s {", receiver, realName, params, results)
	}
	return replacement{fn.Pos(), fn.Body.Lbrace + 1, text}, err
}

// nameFields returns a list of fields as source, with a name for each, and the arguments that pass
// them on. It enters the names in values, numbered from first.
func nameFields(list *ast.FieldList, prefix string, first int, values map[string]string) (string, []string) {
	if list == nil {
		return "", nil
	}
	var fields, arguments []string
	for _, field := range list.List {
		for i := range max(1, len(field.Names)) {
			key := fmt.Sprint(prefix, first+len(fields))
			name := "whet" + key[1:]
			if i < len(field.Names) && field.Names[i].Name != "_" {
				name = field.Names[i].Name
			}
			values[key] = name
			fields = append(fields, name+" "+types.ExprString(field.Type))
			if _, variadic := field.Type.(*ast.Ellipsis); variadic {
				name += "..."
			}
			arguments = append(arguments, name)
		}
	}
	return "(" + strings.Join(fields, ", ") + ")", arguments
}
