package workload

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/replies"
)

// Aspect is one thing that a program was seen to do: a command's text, such as its standard
// output, or a service's reply.
type Aspect struct {
	Name, Text string
	replies.Exchange
}

// Exchanges returns the requests and replies of a service's runs.
func Exchanges(runs [][]Aspect) [][]replies.Exchange {
	all := make([][]replies.Exchange, len(runs))
	for i, aspects := range runs {
		for _, a := range aspects {
			all[i] = append(all[i], a.Exchange)
		}
	}
	return all
}

// Behaviour runs a job once, and returns what its user would see: a command's exit status and
// output, or a service's responses to every target of its load. The program is built as the job's
// Variant, and gets the job's Env on top of whet's own environment.
func (s *Suite) Behaviour(ctx context.Context, w *run.Workload, job Job) (aspects []Aspect, err error) {
	if w.Kind == run.Service {
		err = s.serve(ctx, w, job, func(r *Running) error {
			aspects = s.responses(ctx, r.Ended)
			return nil
		})
		return aspects, err
	}
	r, err := s.finish(ctx, w, job)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	aspects = []Aspect{{Name: "exit status", Text: strconv.Itoa(r.Wait().Exit)}}
	for _, stream := range [][2]string{{"standard output", "stdout"}, {"standard error", "stderr"}} {
		f, err := os.Open(r.File(stream[1]))
		if err != nil {
			return nil, err
		}
		// Each variant is built in a folder of its own, which a usage message may print.
		aspects = append(aspects, Aspect{Name: stream[0], Text: strings.ReplaceAll(digest(f, 16<<20), filepath.Dir(r.Binary), "")})
		_ = f.Close()
	}
	return aspects, nil
}

// digest returns the start of a stream, and a hash of the rest.
func digest(r io.Reader, most int64) string {
	start, err := io.ReadAll(io.LimitReader(r, most))
	rest := sha256.New()
	if n, _ := io.Copy(rest, r); n > 0 {
		start = fmt.Appendf(start, "\n(more, with the hash %x)", rest.Sum(nil))
	}
	if err != nil {
		start = append(start, "\n(cut short)"...)
	}
	return string(start)
}

const (
	// A load of few targets is repeated, since its placeholders and the service's state vary.
	fewestRequests = 200
	mostRows       = 2000
	// A body past largestBody, and any once keptBodies are held, is compared by its digest.
	largestBody = 4 << 20
	keptBodies  = 64 << 20
	// mostTimeouts is after how many timeouts in a row a service is taken to hang.
	mostTimeouts = 3
)

// responses sends every target of the load, one at a time, however long that takes. Only the
// requests that follow those are held to the suite's timeout.
func (s *Suite) responses(ctx context.Context, ended func() bool) (aspects []Aspect) {
	o := s.Program.Load
	client := o.Client(1)
	defer client.CloseIdleConnections()
	targets, start := len(o.Source.Requests), time.Now()
	room, timeouts := keptBodies, 0
	for i := range max(targets, fewestRequests, min(o.Source.Rows, mostRows)) {
		repeated := i >= targets
		if ctx.Err() != nil || ended() || (repeated && time.Since(start) > s.Timeout) {
			break
		}
		e := o.Source.Entry(int64(i))
		reply := &replies.Reply{Err: context.DeadlineExceeded, Latency: o.Timeout}
		if timeouts < mostTimeouts {
			one, cancel := context.WithTimeout(ctx, o.Timeout)
			reply = exchange(one, client, o.Source.Requests[i%targets].Origin, e, min(largestBody, room))
			cancel()
		}
		room -= reply.Body.Kept()
		if reply.Err != nil && load.ErrorKind(reply.Err) == result.ErrorTimeout {
			timeouts++
		} else {
			timeouts = 0
		}
		request := traffic.Entry{Method: e.Method, URI: e.URI} // its header and body are not needed again
		aspects = append(aspects, Aspect{Exchange: replies.Exchange{Request: request, Reply: reply, Repeated: repeated}})
	}
	return aspects
}

func exchange(ctx context.Context, client *http.Client, origin *url.URL, e traffic.Entry, keep int) *replies.Reply {
	request, err := load.NewRequest(ctx, origin, e)
	if err != nil {
		return &replies.Reply{Err: err}
	}
	start := time.Now()
	response, err := client.Do(request) //nolint:bodyclose // Read closes it
	reply := &replies.Reply{Err: err}
	if err == nil {
		reply = replies.Read(response, origin.Host, keep)
	}
	reply.Host, reply.Latency = origin.Host, time.Since(start)
	return reply
}
