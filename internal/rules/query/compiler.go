package query

import (
	"context"
	"go/ast"
	"slices"

	"whet.example/whet/internal/toolchain/optlog"
)

// Decisions returns what the compiler decided, of one kind, on the lines of a node. The first call for a
// package compiles it, which takes seconds, so this is only for a site's confirm. It has nothing for
// a dependency that has been rewritten, or for the standard library.
func (f *Function) Decisions(n ast.Node, kind string) (found []optlog.Decision) {
	log := f.compiled()
	for line := f.File.Line(n.Pos()); line <= f.File.Line(n.End()); line++ {
		found = append(found, log.On(optlog.Line{File: f.File.Path, Number: line})...)
	}
	return slices.DeleteFunc(found, func(d optlog.Decision) bool { return d.Kind != kind })
}

func (f *Function) compiled() *optlog.Log {
	pkg := f.Package
	log, ok := pkg.Memo.(*optlog.Log)
	if !ok {
		log = optlog.NewLog()
		if !pkg.Standard {
			_ = log.Add(context.Background(), pkg.Program.Tool, pkg.Package, pkg.Program.Files) // without it, the rules that need it stay silent
		}
		pkg.Memo = log
	}
	log.Infer(f.Func)
	return log
}
