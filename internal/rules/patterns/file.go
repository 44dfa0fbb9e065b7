package patterns

import (
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"
)

// packages are all that matchers and their tests use.
var packages = []string{"bytes", "reflect", "regexp", "strings", "testing", "unicode", "unicode/utf8"}

// File puts declarations behind a header, which ends with the package clause, and imports what they use.
// It also returns every name that they take from outside, such as len.
func File(header string, declarations []string) (content string, names []string) {
	code := strings.Join(declarations, "\n\n") + "\n"
	file, err := parser.ParseFile(token.NewFileSet(), "", header+"\n"+code, 0)
	if err != nil {
		return header + "\n" + code, nil // whoever takes the file reports the error
	}
	used := map[string]bool{}
	// The parser's resolution is wrong only for keyed literals.
	for _, id := range file.Unresolved {
		used[id.Name] = true
	}
	var imports string
	for _, importPath := range packages {
		if used[path.Base(importPath)] {
			imports += fmt.Sprintf("\t%q\n", importPath)
		}
	}
	if imports != "" {
		imports = "import (\n" + imports + ")\n\n"
	}
	return header + "\n\n" + imports + code, slices.Sorted(maps.Keys(used))
}
