package workload

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// Aspect is one thing that a program was seen to do, such as its standard output.
type Aspect struct{ Name, Text string }

// Behaviour runs a job once, and returns what its user would see: a command's exit status and
// output, or a service's responses to the first requests of its load.
func (s *Suite) Behaviour(ctx context.Context, w *run.Workload, job Job) (aspects []Aspect, err error) {
	if w.Kind == run.Service {
		err = s.serve(ctx, w, job, func(*Running) error {
			aspects = s.responses(ctx)
			return nil
		})
		return aspects, err
	}
	r, err := s.finish(ctx, w, job)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	aspects = []Aspect{{"exit status", strconv.Itoa(r.Wait().Exit)}}
	for _, stream := range [][2]string{{"standard output", "stdout"}, {"standard error", "stderr"}} {
		f, err := os.Open(r.File(stream[1]))
		if err != nil {
			return nil, err
		}
		// Each variant is built in a folder of its own, which a usage message may print.
		aspects = append(aspects, Aspect{stream[0], strings.ReplaceAll(digest(f, 16<<20), filepath.Dir(r.Binary), "")})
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

func (s *Suite) responses(ctx context.Context) []Aspect {
	const fewest, most = 200, 2000
	o := s.Program.Load
	client := o.Client(1)
	defer client.CloseIdleConnections()
	all, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var aspects []Aspect
	for i := range int64(min(max(fewest, len(o.Source.Requests)), most)) {
		if all.Err() != nil {
			break
		}
		one, cancel := context.WithTimeout(ctx, o.Timeout)
		if request, err := load.NewRequest(one, o.Source, i); err == nil {
			status, rest := describeResponse(client, request)
			name := fmt.Sprintf("request %d (%s %s)", i+1, request.Method, request.URL.Path)
			aspects = append(aspects, Aspect{"status of " + name, status}, Aspect{"response to " + name, rest})
		}
		cancel()
	}
	return aspects
}

func describeResponse(client *http.Client, request *http.Request) (status, rest string) {
	response, err := client.Do(request)
	if err != nil {
		return "no reply", ""
	}
	defer func() { _ = response.Body.Close() }()
	var body io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			body = strings.NewReader("(not gzip)")
		}
	}
	var text strings.Builder
	_ = response.Header.WriteSubset(&text, map[string]bool{"Date": true, "Content-Length": true}) // a Builder cannot fail
	return response.Status, text.String() + digest(body, 256<<10)
}
