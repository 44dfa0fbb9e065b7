//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/measure/fixture"
)

// agent is the SDK's client of a whet mcp, which runs as a process of its own.
type agent struct {
	*sdk.ClientSession
	t *testing.T

	mu    sync.Mutex
	steps []string
}

// writeFiles writes those of a txtar archive.
func writeFiles(t *testing.T, dir, archive string) {
	t.Helper()
	for _, f := range txtar.Parse([]byte(archive)).Files {
		path := filepath.Join(dir, f.Name)
		fixture.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		fixture.Must(t, os.WriteFile(path, f.Data, 0o644))
	}
}

func newAgent(t *testing.T, dir string) *agent {
	t.Helper()
	a := &agent{t: t}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.steps = append(a.steps, req.Params.Message)
		},
	})
	cmd := exec.Command("whet", "mcp")
	cache := strings.TrimSpace(string(output(t, dir, "go", "env", "GOCACHE")))
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, append(os.Environ(), "GOCACHE="+cache, "XDG_CACHE_HOME="+t.TempDir())
	var err error
	a.ClientSession, err = client.Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	fixture.Must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// try calls a tool with some JSON, and returns the text of its answer.
func (a *agent) try(ctx context.Context, tool, arguments string) (text string, isError bool, err error) {
	params := &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken(tool)
	res, err := a.CallTool(ctx, params)
	if err != nil {
		return "", false, err
	}
	return res.Content[0].(*sdk.TextContent).Text, res.IsError, nil
}

// refused checks that a call fails, and says why.
func (a *agent) refused(tool, arguments, why string) {
	a.t.Helper()
	text, isError, err := a.try(a.t.Context(), tool, arguments)
	if err != nil || !isError || !strings.Contains(text, why) {
		a.t.Errorf("%s %s: want an error with %q, got %s, %v", tool, arguments, why, text, err)
	}
}

const mcpProject = `
-- outside/go.mod --
module outside

go 1.24
-- outside/x.go --
package outside
-- outside/cpu.pprof --
-- project/go.mod --
module m

go 1.24

require outside v0.0.0

replace outside => ../outside
-- project/m.go --
package m
-- project/cmd/main.go --
package main

func main() {}
-- project/profiles/notes.txt --
-- project/far.txt --
GET http://example.invalid/
-- project/whet.toml --
[workloads.far]
program = "./cmd"
load = "example.invalid/"
repeat = true

[workloads.login]
program = "./cmd"
load = "localhost:1/"
login = { url = "http://example.invalid/login" }
`

func TestTheServerKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	writeFiles(t, top, mcpProject)
	dir := filepath.Join(top, "project")
	fixture.Must(t, os.Symlink("../outside", filepath.Join(dir, "link")))
	fixture.Must(t, os.Symlink("../../outside/cpu.pprof", filepath.Join(dir, "profiles", "cpu.pprof")))
	a := newAgent(t, dir)

	tools, err := a.ListTools(t.Context(), nil)
	fixture.Must(t, err)
	names := ""
	for _, tool := range tools.Tools {
		if names += tool.Name + " "; tool.OutputSchema == nil {
			t.Errorf("%s has no type of result", tool.Name)
		}
	}
	for _, name := range []string{"compare ", "diagnose ", "explain ", "extract ", "fix ", "verify "} {
		if !strings.Contains(names, name) {
			t.Errorf("the tools are %s", names)
		}
	}

	const outside = "works only under that folder"
	for _, c := range [][3]string{
		{"diagnose", `{"dir": ".."}`, outside},
		{"diagnose", `{"dir": "link"}`, outside},
		{"diagnose", `{"packages": ["../outside"]}`, outside},
		{"diagnose", `{"packages": ["./link/..."]}`, outside},
		{"diagnose", `{"packages": ["outside"]}`, outside},
		{"diagnose", `{"packages": ["strings"]}`, outside},
		{"diagnose", `{"program": "cmd/gofmt"}`, outside},
		{"diagnose", `{"files": ["link/cpu.pprof"]}`, outside},
		{"diagnose", `{"files": ["profiles"]}`, outside},
		{"diagnose", `{"program": "./cmd", "load": {"url": "localhost:1", "targets": "../outside/x.go"}}`, outside},
		{"verify", `{"patch": "../outside/x.go"}`, outside},
		{"compare", `{"old": "../outside", "new": "cmd"}`, outside},

		{"diagnose", `{"packages": ["-toolexec=false"]}`, "not a package pattern"},
		{"diagnose", `{"program": "example.invalid/tool@latest"}`, "not a package pattern"},
		{"diagnose", `{"packages": ["."], "tags": "a -exec=false"}`, "not a list of build tags"},
		{"diagnose", `{"packages": ["."], "args": ["-test.cpuprofile=x"]}`, "are for a program"},
		{"compare", `{"old": "--output=x"}`, "not a side"},
		{"verify", `{"run": "../outside"}`, "not the id of a run"},
		{"verify", `{"vouch": ["F"]}`, "vouch"},
		{"verify", `{"assume": ["F: false"]}`, "assume"},

		{"fix", `{"write": true}`, "whet mcp --write"},
		{"extract", `{"write": true}`, "whet mcp --write"},
		{"diagnose", `{"program": "./cmd", "load": {"url": "example.invalid/"}}`, "whet mcp --remote-load"},
		{"diagnose", `{"program": "./cmd", "load": {"url": "http://localhost@example.invalid/"}}`, "whet mcp --remote-load"},
		{"diagnose", `{"program": "./cmd", "load": {"url": "", "targets": "far.txt"}}`, "whet mcp --remote-load"},
		{"diagnose", `{"workload": "far"}`, "whet mcp --remote-load"},
		{"diagnose", `{"workload": "login"}`, "whet mcp --remote-load"},
	} {
		a.refused(c[0], c[1], c[2])
	}

	writeFiles(t, dir, "-- whet.toml --\n[workloads.far]\npackages = [\".\"]\nbuild-flag = [\"-toolexec=false\"]\n")
	a.refused("diagnose", `{"workload": "far"}`, "has changed since the server started")

	// A run is a file too, which an agent could have written.
	const id = "20260101-000000-aaaa"
	root, err := filepath.EvalSymlinks(dir)
	fixture.Must(t, err)
	for why, fields := range map[string]map[string]any{
		"--build-flag=-toolexec=false": {"build_flags": []string{"-toolexec=false"}},
		"may write a file":             {"args": []string{"-test.cpuprofile=../x"}},
		outside:                        {"dir": filepath.Dir(root)},
		"whet mcp --repeat":            {"kind": "run"},
		"whet mcp --remote-load":       {"kind": "run", "load_flags": []string{"--load=example.invalid/"}},
		"must come from a workload":    {"kind": "run", "load_flags": []string{"--driver=false"}},
	} {
		manifest := map[string]any{"format": 1, "id": id, "kind": "bench", "status": "complete", "root": root, "dir": root, "workloads": []any{map[string]any{}}}
		for key, value := range fields {
			manifest[key] = value
		}
		text, err := json.Marshal(manifest)
		fixture.Must(t, err)
		writeFiles(t, dir, "-- .whet/runs/"+id+"/manifest.json --\n"+string(text))
		a.refused("verify", `{}`, why)
	}
}

func TestTheServerPrintsNothingButProtocol(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"--json"}, {"--json", "--assume", "no colon"}} {
		cmd := exec.Command("whet", append([]string{"mcp"}, flags...)...)
		var stdout bytes.Buffer
		cmd.Dir, cmd.Stdout = t.TempDir(), &stdout
		if err := cmd.Run(); (err != nil) != (len(flags) > 1) || stdout.Len() > 0 {
			t.Errorf("%q: %v, and it prints %s", flags, err, &stdout)
		}
	}
}
