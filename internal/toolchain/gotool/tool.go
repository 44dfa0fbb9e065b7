// Package gotool drives the user's go command: it lists packages and builds variants of them,
// without writing to the user's tree or to the module cache.
package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/toolchain/treecopy"
)

// oldestGo is the first release with all the test flags and linker flags that whet uses.
const oldestGo = "go1.23"

// Env is what the go command says about itself and the current module.
type Env struct {
	GOVERSION, GOOS, GOARCH, GOROOT string
	GOMOD, GOWORK, GOMODCACHE       string
	GOFLAGS                         string
}

// Tool is a go command, a folder to run it in, and the user's build flags.
// Its methods are safe for concurrent use.
type Tool struct {
	Env Env
	Dir string

	path     string
	env      []string
	flags    buildFlags
	temp     *proc.TempDir
	scratch  string         // the path of temp, with its links resolved
	tree     *treecopy.Tree // nil until Isolate
	treeTemp *proc.TempDir  // that holds it
	// copyTemps has as its keys the *proc.TempDir of each private copy, those of the forks too.
	copyTemps *sync.Map

	mu     sync.Mutex
	copies map[string]privateCopy // by the module's folder in the module cache
	builds map[string]func() (string, error)
	// rootTemp holds the GOROOT of links, once a variant has needed it.
	rootTemp *proc.TempDir
}

// Open finds the go command. The caller must Close the tool.
func Open(ctx context.Context, dir string, flags []string) (*Tool, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return nil, fault.New("the go command is not on PATH, and whet needs it to build your code").
			Try("install Go from https://go.dev/dl, or add its bin folder to PATH")
	}
	return open(ctx, &Tool{Dir: dir, path: path}, flags)
}

// OpenRelease is Open with a given go command, which keeps to its own release whatever go.mod asks for.
func OpenRelease(ctx context.Context, path, dir string, flags []string) (*Tool, error) {
	return open(ctx, &Tool{Dir: dir, path: path, env: []string{"GOTOOLCHAIN=local", "GOROOT="}}, flags)
}

func open(ctx context.Context, t *Tool, flags []string) (*Tool, error) {
	temp, err := proc.NewTempDir()
	if err != nil {
		return nil, err
	}
	t.temp, t.copyTemps = temp, new(sync.Map)
	t.scratch, t.copies, t.builds = temp.Path, map[string]privateCopy{}, map[string]func() (string, error){}
	if err := t.readEnv(ctx, flags); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tool) readEnv(ctx context.Context, flags []string) error {
	if resolved, err := filepath.EvalSymlinks(t.scratch); err == nil {
		t.scratch = resolved
	}
	if err := os.Mkdir(filepath.Join(t.scratch, "t"), 0o700); err != nil {
		return err
	}
	out, res, err := t.run(ctx, "env", "-json", "GOVERSION", "GOOS", "GOARCH", "GOROOT", "GOMOD", "GOWORK", "GOMODCACHE", "GOFLAGS")
	if err != nil {
		return err
	}
	if !res.OK() || json.Unmarshal(out, &t.Env) != nil {
		return fault.New("`go env` failed").Quote(res.Output).Try("mend your Go installation or go.mod until `go env` works here")
	}
	if t.Env.GOMOD == os.DevNull {
		t.Env.GOMOD = ""
	}
	if t.Env.GOWORK == "off" {
		t.Env.GOWORK = ""
	}
	if release, _, _ := strings.Cut(t.Env.GOVERSION, " "); version.IsValid(release) && version.Compare(release, oldestGo) < 0 {
		return fault.New("%s is too old: whet needs %s or later", release, oldestGo).
			Try("install a newer Go; the go line in your go.mod can stay as it is")
	}
	t.flags, err = parseFlags(t.Env.Flags(), flags)
	return err
}

// Close removes everything that the tool built or copied.
func (t *Tool) Close() {
	t.temp.Remove()
	t.treeTemp.Remove()
	t.rootTemp.Remove()
	for temp := range t.copyTemps.Range {
		temp.(*proc.TempDir).Remove()
	}
	t.copyTemps.Clear()
}

// TempDir makes a folder that lasts until Close.
func (t *Tool) TempDir(purpose string) (string, error) {
	return os.MkdirTemp(t.scratch, purpose+"-")
}

// Environ is the environment for a child that runs in dir. Its temporary files go where Close
// removes them, even if it is killed.
func (t *Tool) Environ(dir string) []string {
	tmp := filepath.Join(t.scratch, "t")
	return append(os.Environ(), "PWD="+dir, "TMPDIR="+tmp, "TMP="+tmp)
}

// run runs the go command. A failure for lack of space is an error; any other is in the result.
func (t *Tool) run(ctx context.Context, args ...string) ([]byte, proc.Result, error) {
	return t.runCommand(ctx, t.path, t.Dir, nil, args...)
}

func (t *Tool) runCommand(ctx context.Context, path, dir string, env []string, args ...string) ([]byte, proc.Result, error) {
	var stdout bytes.Buffer
	res, err := proc.Run(ctx, proc.Cmd{Path: path, Args: args, Dir: dir, Env: slices.Concat(t.Environ(dir), t.env, env), Stdout: &stdout})
	if err != nil {
		return nil, res, fmt.Errorf("go %s: %w", args[0], err)
	}
	if !res.OK() {
		err = fault.DiskFull(res.Output)
	}
	return stdout.Bytes(), res, err
}

// Root returns the folder of the workspace or else the module that holds dir, or "".
// It does not need the go command.
func Root(dir string) string {
	switch work := os.Getenv("GOWORK"); work {
	case "off":
	case "", "auto":
		if root := findUp(dir, "go.work"); root != "" {
			return root
		}
	default:
		return filepath.Dir(work)
	}
	return findUp(dir, "go.mod")
}

func findUp(dir, name string) string {
	for {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}
