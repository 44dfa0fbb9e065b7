package mirror

import (
	"fmt"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic/load"
)

// judge gives the verdict, and says what it does not cover.
func (m *Mirror) judge(r *result.Mirror) {
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	if text := r.Old.Load.MostlyErrors(); text != "" {
		warn("on %s, %s", r.Old.URL, text)
	}
	switch {
	case m.new == nil:
		return
	case r.Compared == 0:
		r.Gaps = append(r.Gaps, result.Gap{What: "behaviour", Why: "was not compared: no request reached both builds", Remedy: "send requests that can be copied; see --allow-writes and --max-body"})
		return
	case m.tally.answered.Load() == 0:
		return
	case len(r.Differences) == 0:
		r.Verdict = result.MirrorSame
	default:
		r.Verdict = result.MirrorDifferent
	}
	if r.Dropped > 0 {
		warn("%s of the copies were dropped, and a difference in those would be missed: raise -c or --queue", unit.Percent(float64(r.Dropped)/float64(r.Dropped+r.Compared)))
	}
	if missed := r.Uncopied[result.UncopiedWrite] > 0 || (m.Writes && r.Compared < r.Requests); missed && len(r.Differences) > 0 {
		warn("the candidate may have missed requests that changed the old build's state; unless they share their data, that alone makes replies differ")
	}
	if n := m.uncheckedByCopy.Load(); n > 0 {
		r.Gaps = append(r.Gaps, result.Gap{What: m.OldCopy.String(), Why: "gave no reply to " + unit.Plural(int(n), "request") + ", so their noise was told without it", Remedy: "check that it is running"})
	}
}

// failed keeps the first reason that the old build gave no reply.
func (m *Mirror) failed(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.oldFailure == nil {
		m.oldFailure = err
	}
}

// Err is set if a build answered nothing, so that the result says nothing of it.
func (m *Mirror) Err(r *result.Mirror) error {
	mute := func(side *result.Mirrored, why string) error {
		return fault.New("%s answered no request: %s", side.URL, why).
			Try("check that it is running, and http against https; for a private certificate use --cacert FILE; raise --timeout if it is slow")
	}
	silent := func(l *load.Result) bool { return l.Requests > 0 && len(l.Statuses) == 0 }
	example := func(l *load.Result) string { return l.Examples[load.Commonest(l.ErrorKinds)[0]] }
	switch {
	case silent(r.Old.Load):
		return mute(r.Old, example(r.Old.Load))
	case r.New == nil:
	case silent(r.New.Load):
		return mute(r.New, example(r.New.Load))
	case r.Requests > 0 && r.Uncopied[result.UncopiedNoReply] == r.Requests && m.oldFailure != nil:
		return mute(r.Old, m.oldFailure.Error())
	}
	return nil
}
