package change

import (
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"slices"
)

// EditedDecls returns, sorted by key, the declarations that are new or whose code differs, and the old
// versions of those with the ones that were removed.
func (c *Change) EditedDecls() (decls [2][]*Decl) {
	for side, all := range c.Decls {
		for _, key := range slices.Sorted(maps.Keys(all)) {
			if c.Edited(key) || c.Decls[New][key] == nil {
				decls[side] = append(decls[side], all[key])
			}
		}
	}
	return decls
}

// Constants returns the value of each constant expression in a declaration. An expression such as "a" + "b" gives its parts too.
func (d *Decl) Constants() (values []constant.Value) {
	for n := range ast.Preorder(d.Node) {
		if e, ok := n.(ast.Expr); ok && d.Info.Types[e].Value != nil {
			values = append(values, d.Info.Types[e].Value)
		}
	}
	return values
}

// ConstantsOf returns the constants of some declarations, by their exact spelling.
func ConstantsOf(decls []*Decl) map[string]bool {
	all := map[string]bool{}
	for _, d := range decls {
		for _, value := range d.Constants() {
			all[value.ExactString()] = true
		}
	}
	return all
}

// AllBeneath returns some declarations of one version, and all those that they lead to.
func (c *Change) AllBeneath(side int, decls []*Decl) (all []*Decl) {
	seen := map[string]bool{}
	for _, d := range decls {
		for _, key := range c.Beneath(side, d.Key) {
			if below := c.Decls[side][key]; below != nil && !seen[key] {
				all, seen[key] = append(all, below), true
			}
		}
	}
	return all
}

// AddsState reports whether an edited declaration of the new version can carry the result of work
// from start-up, from a constructor or from one call to a later call.
func (c *Change) AddsState(d *Decl) bool {
	if d.IsInit() || is[*types.Var](d) {
		return true
	}
	before := c.Decls[Old][d.Key]
	for key := range d.Writes {
		if before == nil || !before.Writes[key] {
			return true
		}
	}
	for key := range d.Uses {
		if c.addedFields[key] {
			return true
		}
	}
	return false
}
