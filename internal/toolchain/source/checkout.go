package source

import (
	"context"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// Checkout loads those of the packages of tool's module that some functions could be in, with
// their tests if the functions are in any. Outside a module, or with no tool, it is empty.
func Checkout(ctx context.Context, tool *gotool.Tool, extents stack.Extents) *gotool.Graph {
	var own []*gotool.Package
	if tool != nil && tool.Env.GOMOD+tool.Env.GOWORK != "" && len(extents) > 0 {
		own, _ = tool.Own(ctx) // with none, there is no source, which is a gap
	}
	seen := map[[2]string]bool{}
	for f := range extents {
		pkg, _ := stack.Split(f.Name)
		seen[[2]string{strings.TrimSuffix(pkg, "_test"), path.Base(strings.ReplaceAll(f.File, `\`, "/"))}] = true
	}
	var roots []string
	load := tool.Plain
	for _, p := range own {
		has := func(file string) bool {
			return seen[[2]string{p.ImportPath, file}] || (p.Name == "main" && seen[[2]string{"main", file}])
		}
		tested := !p.DepOnly && slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), has)
		if tested {
			load = tool.Graph
		}
		if !p.Standard && (tested || slices.ContainsFunc(slices.Concat(p.GoFiles, p.CgoFiles), has)) {
			roots = append(roots, p.ImportPath)
		}
	}
	if len(roots) > 0 {
		if graph, err := load(ctx, roots); err == nil {
			return graph
		}
	}
	return gotool.NewGraph(nil)
}
