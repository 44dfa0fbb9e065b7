package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// repeatEvery is how often a long step is sent again. Some clients give up on a call that shows no progress.
const repeatEvery = 5 * time.Second

// notifier sends a job's steps to the client. It drops the notes, which quote the program's output.
type notifier struct {
	progress.Silent
	send func(count int, step string)

	mu    sync.Mutex
	count int
	step  string
}

// reportProgress returns the reporter of one call. The caller must call stop before it answers.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest) (_ progress.Reporter, stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return progress.Silent{}, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	n := &notifier{send: func(count int, step string) {
		if ctx.Err() == nil {
			// The work matters more than news of it.
			_ = req.Session.NotifyProgress(context.WithoutCancel(ctx), &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(count), Message: step})
		}
	}}
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for {
			select {
			case <-time.After(repeatEvery):
				n.notify("")
			case <-ctx.Done():
				return
			}
		}
	})
	return n, func() {
		cancel()
		repeating.Wait()
	}
}

// Step names the work that starts now.
func (n *notifier) Step(format string, args ...any) {
	const longest = 120
	n.notify(unit.Shorten(redact.Clean(fmt.Sprintf(format, args...)), longest))
}

// notify sends a step, or for "" the last one again.
func (n *notifier) notify(step string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if step != "" {
		n.step = step
	}
	n.count++
	n.send(n.count, n.step)
}
