//go:build slow

package capture_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// The program's last phase is its own function, so that its presence shows how little was lost.
const phases = `
-- main.go --
package main

import (
	"os"
	"time"
)

var sink uint32

// Each phase lasts for some time and also does some work, so that a busy machine leaves it samples.
func first() {
	for start, n := time.Now(), 0; n < 300 || time.Since(start) < 700*time.Millisecond; n++ {
		for i := range uint32(500_000) {
			sink = sink*31 + i
		}
	}
}

func last() {
	for start, n := time.Now(), 0; n < 400 || time.Since(start) < 900*time.Millisecond; n++ {
		for i := range uint32(500_000) {
			sink = sink*33 + i
		}
	}
}

func main() {
	first()
	last()
	if len(os.Args) > 1 {
		panic("the end")
	}
}
`

func profile(t *testing.T, m *fixture.Module, args ...string) (*run.Run, *diagnose.Diagnosis) {
	t.Helper()
	program := &workload.Program{Dir: m.Dir, Input: workload.Input{File: os.Stdin}}
	found, err := capture.FindProgram(t.Context(), m.Suite.Tool, capture.Request{Patterns: []string{"."}, Args: args, Timeout: time.Minute}, program, progress.Silent{})
	fixture.Must(t, err)
	c := capture.Capture{Suite: found.Suite, Run: &run.Run{Path: t.TempDir()}, Progress: progress.Silent{}}
	fixture.Must(t, c.Program(t.Context(), found.Workloads[0], capture.Live{Profiles: []string{run.CPU}}))
	d := diagnose.Run(m.Program, c.Run)
	for _, function := range []string{"main.first", "main.last"} {
		if !slices.ContainsFunc(d.Findings, func(f result.Finding) bool { return f.Function == function }) {
			t.Errorf("%s is missing from %+v", function, d.Diagnosis)
		}
	}
	return c.Run, d
}

func TestAPanicLosesOnlyTheLastPiece(t *testing.T) {
	r, d := profile(t, fixture.New(t, phases), "panic")
	if _, err := input.ReadProfile(r, r.Workloads[0].Profiles[1]); err != nil || d.Program.ExitStatus != 2 {
		t.Errorf("got %+v, %v", d.Program, err)
	}
}

func TestAnUnknownToolchainGetsTheFallback(t *testing.T) {
	m := fixture.New(t, phases)
	if !agent.SeesExit(m.Suite.Tool.Env.GOROOT) {
		t.Error("this toolchain's internals are not those that the agent uses")
	}
	m.Suite.Tool.Env.GOROOT = t.TempDir() // only whet's look at the runtime's source goes there
	if _, d := profile(t, m); !strings.Contains(d.Gaps[0].Why, "cannot act as the program exits") {
		t.Errorf("gaps: %+v", d.Gaps)
	}
}
