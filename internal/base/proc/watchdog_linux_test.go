package proc

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// The grandchildren stay in the group, clear their environment, leave the group, and leave it and clear it.
const leaveGrandchildren = `sleep 120 & env -i sleep 120 &
(setsid sh -c 'echo started; exec sleep 120' &)
(setsid env -i sh -c 'echo started; exec sleep 120' & wait) &
wait`

func TestAKilledWhetLeavesNoProcess(t *testing.T) {
	if os.Getenv("PLAY_WHET") != "" {
		defer AdoptOrphans()()
		cmd := shell(leaveGrandchildren)
		cmd.Stdout = os.Stdout
		_, _ = Run(t.Context(), cmd)
		return
	}
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	// The pipe reaches its end only when no process holds it any more.
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	whet := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	whet.Env, whet.Stdout = append(os.Environ(), "PLAY_WHET=1"), to
	if err := errors.Join(whet.Start(), to.Close(), from.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(from)
	for range 2 {
		if line, err := output.ReadString('\n'); line != "started\n" {
			t.Errorf("got %q, %v", line, err)
		}
	}
	_, _ = whet.Process.Kill(), whet.Wait()
	if _, err := io.Copy(io.Discard, output); err != nil {
		t.Errorf("a grandchild lives on: %v", err)
	}
}
