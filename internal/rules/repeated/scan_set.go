package repeated

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// plainSearch reports whether a loop's whole test is == on each element of a slice, or on the field of it that path selects.
func plainSearch(f *query.Function, s *listSearch) (path string, ok bool) {
	loop, isRange := s.at.Node().(*ast.RangeStmt)
	cond, isBinary := ast.Unparen(s.test.Cond).(*ast.BinaryExpr)
	if !isBinary || cond.Op != token.EQL || len(query.LoopBlock(s.at.Node()).List) != 1 ||
		(isRange && loop.Tok != token.DEFINE) ||
		!query.Is[*types.Slice](f.TypeOf(s.list).Underlying()) || !types.Identical(f.TypeOf(s.element), f.TypeOf(s.key)) {
		return "", false
	}
	e := ast.Unparen(s.element)
	for query.Is[*ast.SelectorExpr](e) {
		sel := e.(*ast.SelectorExpr)
		if selection := f.Info.Selections[sel]; selection == nil || selection.Indirect() {
			return "", false // a nil element behind the match was never reached
		}
		e, path = sel.X, "."+sel.Sel.Name+path
	}
	indexed, isIndexed := e.(*ast.IndexExpr)
	switch {
	case !isIndexed:
		return path, isRange && loop.Value != nil && f.Same(e, loop.Value)
	case !f.Same(indexed.X, s.list):
		return "", false
	case isRange:
		return path, loop.Key != nil && f.Same(indexed.Index, loop.Key)
	}
	return path, f.Root(indexed.Index) == f.Trips(s.at.Node()).Index.Var
}

// searchInSet asks a map in place of the list, within the outermost of the loops that allows it.
func searchInSet(r *engine.Rewriter, s *listSearch, loops []query.Cursor) error {
	path, keyType, err := setKey(r, s)
	if err != nil {
		return err
	}
	var front ast.Node
	var appends []query.Cursor
	for _, loop := range slices.Backward(loops) {
		if appends, err = onlyAppendsIn(r.Function, loop, s); err == nil {
			if front, err = engine.FrontOf(loop); err == nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	list := r.Text(s.list)
	if !r.MeansSameAt(s.list, front.Pos()) || !r.NamesTypeAt(keyType, front.Pos()) {
		return engine.Withhold("%s or the type of its keys cannot be named in front of the loop", list)
	}
	noun := query.UpperFirst(list[strings.LastIndex(list, ".")+1:])
	if len(noun) < 3 {
		noun = "Set"
	}
	set, kind := r.Local("in"+noun), fmt.Sprintf("map[%s]%s", r.TypeLabel(keyType), r.Builtin("bool", front.Pos()))
	yes, length := r.Builtin("true", s.at.Node().Pos()), r.Builtin("len", s.at.Node().Pos())+"("+list+")"
	if r.Variable(s.list) != nil && !slices.ContainsFunc(appends, func(c query.Cursor) bool {
		return appendedName(r.Function, c) == ""
	}) {
		if v := r.Variable(s.list); emptyUntil(r.Function, v, front) {
			r.Before(front, fmt.Sprintf("%s := %s{}", set, kind))
		} else {
			r.Before(front, fmt.Sprintf("%s := %s(%s, %s)\nfor _, %s := range %s {\n%[1]s[%[5]s%[7]s] = %[8]s\n}",
				set, r.Builtin("make", front.Pos()), kind, length, r.Local("item", "element"), list, path, yes))
		}
		for _, c := range appends {
			r.After(c.Node(), fmt.Sprintf("%s[%s%s] = %s", set, appendedName(r.Function, c), path, r.Builtin("true", c.Node().Pos())))
		}
	} else {
		// The map catches up where the search was, so a nil pointer on the way to the list panics there and only there.
		stmt, ok := evaluatedFirstIn(s.at)
		if !ok {
			return engine.Withhold("the search is not the first thing that its statement does")
		}
		count := r.Local("indexed", "indexed"+noun)
		r.Before(front, fmt.Sprintf("%s, %s := %s{}, 0", set, count, kind))
		r.Before(stmt.Node(), fmt.Sprintf("for ; %s < %s; %[1]s++ {\n%[3]s[%[4]s[%[1]s]%[5]s] = %[6]s\n}", count, length, set, list, path, yes))
	}
	if s.test == nil {
		r.TakeOutOfCall(s.at, s.key)
		r.Replace(s.at.Node(), set+"[", s.key, "]")
	} else if err := replaceSearchLoop(r, s, set, length); err != nil {
		return err
	}
	r.Warn("a map of %s takes memory, and is slower than a search when the list or the loop is very short", list)
	return r.Done("look keys up in a map, and not in %s", list)
}

// setKey returns the field of an element that is the key, and its type, if a map compares as the search does.
func setKey(r *engine.Rewriter, s *listSearch) (path string, t types.Type, err error) {
	slice, ok := r.TypeOf(s.list).Underlying().(*types.Slice)
	if !ok || r.Root(s.list) == nil || query.Is[*ast.StarExpr](s.list) {
		return "", nil, engine.Withhold("the list is not a slice in a variable or a field")
	}
	t = r.TypeOf(s.key)
	if s.test == nil && (!s.member || !types.Identical(t, slice.Elem())) {
		return "", nil, engine.Withhold("the call does more than ask whether an element equals the key")
	}
	if s.test != nil {
		path, ok = plainSearch(r.Function, s)
		if !ok {
			return "", nil, engine.Withhold("the test is not a plain == on an element or its field")
		}
	}
	if !query.HasInfo(t, types.IsString|types.IsInteger) && !query.Is[*types.Pointer](t.Underlying()) {
		return "", nil, engine.Withhold("the keys are not strings, integers or pointers, and a map may not compare them as == does")
	}
	if r.HasCallOrReceive(s.key) {
		return "", nil, engine.Withhold("the key comes from a call")
	}
	return path, t, nil
}

// appendedName returns the variable that is all that a statement of a block appends, or "".
func appendedName(f *query.Function, stmt query.Cursor) string {
	left, _, _ := query.Single(stmt.Node())
	call := f.AppendOnto(stmt.Node(), left)
	if !query.InList(stmt) || len(call.Args) != 2 || call.Ellipsis.IsValid() || f.Variable(call.Args[1]) == nil {
		return ""
	}
	return f.Text(call.Args[1])
}

// emptyUntil reports whether v starts with no elements, and is first used in the loop.
func emptyUntil(f *query.Function, v *query.Variable, loop ast.Node) bool {
	if len(v.UsesBetween(v.Pos(), loop.Pos())) > 0 || f.Shared(v) || query.BodyOf(v.Def) != query.BodyOf(f.CursorOf(loop)) ||
		len(query.LoopsAround(v.Def)) != len(query.LoopsAround(f.CursorOf(loop))) {
		return false
	}
	_, value, _ := query.Declaration(v.Def)
	if made := f.CallTo(value, "make"); made != nil && len(made.Args) > 1 {
		n, ok := f.PortableInt(made.Args[1])
		return ok && n == 0
	}
	literal, ok := value.(*ast.CompositeLit)
	return v.StartsZero() || (ok && len(literal.Elts) == 0)
}

// onlyAppendsIn returns the statements of a loop that append to the searched list, if nothing else in it can change the list.
func onlyAppendsIn(f *query.Function, loop query.Cursor, s *listSearch) (appends []query.Cursor, err error) {
	var statements, items []ast.Node
	for _, c := range query.Own[*ast.AssignStmt](loop) {
		if call := f.AppendOnto(c.Node(), s.list); call != nil {
			appends, statements = append(appends, c), append(statements, c.Node())
			for _, item := range call.Args[1:] {
				items = append(items, item)
			}
		}
	}
	for _, code := range []effects.Code{f.CodeOf(loop.Node()).Except(statements...), f.Analysis(s.list).In(items...)} {
		if err := f.KeepsContainer(code, s.list); err != nil {
			return nil, engine.Withhold("a map would not follow a change to %s, and %v", f.Text(s.list), err)
		}
	}
	return appends, nil
}

// evaluatedFirstIn returns the statement of a block that is c, or that starts by evaluating c.
func evaluatedFirstIn(c query.Cursor) (query.Cursor, bool) {
	for !query.InList(c) {
		switch c.ParentEdgeKind() {
		case edge.ParenExpr_X, edge.UnaryExpr_X, edge.BinaryExpr_X:
		case edge.IfStmt_Cond:
			if c.Parent().Node().(*ast.IfStmt).Init != nil {
				return c, false
			}
		case edge.AssignStmt_Rhs:
			if left, _, _ := query.Single(c.Parent().Node()); !query.Is[*ast.Ident](left) {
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
func replaceSearchLoop(r *engine.Rewriter, s *listSearch, set, length string) error {
	loop, body := s.at.Node(), s.test.Body
	last := body.List[len(body.List)-1]
	left, value, op := query.Single(last)
	setsFlag := len(body.List) == 1 && op == token.ASSIGN && r.Variable(left) != nil && r.IsConst(value)
	if !query.InList(s.at) || (!s.stops && !setsFlag) {
		return engine.Withhold("the loop acts on every match, and a map keeps only one")
	}
	if r.ReadsVar(body, func(v *types.Var) bool { return query.DeclaredIn(v, loop) && !query.DeclaredIn(v, body) }) {
		return engine.Withhold("the element that is found is used, or its position: the map has to hold that")
	}
	for _, branch := range query.Own[*ast.BranchStmt](s.at) {
		if r.Target(branch) != loop {
			continue
		}
		if branch.Node() != last || !s.stops {
			return engine.Withhold("the search goes on or ends in the middle of a match")
		}
		r.Remove(last, last)
	}
	guard := ""
	if r.MayPanic(s.key) {
		guard = length + " > 0 && " // an empty list never evaluated the key
	}
	r.Splice(loop.Pos(), body.Lbrace, fmt.Sprintf("if %s%s[%s] ", guard, set, r.Text(s.key)))
	r.Splice(body.End(), loop.End(), "")
	return nil
}
