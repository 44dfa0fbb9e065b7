package proof

import (
	"bytes"
	"context"
	"errors"
	"go/format"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
)

// static checks that the change builds, is formatted, and gives go vet nothing new to say.
func (t *trial) static(ctx context.Context) error {
	t.Progress.Step("%s: build, gofmt and vet", t.Label)
	for _, p := range t.packages {
		if err := t.tool.Build(ctx, p, t.new.Files); err != nil {
			broken, ok := errors.AsType[*gotool.BuildError](err)
			if !ok {
				return err
			}
			t.add(check(result.CheckBuild, result.Failed, "it does not compile: %s", firstComplaint(broken.Output)))
			return nil
		}
	}
	t.add(check(result.CheckBuild, result.Passed, "it compiles"))
	if t.add(t.gofmt()); t.report.Failed() {
		return nil
	}
	vet, err := t.vet(ctx)
	if err == nil {
		t.add(vet)
	}
	return err
}

var folders = regexp.MustCompile(`^\S*[/\\]([^/\\\s]+\.go:)`)

// firstComplaint picks the go command's first message, without the temporary folder in it.
func firstComplaint(output string) string {
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "go: downloading") {
			return folders.ReplaceAllString(strings.TrimSpace(line), "$1")
		}
	}
	return "the go command gave no reason"
}

func (t *trial) gofmt() result.Check {
	detail := "the changed files are formatted"
	for _, path := range slices.Sorted(maps.Keys(t.Files)) {
		before, _ := t.Old.Files.Read(path) // it was parsed a moment ago
		had, has := unformatted(before), unformatted(t.Files[path])
		if has > had {
			return check(result.CheckGofmt, result.Failed, "gofmt would change %s", filepath.Base(path))
		}
		if has > 0 {
			detail = "the changed lines are formatted; gofmt would change others, as it would have before"
		}
	}
	return check(result.CheckGofmt, result.Passed, "%s", detail)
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
	for _, p := range t.packages {
		after, err := t.tool.Vet(ctx, p, t.new.Files)
		var before []string
		if err == nil && len(after) > 0 {
			before, err = t.tool.Vet(ctx, p, t.Old.Files)
		}
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			return check(result.CheckVet, result.Skipped, "go vet could not run: %s", firstComplaint(broken.Output)), nil
		} else if err != nil {
			return result.Check{}, err
		}
		for _, finding := range after {
			i := slices.Index(before, finding)
			if i < 0 {
				return check(result.CheckVet, result.Failed, "go vet has a new complaint: %s", finding), nil
			}
			before = slices.Delete(before, i, i+1)
		}
	}
	return check(result.CheckVet, result.Passed, "go vet has nothing new to say"), nil
}
