package unused

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file answers a question about a list without building it: its length, its first element, or whether it holds a value.

// gathering is a local list that starts empty, and that statements append to one element at a time.
type gathering struct {
	*query.Function
	list        *query.Variable
	declaration ast.Node
	appends     []query.Cursor // statements
	readers     []query.Cursor // all its other uses
}

// replacement is new text for a part of the source.
type replacement struct {
	ast.Node
	text string
}

func gatheringOf(f *query.Function, v *query.Variable) *gathering {
	if v == nil || !query.Is[*types.Slice](v.Type().Underlying()) || f.Shared(v) || !startsEmpty(f, v) {
		return nil
	}
	stmt, _, alone := query.Declaration(v.Def)
	if !alone {
		return nil
	}
	g := &gathering{Function: f, list: v, declaration: stmt.Node()}
	for _, use := range v.Uses {
		switch {
		case !isGrowth(f, use):
			g.readers = append(g.readers, use)
		case use.ParentEdgeKind() == edge.AssignStmt_Lhs:
			call := f.SelfAppend(use.Parent().Node())
			if len(call.Args) != 2 || call.Ellipsis.IsValid() || !query.InList(use.Parent()) || v.ReadBy(call.Args[1]) {
				return nil
			}
			g.appends = append(g.appends, use.Parent())
		}
	}
	if !slices.ContainsFunc(g.appends, func(c query.Cursor) bool { return len(query.LoopsAround(c)) > 0 }) {
		return nil
	}
	return g
}

func (g *gathering) element(stmt query.Cursor) ast.Expr { return g.SelfAppend(stmt.Node()).Args[1] }

// counting returns the changes that make the variable a count, other than those to its readers.
func (g *gathering) counting() (changes []replacement, err error) {
	dropped := []ast.Node{g.declaration}
	changes = append(changes, replacement{g.declaration, g.list.Name() + " := 0"})
	for _, stmt := range g.appends {
		dropped, changes = append(dropped, g.element(stmt)), append(changes, replacement{stmt.Node(), g.list.Name() + "++"})
	}
	if err := g.CodeOf(dropped[0], dropped[1:]...).CanDrop(); err != nil {
		return nil, engine.Withhold("the elements have to be worked out, because %v", err)
	}
	unnamed, err := g.withoutUsesIn(dropped)
	return append(changes, unnamed...), err
}

// withoutUsesIn returns the changes that take away the variables of range loops which only some dropped code uses.
func (g *gathering) withoutUsesIn(dropped []ast.Node) (changes []replacement, err error) {
	isLeftUnused := func(e ast.Expr) bool {
		v := g.Variable(e)
		return v != nil && v.Var != g.list.Var && !slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
			return !query.IsWrite(use) && !slices.ContainsFunc(dropped, func(n ast.Node) bool { return query.Inside(use.Node(), n) })
		})
	}
	for c := range g.Cursor.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		v, ok := g.Info.Defs[id].(*types.Var)
		if ok && v.Kind() == types.LocalVar && id.Name != "_" && !query.Is[*ast.RangeStmt](c.Parent().Node()) && isLeftUnused(id) {
			return nil, engine.Withhold("%s is there only for the elements, and whet does not remove it", id.Name)
		}
	}
	for c := range g.Cursor.Preorder((*ast.RangeStmt)(nil)) {
		loop := c.Node().(*ast.RangeStmt)
		if loop.Tok != token.DEFINE {
			continue
		}
		noKey := types.ExprString(loop.Key) == "_" || isLeftUnused(loop.Key)
		switch noValue := loop.Value == nil || isLeftUnused(loop.Value); {
		case noValue && loop.Value != nil && g.mayFollowPointerToArray(loop.X):
			return nil, engine.Withhold("without its value, the loop on line %d would no longer panic on a nil pointer", g.File.Line(loop.Pos()))
		case noKey && noValue:
			changes = append(changes, replacement{&ast.BadExpr{From: loop.Key.Pos(), To: loop.Range}, ""})
		case noKey:
			changes = append(changes, replacement{loop.Key, "_"})
		case noValue && loop.Value != nil:
			changes = append(changes, replacement{&ast.BadExpr{From: loop.Key.End(), To: loop.Value.End()}, ""})
		}
	}
	return changes, nil
}

// mayFollowPointerToArray reports whether e is an array, other than a local one, or a pointer to one. A range loop
// that wants only the indexes does not evaluate such an expression.
func (g *gathering) mayFollowPointerToArray(e ast.Expr) bool {
	t := g.TypeOf(e).Underlying()
	return query.Is[*types.Pointer](t) || (query.Is[*types.Array](t) && g.Variable(e) == nil)
}

func findCountedLists(f *query.Function) (sites []*engine.Site) {
	for _, v := range f.DeclaredLocals() {
		g := gatheringOf(f, v)
		if g == nil || len(g.readers) == 0 || slices.ContainsFunc(g.readers, func(c query.Cursor) bool { return f.ArgumentOf(c, "len") == nil }) {
			continue
		}
		sites = append(sites, &engine.Site{
			Nodes: append(nodesOf(g.appends), g.declaration), Mechanism: engine.Anything, Allocates: true, Lifts: true, Yields: true,
			Message: v.Name() + " is built only for its length", Advice: "count the elements, and keep none",
			Facts: []string{fmt.Sprintf("No element of %s is ever read.", v.Name())},
			Rewrite: func(r *engine.Rewriter) error {
				changes, err := g.counting()
				if err != nil {
					return err
				}
				for _, c := range g.readers {
					changes = append(changes, replacement{c.Parent().Node(), v.Name()})
				}
				for _, change := range changes {
					r.Replace(change.Node, change.text)
				}
				return r.Done("count the elements of %s without keeping them", v.Name())
			},
		})
	}
	return sites
}

// longestCopy is the most lines of a helper that are worth having twice.
const longestCopy = 24

// listQuestion is a copy of a helper that answers what a caller asks of its list.
type listQuestion struct {
	suffix, doc, result string
	// param is the declaration of one more parameter, and argument is what the caller passes for it.
	param, argument string
	// empty is what it returns in place of a list.
	empty   string
	changes []replacement
	// asking is the caller's code that the call of the copy replaces.
	asking ast.Node
}

// AnswerWithoutList rewrites a call of a helper that gathers a list, of which the caller needs little. It calls
// a copy of the helper that counts, or that stops at the first element that will do.
func AnswerWithoutList(r *engine.Rewriter, c query.Cursor) error {
	call := callAt(c)
	helper := r.CalledBy(call)
	g := gatheringOf(helper, helper.Variable(helper.LastResult()))
	if g == nil || helper.File.Line(helper.Decl.End())-helper.File.Line(helper.Decl.Pos()) > longestCopy || helper.OwnSignature().Variadic() {
		return engine.Withhold("the fix needs a function that answers the question without the list, and %s is too involved to derive one from", helper.Decl.Name)
	}
	returns := query.Own[*ast.ReturnStmt](helper.Cursor)
	isOther := func(ret query.Cursor) bool {
		result := ret.Node().(*ast.ReturnStmt).Results[0]
		return !g.Same(result, helper.LastResult()) && !g.Info.Types[result].IsNil()
	}
	if slices.ContainsFunc(returns, isOther) || slices.ContainsFunc(g.readers, func(use query.Cursor) bool { return !slices.Contains(returns, use.Parent()) }) {
		return engine.Withhold("%s does more with its list than return it", helper.Decl.Name)
	}
	in := r.In(helper.Func)
	q, err := g.questionAt(r, in, c)
	if err != nil {
		return err
	}
	for _, ret := range returns {
		if result := ret.Node().(*ast.ReturnStmt).Results[0]; g.Info.Types[result].IsNil() || q.result != "int" {
			q.changes = append(q.changes, replacement{result, q.empty})
		}
	}
	name := in.UnusedName(query.LowerFirst(helper.Decl.Name.Name) + q.suffix)
	code, err := g.copyFor(q, name)
	if err != nil {
		return err
	}
	in.Splice(helper.Decl.End(), helper.Decl.End(), fmt.Sprintf("\n\n// %s %s %s returns, without building the list.\n%s", name, q.doc, helper.Decl.Name, code))
	r.Replace(query.CalledName(call), name)
	if q.argument != "" {
		r.AddArgument(call, q.argument)
	}
	r.Replace(q.asking, call)
	return r.Done("answer without the list that %s builds", helper.Decl.Name.Name)
}

func (g *gathering) questionAt(r, in *engine.Rewriter, c query.Cursor) (q listQuestion, err error) {
	read := r.ReadingOf(c)
	q.asking = c.Node()
	switch search := r.ArgumentOf(c, "slices.Contains"); {
	case read.Exact && read.All(func(use query.Cursor) bool {
		other, _ := query.ComparedWith(use)
		return other == nil && needsOnlyFirst(r.Function, use)
	}):
		q.suffix, q.doc, q.result, q.empty = "First", "returns at most the first element of what", g.Text(g.Decl.Type.Results), "nil"
		for _, stmt := range g.appends {
			q.changes = append(q.changes, replacement{stmt.Node(), "return " + q.result + "{" + g.Text(g.element(stmt)) + "}"})
		}
	case r.ArgumentOf(c, "len") != nil:
		q.suffix, q.doc, q.result, q.empty, q.asking = "Count", "returns the length of what", "int", "0", c.Parent().Node()
		q.changes, err = g.counting()
		return q, err
	case search != nil && c.ParentEdgeIndex() == 0 && (r.IsConst(search.Args[1]) || r.Variable(search.Args[1]) != nil):
		element := g.list.Type().Underlying().(*types.Slice).Elem()
		if !query.Is[*types.Basic](element.Underlying()) {
			return q, engine.Withhold("comparing its elements could panic")
		}
		wanted := in.Local("wanted")
		q.suffix, q.doc, q.result, q.empty, q.asking = "Include", "reports whether "+wanted+" is in what", "bool", "false", search
		q.param, q.argument = wanted+" "+in.SpellType(element, g.Decl.Pos()), r.Text(search.Args[1])
		for _, stmt := range g.appends {
			test := in.Source(in.Fill("element == wanted", stmt.Node().Pos(), engine.Operands{"element": g.element(stmt), "wanted": wanted}))
			q.changes = append(q.changes, replacement{stmt.Node(), "if " + test + " {\nreturn true\n}"})
		}
	default:
		return q, engine.Withhold("the list is kept in a variable, or searched by a function")
	}
	return q, g.endEarly(&q)
}

// endEarly checks that the rest of the helper need not run once it has the answer, and removes the list.
func (g *gathering) endEarly(q *listQuestion) error {
	code := g.CodeOf(g.Decl.Body)
	for _, stmt := range g.appends {
		code = code.ExceptCalls(g.SelfAppend(stmt.Node()))
		if _, isFollowed := stmt.NextSibling(); isFollowed && q.argument == "" {
			return engine.Withhold("more code follows line %d, which a return would leave unreachable", g.File.Line(stmt.Node().Pos()))
		}
	}
	for _, ret := range query.Own[*ast.ReturnStmt](g.Cursor) {
		// Such a return would take back the elements that were found before it.
		isLate := ret.Node().Pos() > g.appends[0].Node().Pos() || len(query.LoopsAround(ret)) > 0
		if isLate && g.Info.Types[ret.Node().(*ast.ReturnStmt).Results[0]].IsNil() {
			return engine.Withhold("line %d can still return no list at all", g.File.Line(ret.Node().Pos()))
		}
	}
	if err := cmp.Or(code.CanDropAfter(nodesOf(g.appends)...), g.CodeOf(g.declaration).CanDrop()); err != nil || query.HasGoto(g.appends[0]) {
		return engine.Withhold("%s has to run to its end, because %v", g.Decl.Name, cmp.Or(err, errors.New("it has a goto")))
	}
	line := &ast.BadExpr{From: g.declaration.Pos(), To: g.declaration.End() + 1}
	unnamed, err := g.withoutUsesIn([]ast.Node{g.declaration})
	q.changes = append(append(q.changes, unnamed...), replacement{line, ""})
	return err
}

// copyFor returns the helper's text, changed so that it answers a question.
func (g *gathering) copyFor(q listQuestion, name string) (string, error) {
	changes := append(q.changes, replacement{g.Decl.Name, name}, replacement{g.Decl.Type.Results, q.result})
	if params := g.Decl.Type.Params; q.param != "" && len(params.List) == 0 {
		changes = append(changes, replacement{params, "(" + q.param + ")"})
	} else if q.param != "" {
		end := params.List[len(params.List)-1].End()
		changes = append(changes, replacement{&ast.BadExpr{From: end, To: end}, ", " + q.param})
	}
	var edits []edit.Edit
	for _, change := range changes {
		edits = append(edits, edit.Edit{Start: int(change.Pos() - g.Decl.Pos()), End: int(change.End() - g.Decl.Pos()), New: change.text})
	}
	code, err := edit.Apply([]byte(g.Text(g.Decl)), edits)
	return string(code), err
}
