//go:build slow

package html_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// BenchmarkPage measures a page's size, the time until its first drawing, and its redraws.
// WHET_BENCH_FILES names a folder that has run/ (a usual run), large/* (300,000 stacks) and
// trace/* (400 MB). Without it, only an invented profile is measured.
func BenchmarkPage(b *testing.B) {
	const (
		flame = `const calls = currentTree().everyCall().filter((call) => call.depth < 4);
			return i %% 3 ? {zoom: calls[i %% calls.length].path().join("-")} : {zoom: "", q: i %% 2 ? String(i) : ""};`
		timeline = `const to = data.timelines[0].to, length = to / 2 ** (i %% 12);
			return views.get("timeline").showing((to - length) / 2, (to + length) / 2);`
	)
	for _, c := range []struct{ name, pattern, view, step string }{
		{"usual", "run", "flame", flame}, {"stacks", "large/*", "flame", flame}, {"trace", "trace/*", "timeline", timeline},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, folder := newProject(b, ""), os.Getenv("WHET_BENCH_FILES")
			files, _ := filepath.Glob(filepath.Join(folder, c.pattern))
			if folder == "" && c.name == "stacks" {
				p.write("cpu.pprof", string(fixture.Encode(fixture.Invent(1, fixture.Shape{Samples: 300000, Functions: 20000, Depth: 30}))))
				files = []string{"cpu.pprof"}
			} else if folder == "" || len(files) == 0 {
				b.Skip("WHET_BENCH_FILES has no " + c.pattern)
			}
			size := document[result.Document](p, append([]string{"report", "-o", "page.html"}, files...)...).Export.Bytes
			tab := p.browse()
			var first, redraws []float64
			for b.Loop() {
				tab.open("page.html#view=" + c.view)
				// Reading a pixel makes the browser finish drawing.
				const finish = "(" + pixels + `)(all("canvas").find((c) => c.checkVisibility()), 1, 1);`
				first = append(first, eval[float64](tab, finish+"performance.now()"))
				for i := range 36 {
					redraws = append(redraws, eval[float64](tab, `{
						const changes = ((i) => { `+c.step+` })(%d), start = performance.now();
						apply(changes);`+finish+`performance.now() - start
					}`, i))
				}
			}
			slices.Sort(first)
			slices.Sort(redraws)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(size)/1e6, "MB")
			b.ReportMetric(first[len(first)/2], "first-draw-ms")
			b.ReportMetric(redraws[len(redraws)/2], "redraw-ms")
			b.ReportMetric(redraws[len(redraws)*95/100], "redraw-p95-ms")
		})
	}
}
