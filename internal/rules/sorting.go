package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

var slowSort = &Rule{
	Name:    "slow-sort",
	Message: "a sort goes through reflection or an interface, or does more than is needed",
	Advice:  "use slices.Sort or slices.SortFunc",
	Manual: Manual{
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
	find: findSorts,
}

const leastSort = 0.05

var (
	indirectSorts = []string{"sort.Slice", "sort.SliceStable", "sort.Sort", "sort.Stable"}
	allSorts      = slices.Concat(indirectSorts, strings.Fields("sort.Strings sort.Ints sort.Float64s slices.Sort slices.SortFunc slices.SortStableFunc"))
)

func findSorts(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(allSorts...) {
		call := c.Node().(*ast.CallExpr)
		name, list := f.callee(call), call.Args[0]
		if operand := f.conversion(list); operand != nil {
			list = operand
		}
		s := &site{nodes: []ast.Node{call}, mechanism: calling("sort.", "slices.Sort"), confirm: cpuAtLeast(leastSort)}
		if _, _, key := f.sortKey(list, call.Args[len(call.Args)-1]); key != nil {
			s.mechanism = either(s.mechanism, ownCode) // such a closure is all call and no work
		}
		switch label := shortExpr(list); {
		case f.sortedAfterEachAppend(c, list):
			s.message = label + " is sorted again after every append"
			s.advice = fmt.Sprintf("sort %s once, after the loop; if the loop needs it in order, insert with slices.BinarySearch, or use a heap", label)
			s.rewrite = refuse("the loop may rely on the order")
		case f.onlyFirstIsUsed(call, list):
			s.message = label + " is sorted only to take its first element"
			s.advice = fmt.Sprintf("find the least of %s in one pass, with slices.Min or slices.MinFunc", label)
			s.rewrite = refuse("other code may see the order, and ties may fall differently")
		case strings.HasPrefix(name, "sort.Slice"):
			s.message = fmt.Sprintf("%s swaps the elements of %s through reflection", name, label)
			s.advice = fmt.Sprintf("sort %s with slices.Sort%sFunc, or with slices.Sort if the elements are the keys", label, strings.TrimPrefix(name, "sort.Slice"))
			s.rewrite = func(r *rewriter) error { return r.sortByType(c) }
		case slices.Contains(indirectSorts, name) && is[*types.Slice](f.typeOf(list).Underlying()):
			s.message = fmt.Sprintf("%s compares and swaps the elements of %s through an interface", name, label)
			s.advice = fmt.Sprintf("sort %s with slices.SortFunc or slices.SortStableFunc", label)
			s.rewrite = refuse("its Less and Swap methods may do more than compare and swap")
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

// sortedAfterEachAppend reports whether all that a loop does to a list is to append single elements, and sort it.
func (f *function) sortedAfterEachAppend(c cursor, list ast.Expr) bool {
	loops := f.loopsOverSame(c, list)
	if len(loops) == 0 || f.endsLoop(c, loops[0]) {
		return false
	}
	appends := 0
	for _, target := range f.assignedIn(loops[0].Node()) {
		if !f.same(target, list) {
			continue
		}
		stmt := f.cursorOf(target).Parent()
		if call := f.appendOnto(stmt.Node(), list); call == nil || call.Ellipsis.IsValid() || loopsAround(stmt)[0] != loops[0] {
			return false
		}
		appends++
	}
	return appends > 0
}

// onlyFirstIsUsed reports whether a list that the function made is only measured, and read at 0, once it is sorted.
func (f *function) onlyFirstIsUsed(sorting *ast.CallExpr, list ast.Expr) bool {
	v := f.variable(list)
	if v == nil || v.Kind() != types.LocalVar || len(loopsAround(f.cursorOf(sorting))) != len(loopsAround(v.def)) {
		return false
	}
	if _, value, _ := declaration(v.def); !v.startsZero() && f.callTo(value, "make", "slices.Clone", "slices.Collect") == nil {
		return false
	}
	first := false
	for _, use := range v.usesBetween(sorting.End(), f.Decl.End()) {
		if use.ParentEdgeKind() == edge.IndexExpr_X && types.ExprString(use.Parent().Node().(*ast.IndexExpr).Index) == "0" {
			first = true
		} else if f.callTo(use.Parent().Node(), "len") == nil {
			return false
		}
	}
	return first
}

func (r *rewriter) sortByType(c cursor) error {
	call := c.Node().(*ast.CallExpr)
	if !r.allows("go1.21") {
		return withhold("package slices needs Go 1.21, and the module allows older versions")
	}
	if c.ParentEdgeKind() != edge.ExprStmt_X || len(call.Args) != 2 {
		return withhold("the sort is not a statement of its own")
	}
	list := call.Args[0]
	slice, isSlice := r.typeOf(list).Underlying().(*types.Slice)
	path, descends, key := r.sortKey(list, call.Args[1])
	if !isSlice || key == nil || !hasInfo(key, types.IsInteger|types.IsString) {
		return withhold("the comparison is not one < or > on integers or strings")
	}
	if path == "" && !descends {
		r.replace(call, r.pkg("slices", call.Pos())+"Sort(", list, ")")
		return r.done("sort %s with slices.Sort", shortExpr(list))
	}
	if r.callee(call) != "sort.SliceStable" {
		return withhold("the sort is not stable, and another one need not leave equal keys in the same order")
	}
	if !r.namesTypeAt(slice.Elem(), call.Pos()) {
		return withhold("the type of the elements has no plain name here")
	}
	pair := fmt.Sprintf("a%s, b%[1]s", path)
	if descends {
		pair = fmt.Sprintf("b%s, a%[1]s", path)
	}
	r.replace(call, r.pkg("slices", call.Pos())+"SortStableFunc(", list,
		fmt.Sprintf(", func(a, b %s) %s { return %sCompare(%s) })", r.typeLabel(slice.Elem()), r.builtin("int", call.Pos()), r.pkg("cmp", call.Pos()), pair))
	return r.done("sort %s with slices.SortStableFunc", shortExpr(list))
}

// sortKey reads func(i, j int) bool { return list[i].path < list[j].path }. The key's type is nil for anything else.
func (f *function) sortKey(list, less ast.Expr) (path string, descends bool, key types.Type) {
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
	params := slices.Collect(f.typeOf(closure).(*types.Signature).Params().Variables())
	side := func(e ast.Expr) (path string, param int) {
		for is[*ast.SelectorExpr](e) {
			e, path = e.(*ast.SelectorExpr).X, "."+e.(*ast.SelectorExpr).Sel.Name+path
		}
		if indexed, ok := e.(*ast.IndexExpr); ok && f.same(indexed.X, list) && is[*ast.Ident](indexed.Index) {
			return path, slices.Index(params, f.root(indexed.Index))
		}
		return "", -1
	}
	path, left := side(test.X)
	if other, right := side(test.Y); other != path || left < 0 || right < 0 || left == right {
		return "", false, nil
	}
	return path, (left == 0) == (test.Op == token.GTR), f.typeOf(test.X)
}
