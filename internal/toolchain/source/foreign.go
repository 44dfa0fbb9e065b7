package source

import (
	"cmp"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file places the frames of a build that whet did not make, whose paths are another machine's.

// Foreign returns the program for such a build. graph is the checkout that may be its source; with
// none it is empty, and without Go tool is nil. A file that does not agree with the functions'
// extents is not used. Those of the checkout are returned.
func Foreign(tool *gotool.Tool, graph *gotool.Graph, extents stack.Extents) (p *Program, differing []string) {
	return ForeignWith(tool, graph, nil, extents)
}

// ForeignWith is Foreign with some files laid over the checkout.
func ForeignWith(tool *gotool.Tool, graph *gotool.Graph, files gotool.Files, extents stack.Extents) (p *Program, differing []string) {
	p = New(tool, graph, files)
	p.foreign, p.distrusted = true, map[string]bool{}
	p.unrelated = p.unrelatedMains(extents)
	for f, last := range extents {
		place := p.Locate(stack.Frame{Function: f.Name, File: f.File})
		if !place.NoSource && !place.Package.Standard && !p.Agrees(stack.Extent{Function: f, Last: last}, place) {
			p.distrusted[place.File] = true
			if !place.Untyped {
				differing = append(differing, place.File)
			}
		}
	}
	slices.Sort(differing)
	return p, differing
}

// Agrees reports whether a file declares a function where a profile has it.
func (p *Program) Agrees(e stack.Extent, place Place) bool {
	// Closures and the compiler's own functions have no declaration to compare with.
	_, name := stack.Split(e.Name)
	line := cmp.Or(e.Start, e.Last)
	if line == 0 || !strings.HasSuffix(e.File, ".go") || stack.Owner(e.Name) != stack.Plain(e.Name) || name == "init" || strings.HasPrefix(name, "init.") {
		return true
	}
	file, err := p.Parse(place.File)
	if err != nil {
		return false
	}
	decl := file.DeclAt(line)
	// The standard library gives some functions another package's name.
	return decl != nil && (DeclName(decl) == name || place.Package.Standard) && (e.Start == 0 || file.Line(decl.Pos()) == e.Start) && e.Last <= file.Line(decl.End())
}

// bySymbol places a frame whose path is not in the build, by its function's package and its file's name.
func (p *Program) bySymbol(f stack.Frame) Place {
	importPath, _ := stack.Split(f.Function)
	dir, name := path.Split(strings.ReplaceAll(f.File, `\`, "/"))
	var best *gotool.Package
	score := 0
	modulePath, version, inModule := stack.Versioned(f)
	for _, pkg := range p.byName[importPath] {
		otherVersion := p.foreign && version != "" && pkg.Module != nil && pkg.Module.Version != version && !pkg.Module.Main
		if otherVersion || !slices.Contains(slices.Concat(pkg.GoFiles, pkg.CgoFiles, pkg.SFiles), name) {
			continue
		}
		if importPath == "main" && p.unrelated[mainPair{dir, pkg}] {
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
	pkg := &gotool.Package{ImportPath: importPath, Name: stack.PackageName(importPath), Standard: stack.IsStandard(f)}
	var candidates []string
	switch {
	case pkg.Standard && p.Tool != nil:
		_, inRoot, _ := strings.Cut("/"+dir, "/src/")
		candidates = append(candidates, filepath.Join(p.Tool.Env.GOROOT, "src", filepath.Join("/", cmp.Or(inRoot, dir)), name))
	case pkg.Standard:
	case version != "":
		pkg.Module = &gotool.Module{Path: modulePath, Version: version}
		candidates = append(candidates, p.inModuleCache(modulePath, version, inModule))
	default:
		pkg.Module = &gotool.Module{Main: !strings.Contains(f.File, "/vendor/")}
	}
	// The build may have been made on this machine. A profile is not to be trusted with other files than source.
	for _, file := range append(candidates, filepath.FromSlash(f.File)) {
		if filepath.IsAbs(file) && !strings.HasPrefix(file, `\\`) && slices.Contains([]string{".go", ".s"}, filepath.Ext(file)) && p.isFile(file) {
			pkg.Dir = filepath.Dir(file)
			return Place{File: file, Package: pkg, Untyped: true}
		}
	}
	return Place{File: f.File, Package: pkg, NoSource: true}
}

func (p *Program) isFile(path string) bool {
	is, ok := p.files[path]
	if !ok {
		info, err := os.Stat(path)
		is = err == nil && info.Mode().IsRegular()
		p.files[path] = is
	}
	return is
}

func (p *Program) inModuleCache(modulePath, version, file string) string {
	cache := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(build.Default.GOPATH, "pkg", "mod"))
	if p.Tool != nil {
		cache = p.Tool.Env.GOMODCACHE
	}
	escapedPath, err := module.EscapePath(modulePath)
	escapedVersion, versionErr := module.EscapeVersion(version)
	if err != nil || versionErr != nil || !filepath.IsLocal(file) {
		return ""
	}
	return filepath.Join(cache, escapedPath+"@"+escapedVersion, file)
}

func sharedTail(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
