package source

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/gotool"
	"whet.example/whet/internal/stack"
)

// This file places the frames of a build that whet did not make, whose paths are another machine's.

// Foreign returns the program for such a build. graph is the checkout that may be its source; with
// none, tool is nil and graph is empty. functions gives each function's first line, as the
// build's profiles have it. A file that does not agree with them is not used, and is returned.
func Foreign(tool *gotool.Tool, graph *gotool.Graph, functions []stack.Frame) (p *Program, differing []string) {
	p = New(tool, graph, nil)
	p.foreign, p.distrusted = true, map[string]bool{}
	for _, f := range functions {
		if place := p.Locate(f); !place.NoSource && !place.Package.Standard && !p.agrees(f, place) && !p.distrusted[place.File] {
			p.distrusted[place.File], differing = true, append(differing, place.File)
		}
	}
	slices.Sort(differing)
	return p, differing
}

var versioned = regexp.MustCompile(`^(?:.*/pkg/mod/)?([^@]+)@(v[^/]+)/`)

func (p *Program) agrees(f stack.Frame, place Place) bool {
	if m := versioned.FindStringSubmatch(f.File); m != nil && place.Package.Module != nil && !slices.Contains([]string{"", m[2]}, place.Package.Module.Version) {
		return false
	}
	// Closures and the compiler's own functions have no declaration to compare with.
	_, name := stack.Split(f.Function)
	if f.Line == 0 || !strings.HasSuffix(f.File, ".go") || stack.Owner(f.Function) != stack.Plain(f.Function) || name == "init" || strings.Contains(name, ".init") {
		return true
	}
	file, err := p.Parse(place.File)
	if err != nil {
		return false
	}
	decl := file.DeclAt(f.Line)
	return decl != nil && DeclName(decl) == name && file.Line(decl.Pos()) == f.Line
}

// bySymbol places a frame whose path is not in the build, by its function's package and its file's name.
func (p *Program) bySymbol(f stack.Frame) Place {
	importPath, _ := stack.Split(f.Function)
	dir, name := path.Split(strings.ReplaceAll(f.File, `\`, "/"))
	var best *gotool.Package
	score := 0
	for _, pkg := range p.Graph.Packages {
		named := pkg.ImportPath == importPath || (importPath == "main" && pkg.Name == "main" && pkg.ForTest == "")
		if !named || !slices.Contains(slices.Concat(pkg.GoFiles, pkg.CgoFiles, pkg.SFiles), name) {
			continue
		}
		// A module can have several main packages.
		if shared := 1 + sharedTail(dir, filepath.ToSlash(pkg.Dir)+"/"); shared > score {
			best, score = pkg, shared
		}
	}
	switch {
	case best != nil:
		return Place{File: filepath.Join(best.Dir, name), Package: best}
	case !p.foreign: // a //line directive or cgo named the file
		return Place{File: f.File, Package: p.Graph.Package(importPath)}
	}
	pkg := &gotool.Package{ImportPath: importPath, Name: path.Base(importPath), Standard: IsStandard(f)}
	if m := versioned.FindStringSubmatch(f.File); m != nil && !pkg.Standard {
		pkg.Module = &gotool.Module{Path: unescape(m[1]), Version: m[2]}
	} else if !pkg.Standard {
		pkg.Module = &gotool.Module{Main: !strings.Contains(f.File, "/vendor/")}
	}
	return Place{File: f.File, Package: pkg, NoSource: true}
}

var escapedCapital = regexp.MustCompile(`![a-z]`)

func unescape(modulePath string) string {
	return escapedCapital.ReplaceAllStringFunc(modulePath, func(s string) string { return strings.ToUpper(s[1:]) })
}

func sharedTail(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// standardRoots are the first elements of the standard library's import paths. A dot does not
// tell: a module may be called "shop".
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed encoding errors expvar
	flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp runtime simd slices sort strconv
	strings structs sync syscall testing text time unicode unique unsafe uuid vendor weak`)

// IsStandard tells by its name whether a function is the standard library's.
func IsStandard(f stack.Frame) bool {
	importPath, _ := stack.Split(f.Function)
	root, _, _ := strings.Cut(importPath, "/")
	return root == "" || slices.Contains(standardRoots, root) || strings.HasPrefix(root, "type:")
}
