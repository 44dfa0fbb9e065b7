package instrument

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/proof/change"
)

func (p *planner) target(f *change.Func) Target {
	own := p.opFor(f.Key)
	t := Target{Func: f, Op: -1, WhyNot: own.whyNot}
	if own.whyNot == "" {
		t.Op = own.id
	}
	others := slices.DeleteFunc(slices.Clone(p.ops), func(o *op) bool { return o == own || !o.callable() })
	t.Callers = p.rankCallers(f, others)
	t.Related = p.rankRelated(f, others)
	t.Fields = p.exportedFields(f)
	p.addLiterals(&t)

	old := p.nearBeneath(change.Old, f.Key)
	t.ExpectsNil, t.Clips = hasNode(old, allowsNil), hasNode(old, clips)
	t.SharesState, t.Concurrent = p.sharesState(f), p.isConcurrent(f)
	return t
}

// rankCallers lists the ops that may lead to a function, the nearest first.
func (p *planner) rankCallers(f *change.Func, ops []*op) []int {
	above := p.graph.above(f.Key)
	return rank(ops, func(o *op) (float64, bool) {
		nearest := math.Inf(1)
		for _, key := range o.runs {
			if cost, ok := above.cost[key]; ok {
				nearest = min(nearest, float64(cost))
			}
		}
		// Of those that are as near, one whose difference would count comes first.
		if o.Public {
			nearest -= 0.5
		}
		return -nearest, !math.IsInf(nearest, 1)
	})
}

// rankRelated lists the ops that share state with a function, the most closely related first.
func (p *planner) rankRelated(f *change.Func, ops []*op) []int {
	scores := p.relatedTo(f.Key)
	return rank(ops, func(o *op) (float64, bool) {
		score := scores[o.sets]
		for _, key := range o.runs {
			score = max(score, scores[key])
		}
		if slices.Contains(o.returnedBy, f.Key) {
			score = max(score, 1) // it shows what was returned
		}
		// A script that calls a private function gives only a lead.
		switch {
		case o.Public:
		case o.Hidden:
			score /= 2
		default:
			score /= 8
		}
		return score, score > 0
	})
}

// rank returns the IDs of the ops that have a score, the highest first.
func rank(ops []*op, scoreOf func(*op) (float64, bool)) []int {
	var ids []int
	scores := map[int]float64{}
	for _, o := range ops {
		if score, ok := scoreOf(o); ok {
			ids, scores[o.id] = append(ids, o.id), score
		}
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return ids
}

func (p *planner) exportedFields(f *change.Func) []string {
	names := map[string]bool{}
	for _, decls := range p.Decls {
		if decls[f.Key] == nil {
			continue
		}
		for used := range decls[f.Key].Uses {
			if _, name, _ := strings.Cut(used, ".#"); token.IsExported(name) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func hasNode(decls []*change.Decl, wanted func(*types.Info, ast.Node) bool) bool {
	for _, d := range decls {
		for n := range ast.Preorder(d.Node) {
			if wanted(d.Info, n) {
				return true
			}
		}
	}
	return false
}

// allowsNil reports whether a node tests a pointer for nil, or leaves one to fmt, which does.
func allowsNil(info *types.Info, n ast.Node) bool {
	mayBeNil := func(e ast.Expr) bool {
		t := info.TypeOf(e)
		if t == nil || isError(t) {
			return false
		}
		switch t.Underlying().(type) {
		case *types.Pointer, *types.Signature, *types.Interface:
			return true
		}
		return false
	}
	switch n := n.(type) {
	case *ast.BinaryExpr:
		return (info.Types[n.Y].IsNil() && mayBeNil(n.X)) || (info.Types[n.X].IsNil() && mayBeNil(n.Y))
	case *ast.CallExpr:
		callee := calleeOf(info, n)
		printed := n.Args
		if strings.HasPrefix(callee, "fmt.F") && len(printed) > 0 {
			printed = printed[1:] // the first is the writer
		}
		return strings.HasPrefix(callee, "fmt.") && slices.ContainsFunc(printed, mayBeNil)
	}
	return false
}

// clips reports whether a node takes care to leave a slice no spare capacity.
func clips(info *types.Info, n ast.Node) bool {
	switch n := n.(type) {
	case *ast.SliceExpr:
		return n.Slice3
	case *ast.CallExpr:
		return calleeOf(info, n) == "slices.Clip"
	}
	return false
}

func calleeOf(info *types.Info, call *ast.CallExpr) string {
	return change.Key(typeutil.Callee(info, call))
}
