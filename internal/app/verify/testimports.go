package verify

import (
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

// This file finds the edits to a test file's imports that can change what its benchmarks do.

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
