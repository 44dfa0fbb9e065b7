package proof

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// patch is what a trial knows of a change that was written by hand.
type patch struct {
	*delta
	casts   map[string]*cast // by function
	stages  []*stage
	called  []*changedFunc // unchanged functions that scripts call
	probed  probed
	seeds   seeds
	matches map[string]*match
	found   []*difference
}

// Examine is Check for a patch that anyone may have written. Such a patch can add, remove and
// reshape what is private, so it is judged by what callers can see, and every check is made
// whatever the others find. files are those that differ. Code that does not build is an error.
// If ctx ends, the report of the checks so far is returned with its error.
func (p *Prover) Examine(ctx context.Context, old, changed *source.Program, files []string) (*Report, error) {
	t := p.newTrial(Change{Old: old, Files: gotool.Files{}, Label: "the patch"}, changed)
	t.locate(files)
	if err := p.Isolate(ctx); err != nil {
		return t.report, err
	}
	if err := t.mustBuild(ctx); err != nil {
		return t.report, err
	}
	d, err := newDelta(old, changed, t.packages, t.upgraded, files)
	if err != nil {
		return t.report, err
	}
	t.patch = &patch{delta: d, casts: map[string]*cast{}, matches: map[string]*match{}}
	t.funcs, t.SharesState = d.funcs, d.sharesState(slices.Collect(maps.Keys(d.byKey)))
	for _, f := range t.funcs {
		if t.report.Funcs = append(t.report.Funcs, f.FuncReport); !slices.Contains(t.packages, f.new.Package.Package) {
			t.packages = append(t.packages, f.new.Package.Package)
		}
	}
	for _, step := range []func(context.Context) error{t.style, t.testSuites, t.race, t.throughCallers, t.programs} {
		if err = step(ctx); err != nil {
			break
		}
	}
	t.listUnchecked(err != nil)
	return t.report, err
}

// locate finds the packages that the files belong to, or did.
func (t *trial) locate(files []string) {
	placed := map[string]bool{}
	for _, p := range t.new.Graph.Packages {
		if p.Module == nil || p.ForTest != "" || p.Name == "" {
			continue
		}
		own := sourcesOf(p)
		if before := t.Old.Graph.Package(p.ImportPath); before != nil {
			if own = append(own, sourcesOf(before)...); before.Dir != p.Dir {
				t.upgrade(p)
			}
		}
		for _, path := range files {
			if !slices.Contains(own, path) {
				continue
			}
			if placed[path] = true; !slices.Contains(t.packages, p) {
				t.packages = append(t.packages, p)
			}
			if filepath.Ext(path) == ".go" {
				t.Files[path], _ = t.new.Files.Read(path) // the build tells of one that cannot be read
			}
			t.uncheckedSource(p, path)
		}
	}
	for _, path := range files {
		if !placed[path] {
			t.uncheckedFile(path)
		}
	}
}

func (t *trial) upgrade(p *gotool.Package) {
	if !slices.ContainsFunc(t.upgraded, func(other *gotool.Package) bool { return other.Module.Path == p.Module.Path }) {
		t.unchecked(result.Unchecked{
			File: t.tool.Env.GOMOD, Why: "the module " + p.Module.Path + " is of another version, whose own changes are not compared", Remedy: "read its release notes",
		})
	}
	t.upgraded = append(t.upgraded, p)
}

func sourcesOf(p *gotool.Package) []string {
	return p.Files(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles)
}

// mustBuild compiles the changed packages and their importers. An importer that was broken before is no matter.
func (t *trial) mustBuild(ctx context.Context) error {
	t.Progress.Step("%s: build", t.Label)
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	for i, p := range slices.Concat(t.packages, importers) {
		if listed := t.new.Graph.Package(p.ImportPath); listed != nil && listed.Export != "" {
			continue
		}
		err := t.tool.Build(ctx, p, t.new.Files)
		broken, isBroken := errors.AsType[*gotool.BuildError](err)
		if err != nil && !isBroken {
			return err
		}
		if isBroken && (i < len(t.packages) || t.tool.Build(ctx, p, t.Old.Files) == nil) {
			return DoesNotBuild("with the change, "+p.Path(), broken.Output).Try("mend the change until `go build` works with it")
		}
	}
	t.add(check(result.CheckBuild, result.Passed, "it compiles"))
	return nil
}

// DoesNotBuild quotes the compiler, without the temporary folders in its messages.
func DoesNotBuild(what, output string) *fault.Error {
	var lines []string
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, folders.ReplaceAllString(strings.TrimRight(line, "\n"), "$1"))
		}
	}
	return fault.New("%s does not build", what).Quote(strings.Join(lines, "\n"))
}

func (t *trial) style(ctx context.Context) error {
	t.Progress.Step("%s: gofmt and vet", t.Label)
	t.add(t.gofmt())
	vet, err := t.vet(ctx)
	if err == nil {
		t.add(vet)
	}
	return err
}
