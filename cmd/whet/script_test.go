//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/goproxytest"
	"github.com/rogpeppe/go-internal/testscript"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/fleet/storetest"
	"whet.example/whet/internal/measure/run"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"whet": main})
}

// TestScripts drives the real binary and the real toolchain. Each script starts in an empty
// folder, with testdata/common at $COMMON, testdata/stored at $STORED and a module proxy that serves testdata/mod.
// These scripts take no profile and depend on no clock. Those that do are in testdata/slow.
func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams(t))
}

// scriptParams sets scripts up with the go command that these variables choose.
func scriptParams(t *testing.T, variables ...string) testscript.Params {
	proxy := goproxytest.NewTestServer(t, "testdata/mod", "127.0.0.1:0")
	ask := exec.Command("go", "env", "GOCACHE", "GOROOT")
	ask.Dir, ask.Env = t.TempDir(), append(os.Environ(), variables...) // outside whet's module, an older Go runs too
	goEnv, err := ask.Output()
	common, absErr := filepath.Abs("testdata/common")
	if err != nil || absErr != nil {
		t.Fatal(err, absErr)
	}
	cache, root, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	return testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars, "GOCACHE="+cache, "GOPROXY="+proxy.URL, "GOSUMDB=off", "GOTOOLCHAIN=local", "HOME="+home, "COMMON="+common, "REPO="+filepath.Join(common, "../../../.."),
				"PATH="+filepath.Join(root, "bin")+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("STORED", filepath.Join(common, "../stored"))
			env.Setenv(fault.PanicVariable, "1") // a rule's panic must fail the script, and not only leave a gap
			// Go's telemetry would start a process that writes to HOME after the script has ended.
			telemetry := exec.Command(filepath.Join(root, "bin", "go"), "telemetry", "off")
			telemetry.Env = env.Vars
			return telemetry.Run()
		},
		Condition: func(name string) (bool, error) {
			if name != "mounts" {
				return false, fmt.Errorf("unknown condition %s", name)
			}
			return exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", os.TempDir()).Run() == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "json": jsonHas, "snapshot": snapshot, "interrupt": interrupt,
			"address": address, "await": await, "restore": restore, "window": window, "parca": parca,
		},
	}
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != want {
		ts.Fatalf("want exit status %s, got %v", want, err)
	}
}

// exits STATUS PROGRAM ARGS... runs a program that must fail with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

// json FILE PATH REGEXP [VARIABLE] matches one value of a file that is exactly one document.
// PATH is keys and indexes, joined by dots; len is a length, and KEY=VALUE is the first element that has that value.
// A document of whet's must also fit the JSON Schema.
func jsonHas(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &value))
	if document, _ := value.(map[string]any); document["schema"] != nil {
		ts.Check(checkDocument(ts.ReadFile(args[0])))
	}
	for key := range strings.SplitSeq(args[1], ".") {
		list, isList := value.([]any)
		index, err := strconv.Atoi(key)
		field, want, isFilter := strings.Cut(key, "=")
		switch object, _ := value.(map[string]any); {
		case isList && isFilter:
			at := slices.IndexFunc(list, func(element any) bool { return element.(map[string]any)[field] == want })
			if at < 0 {
				ts.Fatalf("%s: no element has %s", args[1], key)
			}
			value = list[at]
		case isList && key == "len":
			value = len(list)
		case isList && err == nil && index < len(list):
			value = list[index]
		default:
			value = object[key]
		}
	}
	text := fmt.Sprint(value)
	if !regexp.MustCompile("^(?s:" + args[2] + ")$").MatchString(text) {
		ts.Fatalf("%s is %s", args[1], text)
	}
	if len(args) > 3 {
		ts.Setenv(args[3], text)
	}
}

// snapshot DIR FILE writes the names and sums of a folder's files, apart from the stored runs.
func snapshot(ts *testscript.TestScript, _ bool, args []string) {
	var sums strings.Builder
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".whet" {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path) // a folder has none
		fmt.Fprintln(&sums, path, run.Sum(content))
		return err
	}))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(sums.String()), 0o644))
}

// window TIME sets $WINDOW to how long a profile must last now to hold that much CPU time.
func window(ts *testscript.TestScript, _ bool, args []string) {
	d, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Setenv("WINDOW", fixture.Stretch(d).Round(time.Millisecond).String())
}

// parca VARIABLE starts a local server that follows Parca's API, and sets the variable to its URL.
func parca(ts *testscript.TestScript, _ bool, args []string) {
	store := storetest.Parca()
	ts.Defer(store.Close)
	ts.Setenv(args[0], store.URL)
}

// address VARIABLE finds a free port on loopback.
func address(ts *testscript.TestScript, _ bool, args []string) {
	free, err := fixture.FreeAddress()
	ts.Check(err)
	ts.Setenv(args[0], free)
}

func eventually(holds func() bool) bool {
	for end := time.Now().Add(2 * time.Minute); !holds() && time.Now().Before(end); {
		time.Sleep(20 * time.Millisecond)
	}
	return holds()
}

// await FILE... waits until each has some content.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		if !eventually(func() bool { content, _ := os.ReadFile(ts.MkAbs(name)); return len(content) > 0 }) {
			ts.Fatalf("%s was never written", name)
		}
	}
}

// interrupt STATUS FILE ARGS... runs whet until FILE holds some process ids, and presses Ctrl-C.
// whet must exit with that status, unless it is "any", and those processes must be gone.
func interrupt(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("whet", args[2:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	for _, name := range []string{"PATH", "HOME", "GOCACHE", "TMPDIR", "WORK"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	await(ts, false, args[1:2])
	ts.Check(cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); args[0] != "any" && (err != nil || args[0] != "0") {
		checkStatus(ts, err, args[0])
	}
	for word := range strings.FieldsSeq(ts.ReadFile(args[1])) {
		pid, err := strconv.Atoi(word)
		ts.Check(err)
		// In a container, nothing may collect an orphan that has ended.
		gone := func() bool {
			stat, _ := os.ReadFile("/proc/" + word + "/stat")
			return !proc.Alive(pid) || strings.Contains(string(stat), ") Z ")
		}
		if !eventually(gone) {
			ts.Fatalf("process %d outlived whet", pid)
		}
	}
}

func output(t testing.TB, dir string, command ...string) []byte {
	t.Helper()
	cmd, stderr := exec.Command(command[0], command[1:]...), new(bytes.Buffer)
	cmd.Dir, cmd.Stderr = dir, stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, stderr)
	}
	return out
}
