//go:build slow

package html_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
)

const markup = `</script><img src=x onerror="window.broken=1">'&`

func TestService(t *testing.T) {
	needBrowser(t)
	t.Parallel()
	p := newProject(t, "service")
	addr, err := fixture.FreeAddress()
	fixture.Must(t, err)
	p.env = append(p.env, "SERVICE_PASSWORD=secret-of-the-environment")
	doc := document[result.Document](p, "run", ".", "--load", "http://"+addr+"/", "-d", "2s", "-c", "2", "--warmup", "0",
		"-H", "Authorization: Bearer secret-of-a-header", "--", "-addr", addr, "-token=secret-of-a-flag")
	if export := document[result.Document](p, "report").Export; export.Path != filepath.Join(doc.Run.Path, "report.html") || export.Bytes > 2e6 {
		t.Errorf("the page is %+v", export)
	}
	page := ".whet/runs/" + doc.Run.ID + "/report.html"
	b := p.browse()
	b.open(page)
	b.dir = doc.Run.Path
	b.lacks("secret-of-the-environment", "secret-of-a-header", "secret-of-a-flag")
	if got := b.tabs(); !strings.HasPrefix(got, "summary routes flame top graph source timeline goroutines load") {
		t.Fatalf("the views are %s", got)
	}
	checkSummary(b, doc)
	top := document[result.View](p, "top", "-n", "0")
	hot := top.Rows[slices.IndexFunc(top.Rows, func(r result.Row) bool { return strings.HasPrefix(r.Function, "main.match[") })]
	checkFlame(b, top, hot)
	checkTables(b, top, hot)
	checkTimeline(b)

	b.click("nav [data-view=goroutines]")
	b.shows("#view-goroutines", unit.Count(float64(doc.Trace.Goroutines)), unit.Seconds(float64(doc.Trace.Latency.P99)/1e9), "main.work", markup, "[redacted]")
	b.click("nav [data-view=load]")
	b.shows("#view-load", unit.Count(doc.Load.Rate), unit.Seconds(doc.Load.Latency.P99.Seconds()), "Latency by percentile")
	b.holds(`charts.filter((c) => c.data.axis === "load").map((c) => c.data.title).join().match(/Requests.*Latency.*CPU.*Memory.*Collections/)`)
	b.holds(`charts.find((c) => c.data.axis === "load").data.series[0].y[0] === %d`, doc.Load.Series[0].Requests)
	checkWallTime(b, doc.Routes[0], document[result.View](p, "top", "--type", "wall"))
	b.tour()

	b.dir = p.dir
	p.whet(0, "report", "--no-source", "-o", "shared.html")
	b.open("shared.html")
	b.lacks("MatchString(text)", "range jobs", "PRIVATE LITERAL", "private|literal", "<b>")
	b.holds(`!byId("view-source") && all("details.finding").length === %d`, len(doc.Findings))
}

func checkWallTime(b *browser, route result.ServedRoute, top result.View) {
	b.click("nav [data-view=routes]")
	b.shows(".routes tbody tr:first-child", route.Route, unit.Count(float64(route.Requests)), unit.Percent(route.CPUShare))
	b.shows("#at-route-1", "A typical request: "+unit.Seconds(route.Typical.Total.Seconds()))
	b.click("#at-route-1 a[href*='profile=wall']")
	b.holds(`currentTree().total === %d && labelOf(currentTree().children[0].fn) === %q`, top.Profile.Total, route.Route)
	b.holds(`currentRows().get(functionIds.get(%q))[1] === %d`, top.Rows[0].Function, top.Rows[0].Flat)
}

func checkSummary(b *browser, doc result.Document) {
	b.holds(`all("details.finding").length === %d`, len(doc.Findings))
	for i, f := range words.Ordered(doc.Findings) {
		b.shows("#at-"+f.ID, unit.Percent(f.Share), strings.ReplaceAll(f.Message[1:], "`", ""))
		b.holds(`all("details.finding")[%d].id === "at-%s"`, i, f.ID)
	}
	compiling := func(function string) result.Finding {
		return doc.Findings[slices.IndexFunc(doc.Findings, func(f result.Finding) bool {
			return f.Rule == "regexp-compile-per-call" && stack.Owner(f.Function) == function
		})]
	}
	b.holds(`all("#at-%s .actions a").length === 3`, compiling("main.matcher").ID)
	f := compiling("main.match")
	finding := "#at-" + f.ID
	b.click(finding + " summary")
	b.open(b.link())
	b.shows(finding, "<script>window.broken=1</script>", "main.work", "Why it costs")
	b.click(finding + " .actions a")
	b.holds(`state.view === "flame" && findingsIn.has(chosenFunction())`)
	b.click("#chosen a:last-child")
}

func checkFlame(b *browser, top result.View, hot result.Row) {
	const flame = `views.get("flame")`
	b.holds(`currentTree().total === %d && chosenFunction() < 0`, top.Profile.Total)
	b.clickAt(`{
		const r = %s.stage.canvas.getBoundingClientRect(), box = %[1]s.boxes.find((box) => nameOf(box.call.fn) === %q);
		[r.x + box.x + box.width / 2, r.y + box.y + 10]
	}`, flame, hot.Function)
	zoomed := fmt.Sprintf(`nameOf(%s.zoomed().fn) === %q && %[1]s.boxes[0].width > innerWidth - 60`, flame, hot.Function)
	b.holds("%s", zoomed)
	b.search(`regexp\.MustCompile$`)
	compile := top.Rows[slices.IndexFunc(top.Rows, func(r result.Row) bool { return r.Function == "regexp.MustCompile" })]
	matched := "1 function: " + unit.Quantity(compile.Cum, top.Profile.Unit)
	b.shows("#matched", matched)

	b.open(b.link())
	b.holds("%s", zoomed)
	b.shows("#matched", matched)
	b.press(kb.ArrowUp) // with nothing in focus
	b.holds(`state.fn === "main.work"`)
	b.press(kb.ArrowDown + kb.Escape)
	b.holds(`state.zoom === "" && state.fn === %q`, hot.Function)
	b.press("c")
	b.holds(`%s.layers.every((layer) => layer.root.total === %d) && nameOf(%[1]s.layers[1].root.children[0].fn) === "main.work"`, flame, hot.Cum)
	b.click("[data-mode=inverted]")
	b.holds(`%s.layers[0].root.children[0].total === %d`, flame, top.Rows[0].Flat)
	b.click("#fold")
	b.holds(`currentTree().total === %d && currentTree().everyCall().every((call) => call.depth < 2 || originOf(call.fn) !== RUNTIME)`, top.Profile.Total)
	b.run(`history.back()`)
	b.await(`state.fold === ""`)
	b.run(`adjust({q: "", mode: ""})`)
}

func checkTables(b *browser, top result.View, hot result.Row) {
	b.click("nav [data-view=top]")
	rows := eval[map[string][2]int64](b, `Object.fromEntries(currentProfile().rows.map((row) => [nameOf(row[0]), row.slice(1, 3)]))`)
	for _, want := range top.Rows {
		if rows[want.Function] != [2]int64{want.Flat, want.Cum} {
			b.Errorf("the page has %v for %+v", rows[want.Function], want)
		}
	}
	b.holds(`rowsOf(currentTree()).every((row) => String(row) === String(currentRows().get(row[0])))`)
	b.shows(".top tbody tr:first-child", unit.Quantity(top.Rows[0].Flat, top.Profile.Unit))
	b.shows(".top tr.current", stack.Short(hot.Function), unit.Quantity(hot.Cum, top.Profile.Unit))
	b.click("#sort-cum")
	b.shows(".top tbody tr:first-child", unit.Quantity(slices.MaxFunc(top.Rows, func(x, y result.Row) int { return int(x.Cum/1e3 - y.Cum/1e3) }).Cum, top.Profile.Unit))

	b.click("nav [data-view=source]")
	b.shows("#listing .hottest", "<script>window.broken=1</script>", unit.Quantity(hot.Cum, top.Profile.Unit), "inlined")
	b.click("nav [data-view=graph]")
	b.click("#graph .function:not(.current)")
	b.holds(`all("#graph .current title")[0].textContent === state.fn && state.fn !== %q`, hot.Function)
}

func checkTimeline(b *browser) {
	const view = `views.get("timeline")`
	b.click("nav [data-view=goroutines]")
	b.click(`#view-goroutines a[title="main.work"]`)
	b.holds(`%s.lanes.filter((lane) => lane.goroutine).length === 1`, view)
	b.click("#view-timeline [data-zoom=in]")
	b.holds(`Math.abs(2 * (%s.frame().to - %[1]s.frame().from) - data.timelines[0].to) < 4`, view)
	// The pointer cannot find a span of microseconds until the window is near it.
	b.clickAt(`{
		const v = %s, span = v.lanes.at(-1).spans.find((s) => s.core >= 0 && v.trace.cause(s)?.title.includes("chan receive") && v.trace.wakerSpan(v.trace.cause(s)));
		go(v.showing(2 * span.start - span.end, 2 * span.end - span.start));
		v.stage.box.scrollTop = 1e6;
		const r = v.stage.canvas.getBoundingClientRect(), f = v.frame();
		[r.x + (f.left + f.right) / 2, r.y + v.lanes.at(-1).y + 8 - v.stage.box.scrollTop]
	}`, view)
	b.shows("#span", "main.work", "Woken by", "http.(*conn).serve", "main.go:")
	worker := eval[string](b, "state.span")
	b.click("#span .waker")
	b.shows("#span", "It woke or started", "main.work")
	b.holds(`state.span !== %q && state.group === ""`, worker)
	b.clickAt(`{
		const e = all("#span .woken").find((e) => e.textContent.includes("main.work"));
		e.scrollIntoView();
		[e.getBoundingClientRect().x + 9, e.getBoundingClientRect().y + 9]
	}`)
	b.holds(`state.span === %q`, worker)
	b.click("#span .alone")
	window := eval[string](b, `byId("window").textContent`)
	b.open(b.link())
	b.shows("#window", window)
	b.holds(`state.span === %q && %s.lanes.filter((lane) => lane.goroutine).length === 1`, worker, view)
}

func TestFix(t *testing.T) {
	needBrowser(t)
	t.Parallel()
	p := newProject(t, "fixable")
	doc := document[result.Document](p, "bench", ".", "--benchtime", fixture.Stretch(700*time.Millisecond).String(), "--fix", "--only", "regexp-compile-per-call")
	if len(doc.Fixes) != 1 || doc.Fixes[0].Verdict != result.Accepted {
		t.Fatalf("the fixes are %+v", doc.Fixes)
	}
	p.whet(0, "report", "-o", "fix.html", "--no-compiler")
	b := p.browse()
	b.open("fix.html#at=" + doc.Fixes[0].ID)
	if got := b.tabs(); got != "summary flame top graph source" {
		t.Errorf("the views are %s", got)
	}
	b.shows("h1", "With 1 proven fix, BenchmarkSlug")
	b.shows(".ratios", doc.Comparisons[0].Interval())
	b.shows(".finding .removed", "return regexp.MustCompile(`</script>|")
	b.shows(".finding .added", "= regexp.MustCompile(`</script>|")
	b.shows(".finding .checks", result.CheckOldNew, result.CheckWholePatch)
	b.click("a[href*='profile=change-']")
	b.search("regexp.MustCompile$")
	b.shows("#matched", "→ 0 (gone)")
	b.shows("#choice", "per operation")
	b.tour()

	p.write("slug.go", "package m\n\nfunc Slug(s string) string { return s }\n")
	p.whet(1, "verify", "--html", "verify.html")
	b.open("verify.html")
	b.shows("#view-summary", "The patch changes what the code does", "func Test", "It passes on the old code and fails on the new")

	// Without Go, and after the source has gone, the run still has its page.
	fixture.Must(t, os.RemoveAll(filepath.Join(p.dir, ".whet", "sources")))
	p.write("slug.go", "package m\n")
	p.env = append(p.env, "GOROOT=/missing")
	p.whet(0, "report", "-o", "bare.html", "--no-source")
	b.open("bare.html")
	b.lacks("[^a-z0-9]")
	p.whet(0, "report", "-o", "bare.html")
	b.open("bare.html")
	b.shows(".gaps", "The source view")
}
