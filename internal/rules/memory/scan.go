package memory

import (
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// GCScan is the rule for live data whose pointers make each collection long.
var GCScan = &engine.Rule{
	Name:    "gc-scan",
	Message: "live data that is full of pointers makes each garbage collection long",
	Advice:  "keep it in a form without pointers: values in place of pointers, numbers in place of strings, indexes in place of links",
	Manual: engine.Manual{
		Mechanism: "Each collection follows every pointer in the live heap, even in data that never changes. Strings, slices, maps, interfaces " +
			"and time.Time all hold pointers. A slice or a map whose keys and elements have none is not looked into, however large it is. " +
			"So a table of a million small objects costs a million steps in every cycle, and the same table as plain values costs next to none. " +
			"A higher GOGC makes the cycles rarer, at a cost in memory.",
		Before:        "type session struct {\n\tuser string\n\tseen time.Time\n}\n\nvar sessions map[string]*session",
		After:         "type session struct {\n\tuser int32 // in a table of names\n\tseen int64 // Unix time\n}\n\nvar sessions map[[16]byte]session",
		RewrittenWhen: "never: it changes the program's types.",
		WithheldWhen:  []string{},
	},
}

// Holding is what the source says of the memory that a line allocates.
type Holding struct {
	// Holder names the variable or field that keeps it, with its type and place. It may be empty.
	Holder string
	Object string // the type of what is allocated, if that is a named one
	// Pointers is set if the data is known to be full of pointers, and Flat if it is known to have few or none.
	Pointers, Flat bool
	Advice         string // on how to do without the pointers
}

// HoldingOf follows the memory that a line allocates to the variable that keeps it.
func HoldingOf(fn *source.Func, line int) (h Holding) {
	f := query.NewFunction(fn)
	object := allocatedOn(f, line)
	var holder *types.Var
	for k := range keepersOnLine(f, line) {
		holder = k.NamedBy(k.store)
		break
	}
	if holder == nil {
		holder = filledOn(f, line)
	}
	if holder == nil && object != nil {
		holder = containerOf(f, object)
	}
	var held []types.Type
	if holder != nil {
		at := f.Package.Program.Fset.Position(holder.Pos())
		h.Holder = fmt.Sprintf("%s, a %s (%s:%d)", holder.Name(), f.TypeLabel(holder.Type()), filepath.Base(at.Filename), at.Line)
		held = append(held, holder.Type())
		h.Pointers = hasPointers(contentOf(holder.Type())...)
		h.Flat = !h.Pointers
	}
	if object != nil {
		h.Object, held = f.TypeLabel(object), append(held, object)
		h.Pointers = h.Pointers || (holder == nil && hasPointers(object))
	}
	var steps []string
	for _, t := range held {
		steps = append(steps, stepsWithoutPointers(f, t, 0)...)
	}
	h.Advice = strings.Join(slices.Compact(steps), "; ")
	return h
}

// allocatedOn returns the named struct type of the first literal or call of new on a line, or nil.
func allocatedOn(f *query.Function, line int) types.Type {
	for c := range f.Cursor.Preorder((*ast.CompositeLit)(nil), (*ast.CallExpr)(nil)) {
		e := c.Node().(ast.Expr)
		if f.File.Line(e.Pos()) != line || (!query.Is[*ast.CompositeLit](e) && f.CallTo(e, "new") == nil) {
			continue
		}
		if t := pointee(f.TypeOf(e)); query.Is[*types.Named](t) && query.Is[*types.Struct](t.Underlying()) {
			return t
		}
	}
	return nil
}

func pointee(t types.Type) types.Type {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		return types.Unalias(p.Elem())
	}
	return types.Unalias(t)
}

// filledOn returns the variable that a line makes, or has a library fill: x in x = make(...), in
// x.PushBack(v) and in json.Unmarshal(data, &x).
func filledOn(f *query.Function, line int) *types.Var {
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil), (*ast.KeyValueExpr)(nil), (*ast.CallExpr)(nil)) {
		if f.File.Line(c.Node().Pos()) != line {
			continue
		}
		var filled ast.Expr
		switch n := c.Node().(type) {
		case *ast.AssignStmt:
			if f.CallTo(n.Rhs[0], "make", "append") != nil {
				filled = n.Lhs[0]
			}
		case *ast.KeyValueExpr:
			if f.CallTo(n.Value, "make") != nil {
				filled = n.Key
			}
		case *ast.CallExpr:
			if i := slices.IndexFunc(n.Args, func(e ast.Expr) bool { return isAddress(e) && f.NamedBy(ast.Unparen(e).(*ast.UnaryExpr).X) != nil }); i >= 0 {
				filled = ast.Unparen(n.Args[i]).(*ast.UnaryExpr).X
			} else if query.Is[*ast.ExprStmt](c.Parent().Node()) || strings.HasPrefix(f.Callee(n), "(*container/") {
				filled = query.MethodOperand(n)
			}
		}
		if filled != nil && f.NamedBy(filled) != nil {
			return f.NamedBy(filled)
		}
	}
	return nil
}

// containerOf returns the package's first variable or field, outside the type itself, that can keep many of a type:
// a map or a slice of them, or the root of a linked structure.
func containerOf(f *query.Function, object types.Type) *types.Var {
	fields := slices.Collect(object.Underlying().(*types.Struct).Fields())
	holds := func(t types.Type) bool {
		return slices.ContainsFunc(contentOf(t), func(part types.Type) bool { return types.Identical(pointee(part), object) })
	}
	linked := slices.ContainsFunc(fields, func(field *types.Var) bool { return holds(field.Type()) })
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		v, ok := f.Info.Defs[c.Node().(*ast.Ident)].(*types.Var)
		if !ok || (!v.IsField() && v.Kind() != types.PackageVar) || slices.Contains(fields, v) || !holds(v.Type()) {
			continue
		}
		if linked || !types.Identical(pointee(v.Type()), object) {
			return v
		}
	}
	return nil
}

// contentOf returns the types that a container has many of, or else the type itself.
func contentOf(t types.Type) []types.Type {
	switch u := t.Underlying().(type) {
	case *types.Map:
		return []types.Type{u.Key(), u.Elem()}
	case *types.Slice:
		return []types.Type{u.Elem()}
	case *types.Array:
		return []types.Type{u.Elem()}
	}
	return []types.Type{t}
}

func hasPointers(all ...types.Type) bool {
	return slices.ContainsFunc(all, func(t types.Type) bool {
		switch u := t.Underlying().(type) {
		case *types.Basic:
			return u.Info()&types.IsString != 0 || u.Kind() == types.UnsafePointer
		case *types.Array:
			return hasPointers(u.Elem())
		case *types.Struct:
			return slices.ContainsFunc(slices.Collect(u.Fields()), func(field *types.Var) bool { return hasPointers(field.Type()) })
		}
		return true
	})
}

// stepsWithoutPointers lists the changes that would take the pointers out of a type.
func stepsWithoutPointers(f *query.Function, t types.Type, depth int) (steps []string) {
	const deepest = 3
	switch label := f.TypeLabel(pointee(t)); {
	case depth > deepest || !hasPointers(t):
		return nil
	case label == "sync.Map":
		return []string{"use a plain map behind a lock, with keys and values that hold no pointers, since a sync.Map has several objects for each entry"}
	case label == "list.List":
		return []string{"keep the elements in one slice, linked by index, since a list.List has an object for each"}
	}
	switch u := t.Underlying().(type) {
	case *types.Map:
		if hasPointers(u.Key()) {
			steps = append(steps, fmt.Sprintf("use a number or a fixed array as the key in place of %s", f.TypeLabel(u.Key())))
		}
		return append(steps, stepsWithoutPointers(f, u.Elem(), depth+1)...)
	case *types.Slice, *types.Array:
		if element := contentOf(t)[0]; hasPointers(element) {
			return stepsWithoutPointers(f, element, depth+1)
		}
		return []string{fmt.Sprintf("keep all the %s in one slice, with offsets into it", f.TypeLabel(t))}
	case *types.Basic:
		return []string{"keep the strings in one []byte, with offsets into it"}
	case *types.Interface:
		return []string{"store a concrete type in place of " + f.TypeLabel(t)}
	case *types.Pointer:
		steps = stepsWithoutPointers(f, u.Elem(), depth+1)
		if depth > 0 {
			steps = slices.Insert(steps, 0, fmt.Sprintf("store %s by value in place of %s", f.TypeLabel(u.Elem()), f.TypeLabel(t)))
		}
		return steps
	case *types.Struct:
		return fieldSteps(f, t, u)
	}
	return nil
}

func fieldSteps(f *query.Function, t types.Type, s *types.Struct) []string {
	const mostFields = 4
	var changes []string
	for field := range s.Fields() {
		if !hasPointers(field.Type()) || (!field.Exported() && field.Pkg() != f.Package.Types) || len(changes) == mostFields {
			continue
		}
		instead := "an index into a slice"
		if f.TypeLabel(field.Type()) == "time.Time" {
			instead = "an int64"
		} else if query.HasInfo(field.Type(), types.IsString) {
			instead = "a number or a fixed array"
		}
		changes = append(changes, field.Name()+" "+instead)
	}
	if len(changes) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("in %s, make %s", f.TypeLabel(t), unit.List(changes))}
}
