package term

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/sqltext"
)

const mostQueries = 5

// queries writes the statements that took most time. Each has two lines, since a statement is too long for a column.
func (p *Printer) queries(d *result.Diagnosis, all bool) {
	type row struct {
		result.Query
		route string
	}
	var rows []row
	for _, q := range d.Queries {
		rows = append(rows, row{Query: q})
	}
	for _, route := range d.Routes {
		for _, q := range route.Queries {
			rows = append(rows, row{q, route.Route})
		}
	}
	if len(rows) == 0 {
		return
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.Time, a.Time) })
	shown := rows
	if !all {
		shown = rows[:min(len(rows), mostQueries)]
	}
	const columns = "%-10s %-10s %-9s "
	indent := fmt.Sprintf(columns, "", "", "")
	p.put(p.paint(dim, fmt.Sprintf(columns, "queries", "time", "each")+"statement"))
	for _, q := range shown {
		each := q.Time / time.Duration(max(q.Count, 1))
		figures := fmt.Sprintf(columns, count(q.Count), unit.Seconds(q.Time.Seconds()), unit.Seconds(each.Seconds()))
		if all {
			p.item(plain, figures, q.Statement)
		} else {
			p.Line("%s%s", figures, sqltext.Shorten(q.Statement, max(p.Width-len(indent), narrowest)))
		}
		where := "from no line of yours"
		if q.File != "" {
			where = fmt.Sprintf("%s:%d", p.path(q.File), q.Line)
		}
		if q.route != "" {
			where += fmt.Sprintf(", %s per %s", perRequest(q.PerRequest), q.route)
		}
		if q.Errors > 0 {
			where += ", " + count(q.Errors) + " failed"
		}
		p.put(indent, p.paint(dim, where))
	}
	if hidden := len(rows) - len(shown); hidden > 0 {
		p.Line("and %d more; --all shows every one.", hidden)
	}
	p.put()
}

// perRequest keeps a rare query from reading as none.
func perRequest(n float64) string {
	if n < 0.1 {
		return "under 0.1"
	}
	return unit.Count(n)
}
