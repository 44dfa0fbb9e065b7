package source

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"

	"whet.example/whet/internal/toolchain/gotool"
)

// importer reads export data, of the test variants that importMap names or else of plain packages.
type importer struct {
	tool      *gotool.Tool
	graph     *gotool.Graph
	fset      *token.FileSet
	importMap map[string]string
	imported  map[string]*types.Package
	failed    map[string]error
}

func (p *Program) newImporter(importMap map[string]string) *importer {
	return &importer{
		tool: p.Tool, graph: p.Graph, fset: p.Fset, importMap: importMap,
		imported: map[string]*types.Package{"unsafe": types.Unsafe}, failed: map[string]error{},
	}
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// from resolves import paths as they are spelled in one package's source.
func (im *importer) from(meta *gotool.Package) types.Importer {
	return importerFunc(func(path string) (*types.Package, error) {
		resolved, _, _ := strings.Cut(cmp.Or(meta.ImportMap[path], path), " ")
		return im.load(resolved)
	})
}

// Import returns a package as the source of this one would see it. It need not be imported yet.
func (pkg *Package) Import(path string) (*types.Package, error) {
	return pkg.Program.imports.from(pkg.Package).Import(path)
}

func (im *importer) load(path string) (*types.Package, error) {
	if pkg := im.imported[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	if err := im.failed[path]; err != nil {
		return nil, err
	}
	meta := im.listed(path)
	if meta == nil {
		meta = im.tool.Standard(path) // which a rewrite has brought in
	}
	if meta == nil || meta.Export == "" {
		return nil, fmt.Errorf("no export data for %s", path)
	}
	read := im.readExport
	if isNewer(im.tool.Env.Release()) {
		read = im.readNewer
	}
	pkg, err := read(meta)
	im.failed[path] = err
	return pkg, err
}

func (im *importer) listed(path string) *gotool.Package {
	return im.graph.Package(cmp.Or(im.importMap[path], path))
}

// readExport reads the export data of any supported Go release. The standard library's go/importer
// reads only that of the release which built whet.
func (im *importer) readExport(meta *gotool.Package) (*types.Package, error) {
	f, err := os.Open(meta.Export)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := gcexportdata.NewReader(f) //nolint:staticcheck // Before Go 1.28 the data is inside an archive, which only NewReader opens.
	if err != nil {
		return nil, fmt.Errorf("reading export data for %s: %w", meta.Path(), err)
	}
	return gcexportdata.Read(data, im.fset, im.imported, meta.Path())
}

// readNewer reads a package that a newer Go than whet's has compiled.
//
// The go/types of Go 1.26 cannot hold a generic method, and since Go 1.27 math/rand/v2 has one. So
// the export data of such a package cannot be read, and its types come from its source instead.
// Export data repeats the types that it mentions, but the reader passes over those that it knows
// already. The packages beneath this one are therefore loaded first.
func (im *importer) readNewer(meta *gotool.Package) (*types.Package, error) {
	for _, name := range meta.Imports {
		if path, _, _ := strings.Cut(name, " "); im.listed(path) != nil {
			_, _ = im.load(path) // this package fails below if it needs the one that failed
		}
	}
	_, mentioned := im.imported[meta.Path()]
	pkg, err := im.readExport(meta)
	if err == nil || mentioned { // a second copy of types that are in use would not be identical to them
		return pkg, err
	}
	delete(im.imported, meta.Path())
	if pkg, err = im.readDeclarations(meta); err != nil {
		return nil, fmt.Errorf("%s is written in a newer Go than the %s that built whet: %w", meta.Path(), ownRelease, err)
	}
	im.imported[meta.Path()] = pkg
	return pkg, nil
}

// readDeclarations type-checks a package's declarations, without its generic methods. Code that
// calls one then has a type error, so nothing is concluded from types that are incomplete.
func (im *importer) readDeclarations(meta *gotool.Package) (*types.Package, error) {
	var files []*ast.File
	for _, path := range meta.Files(meta.GoFiles, meta.CgoFiles) {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		// The parser objects to a generic method, and goes on. Any damage shows as a type error below.
		file, _ := parser.ParseFile(im.fset, path, content, parser.AllErrors|parser.SkipObjectResolution)
		file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
			fn, ok := decl.(*ast.FuncDecl)
			return ok && fn.Recv != nil && strings.HasPrefix(string(content[im.fset.File(file.FileStart).Offset(fn.Name.End()):]), "[")
		})
		capLanguage(file)
		files = append(files, file)
	}
	config := types.Config{Importer: im.from(meta), IgnoreFuncBodies: true, FakeImportC: true, Sizes: types.SizesFor("gc", im.tool.Env.GOARCH)}
	return config.Check(meta.Path(), im.fset, files, nil)
}

// capLanguage lets a file whose build constraint names a newer release be checked as whet's own.
// Most such files only use a newer library. One that uses a newer language has a type error.
func capLanguage(file *ast.File) {
	if isNewer(file.GoVersion) {
		file.GoVersion = ownRelease
	}
}
