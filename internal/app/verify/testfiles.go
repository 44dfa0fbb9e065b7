package verify

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
)

// This file tells edits to test files that can only add checks from those that may weaken a test or lighten a benchmark.

// testDecls returns the text of each declaration of a test file, of its build constraint and of its
// blank imports. With each goes its name, as nameOf gives it. It reports false if the file does not parse. A file that is not there has no declarations.
func testDecls(content []byte) (map[string]string, bool) {
	decls := map[string]string{}
	if content == nil {
		return decls, true
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", content, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, false
	}
	text := func(n ast.Node) string {
		return string(content[fset.File(n.Pos()).Offset(n.Pos()):fset.File(n.Pos()).Offset(n.End())])
	}
	for _, group := range file.Comments {
		for _, c := range group.List {
			if strings.HasPrefix(c.Text, "//go:") {
				decls[c.Text] = ""
			}
		}
	}
	for _, spec := range file.Imports {
		if spec.Name != nil && spec.Name.Name == "_" {
			decls[text(spec)] = ""
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			decls[text(decl)] = nameOf(decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if decl.Tok != token.IMPORT {
					// The position among constants is part of the text, because it is the value of iota.
					decls[fmt.Sprint(decl.Tok, slices.Index(decl.Specs, spec), " ", text(spec))] = nameOf(spec)
				}
			}
		}
	}
	return decls, true
}

// nameOf returns the name that a declaration introduces, or for a method that of its type and a dot.
// It returns "" for one that runs code as the package starts.
func nameOf(decl ast.Node) string {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			return decl.Name.Name
		}
		for n := range ast.Preorder(decl.Recv) {
			if field, ok := n.(*ast.Field); ok {
				receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(field.Type), "*"), "[")
				return receiver + "."
			}
		}
	case *ast.TypeSpec:
		if !decl.Assign.IsValid() { // an alias could add methods to an old type
			return decl.Name.Name
		}
	case *ast.ValueSpec:
		for n := range ast.Preorder(decl) {
			if call, ok := n.(*ast.CallExpr); ok && types.ExprString(call.Fun) != "errors.New" {
				return ""
			}
		}
		if len(decl.Names) == 1 {
			return decl.Names[0].Name
		}
	}
	return ""
}

// editedDecls returns the name of each declaration that only the old or only the new version of a test file has.
func editedDecls(before, after []byte) (removed, added []string) {
	old, oldParses := testDecls(before)
	now, nowParses := testDecls(after)
	if !oldParses || !nowParses {
		return []string{""}, []string{""}
	}
	onlyIn := func(one, other map[string]string) []string {
		one = maps.Clone(one)
		maps.DeleteFunc(one, func(text, _ string) bool { _, both := other[text]; return both })
		return slices.Collect(maps.Values(one))
	}
	removed, added = onlyIn(old, now), onlyIn(now, old)
	if rebindsImport(before, after) {
		removed = append(removed, "")
	}
	return removed, added
}

// syntaxOf returns an empty file for one that is not there or does not parse.
func syntaxOf(content []byte) *ast.File {
	file, err := parser.ParseFile(token.NewFileSet(), "", string(content), parser.SkipObjectResolution)
	if err != nil {
		return &ast.File{Name: ast.NewIdent("_")}
	}
	return file
}

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, "\"`") }

// usualName finds the name that a package most likely has, as json in "x/go-json/v2" or yaml in "x/yaml.v3".
var usualName = regexp.MustCompile(`(\w+?)(?:[./]v\d+|[.-]go)*$`)

// rebindsImport reports whether an import is gone while its name is still in use. Code whose text is the same then calls another package.
func rebindsImport(before, after []byte) bool {
	now, qualifiers := syntaxOf(after), map[string]bool{}
	for n := range ast.Preorder(now) {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			qualifiers[types.ExprString(selector.X)] = true
		}
	}
	return slices.ContainsFunc(syntaxOf(before).Imports, func(old *ast.ImportSpec) bool {
		isKept := slices.ContainsFunc(now.Imports, func(spec *ast.ImportSpec) bool {
			return importPath(spec) == importPath(old) && spec.Name.String() == old.Name.String()
		})
		name := "."
		if old.Name != nil {
			name = old.Name.Name
		} else if match := usualName.FindStringSubmatch(importPath(old)); match != nil {
			name = match[1]
		}
		return !isKept && (name == "." || qualifiers[name])
	})
}

// linksNewInit reports whether the tests of a package now link one of the project's own packages that has an init function,
// and that they did not link before. That could change a setting for the benchmarks. before gives a file's old content.
func linksNewInit(graph *gotool.Graph, p *gotool.Package, before func(path string) []byte) bool {
	// A package that imports p is built anew for p's tests, under a longer name.
	variant := func(path string) string { return path + " [" + p.ImportPath + ".test]" }
	now := []string{variant(p.ImportPath), variant(p.ImportPath + "_test")}
	old := []string{p.ImportPath}
	for _, name := range slices.Concat(p.TestGoFiles, p.XTestGoFiles) {
		for _, spec := range syntaxOf(before(filepath.Join(p.Dir, name))).Imports {
			old = append(old, importPath(spec), variant(importPath(spec)))
		}
	}
	// The variants of p itself have the new test files, so only the plain one says what was linked.
	old = slices.DeleteFunc(old, func(path string) bool { return path == variant(p.ImportPath) })
	return slices.ContainsFunc(graph.Packages, func(linked *gotool.Package) bool {
		isOwnHelper := linked.Module != nil && linked.Module.Main && linked.Dir != p.Dir
		if !isOwnHelper || !graph.Imports(now, linked.ImportPath) || graph.Imports(old, linked.ImportPath) {
			return false
		}
		return slices.ContainsFunc(linked.GoFiles, func(name string) bool {
			decls, _ := testDecls(before(filepath.Join(linked.Dir, name)))
			return slices.Contains(slices.Collect(maps.Values(decls)), "init")
		})
	})
}

// runsOnlyByName is false for a declaration that may act in any process of the test binary.
func runsOnlyByName(name string) bool {
	return name != "" && name != "init" && name != "TestMain" && types.Universe.Lookup(name) == nil
}

// leavesOldCodeAlone reports whether some added declarations can act only where new code names them.
// A new method of an old type could be called through an interface.
func leavesOldCodeAlone(added []string) bool {
	return !slices.ContainsFunc(added, func(name string) bool {
		receiver, isMethod := strings.CutSuffix(name, ".")
		return !runsOnlyByName(name) || isMethod && !slices.Contains(added, receiver)
	})
}

// onlyAddsTests reports whether an edit to a test file adds tests and their helpers, and does nothing else.
func onlyAddsTests(before, after []byte) bool {
	removed, added := editedDecls(before, after)
	return len(removed) == 0 && leavesOldCodeAlone(added)
}

// mayChangeBenchmarks reports whether an edit to a test file touches more than its tests and examples.
func mayChangeBenchmarks(before, after []byte) bool {
	removed, added := editedDecls(before, after)
	isTestFunc := func(name string) bool {
		return runsOnlyByName(name) && (strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Example") || strings.HasPrefix(name, "Fuzz"))
	}
	return slices.ContainsFunc(removed, func(name string) bool { return !isTestFunc(name) }) || !leavesOldCodeAlone(added)
}
