package calls

import (
	"slices"

	"whet.example/whet/internal/proof/guard"
	"whet.example/whet/internal/toolchain/gotool"
)

// needsWall says how a host's code could go round the guard, or is "". Such code is called only
// where the operating system confines the process too.
func (h *host) needsWall() string {
	for _, program := range h.Change.Programs {
		linked := func(p *gotool.Package) bool { return links(program.Graph, h.pkg, h.program == nil, p) }
		if why := unguarded(program.Graph.Packages, linked, h.plan.Packages, guard.SeesRawCalls(h.tool.Env)); why != "" {
			return why
		}
	}
	return ""
}

// unguarded finds a linked package that uses C, or one of the called ones that makes raw system
// calls where the guard does not see those. The guard cuts a driver of database/sql off.
func unguarded(all []*gotool.Package, linked func(*gotool.Package) bool, called []string, seesRawCalls bool) string {
	for _, p := range all {
		switch {
		case p.Standard:
		case len(p.CgoFiles) > 0 && !slices.Contains(p.Imports, "database/sql/driver") && linked(p):
			return p.Path() + " uses cgo"
		case seesRawCalls || !slices.Contains(called, p.Path()):
		case slices.Contains(p.Imports, "golang.org/x/sys/unix") || slices.Contains(p.Imports, "golang.org/x/sys/windows"):
			return p.Path() + " makes raw system calls"
		}
	}
	return ""
}
