package memory

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// This file reads just enough of a package's C code to tell which functions allocate. It runs no preprocessor,
// so its answers may word a finding and nothing more.

var (
	cAllocators = []string{"malloc", "calloc", "realloc", "strdup", "strndup", "asprintf", "aligned_alloc", "posix_memalign", "mmap", "pthread_create"}
	cReleasers  = []string{"free", "munmap", "pthread_join", "pthread_detach"}

	cNoise      = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
	cDefinition = regexp.MustCompile(`(\*?)\s*(\w+)\s*\([^{};]*\)\s*$`)
	cCall       = regexp.MustCompile(`(\w+)\s*\(`)
)

type cFunction struct {
	returnsPointer bool
	callees        []string
}

// cFunctions are the definitions in a package, by name.
type cFunctions map[string]cFunction

func readC(pkg *source.Package) cFunctions {
	const largest = 1 << 20 // a larger file is a whole library, which manages its own memory
	code := cFunctions{}
	for _, path := range pkg.Files(pkg.CFiles, pkg.HFiles) {
		if content, err := pkg.Program.Files.Read(path); err == nil && len(content) <= largest {
			code.add(string(content))
		}
	}
	for _, file := range pkg.Syntax {
		for _, decl := range file.Syntax.Decls {
			if imports, ok := decl.(*ast.GenDecl); ok && len(imports.Specs) > 0 {
				if spec, ok := imports.Specs[0].(*ast.ImportSpec); ok && spec.Path.Value == `"C"` {
					code.add(imports.Doc.Text() + spec.Doc.Text())
				}
			}
		}
	}
	return code
}

func (code cFunctions) add(text string) {
	text = cNoise.ReplaceAllString(text, " ")
	depth, head, body := 0, 0, 0
	for i, c := range []byte(text) {
		switch {
		case c == '{':
			if depth++; depth == 1 {
				body = i
			}
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			if m := cDefinition.FindStringSubmatch(withoutDirectives(text[head:body])); m != nil {
				fn := cFunction{returnsPointer: m[1] != ""}
				for _, call := range cCall.FindAllStringSubmatch(text[body:i], -1) {
					fn.callees = append(fn.callees, call[1])
				}
				code[m[2]] = fn
			}
			depth, head = 0, i+1
		case c == ';' && depth == 0:
			head = i + 1
		}
	}
}

func withoutDirectives(text string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") })
	return strings.Join(lines, "\n")
}

// calls returns one of the wanted functions that a function calls, itself or through others, or "".
func (code cFunctions) calls(name string, wanted []string, depth int) string {
	const deepest = 3
	for _, callee := range code[name].callees {
		if slices.Contains(wanted, callee) {
			return callee
		}
		if depth < deepest {
			if found := code.calls(callee, wanted, depth+1); found != "" {
				return found
			}
		}
	}
	return ""
}
