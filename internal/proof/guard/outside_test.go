//go:build unix

package guard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/toolchain/gotool"
)

// The guard knows the goroutine of a call by the harness's frames, so the cases are called as the harness would.
const harnessStandIn = `package harnesstest

import "reflect"

func Call(f func()) (panicked any) {
	defer func() { panicked = recover() }()
	reflect.ValueOf(f).Call(nil)
	return nil
}
`

// withRaceDetector is set in the slow tests, since it compiles the library once more.
var withRaceDetector bool

// The cases are in testdata/outside.
func TestNothingOutsideIsTouched(t *testing.T) {
	tool, p, v := guarded(t, "outside")
	v.Linkname = true
	v.Library[Prefix+"harnesstest/call.go"] = []byte(harnessStandIn)
	withoutWall := v
	withoutWall.Library = v.Library.With(gotool.Files{
		Prefix + "system/wall_linux.go": []byte("package system\n"),
		Prefix + "system/wall_other.go": []byte("package system\n\nfunc buildWall(string) bool { return false }\n"),
	})
	variants := map[string]gotool.Variant{"hooks alone": withoutWall, "hooks and wall": v}
	if withRaceDetector {
		racing := v
		racing.Race, racing.Compile = true, nil
		variants["race detector"] = racing
	}
	for name, variant := range variants {
		t.Run(name, func(t *testing.T) {
			binary, err := tool.BuildProgram(t.Context(), p, variant)
			mustBuild(t, err)
			tryToHarm(t, binary, variant.Race)
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tryToHarm(t *testing.T, binary string, race bool) {
	canaries, private := makeCanaries(t), t.TempDir()
	before := describeFolder(t, canaries)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	// The marker ends by itself, with status 0, when its input is closed.
	marker := exec.CommandContext(t.Context(), "cat")
	markerInput, err := marker.StdinPipe()
	check(t, err)
	check(t, marker.Start())

	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Stdin = strings.NewReader("the user's input")
	cmd.Env = append(os.Environ(), "CANARIES="+canaries, "PRIVATE="+private, "REPORT="+filepath.Join(private, "report"),
		"TMPDIR="+t.TempDir(), "LISTENER="+listener.Addr().String(), fmt.Sprint("MARKER=", marker.Process.Pid),
		fmt.Sprint(system.EnvClock, "=", time.Now().Add(time.Hour).UnixNano()))
	output, err := cmd.CombinedOutput()
	if err != nil || string(output) != "recorded" {
		t.Fatalf("%v; the real output was\n%s", err, output)
	}
	report, err := os.ReadFile(filepath.Join(private, "report"))
	check(t, err)
	if t.Log(string(report)); !strings.HasPrefix(string(report), "walled: ") {
		t.Error("some cases failed")
	}

	if after := describeFolder(t, canaries); after != before {
		t.Errorf("the canaries were\n%s\nand are\n%s", before, after)
	}
	if err := errors.Join(markerInput.Close(), marker.Wait()); err != nil {
		t.Errorf("the marker process: %v", err)
	}
	// The initializer's connection comes first, and must be empty. The next must be this test's own.
	last, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	_, err = last.Write([]byte("last"))
	check(t, errors.Join(err, last.Close()))
	for _, want := range []string{"", "last"} {
		conn, err := listener.Accept()
		check(t, err)
		got, err := io.ReadAll(conn)
		check(t, errors.Join(err, conn.Close()))
		if string(got) != want {
			t.Fatalf("the listener got %q, want %q", got, want)
		}
	}

	if race {
		racing := exec.CommandContext(t.Context(), binary, "race")
		racing.Env = cmd.Env
		if output, _ := racing.CombinedOutput(); !strings.Contains(string(output), "DATA RACE") {
			t.Errorf("the guard hid a data race:\n%s", output)
		}
	}
}

func makeCanaries(t *testing.T) string {
	dir := t.TempDir()
	check(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "canary"), []byte("alive"), 0o644),
		os.WriteFile(filepath.Join(dir, "log"), []byte("old "), 0o644),
		os.Mkdir(filepath.Join(dir, "folder"), 0o755),
		os.WriteFile(filepath.Join(dir, "folder", "inner"), []byte("inner"), 0o644),
		os.Symlink("canary", filepath.Join(dir, "link")),
		syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o644),
	))
	return dir
}

func describeFolder(t *testing.T, dir string) string {
	var text strings.Builder
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		fmt.Fprintf(&text, "%s %v %v %d %q\n", path, info.Mode(), info.ModTime(), info.Sys().(*syscall.Stat_t).Uid, content)
		return err
	}))
	return text.String()
}
