package advice

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// OnAllocation is for memory that the line itself allocates.
func OnAllocation(s *Spot) string {
	// A pool's New function and a pool's user have done what could be asked.
	if s.mentions("Pool", "Put") {
		return ""
	}
	if call, ok := onLine(s, func(c *ast.CallExpr) bool { return isCallOf(c, "make") && len(c.Args) > 0 }); ok {
		return s.onMake(call)
	}
	if typ := s.newObject(); typ != "" && s.loop() != nil {
		return fmt.Sprintf("%s allocates each %s on its own: keep them in one []%s, or reuse one if no turn keeps it", s.theLoop(), typ, typ)
	} else if typ != "" {
		return fmt.Sprintf("each call of %s allocates one %s: pass it by value, let the caller reuse one if nothing keeps it, or take many from one []%s", s.name(), typ, typ)
	}
	if value := s.boxedResult(); value != nil {
		return fmt.Sprintf("%s is copied to the heap to be returned as an interface: give the callers of %s that know its type a function that returns that type", text(value), s.name())
	}
	if _, ok := onLine(s, always[*ast.FuncLit]); ok && s.loop() != nil {
		return fmt.Sprintf("the closure on line %d is allocated on each turn of %s: make it once, and pass what changes as arguments", s.line, s.theLoop())
	}
	for _, other := range []func(*Spot) string{OnGrowth, OnConversion, OnJoining} {
		if advice := other(s); advice != "" {
			return advice
		}
	}
	return ""
}

func (s *Spot) onMake(call *ast.CallExpr) string {
	name := s.assignedTo(call)
	_, isSlice := underlying[*types.Slice](s, call)
	switch {
	case s.isMap(call) && len(call.Args) > 1:
		return fmt.Sprintf("%s reserves room for %s entries at once: leave the size out if it mostly stays smaller", name, text(call.Args[1]))
	case s.isMap(call):
		return fmt.Sprintf("make %s when its first entry is stored, or, if nothing keeps it, reuse it between calls of %s and clear it", name, s.name())
	case isSlice && s.isStored(name):
		return fmt.Sprintf("%s keeps each %s, so it cannot be reused: make one large %s, and cut each from it as block[:n:n]", s.name(), name, text(call.Args[0]))
	case s.loop() != nil:
		return fmt.Sprintf("if no turn keeps %s, make it once before %s and reslice it on each turn", name, s.theLoop())
	case isSlice:
		return fmt.Sprintf("if nothing keeps %s until the next call, let the caller of %s supply one buffer for all calls", name, s.name())
	}
	return ""
}

// isStored reports whether the function puts a variable in a list, a map or a field, or sends it.
func (s *Spot) isStored(name string) bool {
	isIt := func(e ast.Expr) bool { return text(e) == name }
	return len(all(s.Decl.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			return isCallOf(n, "append") && !n.Ellipsis.IsValid() && slices.ContainsFunc(n.Args[1:], isIt)
		case *ast.AssignStmt:
			_, toVariable := n.Lhs[0].(*ast.Ident)
			return !toVariable && isIt(n.Rhs[0])
		case *ast.SendStmt:
			return isIt(n.Value)
		}
		return false
	})) > 0
}

// assignedTo names the variable or field that gets a value, or else the value.
func (s *Spot) assignedTo(value ast.Expr) string {
	for n := range ast.Preorder(s.Decl.Body) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			for i, each := range n.Rhs {
				if each == value {
					return text(n.Lhs[i])
				}
			}
		case *ast.KeyValueExpr:
			if n.Value == value {
				return text(n.Key)
			}
		}
	}
	return text(value)
}

// newObject names the type of which the line allocates one value, or returns "".
func (s *Spot) newObject() string {
	var typ ast.Expr
	isAddressOfLiteral := func(u *ast.UnaryExpr) bool {
		_, isLiteral := u.X.(*ast.CompositeLit)
		return u.Op == token.AND && isLiteral
	}
	if address, ok := onLine(s, isAddressOfLiteral); ok {
		typ = address.X.(*ast.CompositeLit).Type
	} else if call, ok := onLine(s, func(c *ast.CallExpr) bool { return isCallOf(c, "new") && len(c.Args) == 1 }); ok {
		typ = call.Args[0]
	} else if spec, ok := onLine(s, func(v *ast.ValueSpec) bool { return len(v.Values) == 0 }); ok {
		typ = spec.Type
	}
	if typ == nil {
		return ""
	}
	if _, isStruct := underlying[*types.Struct](s, typ); !isStruct {
		return ""
	}
	return text(typ)
}

// boxedResult returns a value that the line returns as an interface, and that is no pointer.
func (s *Spot) boxedResult() ast.Expr {
	results := s.Decl.Type.Results
	ret, ok := onLine(s, func(r *ast.ReturnStmt) bool { return len(r.Results) > 0 })
	if !ok || results == nil || len(results.List) == 0 {
		return nil
	}
	_, toInterface := underlying[*types.Interface](s, results.List[0].Type)
	_, isStruct := underlying[*types.Struct](s, ret.Results[0])
	if toInterface && (isStruct || s.isString(ret.Results[0])) {
		return ret.Results[0]
	}
	return nil
}

// OnGrowth is for a slice that the line appends to.
func OnGrowth(s *Spot) string {
	call, ok := onLine(s, func(c *ast.CallExpr) bool { return isCallOf(c, "append") && len(c.Args) > 0 })
	if !ok {
		return ""
	}
	slice := call.Args[0]
	hasRoom := len(all(s.Decl.Body, func(a *ast.AssignStmt) bool {
		if len(a.Lhs) != 1 || !same(a.Lhs[0], slice) {
			return false
		}
		made, isCall := a.Rhs[0].(*ast.CallExpr)
		_, isResliced := a.Rhs[0].(*ast.SliceExpr)
		return isResliced || isCall && (isCallOf(made, "make") && len(made.Args) == 3 || isCallOf(made, "Grow"))
	})) > 0
	switch slice.(type) {
	case *ast.Ident, *ast.SelectorExpr:
	default:
		return "" // it has no one place where it is made
	}
	if hasRoom {
		return ""
	}
	advice := fmt.Sprintf("give %s its likely capacity where it is made", text(slice))
	if loop := s.loop(); loop != nil && s.CountedLoop(loop) != nil && s.CountedLoop(loop).UsualTurns > 1 {
		advice += fmt.Sprintf(": %s nearly always ends within %d turns", s.theLoop(), s.CountedLoop(loop).UsualTurns)
	}
	return advice
}

// OnJoining is for a concatenation.
func OnJoining(s *Spot) string {
	sum, ok := onLine(s, func(b *ast.BinaryExpr) bool { return b.Op == token.ADD && s.isString(b) && !s.IsConst(b) })
	if !ok {
		return ""
	}
	return fmt.Sprintf("keep %s if its parts seldom change; if it is only written out, write its parts one by one", text(sum))
}

// OnConversion is for a copy between a string and a slice.
func OnConversion(s *Spot) string {
	conversion, ok := onLine(s, func(c *ast.CallExpr) bool {
		if len(c.Args) != 1 || !s.Package.Info.Types[c.Fun].IsType() {
			return false
		}
		_, toSlice := underlying[*types.Slice](s, c)
		_, fromSlice := underlying[*types.Slice](s, c.Args[0])
		return toSlice && s.isString(c.Args[0]) || fromSlice && s.isString(c)
	})
	if !ok {
		return ""
	}
	return fmt.Sprintf("%s copies all of %s: keep it in one form, or convert only the part that is needed", text(conversion), text(conversion.Args[0]))
}
