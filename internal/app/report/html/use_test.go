//go:build slow

package html_test

import (
	"bytes"
	"compress/zlib"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
)

// TestUse tries the page as a person would, on invented runs. One browser serves all its parts.
func TestUse(t *testing.T) {
	needBrowser(t)
	t.Parallel()
	p := newProject(t, "")
	service, benchmarks := p.service(), p.benchmarks()
	p.whet(0, "report", service.Path, "-o", "service.html", "--no-compiler")
	p.whet(0, "report", service.Path, "-o", "shared.html", "--no-source")
	// A fix has been written since.
	p.write("shop.go", strings.Replace(shopSource, `n += len("as it was measured")`, "n += length\n\t_ = n", 1))
	p.write("added.go", "package shop\n\nconst length = 18\n")
	p.whet(0, "report", benchmarks.Path, "-o", "bench.html", "--no-compiler")
	p.write("steps.trace", string(p.traceOfSteps()))
	p.whet(0, "report", "steps.trace", "-o", "trace.html", "--no-source")
	p.whet(0, "report", "steps.trace", "-o", "window.html", "--no-source", "--from", "2ms", "--to", "10ms")
	terminal, _ := p.whet(0, "analyze", benchmarks.Path)
	shared := p.browse()
	for _, c := range []struct {
		name, page string
		check      func(*browser)
	}{
		{"findings are numbered as in the terminal", "bench.html", func(b *browser) { checkOrder(b, terminal) }},
		{"a finding's figures are explained", "bench.html#at=fixable", checkShares},
		{"a finding's buttons open its benchmark", "bench.html#view=flame&part=BenchmarkParse", checkButtons},
		{"a chosen benchmark holds across views", "bench.html#view=flame&part=BenchmarkParse", checkChosenPart},
		{"the source is that which was measured", "bench.html", checkMeasuredSource},
		{"search finds the names that are shown", "bench.html#view=top", checkSearch},
		{"Back undoes a search", "bench.html", checkBack},
		{"the keyboard scrolls a view that has just opened", "bench.html", checkScrolling},
		{"a double click zooms to the span under the pointer", "trace.html#view=timeline", checkDoubleClick},
		{"a goroutine that was blocked all along has its lane", "window.html#view=timeline", checkBlocked},
		{"the function bar fits a narrow window", "bench.html#view=flame&q=a&fn=" + cartTotal, checkNarrow},
		{"printing gives all of the view", "bench.html#theme=dark", checkPrinting},
		{"a task's longest wait can be for a core", "service.html#view=goroutines", func(b *browser) { b.shows("#view-goroutines", "664 ms for a core in shop.(*Cart).Total") }},
		{"the load's figures belong to their moments", "service.html#view=load", checkLoadCharts},
		{"the load's caveats and routes are shown", "service.html", checkLoadTables},
		{"routes have their time, queries and panics", "service.html#at=perrow", checkRoutes},
		{"no statement is shared", "shared.html#view=routes", func(b *browser) {
			b.lacks("private_table", "as it was measured")
			b.shows(".queries", "140", "shop.go:6")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := &browser{t, shared.driver, p.dir}
			b.open(c.page)
			c.check(b)
		})
	}
}

func checkOrder(b *browser, terminal string) {
	shown := eval[[]string](b, `all("details.finding").map((e) => all(".rank", e)[0].textContent + ". " + e.id.slice(3))`)
	listed := regexp.MustCompile(`(?m)^(\d+\. ).*the cause of (\w+)`).FindAllStringSubmatch(terminal, -1)
	for _, match := range listed {
		if !slices.Contains(shown, match[1]+match[2]) {
			b.Errorf("the terminal has %q, and the page %q", match[0], shown)
		}
	}
	if len(listed) != 11 {
		b.Errorf("the terminal says:\n%s", terminal)
	}
	b.shows("#view-summary", "In the test code itself")
	b.holds(`percent(0.125) === "12%%" && percent(0.135) === "14%%" && percent(0.0625) === "6.2%%"`)
}

func checkShares(b *browser) {
	b.shows("#at-fixable", "The flame graph gives shop.(*Cart).Total 60% of the CPU time", "This finding's 50% is the cost of this one cause")
	// A rewrite is measured, and can gain more than its share suggests.
	b.holds(`!byId("at-fixable").textContent.includes("Without it") && byId("at-harness").textContent.includes("about 10.00 times faster")`)
}

func checkButtons(b *browser) {
	b.run(`go({part: "", q: "Parse"}); go({zoom: String(functionIds.get(%q))}); go({view: "summary", at: "fixable"})`, shop+".Parse")
	b.click("#at-fixable .actions a")
	b.holds(`state.part === "BenchmarkRender" && state.zoom === "" && state.q === ""`)
	b.shows("#choice", "600 ms (60%)")
}

func checkChosenPart(b *browser) {
	b.run(`go({fn: %q})`, cartTotal)
	for _, view := range []string{"top", "graph", "source", "flame"} {
		b.click("nav [data-view=" + view + "]")
		b.holds(`byId("part").checkVisibility() && byId("part").value === "BenchmarkParse"`)
		b.shows("#choice", "200 ms (20%)")
	}
	b.holds(`byId("graph").textContent.includes("Parse") && !byId("graph").textContent.includes("Render")`)
	b.holds(`all("#listing .hottest").map((row) => all("th", row)[0].textContent + row.cells[1].textContent).join() === "7200 ms"`)
	b.run(`go({profile: "mutex"})`)
	b.shows("#choice", "not narrowed to BenchmarkParse")
	b.run(`go({profile: "cpu"})`)
	b.holds(`state.part === "BenchmarkParse"`)
}

func checkMeasuredSource(b *browser) {
	b.holds(`!byId("at-gaps")`) // nor is there one for the stub that cgo wrote
	b.run(`go({view: "source", fn: %q})`, cartTotal)
	b.shows("#listing .hottest", "as it was measured")
}

func checkSearch(b *browser) {
	for _, name := range []string{"shop.(*Cart).Total", "Cart.Total", `^shop\.Render$`} {
		b.run(`go({q: %q})`, name)
		b.shows("#matched", "1 function")
	}
}

func checkBack(b *browser) {
	b.click("nav [data-view=top]")
	b.search("Render")
	b.await(`state.q === "Render" && !pendingAddress`)
	b.run(`history.back()`)
	b.await(`state.q === ""`)
	b.holds(`state.view === "top"`)
}

func checkScrolling(b *browser) {
	const scrolled = `byId("view-summary").scrollTop > 0`
	b.press(kb.PageDown)
	b.await(scrolled)
	b.open("bench.html#view=top")
	b.click("nav [data-view=summary]")
	b.press(kb.PageDown)
	b.await(scrolled)
}

func checkDoubleClick(b *browser) {
	const view = `views.get("timeline")`
	// The first click opens a panel, which narrows the timeline, or covers the span if that is far to the right.
	for _, before := range []int{3, 6} {
		b.run(`window.lane = %s.lanes.find((lane) => lane.label === "Regions");
			window.wanted = lane.spans[10];
			const length = (wanted.end - wanted.start) / 2;
			go({span: "", ...%[1]s.showing(wanted.start - %[2]d * length, wanted.start + (8 - %[2]d) * length)});
			%[1]s.stage.reveal(lane.y, lane.height, 40)`, view, before)
		b.pointAt(2, `{
			const v = %s, r = v.stage.canvas.getBoundingClientRect(), f = v.frame();
			[r.x + f.left + (f.right - f.left) * ((wanted.start + wanted.end) / 2 - f.from) / (f.to - f.from), r.y + lane.y + 8 - v.stage.box.scrollTop]
		}`, view)
		b.holds(`state.span === wanted.id && state.time === %s.showing(1.2 * wanted.start - 0.2 * wanted.end, 1.2 * wanted.end - 0.2 * wanted.start).time`, view)
	}
}

func checkBlocked(b *browser) {
	b.holds(`views.get("timeline").lanes.some(({goroutine, spans}) => goroutine && nameOf(goroutine.fn).endsWith(".waitsThroughout") && spans[0].start === 2e6 && spans.at(-1).end === 1e7)`)
}

func checkNarrow(b *browser) {
	b.resize(400)
	defer b.resize(1280)
	b.holds(`all("#choice a, #matched").every((e) => e.getBoundingClientRect().right <= innerWidth)`)
}

func checkPrinting(b *browser) {
	b.run(`addEventListener("beforeprint", () => (window.printed = [document.documentElement.dataset.theme, all("details.finding[open]").length].join()))`)
	pdf, err := b.driver.pdf()
	fixture.Must(b, err)
	if pages := countPages(pdf); pages < 3 {
		b.Errorf("32 findings take %d pages", pages)
	}
	b.holds(`window.printed === "light,32"`)
	b.await(`document.documentElement.dataset.theme === "dark" && all("details.finding[open]").length === 0`)
}

// countPages also looks in compressed streams, where Firefox keeps a PDF's objects.
func countPages(pdf []byte) (pages int) {
	page := regexp.MustCompile(`/Type\s*/Page\b`)
	for _, stream := range bytes.Split(pdf, []byte("stream\n")) {
		pages += len(page.FindAll(stream, -1))
		if z, err := zlib.NewReader(bytes.NewReader(stream)); err == nil {
			unpacked, _ := io.ReadAll(z) // what is not whole has no pages
			pages += len(page.FindAll(unpacked, -1))
		}
	}
	return pages
}

func checkLoadCharts(b *browser) {
	tipAt := func(seconds float64) string {
		b.pointAt(0, `{
			const chart = charts.find((c) => c.data.title === "Latency");
			chart.canvas.scrollIntoView({block: "center"});
			const r = chart.canvas.getBoundingClientRect();
			[r.x + chart.scales().x(%v), r.y + 50]
		}`, seconds)
		return eval[string](b, `all("#tip > *").map((line) => line.textContent).join("|")`)
	}
	for seconds, want := range map[float64]string{
		1.5: `^1 s to 2 s\|p50 20 ms\|p99 40 ms\|requests 20\|errors 0\|0 to 2 s\|.*goroutines 111$`,
		2.5: `^2 s to 3 s\|p50 no reply\|p99 no reply\|requests 0\|errors 0\|2 s to 4 s\|.*goroutines 222$`,
		4.5: `^4 s to 5 s\|p50 50 ms\|p99 100 ms\|requests 50\|errors 0$`, // the service's figures have ended
	} {
		if got := tipAt(seconds); !regexp.MustCompile(want).MatchString(got) {
			b.Errorf("at %v s the tip is %q", seconds, got)
		}
	}
	b.holds(`JSON.stringify(unbrokenRuns(charts.find((c) => c.data.title === "Latency").data.series[0])) === "[[0,1],[4]]"`)
}

func checkLoadTables(b *browser) {
	b.shows("#view-summary", "The load generator was short of CPU", "Throttled", "Resident", "800 MB")
	b.click("nav [data-view=load]")
	b.shows("#view-load", "Errors: 5xx")
	b.shows(".load-routes tbody tr:first-child", "GET /carts", "200", "12 ms", "45 ms")
}

func checkRoutes(b *browser) {
	b.shows("#view-summary", "POST /orders/{id} panicked in 3 of 100 requests, at shop.Parse")
	b.click("#at-perrow .facts a.name")
	b.holds(`state.view === "routes"`)
	b.shows(".routes tbody tr:first-child", "GET /carts", "200", "12 ms", "60%", "3 ms", "48 KB", "140")
	b.shows("#at-route-1", "A typical request: 12 ms", "75%", "in queries", "waiting for a connection", "SELECT price FROM private_table WHERE id = ?", "shop.go:6", "The cause of perrow")
	b.holds(`all("#at-route-1 .wall:first-child rect").map((r) => r.getAttribute("x") + "+" + r.getAttribute("width")).join() === "25.00%%+75.00%%,0.00%%+25.00%%"`)
	b.shows("#at-route-2", "It panicked 3 times in shop.Parse shop.go:12")
	b.click("#at-route-2 .actions a")
	b.shows("#choice", "300 ms in all")
	b.tour()
}

func TestABareReportIsOfWhatWasLookedAtLast(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.env = append(p.env, "PATH=") // the source does not matter here, and Go takes time to load it
	for _, name := range []string{"older", "newer"} {
		p.write(name+".pprof", string(cpuProfile(weighted{900, "", []stack.Frame{{Function: "main." + name, File: "/src/main.go", Line: 3}}})))
	}
	reports := func(function string, args ...string) {
		t.Helper()
		if d := document[result.Document](p, append([]string{"report", "-o", "page.html"}, args...)...); d.Findings[0].Function != function {
			t.Errorf("the page is of %s, and not of %s", d.Findings[0].Function, function)
		}
	}
	p.whet(0, "analyze", "older.pprof", "--save")
	p.whet(0, "analyze", "newer.pprof")
	reports("main.newer")
	reports("main.older", "latest")
	fixture.Must(t, os.Remove(filepath.Join(p.dir, "newer.pprof")))
	if _, errs := p.whet(2, "report"); !strings.Contains(strings.Join(strings.Fields(errs), " "), "was analysed last") {
		t.Errorf("it says %q", errs)
	}
	id := document[result.Document](p, "analyze", "older.pprof", "--save").Run.ID
	if out, _ := p.whet(0, "report"); !strings.Contains(out, "the latest run, "+id) {
		t.Errorf("it says %q", out)
	}
}
