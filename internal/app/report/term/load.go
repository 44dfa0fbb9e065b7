package term

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic/load"
)

func span(d time.Duration) string { return unit.Seconds(d.Seconds()) }

func count(n int64) string { return unit.Count(float64(n)) }

// Second writes a line for one second of load.
func (p *Progress) Second(s result.Second) {
	// A log gets fewer and fewer of them. The result has every second.
	if p.columns == 0 && (s.Number > 10 && s.Number%10 != 0 || s.Number > 60 && s.Number%60 != 0) {
		return
	}
	line := fmt.Sprintf("%4d s  %9s requests  %7s errors", s.Number, count(s.Requests), count(s.Errors))
	if s.P99 > 0 {
		line += fmt.Sprintf("   p50 %-8s p99 %s", span(s.P50), span(s.P99))
	}
	p.Note("%s", line)
}

// Load writes what a load measured, its warnings first.
func (p *Printer) Load(r *result.Load, withHistogram bool) {
	for _, warning := range r.Warnings {
		p.item(red, "warning: ", warning)
	}
	how := "over " + unit.Plural(r.Connections, "connection")
	if r.TargetRate > 0 {
		how = "of " + unit.Count(r.TargetRate) + " asked for, " + how
	}
	p.item(bold, "requests  ", fmt.Sprintf("%s in %s: %s a second, %s", count(r.Requests), span(r.Duration), unit.Count(r.Rate), how))
	if l := r.Latency; l.Max > 0 {
		p.item(bold, "latency   ", fmt.Sprintf("p50 %s   p90 %s   p99 %s   p99.9 %s   max %s", span(l.P50), span(l.P90), span(l.P99), span(l.P999), span(l.Max)))
	}
	var statuses []string
	for _, status := range result.Commonest(r.Statuses) {
		statuses = append(statuses, status+": "+count(r.Statuses[status]))
	}
	if len(statuses) > 0 {
		p.item(bold, "statuses  ", strings.Join(statuses, "   "))
	}
	label := "errors    "
	for _, kind := range result.Commonest(r.ErrorKinds) {
		p.item(red, label, strings.TrimSuffix(fmt.Sprintf("%s: %s (%s)", kind, count(r.ErrorKinds[kind]), cmp.Or(r.Examples[kind], r.Messages[kind])), " ()"))
		label = strings.Repeat(" ", len(label))
	}
	if r.Job != nil {
		p.item(bold, "shards    ", fmt.Sprintf("%d of %d, of %s", r.Job.Merged, len(r.Job.Shards), r.Job.Title()))
	} else if !withHistogram {
		p.buckets("buckets", r.Buckets)
		return
	}
	p.item(bold, "transfer  ", fmt.Sprintf("%s received, %s sent", unit.Bytes(float64(r.BytesReceived)), unit.Bytes(float64(r.BytesSent))))
	p.loadRoutes(r.Routes)
	p.buckets("histogram", r.Histogram)
	p.buckets("buckets", r.Buckets)
	if r.Job != nil {
		p.shards(r.Job.Shards)
	}
}

// loadRoutes lists the routes that took the most time, if there are several.
func (p *Printer) loadRoutes(routes []result.LoadRoute) {
	const most = 20
	if len(routes) < 2 {
		return
	}
	rows := [][]string{{"route", "requests", "errors", "p50", "p90", "p99", "max"}}
	for _, r := range routes[:min(len(routes), most)] {
		row := []string{r.Route, count(r.Requests), count(r.Errors)}
		if l := r.Latency; l.Max > 0 {
			row = append(row, span(l.P50), span(l.P90), span(l.P99), span(l.Max))
		}
		rows = append(rows, row)
	}
	p.put()
	p.table(rows)
	if len(routes) > most {
		p.Line("and %d more, which --json lists", len(routes)-most)
	}
}

// shards lists them. Of many, it lists those that went wrong, and then the slowest.
func (p *Printer) shards(all []result.Shard) {
	const most = 20
	shown := slices.Clone(all)
	slices.SortStableFunc(shown, func(a, b result.Shard) int {
		return cmp.Or(cmp.Compare(flag(a.Status == load.Whole), flag(b.Status == load.Whole)), cmp.Compare(b.P99, a.P99))
	})
	shown = shown[:min(len(shown), most)]
	slices.SortFunc(shown, func(a, b result.Shard) int { return cmp.Compare(a.Index, b.Index) })
	rows := [][]string{{"shard", "status", "requests", "errors", "p50", "p99", "host"}}
	for _, s := range shown {
		row := []string{strconv.Itoa(s.Index), s.Status}
		if s.Status != load.Missing {
			row = append(row, count(s.Requests), count(s.Errors), span(s.P50), span(s.P99), s.Host)
		}
		rows = append(rows, row)
	}
	p.put()
	p.table(rows)
	if len(all) > most {
		p.Line("and %d more, which --json and `whet report` list", len(all)-most)
	}
}

func (p *Printer) buckets(title string, buckets []result.Bucket) {
	const longestBar = 40
	var total, most int64
	for _, b := range buckets {
		total, most = total+b.Count, max(most, b.Count)
	}
	if total == 0 {
		return
	}
	rows := [][]string{{title, "requests", "", ""}}
	for _, b := range buckets {
		label := "up to " + span(b.UpTo)
		if b.UpTo == 0 {
			label = "slower"
		}
		rows = append(rows, []string{label, count(b.Count), unit.Percent(float64(b.Count) / float64(total)), strings.Repeat("#", int((b.Count*longestBar+most-1)/most))})
	}
	p.put()
	p.table(rows)
}
