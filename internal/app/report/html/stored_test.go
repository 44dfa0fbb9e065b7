//go:build slow

package html_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"runtime/trace"
	"time"

	jobs "whet.example/whet/internal/app/project"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

// This file invents runs, so that the page's figures are known and no test waits for samples.

const (
	shop       = "example.com/shop/v2"
	cartTotal  = shop + ".(*Cart).Total"
	shopSource = `package shop

type Cart struct{ items []string }

func (c *Cart) Total() (n int) {
	n += len("as it was measured")
	n += len(c.items)
	return n
}

func Parse() {
	new(Cart).Total()
}

func Render() {
	new(Cart).Total()
}
`
)

func (p *project) at(function string, line int) stack.Frame {
	return stack.Frame{Function: function, File: filepath.Join(p.dir, "shop.go"), Line: line}
}

// weighted is a stack, innermost first, with its milliseconds of CPU time and the route that it served.
type weighted struct {
	milliseconds int64
	route        string
	frames       []stack.Frame
}

func cpuProfile(samples ...weighted) []byte {
	b := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}})
	for _, s := range samples {
		var labels []stack.Label
		if s.route != "" {
			labels = []stack.Label{{Key: "route", Text: s.route}}
		}
		b.Add(s.frames, labels, s.milliseconds/10, s.milliseconds*1e6)
	}
	return prof.Bytes(b.Set())
}

// newRun starts one in the project's store, and keeps a copy of the source as a capture does.
func (p *project) newRun(kind string) *run.Run {
	p.write("go.mod", "module "+shop+"\n\ngo 1.24\n")
	p.write("shop.go", shopSource)
	r, err := run.StoreFor(p.dir).Create(run.Manifest{Kind: kind, Dir: p.dir, Patterns: []string{"."}, Sources: run.SumFiles([]string{filepath.Join(p.dir, "shop.go")})})
	fixture.Must(p, err)
	return r
}

func (p *project) store(r *run.Run, kind, name string, content []byte) run.Profile {
	file, err := r.Store(name, content)
	fixture.Must(p, err)
	return run.Profile{Kind: kind, File: file}
}

func (p *project) finish(r *run.Run, d *result.Diagnosis) {
	fixture.Must(p, r.Write(jobs.DiagnosisName, d))
	fixture.Must(p, r.Finish(run.Complete))
}

func (p *project) finding(id, rule string, share float64, benchmark string, line int) result.Finding {
	return result.Finding{
		ID: id, Rule: rule, Message: "the cause of " + id, Advice: "mend " + id, Function: cartTotal, File: p.at("", 0).File, Line: line, Share: share, Cost: result.OfCPU,
		Benchmarks: []result.Weight{{Name: benchmark, Package: shop, Share: share}},
	}
}

func waitsThroughout(ready chan<- bool, never <-chan bool) {
	ready <- true
	<-never
}

// traceOfSteps has a row of regions, and a goroutine that is older than the trace and does nothing in it.
func (p *project) traceOfSteps() []byte {
	ready, never := make(chan bool), make(chan bool)
	defer close(never)
	go waitsThroughout(ready, never)
	<-ready
	var b bytes.Buffer
	fixture.Must(p, trace.Start(&b))
	for range 20 {
		trace.WithRegion(context.Background(), "step", func() { time.Sleep(time.Millisecond) })
	}
	trace.Stop()
	return b.Bytes()
}

// benchmarks is a run of two that both call one function. That has 20% of the first and 60% of the second.
func (p *project) benchmarks() *run.Run {
	r := p.newRun(run.Bench)
	parse, render := p.at(shop+".Parse", 12), p.at(shop+".Render", 16)
	stub := stack.Frame{Function: shop + "._Cfunc_crc", File: "_cgo_gotypes.go", Line: 40}
	locks := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "delay", Unit: "nanoseconds"}}})
	locks.Add([]stack.Frame{render}, nil, 1e6)
	r.Workloads = []run.Workload{
		{Package: shop, Name: "BenchmarkParse", Profiles: []run.Profile{p.store(r, run.CPU, "parse", cpuProfile(
			weighted{200, "", []stack.Frame{p.at(cartTotal, 7), parse}}, weighted{675, "", []stack.Frame{parse}}, weighted{125, "", []stack.Frame{stub, parse}},
		))}},
		{Package: shop, Name: "BenchmarkRender", Profiles: []run.Profile{p.store(r, run.CPU, "render", cpuProfile(
			weighted{500, "", []stack.Frame{p.at(cartTotal, 6), render}}, weighted{100, "", []stack.Frame{p.at(cartTotal, 7), render}}, weighted{400, "", []stack.Frame{render}},
		)), p.store(r, run.Mutex, "mutex", prof.Bytes(locks.Set()))}},
	}
	fixable, inTest := p.finding("fixable", "regexp-compile-per-call", 0.5, "BenchmarkRender", 6), p.finding("harness", "hot-spot", 0.9, "BenchmarkParse", 7)
	fixable.MostGain, fixable.Fixable, inTest.InTest, inTest.MostGain = 2, true, true, 10
	d := &result.Diagnosis{
		Benchmarks: []result.Benchmark{{Name: "BenchmarkParse", Package: shop}, {Name: "BenchmarkRender", Package: shop}},
		Findings:   []result.Finding{inTest, fixable},
	}
	for i := range 30 {
		light := p.finding(fmt.Sprint("light", i), "hot-spot", 0.02, "BenchmarkParse", 12)
		light.Function = shop + ".Parse"
		d.Findings = append(d.Findings, light)
	}
	p.finish(r, d)
	return r
}

// service is a run with two routes, whose load had no reply in its third and fourth seconds.
func (p *project) service() *run.Run {
	const ms, list, order = time.Millisecond, "GET /carts", "POST /orders/{id}"
	r := p.newRun(run.Program)
	total := p.at(cartTotal, 6)
	r.Workloads = []run.Workload{{Kind: run.Service, Package: shop, Name: "shop", Profiles: []run.Profile{p.store(r, run.CPU, "cpu", cpuProfile(
		weighted{600, list, []stack.Frame{total, p.at(shop+".Render", 16)}}, weighted{300, order, []stack.Frame{p.at(shop+".Parse", 12)}},
		weighted{100, "", []stack.Frame{{Function: "runtime.gcBgMarkWorker"}}},
	))}}}
	latency := result.Latency{P50: 12 * ms, P90: 20 * ms, P99: 45 * ms, Max: 2000 * ms}
	load := &result.Load{
		Requests: 300, Errors: 3, Rate: 60, Duration: 5 * time.Second, Latency: latency, ErrorKinds: map[string]int64{"5xx": 3}, Warnings: []string{"the load generator was short of CPU"},
		Routes: []result.LoadRoute{{Route: list, Requests: 200, Latency: latency}, {Route: "POST /orders/:id", Requests: 100, Errors: 3}},
	}
	usage := &result.Usage{Wall: 5, Resident: &result.Resident{Total: 900e6, Heap: 100e6, Rest: 800e6}, Throttling: &result.Throttling{Quota: 0.5, Share: 0.8}}
	for i, p50 := range []time.Duration{10 * ms, 20 * ms, 0, 0, 50 * ms} {
		load.Series = append(load.Series, result.Second{Number: i + 1, Requests: int64(p50 / ms), P50: p50, P99: 2 * p50})
	}
	for i := range 2 {
		usage.Series = append(usage.Series, result.Moment{At: 2 * float64(i+1), Goroutines: 111 * int64(i+1)})
	}
	perRow := p.finding("perrow", "io-per-item", 0.6, "shop", 6)
	perRow.Routes, perRow.Facts = []result.RouteShare{{Route: list, Share: 1}}, []string{"It runs SELECT price FROM private_table 140 times for each request."}
	wait := &result.Wait{Part: "sched", Duration: int64(664 * ms), Function: cartTotal, File: total.File, Line: 6}
	p.finish(r, &result.Diagnosis{
		Program: usage, Load: load, Findings: []result.Finding{perRow},
		Trace: &result.Trace{Tasks: []result.Span{{Name: "checkout", Slowest: []result.SpanInstance{{Longest: wait}}}}},
		Routes: []result.ServedRoute{{
			Route: list, Requests: 200, Latency: &latency, CPUShare: 0.6, CPUPerRequest: 3 * ms, BytesPerRequest: 48000, AllocsPerRequest: 900, QueriesPerRequest: 140, Traced: 50,
			Queries: []result.Query{{Statement: "SELECT price FROM private_table WHERE id = ?", Count: 28000, PerRequest: 140, Time: 1800 * ms, Function: cartTotal, File: total.File, Line: 6}},
			Typical: &result.WallTime{Total: 12 * ms, Parts: []result.WallPart{{Kind: result.WallQuery, Time: 9 * ms, Function: cartTotal, File: total.File, Line: 6}, {Kind: result.WallRunning, Time: 3 * ms}}},
			Slowest: &result.WallTime{Total: 2000 * ms, Parts: []result.WallPart{{Kind: result.WallPool, Time: 2000 * ms}}},
		}, {
			Route: order, Requests: 100, Errors: 3, CPUShare: 0.3, Panics: []result.Panic{{Count: 3, Function: shop + ".Parse", File: total.File, Line: 12}},
		}},
	})
	return r
}
