package sample

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Harness is what whet lays over a build to run a benchmark on any data, or to try its calls one at a time.
type Harness struct {
	Package   string
	Benchmark string
	File      string // the benchmark's
	DataName  string // the path in its source
	Files     gotool.Files
}

const checkTest = "TestWhetCheckCalls"

// checkCode is added to the benchmark's file, which has the imports that the type of a call needs.
const checkCode = `
func ` + checkTest + `(t *whet_testing.T) {
	f := whet_replay.Open(t, %q, %s())
	whet_.Check(whet_.Subject{Calls: f.Len(), KeepOutput: &f.KeepOutput, Output: f.Output, Unknown: f.Unknown, Build: func(i int) (interface{ Run() }, func()) {
		call := new(%s)
		return call, f.Decode(i, call)
	}})
}
`

// NewHarness returns the harness of a benchmark in a package.
func NewHarness(b *Benchmark, pkg *source.Package) *Harness {
	importPath, files := recorder(pkg.Program.Graph, pkg.Package)
	files = files.With(b.Files)
	clause := []byte("package " + pkg.Name + "\n")
	imports := fmt.Sprintf("%simport (whet_ %q; whet_replay %q; whet_testing \"testing\")\n", clause, importPath, b.replayPath)
	files[b.File] = fmt.Appendf(bytes.Replace(files[b.File], clause, []byte(imports), 1), checkCode, b.dataName(), b.known, b.callType)
	return &Harness{Package: pkg.Path(), Benchmark: b.Name, File: b.File, DataName: b.dataName(), Files: files}
}

// Variant returns the build of some version of the code whose benchmark reads the data at a path.
func (h *Harness) Variant(version gotool.Files, dataPath string) gotool.Variant {
	files := version.With(h.Files)
	files[h.File] = bytes.ReplaceAll(files[h.File], []byte(strconv.Quote(h.DataName)), []byte(strconv.Quote(dataPath)))
	return gotool.Variant{Files: files}
}

// Unstopped returns a variant of the harness whose timer never stops, for a profile. Stopping it can take far longer than the calls do.
func (h *Harness) Unstopped(v gotool.Variant) gotool.Variant {
	v.Files = v.Files.With(gotool.Files{h.File: bytes.Replace(v.Files[h.File], []byte("b.StopTimer()"), nil, 1)})
	return v
}

// Try makes each of so many calls on its own, and says what became of them.
func (h *Harness) Try(ctx context.Context, suite *workload.Suite, v gotool.Variant, calls int, plan replay.Plan) ([]replay.Trial, error) {
	// A call that ends the process costs a new one. If some in a row do, the rest would too.
	const mostInARow, mostProcesses = 3, 20
	pkg := suite.Graph.Package(h.Package)
	binary, err := suite.Tool.BuildTest(ctx, pkg, v)
	if err != nil {
		return nil, err
	}
	dir, err := suite.Tool.TempDir("trials")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var trials []replay.Trial
	for process, inARow := 0, 0; len(trials) < calls && process < mostProcesses && inARow < mostInARow; process++ {
		plan.From, plan.Report = len(trials), filepath.Join(dir, strconv.Itoa(process))
		encoded, _ := json.Marshal(plan) // it holds nothing that could fail
		cmd := suite.Command(pkg, binary, append([]string{"-test.run=^" + checkTest + "$"}, suite.Args...), []string{replay.CheckEnv + "=" + string(encoded)})
		cmd.Timeout = suite.Timeout + time.Duration(calls)*plan.Limit
		res, err := proc.Run(ctx, cmd)
		if err != nil {
			return nil, err
		}
		got := readTrials(plan.Report)
		if reportedItself := len(got) > 0 && got[len(got)-1].Failure == replay.Stuck; len(trials)+len(got) < calls && !reportedItself {
			got = append(got, replay.Trial{Failure: "ends the process: " + lastWords(res.Output)})
		}
		if inARow++; len(got) > 1 {
			inARow = 0
		}
		trials = append(trials, got...)
	}
	for len(trials) < calls {
		trials = append(trials, replay.Trial{Failure: NotTried})
	}
	return trials, nil
}

// NotTried is the failure of the calls that Try gave up before.
const NotTried = "was not tried, after others had ended the process"

func readTrials(path string) (trials []replay.Trial) {
	content, _ := os.ReadFile(path) // the process may have ended before its first call
	for decoder := json.NewDecoder(bytes.NewReader(content)); ; {
		var trial replay.Trial
		if decoder.Decode(&trial) != nil {
			return trials
		}
		trials = append(trials, trial)
	}
}

// lastWords returns the line in which a process says why it ends, as near as that can be told.
func lastWords(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	i := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "panic: ") || strings.Contains(line, "cannot rebuild")
	})
	if i < 0 {
		i = len(lines) - 1
	}
	return strings.TrimSpace(lines[i])
}

// UnknownTypes lists the types that some trial met, and that its binary lacked.
func UnknownTypes(trials []replay.Trial) []string {
	unknown := map[string]bool{}
	for _, trial := range trials {
		for _, name := range trial.Unknown {
			unknown[name] = true
		}
	}
	return slices.Sorted(maps.Keys(unknown))
}
