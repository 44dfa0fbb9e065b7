// Package source joins profile frames to typed syntax.
//
// Only the packages that are asked for are parsed and checked; what they import comes from the
// compiler's export data. go/packages is not used because it cannot lay edits over the module
// cache, and because a rewrite is checked again and again without running the go command.
package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// Program is the source of one variant of a build. It is not safe for concurrent use.
type Program struct {
	Tool  *gotool.Tool
	Graph *gotool.Graph
	Files gotool.Files
	Fset  *token.FileSet
	// Memo is for the analysis of effects to keep what it has worked out about this variant.
	Memo any
	// Counts is the values.Set of the run that is being diagnosed, or nil.
	Counts any

	dirs     map[string][]*gotool.Package // by folder, as a profile may spell it
	byName   map[string][]*gotool.Package // by what their functions' names start with
	imports  *importer                    // shared by all but test variants
	places   map[string]Place
	parsed   map[string]*File
	packages map[*gotool.Package]*Package
	failures *[]Failure // shared with the programs that With makes

	grown      bool // With has added files, so Graph has its own copy of some packages
	foreign    bool // the build was not whet's
	distrusted map[string]bool
	unrelated  map[mainPair]bool
	files      map[string]bool // whether each exists
}

// File is a parsed file.
type File struct {
	Path    string
	Content []byte
	Syntax  *ast.File
	Token   *token.File

	funcs  []*ast.FuncDecl // see FuncDecls
	stored map[*ast.FuncDecl]*Stored
}

// New returns the program that a graph and some changed files make.
func New(tool *gotool.Tool, graph *gotool.Graph, files gotool.Files) *Program {
	p := &Program{Tool: tool, Graph: graph, Fset: token.NewFileSet(), failures: new([]Failure)}
	p.imports, p.files = p.newImporter(nil), map[string]bool{}
	p.index()
	return p.overlaid(files)
}

// index lists the graph's packages by folder and by name.
func (p *Program) index() {
	p.dirs, p.byName, p.places = map[string][]*gotool.Package{}, map[string][]*gotool.Package{}, map[string]Place{}
	for _, pkg := range p.Graph.Packages {
		p.byName[pkg.Path()] = append(p.byName[pkg.Path()], pkg)
		if pkg.Name == "main" && pkg.ForTest == "" {
			p.byName["main"] = append(p.byName["main"], pkg)
		}
		spellings := []string{filepath.ToSlash(pkg.Dir)}
		// With -trimpath, folders are named by import path, with the module's version if it has one.
		trimmed := pkg.Path()
		if trimmed == pkg.ForTest+"_test" {
			trimmed = pkg.ForTest
		}
		spellings = append(spellings, trimmed)
		if m := pkg.Module; m != nil && m.Version != "" {
			spellings = append(spellings, m.Path+"@"+m.Version+strings.TrimPrefix(trimmed, m.Path))
		}
		for _, dir := range spellings {
			p.dirs[dir] = append(p.dirs[dir], pkg)
		}
	}
}

// With returns the program with more files changed. They must not change any package's exports.
// A Go file that is new joins the package of its folder, or that package's own tests.
func (p *Program) With(files gotool.Files) *Program {
	next := p.overlaid(files)
	var added []string
	for path, content := range files {
		if _, err := p.Files.Read(path); content != nil && filepath.Ext(path) == ".go" && errors.Is(err, fs.ErrNotExist) {
			added = append(added, path)
		}
	}
	if len(added) > 0 {
		next.Graph, next.grown = withFiles(p.Graph, added), true
		next.index()
	}
	return next
}

// withFiles returns a graph that also lists some new files. Only the packages that gain one are copied.
func withFiles(graph *gotool.Graph, paths []string) *gotool.Graph {
	pkgs := slices.Clone(graph.Packages)
	for i, pkg := range pkgs {
		grown := *pkg
		for _, path := range paths {
			dir, name := filepath.Dir(path), filepath.Base(path)
			if dir != pkg.Dir || pkg.Path() == pkg.ForTest+"_test" {
				continue
			}
			isTest := strings.HasSuffix(name, "_test.go")
			if isTest {
				grown.TestGoFiles = withName(grown.TestGoFiles, name)
			}
			if !isTest || pkg.ForTest == pkg.Path() {
				grown.GoFiles = withName(grown.GoFiles, name)
			}
			pkgs[i] = &grown
		}
	}
	return gotool.NewGraph(pkgs)
}

// withName adds a file's name where the go command would list it, since that order is the order of initialization.
func withName(names []string, name string) []string {
	at := slices.IndexFunc(names, func(other string) bool { return other > name })
	if at < 0 {
		at = len(names)
	}
	return slices.Insert(slices.Clone(names), at, name)
}

func (p *Program) overlaid(files gotool.Files) *Program {
	next := *p
	next.Files, next.Memo = p.Files.With(files), nil
	next.packages = map[*gotool.Package]*Package{}
	next.parsed = map[string]*File{}
	for path, f := range p.parsed {
		if _, changed := files[path]; !changed {
			next.parsed[path] = f
		}
	}
	return &next
}

// Place is where a frame's code lives.
type Place struct {
	File     string
	Package  *gotool.Package // nil if it is not in the build
	NoSource bool            // File must not be read: it is another machine's, or differs from what ran
	Untyped  bool            // File can be read, but is outside the checkout's build, so its types are not known
}

// IsTest reports whether the place is in a test file.
func (pl Place) IsTest() bool { return strings.HasSuffix(pl.File, "_test.go") }

// Locate finds a frame's file and package. It goes by the file, because inlining renames a
// library's closure into its caller's package.
func (p *Program) Locate(f stack.Frame) Place {
	place, ok := p.places[f.File]
	if !ok {
		place = p.LocateFile(f.File)
		p.places[f.File] = place
	}
	if place.Package == nil {
		place, ok = p.places[f.File+" "+f.Function]
		if !ok {
			place = p.bySymbol(f)
			p.places[f.File+" "+f.Function] = place
		}
	}
	place.NoSource = place.NoSource || p.distrusted[place.File]
	return place
}

// LocateFile finds the package that holds a file: the plain one, or else a test variant.
func (p *Program) LocateFile(file string) Place {
	file = filepath.FromSlash(file)
	if p.Tool != nil {
		file = p.Tool.Logical(file)
	}
	dir, name := path.Split(filepath.ToSlash(file))
	place := Place{File: file}
	for _, pkg := range p.dirs[strings.TrimSuffix(dir, "/")] {
		holds := slices.Contains(pkg.GoFiles, name) || slices.Contains(pkg.CgoFiles, name) || slices.Contains(pkg.SFiles, name)
		if holds && (place.Package == nil || pkg.ForTest == "") {
			place = Place{File: filepath.Join(pkg.Dir, name), Package: pkg}
		}
	}
	return place
}

// ModuleOf returns the module of the package in a file's folder, or nil. The file need not exist.
func (p *Program) ModuleOf(file string) *gotool.Module {
	if pkgs := p.dirs[filepath.ToSlash(filepath.Dir(file))]; len(pkgs) > 0 {
		return pkgs[0].Module
	}
	return nil
}

// Parse returns a file's syntax.
func (p *Program) Parse(path string) (*File, error) {
	if f, ok := p.parsed[path]; ok {
		return f, nil
	}
	content, err := p.Files.Read(path)
	if err != nil {
		return nil, err
	}
	syntax, err := parser.ParseFile(p.Fset, path, content, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Content: content, Syntax: syntax, Token: p.Fset.File(syntax.FileStart)}
	p.parsed[path] = f
	return f, nil
}

// Source returns the syntax of a place's file, or nil.
func (p *Program) Source(place Place) *File {
	if place.NoSource || place.Package == nil {
		return nil
	}
	file, _ := p.Parse(place.File)
	return file
}

// Siblings parses every Go file in a folder, whatever its build tags, tests included.
func (p *Program) Siblings(dir string) []*File {
	var files []*File
	names := goFilesIn(dir)
	for path, content := range p.Files {
		if name := filepath.Base(path); content != nil && filepath.Dir(path) == dir && filepath.Ext(name) == ".go" && !slices.Contains(names, name) {
			names = withName(names, name)
		}
	}
	for _, name := range names {
		if f, err := p.Parse(filepath.Join(dir, name)); err == nil {
			files = append(files, f)
		}
	}
	return files
}

// Line is the line of a position, ignoring //line directives.
func (f *File) Line(pos token.Pos) int { return f.Token.PositionFor(pos, false).Line }

// Offset is the byte offset of a position.
func (f *File) Offset(pos token.Pos) int { return f.Token.Offset(pos) }

// Text is a node's source.
func (f *File) Text(n ast.Node) string { return string(f.Content[f.Offset(n.Pos()):f.Offset(n.End())]) }

// LineText is one line's source without its ending, and the offset at which it starts.
func (f *File) LineText(line int) (string, int) {
	if line < 1 || line > f.Token.LineCount() {
		return "", 0
	}
	start := f.Offset(f.Token.LineStart(line))
	end := len(f.Content)
	if line < f.Token.LineCount() {
		end = f.Offset(f.Token.LineStart(line + 1))
	}
	return strings.TrimRight(string(f.Content[start:end]), "\r\n"), start
}

// Covers reports whether a node has a part on a line.
func (f *File) Covers(n ast.Node, line int) bool {
	return f.Line(n.Pos()) <= line && line <= f.Line(n.End())
}

// DeclAt returns the function declared around a line, or nil.
func (f *File) DeclAt(line int) *ast.FuncDecl {
	for _, decl := range f.Syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && f.Covers(fn, line) {
			return fn
		}
	}
	return nil
}

// DeclName names a function within its package as a profile does, as in "(*Server).create".
func DeclName(fn *ast.FuncDecl) string {
	if fn.Recv == nil || len(fn.Recv.List) == 0 {
		return fn.Name.Name
	}
	receiver := stack.Plain(types.ExprString(ast.Unparen(fn.Recv.List[0].Type)))
	if strings.HasPrefix(receiver, "*") {
		return fmt.Sprintf("(%s).%s", receiver, fn.Name.Name)
	}
	return receiver + "." + fn.Name.Name
}
