package proof

import (
	"bytes"
	"context"
	"errors"
	"go/format"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
)

// builds checks that a rewrite compiles.
func (t *trial) builds(ctx context.Context) error {
	t.Progress.Step("%s: build", t.label)
	for _, p := range t.Packages {
		if err := t.tool.Build(ctx, p, t.new.Files); err != nil {
			broken, ok := errors.AsType[*gotool.BuildError](err)
			if !ok {
				return err
			}
			t.add(result.NewCheck(result.CheckBuild, result.Failed, "it does not compile: %s", gotool.FirstComplaint(broken.Output)))
			return nil
		}
	}
	t.add(result.NewCheck(result.CheckBuild, result.Passed, "it compiles"))
	return nil
}

// mustBuild compiles the changed packages and their importers. An importer that was broken before is no matter.
func (t *trial) mustBuild(ctx context.Context) error {
	t.Progress.Step("%s: build", t.label)
	importers, err := t.importers(ctx)
	if err != nil {
		return err
	}
	for i, p := range slices.Concat(t.Packages, importers) {
		if listed := t.new.Graph.Package(p.ImportPath); listed != nil && listed.Export != "" {
			continue
		}
		err := t.tool.Build(ctx, p, t.new.Files)
		broken, isBroken := errors.AsType[*gotool.BuildError](err)
		if err != nil && !isBroken {
			return err
		}
		if isBroken && (i < len(t.Packages) || t.tool.Build(ctx, p, t.old.Files) == nil) {
			return DoesNotBuild("with the change, "+p.Path(), broken.Output).Try("mend the change until `go build` works with it")
		}
	}
	t.add(result.NewCheck(result.CheckBuild, result.Passed, "it compiles"))
	return nil
}

// DoesNotBuild quotes the compiler, without the temporary folders in its messages.
func DoesNotBuild(what, output string) *fault.Error {
	return fault.New("%s does not build", what).Quote(strings.Join(gotool.Complaints(output), "\n"))
}

// style checks that the change is formatted, and gives go vet nothing new to say.
func (t *trial) style(ctx context.Context) error {
	t.Progress.Step("%s: gofmt and vet", t.label)
	t.add(t.gofmt())
	vet, err := t.vet(ctx)
	if err == nil {
		t.add(vet)
	}
	return err
}

func (t *trial) gofmt() result.Check {
	detail := "the changed files are formatted"
	for _, path := range slices.Sorted(maps.Keys(t.Files)) {
		before, _ := t.old.Files.Read(path) // it was parsed a moment ago
		had, has := unformatted(before), unformatted(t.Files[path])
		if has > had {
			return result.NewCheck(result.CheckGofmt, result.Failed, "gofmt would change %s", filepath.Base(path))
		}
		if has > 0 {
			detail = "the changed lines are formatted; gofmt would change others, as it would have before"
		}
	}
	return result.NewCheck(result.CheckGofmt, result.Passed, "%s", detail)
}

// unformatted counts the lines that gofmt would change, apart from their endings.
func unformatted(content []byte) int {
	formatted, err := format.Source(content)
	if err != nil {
		return bytes.Count(content, []byte("\n")) + 1
	}
	return len(edit.ChangedLines(content, formatted))
}

func (t *trial) vet(ctx context.Context) (result.Check, error) {
	for _, p := range t.Packages {
		after, err := t.tool.Vet(ctx, p, t.new.Files)
		var before []string
		if err == nil && len(after) > 0 {
			before, err = t.tool.Vet(ctx, p, t.old.Files)
		}
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			return result.NewCheck(result.CheckVet, result.Skipped, "go vet could not run: %s", gotool.FirstComplaint(broken.Output)), nil
		} else if err != nil {
			return result.Check{}, err
		}
		for _, finding := range after {
			i := slices.Index(before, finding)
			if i < 0 {
				return result.NewCheck(result.CheckVet, result.Failed, "go vet has a new complaint: %s", finding), nil
			}
			before = slices.Delete(before, i, i+1)
		}
	}
	return result.NewCheck(result.CheckVet, result.Passed, "go vet has nothing new to say"), nil
}
