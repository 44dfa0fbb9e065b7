package engine

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// AddFile adds a Go file to the package, or to its tests if the name ends in _test.go. content is the
// whole file, with the package's own name, no build constraint, and only plain imports of standard packages.
//
// Rewrites that name the same file share it: it gets the imports and the declarations of all, and one
// copy of a declaration that several spell alike. FreeName gives the names of those that are not shared.
// If the package has a file of that name already, the new one gets a number, unless both start with the same comment.
func (r *Rewriter) AddFile(name, content string) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, content, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		r.Fail("the rewrite would not compile here: %v", err)
		return
	}
	offset := fset.File(file.FileStart).Offset
	from := offset(file.Name.End())
	part := Part{File: r.freeFile(name, content[:offset(file.Package)]), Header: content[:from] + "\n"}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // it parsed
		if r.declaredInPackage(importName(importPath)) {
			r.Fail("the rewrite needs package %s, and that name means something else here", importPath)
		}
		part.Imports = append(part.Imports, importPath)
	}
	for _, decl := range file.Decls {
		// A declaration takes along the comments in front of it, and the one that ends its last line.
		end := offset(decl.End())
		if rest, _, _ := strings.Cut(content[end:], "\n"); strings.HasPrefix(strings.TrimSpace(rest), "//") {
			end += len(rest)
		}
		code := strings.TrimSpace(content[from:end])
		from = end
		if gen, ok := decl.(*ast.GenDecl); ok && gen.Tok == token.IMPORT || r.hasCode(code) {
			continue
		}
		for _, name := range declaredNames(decl) {
			r.shareName(name, code)
		}
		part.Helpers = append(part.Helpers, Helper{Name: code, Code: code})
	}
	if len(part.Helpers) > 0 {
		r.files = append(r.files, part)
	}
}

// freeFile returns the path for a new file. One that an earlier rewrite added is used again: either it is not on
// the disk, or it starts with the same comments.
func (r *Rewriter) freeFile(name, comments string) string {
	suffix := ".go"
	if strings.HasSuffix(name, "_test.go") {
		suffix = "_test.go"
	}
	for n, free := 2, name; ; n++ {
		path := filepath.Join(r.Package.Dir, free)
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		if old, err := r.Package.Program.Parse(path); err == nil && comments != "" && bytes.HasPrefix(old.Content, []byte(comments+"package "+r.Package.Name+"\n")) {
			return path
		}
		free = strings.TrimSuffix(name, suffix) + strconv.Itoa(n) + suffix
	}
}

// hasCode reports whether a file of the package or of its own tests has some code, word for word.
func (r *Rewriter) hasCode(code string) bool {
	return slices.ContainsFunc(r.Package.Program.Siblings(r.Package.Dir), func(f *source.File) bool {
		return f.Syntax.Name.Name == r.Package.Name && bytes.Contains(f.Content, []byte(code))
	})
}

// shareName takes a name for a declaration. Another plan may have taken it for the very same code.
func (r *Rewriter) shareName(name, code string) {
	key := r.Package.Dir + "/" + name
	if name == "_" || name == "init" {
		return
	}
	if r.declaredInPackage(name) || r.importedInPackage(name) || r.names[key] && !r.names[key+"="+code] {
		r.Fail("the rewrite needs the name %s, and the package uses it already", name)
	}
	r.declares = append(r.declares, key, key+"="+code)
}

// SharedName returns the name for a declaration that AddFile is to get, and whose code depends on its name. That is
// the name under which the package or a plan has the very same code, or else a free one.
func (r *Rewriter) SharedName(name string, code func(name string) string) string {
	return FirstFree([]string{name}, func(name string) bool {
		return r.isTaken(name) && !r.isPlanned(r.Package.Dir+"/"+name+"="+code(name)) && !r.hasCode(code(name))
	})
}
