//go:build slow

package html_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"whet.example/whet/internal/measure/fixture"
)

type chromium struct{ ctx context.Context }

func startChromium(t testing.TB, path string) driver {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(patience),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, expire := context.WithTimeout(context.Background(), patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx) // it ends with the browser
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // quit ends a browser that does not close
		quit()
		expire()
		watchers.Wait()
	})
	fixture.Must(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")))
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("the console says: %+v", m)
		}
	})
	watchers.Go(func() {
		for r, err := range requests {
			if err != nil {
				return
			}
			if r.Type != network.ResourceTypeDocument || !strings.HasPrefix(r.Request.URL, "file:") {
				t.Errorf("the page asks for %.200s", r.Request.URL)
			}
		}
	})
	return chromium{ctx}
}

func (c chromium) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromium) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromium) evaluate(script string) ([]byte, error) {
	value, err := chromedp.Run(c.ctx, chromedp.Evaluate[any](script))
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (c chromium) point(x, y float64, clicks int) error {
	steps := []chromedp.Action[chromedp.Void]{chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y)}
	for i := range clicks {
		steps = append(steps, chromedp.MouseClickXY(x, y, chromedp.ClickCount(i+1)))
	}
	return chromedp.Do(c.ctx, steps...)
}

func (c chromium) press(keys string) error { return chromedp.Do(c.ctx, chromedp.KeyEvent(keys)) }

func (c chromium) pdf() ([]byte, error) { return chromedp.Run(c.ctx, chromedp.PrintToPDF()) }
