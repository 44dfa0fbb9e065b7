package html

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/gclog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// chart is drawn by assets/chart.js. Its units are those of assets/format.js.
type chart struct {
	Title  string `json:"title"`
	XUnit  string `json:"xUnit"`
	YUnit  string `json:"yUnit"`
	XTitle string `json:"xTitle,omitempty"`
	LogX   bool   `json:"logX,omitempty"`
	// Style is "line", "dots", or "named": one dot for each series, with its name.
	Style string `json:"style"`
	// Charts with one Axis share their range of x, and their pointer.
	Axis string `json:"axis,omitempty"`
	// Missing says why a point has noValue.
	Missing string   `json:"missing,omitempty"`
	Series  []series `json:"series"`
}

type series struct {
	Name string    `json:"name"`
	X    []float64 `json:"x"`
	Y    []float64 `json:"y"`
	// Edges, if there are any, bound the stretch of x that each point describes. There is one more than there are points.
	Edges []float64 `json:"edges,omitempty"`
	// Standing is that of a named dot: 0 for the baseline, 1 for a candidate, 2 for a winner.
	Standing int `json:"standing,omitempty"`
}

const mostPoints = 2000

// noValue is the y of a point at which there was nothing to measure. A line is broken there.
const noValue = -1

// plot makes a series. Of a long one it keeps the highest value in each stretch, so that no spike is
// lost. A stretch has the same x in every series of the same items, so that their points belong together.
func plot[T any](name string, items []T, point func(T) (x, y float64)) series {
	s := series{Name: name}
	for stretch := range slices.Chunk(items, len(items)/mostPoints+1) {
		x, highest := point(stretch[0])
		for _, item := range stretch[1:] {
			if _, y := point(item); highest != noValue && (y > highest || y == noValue) {
				highest = y
			}
		}
		s.X, s.Y = append(s.X, x), append(s.Y, brief(highest))
	}
	return s
}

// plotPeriods is plot for items that each describe the time since the one before, or since 0. A point is in the middle of its period.
func plotPeriods[T any](name string, items []T, point func(T) (end, y float64)) series {
	s := plot(name, items, point)
	s.Edges = []float64{0}
	for stretch := range slices.Chunk(items, len(items)/mostPoints+1) {
		end, _ := point(stretch[len(stretch)-1])
		s.Edges = append(s.Edges, brief(end))
	}
	for i := range s.X {
		s.X[i] = brief((s.Edges[i] + s.Edges[i+1]) / 2)
	}
	return s
}

// addChart returns its number, by which a figure in the page names it.
func (d *data) addChart(c chart) int {
	d.Charts = append(d.Charts, c)
	return len(d.Charts) - 1
}

func overTime(axis, title, yUnit string, all ...series) chart {
	return chart{Title: title, XUnit: "seconds", YUnit: yUnit, Style: "line", Axis: axis, Series: all}
}

// LoadCharts are the load and the service beneath it, on one time axis.
func (p *page) LoadCharts() (numbers []int) {
	var charts []chart
	if seconds := p.Diagnosis.Load.Series; len(seconds) > 0 {
		of := func(name string, y func(result.Second) float64) series {
			return plotPeriods(name, seconds, func(s result.Second) (float64, float64) { return float64(s.Number), y(s) })
		}
		rates := []series{of("requests", func(s result.Second) float64 { return float64(s.Requests) })}
		if p.Diagnosis.Load.Errors > 0 {
			rates = append(rates, of("errors", func(s result.Second) float64 { return float64(s.Errors) }))
		}
		measured := func(latency time.Duration) float64 {
			if latency == 0 {
				return noValue
			}
			return float64(latency)
		}
		latency := overTime("load", "Latency", "nanoseconds",
			of("p50", func(s result.Second) float64 { return measured(s.P50) }), of("p99", func(s result.Second) float64 { return measured(s.P99) }))
		latency.Missing = "no reply"
		charts = append(charts, overTime("load", "Requests a second", "count", rates...), latency)
	}
	if u := p.Diagnosis.Program; u != nil && len(u.Series) > 0 {
		of := func(name string, y func(result.Moment) float64) series {
			return plotPeriods(name, u.Series, func(m result.Moment) (float64, float64) { return m.At, y(m) })
		}
		charts = append(charts,
			overTime("load", "CPU, in cores", "count", of("cores", func(m result.Moment) float64 { return m.Cores })),
			overTime("load", "Memory", "bytes", of("heap", func(m result.Moment) float64 { return float64(m.Heap) }), of("live", func(m result.Moment) float64 { return float64(m.LiveHeap) })),
			overTime("load", "Collections a second", "count", of("collections", func(m result.Moment) float64 { return m.GCRate })),
			overTime("load", "Goroutines", "count", of("goroutines", func(m result.Moment) float64 { return float64(m.Goroutines) })))
	}
	for _, c := range charts {
		numbers = append(numbers, p.data.addChart(c))
	}
	return numbers
}

// percentiles draws the curve of one load, or of the old side's and the new one's.
func (p *page) percentiles(loads ...*result.Load) []int {
	c := chart{Title: "Latency by percentile", XUnit: "percentile", YUnit: "nanoseconds", LogX: true, Style: "line"}
	for i, l := range loads {
		name := "latency"
		if len(loads) > 1 {
			name = []string{"old", "new"}[i]
		}
		if l != nil && len(l.Percentiles) > 1 {
			c.Series = append(c.Series, plot(name, l.Percentiles, func(at result.Percentile) (float64, float64) {
				return brief(100 / max(100-at.Percent, 1e-9)), float64(at.Latency)
			}))
		}
	}
	if len(c.Series) == 0 {
		return nil
	}
	return []int{p.data.addChart(c)}
}

func (p *page) utilisation(curve []result.Utilisation) int {
	return p.data.addChart(chart{Title: "Minimum mutator utilisation", XUnit: "nanoseconds", XTitle: "window", YUnit: "share", LogX: true, Style: "line", Series: []series{
		plot("left to the program", curve, func(u result.Utilisation) (float64, float64) { return float64(u.Window), u.Least }),
	}})
}

func (p *page) rounds(c result.Comparison) int {
	of := func(name string, samples []float64) series {
		s := series{Name: name, Y: samples}
		for i := range samples {
			s.X = append(s.X, float64(i+1))
		}
		return s
	}
	return p.data.addChart(chart{
		Title: c.Metric, XUnit: "count", XTitle: "round", YUnit: unitOf(c.Metric), Style: "dots", Series: []series{of("old", c.OldSamples), of("new", c.NewSamples)},
	})
}

func unitOf(metric string) string {
	switch head, _, _ := strings.Cut(metric, "/"); {
	case head == "sec" || strings.HasSuffix(head, "-sec"):
		return "seconds"
	case head == "B" || strings.HasSuffix(head, "-B"):
		return "bytes"
	}
	return "count"
}

// TuningChart sets each setting's CPU time against its peak memory.
func (p *page) TuningChart() []int {
	c := chart{Title: "CPU time against peak memory, as ratios to today's", XUnit: "ratio", XTitle: "peak memory", YUnit: "ratio", Style: "named"}
	c.Series = append(c.Series, series{Name: "as it is", X: []float64{1}, Y: []float64{1}})
	for _, t := range p.Tuning.Trials {
		cpu, memory := meanRatio(t.Figures, result.CPU), meanRatio(t.Figures, result.Peak)
		if cpu == 0 {
			cpu = meanRatio(t.Figures, result.Time)
		}
		if s := (series{Name: t.Setting, X: []float64{memory}, Y: []float64{cpu}, Standing: 1}); cpu > 0 && memory > 0 {
			if t.Outcome == result.Chosen {
				s.Standing = 2
			}
			c.Series = append(c.Series, s)
		}
	}
	if len(c.Series) == 1 {
		return nil
	}
	return []int{p.data.addChart(c)}
}

// meanRatio is the geometric mean over the workloads, or 0 if none has the metric.
func meanRatio(figures []result.Figure, metric string) float64 {
	sum, n := 0.0, 0.0
	for _, f := range figures {
		if f.Metric == metric && f.Ratio > 0 {
			sum, n = sum+math.Log(f.Ratio), n+1
		}
	}
	if n == 0 {
		return 0
	}
	return brief(math.Exp(sum / n))
}

// collections is the charts of one process's GC log.
type collections struct {
	Name   string
	Charts []int
}

func (r *Report) addCollections(ctx context.Context, from *run.Run) {
	// A log counts mebibytes and calls them MB. The charts say what the log and the terminal say.
	const mostLogs, megabyte, millisecond = 8, 1e6, 1e6
	logs := slices.DeleteFunc(input.OfRun(from), func(f input.File) bool { return f.Kind != run.GCLog })
	if len(logs) > mostLogs {
		r.drop("The last %s have no chart.", unit.Plural(len(logs)-mostLogs, "GC log"))
	}
	for _, f := range logs[:min(len(logs), mostLogs)] {
		for _, cycles := range input.Read(ctx, f).GC {
			cycles = slices.DeleteFunc(cycles, func(c gclog.Cycle) bool { return !c.Whole })
			if len(cycles) < 2 {
				continue
			}
			name := redact.Text(f.Labels[len(f.Labels)-1].Text)
			if len(cycles) >= mostPoints {
				r.drop("%s: the charts of the collector show the highest of every %d cycles.", name, len(cycles)/mostPoints+1)
			}
			of := func(name string, y func(gclog.Cycle) float64) series {
				return plot(name, cycles, func(c gclog.Cycle) (float64, float64) { return c.At, y(c) })
			}
			heap := overTime(f.Name, "Heap", "bytes",
				of("goal", func(c gclog.Cycle) float64 { return c.Goal * megabyte }), of("live", func(c gclog.Cycle) float64 { return c.Heap[2] * megabyte }))
			pauses := overTime(f.Name, "Pause in each cycle", "nanoseconds", of("paused", func(c gclog.Cycle) float64 { return (c.Clock[0] + c.Clock[2]) * millisecond }))
			share := overTime(f.Name, "The collector's share of the CPU so far", "share", of("share", func(c gclog.Cycle) float64 { return c.Percent / 100 }))
			pauses.Style = "dots"
			r.collections = append(r.collections, collections{name, []int{r.data.addChart(heap), r.data.addChart(pauses), r.data.addChart(share)}})
		}
	}
}
