package capture

import (
	"cmp"
	"go/ast"
	"maps"
	"slices"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/toolchain/source"
)

// A function is counted if this share of a workload's CPU time or allocated bytes is in it or beneath it.
const (
	leastCountedShare = 0.005
	mostCountedFuncs  = 300
)

// hotFunc is a function, with the workload where it weighs most.
type hotFunc struct {
	*source.Func
	workload int
	share    float64
}

// hotFuncs returns the functions that are worth counting, heaviest first.
func hotFuncs(program *source.Program, r *run.Run) []hotFunc {
	heaviest := map[declaration]hotFunc{}
	for index, w := range r.Workloads {
		profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.CPU && p.Kind != run.Alloc })
		input.EachProfile(r, profiles, func(_ run.Profile, set *stack.Set, err error) {
			if err != nil {
				return // the diagnosis names that gap
			}
			for decl, share := range cumulativeShares(program, set) {
				if share >= leastCountedShare && share > heaviest[decl].share {
					heaviest[decl] = hotFunc{workload: index, share: share}
				}
			}
		})
	}
	decls := slices.SortedFunc(maps.Keys(heaviest), func(a, b declaration) int {
		return cmp.Or(cmp.Compare(heaviest[b].share, heaviest[a].share), cmp.Compare(a.place.File, b.place.File), cmp.Compare(a.line, b.line))
	})
	var hot []hotFunc
	for _, decl := range decls[:min(len(decls), mostCountedFuncs)] {
		fn := heaviest[decl]
		fn.Func, _ = program.FuncAt(decl.place, decl.line) // the diagnosis names source that cannot be read
		if fn.Func != nil && values.Countable(fn.Func) {
			hot = append(hot, fn)
		}
	}
	return hot
}

// declaration is a function outside the standard library and the tests, by its first line.
type declaration struct {
	place source.Place
	line  int
}

// cumulativeShares returns the part of a profile that is in or beneath each function.
func cumulativeShares(program *source.Program, set *stack.Set) map[declaration]float64 {
	column := set.Column("cpu", "alloc_space")
	if column < 0 {
		return nil
	}
	at := make([][]declaration, len(set.Locations))
	for i, location := range set.Locations {
		for _, line := range location.Lines {
			place := program.Locate(set.Frame(line))
			if place.Package == nil || place.Package.Standard || place.IsTest() {
				continue
			}
			var decl *ast.FuncDecl
			file := program.Source(place)
			if file != nil {
				decl = file.FuncDeclAt(line.Number)
			}
			if decl != nil {
				at[i] = append(at[i], declaration{place, file.Line(decl.Pos())})
			}
		}
	}
	total := float64(max(set.Sum(set.Types[column].Name), 1))
	shares, lastSample := map[declaration]float64{}, map[declaration]int{}
	for i := range set.Len() {
		for _, location := range set.Stack(i) {
			for _, decl := range at[location] {
				// A function that recurses counts once in a sample.
				if lastSample[decl] != i+1 {
					lastSample[decl] = i + 1
					shares[decl] += float64(set.Row(i)[column]) / total
				}
			}
		}
	}
	return shares
}
