// Package patch inserts code into packages that are not the user's: the standard library, or a dependency.
// It works on the source that the user's build has, so one patch serves many releases, and every line keeps its number.
package patch

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
)

// Package is a change to one package.
type Package struct {
	Path     string   // the import path
	Systems  []string // the values of GOOS that it is for; none means all
	Since    string   // the first release of Go that it is for, such as go1.24
	Until    string   // the last
	Inserts  []Insert
	Rewrites []Rewrite
	// Files are added to the package, or replace those of the same name.
	Files map[string]string
	// Imports are the packages that inserted code may use. Each is a path, or a name, a space and a path.
	Imports []string
}

// Insert is code to run at the start of a function. It is put on one line, so that the package's
// line numbers stay: separate statements with semicolons. It may use the patch's Imports, what the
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
type Insert struct {
	Func string // such as "Exit" or "File.Write"
	Code string
	// Last, if set, runs when a function with no results reaches its closing brace. It has no placeholders.
	Last     string
	Optional bool // some releases or systems lack the function
}

// Rewrite changes what no Insert can reach. Its pattern must match in one of the package's files.
type Rewrite struct {
	Pattern *regexp.Regexp
	With    string // as for Regexp.ReplaceAll
}

// ApplyToLibrary patches a package of the standard library, on top of any earlier patch in library,
// which is a variant's Library. After an error, library is as it was.
func (p Package) ApplyToLibrary(env gotool.Env, library gotool.Files) error {
	dir := filepath.Join(env.GOROOT, "src", filepath.FromSlash(p.Path))
	return p.apply(env, dir, library, func(name string) string { return path.Join(p.Path, name) })
}

// ApplyInDir is ApplyToLibrary for the package in a folder. The files are a variant's Files.
func (p Package) ApplyInDir(env gotool.Env, dir string, files gotool.Files) error {
	return p.apply(env, dir, files, func(name string) string { return filepath.Join(dir, name) })
}

// IsFor reports whether the patch is meant for a toolchain.
func (p Package) IsFor(env gotool.Env) bool {
	release := version.Lang(env.Release())
	switch {
	case len(p.Systems) > 0 && !slices.Contains(p.Systems, env.GOOS):
		return false
	case p.Since != "" && version.Compare(release, p.Since) < 0:
		return false
	}
	return p.Until == "" || version.Compare(release, p.Until) <= 0
}

// apply patches the package in dir. key gives the name under which files has one of the package's files.
func (p Package) apply(env gotool.Env, dir string, files gotool.Files, key func(name string) string) error {
	if !p.IsFor(env) {
		return nil
	}
	changed := gotool.Files{}
	for name, source := range p.Files {
		changed[key(name)] = []byte(source)
	}
	var names []string
	var err error
	if len(p.Inserts)+len(p.Rewrites) > 0 {
		if names, err = builtFiles(env, dir); err != nil {
			return err
		}
	}
	found := map[string]bool{}
	for _, name := range names {
		source, patched := changed[key(name)]
		if !patched {
			source, patched = files[key(name)]
		}
		if !patched {
			if source, err = os.ReadFile(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		for _, r := range p.Rewrites {
			if r.Pattern.Match(source) {
				source, found[r.Pattern.String()] = r.Pattern.ReplaceAll(source, []byte(r.With)), true
				changed[key(name)] = source
			}
		}
		edited, err := p.edit(name, source, found)
		if err != nil {
			return err
		}
		if edited != nil {
			changed[key(name)] = edited
		}
	}
	for _, in := range p.Inserts {
		if !found[in.Func] && !in.Optional {
			return fmt.Errorf("package %s has no function %s", p.Path, in.Func)
		}
	}
	for _, r := range p.Rewrites {
		if !found[r.Pattern.String()] {
			return fmt.Errorf("nothing in package %s matches %s", p.Path, r.Pattern)
		}
	}
	maps.Copy(files, changed)
	return nil
}

// Added returns the packages in the folders of source as a variant's Library, where any package can import them.
// Their import paths begin with from in whet's own module, and with to in the variant.
func Added(source fs.FS, from, to string) (gotool.Files, error) {
	files := gotool.Files{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case path.Dir(name) == ".", path.Ext(name) != ".go", strings.HasSuffix(name, "_test.go"):
			return nil
		}
		content, err := fs.ReadFile(source, name)
		files[to+name] = bytes.ReplaceAll(content, []byte(`"`+from), []byte(`"`+to))
		return err
	})
	return files, err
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

// edit returns a file with the inserts made, or nil if it has none of their functions.
func (p Package) edit(name string, source []byte, found map[string]bool) ([]byte, error) {
	mentioned := slices.ContainsFunc(p.Inserts, func(in Insert) bool {
		return bytes.Contains(source, []byte(" "+in.Func[strings.Index(in.Func, ".")+1:]+"("))
	})
	if !mentioned {
		return nil, nil
	}
	// A later Go has syntax that this parser complains of, such as generic methods, but it still finds the functions.
	file, err := parser.ParseFile(token.NewFileSet(), name, withoutBodies(source), parser.SkipObjectResolution|parser.AllErrors)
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
		last := ""
		for _, in := range p.Inserts {
			if in.Func == funcName(fn) {
				found[in.Func] = true
				code = append(code, strings.ReplaceAll(in.Code, "\n", " "))
				if in.Last != "" {
					last += "; " + in.Last
				}
				imports += p.missingImports(in.Code, source, imports)
			}
		}
		if len(code) == 0 {
			continue
		}
		edit, err := insertInto(fn, strings.Join(code, "; "))
		if err != nil {
			return nil, fmt.Errorf("%s.%s %w", p.Path, funcName(fn), err)
		}
		// A signature that took several lines now takes one.
		edit.text += strings.Repeat("\n", bytes.Count(source[edit.from-file.FileStart:edit.to-file.FileStart], []byte("\n")))
		edits = append(edits, edit, replacement{fn.Body.Rbrace, fn.Body.Rbrace, last})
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

// withoutBodies returns source with spaces in place of what functions and literals have between their braces.
// A later Go's syntax in one body would otherwise hide the functions that follow it from this parser.
func withoutBodies(source []byte) []byte {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(source))
	s.Init(file, source, nil, 0)
	blanked := bytes.Clone(source)
	depth, start, isType, previous := 0, 0, false, token.ILLEGAL
	for {
		pos, tok, _ := s.Scan()
		switch tok {
		case token.EOF:
			return blanked
		case token.LBRACE:
			if depth++; depth == 1 {
				start, isType = file.Offset(pos)+1, previous == token.STRUCT || previous == token.INTERFACE
			}
		case token.RBRACE:
			if depth--; depth == 0 && !isType {
				copy(blanked[start:], bytes.Repeat([]byte(" "), file.Offset(pos)-start))
			}
		}
		previous = tok
	}
}

// missingImports returns the declarations that code needs, and that are neither in a file's source nor already added.
func (p Package) missingImports(code string, source []byte, added string) string {
	missing := ""
	for _, spec := range p.Imports {
		name, importPath, isNamed := strings.Cut(spec, " ")
		if !isNamed {
			name, importPath = path.Base(spec), spec
		}
		isUsed := regexp.MustCompile(`\b` + name + `\.`).MatchString(code)
		declaration := fmt.Sprintf("; import %s %q", name, importPath)
		if isUsed && !bytes.Contains(source, []byte(declaration)) && !strings.Contains(added, declaration) {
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
