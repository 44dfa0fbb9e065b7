package verify

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// This file tells edits to test files that can only add checks from those that may weaken a test or lighten a benchmark.

// testDecls returns the text of each declaration of a test file, of its build constraint and of its
// blank imports. With each goes the name of the function that it declares, which is "" for anything
// else. It reports false if the file does not parse. A file that is not there has no declarations.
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
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil {
			decls[text(decl)] = fn.Name.Name
		} else if gen, ok := decl.(*ast.GenDecl); !ok || gen.Tok != token.IMPORT {
			decls[text(decl)] = ""
		}
	}
	return decls, true
}

// editedDecls returns the function's name, or "", for each declaration that only the old or only the new version of a test file has.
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
	return onlyIn(old, now), onlyIn(now, old)
}

// runsOnlyByName is false for a declaration that may act in any process of the test binary.
func runsOnlyByName(function string) bool {
	return function != "" && function != "init" && function != "TestMain" && types.Universe.Lookup(function) == nil
}

// onlyAddsTests reports whether an edit to a test file adds functions, and does nothing else.
func onlyAddsTests(before, after []byte) bool {
	removed, added := editedDecls(before, after)
	return len(removed) == 0 && !slices.ContainsFunc(added, func(name string) bool { return !runsOnlyByName(name) })
}

// mayChangeBenchmarks reports whether an edit to a test file touches more than its tests and examples.
func mayChangeBenchmarks(before, after []byte) bool {
	removed, added := editedDecls(before, after)
	isTestFunc := func(name string) bool {
		return runsOnlyByName(name) && (strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Example") || strings.HasPrefix(name, "Fuzz"))
	}
	return slices.ContainsFunc(removed, func(name string) bool { return !isTestFunc(name) }) ||
		slices.ContainsFunc(added, func(name string) bool { return !runsOnlyByName(name) })
}
