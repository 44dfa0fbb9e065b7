package proof

import (
	"embed"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"whet.example/whet/internal/edit"
	"whet.example/whet/internal/gotool"
	"whet.example/whet/internal/source"
)

//go:embed harness/build.go harness/describe.go harness/drive.go harness/probe.go harness/scalars.go harness/standard.go harness/stub.go
var harnessSource embed.FS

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
	return t.Suite.Graph.Virtual(p, harnessDir, harnessSource, "harness")
}

// instrument numbers the changed statements from 1. All insertions keep the lines as they are.
func (t *trial) instrument() probed {
	oldEdits, newEdits := map[*source.File][]edit.Edit{}, map[*source.File][]edit.Edit{}
	count := 0
	for i, f := range t.funcs {
		oldEdits[f.old.File] = append(oldEdits[f.old.File], ticks(f.old)...)
		edits := append(ticks(f.new), insert(f.new, f.new.Decl.Body.Lbrace+1, "Record(%d%s);", i, parameterPointers(f.new.Decl)))
		f.lines = map[int]int{}
		for _, stmt := range changedStatements(f) {
			count++
			f.lines[count] = f.new.File.Line(stmt.Pos())
			edits = append(edits, insert(f.new, stmt.Pos(), "Reach(%d);", count))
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

// changedStatements returns, for each changed line, the innermost statement of a block that
// holds it. If the change is not in any statement, the function's first stands for it.
func changedStatements(f *changedFunc) []ast.Stmt {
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
	var changed []ast.Stmt
	for _, line := range edit.ChangedLines([]byte(f.old.File.Text(f.old.Decl)), []byte(file.Text(f.new.Decl))) {
		line += file.Line(f.new.Decl.Pos()) - 1
		var innermost ast.Stmt
		for _, stmt := range all {
			if file.Covers(stmt, line) && (innermost == nil || (stmt.Pos() > innermost.Pos() && file.Line(innermost.Pos()) < line)) {
				innermost = stmt
			}
		}
		if innermost != nil && !slices.Contains(changed, innermost) {
			changed = append(changed, innermost)
		}
	}
	if len(changed) == 0 {
		return all[:min(1, len(all))]
	}
	return changed
}
