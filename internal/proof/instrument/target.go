package instrument

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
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
	t.Callers, t.Related = p.rankCallers(f, own), p.rankRelated(f, own)
	t.Fields = p.exportedFields(f)
	p.addLiterals(&t)

	old := p.nearBeneath(change.Old, f.Key)
	t.ExpectsNil, t.Clips = hasNode(old, allowsNil), hasNode(old, clips)
	t.SharesState, t.Concurrent = p.sharesState(f), p.isConcurrent(f)
	t.State = p.state(&t)
	t.Lost = p.lostPrecautions(&t)
	return t
}

// rankCallers lists the other ops that may lead to a function, the nearest first.
func (p *planner) rankCallers(f *change.Func, own *op) []int {
	above := p.graph.above(f.Key)
	scores := map[int]float64{}
	for _, key := range above.keys {
		for _, o := range p.concerning[key] {
			if _, seen := scores[o.id]; seen || o == own || !slices.Contains(o.runs, key) {
				continue
			}
			scores[o.id] = -float64(above.cost[key])
			// Of those that are as near, one whose difference would count comes first.
			if o.Public {
				scores[o.id] += 0.5
			}
		}
	}
	return byScore(scores)
}

// rankRelated lists the other ops that share state with a function, the most closely related first.
func (p *planner) rankRelated(f *change.Func, own *op) []int {
	scores := map[int]float64{}
	add := func(o *op, score float64) {
		// A script that calls a private function gives only a lead.
		switch {
		case o == own:
			return
		case o.Public:
		case o.Hidden:
			score /= 2
		default:
			score /= 8
		}
		scores[o.id] = max(scores[o.id], score)
	}
	for key, score := range p.relatedTo(f.Key) {
		for _, o := range p.concerning[key] {
			if o.sets == key || slices.Contains(o.runs, key) {
				add(o, score)
			}
		}
	}
	for _, o := range p.concerning[f.Key] {
		if slices.Contains(o.returnedBy, f.Key) {
			add(o, 1) // it shows what the function returned
		}
	}
	return byScore(scores)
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
