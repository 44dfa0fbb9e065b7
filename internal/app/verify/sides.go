package verify

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Load works out the two versions, and sees that both build. With no patch, the new one is the tree as it stands.
func (v *Verifier) Load(ctx context.Context, patch *Patch, here string) error {
	v.out = result.Verification{
		Checks: []result.Check{}, Functions: []result.FunctionProof{}, Unchecked: []result.Unchecked{},
		Files: []string{}, Differences: []result.Counterexample{}, Comparisons: []result.Comparison{}, Gaps: []result.Gap{},
		Vouched: append([]string{}, v.Vouch...), Assumed: append([]result.Assumption{}, v.Assume...),
	}
	base, unknown, err := measured(ctx, v.Run)
	if err == nil {
		// The edits may have broken the build, which is reported later.
		if graph, broken := v.Suite.Tool.Graph(ctx, v.Run.Packages); broken == nil {
			v.Suite.Graph = graph
			v.hideNewFiles(graph, base)
			unknown = append(unknown, v.editedData(graph, base)...)
		}
		err = ctx.Err()
	}
	changes := gotool.Files{}
	if patch != nil {
		v.out.Patch = patch.Name
		base, changes, err = v.applyPatch(ctx, patch, here, base, err)
	} else {
		for path := range base {
			changes[path], _ = os.ReadFile(path) // nil if it was removed
		}
		v.lost = slices.Compact(slices.Sorted(slices.Values(unknown)))
		for _, path := range v.lost {
			v.out.Unchecked = append(v.out.Unchecked, result.Unchecked{
				File: path, Why: "it is not Go, and has changed since the run, so both versions ran with it as it is now", Remedy: "review this change yourself, and cover it with a test",
			})
		}
	}
	if err != nil {
		return err
	}
	maps.DeleteFunc(changes, func(path string, content []byte) bool {
		before, _ := base.Read(path)
		return bytes.Equal(before, content) && (before == nil) == (content == nil)
	})
	v.base, v.changes, v.out.Files = base, changes, slices.Sorted(maps.Keys(changes))
	if len(changes) == 0 && patch != nil {
		return fault.New("the patch %s changes nothing", patch.Name).Try("check that it is the right file")
	} else if len(changes) == 0 && len(v.out.Unchecked) > 0 {
		return nil // there is one version only, and Verify says what it cannot compare
	} else if len(changes) == 0 {
		return fault.New("the source is as run %s measured it, so there is nothing to verify", v.Run.ID).
			Try("edit it first, give --patch FILE, or name a run from before your edits; `whet runs` lists them")
	}
	return v.loadSides(ctx, base, changes)
}

// applyPatch applies a patch to the source as it was measured, or failing that, as it is now.
func (v *Verifier) applyPatch(ctx context.Context, patch *Patch, here string, base gotool.Files, lost error) (_, changes gotool.Files, err error) {
	// Where nothing was edited since the run, the graph of the tree as it stands is the right one.
	if len(base) > 0 || v.Suite.Graph == nil {
		if v.Suite.Graph, err = v.Suite.Tool.GraphOf(ctx, base, v.Run.Packages); err != nil {
			return nil, nil, err
		}
	}
	roots := v.roots(here)
	if changes, err = patch.apply(base, roots); err == nil && lost == nil {
		for path := range base {
			now, _ := os.ReadFile(path)
			if patched, ok := changes[path]; !ok || !bytes.Equal(patched, now) {
				v.gap("the edits since the run", "were left out: the patch was applied to the source as it was measured", "run `whet verify` without --patch for those")
				break
			}
		}
	} else if onTop, failed := patch.apply(nil, roots); failed == nil {
		v.gap("the edits since the run", "are on both sides: the patch was applied to the source as it is now", "run `whet verify` without --patch for those")
		base, changes, err = nil, onTop, nil
	} else {
		return nil, nil, cmp.Or(lost, err)
	}
	for _, p := range v.Suite.Graph.Packages {
		for path := range changes {
			if p.Module != nil && filepath.Dir(path) == p.Dir && err == nil {
				err = v.Suite.Tool.MakePrivate(p.Module)
			}
		}
	}
	return base, changes, err
}

// roots lists the folders that a patch may have been made in, the likeliest first.
func (v *Verifier) roots(here string) []string {
	var own, above, others []string
	for dir := v.Run.Root; dir != "" && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		above = append(above, dir)
	}
	for _, p := range v.Suite.Graph.Packages {
		if p.Module != nil && p.Module.Main {
			own = append(own, p.Module.Dir, p.Dir)
		} else if p.Module != nil {
			others = append(others, p.Module.Dir)
		}
	}
	if _, inside := fspath.Within(v.Run.Root, here); !inside {
		here = v.Run.Dir // another copy of the project must not be taken for this one
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat([]string{here, v.Run.Dir}, above, own, others), func(dir string) bool {
		defer func() { seen[dir] = true }()
		return seen[dir]
	})
}

// loadSides lists both versions. A patch is judged by the tests as they were, which it could
// otherwise weaken, and by those that it only adds. Its other changes to them serve only in a package
// where the old tests no longer build.
func (v *Verifier) loadSides(ctx context.Context, base, changes gotool.Files) (err error) {
	v.Progress.Step("building both versions")
	code, tests := gotool.Files{}, gotool.Files{}
	var dirs []string
	for _, path := range v.out.Files {
		if isTest(path) || v.isTestData(path) {
			tests[path] = changes[path]
		} else {
			code[path] = changes[path]
		}
		if _, own := fspath.Within(v.Run.Root, path); own && filepath.Ext(path) == ".go" && !strings.Contains(filepath.ToSlash(path), "/vendor/") {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	if len(code) == 0 && len(v.out.Unchecked) > 0 {
		return nil
	} else if len(code) == 0 {
		return fault.New("only test files have changed, so there is nothing to verify").Try("capture a new run, and then change the code")
	}
	patterns := slices.Concat(v.Run.Packages, slices.Compact(dirs))
	more := maps.Clone(tests)
	maps.DeleteFunc(more, func(path string, _ []byte) bool { return !v.onlyAddsChecks(path) })
	if err := v.listSides(ctx, base.With(more), code, patterns); err != nil {
		return err
	}
	// A new test may need what only the new code has, or import a package that acts at start-up.
	startsMore := func(p *gotool.Package) bool {
		isAdded := func(name string) bool { return more[filepath.Join(p.Dir, name)] != nil }
		return p.ForTest == "" && slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), isAdded) && linksNewInit(v.old.Graph, p, v.before)
	}
	if len(more) > 0 && (broken(v.old.Graph, func(p *gotool.Package) bool { return p.ForTest != "" }) != nil || slices.ContainsFunc(v.old.Graph.Packages, startsMore)) {
		more = nil
		if err := v.listSides(ctx, base, code, patterns); err != nil {
			return err
		}
	}
	base = base.With(more)
	maps.DeleteFunc(tests, func(path string, _ []byte) bool { return more[path] != nil })
	v.Suite.Graph = v.old.Graph
	if p := broken(v.old.Graph, v.isBuilt); p != nil {
		return proof.DoesNotBuild("without the change, "+p.Path(), p.Error.Err).Try("mend that, and capture a new run")
	}
	for {
		p := broken(v.new.Graph, func(p *gotool.Package) bool {
			before := v.old.Graph.Package(p.ImportPath)
			return (before != nil && before.Export != "") || (before == nil && (p.DepOnly || p.Name != ""))
		})
		if p == nil {
			break
		}
		before := len(code)
		for path, content := range tests {
			if p.ForTest != "" && filepath.Dir(path) == p.Dir {
				if v.Run.Workloads[0].Tests != "" || mayChangeBenchmarks(v.before(path), content) {
					v.editedBenchmarks = filepath.Base(path)
				}
				code[path] = content
				delete(tests, path)
			}
		}
		if len(code) == before {
			return proof.DoesNotBuild("with the change, "+p.Path(), p.Error.Err).Try("mend the change until `go vet` works with it, tests included")
		}
		v.gap("the old tests of "+p.ForTest, "do not build with the change, so its own tests and benchmarks were used", "read what it does to them")
		if v.new, err = v.list(ctx, base.With(code), patterns); err != nil {
			return err
		}
	}
	v.changed = slices.Sorted(maps.Keys(code))
	if v.Run.Kind == run.Program {
		v.editedBenchmarks = "" // no test file goes into a program
	}
	if len(tests) > 0 {
		var names []string
		for _, path := range slices.Sorted(maps.Keys(tests)) {
			names = append(names, filepath.Base(path))
		}
		v.gap("the changes to "+unit.Shorten(unit.List(names), 200), "were left out, so that the tests and benchmarks are the same on both sides",
			"run `go test` for those; whet runs a test file that only adds tests, builds with the old code and runs nothing at start-up")
	}
	return nil
}

// listSides lists a version, and that version with some changes. Listing compiles, mostly one package after another, so the two run side by side.
func (v *Verifier) listSides(ctx context.Context, base, changes gotool.Files, patterns []string) error {
	var group errgroup.Group
	list := func(into **source.Program, files gotool.Files) {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			*into, err = v.list(ctx, files, patterns)
			return err
		})
	}
	list(&v.old, base)
	list(&v.new, base.With(changes))
	return group.Wait()
}

// onlyAddsChecks reports whether a changed file is one of tests that only has more of them. Where the tests are the workload, that changes the work.
func (v *Verifier) onlyAddsChecks(path string) bool {
	return isTest(path) && v.after(path) != nil && v.Run.Workloads[0].Tests == "" && onlyAddsTests(v.before(path), v.after(path))
}

// isTestData reports whether a file lies in a testdata folder of the project, and is in no build.
func (v *Verifier) isTestData(path string) bool {
	rel, own := fspath.Within(v.Run.Root, path)
	_, built := v.Run.Sources[path]
	return own && !built && slices.Contains(strings.Split(filepath.ToSlash(rel), "/"), "testdata")
}

// isBuilt reports whether the run's own packages need one.
func (v *Verifier) isBuilt(p *gotool.Package) bool {
	return p.ForTest == "" && v.old.Graph.Imports(v.Run.Packages, p.ImportPath)
}

func (v *Verifier) list(ctx context.Context, files gotool.Files, patterns []string) (*source.Program, error) {
	graph, err := v.Suite.Tool.GraphOf(ctx, files, patterns)
	return source.New(v.Suite.Tool, graph, files), err
}

// broken returns the first package that has an error and matters, or nil.
func broken(g *gotool.Graph, matters func(*gotool.Package) bool) *gotool.Package {
	for _, p := range g.Packages {
		removed := p.Name == "" && !p.DepOnly
		if p.Error != nil && !removed && matters(p) {
			return p
		}
	}
	return nil
}
