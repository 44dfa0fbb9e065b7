// Package requests follows the requests of a service with no edit to it. It patches the servers, routers and
// database clients that the service is built with, so that they call package hook, and it reads what that counted.
package requests

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/patch"
)

//go:embed hook
var hookSource embed.FS

const (
	ownPrefix = "whet.example/whet/internal/measure/requests/"
	// hookPath is the import path of package hook in a service.
	hookPath = stack.HookPrefix + "hook"
	// hookName is what inserted code and added files call it, since a library may have a "hook" of its own.
	hookName = "whethook"
)

// library is the hooks for one package of the standard library or of a dependency.
type library struct {
	// patch is applied if the service imports its package. Its Path may end in "/vN", for any major version.
	// Inserts call package hook as whethook. Files have no package clause, and get one with that import.
	patch patch.Package
	// lost says what is missing if the patch does not fit, as in "the routes of chi".
	lost string
	// serves is set if requests begin in this package, and queries if it sends queries. A program with neither gets no hooks.
	serves, queries bool
	routes          bool // it is a router
}

// libraries are all hooks. Each file of this package adds its own in init.
var libraries []library

var majorVersion = regexp.MustCompile(`/v\d+$`)

func (l library) isFor(p *gotool.Package) bool {
	if base, anyVersion := strings.CutSuffix(l.patch.Path, "/vN"); anyVersion {
		return majorVersion.ReplaceAllString(p.ImportPath, "") == base
	}
	return p.ImportPath == l.patch.Path
}

// target is a library as one service has it.
type target struct {
	library
	pkg *gotool.Package
}

// Hooked is a variant of a service that can count its requests.
type Hooked struct {
	Variant gotool.Variant
	// OK is false if the variant has no hooks.
	OK   bool
	Gaps []result.Gap
}

// Hook adds hooks to a variant of a service, and builds it. A hook that does not fit its library
// is left out, with a gap. If the service does not build at all, the result is the variant as it was.
func Hook(ctx context.Context, suite *workload.Suite, w *run.Workload, v gotool.Variant) Hooked {
	tool, graph, main := suite.Tool, suite.Graph, suite.Graph.Package(w.Package)
	if main == nil {
		return Hooked{Variant: v}
	}
	var targets []target
	packages := linkedPackages(graph, main)
	for _, l := range libraries {
		for _, p := range packages {
			if l.isFor(p) && l.patch.IsFor(tool.Env) {
				targets = append(targets, target{l, p})
			}
		}
	}
	base, err := withHookPackage(tool, graph, main, v)
	var gaps []result.Gap
	for err == nil {
		hooked := base
		hooked.Files, hooked.Library, hooked.Linked = base.Files.With(nil), base.Library.With(nil), slices.Clone(base.Linked)
		targets = slices.DeleteFunc(targets, func(t target) bool {
			err := t.apply(tool.Env, &hooked)
			if err != nil {
				gaps = append(gaps, t.gap(tool.Env, err.Error()))
			}
			return err != nil
		})
		if !slices.ContainsFunc(targets, func(t target) bool { return t.serves || t.queries }) {
			return Hooked{Variant: v, Gaps: gaps}
		}
		nameRealFiles(tool.Env, hooked.Library)
		if _, err = suite.Build(ctx, w, hooked); err == nil {
			return Hooked{Variant: hooked, OK: true, Gaps: gaps}
		}
		failure, ok := errors.AsType[*gotool.BuildError](err)
		if !ok {
			break
		}
		// The go command heads the errors of each package with its import path.
		targets = slices.DeleteFunc(targets, func(t target) bool {
			failed := slices.Contains(strings.Split(failure.Output, "\n"), "# "+t.pkg.ImportPath)
			if failed {
				gaps, err = append(gaps, t.gap(tool.Env, failure.Output)), nil
			}
			return failed
		})
	}
	if ctx.Err() != nil {
		return Hooked{Variant: v}
	}
	detail := err.Error()
	if failure, ok := errors.AsType[*gotool.BuildError](err); ok {
		detail = failure.Output
	}
	return Hooked{Variant: v, Gaps: []result.Gap{{
		What: "routes and queries", Why: "were not counted, because the service does not build with whet's hooks", Remedy: "upgrade whet", Detail: detail,
	}}}
}

// linkedPackages returns a main package and all that it depends on.
func linkedPackages(graph *gotool.Graph, main *gotool.Package) []*gotool.Package {
	all, seen := []*gotool.Package{main}, map[string]bool{}
	for i := 0; i < len(all); i++ {
		for _, importPath := range all[i].Imports {
			if p := graph.Package(importPath); p != nil && !seen[importPath] {
				all, seen[importPath] = append(all, p), true
			}
		}
	}
	return all
}

// nameRealFiles makes the changed files of the standard library go by their paths in the real GOROOT. Otherwise
// they would keep, in the build cache, the temporary path of whichever run first compiled them.
func nameRealFiles(env gotool.Env, library gotool.Files) {
	for name, content := range library {
		library[name] = fmt.Appendf(nil, "//line %s:1:1\n%s", filepath.Join(env.GOROOT, "src", filepath.FromSlash(name)), content)
	}
}

func (t target) apply(env gotool.Env, v *gotool.Variant) error {
	p := t.patch
	p.Path, p.Imports, p.Files = t.pkg.ImportPath, []string{hookName + " " + hookPath}, map[string]string{}
	for name, source := range t.patch.Files {
		// The constraint gives the file a language with generics, whatever the library's go.mod says.
		p.Files[name] = fmt.Sprintf("//go:build go1.21\n\npackage %s\n\nimport %s %q\n%s\nvar _ = %[2]s.On\n", t.pkg.Name, hookName, hookPath, source)
	}
	if t.pkg.Standard {
		return p.ApplyToLibrary(env, v.Library)
	}
	if err := p.ApplyInDir(env, t.pkg.Dir, v.Files); err != nil {
		return err
	}
	if m := t.pkg.Module; m != nil && !slices.ContainsFunc(v.Linked, func(other *gotool.Module) bool { return other.Dir == m.Dir }) {
		v.Linked = append(v.Linked, m)
	}
	return nil
}

func (t target) gap(env gotool.Env, detail string) result.Gap {
	version := env.Release()
	if t.pkg.Module != nil {
		version = t.pkg.Module.Version
	}
	return result.Gap{
		What: t.lost, Why: "are missing, because whet's hook does not fit " + strings.TrimSpace(t.pkg.ImportPath+" "+version),
		Remedy: "upgrade whet, or that library if it is old", Detail: detail,
	}
}

// labelPatch lets package hook read a goroutine's labels, and keep its own when the program sets others.
var labelPatch = patch.Package{Path: "runtime/pprof", Inserts: []patch.Insert{
	{Func: "SetGoroutineLabels", Code: `if WhetKeep != nil { $1 = WhetKeep($1) }`},
}, Files: map[string]string{"whet.go": `package pprof

import (
	"context"
	"time"
	"unsafe"
)

var WhetKeep func(context.Context) context.Context

// whetContext has only labels. It is one pointer, so making one allocates nothing.
type whetContext struct{ labels *labelMap }

func (whetContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (whetContext) Done() <-chan struct{}       { return nil }
func (whetContext) Err() error                  { return nil }

func (c whetContext) Value(key any) any {
	if key == (labelContextKey{}) {
		return c.labels
	}
	return nil
}

func WhetGet() context.Context {
	if labels := (*labelMap)(runtime_getProfLabel()); labels != nil {
		return whetContext{labels}
	}
	return context.Background()
}

func WhetSet(ctx context.Context) {
	labels, _ := ctx.Value(labelContextKey{}).(*labelMap)
	runtime_setProfLabel(unsafe.Pointer(labels))
}
`}}

const labelGlue = `package hook

import "runtime/pprof"

func init() { Labels.Get, Labels.Set, pprof.WhetKeep = pprof.WhetGet, pprof.WhetSet, KeepLabel }
`

// agentGlue lies in the user's module, so that the patched libraries are the same for every service, and are compiled once.
const agentGlue = `//go:build go1.21

package inside

import %q

// This runs before the agent's init, which may already start a window.
var _ = func() bool {
	onRequests = hook.Do
	hook.Words = %#v
	return true
}()
`

// withHookPackage adds package hook to a variant, and lets the agent command it.
func withHookPackage(tool *gotool.Tool, graph *gotool.Graph, main *gotool.Package, v gotool.Variant) (gotool.Variant, error) {
	added, err := patch.Added(hookSource, ownPrefix, stack.HookPrefix)
	if err != nil {
		return v, err
	}
	sqltext.AddTo(added, stack.HookPrefix)
	added[hookPath+"/labels.go"] = []byte(labelGlue)
	words := pathWords(linkedPackages(graph, main), v.Files)
	v.Library = v.Library.With(added)
	v.Files = v.Files.With(agent.AddFile(graph, main, "withrequests.go", fmt.Appendf(nil, agentGlue, hookPath, words)))
	return v, labelPatch.ApplyToLibrary(tool.Env, v.Library)
}
