package values

import (
	"embed"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/measure/phases"
	"whet.example/whet/internal/measure/values/counter"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

//go:embed counter/*.go
var counterSource embed.FS

// Overlay is the changes to a build that count its values. They use no syntax later than Go 1.0's, and
// leave every line where it is. Their names start with "whet_".
type Overlay struct {
	// Counter is the import path of the package counter in that build.
	Counter string

	virtual gotool.Files
	files   map[string]*fileEdits
	sites   []site // by id
}

// site is one counted function, closure, call or loop.
type site struct {
	fn   *source.Func
	node ast.Node
	// The static types of the receiver and the parameters, and of the results. An absent receiver's is nil.
	args, results []types.Type
}

type fileEdits struct {
	file    *source.File
	edits   []edit.Edit
	imports map[string]string // names by path
}

// NewOverlay returns an empty overlay, whose counter lies in the module of the given package.
func NewOverlay(program *source.Program, home *gotool.Package) *Overlay {
	o := &Overlay{files: map[string]*fileEdits{}}
	o.Counter, o.virtual = program.Graph.Virtual(home, "whetcounter", counterSource, "counter")
	return o
}

func (o *Overlay) editsOf(file *source.File) *fileEdits {
	if o.files[file.Path] == nil {
		o.files[file.Path] = &fileEdits{file: file, imports: map[string]string{o.Counter: "whet_"}}
	}
	return o.files[file.Path]
}

// Countable reports whether a function can take the counting code.
func Countable(fn *source.Func) bool {
	pkg := fn.Package
	if pkg.Standard || pkg.Module == nil || pkg.Err != nil || len(pkg.CgoFiles) > 0 || strings.HasSuffix(fn.File.Path, "_test.go") {
		return false
	}
	// Most directives, such as go:nosplit, limit what the function may call.
	return fn.Decl.Doc == nil || !slices.ContainsFunc(fn.Decl.Doc.List, func(c *ast.Comment) bool {
		return strings.HasPrefix(c.Text, "//go:") && c.Text != "//go:noinline" && !strings.HasPrefix(c.Text, "//go:generate")
	})
}

// Add counts a function, its closures and its loops, and if withCalls is set, the calls that it makes.
// It does nothing more once the counter is full.
func (o *Overlay) Add(fn *source.Func, withCalls bool) {
	w := &writer{Overlay: o, fn: fn, info: fn.Package.Info}
	for c := range fn.Cursor.Preorder() {
		if len(o.sites) == counter.MostSites {
			return
		}
		switch n := c.Node().(type) {
		case *ast.FuncDecl:
			w.body(n, n.Recv, n.Type, n.Body)
		case *ast.FuncLit:
			w.body(n, nil, n.Type, n.Body)
		case *ast.ForStmt, *ast.RangeStmt:
			w.loop(c)
		case *ast.CallExpr:
			if withCalls {
				w.call(c)
			}
		}
	}
}

// MarkOperations makes the timed loops in a file of benchmarks tell the counter where each operation
// starts, and where the last one ends. Set-up is then left out.
func (o *Overlay) MarkOperations(file *source.File) {
	for _, stmt := range phases.Read(file).Loops {
		f := o.editsOf(file)
		loop := stmt
		for label, ok := loop.(*ast.LabeledStmt); ok; label, ok = loop.(*ast.LabeledStmt) {
			loop = label.Stmt
		}
		f.insert(bodyOf(loop).Lbrace+1, " whet_.Op();")
		f.insert(stmt.End(), "; whet_.Pause()")
	}
}

// Files returns the changed and the added files.
func (o *Overlay) Files() (gotool.Files, error) {
	files := maps.Clone(o.virtual)
	for path, f := range o.files {
		var imports strings.Builder
		for _, importPath := range slices.Sorted(maps.Keys(f.imports)) {
			fmt.Fprintf(&imports, "; import %s %q", f.imports[importPath], importPath)
		}
		at := f.file.Offset(f.file.Syntax.Name.End())
		content, err := edit.Apply(f.file.Content, append(slices.Clip(f.edits), edit.Edit{Start: at, End: at, New: imports.String()}))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files[path] = content
	}
	return files, nil
}
