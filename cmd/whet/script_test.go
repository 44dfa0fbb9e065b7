//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/goproxytest"
	"github.com/rogpeppe/go-internal/testscript"

	"whet.example/whet/internal/proc"
	"whet.example/whet/internal/run"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"whet": main})
}

// TestScripts drives the real binary and the real toolchain. Each script starts in an empty
// folder, with testdata/common at $COMMON and a module proxy that serves testdata/mod.
func TestScripts(t *testing.T) {
	proxy := goproxytest.NewTestServer(t, "testdata/mod", "127.0.0.1:0")
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOROOT").Output()
	common, absErr := filepath.Abs("testdata/common")
	if err != nil || absErr != nil {
		t.Fatal(err, absErr)
	}
	cache, root, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars, "GOCACHE="+cache, "GOPROXY="+proxy.URL, "GOSUMDB=off", "GOTOOLCHAIN=local", "HOME="+home, "COMMON="+common,
				"PATH="+filepath.Join(root, "bin")+string(filepath.ListSeparator)+env.Getenv("PATH"))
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
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": jsonHas, "snapshot": snapshot, "interrupt": interrupt},
	})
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
// PATH is keys and indexes, joined by dots; len is a length.
func jsonHas(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &value))
	for key := range strings.SplitSeq(args[1], ".") {
		list, isList := value.([]any)
		index, err := strconv.Atoi(key)
		switch object, _ := value.(map[string]any); {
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

// interrupt FILE ARGS... runs whet until FILE holds some process ids, and presses Ctrl-C. Those
// processes must then be gone.
func interrupt(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("whet", args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	for _, name := range []string{"PATH", "HOME", "GOCACHE", "TMPDIR", "WORK"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	eventually := func(holds func() bool) bool {
		for end := time.Now().Add(2 * time.Minute); !holds() && time.Now().Before(end); {
			time.Sleep(20 * time.Millisecond)
		}
		return holds()
	}
	var pids []byte
	eventually(func() bool { pids, _ = os.ReadFile(ts.MkAbs(args[0])); return len(pids) > 0 })
	ts.Check(cmd.Process.Signal(os.Interrupt))
	checkStatus(ts, cmd.Wait(), "130")
	for word := range strings.FieldsSeq(ts.ReadFile(args[0])) {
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
