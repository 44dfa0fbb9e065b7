package verify

import (
	"fmt"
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
// blank imports. With each goes its name, as nameOf gives it. It reports false if the file does not
// parse. A file that is not there has no declarations.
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
			if decl.Tok == token.IMPORT {
				continue
			}
			for i, spec := range decl.Specs {
				// The position among constants is part of the text, because it is the value of iota.
				decls[fmt.Sprint(decl.Tok, i, " ", text(spec))] = nameOf(spec)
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
		if len(decl.Recv.List) > 0 {
			receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*"), "[")
			return receiver + "."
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
