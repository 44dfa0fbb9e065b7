package internal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"go/version"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// whet recognises causes by the names of the standard library's functions, many of them unexported.
// When a release renames one, nothing fails: a finding is just never made again. These tests take
// the names from the string literals of whet's own source, and look each up in a release's source.
//
// A name that only some releases have is declared so by a comment beside it:
//
//	// Until Go 1.23: runtime.hashGrow, runtime.evacuate. Since Go 1.24: internal/runtime/maps.
//
// Each word covers the names that start with it or, if it has no package, that contain it. It does
// so throughout its area (a folder of internal), so code can move within one.

// leastBuilder is the go line of whet's go.mod.
const leastBuilder = "go1.26"

func TestMatchedNamesExist(t *testing.T) {
	checkMatchedNames(t, readRelease(t))
}

func checkMatchedNames(t *testing.T, r *release) {
	t.Helper()
	names := matchedNames(t, ".")
	if n := len(slices.DeleteFunc(slices.Clone(names), func(n matchedName) bool { return !r.owns(n.pkg) })); n < 300 {
		t.Fatalf("only %d names of the standard library were found in whet's source", n)
	}
	for _, n := range r.missing(t, names) {
		t.Errorf("%s: %s has no %s.%s: match what took its place as well, and say in a comment `Until Go 1.N: NAME.` or `Since Go 1.N: NAME.`",
			n.where, r.version, n.pkg, n.prefix)
	}
}

func TestMissingNamesAreNoticed(t *testing.T) {
	dir := t.TempDir()
	code := `package p
// Until Go 1.20: goneLongAgo. Since Go 1.99: notYet. Until Go 1.99: goneEarly.
var _ = []string{
	"runtime.growslice", "net/http.(*Transport).getC", "(*bytes.Buffer).Write", "(io.Reader).Read", "sync.(*Once).Do.func1", "runtime.memmove",
	"runtime.goneLongAgo", "runtime.notYet", "go.mod", "example.com/x.Absent", "prose about runtime.absent",
	"runtime.renamed", "(*bytes.Buffer).Renamed", "net/renamed.F", "runtime.goneEarly",
}
var _ = strings.Fields("fmt.Sprint fmt.Renamed")
`
	if err := os.WriteFile(filepath.Join(dir, "p.go"), []byte(code), 0o644); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, n := range readRelease(t).missing(t, matchedNames(t, dir)) {
		got = append(got, n.pkg+"."+n.prefix)
	}
	if want := []string{"runtime.renamed", "bytes.Buffer.Renamed", "net/renamed.F", "runtime.goneEarly", "fmt.Renamed"}; !slices.Equal(got, want) {
		t.Errorf("missing: %q, want %q", got, want)
	}
}

// matchedName is a name, or the start of one, in a package that may be the standard library's.
type matchedName struct {
	where        token.Position
	area, text   string
	pkg, prefix  string // a method is spelled Type.Method
	since, until string // releases, or ""
}

var (
	// symbolPattern covers the spellings of profiles and of go/types: pkg.F, pkg.(*T).M, (*pkg.T).M and *pkg.T.
	symbolPattern = regexp.MustCompile(`^[(*]*([a-z][a-z0-9]*(?:/[a-z0-9]+)*)\.([\w.()*]*)$`)
	callPattern   = regexp.MustCompile(`\w\(`)
	closurePart   = regexp.MustCompile(`\.func\d*$`)
	releaseNote   = regexp.MustCompile(`(Since|Until) Go (1\.\d+): (\S+(?:,\s+\S+)*)\.(?:\s|$)`)
	runtimeLink   = regexp.MustCompile(`//go:linkname \w+ runtime\.(\w+)`)
	punctuation   = strings.NewReplacer("(", "", ")", "", "*", "")
	// fileEndings and the linker's own runtime.text look like names, but are in no source.
	fileEndings = []string{"go", "txt", "json", "html", "pprof", "log", "out", "text"}
)

// matchedNames finds the names in the program's files beneath a folder.
func matchedNames(t *testing.T, root string) (names []matchedName) {
	t.Helper()
	notes := map[string][][]string{} // by area
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			if err == nil && entry.Name() == "testdata" {
				return filepath.SkipDir
			}
			return err
		}
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		area, _, _ := strings.Cut(strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), filepath.ToSlash(root)+"/"), "/")
		for _, comment := range file.Comments {
			notes[area] = append(notes[area], releaseNote.FindAllStringSubmatch(comment.Text(), -1)...)
		}
		names = append(names, namesIn(fset, file, area)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i := range names {
		for _, note := range notes[names[i].area] {
			names[i].apply(note[1], "go"+note[2], strings.Fields(strings.ReplaceAll(note[3], ",", " ")))
		}
	}
	return names
}

// matches reports whether a name of the package is this one. pkg.*.M is the method M of any type.
func (n matchedName) matches(name string) bool {
	if strings.HasPrefix(n.prefix, ".") {
		return strings.HasSuffix(name, n.prefix)
	}
	return strings.HasPrefix(name, n.prefix)
}

// apply takes in a comment's Since or Until, if one of its words covers the name.
func (n *matchedName) apply(bound, release string, words []string) {
	covers := func(word string) bool {
		return strings.HasPrefix(n.text, word) || (!strings.ContainsAny(word, "./") && strings.Contains(n.text, word))
	}
	switch {
	case !slices.ContainsFunc(words, covers):
	case bound == "Since":
		n.since = release
	default:
		n.until = release
	}
}

func namesIn(fset *token.FileSet, file *ast.File, area string) (names []matchedName) {
	ast.PreorderStack(file, nil, func(node ast.Node, around []ast.Node) bool {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			return true
		}
		text, _ := strconv.Unquote(literal.Value)
		words := []string{text}
		if call, ok := around[len(around)-1].(*ast.CallExpr); ok && types.ExprString(call.Fun) == "strings.Fields" {
			words = strings.Fields(text)
		}
		for _, word := range words {
			parts := symbolPattern.FindStringSubmatch(word)
			if parts == nil || callPattern.MatchString(word) || slices.Contains(fileEndings, parts[2]) {
				continue
			}
			prefix := closurePart.ReplaceAllString(punctuation.Replace(parts[2]), "")
			names = append(names, matchedName{where: fset.Position(literal.Pos()), area: area, text: word, pkg: parts[1], prefix: prefix})
		}
		return true
	})
	return names
}

// release is the standard library of one Go release, as it is built for Linux.
type release struct {
	version  string // such as go1.27
	packages map[string]listedPackage
	roots    map[string]bool     // the first elements of the import paths
	declared map[string][]string // by package, once it is parsed
}

type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
}

// readRelease lists the standard library of the go command that runs with these variables. It builds nothing.
func readRelease(t *testing.T, env ...string) *release {
	t.Helper()
	run := func(args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "go", args...)
		// Outside whet's module, a release older than its go.mod runs too.
		cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
		cmd.Env = slices.Concat(os.Environ(), []string{"GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0", "GOROOT=", "GOFLAGS="}, env)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
		}
		return out
	}
	r := &release{packages: map[string]listedPackage{}, roots: map[string]bool{}, declared: map[string][]string{}}
	r.version = version.Lang(strings.Fields(string(run("env", "GOVERSION")))[0])
	for decoder := json.NewDecoder(bytes.NewReader(run("list", "-json=ImportPath,Dir,GoFiles", "std"))); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		root, _, _ := strings.Cut(p.ImportPath, "/")
		r.packages[p.ImportPath], r.roots[root] = p, true
	}
	return r
}

// owns reports whether a path is a standard package, or lies where only one could.
func (r *release) owns(pkg string) bool {
	root, _, nested := strings.Cut(pkg, "/")
	_, listed := r.packages[pkg]
	return listed || (nested && r.roots[root])
}

// missing returns the names that the release should have, and has not.
func (r *release) missing(t *testing.T, names []matchedName) (missing []matchedName) {
	t.Helper()
	for _, n := range names {
		switch {
		case !r.owns(n.pkg):
		case n.since != "" && version.Compare(r.version, n.since) < 0:
		case n.until != "" && version.Compare(r.version, n.until) > 0:
		case version.Compare(r.version, leastBuilder) < 0 && n.isPublic():
			// Public names are never removed, so this one came later, and no program of the release uses it.
		case !slices.ContainsFunc(r.names(t, n.pkg), n.matches):
			missing = append(missing, n)
		}
	}
	return missing
}

func (n matchedName) isPublic() bool {
	unexported := func(part string) bool { return part != "" && !token.IsExported(part) }
	return !strings.Contains(n.pkg, "internal") && !slices.ContainsFunc(strings.Split(n.prefix, "."), unexported)
}

// names lists what a package declares. A function in assembly, or one that another package provides, has a declaration without a body.
func (r *release) names(t *testing.T, pkg string) []string {
	t.Helper()
	if names, ok := r.declared[pkg]; ok {
		return names
	}
	var names []string
	if pkg == "runtime" {
		// The runtime's comparisons are assembly in another package, which gives them their names.
		for _, content := range r.sources(t, "internal/bytealg") {
			for _, link := range runtimeLink.FindAllSubmatch(content, -1) {
				names = append(names, string(link[1]))
			}
		}
	}
	for _, content := range r.sources(t, pkg) {
		// This parser may be older than the release. Without bodies, it meets little that is new to it, and goes on after that.
		file, _ := parser.ParseFile(token.NewFileSet(), "", withoutBodies(content), parser.AllErrors|parser.SkipObjectResolution)
		for _, decl := range file.Decls {
			names = append(names, declaredBy(decl)...)
		}
	}
	r.declared[pkg] = names
	return names
}

func (r *release) sources(t *testing.T, pkg string) (contents [][]byte) {
	t.Helper()
	for _, name := range r.packages[pkg].GoFiles {
		content, err := os.ReadFile(filepath.Join(r.packages[pkg].Dir, name))
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, content)
	}
	return contents
}

// withoutBodies empties the functions of a file that gofmt has laid out.
func withoutBodies(content []byte) (kept []byte) {
	inBody := false
	for line := range bytes.Lines(content) {
		if inBody = inBody && line[0] != '}'; !inBody {
			kept = append(kept, line...)
			inBody = bytes.HasPrefix(line, []byte("func ")) && bytes.HasSuffix(bytes.TrimSpace(line), []byte("{"))
		}
	}
	return kept
}

func declaredBy(decl ast.Decl) (names []string) {
	if fn, ok := decl.(*ast.FuncDecl); ok {
		if fn.Recv == nil {
			return []string{fn.Name.Name}
		}
		receiver, _, _ := strings.Cut(punctuation.Replace(types.ExprString(fn.Recv.List[0].Type)), "[")
		return []string{receiver + "." + fn.Name.Name}
	}
	general, ok := decl.(*ast.GenDecl)
	if !ok {
		return nil
	}
	for _, spec := range general.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				names = append(names, name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, spec.Name.Name+".")
			if methods, ok := spec.Type.(*ast.InterfaceType); ok {
				for _, method := range methods.Methods.List {
					for _, name := range method.Names {
						names = append(names, fmt.Sprint(spec.Name, ".", name))
					}
				}
			}
		}
	}
	return names
}
