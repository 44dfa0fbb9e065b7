package proof

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
)

// testSuites checks that no test that passed now fails, in the changed packages or their importers.
func (t *trial) testSuites(ctx context.Context) error {
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	pkgs := slices.DeleteFunc(slices.Concat(t.Packages, importers), func(p *gotool.Package) bool { return t.willRecheck && t.slow[p.Path()] })
	return t.compareTests(ctx, pkgs, false)
}

// race runs the tests of the changed packages, and of the workloads' packages, under the race detector.
func (t *trial) race(ctx context.Context) error {
	if !t.sharesState || t.willRecheck || t.report.Decision().Behaviour == result.BehaviourChanged {
		return nil
	}
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	importers = slices.DeleteFunc(importers, func(p *gotool.Package) bool {
		return !slices.ContainsFunc(t.Workloads, func(w *run.Workload) bool { return w.Package == p.Path() })
	})
	return t.compareTests(ctx, slices.Concat(t.Packages, importers), true)
}

func (t *trial) compareTests(ctx context.Context, pkgs []*gotool.Package, race bool) error {
	old := Build{t.tool, gotool.Variant{Files: t.old.Files, Race: race}}
	changed := Build{t.tool, gotool.Variant{Files: t.new.Files, Race: race}}
	if race && t.raceVariants[change.New] != nil {
		old.Variant, changed.Variant = *t.raceVariants[change.Old], *t.raceVariants[change.New]
	}
	pkgs = slices.DeleteFunc(pkgs, func(p *gotool.Package) bool { return !t.hasTests(p) })
	tests := &testComparison{Prover: t.Prover, builds: [2]Build{old, changed}, boundsDependencies: t.strict}
	if !race {
		tests.known = t.passed
	}
	c, err := tests.compareAll(ctx, pkgs, t.label)
	if err == nil {
		t.add(c)
	}
	return err
}

// importers lists the packages that import a changed one, directly or not: the user's own, and
// those of a changed dependency that are in the build.
func (t *trial) importers(ctx context.Context) ([]*gotool.Package, error) {
	if t.own == nil {
		pkgs, err := t.tool.Own(ctx)
		if err != nil {
			return nil, err
		}
		t.own = gotool.NewGraph(slices.Concat(t.Suite.Graph.Packages, pkgs))
	}
	var importers []*gotool.Package
	seen := map[string]bool{}
	for _, changed := range t.Packages {
		seen[changed.ImportPath] = true
	}
	for _, p := range t.own.Packages {
		if p.Module == nil || p.ForTest != "" || seen[p.ImportPath] || t.removes(p) {
			continue
		}
		if slices.ContainsFunc(slices.Concat(t.Packages, t.Upgraded), func(changed *gotool.Package) bool {
			return (p.Module.Main || (p.Module.Path == changed.Module.Path && slices.Contains(t.Packages, changed))) &&
				t.own.Imports(slices.Concat(p.Imports, p.TestImports, p.XTestImports), changed.ImportPath)
		}) {
			importers, seen[p.ImportPath] = append(importers, p), true
		}
	}
	return importers, nil
}

// removes reports whether the change takes a whole package away.
func (t *trial) removes(p *gotool.Package) bool {
	return len(p.GoFiles) > 0 && !slices.ContainsFunc(p.Files(p.GoFiles), func(path string) bool {
		content, laidOver := t.new.Files[path]
		return !laidOver || content != nil
	})
}

// hasTests is false for a package with only benchmarks.
func (t *trial) hasTests(p *gotool.Package) bool {
	return addsTests(t.new.Files, p) || slices.ContainsFunc([]string{"Test", "Example", "Fuzz"}, func(kind string) bool {
		names, complete := workload.Declared(p, kind)
		return len(names) > 0 || !complete
	})
}

// addsTests reports whether an overlay has a test file of a package, so that the files on disk do not tell.
func addsTests(files gotool.Files, p *gotool.Package) bool {
	for path, content := range files {
		if content != nil && filepath.Dir(path) == p.Dir && strings.HasSuffix(path, "_test.go") {
			return true
		}
	}
	return false
}
