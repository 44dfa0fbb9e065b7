//go:build unix

package proc

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func shell(script string) Cmd { return Cmd{Path: "/bin/sh", Args: []string{"-c", script}} }

func TestGrandchildrenEndToo(t *testing.T) {
	for _, ending := range []string{"exit 3", "wait"} {
		// The pipe reaches its end only when no process holds it any more.
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cmd := shell("sleep 600 2>/dev/null & echo started >&2; " + ending)
		cmd.Stdout = w
		if ending == "wait" {
			cmd.Line = func(string) bool { cancel(); return false }
		}
		res, err := Run(ctx, cmd)
		if cancel(); res.Exit != 3 && !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %+v, %v", ending, res, err)
		}
		_, _ = w.Close(), r.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := r.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the grandchild lives on", ending)
		}
	}
}

func TestTimeoutEndsAChildThatIgnoresSignals(t *testing.T) {
	cmd := shell("trap '' QUIT TERM; sleep 600")
	cmd.Timeout = 50 * time.Millisecond
	if res, err := Run(t.Context(), cmd); err != nil || !res.TimedOut || res.OK() {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestOnePipeKeepsTheOrderOfBothStreams(t *testing.T) {
	const pairs = 500
	cmd := shell(strings.Repeat("echo out; echo err >&2; ", pairs))
	cmd.OnePipe = true
	if res, err := Run(t.Context(), cmd); err != nil || res.Output != strings.Repeat("out\nerr\n", pairs) {
		t.Errorf("got %.200q, %v", res.Output, err)
	}
}

func TestOutputIsBoundedAndKeepsBothEnds(t *testing.T) {
	cmd, lines := shell("echo first; yes filler | head -n 200000; printf last"), 0
	cmd.Line = func(string) bool { lines++; return false }
	res, err := Run(t.Context(), cmd)
	if err != nil || lines != 200002 || len(res.Output) > 4*keptBytes || !strings.HasPrefix(res.Output, "first\n") || !strings.HasSuffix(res.Output, "last\n") {
		t.Errorf("saw %d lines and kept %d bytes: %v", lines, len(res.Output), err)
	}
}
