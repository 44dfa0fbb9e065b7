package change

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

func (c *Change) findFuncs() {
	for _, key := range slices.Sorted(maps.Keys(c.Decls[New])) {
		now := c.Decls[New][key]
		if now.Func == nil || (!c.Edited(key) && !c.namesMoved(now, now.Node)) {
			continue
		}
		f := &Func{Key: key, Package: now.Func.Package.Path(), Name: source.DeclName(now.Func.Decl), File: now.File.Path, Line: now.Line}
		for side := range f.Versions {
			if d := c.Decls[side][key]; d != nil && d.Func != nil {
				f.Versions[side] = d.Func
				c.addSites(f, side, d)
			}
		}
		c.Funcs, c.funcs[key] = append(c.Funcs, f), f
		c.addPackage(now.Func.Package.Package)
	}
}

func (c *Change) namesMoved(d *Decl, node ast.Node) bool {
	for n := range ast.Preorder(node) {
		if id, ok := n.(*ast.Ident); ok {
			if used := d.Info.Uses[id]; Key(used) != "" && (c.moved[Key(used)] || c.moved[used.Pkg().Path()]) {
				return true
			}
		}
	}
	return false
}

func (c *Change) addSites(f *Func, side int, d *Decl) {
	add := func(pos token.Pos, needed bool) {
		f.Sites = append(f.Sites, len(c.Sites))
		c.Sites = append(c.Sites, Site{Func: f, Side: side, File: d.File, Pos: pos, Line: d.File.Line(pos), Needed: needed})
	}
	other := ""
	if twin := c.Decls[1-side][f.Key]; twin != nil {
		other = twin.spelling()
	}
	add(d.Func.Decl.Body.Lbrace+1, side == New)
	for n := range ast.Preorder(d.Func.Decl.Body) {
		var list []ast.Stmt
		switch n := n.(type) {
		case *ast.BlockStmt:
			list = n.List
		case *ast.CaseClause:
			list = n.Body
		case *ast.CommClause:
			list = n.Body
		}
		for _, stmt := range list {
			switch stmt.(type) {
			case *ast.CaseClause, *ast.CommClause:
			default:
				text := strings.TrimSuffix(tokens(d.File.Text(stmt)), ";  ")
				add(stmt.Pos(), !strings.Contains(other, text) || c.namesMoved(d, stmt))
			}
		}
	}
}
