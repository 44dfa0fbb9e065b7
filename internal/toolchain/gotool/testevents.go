package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
)

// TestEvent is an event of go tool test2json. Test is empty for the package as a whole.
type TestEvent struct{ Action, Test, Output string }

// TestEvents converts what a test binary printed under -test.v=test2json.
func (t *Tool) TestEvents(ctx context.Context, output io.Reader) ([]TestEvent, error) {
	var stdout bytes.Buffer
	// The go command builds this tool on demand, and the user's build flags are not meant for it.
	env := slices.Concat(t.Environ(t.Dir), t.env, []string{"GOFLAGS=-buildvcs=false"})
	res, err := proc.Run(ctx, proc.Cmd{Path: t.path, Args: []string{"tool", "test2json"}, Dir: t.Dir, Env: env, Stdin: output, Stdout: &stdout})
	if err != nil {
		return nil, err
	}
	if !res.OK() {
		if full := fault.DiskFull(res.Output); full != nil {
			return nil, full
		}
		return nil, fault.New("`go tool test2json` failed").Quote(res.Output).Try("mend your Go installation until `go test -json` works here")
	}
	var events []TestEvent
	for decoder := json.NewDecoder(&stdout); decoder.More(); {
		var e TestEvent
		if err := decoder.Decode(&e); err != nil {
			return nil, fmt.Errorf("reading test2json's output: %w", err)
		}
		events = append(events, e)
	}
	return events, nil
}
