package memory

import (
	"fmt"
	"go/ast"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/toolchain/source"
)

// MemoryLimit is the rule for a live heap that leaves the collector no room under the memory limit.
var MemoryLimit = &engine.Rule{
	Name:    "memory-limit",
	Message: "the live heap is at the memory limit, so the garbage collector hardly rests",
	Advice:  "raise the limit to twice the live heap or more, or keep less",
	Manual: engine.Manual{
		Mechanism: "GOMEMLIMIT and debug.SetMemoryLimit make the collector start early enough to keep all of Go's memory under the limit. " +
			"As the live heap nears it, there is ever less room for garbage, and each collection still has to mark the whole heap. " +
			"At the limit the collector runs without a pause, and takes up to half of all the cores. The limit is soft, so the program " +
			"does not fail: it crawls. Allocating less helps little. Only a higher limit or a smaller live heap gives room.",
		Before:        "debug.SetMemoryLimit(64 << 20) // with 60 MB live",
		After:         "debug.SetMemoryLimit(256 << 20)",
		RewrittenWhen: "never: only a person knows how much memory the program may have.",
		WithheldWhen:  []string{},
	},
}

// LimitSetters describes the calls in a build that set the memory limit, the user's own first.
func LimitSetters(program *source.Program) []string {
	var own, others []string
	for _, meta := range program.Graph.Packages {
		if meta.Standard || meta.ForTest != "" || !slices.Contains(meta.Imports, "runtime/debug") || !mentions(program, meta, "SetMemoryLimit") {
			continue
		}
		pkg, err := program.Check(meta)
		if err != nil {
			continue
		}
		for f, c := range callsIn(pkg) {
			call := c.Node().(*ast.CallExpr)
			if f.Callee(call) != "runtime/debug.SetMemoryLimit" || len(call.Args) != 1 {
				continue
			}
			if n, isConst := f.ConstInt(call.Args[0]); isConst && n < 0 {
				continue // that only reads the limit
			}
			where := fmt.Sprintf("%s:%d", filepath.Base(f.File.Path), f.File.Line(call.Pos()))
			if meta.Module != nil && !meta.Module.Main {
				others = append(others, fmt.Sprintf("the package %s (%s)", meta.Path(), where))
			} else {
				own = append(own, fmt.Sprintf("debug.SetMemoryLimit in %s (%s)", f.Decl.Name.Name, where))
			}
		}
	}
	return append(own, others...)
}
