package instrument

import (
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// sharesState reports whether a function, or a changed one beneath it, touches a package
// variable, a new field, a lock or a goroutine.
func (p *planner) sharesState(f *change.Func) bool {
	for _, now := range p.graph.below(change.New, mostBeneath, f.Key) {
		if p.Func(now.Key) == nil {
			continue
		}
		for _, decls := range p.Decls {
			if d := decls[now.Key]; d != nil && (d.Starts || d.Uses["sync"] || d.Uses["sync/atomic"]) {
				return true
			}
		}
		for used := range now.Uses {
			if p.AddedField(used) || p.isChangingVariable(now, used) {
				return true
			}
		}
	}
	return false
}

// isChangingVariable reports whether a key is a package variable that differs, or that a function assigns to.
func (p *planner) isChangingVariable(in *change.Decl, key string) bool {
	return isVariable(p.Decls[change.New][key]) && (p.Moved(key) || in.Writes[key])
}

// isConcurrent reports whether there is a sign that goroutines share a function. The new version
// gives none, since a race in it counts only where the old one was meant to be shared.
func (p *planner) isConcurrent(f *change.Func) bool {
	d := p.Decls[change.Old][f.Key]
	if d == nil || d.Func == nil {
		d = p.Decls[change.New][f.Key]
	}
	receiver := receiverOf(d)
	switch {
	case strings.Contains(canonical(d.Object.Type()), "net/http.ResponseWriter"):
		return true
	case receiver == nil:
		return p.moduleUsesGoroutines(d.Func.Package)
	case holdsLock(receiver):
		return true
	}
	// Goroutines that each have a receiver of their own still share the package's variables. Scripts
	// would share the receiver too, so that says something only where the old code leaves it alone.
	_, byPointer := receiverType(d.Object.(*types.Func)).(*types.Pointer)
	return !byPointer && !p.writesFields(d.Key) && p.moduleUsesGoroutines(d.Func.Package)
}

// writesFields reports whether the old version of a function, or one beneath it, assigns to a field.
func (p *planner) writesFields(key string) bool {
	for _, d := range p.graph.below(change.Old, mostBeneath, key) {
		if slices.ContainsFunc(slices.Collect(maps.Keys(d.Writes)), isField) {
			return true
		}
	}
	return false
}

var goroutineSign = regexp.MustCompile(`(?m)^\s*go [\w(]|\.RunParallel\(|concurrent|goroutine`)

// moduleUsesGoroutines looks for any sign of them in the old version of a package's module, and in the user's.
func (p *planner) moduleUsesGoroutines(pkg *source.Package) bool {
	module := pkg.Module.Path
	if uses, ok := p.usesGoroutines[module]; ok {
		return uses
	}
	old := p.Programs[change.Old]
	hasSign := func(path string) bool {
		content, _ := old.Files.Read(path) // a file that cannot be read gives no sign
		return goroutineSign.Match(content)
	}
	isConcurrent := func(path string) bool { return path == "sync" || path == "sync/atomic" || path == "net/http" }
	p.usesGoroutines[module] = slices.ContainsFunc(old.Graph.Packages, func(other *gotool.Package) bool {
		if other.Module == nil || (!other.Module.Main && other.Module.Path != module) {
			return false
		}
		return slices.ContainsFunc(other.Imports, isConcurrent) || slices.ContainsFunc(other.Files(other.GoFiles), hasSign)
	})
	return p.usesGoroutines[module]
}
