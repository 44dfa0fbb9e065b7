package mirror

import (
	"context"
	"net/url"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/replies"
)

// server is one of the builds.
type server struct {
	origin    *url.URL
	transport *load.Once
	timeout   time.Duration
	maxBody   int
	sent      atomic.Int64 // requests of every sort, over which its cost is shared

	meter                load.Meter
	answered, unanswered atomic.Int64
}

func newServer(origin *url.URL, o Options) *server {
	if origin == nil {
		return nil
	}
	// A short timeout is meant for copies, and must not fail a real request while it connects.
	patient := o.Transport
	patient.Timeout = max(o.Timeout, leastGrace)
	transport := patient.Once(0)
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 1024, 90*time.Second
	return &server{origin: origin, transport: transport, timeout: o.Timeout, maxBody: o.MaxBody, meter: load.NewMeter(o.Buckets)}
}

// send makes one request. It follows no redirect, so nothing goes to a server that the user did not name.
func (s *server) send(ctx context.Context, e traffic.Entry) *replies.Reply {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	request, err := load.NewRequest(ctx, s.origin, e)
	if err != nil {
		return &replies.Reply{Err: err}
	}
	s.sent.Add(1)
	start := time.Now()
	response, waited, err := s.transport.Send(request) //nolint:bodyclose // Read closes it
	r := &replies.Reply{Err: err}
	if err == nil {
		r = replies.Read(response, s.origin.Host, s.maxBody)
	}
	r.Latency = time.Since(start) - waited
	return r
}

// measure counts a reply in the build's statuses, errors and latencies.
func (s *server) measure(e traffic.Entry, r *replies.Reply) {
	s.meter.Add(r.Status, r.Err, len(e.Body), r.Body.Size(), r.Latency)
}

// note counts whether the build answered, also where the reply is not measured.
func (s *server) note(r *replies.Reply) {
	if r.Err == nil {
		s.answered.Add(1)
	} else {
		s.unanswered.Add(1)
	}
}

// mute reports whether the build was sent at least so many requests, and answered none.
func (s *server) mute(least int64) bool {
	return s != nil && s.answered.Load() == 0 && s.unanswered.Load() >= least
}
