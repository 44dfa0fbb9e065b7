package engine

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/query"
)

var MakingObject = Calling("runtime.makeslice", "runtime.newobject", "runtime.mallocgc")

// LinesThatUse returns where a writer can be written to: its uses, and those of the locals that wrap it.
func LinesThatUse(f *query.Function, v *query.Variable) (nodes []ast.Node) {
	for _, use := range v.Uses {
		nodes = append(nodes, query.WholeExpr(use))
		for deferred := range use.Enclosing((*ast.DeferStmt)(nil)) { // it runs on the line that returns
			body := query.BodyOf(deferred)
			nodes = append(nodes, &ast.Ident{NamePos: body.Node().End() - 1, Name: "}"})
			for _, ret := range query.Own[*ast.ReturnStmt](body) {
				nodes = append(nodes, ret.Node())
			}
		}
		outer, _ := f.LiteralAround(use)
		if call, ok := use.Parent().Node().(*ast.CallExpr); ok && strings.HasPrefix(f.CalleeName(call), "New") {
			outer = use.Parent()
		}
		if outer.Valid() {
			if wrapper := f.Holder(outer); wrapper != nil && wrapper.Pos() > v.Pos() {
				nodes = append(nodes, LinesThatUse(f, wrapper)...)
			}
		}
	}
	return nodes
}

// PartOfCosts returns the part of the costs' share that satisfies match.
func PartOfCosts(costs []evidence.Cost, match func(evidence.Cost) bool) float64 {
	var part, all float64
	for _, c := range costs {
		all += c.Share
		if match(c) {
			part += c.Share
		}
	}
	return part / max(all, 1e-12)
}

// FrameName spells a callee as a profile does: (*regexp.Regexp).Find is regexp.(*Regexp).Find.
func FrameName(callee string) string {
	if rest, ok := strings.CutPrefix(callee, "(*"); ok {
		return strings.Replace(rest, ".", ".(*", 1)
	}
	return callee
}

// NewObject matches the allocation of one object. Go 1.27 calls an allocator made for a small size, such as
// mallocgcTinySC2 or mallocgcSmallNoScanSC3, in place of newobject.
// Since Go 1.24: mallocgcTiny, mallocgcSmall.
var NewObject = Calling("runtime.newobject", "runtime.mallocgcTiny", "runtime.mallocgcSmall")

var Mallocs = Through("runtime.mallocgc", "runtime.growslice")

// Entering matches stacks in which the line itself calls this function.
func Entering(f *query.Function) Mechanism {
	return func(beneath []stack.Frame) bool {
		if len(beneath) == 0 {
			return false
		}
		symbol, name := stack.Owner(beneath[0].Function), "."+f.Decl.Name.Name
		return len(symbol) > len(name) && symbol[len(symbol)-len(name):] == name
	}
}

// Enters matches stacks in which the line calls a function of this name, in whatever package.
func Enters(name string) Mechanism {
	return func(beneath []stack.Frame) bool {
		return len(beneath) > 0 && strings.HasSuffix(stack.Plain(beneath[0].Function), "."+name)
	}
}

// CpuAtLeast returns a confirm that asks for so much of a workload's processor time.
func CpuAtLeast(least float64) func([]evidence.Cost) bool {
	return func(costs []evidence.Cost) bool {
		shares := map[int]float64{}
		for _, c := range costs {
			if c.Kind == evidence.CPU {
				shares[c.Workload] += c.Share
				if shares[c.Workload] >= least {
					return true
				}
			}
		}
		return false
	}
}

// Mechanism recognises the frames beneath a line, outermost first.
type Mechanism func(beneath []stack.Frame) bool

// Through matches stacks with a function that starts with one of the prefixes.
func Through(prefixes ...string) Mechanism {
	return func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
		})
	}
}

// Calling matches stacks in which the line itself calls such a function.
func Calling(prefixes ...string) Mechanism {
	return func(beneath []stack.Frame) bool { return Through(prefixes...)(beneath[:min(1, len(beneath))]) }
}

// OwnCode matches time in the line's own instructions, with no call beneath it.
func OwnCode(beneath []stack.Frame) bool {
	return len(beneath) == 0 || beneath[0].Function == "runtime.asyncPreempt"
}

// Anything matches all of a line's cost.
func Anything([]stack.Frame) bool { return true }

// Either matches what any of the mechanisms does.
func Either(mechanisms ...Mechanism) Mechanism {
	return func(beneath []stack.Frame) bool {
		return slices.ContainsFunc(mechanisms, func(m Mechanism) bool { return m(beneath) })
	}
}

// MeanAllocation returns the bytes of an average allocation among the costs, or 0 if there is none.
func MeanAllocation(costs []evidence.Cost) float64 {
	var bytes, count float64
	for _, c := range costs {
		if c.Kind == evidence.Alloc {
			bytes, count = bytes+c.Bytes, count+c.Allocs
		}
	}
	if count == 0 {
		return 0
	}
	return bytes / count
}

// AllocatesAbout reports whether the costs have allocations of the size class that an object of this size gets.
func AllocatesAbout(costs []evidence.Cost, size int64) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.Alloc && (c.Size == 0 || (c.Size >= size && c.Size <= size+size/4+16))
	})
}

// WorthCompiling reports whether costs are large enough to ask the compiler about, which takes seconds.
func WorthCompiling(costs []evidence.Cost) bool {
	share := 0.0
	for _, c := range costs {
		share += c.Share
	}
	return share >= 0.005
}
