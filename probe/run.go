package probe

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/redact/rawfile"
)

// run is a run in whet's format 1.
type run struct {
	home, root string
	seconds    float64
	files      map[string][]byte
	profiles   []map[string]any
	gaps       []map[string]string
}

func newRun(home string, covers time.Duration) *run {
	root := moduleRoot()
	return &run{
		home: cmp.Or(home, os.Getenv("WHET_DIR"), filepath.Join(root, ".whet")), root: root,
		seconds: covers.Seconds(), files: map[string][]byte{}, gaps: []map[string]string{},
	}
}

// moduleRoot is the workspace or else the module around the current folder, or that folder.
func moduleRoot() string {
	here, _ := os.Getwd() // without it, paths are relative
	for _, name := range []string{"go.work", "go.mod"} {
		for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return dir
			}
		}
	}
	return here
}

func (r *run) add(kind string, content, base []byte) {
	file := func(name string, content []byte) string {
		name = "profiles/" + name + cmp.Or(map[string]string{"metrics": ".txt", "trace": ".out"}[kind], ".pb.gz")
		r.files[name] = masked(content)
		return name
	}
	profile := map[string]any{"kind": kind, "file": file(kind, content), "seconds": r.seconds}
	if base != nil {
		profile["base"] = file(kind+"-start", base)
	}
	r.profiles = append(r.profiles, profile)
}

func (r *run) gap(what, why, remedy string) {
	r.gaps = append(r.gaps, map[string]string{"what": what, "why": why, "remedy": remedy})
}

// masked returns a profile or a trace without the secrets in its labels and logs. Only this process knows its own.
func masked(content []byte) []byte {
	redact.Environment(os.Environ()) // the program may have set more since it started
	redact.Arguments(os.Args[min(1, len(os.Args)):])
	var out bytes.Buffer
	_ = rawfile.Copy(&out, bufio.NewReader(bytes.NewReader(content))) // buffers cannot fail
	return out.Bytes()
}

// write stores the run. Its manifest comes last, so that whet never meets half of one.
func (r *run) write() (path string, err error) {
	now := time.Now().UTC()
	id := now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	name, _ := os.Executable() // its arguments may hold secrets, and are left out
	name = filepath.Base(name)
	var manifest bytes.Buffer
	err = json.NewEncoder(&manifest).Encode(map[string]any{
		"format": 1, "id": id, "kind": "probe", "created": now, "status": "complete", "root": r.root, "dir": r.root, "patterns": []string{name},
		"go_version": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH, "procs": runtime.GOMAXPROCS(0), "gaps": r.gaps,
		"workloads": []any{map[string]any{"kind": "live", "name": name, "profiles": r.profiles}},
	})
	path = filepath.Join(r.home, "runs", id)
	err = errors.Join(err, os.MkdirAll(filepath.Join(path, "profiles"), 0o700))
	write := func(name string, content []byte) {
		if err == nil {
			err = os.WriteFile(filepath.Join(path, name), content, 0o600)
		}
	}
	for name, content := range r.files {
		write(name, content)
	}
	write("../.gitignore", []byte("*\n"))
	if write("manifest.part", manifest.Bytes()); err == nil {
		err = os.Rename(filepath.Join(path, "manifest.part"), filepath.Join(path, "manifest.json"))
	}
	if err != nil {
		_ = os.RemoveAll(path)
		return "", fmt.Errorf("cannot write the run (choose a folder with WHET_DIR or probe.Dir): %w", err)
	}
	return path, nil
}
