// Package mutate plants small mistakes in the changed lines of a patch, so that a benchmark can count
// how many of them the proof finds. No command uses it.
package mutate

import (
	"bytes"
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"whet.example/whet/internal/base/edit"
)

// Mutant is a patched file with one more edit.
type Mutant struct {
	File   string
	Line   int
	Edit   string // for people, as in "`<` -> `<=`"
	Source []byte // of the whole file
}

// Patch is a change that has been applied to files on disk.
type Patch struct {
	candidates []candidate
}

// candidate is an edit that may not compile.
type candidate struct {
	edit.Edit
	file *file
	line int
}

// file is a changed file of a package.
type file struct {
	path          string
	before, after []byte
	pkg           *packages.Package
}

// Load reads a patch that has been applied. The keys of before are the absolute paths of the changed files, and its
// values are their old contents. The go command runs in dir, whose module must hold those files or depend on them.
func Load(ctx context.Context, dir string, env []string, before map[string][]byte) (*Patch, error) {
	var folders []string
	for path := range before {
		if strings.HasSuffix(path, ".go") {
			folders = append(folders, filepath.Dir(path))
		}
	}
	slices.Sort(folders)
	const mode = packages.NeedName | packages.NeedCompiledGoFiles | packages.NeedImports | packages.NeedTypes |
		packages.NeedTypesSizes | packages.NeedSyntax | packages.NeedModule
	loaded, err := packages.Load(&packages.Config{Context: ctx, Dir: dir, Env: env, Mode: mode}, slices.Compact(folders)...)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(loaded, func(a, b *packages.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	patch := new(Patch)
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, fmt.Errorf("the patched code does not compile: %w", pkg.Errors[0])
		}
		for _, syntax := range pkg.Syntax {
			path := pkg.Fset.File(syntax.Pos()).Name()
			old, isChanged := before[path]
			if !isChanged {
				continue
			}
			after, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			patch.add(&file{path: path, before: old, after: after, pkg: pkg}, syntax)
		}
	}
	return patch, nil
}

// add keeps the edits that start on a changed line, each once.
func (p *Patch) add(f *file, syntax *ast.File) {
	changed, positions := edit.ChangedLines(f.before, f.after), f.pkg.Fset.File(syntax.Pos())
	seen := map[edit.Edit]bool{}
	for _, e := range editsOf(positions, syntax, f.after) {
		line := bytes.Count(f.after[:e.Start], []byte("\n")) + 1
		if slices.Contains(changed, line) && !seen[e] {
			seen[e] = true
			p.candidates = append(p.candidates, candidate{Edit: e, file: f, line: line})
		}
	}
}

// Mutants yields, in an order that follows from the seed, those that compile and that differ from both versions.
func (p *Patch) Mutants(seed uint64) iter.Seq[Mutant] {
	return func(yield func(Mutant) bool) {
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(p.candidates)) {
			c := p.candidates[i]
			f := c.file
			source := slices.Concat(f.after[:c.Start], []byte(c.New), f.after[c.End:])
			if sameWords(source, f.after) || sameWords(source, f.before) || !f.compilesAs(source) {
				continue
			}
			description := fmt.Sprintf("%s -> %s", quote(string(f.after[c.Start:c.End])), quote(c.New))
			if !yield(Mutant{File: f.path, Line: c.line, Edit: description, Source: source}) {
				return
			}
		}
	}
}

func sameWords(a, b []byte) bool {
	return slices.EqualFunc(bytes.Fields(a), bytes.Fields(b), bytes.Equal)
}

// quote puts code on one short line.
func quote(code string) string {
	const longest = 70
	if code == "" {
		return "nothing"
	}
	line := []rune(strings.Join(strings.Fields(code), " "))
	if len(line) > longest {
		line = append(line[:longest], []rune("...")...)
	}
	return "`" + string(line) + "`"
}

// compilesAs checks the types of the file's package with other source in the file, which is far quicker than a build.
func (f *file) compilesAs(source []byte) bool {
	mutated, err := parser.ParseFile(f.pkg.Fset, f.path, source, parser.SkipObjectResolution)
	if err != nil {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(f.pkg.Syntax), func(syntax *ast.File) bool {
		return f.pkg.Fset.File(syntax.Pos()).Name() == f.path
	})
	config := types.Config{Importer: imports(f.pkg.Imports), Sizes: f.pkg.TypesSizes, GoVersion: f.pkg.Types.GoVersion()}
	_, err = config.Check(f.pkg.PkgPath, f.pkg.Fset, append(others, mutated), nil)
	return err == nil
}

type imports map[string]*packages.Package

func (all imports) Import(path string) (*types.Package, error) {
	if all[path] == nil {
		return nil, fmt.Errorf("%s is not loaded", path)
	}
	return all[path].Types, nil
}
