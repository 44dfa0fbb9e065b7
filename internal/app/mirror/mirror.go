// Package mirror sends the same real requests to two builds of a service, and compares their replies.
package mirror

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/replies"
)

// Options describe a mirror.
type Options struct {
	Old, New *url.URL // without New, nothing is compared
	OldCopy  *url.URL // a second process of the old build, or nil
	load.Transport
	Host        string // replaces the Host header of live requests
	Writes      bool   // copy requests that may change state too
	Recheck     bool   // send a read to the old build again if the replies differ
	MaxBody     int
	Connections int   // copies in flight
	Queue       int   // copies that may wait
	Requests    int64 // after which it ends; zero is no limit
	Buckets     []time.Duration
	Ignore      []string // fields and headers
	Masker      traffic.Masker
}

// Mirror is one session, of live traffic or of a replay.
type Mirror struct {
	Options
	old, new, oldCopy *server
	comparison        *replies.Comparison
	repeats           repeats
	replayed          bool
	start             time.Time
	elapsed           time.Duration

	requests, compared, dropped, uncheckedByCopy atomic.Int64

	mu       sync.Mutex
	uncopied map[string]int64
	warnings []string
}

// New prepares a session. It sends nothing.
func New(o Options) *Mirror {
	m := &Mirror{Options: o, uncopied: map[string]int64{}, warnings: []string{}}
	m.old, m.new, m.oldCopy = newServer(o.Old, o), newServer(o.New, o), newServer(o.OldCopy, o)
	m.comparison = replies.New(replies.Rules{Ignore: o.Ignore, Masker: o.Masker})
	return m
}

// Check makes sure that the servers take connections. Live traffic must flow whatever the state
// of the others, so there it returns an error only for the old build, and warnings for the rest.
func (m *Mirror) Check(ctx context.Context, live bool) (warnings []string, err error) {
	for _, s := range []*server{m.old, m.new, m.oldCopy} {
		if s == nil {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, m.Timeout)
		conn, err := m.Dial(limited, "", load.Address(s.origin))
		cancel()
		if err == nil {
			_ = conn.Close()
			continue
		}
		down := fault.New("%s cannot be reached: %v", s.origin, err).Try("check the address, and that the service is running")
		if !live || s == m.old {
			return nil, down
		}
		warnings = append(warnings, down.Cause)
	}
	return warnings, nil
}

func (m *Mirror) skip(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uncopied[reason]++
}

// Progress returns the counts so far.
func (m *Mirror) Progress() (requests, compared, dropped int64) {
	return m.requests.Load(), m.compared.Load(), m.dropped.Load()
}

func (m *Mirror) end() {
	m.elapsed = time.Since(m.start)
	for _, s := range []*server{m.old, m.new, m.oldCopy} {
		if s != nil {
			s.transport.CloseIdleConnections()
		}
	}
}

// pair is a request, and the old build's reply once there is one.
type pair struct {
	traffic.Entry
	old *replies.Reply
	// earlier is the old build's reply when the same request last came, or nil.
	earlier *replies.Reply
}

// recheckTries is how often the old build is asked again about a difference that is new. A field
// with few values, such as the name of a backend, can repeat by chance.
const recheckTries = 3

// compare sends a request to the candidate, and judges its reply. The order is old, new, old, so
// that a clock that ticks between the first two also shows between the replies of the old build.
func (m *Mirror) compare(ctx context.Context, p pair) {
	got := m.new.send(ctx, p.Entry)
	judged := m.comparison.Begin(p.Entry, p.old, got)
	ask := func(s *server, from replies.Source) (answered bool) {
		again := s.send(ctx, p.Entry)
		if again.Err == nil {
			judged.Control(again, from)
		}
		return again.Err == nil
	}
	// A second copy gets every request, so that its state keeps step.
	byCopy := m.oldCopy != nil && ask(m.oldCopy, replies.OtherProcess)
	if m.oldCopy != nil && !byCopy {
		m.uncheckedByCopy.Add(1)
	}
	control, from := m.old, replies.SameProcess
	if byCopy {
		control, from = m.oldCopy, replies.OtherProcess
	}
	if !byCopy && !m.Recheck {
		if p.earlier != nil {
			judged.Control(p.earlier, replies.EarlierRequest)
		}
	} else if traffic.Safe(p.Method, p.Header) && got.Err == nil {
		for try := 0; try < recheckTries && m.comparison.WorthRechecking(judged, try); try++ {
			if !ask(control, from) {
				break
			}
		}
	}
	if ctx.Err() != nil {
		m.dropped.Add(1)
		return
	}
	m.comparison.Add(judged)
	if replies.Obstacle(p.old, got) == "" {
		m.compared.Add(1)
		m.old.measure(p.Entry, p.old)
		m.new.measure(p.Entry, got)
		m.new.note(got)
	}
}

// uncompared counts a reply of the old build for which no copy is sent, and reports whether this is one.
func (m *Mirror) uncompared(e traffic.Entry, old *replies.Reply) bool {
	m.old.note(old)
	if m.new == nil || old.Err != nil {
		m.old.measure(e, old)
	}
	switch {
	case m.new == nil:
	case !m.copies(e.Method, e.Header):
		m.skip(result.UncopiedWrite)
	case old.Err != nil:
		m.skip(result.UncopiedNoReply)
	case old.Stream():
		m.skip(result.UncopiedStream)
	default:
		return false
	}
	return true
}

// copies reports whether a request of this kind goes to the candidate. A replay has chosen its own.
func (m *Mirror) copies(method string, header http.Header) bool {
	return m.new != nil && (m.Writes || m.replayed || traffic.Safe(method, header))
}

// Result describes the session, once it has ended.
func (m *Mirror) Result() *result.Mirror {
	r := &result.Mirror{
		Verdict: result.MirrorUncompared, Requests: m.requests.Load(), Compared: m.compared.Load(), Dropped: m.dropped.Load(),
		Uncopied: m.uncopied, Warnings: m.warnings, Gaps: []result.Gap{},
		Old: &result.Mirrored{URL: m.Old.String(), Load: m.old.meter.Result(m.elapsed)},
	}
	found := m.comparison.Findings()
	r.Routes, r.Differences, r.Noise, r.Unsettled, r.Uncompared = found.Routes, found.Differences, found.Noise, found.Unsettled, found.Uncompared
	if m.new != nil {
		r.New = &result.Mirrored{URL: m.New.String(), Load: m.new.meter.Result(m.elapsed)}
	}
	for _, side := range []*result.Mirrored{r.Old, r.New} {
		if side != nil {
			side.Load.Connections = m.Connections
		}
	}
	m.judge(r)
	return r
}
