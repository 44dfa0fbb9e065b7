package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var SlowSort = &engine.Rule{
	Name:    "slow-sort",
	Message: "a sort goes through reflection or an interface, or does more than is needed",
	Advice:  "in place of {call}, use slices.Sort or slices.SortFunc",
	Manual: engine.Manual{
		Mechanism: "sort.Slice swaps through reflection and calls a closure for each comparison, and sort.Sort calls through an " +
			"interface for both. slices.Sort is compiled for the type, with the comparison inline. A sort after every append, " +
			"or one that is only there to find the least element, costs far more than either.",
		Gain:          "2.3 times faster on 1,000 integers",
		Before:        "sort.Slice(ids, func(i, j int) bool { return ids[i] < ids[j] })",
		After:         "slices.Sort(ids)",
		RewrittenWhen: "integers or strings are sorted upwards by their own value, or a stable sort is on one integer or string field.",
		WithheldWhen: []string{
			"the sort is not stable and equal keys can be told apart: their order could change",
			"the keys are floats, whose NaNs would be placed differently, or the comparison is more than one < or >",
			"the module's Go version is before 1.21",
			"the sort is repeated, or only one element is used: the code needs another shape",
		},
	},
	Find:       findSorts,
	LeastShare: leastSort,
}

const leastSort = 0.05

var (
	indirectSorts = []string{"sort.Slice", "sort.SliceStable", "sort.Sort", "sort.Stable"}
	allSorts      = slices.Concat(indirectSorts, strings.Fields("sort.Strings sort.Ints sort.Float64s slices.Sort slices.SortFunc slices.SortStableFunc"))
)

func findSorts(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(allSorts...) {
		call := c.Node().(*ast.CallExpr)
		name, list := f.Callee(call), call.Args[0]
		if operand := f.Conversion(list); operand != nil {
			list = operand
		}
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Calling("sort.", "slices.Sort"), Confirm: engine.CpuAtLeast(leastSort)}
		if _, _, key := sortKey(f, list, call.Args[len(call.Args)-1]); key != nil {
			s.Mechanism = engine.Either(s.Mechanism, engine.OwnCode) // such a closure is all call and no work
		}
		switch label := query.ShortExpr(list); {
		case sortedAfterEachAppend(f, c, list):
			s.Message = label + " is sorted again after every append"
			s.Advice = fmt.Sprintf("sort %s once, after the loop; if the loop needs it in order, insert with slices.BinarySearch, or use a heap", label)
			s.Rewrite = engine.Refuse("the loop may rely on the order")
		case onlyFirstIsUsed(f, call, list):
			s.Message = label + " is sorted only to take its first element"
			s.Advice = fmt.Sprintf("find the least of %s in one pass, with slices.Min or slices.MinFunc", label)
			s.Rewrite = engine.Refuse("other code may see the order, and ties may fall differently")
		case strings.HasPrefix(name, "sort.Slice"):
			s.Message = fmt.Sprintf("%s swaps the elements of %s through reflection", name, label)
			s.Advice = fmt.Sprintf("sort %s with slices.Sort%sFunc, or with slices.Sort if the elements are the keys", label, strings.TrimPrefix(name, "sort.Slice"))
			s.Rewrite = func(r *engine.Rewriter) error { return sortByType(r, c) }
		case slices.Contains(indirectSorts, name) && query.Is[*types.Slice](f.TypeOf(list).Underlying()):
			s.Message = fmt.Sprintf("%s compares and swaps the elements of %s through an interface", name, label)
			s.Advice = fmt.Sprintf("sort %s with slices.SortFunc or slices.SortStableFunc", label)
			s.Rewrite = engine.Refuse("its Less and Swap methods may do more than compare and swap")
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

// sortedAfterEachAppend reports whether all that a loop does to a list is to append single elements, and sort it.
func sortedAfterEachAppend(f *query.Function, c query.Cursor, list ast.Expr) bool {
	loops := f.LoopsOverSame(c, list)
	if len(loops) == 0 || f.EndsLoop(c, loops[0]) {
		return false
	}
	appends := 0
	for _, target := range f.AssignedIn(loops[0].Node()) {
		if !f.Same(target, list) {
			continue
		}
		stmt := f.CursorOf(target).Parent()
		if call := f.AppendOnto(stmt.Node(), list); call == nil || call.Ellipsis.IsValid() ||
			query.LoopsAround(stmt)[0] != loops[0] {
			return false
		}
		appends++
	}
	return appends > 0
}

// onlyFirstIsUsed reports whether a list that the function made is only measured, and read at 0, once it is sorted.
func onlyFirstIsUsed(f *query.Function, sorting *ast.CallExpr, list ast.Expr) bool {
	v := f.Variable(list)
	if v == nil || v.Kind() != types.LocalVar || len(query.LoopsAround(f.CursorOf(sorting))) != len(query.LoopsAround(v.Def)) {
		return false
	}
	if _, value, _ := query.Declaration(v.Def); !v.StartsZero() &&
		f.CallTo(value, "make", "slices.Clone", "slices.Collect") == nil {
		return false
	}
	first := false
	for _, use := range v.UsesBetween(sorting.End(), f.Decl.End()) {
		if use.ParentEdgeKind() == edge.IndexExpr_X && types.ExprString(use.Parent().Node().(*ast.IndexExpr).Index) == "0" {
			first = true
		} else if f.CallTo(use.Parent().Node(), "len") == nil {
			return false
		}
	}
	return first
}

func sortByType(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	if !r.Allows("go1.21") {
		return engine.Withhold("package slices needs Go 1.21, and the module allows older versions")
	}
	if c.ParentEdgeKind() != edge.ExprStmt_X || len(call.Args) != 2 {
		return engine.Withhold("the sort is not a statement of its own")
	}
	list := call.Args[0]
	slice, isSlice := r.TypeOf(list).Underlying().(*types.Slice)
	path, descends, key := sortKey(r.Function, list, call.Args[1])
	if !isSlice || key == nil || !query.HasInfo(key, types.IsInteger|types.IsString) {
		return engine.Withhold("the comparison is not one < or > on integers or strings")
	}
	if path == "" && !descends {
		r.Replace(call, r.Pkg("slices", call.Pos())+"Sort(", list, ")")
		return r.Done("sort %s with slices.Sort", query.ShortExpr(list))
	}
	if r.Callee(call) != "sort.SliceStable" {
		return engine.Withhold("the sort is not stable, and another one need not leave equal keys in the same order")
	}
	if !r.NamesTypeAt(slice.Elem(), call.Pos()) {
		return engine.Withhold("the type of the elements has no plain name here")
	}
	pair := fmt.Sprintf("a%s, b%[1]s", path)
	if descends {
		pair = fmt.Sprintf("b%s, a%[1]s", path)
	}
	r.Replace(call, r.Pkg("slices", call.Pos())+"SortStableFunc(", list,
		fmt.Sprintf(", func(a, b %s) %s { return %sCompare(%s) })", r.TypeLabel(slice.Elem()), r.Builtin("int", call.Pos()), r.Pkg("cmp", call.Pos()), pair))
	return r.Done("sort %s with slices.SortStableFunc", query.ShortExpr(list))
}

// sortKey reads func(i, j int) bool { return list[i].path < list[j].path }. The key's type is nil for anything else.
func sortKey(f *query.Function, list, less ast.Expr) (path string, descends bool, key types.Type) {
	closure, ok := less.(*ast.FuncLit)
	if !ok || len(closure.Body.List) != 1 {
		return "", false, nil
	}
	ret, ok := closure.Body.List[0].(*ast.ReturnStmt)
	if !ok || len(ret.Results) != 1 {
		return "", false, nil
	}
	test, ok := ret.Results[0].(*ast.BinaryExpr)
	if !ok || (test.Op != token.LSS && test.Op != token.GTR) {
		return "", false, nil
	}
	params := slices.Collect(f.TypeOf(closure).(*types.Signature).Params().Variables())
	side := func(e ast.Expr) (path string, param int) {
		for query.Is[*ast.SelectorExpr](e) {
			e, path = e.(*ast.SelectorExpr).X, "."+e.(*ast.SelectorExpr).Sel.Name+path
		}
		if indexed, ok := e.(*ast.IndexExpr); ok && f.Same(indexed.X, list) && query.Is[*ast.Ident](indexed.Index) {
			return path, slices.Index(params, f.Root(indexed.Index))
		}
		return "", -1
	}
	path, left := side(test.X)
	if other, right := side(test.Y); other != path || left < 0 || right < 0 || left == right {
		return "", false, nil
	}
	return path, (left == 0) == (test.Op == token.GTR), f.TypeOf(test.X)
}
