package change

import (
	"go/types"
	"maps"
)

// compareValues marks the constants and variables that differ, and the variables that changed code initializes.
func (c *Change) compareValues() {
	tainted := maps.Clone(c.moved)
	for more := true; more; {
		more = false
		for key, now := range c.Decls[New] {
			if tainted[key] || is[*types.TypeName](now) {
				continue
			}
			if !c.Edited(key) && (is[*types.Const](now) || !c.runsAny(now, tainted)) {
				continue
			}
			tainted[key], more = true, true
			if now.Func == nil {
				c.moved[key] = true
			} else if now.IsInit() {
				for written := range now.Writes {
					if c.Decls[New][written] != nil {
						tainted[written], c.moved[written] = true, true
					}
				}
			}
		}
	}
}

// runsAny reports whether a declaration names any of the keys, apart from functions that it only stores.
func (c *Change) runsAny(user *Decl, keys map[string]bool) bool {
	for key := range user.Uses {
		if used := c.Decls[New][key]; keys[key] && (used == nil || used.Func == nil || user.Calls[key]) {
			return true
		}
	}
	return false
}
