//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// testdata/stored is a module with a baseline, and in its folder "home" a run of its benchmark
// and one of its program. They are as the first release of format 1 wrote them, and must never be edited.
// The benchmark reports a time that follows from a count, so the jobs give the same verdict on any machine.
const storedRoot = "/home/dev/shop"

var storedGoVersion = regexp.MustCompile(`"go_version": *"[^"]*"`)

// restore DIR makes a copy of testdata/stored, whose runs seem to have been captured there with this Go.
func restore(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.CopyFS(dir, os.DirFS(ts.Getenv("STORED"))))
	ts.Check(os.Rename(filepath.Join(dir, "home"), filepath.Join(dir, ".whet")))
	ts.Check(ts.Exec("go", "env", "GOVERSION"))
	version := fmt.Appendf(nil, `"go_version": %q`, strings.TrimSpace(ts.ReadFile("stdout")))
	quotedDir, err := json.Marshal(dir)
	ts.Check(err)
	files, err := filepath.Glob(filepath.Join(dir, ".whet", "runs", "*", "*.json"))
	ts.Check(err)
	for _, file := range files {
		content := bytes.ReplaceAll([]byte(ts.ReadFile(file)), []byte(storedRoot), bytes.Trim(quotedDir, `"`))
		ts.Check(os.WriteFile(file, storedGoVersion.ReplaceAllLiteral(content, version), 0o600))
	}
}
