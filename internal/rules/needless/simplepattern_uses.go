package needless

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds the uses of regexps in a function. A test and a search of the same text are one use, whatever the pattern.

// regexpUse is the one call that some code needs of a regexp.
type regexpUse struct {
	regexpCall
	nodes []ast.Node // the calls that it has now
	// waste and remedy are set if those do more.
	waste, remedy string
	// place puts code for the call where it is needed.
	place func(r *engine.Rewriter, call engine.Code)
}

func regexpUses(f *query.Function) (uses []regexpUse) {
	var merged []ast.Node
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, ok := regexpCallAt(f, c)
		if !ok || slices.Contains(merged, c.Node()) {
			continue
		}
		use, ok := testThenSearch(f, call)
		if !ok {
			use = regexpUse{regexpCall: call, nodes: []ast.Node{c.Node()}, place: func(r *engine.Rewriter, code engine.Code) { r.Replace(c.Node(), code) }}
		}
		uses, merged = append(uses, use), append(merged, use.nodes...)
	}
	return uses
}

// isNilWithoutMatch reports whether the call gives a list that is nil if there is no match, and otherwise not empty.
func (call regexpCall) isNilWithoutMatch(f *query.Function) bool {
	if len(call.args) > 1 {
		if limit, ok := f.ConstInt(call.args[1]); !ok || limit == 0 {
			return false
		}
	}
	return strings.HasPrefix(call.method, "Find") && call.method != "Find" && call.method != "FindString"
}

// testThenSearch recognises a search that directly follows a test of the same text:
//
//	if re.MatchString(s) {              if !re.MatchString(s) {
//		m := re.FindStringSubmatch(s)       return
//	                                    }
//	                                    m := re.FindStringSubmatch(s)
func testThenSearch(f *query.Function, test regexpCall) (use regexpUse, ok bool) {
	condition, isNegated := test.UnparenEnclosing(), false
	if not, ok := condition.Parent().Node().(*ast.UnaryExpr); ok && not.Op == token.NOT {
		condition, isNegated = condition.Parent().UnparenEnclosing(), true
	}
	if !strings.HasPrefix(test.method, "Match") || condition.ParentEdgeKind() != edge.IfStmt_Cond {
		return use, false
	}
	at := condition.Parent()
	branch := at.Node().(*ast.IfStmt)
	next, ok := at.ChildAt(edge.IfStmt_Body, -1).FirstChild()
	if isNegated {
		next, ok = at.NextSibling()
		ok = ok && query.InList(at) && branch.Else == nil && f.EndsByLeaving(branch.Body.List) && !query.HasGoto(at)
	}
	if !ok || branch.Init != nil {
		return use, false
	}
	search, ok := firstSearchIn(f, next)
	if !ok || !f.IsNamePath(test.receiver) || !f.Same(test.receiver, search.receiver) {
		return use, false
	}
	if !f.IsNamePath(test.args[0]) || !f.Same(test.args[0], search.args[0]) {
		return use, false
	}

	use = regexpUse{regexpCall: search, nodes: []ast.Node{test.Node(), search.Node()}}
	use.waste = "the text is searched twice: by " + test.method + ", and then by " + search.method
	use.remedy = "call " + search.method + " once, and test its result for nil"
	use.place = func(r *engine.Rewriter, code engine.Code) {
		call := ""
		for _, part := range code {
			if n, ok := part.(ast.Node); ok {
				part = r.Text(n)
			}
			call += part.(string)
		}
		var name string
		if holder := movableHolder(r.Function, search, branch); holder != nil {
			name = holder.Name()
			r.DropHolder(holder)
		} else {
			name = r.Local("match", "found")
			r.Replace(search.Node(), name)
		}
		if isNegated {
			r.Before(branch, name+" := "+call)
			r.Replace(condition.Node(), name+" == nil")
		} else {
			r.Replace(condition.Node(), name+" := "+call+"; "+name+" != nil")
		}
	}
	return use, true
}

// firstSearchIn returns the search of a simple statement, if nothing in that can run before it.
func firstSearchIn(f *query.Function, stmt query.Cursor) (search regexpCall, ok bool) {
	code := stmt
	switch stmt.Node().(type) {
	case *ast.AssignStmt, *ast.ReturnStmt, *ast.ExprStmt:
	case *ast.RangeStmt:
		code = stmt.ChildAt(edge.RangeStmt_X, -1)
	default:
		return search, false
	}
	for c := range code.Preorder((*ast.CallExpr)(nil)) {
		if search, ok = regexpCallAt(f, c); ok && search.isNilWithoutMatch(f) {
			return search, query.BodyOf(c) == query.BodyOf(stmt) && !query.Has(code.Node(), func(n ast.Node) bool {
				return f.IsCallOrReceive(n) && n.End() <= c.Node().Pos()
			})
		}
	}
	return search, false
}

// movableHolder returns the variable that a search declares, if it can as well be declared in front of a branch.
func movableHolder(f *query.Function, search regexpCall, branch *ast.IfStmt) *query.Variable {
	holder := f.Holder(search.Cursor)
	if holder == nil {
		return nil
	}
	stmt, value, ok := query.Declaration(holder.Def)
	if !ok || value != search.Node() || !query.Inside(search.Node(), stmt.Node()) || slices.ContainsFunc(holder.Uses, query.IsWrite) {
		return nil
	}
	hidesAnother := query.Has(branch, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && id.Name == holder.Name() && f.Info.Uses[id] != nil && !query.DeclaredIn(f.Info.Uses[id], branch)
	})
	isBareReturn := func(n ast.Node) bool {
		ret, ok := n.(*ast.ReturnStmt)
		return ok && len(ret.Results) == 0
	}
	if hidesAnother || f.Lookup(holder.Name(), branch.Pos()) != nil && query.Has(branch, isBareReturn) {
		return nil
	}
	return holder
}
