package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// goroutines notes which are left when a benchmark ends. If there are many, it does so for fewer
// operations too: a pool stays the same size, and a leak grows.
func (c *Capture) goroutines(ctx context.Context, w *run.Workload, index int) error {
	const mostOps, many = 200, 10
	p := c.Suite.Graph.Package(w.Package)
	ops := min(mostOps, workload.OpsFor(w, 200*time.Millisecond))
	if p.Module == nil || c.Suite.Tool.Cached(p.Module) || ops < 3 {
		return nil
	}
	first := len(w.Profiles)
	variant := agent.InTests(c.Suite.Tool, c.Suite.Graph, p, c.Variant)
	for _, ops := range []int{ops, (ops + 1) / 2, 1} {
		dir, err := c.Suite.Tool.TempDir("agent")
		if err != nil {
			return err
		}
		control := agent.Control{Dir: dir}
		_, err = c.Suite.Run(ctx, w, workload.Job{Variant: variant, Ops: ops, Env: control.Env(agent.AtExit("settle", "stacks:end")...)})
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			c.Run.Gaps = append(c.Run.Gaps, result.Gap{
				What: "the goroutines of " + w.Name, Why: "were not counted: the tests do not build with whet's agent", Detail: broken.Output, Remedy: "upgrade whet",
			})
			return nil
		} else if err != nil {
			return err
		}
		dump, _ := os.ReadFile(control.File("end")) // with no exit hook there is none
		if len(dump) == 0 {
			return nil
		}
		snapshot := run.Profile{Kind: run.Goroutine, Ops: ops, At: float64(ops)}
		if snapshot.File, err = c.Run.Store(fmt.Sprintf("%03d-goroutine-%d", index+1, ops), dump); err != nil {
			return err
		}
		w.Profiles = append(w.Profiles, snapshot)
		if bytes.HasPrefix(dump, []byte("goroutine ")) && bytes.Count(dump, []byte("\ncreated by ")) < many && len(w.Profiles) == first+1 {
			break
		}
	}
	return nil
}
