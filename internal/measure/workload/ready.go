package workload

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// Ready is the sign that a service takes work. With none, that is when the port of its load is open.
type Ready struct {
	URL     string        // that answers with success
	Address string        // that takes connections
	Text    string        // that the service writes
	After   time.Duration // from its start
}

// ParseReady reads a URL, tcp://HOST:PORT, log:TEXT or a time.
func ParseReady(text string) (Ready, error) {
	if line, ok := strings.CutPrefix(text, "log:"); ok && strings.TrimSpace(line) == "" {
		return Ready{}, fault.New("--ready log: names no text").Try("give what the service writes once it is ready, as in 'log:listening on'")
	} else if ok {
		return Ready{Text: strings.TrimSpace(line)}, nil
	}
	if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
		return Ready{After: wait}, nil
	}
	address, isPort := strings.CutPrefix(text, "tcp://")
	u, err := traffic.ParseURL(address)
	switch {
	case err != nil:
		return Ready{}, fault.From(err).Try("give --ready a URL, tcp://HOST:PORT, log:TEXT or a time such as 2s")
	case isPort && u.Port() == "":
		return Ready{}, fault.New("--ready %s names no port", text).Try("write it like tcp://localhost:8080")
	case isPort:
		return Ready{Address: u.Host}, nil
	}
	return Ready{URL: u.String(), Address: load.Address(u)}, nil
}

// address is where the service must listen. It is empty for one that a driver loads, unless Ready has one.
func (p *Program) address() string {
	switch {
	case p.Load.Socket != "":
		return p.Load.Socket
	case p.Driver != "":
		return p.Ready.Address
	}
	return load.Address(p.Load.Source.Requests[0].Origin)
}

func (p *Program) listening(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := p.Load.Dial(ctx, "", address)
	return err == nil && conn.Close() == nil
}

// checkFree makes sure that the load will not go to some other process.
func (p *Program) checkFree(ctx context.Context) error {
	if address := p.address(); address != "" && p.listening(ctx, address) {
		return fault.New("something already listens on %s, and would get the load", address).
			Try("stop it, or use another port; to profile a server that is already running, use `whet attach`")
	}
	return nil
}

func (p *Program) answers(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	client := p.Load.Client(1)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < 300
}

// readiness returns a function that reports whether a service is ready, and the words for what it waits for.
func (r *Running) readiness(ctx context.Context) (isReady func() bool, sign string) {
	p := r.suite.Program
	switch {
	case p.Ready.URL != "":
		return func() bool { return p.answers(ctx, p.Ready.URL) }, "on " + p.Ready.Address
	case p.Ready.Address != "":
		return func() bool { return p.listening(ctx, p.Ready.Address) }, "on " + p.Ready.Address
	case p.Ready.Text != "":
		search := &outputSearch{text: []byte(p.Ready.Text), paths: r.outputs, offsets: make([]int64, len(r.outputs))}
		return search.found, fmt.Sprintf("and wrote %q", p.Ready.Text)
	case p.Ready.After > 0 || p.address() == "":
		return func() bool { return time.Since(r.Started) >= p.Ready.After }, "after " + unit.Wait(p.Ready.After)
	}
	return func() bool { return p.listening(ctx, p.address()) }, "on " + p.address()
}

// outputSearch looks for a text in files that grow.
type outputSearch struct {
	text    []byte
	paths   []string
	offsets []int64
}

func (s *outputSearch) found() bool {
	for i, path := range s.paths {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		const mostAtOnce = 16 << 20
		added, _ := io.ReadAll(io.NewSectionReader(file, s.offsets[i], mostAtOnce)) // the rest is read the next time
		_ = file.Close()
		if bytes.Contains(added, s.text) {
			return true
		}
		// The start of the text may be at the end.
		s.offsets[i] += int64(max(0, len(added)-len(s.text)))
	}
	return false
}

// AwaitReady waits until a service takes work. Connect must follow.
func (s *Suite) AwaitReady(ctx context.Context, w *run.Workload, r *Running) error {
	isReady, sign := r.readiness(ctx)
	for pause := 2 * time.Millisecond; !isReady(); pause = min(pause*5/4, 100*time.Millisecond) {
		f := &Failure{Name: w.Name, Remedy: "check its arguments, and that it listens where --load points"}
		if s.Program.Ready != (Ready{}) {
			f.Remedy = "check its arguments, and what --ready waits for"
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.Done():
			f.Why = fmt.Sprintf("exited with status %d before it was ready %s", r.Wait().Exit, sign)
		case <-time.After(pause):
			if time.Since(r.Started) < s.Timeout+s.Program.Ready.After {
				continue
			}
			f.Why = fmt.Sprintf("was not ready %s within %s", strings.Replace(sign, "and wrote", "and did not write", 1), unit.Wait(s.Timeout))
			f.Remedy += "; raise --timeout if it is slow to start"
			f.AtLimit = true
		}
		f.Output = Excerpt(r.Output())
		return f
	}
	return nil
}
