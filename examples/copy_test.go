//go:build slow && unix

// Package examples_test runs whet on the case studies, as their READMEs do.
package examples_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/tools/benchmark/parse"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "whet-studies"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
}

var buildWhet = sync.OnceValue(func() error {
	// Without debug information, it links in half the time.
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", binDir, "../cmd/whet").CombinedOutput(); err != nil {
		return fmt.Errorf("building whet: %w\n%s", err, out)
	}
	return nil
})

// document is the parts of whet's JSON that the studies read.
type document struct {
	Findings    []result.Finding        `json:"findings"`
	Benchmarks  []result.Benchmark      `json:"benchmarks"`
	Gaps        []result.Gap            `json:"gaps"`
	Fixes       []result.Fix            `json:"fixes"`
	Comparisons []result.Comparison     `json:"comparisons"`
	Program     *result.Usage           `json:"program"`
	Load        *result.Load            `json:"load"`
	Mirror      *result.Mirror          `json:"mirror"`
	Trials      []result.Trial          `json:"trials"`
	Winner      *result.Winner          `json:"winner"`
	Verdict     result.Verdict          `json:"verdict"`
	Behaviour   string                  `json:"behaviour"`
	Reason      string                  `json:"reason"`
	Checks      []result.Check          `json:"checks"`
	Differences []result.Counterexample `json:"differences"`

	status int
	raw    []byte
}

// studyCopy is one study in a module of its own, at the path that it has here, so that its patches apply.
type studyCopy struct {
	testing.TB
	root string
	pkg  string // as in ./examples/leftpad
	env  []string
}

func copyOf(t testing.TB, study string) *studyCopy {
	t.Helper()
	fixture.Must(t, buildWhet())
	c := &studyCopy{TB: t, root: t.TempDir(), pkg: "./examples/" + study}
	fixture.Must(t, copyStudy(c.root, study))
	return c
}

func copyStudy(root, study string) error {
	if err := os.CopyFS(filepath.Join(root, "examples", study), os.DirFS(study)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, "go.mod"), []byte("module whet.example/whet\n\ngo 1.26.0\n"), 0o644)
}

func (c *studyCopy) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.Context(), name, args...)
	cmd.Dir, cmd.Env = c.root, append(os.Environ(), "WHET_DIR=", "GOWORK=off", "GIT_CEILING_DIRECTORIES="+filepath.Dir(c.root))
	cmd.Env = append(cmd.Env, c.env...)
	return cmd
}

// output runs a command that must succeed.
func (c *studyCopy) output(name string, args ...string) []byte {
	c.Helper()
	out, err := c.command(name, args...).CombinedOutput()
	if err != nil {
		c.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return out
}

// whet runs a command under --json. A gate may fail.
func (c *studyCopy) whet(args ...string) *document {
	c.Helper()
	var stderr bytes.Buffer
	cmd := c.command(filepath.Join(binDir, "whet"), append([]string{"--json"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	d := &document{status: cmd.ProcessState.ExitCode(), raw: out}
	if d.status != 0 && d.status != 1 && (d.status != 3 || args[0] != "verify") {
		c.Fatalf("whet %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	fixture.Must(c, json.Unmarshal(out, d))
	return d
}

func (c *studyCopy) patch(name string) string { return c.pkg + "/patches/" + name + ".patch" }

func (c *studyCopy) apply(name string) {
	c.Helper()
	c.output("git", "apply", c.patch(name))
}

// benchmarks runs the study's tests, and then each benchmark so many times.
func (c *studyCopy) benchmarks(times int) map[string]*parse.Benchmark {
	c.Helper()
	out := c.output("go", "test", "-vet=off", "-bench=.", "-benchmem", "-cpu=1", fmt.Sprintf("-benchtime=%dx", times), c.pkg)
	set, err := parse.ParseSet(bytes.NewReader(out))
	fixture.Must(c, err)
	byName := map[string]*parse.Benchmark{}
	for name, results := range set {
		byName[name] = results[0]
	}
	return byName
}

func freeAddress(t testing.TB) string {
	t.Helper()
	address, err := fixture.FreeAddress()
	fixture.Must(t, err)
	return address
}

// serve builds the study as it stands, and runs it until the test ends. It returns the address.
func (c *studyCopy) serve() string {
	c.Helper()
	binary, address := filepath.Join(c.TempDir(), "service"), freeAddress(c)
	c.output("go", "build", "-ldflags=-w", "-o", binary, c.pkg)
	cmd := c.command(binary, "-addr", address)
	fixture.Must(c, cmd.Start())
	c.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			fixture.Must(c, conn.Close())
			return address
		} else if time.Since(start) > time.Minute {
			c.Fatal(err)
		}
	}
}
