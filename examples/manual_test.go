//go:build slow && unix

package examples_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

// TestManual runs the commands of the README and the tutorial, as they stand in those pages.
//
// The commands are a page's "sh" blocks, and each must exit with 0. The "text" and "diff" blocks after one
// show its output. A "console" block is a transcript from another project, and is not run.
func TestManual(t *testing.T) {
	for _, page := range []struct{ name, path, study string }{
		{"readme", "../README.md", "leftpad"},
		{"tutorial", "../docs/tutorial.md", "flags"},
	} {
		t.Run(page.name, func(t *testing.T) {
			text, err := os.ReadFile(page.path)
			fixture.Must(t, err)
			steps := stepsOf(string(text))
			outputs := runSteps(t, page.study, steps)
			checked := 0
			for i, s := range steps {
				for _, marker := range stableText.FindAllString(s.shown, -1) {
					checked++
					if !strings.Contains(outputs[i], marker) {
						t.Errorf("the page shows %q, but these commands did not print it:\n%s", marker, s.commands)
					}
				}
			}
			if checked == 0 {
				t.Error("the page shows no output to check")
			}
		})
	}
}

// step is a block of commands, with the output that the page shows for them.
type step struct {
	commands, shown string
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func stepsOf(page string) []step {
	var steps []step
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch language, body := block[1], block[2]; {
		case language == "sh":
			steps = append(steps, step{commands: body})
		case (language == "text" || language == "diff") && len(steps) > 0:
			steps[len(steps)-1].shown += body
		}
	}
	return steps
}

// stableText matches the parts of whet's output that are the same on every machine: a verdict, a rule's
// name, what a check found, and a changed line of a diff.
var stableText = regexp.MustCompile(`(?m)^(accepted|rejected|withheld)  |\[[a-z-]+\]|old and new (agree on|give the same)|^[-+]\t.*$`)

// runSteps runs the steps in one shell, in a repository that holds a copy of the study, and returns the output of each.
func runSteps(t *testing.T, study string, steps []step) []string {
	checkout, err := filepath.Abs("..")
	fixture.Must(t, err)
	c := &studyCopy{TB: t, root: t.TempDir(), pkg: "./examples/" + study}
	fixture.Must(t, copyStudy(c.root, study))

	// Port 8080 may be taken, so the service and the commands both get a free one.
	address := freeAddress(t)
	program := filepath.Join(c.root, c.pkg, "main.go")
	source, err := os.ReadFile(program)
	fixture.Must(t, err)
	fixture.Must(t, os.WriteFile(program, []byte(strings.ReplaceAll(string(source), "127.0.0.1:8080", address)), 0o644))
	c.output("git", "init")
	c.output("git", "add", ".")

	// whet is built in the checkout, because a copy of its source would miss the build cache.
	adapt := strings.NewReplacer(
		"localhost:8080", address,
		"go install ./cmd/whet", `go -C "$CHECKOUT" install ./cmd/whet`,
		"go run ./cmd/whet", `go -C "$CHECKOUT" run ./cmd/whet -C "$PWD"`,
		"go test ./...", "true", // It would run whet's whole suite again.
	)
	scratch := t.TempDir()
	script := "set -e\n"
	for i, s := range steps {
		script += fmt.Sprintf("{\n%s} >\"$OUTPUTS/%d\" 2>&1\n", adapt.Replace(s.commands), i)
	}
	c.env = []string{
		"CHECKOUT=" + checkout, "OUTPUTS=" + scratch, "BROWSER=true", "WHET_PANIC=1",
		// go install must not replace the user's whet. The module cache would move with GOPATH, so it is named.
		"GOPATH=" + scratch, "GOBIN=" + filepath.Join(scratch, "bin"),
		"GOMODCACHE=" + strings.TrimSpace(string(c.output("go", "env", "GOMODCACHE"))),
		// The user's settings for git, such as colours, could change what git diff prints.
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	shellOutput, shellErr := c.command("sh", "-c", script).CombinedOutput()

	var outputs []string
	for i, s := range steps {
		output, err := os.ReadFile(filepath.Join(scratch, strconv.Itoa(i)))
		if err != nil {
			break // An earlier step failed.
		}
		t.Logf("%s\n%s", s.commands, output)
		outputs = append(outputs, string(output))
	}
	if shellErr != nil || len(outputs) < len(steps) {
		t.Fatalf("the shell ended in step %d of %d: %v\n%s", len(outputs), len(steps), shellErr, shellOutput)
	}
	return outputs
}
