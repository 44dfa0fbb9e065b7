package workload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/written"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/replies"
)

// Aspect is one thing that a program was seen to do: a command's text, such as its standard
// output, a service's reply, or what it did to files.
type Aspect struct {
	Name, Text string
	replies.Exchange
	Files *written.Changes
}

// Exchanges returns the requests and replies of a service's runs.
func Exchanges(runs [][]Aspect) [][]replies.Exchange {
	all := make([][]replies.Exchange, len(runs))
	for i, aspects := range runs {
		for _, a := range aspects {
			if a.Reply != nil {
				all[i] = append(all[i], a.Exchange)
			}
		}
	}
	return all
}

// Behaviour runs a job once, and returns what its user would see: a command's exit status and
// output, or a service's responses to every target of its load and to some variants of those. The
// last aspect is the files that it wrote, unless the job has Then or is Untimed. The program is
// built as the job's Variant, and gets the job's Env on top of whet's own environment.
func (s *Suite) Behaviour(ctx context.Context, w *run.Workload, job Job) (aspects []Aspect, err error) {
	binary, err := s.Build(ctx, w, job.Variant)
	if err != nil {
		return nil, err
	}
	// Each variant is built in a folder of its own, which a usage message may print.
	withoutFolder := func(text string) string { return strings.ReplaceAll(text, filepath.Dir(binary), "") }
	var before *written.Snapshot
	if job.Then == nil && !job.Untimed {
		job.prepared = func() { before = s.watched().Before(ctx) }
	}
	if w.Kind == run.Service {
		aspects, err = s.serviceBehaviour(ctx, w, job)
	} else {
		aspects, err = s.commandBehaviour(ctx, w, job)
	}
	for i := range aspects {
		aspects[i].Text = withoutFolder(aspects[i].Text)
	}
	if err != nil || before == nil {
		return aspects, err
	}
	changes := before.Changes(ctx)
	for i := range changes.Files {
		f := &changes.Files[i]
		f.Whole.Text, f.Added.Text = withoutFolder(f.Whole.Text), withoutFolder(f.Added.Text)
	}
	return append(aspects, Aspect{Name: "files", Files: changes}), context.Cause(ctx)
}

// watched is where a program's files are looked for.
func (s *Suite) watched() written.Places {
	return written.Places{Dir: s.Program.Dir, Args: s.Args, Skip: []string{os.Getenv("WHET_DIR"), s.Tool.Env.GOMODCACHE}}
}

func (s *Suite) commandBehaviour(ctx context.Context, w *run.Workload, job Job) ([]Aspect, error) {
	r, err := s.finish(ctx, w, job)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	aspects := []Aspect{{Name: "exit status", Text: strconv.Itoa(r.Wait().Exit)}}
	for _, stream := range [][2]string{{"standard output", "stdout"}, {"standard error", "stderr"}} {
		f, err := os.Open(r.File(stream[1]))
		if err != nil {
			return nil, err
		}
		aspects = append(aspects, Aspect{Name: stream[0], Text: digest(f, 16<<20)})
		_ = f.Close()
	}
	return aspects, nil
}

// errEndedOnVariant is no failure of the workload. The replies that did not come are compared like any others.
var errEndedOnVariant = errors.New("the service ended on a variant of a request")

func (s *Suite) serviceBehaviour(ctx context.Context, w *run.Workload, job Job) (aspects []Aspect, err error) {
	if s.Program.Driver != "" {
		return nil, s.checkDriver(ctx, w, job)
	}
	err = s.serve(ctx, w, job, func(r *Running) error {
		for _, reply := range r.login {
			aspects = append(aspects, Aspect{Exchange: replies.OfLogin(reply)})
		}
		aspects = append(aspects, s.responses(ctx, r.Ended)...)
		if r.Ended() {
			return nil // which serve reports
		}
		variants := s.variantResponses(ctx)
		aspects = append(aspects, variants...)
		if len(variants) == 0 {
			return nil
		}
		if variants[len(variants)-1].Reply.Err != nil {
			r.Await(250 * time.Millisecond) // it may be on its way out
		}
		if r.Ended() {
			return errEndedOnVariant
		}
		return nil
	})
	if errors.Is(err, errEndedOnVariant) {
		err = nil
	}
	return aspects, err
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
	sender := newSender(o)
	defer sender.client.Close()
	targets, start := len(o.Source.Requests), time.Now()
	for i := range max(targets, fewestRequests, min(o.Source.Rows, mostRows)) {
		repeated := i >= targets
		if ctx.Err() != nil || ended() || (repeated && time.Since(start) > s.Timeout) {
			break
		}
		x := sender.send(ctx, o.Source.Requests[i%targets], o.Source.Entry(int64(i)))
		x.Repeated = repeated
		aspects = append(aspects, Aspect{Exchange: x})
	}
	return aspects
}

// variantResponses sends the variants of the load's requests. They come last, so that a service that
// locks a caller out after a wrong password still answers the load itself.
func (s *Suite) variantResponses(ctx context.Context) (aspects []Aspect) {
	o := *s.Program.Load
	o.Redirects = 0 // a caller without credentials is often sent to another host, to log in
	sender := newSender(&o)
	defer sender.client.Close()
	for _, v := range o.Source.Variants() {
		x := sender.send(ctx, &traffic.Request{Origin: v.Origin}, v.Entry)
		x.Variant = v.Change
		aspects = append(aspects, Aspect{Exchange: x})
	}
	return aspects
}

// sender sends one request at a time, and bounds the memory and the time that the replies take.
type sender struct {
	client   *load.Client
	timeout  time.Duration
	room     int // for bodies
	timeouts int // in a row
}

func newSender(o *load.Options) *sender {
	return &sender{client: o.NewClient(1), timeout: o.Timeout, room: keptBodies}
}

func (s *sender) send(ctx context.Context, r *traffic.Request, e traffic.Entry) replies.Exchange {
	reply := &replies.Reply{Err: context.DeadlineExceeded, Latency: s.timeout}
	if s.timeouts < mostTimeouts {
		one, cancel := context.WithTimeout(ctx, s.timeout)
		reply = replies.Fetch(one, s.client, r, e, min(largestBody, s.room))
		cancel()
	}
	s.room -= reply.Body.Kept()
	if reply.Err != nil && load.ErrorKind(reply.Err) == result.ErrorTimeout {
		s.timeouts++
	} else {
		s.timeouts = 0
	}
	request := traffic.Entry{Method: e.Method, URI: e.URI} // its header and body are not needed again
	return replies.Exchange{Request: request, Reply: reply}
}
