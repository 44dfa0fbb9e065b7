package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file follows a value back to where it was made, through variables and private fields.

// origin sees through the reads of a captured variable that is set only once.
func origin(v ssa.Value) ssa.Value {
	for {
		load, ok := v.(*ssa.UnOp)
		if !ok || load.Op != token.MUL || onlyValue(load.X) == nil {
			return v
		}
		v = onlyValue(load.X)
	}
}

// onlyValue returns the value of the local variable at an address, if it is given that value where it
// is declared and never another. Such a variable lives in memory only because a closure reads it.
func onlyValue(address ssa.Value) ssa.Value {
	variable, ok := declaration(address).(*ssa.Alloc)
	if !ok {
		return nil
	}
	for _, instr := range variable.Block().Instrs[slices.Index(variable.Block().Instrs, ssa.Instruction(variable))+1:] {
		if is[*ssa.DebugRef](instr) || !slices.Contains(*variable.Referrers(), instr) {
			continue
		}
		if first, ok := instr.(*ssa.Store); ok && first.Addr == variable && onlyLoaded(variable, first) {
			return first.Val
		}
		break
	}
	return nil
}

// declaration returns the variable that a closure has captured, or else the address itself.
func declaration(address ssa.Value) ssa.Value {
	captured, ok := address.(*ssa.FreeVar)
	if !ok || captured.Parent().Parent() == nil {
		return address
	}
	for _, instr := range *captured.Parent().Referrers() {
		if closure, ok := instr.(*ssa.MakeClosure); ok {
			return declaration(closure.Bindings[slices.Index(captured.Parent().FreeVars, captured)])
		}
	}
	return address
}

// onlyLoaded reports whether nothing but one store is done with an address other than to load from it, here and in closures.
func onlyLoaded(address ssa.Value, except *ssa.Store) bool {
	return !slices.ContainsFunc(*address.Referrers(), func(instr ssa.Instruction) bool {
		switch in := instr.(type) {
		case *ssa.DebugRef, *ssa.UnOp:
			return false
		case *ssa.MakeClosure:
			inner := in.Fn.(*ssa.Function)
			return inner.Parent() == nil || !onlyLoaded(inner.FreeVars[slices.Index(in.Bindings, address)], nil)
		}
		return except == nil || instr != ssa.Instruction(except)
	})
}

// slot is a package variable, or all the fields of one name and type, that only the package can set.
type slot struct {
	values []ssa.Value // all that is ever stored there, apart from the zero value
	// initialized is set for a variable that has a value in its declaration.
	initialized bool
	// lost is set if its address is used for more than loads and stores.
	lost bool
}

// slotName identifies the slot at an address. It is empty if other packages can set it.
// Fields go by name, because a conversion can turn one struct type into another.
func (u *unit) slotName(address ssa.Value) string {
	switch address := address.(type) {
	case *ssa.Global:
		if address.Pkg == u.ssa && (!token.IsExported(address.Name()) || u.Name == "main") {
			return address.Name()
		}
	case *ssa.FieldAddr:
		field := fieldOf(address)
		if field != nil && field.Pkg() == u.Types && (!field.Exported() || u.isPrivateStruct(address.X.Type())) {
			return "." + field.Name() + " " + field.Origin().Type().String()
		}
	}
	return ""
}

// isPrivateStruct reports whether no other package can name the fields of what a pointer points to.
// Encoders set exported fields by reflection, but they cannot make a function or a value that has methods.
func (u *unit) isPrivateStruct(pointer types.Type) bool {
	named, ok := types.Unalias(pointer.Underlying().(*types.Pointer).Elem()).(*types.Named)
	if !ok || named.Obj().Pkg() != u.Types {
		return false
	}
	return u.Name == "main" || (!named.Obj().Exported() && !strings.Contains(u.interfaceText(), "."+named.Obj().Name()))
}

// interfaceText spells out the types of all that the package exports, and of the fields by which other
// packages can go on from a private struct.
func (u *unit) interfaceText() string {
	if u.exported != "" {
		return u.exported
	}
	text := []string{"package"}
	for _, name := range u.Types.Scope().Names() {
		obj := u.Types.Scope().Lookup(name)
		if obj.Exported() {
			text = append(text, types.Unalias(obj.Type()).String(), obj.Type().Underlying().String())
		}
		if fields, ok := obj.Type().Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				if field.Exported() || field.Embedded() {
					text = append(text, field.Type().String())
				}
			}
		}
		if named, ok := obj.Type().(*types.Named); ok && is[*types.TypeName](obj) {
			for method := range named.Methods() {
				if method.Exported() {
					text = append(text, method.Signature().String())
				}
			}
		}
	}
	u.exported = strings.Join(text, " ")
	return u.exported
}

// slotAt returns what is known to be stored at an address, or nil if not all of that can be seen.
func (u *unit) slotAt(address ssa.Value) *slot {
	name := u.slotName(address)
	if name == "" {
		return nil
	}
	if u.slots == nil {
		u.findSlots()
	}
	if s := u.slots[name]; s != nil && !s.lost && len(s.values) > 0 {
		return s
	}
	return nil
}

// isHook reports whether the user's own code may have made a variable or a field so that it can be replaced:
// by a test, or by a file for another system. What this build stores there is then not all that it can hold.
func (u *unit) isHook(address ssa.Value) bool {
	if !u.own {
		return false
	}
	field, ok := address.(*ssa.FieldAddr)
	if !ok || is[*types.Signature](fieldOf(field).Type().Underlying()) {
		return true
	}
	if u.setOutside == nil {
		u.setOutside = map[string]bool{}
		for _, file := range u.Program.Siblings(u.Dir) {
			if !slices.Contains(u.Syntax, file) {
				noteFieldsSet(file.Syntax, u.setOutside)
			}
		}
	}
	return u.setOutside[labelAt(field)]
}

// noteFieldsSet goes by name, because the files outside the build have no types.
func noteFieldsSet(file *ast.File, names map[string]bool) {
	for target := range assignedExpressions(file) {
		if field, ok := target.(*ast.SelectorExpr); ok {
			names[field.Sel.Name] = true
		}
	}
	for n := range ast.Preorder(file) {
		if pair, ok := n.(*ast.KeyValueExpr); ok && is[*ast.Ident](pair.Key) {
			names[pair.Key.(*ast.Ident).Name] = true
		}
	}
}

func (u *unit) findSlots() {
	u.slots = map[string]*slot{}
	for _, fn := range u.functions() {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				for _, operand := range instr.Operands(nil) {
					u.noteSlotUse(*operand, instr)
				}
			}
		}
	}
}

func (u *unit) noteSlotUse(address ssa.Value, instr ssa.Instruction) {
	name := u.slotName(address)
	if name == "" {
		return
	}
	if u.slots[name] == nil {
		u.slots[name] = new(slot)
	}
	s := u.slots[name]
	switch in := instr.(type) {
	case *ssa.UnOp, *ssa.DebugRef:
	case *ssa.Store:
		s.values, s.lost = append(s.values, in.Val), s.lost || in.Val == address
		s.initialized = s.initialized || in.Parent() == u.ssa.Func("init")
	default:
		s.lost = true
	}
}

// sources returns the values that v may have been copied from. They are neither phis nor conversions,
// nor loads from a variable or a field all of whose stores can be seen.
func (u *unit) sources(v ssa.Value) (found []ssa.Value) {
	seen := map[ssa.Value]bool{}
	var follow func(...ssa.Value)
	follow = func(values ...ssa.Value) {
		for _, v := range values {
			v = origin(v)
			if seen[v] {
				continue
			}
			seen[v] = true
			if from, ok := u.copiedFrom(v); ok {
				follow(from...)
			} else {
				found = append(found, v)
			}
		}
	}
	follow(v)
	return found
}

func (u *unit) copiedFrom(v ssa.Value) ([]ssa.Value, bool) {
	switch v := v.(type) {
	case *ssa.Phi:
		return v.Edges, true
	case *ssa.ChangeType:
		return []ssa.Value{v.X}, !isTypeParam(v.X.Type())
	case *ssa.ChangeInterface:
		return []ssa.Value{v.X}, true
	case *ssa.TypeAssert:
		return []ssa.Value{v.X}, types.IsInterface(v.AssertedType) && !isTypeParam(v.AssertedType)
	case *ssa.Extract:
		if assertion, ok := v.Tuple.(*ssa.TypeAssert); ok && v.Index == 0 {
			return u.copiedFrom(assertion)
		}
	case *ssa.UnOp:
		if s := u.slotAt(v.X); s != nil && v.Op == token.MUL {
			return s.values, !u.isHook(v.X)
		}
	case *ssa.Slice:
		return variadicArguments(v)
	}
	return nil, false
}

// variadicArguments returns the values that a call packs into a slice for a variadic parameter.
func variadicArguments(v ssa.Value) (values []ssa.Value, ok bool) {
	slice, ok := v.(*ssa.Slice)
	if !ok {
		return nil, isNil(v)
	}
	array, ok := slice.X.(*ssa.Alloc)
	if !ok || array.Comment != "varargs" {
		return nil, false
	}
	for _, instr := range *array.Referrers() {
		if element, ok := instr.(*ssa.IndexAddr); ok {
			for _, use := range *element.Referrers() {
				if store, ok := use.(*ssa.Store); ok {
					values = append(values, store.Val)
				}
			}
		}
	}
	return values, true
}
