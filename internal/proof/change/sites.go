package change

import (
	"maps"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/source"
)

// findFuncs lists the changed functions with their sites.
func (c *Change) findFuncs() {
	outlines, byKey := c.outlines()
	a := aligner{change: c, renamings: map[[2]*outline]*renaming{}}
	for _, now := range outlines[New] {
		if before := byKey[Old][now.decl.Key]; before != nil {
			a.align(before.root, now.root)
		}
	}
	a.findMoves(outlines)
	a.excuseErrorReturns(outlines)
	for side := range outlines {
		for _, o := range outlines[side] {
			c.markNeeded(o, byKey[1-side][o.decl.Key])
			o.findReaders()
		}
	}

	for _, now := range outlines[New] {
		if now.decl.Func != nil {
			c.addFunc(byKey[Old][now.decl.Key], now)
		}
	}
	for _, now := range outlines[New] {
		if now.decl.Func == nil {
			c.addLiterals(byKey[Old][now.decl.Key], now)
		}
	}
}

// outlines has the declarations with code that differs, sorted by key, and those that were deleted.
func (c *Change) outlines() (sorted [2][]*outline, byKey [2]map[string]*outline) {
	for side, decls := range c.Decls {
		byKey[side] = map[string]*outline{}
		for _, key := range slices.Sorted(maps.Keys(decls)) {
			if d := decls[key]; d.hasStatements() && c.differs(key) {
				byKey[side][key] = c.newOutline(side, d)
				sorted[side] = append(sorted[side], byKey[side][key])
			}
		}
	}
	return sorted, byKey
}

// differs reports whether the code of a declaration may behave differently, or is gone.
func (c *Change) differs(key string) bool {
	before, now := c.Decls[Old][key], c.Decls[New][key]
	switch {
	case now == nil:
		return true
	case before == nil:
		return c.mayRun(now, map[string]bool{})
	}
	return c.Edited(key) || len(c.dependences(now)) > 0
}

// mayRun reports whether anything that the old version had can lead to a declaration of the new one.
func (c *Change) mayRun(d *Decl, seen map[string]bool) bool {
	if d.Func == nil || d.isMethod() || d.IsInit() || d.Object.Name() == "main" || c.Decls[Old][d.Key] != nil {
		return true
	}
	seen[d.Key] = true
	return slices.ContainsFunc(c.users[New][d.Key], func(user string) bool {
		return !seen[user] && c.mayRun(c.Decls[New][user], seen)
	})
}

func (c *Change) addFunc(before, now *outline) {
	d := now.decl
	f := &Func{Key: d.Key, Package: d.Func.Package.Path(), Name: source.DeclName(d.Func.Decl), File: d.File.Path, Line: d.Line}
	c.Funcs, c.funcs[d.Key] = append(c.Funcs, f), f
	c.addPackage(d.Func.Package.Package)
	now.start.Needed = !now.hasNeeded()
	for side, o := range []*outline{before, now} {
		if o != nil && o.decl.Func != nil {
			f.Versions[side] = o.decl.Func
			c.addSites(f, o)
		}
	}
}

// addLiterals gives the sites in the function literals of a package variable to a function that
// leads to the variable, since they run when such a function calls them.
func (c *Change) addLiterals(before, now *outline) {
	versions := slices.DeleteFunc([]*outline{before, now}, func(o *outline) bool { return o == nil || !o.hasNeeded() })
	if len(versions) == 0 {
		return
	}
	f := c.nearestFunc(now.decl.Key)
	if f == nil {
		c.addUnchecked(result.Unchecked{
			Function: now.decl.Key, File: now.decl.File.Path, Line: now.decl.Line,
			Why: "a function literal in it changed, and no function of this build names the variable", Remedy: reviewIt,
		})
		return
	}
	c.addPackage(c.loaded[New][now.decl.Object.Pkg().Path()].Package)
	for _, o := range versions {
		c.addSites(f, o)
	}
}

// nearestFunc returns a changed function that names a variable, or a variable made from it, or nil.
func (c *Change) nearestFunc(key string) *Func {
	keys := []string{key}
	for i := 0; i < len(keys); i++ {
		if f := c.funcs[keys[i]]; f != nil {
			return f
		}
		for _, user := range c.Users(New, keys[i]) {
			if !slices.Contains(keys, user) {
				keys = append(keys, user)
			}
		}
	}
	return nil
}

func (c *Change) addSites(f *Func, o *outline) {
	first := len(c.Sites)
	for _, site := range o.sites {
		site.Func, site.Readers = f, nil
		for _, reader := range site.readers {
			site.Readers = append(site.Readers, first+slices.Index(o.sites, reader))
		}
		f.Sites, c.Sites = append(f.Sites, len(c.Sites)), append(c.Sites, *site)
	}
}

func (o *outline) hasNeeded() bool {
	return slices.ContainsFunc(o.sites, func(site *Site) bool { return site.Needed })
}
