package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// The statuses of a shard. It has the last that applies.
const (
	Whole       = "ok"
	Delayed     = "late"
	Doubled     = "doubled"
	Interrupted = "interrupted"
	Unreachable = "unreachable"
	Missing     = "missing"
)

const wholeLogs = "save all of every log, as with `kubectl logs -l job-name=NAME --tail=-1`"

// Merge adds up the shards of one job, as if one machine had sent it all. The result is nil if none
// can be read, and then a gap says why.
func (r *Reader) Merge() (*result.Load, []result.Gap) {
	m := &merger{}
	all, newer := r.gather()
	if newer {
		m.gaps = append(m.gaps, result.Gap{What: "the result of some shard", Why: "was written by a later whet, and is left out", Remedy: "upgrade whet"})
	}
	var damaged []string
	jobs := map[terms][]found{}
	for _, f := range all {
		if f.outcome == nil {
			damaged = append(damaged, f.shard)
		} else {
			jobs[f.Plan.terms()] = append(jobs[f.Plan.terms()], f)
		}
	}
	slices.Sort(damaged)
	if len(damaged) > 0 {
		m.gaps = append(m.gaps, result.Gap{What: "the result of " + shardList(slices.Compact(damaged)), Why: "is cut short or damaged, and is left out", Remedy: wholeLogs})
	}
	if len(jobs) == 0 {
		return nil, m.gaps
	}
	m.chooseRuns(m.chooseJob(slices.Collect(maps.Values(jobs))))
	return m.result(), m.gaps
}

type merger struct {
	plan   Plan
	shards []*outcome // those that have a result, in order
	job    result.LoadJob
	gaps   []result.Gap
}

// shardList words some shards, as in "shards 1 and 3".
func shardList(shards []string) string {
	const most = 10
	if len(shards) == 1 {
		return "shard " + shards[0]
	} else if len(shards) > most {
		shards = append(shards[:most:most], fmt.Sprint(len(shards)-most, " more"))
	}
	return "shards " + unit.List(shards)
}

// flag gives some shards a status, unless that is empty, and notes the gap.
func (m *merger) flag(indexes []int, status, why, remedy string) {
	var names []string
	for _, i := range indexes {
		names, m.job.Shards[i].Status = append(names, strconv.Itoa(i)), cmp.Or(status, m.job.Shards[i].Status)
	}
	if len(names) > 0 {
		m.gaps = append(m.gaps, result.Gap{What: fmt.Sprintf("%s of %d", shardList(names), m.plan.Shards), Why: why, Remedy: remedy})
	}
}

func (m *merger) where(holds func(*outcome) bool) (indexes []int) {
	for _, o := range m.shards {
		if holds(o) {
			indexes = append(indexes, o.Index)
		}
	}
	return indexes
}

func byIndex(results []found) map[int][]found {
	runs := map[int][]found{}
	for _, f := range results {
		runs[f.Index] = append(runs[f.Index], f)
	}
	return runs
}

func byStart(a, b found) int { return a.Started.Compare(b.Started) }

// chooseJob takes the job that has the most shards here, and of two such the later.
func (m *merger) chooseJob(jobs [][]found) []found {
	slices.SortFunc(jobs, func(a, b []found) int {
		return cmp.Or(cmp.Compare(len(byIndex(b)), len(byIndex(a))), byStart(slices.MaxFunc(b, byStart), slices.MaxFunc(a, byStart)))
	})
	m.plan = jobs[0][0].Plan
	const most = 5
	for i, other := range jobs[1:] {
		gap := result.Gap{What: unit.Plural(len(jobs)-1-i, "more job"), Why: "also left out", Remedy: "analyze one job's logs at a time; the shards of one job need the same flags"}
		if i == most {
			m.gaps = append(m.gaps, gap)
			break
		}
		var names, differences []string
		for _, index := range slices.Sorted(maps.Keys(byIndex(other))) {
			names = append(names, fmt.Sprintf("%d/%d", index, other[0].Plan.Shards))
		}
		ours := m.plan.terms()
		for n, term := range other[0].Plan.terms() {
			if term != ours[n] && term != "" && ours[n] != "" {
				differences = append(differences, "it has "+term+", and the merged job has "+ours[n])
			}
		}
		gap.What, gap.Why, gap.Detail = "the result of "+shardList(names), "is from another job, and is left out", strings.Join(differences, "\n")
		m.gaps = append(m.gaps, gap)
	}
	return jobs[0]
}

// chooseRuns takes one result for each shard: one that ran to its end, and with the others.
func (m *merger) chooseRuns(results []found) {
	slices.SortFunc(results, byStart)
	usual, runs := results[len(results)/2].Started, byIndex(results)
	var missing, reruns, copied []int
	for i := range m.plan.Shards {
		m.job.Shards = append(m.job.Shards, result.Shard{Index: i, Status: Whole})
		if len(runs[i]) == 0 {
			missing = append(missing, i)
			continue
		}
		best := slices.MinFunc(runs[i], func(a, b found) int {
			switch {
			case a.stopped() && !b.stopped():
				return 1
			case b.stopped() && !a.stopped():
				return -1
			}
			return cmp.Compare(a.Started.Sub(usual).Abs(), b.Started.Sub(usual).Abs())
		})
		m.shards = append(m.shards, best.outcome)
		if len(runs[i]) > 1 {
			reruns = append(reruns, i)
		} else if best.copies > 1 {
			copied = append(copied, i)
		}
	}
	m.checkTimes()
	m.flag(copied, Doubled, "came more than once in these logs, and only one copy is counted", "give each log once; the figures are right as they are")
	m.flag(reruns, Doubled, "ran more than once; only the run nearest to the others is counted, so the server may have had more load than this shows",
		"give each machine its own --shard, and each load its own --job or --start-at")
	m.flag(m.where(func(o *outcome) bool { return o.Interrupted }), Interrupted, "ended early on a signal, so the load was lighter after that", "see why, as with `kubectl describe pod`, and run the load again")
	m.flag(m.where((*outcome).unreachable), Unreachable, "reached no server", "check the address from there, and the network's rules")
	m.flag(missing, Missing, fmt.Sprintf("left no result here, so these figures cover only %d of the %d", len(m.shards), m.plan.Shards), "check that all have ended, and "+wholeLogs)
	m.flag(m.where(func(o *outcome) bool { return o.seconds == nil }), "", "lost the lines that give each second, so there is no series; the totals are whole", wholeLogs)
	m.flag(m.where(func(o *outcome) bool { return o.routes == nil && o.AllRoutes > 0 }), "",
		"lost the lines that give each route, so there are no latencies by route; the totals are whole", wholeLogs)
}

func (o *outcome) unreachable() bool {
	requests, _ := o.counts()
	return requests > 0 && o.Unreached == requests
}

func (o *outcome) stopped() bool { return o.Interrupted || o.unreachable() }

// times returns the first and the last of the shards' starts, and of their ends.
func (m *merger) times() (starts, ends [2]time.Time) {
	var began, ended []time.Time
	for _, o := range m.shards {
		began, ended = append(began, o.Started), append(ended, o.Started.Add(o.Elapsed))
	}
	extremes := func(times []time.Time) [2]time.Time {
		return [2]time.Time{slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)}
	}
	return extremes(began), extremes(ended)
}

func (m *merger) checkTimes() {
	starts, ends := m.times()
	remedy := "allow more time before --start-at, for pods to be placed and images pulled"
	m.job.Start = m.plan.Start
	if m.plan.Start.IsZero() {
		m.job.Start, remedy = starts[0], "give every shard the same --start-at"
	}
	together := "at no time did all shards run at once"
	if overlap := ends[0].Sub(starts[1]); overlap > 0 {
		together = fmt.Sprintf("all shards ran at once for %s of the %s", unit.Seconds(overlap.Seconds()), unit.Seconds(ends[1].Sub(starts[0]).Seconds()))
	}
	m.flag(m.where(func(o *outcome) bool { return o.Started.Sub(m.job.Start) > Late }), Delayed,
		fmt.Sprintf("started late, by up to %s; %s", unit.Seconds(starts[1].Sub(m.job.Start).Seconds()), together), remedy)
}

func (m *merger) result() *result.Load {
	all, one := newRecorder(m.plan.Buckets), newHistogram()
	starts, ends := m.times()
	for _, o := range m.shards {
		o.addTo(all)
		one.Reset()
		o.Latencies.addTo(one)
		part := &m.job.Shards[o.Index]
		part.Host, part.Late = o.Host, max(0, o.Started.Sub(m.job.Start))
		part.Requests, part.Errors = o.counts()
		part.P50, part.P99 = min(time.Duration(one.ValueAtQuantile(50)), o.Slowest), min(time.Duration(one.ValueAtQuantile(99)), o.Slowest)
	}
	r := all.result(ends[1].Sub(starts[0]))
	m.job.Name, m.job.Subject, m.job.Merged = m.plan.Name, m.plan.Subject, len(m.shards)
	r.Job, r.TargetRate, r.Series = &m.job, m.plan.Rate, m.series(starts[0], r.Duration)
	m.addRoutes(r)
	var pace pacing
	var limited []string
	var limit string
	for _, o := range m.shards {
		r.Connections, r.ClientCPU, pace.queued = r.Connections+o.Connections, r.ClientCPU+o.CPU, pace.queued+o.Queued
		if o.Limit != "" {
			limited, limit = append(limited, strconv.Itoa(o.Index)), cmp.Or(limit, o.Limit)
		}
	}
	if m.plan.Rate > 0 && !slices.ContainsFunc(m.shards, (*outcome).stopped) {
		// As on one machine, the last request stands for the whole gap that follows it.
		planned := r.Requests * int64(m.plan.Shards) / int64(len(m.shards))
		r.Rate = float64(r.Requests) / max(r.Duration, dueAt(planned, m.plan.Rate, m.plan.Ramp)).Seconds()
	}
	if len(limited) > 0 {
		limit = "on " + shardList(limited) + ", " + limit
	}
	addWarnings(r, pace, limit)
	return r
}

// addRoutes gives a load its figures by route. If a shard lacks them, there are only the errors in its totals.
func (m *merger) addRoutes(r *result.Load) {
	table := &routeTable{}
	for _, o := range m.shards {
		if requests, _ := o.counts(); o.routes == nil && requests > 0 {
			r.ErrorRoutes = m.errorRoutes()
			return
		}
		table.merge(o.routes)
	}
	setRoutes(r, table.counts())
}

func (m *merger) errorRoutes() []result.RouteErrors {
	sums := map[string]result.RouteErrors{}
	for _, o := range m.shards {
		for _, route := range o.Routes {
			sum := sums[route.Route]
			sums[route.Route] = result.RouteErrors{Route: route.Route, Requests: sum.Requests + route.Requests, Errors: sum.Errors + route.Errors}
		}
	}
	return failing(slices.SortedFunc(maps.Values(sums), mostErrorsFirst))
}

// series sets each shard's seconds at the whole second that is nearest to its start.
func (m *merger) series(first time.Time, span time.Duration) (series []result.Second) {
	byNumber := map[int][]secondCounts{}
	for _, o := range m.shards {
		if o.seconds == nil {
			return nil
		}
		for i, s := range o.seconds {
			number := int(o.Started.Sub(first).Round(time.Second).Seconds()) + i + 1
			byNumber[number] = append(byNumber[number], s)
		}
	}
	h := newHistogram()
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		if float64(number) > span.Seconds()+onTheSecond.Seconds() {
			break
		}
		merged := result.Second{Number: number}
		h.Reset()
		for _, s := range byNumber[number] {
			merged.Requests, merged.Errors = merged.Requests+s.Requests, merged.Errors+s.Errors
			s.Latencies.addTo(h)
		}
		merged.P50, merged.P99 = time.Duration(h.ValueAtQuantile(50)), time.Duration(h.ValueAtQuantile(99))
		series = append(series, merged)
	}
	return series
}
