package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
)

// plainSearch reports whether a loop's whole test is == on each element of a slice, or on the field of it that path selects.
func (f *function) plainSearch(s *listSearch) (path string, ok bool) {
	loop, isRange := s.at.Node().(*ast.RangeStmt)
	cond, isBinary := ast.Unparen(s.test.Cond).(*ast.BinaryExpr)
	if !isBinary || cond.Op != token.EQL || len(loopBlock(s.at.Node()).List) != 1 || (isRange && loop.Tok != token.DEFINE) ||
		!is[*types.Slice](f.typeOf(s.list).Underlying()) || !types.Identical(f.typeOf(s.element), f.typeOf(s.key)) {
		return "", false
	}
	e := ast.Unparen(s.element)
	for is[*ast.SelectorExpr](e) {
		sel := e.(*ast.SelectorExpr)
		if selection := f.info.Selections[sel]; selection == nil || selection.Indirect() {
			return "", false // a nil element behind the match was never reached
		}
		e, path = sel.X, "."+sel.Sel.Name+path
	}
	indexed, isIndexed := e.(*ast.IndexExpr)
	switch {
	case !isIndexed:
		return path, isRange && loop.Value != nil && f.same(e, loop.Value)
	case !f.same(indexed.X, s.list):
		return "", false
	case isRange:
		return path, loop.Key != nil && f.same(indexed.Index, loop.Key)
	}
	return path, f.root(indexed.Index) == f.trips(s.at.Node()).index.Var
}

// searchInSet asks a map in place of the list, within the outermost of the loops that allows it.
func (r *rewriter) searchInSet(s *listSearch, loops []cursor) error {
	path, keyType, err := r.setKey(s)
	if err != nil {
		return err
	}
	var front ast.Node
	var appends []cursor
	for _, loop := range slices.Backward(loops) {
		if appends, err = r.onlyAppendsIn(loop, s); err == nil {
			if front, err = frontOf(loop); err == nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	list := r.text(s.list)
	if !r.meansSameAt(s.list, front.Pos()) || !r.namesTypeAt(keyType, front.Pos()) {
		return withhold("%s or the type of its keys cannot be named in front of the loop", list)
	}
	noun := upperFirst(list[strings.LastIndex(list, ".")+1:])
	if len(noun) < 3 {
		noun = "Set"
	}
	set, kind := r.local("in"+noun), fmt.Sprintf("map[%s]%s", r.typeLabel(keyType), r.builtin("bool", front.Pos()))
	yes, length := r.builtin("true", s.at.Node().Pos()), r.builtin("len", s.at.Node().Pos())+"("+list+")"
	if r.variable(s.list) != nil && !slices.ContainsFunc(appends, func(c cursor) bool { return r.appendedName(c) == "" }) {
		if v := r.variable(s.list); r.emptyUntil(v, front) {
			r.before(front, fmt.Sprintf("%s := %s{}", set, kind))
		} else {
			r.before(front, fmt.Sprintf("%s := %s(%s, %s)\nfor _, %s := range %s {\n%[1]s[%[5]s%[7]s] = %[8]s\n}",
				set, r.builtin("make", front.Pos()), kind, length, r.local("item", "element"), list, path, yes))
		}
		for _, c := range appends {
			r.after(c.Node(), fmt.Sprintf("%s[%s%s] = %s", set, r.appendedName(c), path, r.builtin("true", c.Node().Pos())))
		}
	} else {
		// The map catches up where the search was, so a nil pointer on the way to the list panics there and only there.
		stmt, ok := evaluatedFirstIn(s.at)
		if !ok {
			return withhold("the search is not the first thing that its statement does")
		}
		count := r.local("indexed", "indexed"+noun)
		r.before(front, fmt.Sprintf("%s, %s := %s{}, 0", set, count, kind))
		r.before(stmt.Node(), fmt.Sprintf("for ; %s < %s; %[1]s++ {\n%[3]s[%[4]s[%[1]s]%[5]s] = %[6]s\n}", count, length, set, list, path, yes))
	}
	if s.test == nil {
		r.replace(s.at.Node(), set+"[", s.key, "]")
	} else if err := r.replaceSearchLoop(s, set, length); err != nil {
		return err
	}
	r.warn("a map of %s takes memory, and is slower than a search when the list or the loop is very short", list)
	return r.done("look keys up in a map, and not in %s", list)
}

// setKey returns the field of an element that is the key, and its type, if a map compares as the search does.
func (r *rewriter) setKey(s *listSearch) (path string, t types.Type, err error) {
	slice, ok := r.typeOf(s.list).Underlying().(*types.Slice)
	if !ok || r.root(s.list) == nil || is[*ast.StarExpr](s.list) {
		return "", nil, withhold("the list is not a slice in a variable or a field")
	}
	t = r.typeOf(s.key)
	if s.test == nil && (!s.member || !types.Identical(t, slice.Elem())) {
		return "", nil, withhold("the call does more than ask whether an element equals the key")
	}
	if s.test != nil {
		if path, ok = r.plainSearch(s); !ok {
			return "", nil, withhold("the test is not a plain == on an element or its field")
		}
	}
	if !hasInfo(t, types.IsString|types.IsInteger) && !is[*types.Pointer](t.Underlying()) {
		return "", nil, withhold("the keys are not strings, integers or pointers, and a map may not compare them as == does")
	}
	if r.hasCallOrReceive(s.key) {
		return "", nil, withhold("the key comes from a call")
	}
	return path, t, nil
}

// namesTypeAt reports whether typeLabel's text means t at pos.
func (f *function) namesTypeAt(t types.Type, pos token.Pos) bool {
	switch t := t.(type) {
	case *types.Pointer:
		return f.namesTypeAt(t.Elem(), pos)
	case *types.Basic:
		return f.lookup(t.Name(), pos) == types.Universe.Lookup(t.Name())
	case *types.Named:
		return t.TypeArgs().Len() == 0 && t.Obj().Pkg() == f.Package.Types && f.lookup(t.Obj().Name(), pos) == t.Obj()
	}
	return false
}

// appendOnto returns the call, if n is list = append(list, ...).
func (f *function) appendOnto(n ast.Node, list ast.Expr) *ast.CallExpr {
	left, right, op := single(n)
	if call := f.callTo(right, "append"); op == token.ASSIGN && call != nil && f.same(left, list) && f.same(call.Args[0], list) {
		return call
	}
	return nil
}

// appendedName returns the variable that is all that a statement of a block appends, or "".
func (f *function) appendedName(stmt cursor) string {
	left, _, _ := single(stmt.Node())
	call := f.appendOnto(stmt.Node(), left)
	if !inList(stmt) || len(call.Args) != 2 || call.Ellipsis.IsValid() || f.variable(call.Args[1]) == nil {
		return ""
	}
	return f.text(call.Args[1])
}

// emptyUntil reports whether v starts with no elements, and is first used in the loop.
func (f *function) emptyUntil(v *variable, loop ast.Node) bool {
	if len(v.usesBetween(v.Pos(), loop.Pos())) > 0 || f.shared(v) || bodyOf(v.def) != bodyOf(f.cursorOf(loop)) ||
		len(loopsAround(v.def)) != len(loopsAround(f.cursorOf(loop))) {
		return false
	}
	_, value, _ := declaration(v.def)
	if made := f.callTo(value, "make"); made != nil && len(made.Args) > 1 {
		n, ok := f.constInt(made.Args[1])
		return ok && n == 0
	}
	literal, ok := value.(*ast.CompositeLit)
	return v.startsZero() || (ok && len(literal.Elts) == 0)
}

// onlyAppendsIn returns the statements of a loop that append to the searched list, if nothing else in it can change the list.
func (f *function) onlyAppendsIn(loop cursor, s *listSearch) (appends []cursor, err error) {
	var statements, items []ast.Node
	for _, c := range own[*ast.AssignStmt](loop) {
		if call := f.appendOnto(c.Node(), s.list); call != nil {
			appends, statements = append(appends, c), append(statements, c.Node())
			for _, item := range call.Args[1:] {
				items = append(items, item)
			}
		}
	}
	for _, code := range []effects.Code{f.codeOf(loop.Node()).Except(statements...), f.analysis(s.list).In(items...)} {
		if err := f.keepsContainer(code, s.list); err != nil {
			return nil, withhold("a map would not follow a change to %s, and %v", f.text(s.list), err)
		}
	}
	return appends, nil
}

// evaluatedFirstIn returns the statement of a block that is c, or that starts by evaluating c.
func evaluatedFirstIn(c cursor) (cursor, bool) {
	for !inList(c) {
		switch c.ParentEdgeKind() {
		case edge.ParenExpr_X, edge.UnaryExpr_X, edge.BinaryExpr_X:
		case edge.IfStmt_Cond:
			if c.Parent().Node().(*ast.IfStmt).Init != nil {
				return c, false
			}
		case edge.AssignStmt_Rhs:
			if left, _, _ := single(c.Parent().Node()); !is[*ast.Ident](left) {
				return c, false
			}
		default:
			return c, false
		}
		c = c.Parent()
	}
	return c, true
}

// replaceSearchLoop leaves of the loop only what it does on a match.
func (r *rewriter) replaceSearchLoop(s *listSearch, set, length string) error {
	loop, body := s.at.Node(), s.test.Body
	last := body.List[len(body.List)-1]
	left, value, op := single(last)
	setsFlag := len(body.List) == 1 && op == token.ASSIGN && r.variable(left) != nil && r.isConst(value)
	if !inList(s.at) || (!s.stops && !setsFlag) {
		return withhold("the loop acts on every match, and a map keeps only one")
	}
	if r.readsVar(body, func(v *types.Var) bool { return declaredIn(v, loop) && !declaredIn(v, body) }) {
		return withhold("the element that is found is used, or its position: the map has to hold that")
	}
	for _, branch := range own[*ast.BranchStmt](s.at) {
		if r.target(branch) != loop {
			continue
		}
		if branch.Node() != last || !s.stops {
			return withhold("the search goes on or ends in the middle of a match")
		}
		r.remove(last, last)
	}
	guard := ""
	if r.mayPanic(s.key) {
		guard = length + " > 0 && " // an empty list never evaluated the key
	}
	r.splice(loop.Pos(), body.Lbrace, fmt.Sprintf("if %s%s[%s] ", guard, set, r.text(s.key)))
	r.splice(body.End(), loop.End(), "")
	return nil
}
