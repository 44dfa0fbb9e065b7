package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// This file finds the constants and package variables that differ. A variable also differs if code
// that sets it as the process starts has changed, was added or was removed.

// startup finds what a change does to the initialization of packages.
type startup struct {
	*Change
	// tainted holds the functions that may give an initializer something else than before, and the
	// variables that store such functions.
	tainted map[string]bool
	grew    bool
}

func (c *Change) compareValues() {
	s := &startup{Change: c, tainted: map[string]bool{}}
	keys := [2][]string{slices.Sorted(maps.Keys(c.Decls[Old])), slices.Sorted(maps.Keys(c.Decls[New]))}
	edited := map[string]bool{}
	for _, key := range keys[New] {
		edited[key] = c.Edited(key) && !c.onlySetsAddedFields(key)
	}
	for s.grew = true; s.grew; {
		s.grew = false
		for _, key := range keys[New] {
			s.visit(c.Decls[New][key], edited[key])
		}
		for side := range keys {
			for _, key := range keys[side] {
				if d := c.Decls[side][key]; d.IsInit() {
					s.visitInit(side, d)
				} else if is[*types.Var](d) && (c.Decls[New][key] == nil || (edited[key] && c.moved[key])) {
					s.addSetBeneath(side, d, d.Node)
				}
			}
		}
	}
}

func (s *startup) mark(set map[string]bool, key string) {
	if !set[key] {
		set[key], s.grew = true, true
	}
}

func (s *startup) visit(d *Decl, edited bool) {
	switch {
	case is[*types.Const](d):
		if edited {
			s.mark(s.moved, d.Key)
		}
	case is[*types.Var](d):
		s.visitVariable(d, edited)
	case d.Func == nil || s.tainted[d.Key]:
	case Exported(d.Object) && !Confined(d.Object) && s.Decls[Old][d.Key] != nil:
		// It answers for itself: if it gives an initializer something else, that is its own difference.
	case edited || s.runsChange(d, d.Node, nil):
		s.mark(s.tainted, d.Key)
	}
}

func (s *startup) visitVariable(d *Decl, edited bool) {
	if s.moved[d.Key] {
		return
	}
	before := s.Decls[Old][d.Key]
	newValue := edited && (before == nil || !d.sameButForStored(before))
	if newValue || s.runsChange(d, d.Node, nil) || s.showsAlteredType(d) {
		s.mark(s.moved, d.Key)
	} else if edited || usesAny(d, func(key string) bool { return s.holders[key] || s.isMovedValue(key) }) {
		s.mark(s.holders, d.Key)
	}
	if s.holders[d.Key] || usesAny(d, func(key string) bool { return s.tainted[key] }) {
		s.mark(s.tainted, d.Key)
	}
}

// runsChange reports whether some code names a value that differs or one of some local variables,
// or calls a tainted function. A function that is only stored is compared when it is called.
func (s *startup) runsChange(d *Decl, node ast.Node, locals map[types.Object]bool) bool {
	if len(locals) == 0 && !usesAny(d, func(key string) bool { return s.moved[key] || s.tainted[key] }) {
		return false
	}
	for n := range d.executed(node) {
		switch n := n.(type) {
		case *ast.Ident:
			if used := d.Info.Uses[n]; locals[used] || s.differsInValue(used) {
				return true
			}
		case *ast.CallExpr:
			if s.tainted[Key(typeutil.Callee(d.Info, n))] {
				return true
			}
			if v := rootOf(d.Info, n.Fun); v != nil && callsValue(d.Info, n) && s.tainted[Key(v)] {
				return true
			}
		}
	}
	return false
}

func usesAny(d *Decl, test func(key string) bool) bool {
	for key := range d.Uses {
		if test(key) {
			return true
		}
	}
	return false
}

// differsInValue reports whether an object differs, or is of a package that does. It may be nil.
func (c *Change) differsInValue(obj types.Object) bool {
	key := Key(obj)
	return key != "" && (c.isMovedValue(key) || c.moved[obj.Pkg().Path()])
}

// isMovedValue is Moved for all but the types that keep their kind.
func (c *Change) isMovedValue(key string) bool {
	return c.moved[key] && (!is[*types.TypeName](c.Decls[New][key]) || c.replaced[key])
}

// onlySetsAddedFields reports whether all that is new in a declaration is that it sets new private
// fields. Only the code that names those fields can tell.
func (c *Change) onlySetsAddedFields(key string) bool {
	before, now := c.Decls[Old][key], c.Decls[New][key]
	if before == nil || len(c.addedFields) == 0 || is[*types.Const](now) {
		return false
	}
	isAdded := func(e ast.Expr) bool {
		if selector, ok := e.(*ast.SelectorExpr); ok {
			e = selector.Sel
		}
		id, ok := e.(*ast.Ident)
		return ok && !id.IsExported() && c.addedFields[Key(now.Info.Uses[id])]
	}
	return spellWhole(before.Info, before.Node, nil) == spellWhole(now.Info, now.Node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.KeyValueExpr:
			return isAdded(n.Key)
		case *ast.AssignStmt:
			return len(n.Lhs) == 1 && isAdded(n.Lhs[0])
		}
		return false
	})
}

// visitInit marks what is set by those statements of an init function that the other version
// lacks, or that depend on such a statement or on something that differs.
func (s *startup) visitInit(side int, d *Decl) {
	var others []string
	if other := s.Decls[1-side][d.Key]; other != nil {
		others = other.statementTexts()
	}
	locals := map[types.Object]bool{}
	for i, text := range d.statementTexts() {
		stmt := d.Func.Decl.Body.List[i]
		at := slices.Index(others, text)
		others = others[at+1:]
		if at >= 0 && !s.runsChange(d, stmt, locals) {
			continue
		}
		for n := range ast.Preorder(stmt) {
			if id, ok := n.(*ast.Ident); ok && variableOf(d.Info, id) != nil && Key(d.Info.ObjectOf(id)) == "" {
				locals[d.Info.ObjectOf(id)] = true
			}
		}
		s.addSet(side, d, d, stmt)
		s.addSetBeneath(side, d, stmt)
	}
}

// statementTexts spells the outermost statements of a function, with their local names.
func (d *Decl) statementTexts() []string {
	if d.statements == nil {
		for _, stmt := range d.Func.Decl.Body.List {
			sp := speller{info: d.Info, omit: d.isStoredBody}
			sp.spell(stmt)
			for _, l := range sp.locals {
				sp.word(l.name)
			}
			d.statements = append(d.statements, sp.text.String())
		}
	}
	return d.statements
}

// addSetBeneath marks what is set by the functions that a part of an initializer calls.
func (s *startup) addSetBeneath(side int, initializer *Decl, node ast.Node) {
	seen := map[string]bool{}
	var follow func(d *Decl, node ast.Node)
	follow = func(d *Decl, node ast.Node) {
		for n := range d.executed(node) {
			call, ok := n.(*ast.CallExpr)
			if !ok {
				continue
			}
			callee := s.Decls[side][Key(typeutil.Callee(d.Info, call))]
			if callee != nil && callee.Func != nil && !seen[callee.Key] {
				seen[callee.Key] = true
				s.addSet(side, initializer, callee, callee.Node)
				follow(callee, callee.Node)
			}
		}
	}
	follow(initializer, node)
}

// addSet marks the package variables that a part of a declaration may change. What it changes in
// other modules or the standard library is noted with the initializer, since no function here shows it.
func (s *startup) addSet(side int, initializer, d *Decl, node ast.Node) {
	note := func(what string) { s.outside[initializer] = max(s.outside[initializer], what) } // in any order of visits
	for n := range d.executed(node) {
		targets := targetsOf(n)
		if stmt, ok := n.(*ast.ExprStmt); ok {
			if call, ok := stmt.X.(*ast.CallExpr); ok {
				targets = mayBeFilled(d.Info, call)
				if callee := typeutil.Callee(d.Info, call); s.setsOutside(side, callee) {
					note("calls " + Key(callee))
				}
			}
		} else if address, ok := n.(*ast.UnaryExpr); ok && address.Op == token.AND {
			targets = []ast.Expr{address.X}
		}
		for _, target := range targets {
			v := rootOf(d.Info, target)
			if v == nil || Key(v) == "" || isLock(v.Type()) {
				continue
			}
			if s.Decls[side][Key(v)] != nil {
				s.mark(s.moved, Key(v))
			} else if v.Pkg().Path() != "os" { // writing to os.Stderr is output, which is compared
				note("changes " + Key(v))
			}
		}
	}
}

// mayBeFilled returns the receiver and the arguments through which a call that is made for its effect can have one.
func mayBeFilled(info *types.Info, call *ast.CallExpr) []ast.Expr {
	operands := slices.Clone(call.Args)
	if builtinOf(info, call) != "" {
		operands = operands[:min(1, len(operands))]
	}
	operands = slices.DeleteFunc(operands, func(e ast.Expr) bool {
		t := typeOf(info, e)
		return !hasKind[*types.Pointer](t) && !hasKind[*types.Slice](t) && !hasKind[*types.Map](t)
	})
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok && info.Selections[selector] != nil {
		operands = append(operands, selector.X)
	}
	return operands
}

// setsOutside reports whether a function that is called for its effect, such as sql.Register, may
// keep state where no function of the compared packages reads it.
func (s *startup) setsOutside(side int, callee types.Object) bool {
	fn, ok := callee.(*types.Func)
	if !ok || fn.Signature().Recv() != nil || s.Decls[side][Key(fn)] != nil || endsGoroutine(Key(fn)) {
		return false
	}
	switch fn.Pkg().Path() {
	case "sort", "slices", "maps", "sync/atomic", "fmt", "io", "container/heap":
		return false
	case "log", "log/slog":
		return slices.Contains([]string{"SetFlags", "SetPrefix", "SetOutput", "SetDefault", "SetLogLoggerLevel"}, fn.Name())
	}
	return true
}

func isLock(t types.Type) bool {
	named := NamedOf(t)
	return named != nil && (Key(named.Obj()) == "sync.Mutex" || Key(named.Obj()) == "sync.RWMutex")
}
