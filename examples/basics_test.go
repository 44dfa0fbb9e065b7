//go:build slow && unix

package examples_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/optlog"
)

func checkBasics(t *testing.T) {
	for name, lesson := range map[string]func(*studyCopy){
		"compiler": checkCompiler, "fib": checkFib, "flawed": checkFlawed, "join": checkJoin, "heap": checkHeap, "leak": checkLeak, "obsolete": checkObsolete,
	} {
		t.Run(name, func(t *testing.T) { lesson(copyOf(t, "basics")) })
	}
}

// lesson profiles one lesson's benchmarks, and again for longer if a busy machine has hidden what it shows.
func (c *studyCopy) lesson(name string, shown func(*document) bool) {
	c.Helper()
	var d *document
	for _, window := range []string{"200ms", "1s", "3s"} {
		if d = c.whet("bench", c.pkg+"/"+name, "--benchtime", window); shown(d) {
			return
		}
	}
	c.Fatalf("whet bench does not show the lesson: %s", d.raw)
}

func checkCompiler(c *studyCopy) {
	var view result.View
	fixture.Must(c, json.Unmarshal(c.whet("list", "--compiler", c.pkg+"/...").raw, &view))
	got := map[string]int{}
	for _, listing := range view.Listings {
		for _, line := range listing.Lines {
			for _, d := range line.Compiler {
				got[strings.TrimPrefix(listing.Function, "whet.example/whet/examples/basics/")+" "+d.Kind]++
			}
		}
	}
	for decision, want := range map[string]int{
		"escape.Margin " + optlog.OnStack: 1, "escape.Margin " + optlog.Escape: 0, "escape.Centre " + optlog.Escape: 1,
		"inline.Workers " + optlog.Inlinable: 1, "inline.Workers " + optlog.Inlined: 2, "inline.Workers " + optlog.Branch: 2,
		"inline.LoggedWorkers " + optlog.NotInlined: 1, "inline.LoggedWorkers " + optlog.Branch: 0,
		"bounds.Upward " + optlog.Bounds: 4, "bounds.Downward " + optlog.Bounds: 1,
	} {
		if got[decision] != want {
			c.Errorf("%s: %d times, want %d", decision, got[decision], want)
		}
	}
}

func checkFib(c *studyCopy) {
	c.lesson("fib", func(d *document) bool {
		return len(d.Findings) > 0 && d.Findings[0].Rule == "repeated-computation"
	})
	c.apply("fib-loop")
	c.output("go", "test", "-vet=off", c.pkg+"/fib")
}

func checkFlawed(c *studyCopy) {
	want := map[string]string{"BenchmarkPopCount/flawed": run.RemovedWork, "BenchmarkBitsBelow/flawed": run.CountAsInput, "BenchmarkSum/flawed": run.TimedSetup}
	c.lesson("flawed", func(d *document) bool {
		got := map[string]string{}
		for _, b := range d.Benchmarks {
			for _, flaw := range b.Flaws {
				got[b.Name] += flaw.Kind
			}
		}
		return len(d.Benchmarks) == 6 && maps.Equal(got, want)
	})
}

func checkJoin(c *studyCopy) {
	c.lesson("join", func(d *document) bool {
		for way, want := range map[string]float64{"Plus": 50, "Sprintf": 149, "Buffer": 5, "Builder": 7, "Sized": 1} {
			if got := d.metric(c, "BenchmarkJoin/"+way, result.Allocs); got != want {
				c.Errorf("%s makes %v allocations, want %v", way, got, want)
			}
		}
		return len(d.lacks([]string{"string-concat-loop", "fmt-hot-path"})) == 0
	})
}

func checkHeap(c *studyCopy) {
	d := c.whet("run", c.pkg+"/heap")
	kept := d.finding("retained-memory")
	if kept == nil || kept.Function != "main.shrink" || !strings.Contains(kept.Message, "kept in thumbnails") {
		c.Fatalf("the thumbnails are not named: %s", d.raw)
	}
	if most := slices.MaxFunc(d.Findings, func(a, b result.Finding) int { return int(a.BytesPerOp - b.BytesPerOp) }); most.Function != "main.draw" {
		c.Errorf("%s allocates the most, want main.draw", most.Function)
	}
}

func checkLeak(c *studyCopy) {
	c.lesson("leak", func(d *document) bool {
		f := d.finding("goroutine-leak")
		return f != nil && strings.Contains(f.Advice, "give answers room")
	})
	c.apply("leak-room")
	if d := c.whet("bench", c.pkg+"/leak", "--benchtime", "200ms"); d.finding("goroutine-leak") != nil {
		c.Errorf("the patch leaves the leak: %s", d.raw)
	}
}

// checkObsolete holds that the advice saves no allocation. What it does to the time is for measureBasics.
func checkObsolete(c *studyCopy) {
	c.output("go", "test", "-vet=off", "-tags=advice", c.pkg+"/obsolete")
	for _, tags := range []string{"", "advice"} {
		d := c.whet("bench", c.pkg+"/obsolete", "--tags="+tags, "--benchtime", "100ms")
		for _, name := range []string{"BenchmarkAdd", "BenchmarkPrice"} {
			if allocs := d.metric(c, name, result.Allocs); allocs != 0 {
				c.Errorf("%s with the tags %q makes %v allocations", name, tags, allocs)
			}
		}
	}
}

func measureBasics(b *testing.B) []figure {
	c := copyOf(b, "basics")
	c.whet("bench", c.pkg+"/fib")
	fib := c.proves("fib-loop").compared(b, "BenchmarkFib20", result.Time)
	advised := c.whet("compare", "--new-flag=-tags=advice", c.pkg+"/obsolete")
	advice := func(what, benchmark string) figure {
		m := advised.compared(b, benchmark, result.Time)
		return figure{what, "no gain worth having", m.Figure(m.Old), "not advised", ofOld(m)}
	}
	return []figure{
		{"`Fib(20)`, by a loop", "faster", fib.Figure(fib.Old), "a cache, and no loop", fmt.Sprintf("%s, %.0f times faster", fib.Figure(fib.New), 1/fib.Ratio)},
		advice("a locked map update, without its `defer`", "BenchmarkAdd"),
		advice("a look-up, as `m[string(b)]`", "BenchmarkPrice"),
	}
}
