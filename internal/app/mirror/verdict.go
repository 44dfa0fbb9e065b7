package mirror

import (
	"fmt"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/traffic/replies"
)

var remedies = map[string]string{
	replies.ClientLimit: "lower -c, or raise `ulimit -n`",
	replies.TimeLimit:   "raise --timeout",
	replies.TooLarge:    "raise --max-body, or add --ignore-field body",
	replies.Streamed:    "add --ignore-field body",
	replies.TooMany:     "leave out what varies with --ignore-field",
	replies.LooksRandom: "add --old-copy URL or --recheck; or --ignore-field NAME, if it is meant to vary",
}

// verdicts are a mirror's words for those of the proof.
var verdicts = map[result.Verdict]string{
	result.Accepted: result.MirrorSame,
	result.Rejected: result.MirrorDifferent,
	result.Withheld: result.MirrorUncompared,
}

// replyChecks states what the comparison of replies found as checks of the proof.
func replyChecks(answered bool, differences, uncompared int) []result.Check {
	if !answered {
		// A candidate that is down differs on every request, which says nothing of its behaviour.
		return []result.Check{{Name: result.CheckProgram, Status: result.Unknown}}
	}
	checks := []result.Check{{Name: result.CheckProgram, Status: result.Passed}}
	if differences > 0 {
		checks[0].Status = result.Failed
	}
	if uncompared > 0 {
		checks = append(checks, result.Check{Name: result.CheckProgram, Status: result.Unknown})
	}
	return checks
}

// judge gives the verdict, and says what it does not cover.
func (m *Mirror) judge(r *result.Mirror) {
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	for _, side := range []*result.Mirrored{r.Old, r.New} {
		if side != nil && side.Load.ManyErrors() != "" {
			warn("on %s, %s", side.URL, side.Load.ManyErrors())
		}
	}
	if m.new == nil {
		return
	}
	gaps := m.uncomparedGaps(r)
	r.Gaps = append(r.Gaps, gaps...)
	answered := !m.new.mute(1)
	r.Verdict = verdicts[proof.Decide(replyChecks(answered, len(r.Differences), len(gaps))).Verdict]
	if !answered {
		return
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

// uncomparedGaps lists all that keeps the builds from being called the same, short of a difference.
func (m *Mirror) uncomparedGaps(r *result.Mirror) (gaps []result.Gap) {
	add := func(n int64, why, remedy string) {
		if n > 0 {
			gaps = append(gaps, result.Gap{What: "the reply to " + unit.Plural(int(n), "request"), Why: why, Remedy: remedy})
		}
	}
	for _, reason := range result.Commonest(r.Uncompared) {
		add(r.Uncompared[reason], replies.Explain(reason), remedies[reason])
	}
	add(r.Dropped, "was not compared, since whet dropped the copy", "raise -c or --queue, and let the copies in flight end")
	if m.replayed {
		add(r.Uncopied[result.UncopiedNoReply], "was not compared, since the old build gave none", "mend the old build, or raise --timeout if it is slow")
	}
	// Two builds that refuse every login answer alike, whatever their handlers do.
	if r.Compared > 0 && r.Old.Load.MostlyErrors() != "" {
		gaps = append(gaps, result.Gap{
			What: "behaviour", Why: "was hardly compared: the old build answered most requests with an error",
			Remedy: "check the addresses and the builds' data; a replay takes credentials from --bearer, --basic or -H",
		})
	}
	if r.Compared == 0 && len(gaps) == 0 {
		gaps = append(gaps, result.Gap{What: "behaviour", Why: "was not compared: no request reached both builds", Remedy: "send requests that can be copied; see --allow-writes and --max-body"})
	}
	return gaps
}

// Err is set if a build answered nothing, so that the result says nothing of it.
func (m *Mirror) Err(r *result.Mirror) error {
	for i, side := range []*result.Mirrored{r.Old, r.New} {
		if !([]*server{m.old, m.new})[i].mute(1) || side.Load.Errors == 0 {
			continue
		}
		return fault.New("%s answered no request: %s", side.URL, side.Load.Examples[result.Commonest(side.Load.ErrorKinds)[0]]).
			Try("check that it is running, and http against https; for a private certificate use --cacert FILE; raise --timeout if it is slow")
	}
	return nil
}
