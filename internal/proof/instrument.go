package proof

import (
	"embed"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

//go:embed harness/build.go harness/describe.go harness/drive.go harness/probe.go harness/request.go harness/scalars.go harness/standard.go harness/stub.go
var harnessSource embed.FS

// A patch needs scripts too. A rewrite's proof is spared compiling them.
//
//go:embed harness/compose.go harness/facts.go harness/make.go harness/meddle.go harness/palette.go harness/play.go
//go:embed harness/ready.go harness/recipe.go harness/replay.go harness/script.go harness/standin.go
var scriptSource embed.FS

// Only code that serves HTTP pays for linking it.
//
//go:embed harness/web.go
var webSource embed.FS

// The harness's folder in the user's module, and its name in instrumented files.
const (
	harnessDir   = "whetproofharness"
	harnessAlias = "whetproof_"
)

// probed is both versions with calls to the harness in their changed functions.
// Go's own coverage cannot serve: -cover silently ignores -overlay.
type probed struct {
	old, new gotool.Files
}

// harnessFor returns the import path under which a package finds the harness, and its files.
func (t *trial) harnessFor(p *gotool.Package) (string, gotool.Files) {
	importPath, files := t.Suite.Graph.Virtual(p, harnessDir, harnessSource, "harness")
	if t.patch != nil {
		_, more := t.Suite.Graph.Virtual(p, harnessDir, scriptSource, "harness")
		files = files.With(more)
	}
	return importPath, files
}

// watched lists the functions whose arguments are recorded: the changed ones, and then the others that scripts call.
func (t *trial) watched() []*changedFunc {
	if t.patch == nil {
		return t.funcs
	}
	return slices.Concat(t.funcs, t.patch.called)
}

// instrument numbers the changed statements from 1. All insertions keep the lines as they are.
func (t *trial) instrument() probed {
	oldEdits, newEdits := map[*source.File][]edit.Edit{}, map[*source.File][]edit.Edit{}
	count := 0
	for i, f := range t.watched() {
		if f.old != nil {
			oldEdits[f.old.File] = append(oldEdits[f.old.File], ticks(f.old)...)
		}
		edits := append(ticks(f.new), insert(f.new, f.new.Decl.Body.Lbrace+1, "Record(%d%s);", i, parameterPointers(f.new.Decl)))
		f.lines = map[int]int{}
		if i < len(t.funcs) {
			statements := changedStatements(f)
			if t.patch != nil {
				statements = patchedStatements(f, statements)
				f.removed = map[int]int{}
				for _, pos := range removedBranches(f) {
					count++
					f.removed[count] = f.old.File.Line(pos)
					oldEdits[f.old.File] = append(oldEdits[f.old.File], insert(f.old, pos, "Reach(%d);", count))
				}
			}
			for _, pos := range statements {
				count++
				f.lines[count] = f.new.File.Line(pos)
				edits = append(edits, insert(f.new, pos, "Reach(%d);", count))
			}
		}
		newEdits[f.new.File] = append(newEdits[f.new.File], edits...)
	}
	return probed{old: t.withHarness(t.Old, oldEdits), new: t.withHarness(t.new, newEdits)}
}

func (t *trial) withHarness(program *source.Program, edits map[*source.File][]edit.Edit) gotool.Files {
	files := program.Files
	for file, edits := range edits {
		importPath, harness := t.harnessFor(program.LocateFile(file.Path).Package)
		at := file.Offset(file.Syntax.Name.End())
		edits = append(edits, edit.Edit{Start: at, End: at, New: fmt.Sprintf("; import %s %q", harnessAlias, importPath)})
		harness[file.Path], _ = edit.Apply(file.Content, edits) // insertions cannot overlap
		files = files.With(harness)
	}
	return files
}

func insert(fn *source.Func, pos token.Pos, format string, args ...any) edit.Edit {
	at := fn.File.Offset(pos)
	return edit.Edit{Start: at, End: at, New: harnessAlias + "." + fmt.Sprintf(format, args...)}
}

// ticks lets the harness end a call that loops or recurses for ever.
func ticks(fn *source.Func) []edit.Edit {
	edits := []edit.Edit{insert(fn, fn.Decl.Body.Lbrace+1, "Tick();")}
	for n := range ast.Preorder(fn.Decl.Body) {
		switch loop := n.(type) {
		case *ast.ForStmt:
			edits = append(edits, insert(fn, loop.Body.Lbrace+1, "Tick();"))
		case *ast.RangeStmt:
			edits = append(edits, insert(fn, loop.Body.Lbrace+1, "Tick();"))
		}
	}
	return edits
}

func parameterPointers(decl *ast.FuncDecl) string {
	var pointers strings.Builder
	fields := decl.Type.Params.List
	if decl.Recv != nil {
		fields = slices.Concat(decl.Recv.List, fields)
	}
	for _, field := range fields {
		if len(field.Names) == 0 {
			pointers.WriteString(", nil")
		}
		for _, name := range field.Names {
			if name.Name == "_" {
				pointers.WriteString(", nil")
			} else {
				pointers.WriteString(", &" + name.Name)
			}
		}
	}
	return pointers.String()
}

// changedStatements returns, for each changed line, the start of the innermost statement of a block
// that holds it. If the change is not in any statement, the function's first stands for it.
func changedStatements(f *changedFunc) []token.Pos {
	var all []ast.Stmt
	for n := range ast.Preorder(f.new.Decl.Body) {
		switch block := n.(type) {
		case *ast.BlockStmt:
			all = append(all, block.List...)
		case *ast.CaseClause:
			all = append(all, block.Body...)
		case *ast.CommClause:
			all = append(all, block.Body...)
		}
	}
	all = slices.DeleteFunc(all, func(stmt ast.Stmt) bool {
		_, isCase := stmt.(*ast.CaseClause)
		_, isComm := stmt.(*ast.CommClause)
		return isCase || isComm
	})
	file := f.new.File
	before := ""
	if f.old != nil {
		before = f.old.File.Text(f.old.Decl)
	}
	lines := edit.ChangedLines([]byte(before), []byte(file.Text(f.new.Decl)))
	for i := range lines {
		lines[i] += file.Line(f.new.Decl.Pos()) - 1
	}
	var changed []token.Pos
	for _, line := range append(lines, f.uses...) {
		var innermost ast.Stmt
		for _, stmt := range all {
			if file.Covers(stmt, line) && (innermost == nil || (stmt.Pos() > innermost.Pos() && file.Line(innermost.Pos()) < line)) {
				innermost = stmt
			}
		}
		if innermost != nil && !slices.Contains(changed, innermost.Pos()) {
			changed = append(changed, innermost.Pos())
		}
	}
	switch {
	case len(all) == 0:
		return []token.Pos{f.new.Decl.Body.Lbrace + 1}
	case len(changed) == 0:
		return []token.Pos{all[0].Pos()}
	}
	return changed
}
