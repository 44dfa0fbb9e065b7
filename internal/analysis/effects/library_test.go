package effects

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/source"
)

// libraryFunctions parses the packages that the table names outright, and returns their functions as it spells them.
func libraryFunctions(t *testing.T) map[string]*ast.FuncDecl {
	named := func(path string) bool {
		return strings.Contains(libraryTable, path+".") || strings.HasPrefix(path, "compress/")
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}|{{.Dir}}|{{join .GoFiles " "}}`, "std").Output()
	fixture.Must(t, err)
	functions := map[string]*ast.FuncDecl{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		for name := range strings.FieldsSeq(fields[2]) {
			if !named(fields[0]) {
				break
			}
			file, _ := parser.ParseFile(token.NewFileSet(), filepath.Join(fields[1], name), nil, parser.ParseComments|parser.SkipObjectResolution)
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok {
					functions[fields[0]+"."+strings.NewReplacer("(*", "", ")", "").Replace(source.DeclName(fn))] = fn
				}
			}
		}
	}
	return functions
}

func callsPanic(fn *ast.FuncDecl) bool {
	for n := range ast.Preorder(fn) {
		if id, ok := n.(*ast.Ident); ok && id.Name == "panic" {
			return true
		}
	}
	return false
}

func TestTableAgreesWithTheLibrarysSource(t *testing.T) {
	t.Parallel()
	functions := libraryFunctions(t)
	decided := map[*model][]string{}
	for name, fn := range functions {
		m := modelNamed(name)
		if m == nil {
			continue
		}
		decided[m] = append(decided[m], name)
		doc := strings.ToLower(fn.Doc.Text())
		// These panic only if a length overflows, or if a writer claims more bytes than it was given.
		excused := slices.Contains([]string{"Join", "Concat", "WriteTo"}, fn.Name.Name)
		if m.total && fn.Name.IsExported() && callsPanic(fn) && !strings.Contains(doc, "panic") && !excused {
			t.Errorf("%s calls panic, and neither its documentation nor the table says so", name)
		}
		if m.fromSource || m.opaque || !fn.Name.IsExported() {
			continue
		}
		count := fn.Type.Params.NumFields() + fn.Recv.NumFields()
		for word, indexes := range m.arguments {
			if slices.Max(indexes) >= count {
				t.Errorf("%s has %d arguments, and the table says %s=%d", name, count, word, slices.Max(indexes))
			}
		}
		if fn.Name.Name == "Read" && len(m.arguments["writes"]) == 0 {
			t.Errorf("%s fills a buffer, and the table does not say so", name)
		}
		// A nil pointer is allowed for by every line, and a function with another effect is never dropped or moved.
		warns := strings.Contains(doc, "panic") && !strings.Contains(doc, "is nil")
		if warns && m.effects == 0 && len(m.arguments["writes"]) == 0 && !m.streams {
			t.Errorf("the documentation of %s mentions a panic, and the table does not", name)
		}
	}
	for _, m := range models() {
		for _, pattern := range m.patterns {
			if !m.opaque && !slices.ContainsFunc(decided[m], globMatcher(pattern).MatchString) {
				t.Errorf("the pattern %s decides about no function", pattern)
			}
		}
	}
}
