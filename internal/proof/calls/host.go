package calls

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/guard"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/toolchain/gotool"
)

// host is a binary that makes real calls and plays scripts: a package's tests and benchmarks, or a program.
type host struct {
	*comparison
	pkg       *gotool.Package
	workloads []*run.Workload
	program   *run.Workload // nil for a test binary
	runsTests bool

	variants [2]gotool.Variant
	binaries [2]string
	dir      string
	launches int // of the program's main function

	real realCalls
	// replies are those that both versions recorded in their last session.
	replies map[uint64]uint64
}

// chooseHosts returns the hosts that every comparison uses, and those that may reach more.
func (c *comparison) chooseHosts() (first, later []*host) {
	const mostLater = 4
	find := func(p *gotool.Package) *host {
		i := slices.IndexFunc(first, func(h *host) bool { return h.program == nil && h.pkg.Path() == p.Path() })
		if i < 0 {
			i, first = len(first), append(first, &host{comparison: c, pkg: p, runsTests: c.HasTests(p)})
		}
		return first[i]
	}
	changed := c.changedPackages()
	tested := slices.DeleteFunc(slices.Clone(changed), func(p *gotool.Package) bool { return !c.HasTests(p) })
	if len(tested) > 0 {
		find(tested[0])
	}
	for _, w := range c.Workloads {
		p := c.Suite.Graph.Package(w.Package)
		if p == nil || !slices.ContainsFunc(changed, func(other *gotool.Package) bool { return links(c.Suite.Graph, p, w.Kind == "", other) }) {
			continue
		}
		if w.Kind != "" {
			first = append(first, &host{comparison: c, pkg: p, program: w, workloads: []*run.Workload{w}})
		} else {
			h := find(p)
			h.workloads = append(h.workloads, w)
		}
	}
	for _, p := range changed {
		if !slices.ContainsFunc(first, func(h *host) bool { return links(c.Suite.Graph, h.pkg, h.program == nil, p) }) {
			find(p)
		}
	}
	for _, p := range slices.Concat(tested, c.Importers) {
		if len(later) < mostLater && !slices.ContainsFunc(first, func(h *host) bool { return h.program == nil && h.pkg.Path() == p.Path() }) {
			later = append(later, &host{comparison: c, pkg: p, runsTests: true})
		}
	}
	return first, later
}

// changedPackages lists those that both versions have and that hold a changed function, those with
// the most to compare first. The functions of a new package are reached through their callers.
func (c *comparison) changedPackages() (packages []*gotool.Package) {
	needed := map[string]int{}
	for _, site := range c.wanted() {
		path := c.targetOf[site].Func.Package
		if p := c.Change.Programs[change.Old].Graph.Package(path); p != nil && needed[path] == 0 {
			packages = append(packages, p)
		}
		needed[path]++
	}
	slices.SortStableFunc(packages, func(a, b *gotool.Package) int { return needed[b.Path()] - needed[a.Path()] })
	return packages
}

// links reports whether a package's binary holds another package.
func links(graph *gotool.Graph, p *gotool.Package, withTests bool, other *gotool.Package) bool {
	imports := p.Imports
	if withTests {
		imports = slices.Concat(p.Imports, p.TestImports, p.XTestImports)
	}
	return p.Path() == other.Path() || graph.Imports(imports, other.ImportPath)
}

// buildAll builds both versions of some hosts, and returns those that build.
func (c *comparison) buildAll(ctx context.Context, hosts []*host) ([]*host, error) {
	var built []*host
	for _, h := range hosts {
		err := h.build(ctx)
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			for _, t := range c.targets {
				t.whyNot = "whet could not build it with probes: " + gotool.FirstComplaint(broken.Output)
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		built = append(built, h)
	}
	return built, nil
}

func (h *host) build(ctx context.Context) (err error) {
	if h.dir, err = h.tool.TempDir("calls"); err != nil {
		return err
	}
	err = h.buildWith(ctx, nil, false)
	isBroken := func() bool { _, broken := errors.AsType[*gotool.BuildError](err); return broken }
	// The user's go.sum often lacks the modules that only a dependency's tests need.
	if isBroken() && h.tool.Cached(h.pkg.Module) {
		err = h.buildWith(ctx, nil, true)
	}
	if isBroken() && h.program == nil && len(h.workloads) == 0 {
		h.runsTests = false
		err = h.buildWith(ctx, h.withoutTests(h.pkg), false)
	}
	return err
}

// withoutTests hides the test files that either version of a package has.
func (c *comparison) withoutTests(p *gotool.Package) gotool.Files {
	hidden := p.WithoutTests()
	if now := c.Change.Programs[change.New].Graph.Package(p.ImportPath); now != nil {
		hidden = hidden.With(now.WithoutTests())
	}
	return hidden
}

func (h *host) buildWith(ctx context.Context, more gotool.Files, alone bool) error {
	if h.program == nil {
		// The go command makes no binary for a package without a test file.
		code := fmt.Sprintf("package %s\n\nimport _ %q\n", h.pkg.Name, guard.Prefix+"harness")
		more = more.With(gotool.Files{filepath.Join(h.pkg.Dir, "whetproof_test.go"): []byte(code)})
	}
	var group errgroup.Group
	for side := range h.variants {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			v := gotool.Variant{Files: h.plan.Files[side].With(more), Alone: alone, Reuse: side == change.Old && !h.Strict}
			if h.variants[side], err = guard.Variant(ctx, h.tool, v, h.covered()); err != nil {
				return err
			}
			if h.program != nil {
				h.binaries[side], err = h.suite(side).Build(ctx, h.program, h.variants[side])
			} else {
				h.binaries[side], err = h.tool.BuildTest(ctx, h.pkg, h.variants[side])
			}
			return err
		})
	}
	return group.Wait()
}

// covered lists the packages whose branches and comparisons steer the search.
func (c *comparison) covered() []string { return c.plan.Packages }

func (c *comparison) suite(side int) *workload.Suite {
	return c.Suite.Of(c.Change.Programs[side].Graph)
}

// setup is what every process of the host is told.
func (h *host) setup() wire.Setup {
	s := wire.Setup{Sites: len(h.sites), SharesState: h.sharesState(), Strict: h.Strict, Replaced: h.Change.Replaced, Unshared: h.Change.Unshared}
	if h.pkg.Name == "main" {
		s.Main = h.pkg.Path()
	}
	for id, op := range h.plan.Ops {
		isExported := token.IsExported(op.Name[strings.LastIndex(op.Name, ".")+1:])
		s.Ops = append(s.Ops, wire.OpKind{Changed: h.ownTarget(id) != nil, Public: op.Public, Exported: isExported})
	}
	changedModules := map[string]bool{}
	for _, p := range h.Change.Packages {
		changedModules[p.Module.Path] = true
	}
	for _, p := range h.Change.Programs[change.New].Graph.Packages {
		if p.Standard || p.Module == nil {
			continue
		}
		if p.Module.Main || changedModules[p.Module.Path] {
			s.Own = append(s.Own, p.Path())
		} else if first, _, _ := strings.Cut(p.Path(), "/"); !strings.Contains(first, ".") {
			s.Undotted = append(s.Undotted, p.Path())
		}
	}
	return s
}

// environment writes a setup into a folder, and returns the variables that lead a process to it.
func environment(dir string, s wire.Setup) ([]string, error) {
	file, err := os.CreateTemp(dir, "setup")
	if err != nil {
		return nil, err
	}
	return []string{wire.EnvSetup + "=" + file.Name()}, errors.Join(gob.NewEncoder(file).Encode(s), file.Close())
}
