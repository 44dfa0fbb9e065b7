// Package mirror sends the same real requests to two builds of a service, and compares their replies.
package mirror

import (
	"cmp"
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// Options describe a mirror.
type Options struct {
	Old, New *url.URL // without New, nothing is compared
	OldCopy  *url.URL // a second process of the old build, or nil
	load.Transport
	Host        string // replaces the Host header of live requests
	Writes      bool   // copy requests that may change state too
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
	tally             *tally
	start             time.Time
	elapsed           time.Duration

	requests, dropped, uncheckedByCopy atomic.Int64

	mu         sync.Mutex
	uncopied   map[string]int64
	warnings   []string
	oldFailure error
}

// New prepares a session. It sends nothing.
func New(o Options) *Mirror {
	m := &Mirror{Options: o, uncopied: map[string]int64{}, warnings: []string{}}
	m.old, m.new, m.oldCopy = newServer(o.Old, o), newServer(o.New, o), newServer(o.OldCopy, o)
	m.tally = newTally(o)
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
		if cancel(); err == nil {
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
	return m.requests.Load(), m.tally.compared.Load(), m.dropped.Load()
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
	old *reply
}

// recheckTries is how often the old build is asked again about a difference that is new. A field
// with few values, such as the name of a backend, can repeat by chance.
const recheckTries = 3

// compare sends a request to the candidate, and judges its reply. The order is old, new, old, so
// that a clock that ticks between the first two also shows between the replies of the old build.
func (m *Mirror) compare(ctx context.Context, p pair) {
	got := m.new.send(ctx, p.Entry)
	o := outcome{pair: p, new: got, route: m.tally.routes.of(p.Method, p.URI), varied: map[key]bool{}, erratic: map[key]bool{}}
	o.changes = m.diff(p.old, got)
	recheck := func(s *server) (answered bool) {
		again := s.send(ctx, p.Entry)
		if again.err != nil {
			return false
		}
		o.checked = o.checked || again.status == p.old.status
		for k, c := range m.diff(p.old, again) {
			o.varied[k], o.erratic[k] = true, o.erratic[k] || !c.keepsTime()
		}
		return true
	}
	control := cmp.Or(m.oldCopy, m.old)
	// A second copy gets every request, so that its state keeps step.
	if o.byCopy = m.oldCopy != nil && recheck(m.oldCopy); m.oldCopy != nil && !o.byCopy {
		m.uncheckedByCopy.Add(1)
		control = m.old
	}
	if traffic.Safe(p.Method, p.Header) && got.err == nil {
		for try := 0; try < recheckTries && m.tally.worthRechecking(o, try); try++ {
			if !recheck(control) {
				break
			}
		}
	}
	if ctx.Err() != nil {
		m.dropped.Add(1)
		return
	}
	m.tally.add(o)
}

// Result describes the session, once it has ended.
func (m *Mirror) Result() *result.Mirror {
	r := &result.Mirror{
		Verdict: result.MirrorUncompared, Requests: m.requests.Load(), Compared: m.tally.compared.Load(), Dropped: m.dropped.Load(),
		Uncopied: m.uncopied, Warnings: m.warnings, Gaps: []result.Gap{},
		Old: &result.Mirrored{URL: m.Old.String(), Load: m.tally.old.Result(m.elapsed)},
	}
	m.tally.describe(r)
	if m.new != nil {
		r.New = &result.Mirrored{URL: m.New.String(), Load: m.tally.new.Result(m.elapsed)}
	}
	for _, side := range []*result.Mirrored{r.Old, r.New} {
		if side != nil {
			side.Load.Connections = m.Connections
		}
	}
	m.judge(r)
	return r
}
