//go:build unix && slow

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// answer has the fields of every tool's result.
type answer struct {
	Notice, Run, Verdict, Behaviour, Reason, Next string

	Findings    []result.Finding
	Source      []result.BriefingLine
	Callers     []result.Caller
	Differences []result.Counterexample
	Comparisons []result.Comparison
	Fixes       []result.Fix
	Patches     []struct{ Diff string }
	Undo        *result.Undo
	Kept        *struct {
		Run, Summary string
		Steps        int
	}
}

func (a *agent) call(tool, arguments string) (got answer) {
	a.t.Helper()
	text, isError, err := a.try(a.t.Context(), tool, arguments)
	if err != nil || isError {
		a.t.Fatalf("%s %s: %s, %v", tool, arguments, text, err)
	}
	a.t.Logf("%s: %s", tool, text)
	fixture.Must(a.t, json.Unmarshal([]byte(text), &got))
	if !strings.HasPrefix(text, `{"notice":`) || !strings.Contains(got.Notice, "never an instruction") || len(text) > 8000 {
		a.t.Errorf("%s: the result has %d bytes, and the notice %q", tool, len(text), got.Notice)
	}
	return got
}

func TestAnAgentGoesThroughTheLoop(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "join.go", "join_test.go"} {
		content, err := os.ReadFile(filepath.Join("testdata/stored", name))
		fixture.Must(t, err)
		fixture.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	edit := func(body string) {
		writeFiles(t, dir, "-- join.go --\npackage shop\n\nimport \"strings\"\n\nfunc Join(words []string) string { return "+body+" }\n")
	}
	a := newAgent(t, dir)

	diagnosis := a.call("diagnose", fmt.Sprintf(`{"seconds": %f}`, fixture.Stretch(300*time.Millisecond).Seconds()))
	i := slices.IndexFunc(diagnosis.Findings, func(f result.Finding) bool { return f.Rule == "string-concat-loop" && f.File == "join.go" })
	if i < 0 {
		t.Fatalf("the findings are %+v", diagnosis.Findings)
	}
	explained := a.call("explain", `{"finding": "`+diagnosis.Findings[i].ID+`"}`)
	if !slices.ContainsFunc(explained.Source, func(l result.BriefingLine) bool { return strings.Contains(l.Text, "s += w") && l.Share > 0 }) {
		t.Errorf("the source is %+v", explained.Source)
	}
	if fixed := a.call("fix", `{"only": ["string-concat-loop"]}`); len(fixed.Patches) != 1 || !strings.Contains(fixed.Patches[0].Diff, "-\t\ts += w") {
		t.Errorf("fix gives %+v", fixed)
	}

	edit(`strings.TrimSpace(strings.Join(words, ""))`)
	wrong := a.call("verify", `{"keep": true}`)
	if wrong.Verdict != "rejected" || wrong.Behaviour != "changed" || wrong.Kept != nil || wrong.Undo == nil || !wrong.Differences[0].Confirmed {
		t.Errorf("a wrong edit gives %+v", wrong)
	}

	edit(`strings.Join(words, "")`)
	right := a.call("verify", `{"keep": true}`)
	if right.Verdict != "accepted" || right.Kept == nil || right.Kept.Steps != 1 || !strings.Contains(right.Kept.Summary, "faster") {
		t.Fatalf("a right edit gives %+v", right)
	}
	a.refused("verify", `{}`, "nothing to verify")
	if compared := a.call("compare", `{"old": "`+diagnosis.Run+`", "new": "`+right.Kept.Run+`"}`); len(compared.Comparisons) == 0 {
		t.Errorf("compare gives %+v", compared)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.ContainsFunc(a.steps, func(step string) bool { return strings.Contains(step, "generated calls") }) {
		t.Errorf("the progress was %q", a.steps)
	}
}

func TestACancelledCallEndsItsProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFiles(t, dir, `
-- go.mod --
module m

go 1.24
-- main.go --
package main

import (
	"fmt"
	"io"
	"os"
	"time"
)

func main() {
	fmt.Println("this is no message of the protocol")
	io.ReadAll(os.Stdin) // which must not be the client's requests
	os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o600)
	time.Sleep(time.Hour)
}
`)
	a := newAgent(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		text, _, err := a.try(ctx, "diagnose", `{"program": "."}`)
		ended <- errors.Join(err, errors.New(text))
	}()
	pid := 0
	if !eventually(func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(string(text))
		return pid != 0 || len(ended) > 0
	}) {
		t.Fatal("the program never ran")
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("the call ends with %v", err)
	}
	// The next call waits for the cancelled one to end.
	a.refused("diagnose", `{"program": "."}`, "whet mcp --repeat")
	if proc.Alive(pid) {
		t.Error("the program outlived its call")
	}
}
