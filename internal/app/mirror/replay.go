package mirror

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
)

// Pace says when the requests of a replay are due. With neither field, it is as soon as there is room.
type Pace struct {
	Speed float64 // a multiple of the recorded pace
	Rate  float64 // requests a second, whatever the recorded pace
}

// Schedule returns when each entry is due, from the start.
func (p Pace) Schedule(entries []traffic.Entry) []time.Duration {
	due := make([]time.Duration, len(entries))
	for first := 0; first < len(entries); {
		// An access log has whole seconds, so the requests of one second are spread over it.
		when, same := entries[first].Time, 1
		for when.Nanosecond() == 0 && first+same < len(entries) && entries[first+same].Time.Equal(when) {
			same++
		}
		for i := range same {
			seconds := 0.0
			if p.Rate > 0 {
				seconds = float64(first+i) / p.Rate
			} else if p.Speed > 0 {
				seconds = (when.Sub(entries[0].Time).Seconds() + float64(i)/float64(same)) / p.Speed
			}
			due[first+i] = time.Duration(min(seconds, 1e9) * float64(time.Second))
		}
		first += same
	}
	return due
}

const (
	// hopeless is after how many requests with no reply at all a replay gives up on a server.
	hopeless = 20
	// lateness is how long after its time a request may leave and still count as on time.
	lateness = 100 * time.Millisecond
)

// Replay sends each entry once to every build, until stop ends. Requests in flight are waited for
// unless ctx ends. Nothing is dropped: a build that cannot keep up delays the rest.
func (m *Mirror) Replay(ctx, stop context.Context, entries []traffic.Entry, due []time.Duration) {
	m.start = time.Now()
	defer m.end()
	lane := newLane(m.Connections)
	var late, answered, unanswered atomic.Int64
	for i, e := range entries {
		if wait := due[i] - time.Since(m.start); wait > 0 {
			select {
			case <-time.After(wait):
			case <-stop.Done():
			}
		}
		oldIsMute := answered.Load() == 0 && unanswered.Load() >= hopeless
		newIsMute := m.tally.answered.Load() == 0 && m.tally.compared.Load() >= hopeless
		if stop.Err() != nil || oldIsMute || newIsMute {
			break
		}
		lane.run(traffic.Safe(e.Method, e.Header), func() {
			if m.requests.Add(1); due[i] > 0 && time.Since(m.start)-due[i] > lateness {
				late.Add(1)
			}
			if m.replay(ctx, e) {
				answered.Add(1)
			} else {
				unanswered.Add(1)
			}
		})
	}
	lane.running.Wait()
	sent := m.requests.Load()
	if late.Load()*20 > sent {
		m.warnings = append(m.warnings, fmt.Sprintf("%s of the requests left over %v late, so the pace was lower than you asked for: raise -c, or slow the replay",
			unit.Percent(float64(late.Load())/float64(sent)), lateness))
	}
	if left := len(entries) - int(sent); left > 0 {
		m.warnings = append(m.warnings, "the replay ended with "+unit.Plural(left, "request")+" still to send")
	}
}

// replay reports whether the old build answered.
func (m *Mirror) replay(ctx context.Context, e traffic.Entry) bool {
	old := m.old.send(ctx, e)
	switch {
	case ctx.Err() != nil:
		m.dropped.Add(1)
	case m.new == nil:
		m.tally.old.Add(old.status, old.err, len(e.Body), len(old.body), old.latency)
	case old.unusable() != "":
		m.skip(old.unusable())
	default:
		m.compare(ctx, pair{e, old})
	}
	if old.err != nil {
		m.failed(old.err)
	}
	return old.err == nil
}
