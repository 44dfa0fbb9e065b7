package term

import (
	"fmt"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// Runs lists stored runs.
func (p *Printer) Runs(runs []*result.Run, damaged []string) {
	rows := [][]string{{"id", "created", "status", "workloads", "size", "of"}}
	for _, r := range runs {
		rows = append(rows, []string{
			r.ID, r.Created.Local().Format("2006-01-02 15:04"), r.Status, unit.Count(float64(r.Workloads)), unit.Bytes(float64(r.Bytes)),
			r.Kind + " " + strings.Join(r.Patterns, " "),
		})
	}
	if len(runs) > 0 {
		p.table(rows)
	} else {
		p.Line("There are no stored runs here. `whet bench PKG` makes one.")
	}
	for _, path := range damaged {
		p.Line("%s is damaged; `whet runs prune` removes it.", p.path(path))
	}
}

// Run introduces a stored run.
func (p *Printer) Run(r *result.Run) {
	p.put(p.paint(bold, "run "+r.ID), p.paint(plain, fmt.Sprintf("   %s %s   %s", r.Kind, strings.Join(r.Patterns, " "), r.Status)))
	if o := r.Origin; o != nil {
		p.Line("from %s at %s, %s", o.Store, o.URL, between(o.Since, o.Until))
	}
	p.Line("captured %s %s %s", r.Created.Local().Format("2006-01-02 15:04"), r.GoVersion, r.Platform)
	p.Line("%s in %s\n", unit.Bytes(float64(r.Bytes)), p.path(r.Path))
}
