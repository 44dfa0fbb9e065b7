package proof

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/toolchain/source"
)

// Generated calls are quick, few, and made one function at a time. So they cannot show what
// happens as the clock moves, as memory fills, or when two different functions run at once.
// This file finds the changes that depend on those, so that they are not called the same.

var (
	readsClock = strings.Fields("time.Now time.Since time.Until time.After time.AfterFunc time.NewTimer time.NewTicker time.Tick context.WithTimeout context.WithDeadline")
	// An entry that ends in a dot stands for all that begins with it.
	synchronizes   = strings.Fields("sync.Mutex. sync.RWMutex. sync.Cond. sync.WaitGroup.Wait sync.Map. sync/atomic.")
	changesOutside = strings.Fields(`os.Create os.CreateTemp os.OpenFile os.WriteFile os.Remove os.RemoveAll os.Rename os.Mkdir os.MkdirAll os.Truncate
		io/ioutil.WriteFile os/exec. database/sql.DB.Exec database/sql.DB.ExecContext database/sql.Tx. database/sql.Stmt.Exec database/sql.Stmt.ExecContext`)
)

// firstUse returns the first of some keys, in order of name, that a list has, or "".
func firstUse(keys map[string]bool, list []string) string {
	var found []string
	for key := range keys {
		if slices.ContainsFunc(list, func(entry string) bool {
			return key == entry || (strings.HasSuffix(entry, ".") && strings.HasPrefix(key, entry))
		}) {
			found = append(found, key)
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found)
}

// unseenEffects says what a function's change can do that no comparison would show.
func (d *delta) unseenEffects(f *changedFunc) (reasons []string) {
	taken, added := namedOnChangedLines(f.old, f.new), namedOnChangedLines(f.new, f.old)
	for _, keys := range []map[string]bool{taken, added} {
		if name := firstUse(keys, readsClock); name != "" {
			reasons = append(reasons, "it changes the use of "+name+", and the clock hardly moves while old and new are compared")
			break
		}
	}
	if name := firstUse(taken, synchronizes); name != "" {
		reasons = append(reasons, "it changes the use of "+name+", and whet does not call two different functions at once")
	}
	if name := d.unboundedStore(f.new); name != "" {
		reasons = append(reasons, "it adds to "+name+" with no test of its size, and whet does not compare the memory that stays in use")
	}
	return reasons
}

// namedOnChangedLines returns the keys of what a function names on the lines that the other version lacks.
func namedOnChangedLines(fn, other *source.Func) map[string]bool {
	keys := map[string]bool{}
	if fn == nil {
		return keys
	}
	before := ""
	if other != nil {
		before = other.File.Text(other.Decl)
	}
	// Indentation is no change.
	old, own := strings.ReplaceAll(before, "\t", ""), strings.ReplaceAll(fn.File.Text(fn.Decl), "\t", "")
	oldLines, ownLines := strings.Split(old, "\n"), strings.Split(own, "\n")
	// ChangedLines also gives the line that follows a removed one, which is as it was.
	lines := slices.DeleteFunc(edit.ChangedLines([]byte(old), []byte(own)), func(line int) bool {
		was := edit.LineBefore([]byte(old), []byte(own), line)
		return line > len(ownLines) || (was >= 1 && was <= len(oldLines) && oldLines[was-1] == ownLines[line-1])
	})
	first := fn.File.Line(fn.Decl.Pos())
	for n := range ast.Preorder(fn.Decl.Body) {
		if id, ok := n.(*ast.Ident); ok && slices.Contains(lines, fn.File.Line(id.Pos())-first+1) {
			keys[keyOf(fn.Package.Info.Uses[id])] = true
		}
	}
	return keys
}

// unboundedStore names a variable or a field that the patch adds and a function fills, if no
// changed function asks for its length. A field counts only where it is used as a cache: a field
// that is merely filled is more often an index of what the value holds anyway.
func (d *delta) unboundedStore(fn *source.Func) string {
	if fn.Decl.Recv == nil && fn.Decl.Name.Name == "init" {
		return ""
	}
	uses := containerUsesOf(fn)
	for _, obj := range uses.stored {
		key := keyOf(obj)
		isNewVariable := d.decls[newSide][key] != nil && d.decls[oldSide][key] == nil
		isCacheField := d.addedFields[key] && slices.Contains(uses.looked, obj) && fn.Decl.Type.Results != nil
		measured := slices.ContainsFunc(d.funcs, func(f *changedFunc) bool { return slices.Contains(containerUsesOf(f.new).measured, obj) })
		if (isNewVariable || isCacheField) && !measured {
			return obj.Name()
		}
	}
	return ""
}

// containerUses are the variables and fields that a function adds to, looks a key up in, and compares the length of.
type containerUses struct{ stored, looked, measured []types.Object }

func containerUsesOf(fn *source.Func) (u containerUses) {
	info := fn.Package.Info
	note := func(list *[]types.Object, e ast.Expr) {
		switch e := ast.Unparen(e).(type) {
		case *ast.Ident:
			*list = append(*list, info.Uses[e])
		case *ast.SelectorExpr:
			*list = append(*list, info.Uses[e.Sel])
			// The fields of a new variable are new too.
			if id, ok := e.X.(*ast.Ident); ok {
				*list = append(*list, info.Uses[id])
			}
		}
	}
	mapOf := func(e ast.Expr) ast.Expr {
		if index, ok := e.(*ast.IndexExpr); ok && info.TypeOf(index.X) != nil {
			if _, isMap := info.TypeOf(index.X).Underlying().(*types.Map); isMap {
				return index.X
			}
		}
		return nil
	}
	builtinArgument := func(e ast.Expr, name string) ast.Expr {
		if call, ok := e.(*ast.CallExpr); ok && types.ExprString(call.Fun) == name && len(call.Args) > 0 {
			return call.Args[0]
		}
		return nil
	}
	for n := range ast.Preorder(fn.Decl.Body) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			note(&u.stored, mapOf(n.Lhs[0]))
			note(&u.looked, mapOf(n.Rhs[0]))
			if grown := builtinArgument(n.Rhs[0], "append"); grown != nil && types.ExprString(grown) == types.ExprString(n.Lhs[0]) {
				note(&u.stored, grown)
			}
		case *ast.BinaryExpr:
			note(&u.measured, builtinArgument(n.X, "len"))
			note(&u.measured, builtinArgument(n.Y, "len"))
		case *ast.SelectorExpr:
			switch keyOf(info.Uses[n.Sel]) {
			case "sync.Map.Store", "sync.Map.Swap":
				note(&u.stored, n.X)
			case "sync.Map.Load":
				note(&u.looked, n.X)
			case "sync.Map.LoadOrStore":
				note(&u.stored, n.X)
				note(&u.looked, n.X)
			}
		}
	}
	return u
}
