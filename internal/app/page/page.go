package page

import (
	"path/filepath"
	"strings"

	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// New returns an empty page, which knows what the manual says of each rule.
func New(root string, noSource bool) *html.Report {
	page := &html.Report{Root: root, NoSource: noSource, Rules: map[string]html.Rule{}}
	for _, rule := range rules.All() {
		page.Rules[rule.Name] = html.Rule{Message: rule.Message, Advice: rule.GeneralAdvice(), Mechanism: rule.Manual.Mechanism}
	}
	return page
}

// AddMirrored sets the profiles of a mirror's two builds against each other, if their runs are here.
func AddMirrored(page *html.Report) {
	var sides []html.Side
	for _, build := range []*result.Mirrored{page.Mirror.Old, page.Mirror.New} {
		if build == nil || build.Run == nil {
			return
		}
		r, err := run.Open(build.Run.Path)
		if err != nil {
			page.Gaps = append(page.Gaps, result.Gap{What: "run " + build.Run.ID, Why: "is not here, so there is no flame graph", Remedy: "write the report where the run is stored"})
			return
		}
		sides = append(sides, html.SideOf(r))
	}
	page.AddChange(sides[0], sides[1], "They include the profilers' own work.")
}

// Write writes the page, whole or not at all.
func Write(path string, page *html.Report) (e *result.Export, err error) {
	e = &result.Export{Format: "html", Path: path, Reduced: strings.Join(page.Dropped(), " ")}
	replace := edit.Stream
	if run.IsID(filepath.Base(filepath.Dir(path))) {
		replace = edit.WritePrivate // as all of a run is
	}
	e.Bytes, err = outfile.WriteWith(replace, path, page.Write)
	return e, err
}
