// Package benchlog finds the results of go test -bench in saved output.
package benchlog

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/perf/benchfmt"

	"whet.example/whet/internal/formats/logtext"
)

// Result is one line of results.
type Result struct {
	Name    string // with "Benchmark" and the -N for GOMAXPROCS
	Package string
	Machine string             // system, architecture and processor, as far as they are given
	Metrics map[string]float64 // in base units: sec/op, B/op, ...
}

// Reader collects results from lines that may hold other output too.
type Reader struct {
	streams map[string]*stream // by source: go test -json mixes packages
	order   []*stream
}

type stream struct {
	text bytes.Buffer // in the standard format
	name string       // of the benchmark that has started and given no result yet

	failures failures
}

var patterns = sync.OnceValue(func() (p struct{ config, name, result *regexp.Regexp }) {
	const value = `-?\d+(?:\.\d+)?(?:e[-+]?\d+)?\s+[^\s\d",][^\s",]*`
	p.config = regexp.MustCompile(`(?:^|[\s|>,"])(goos|goarch|pkg|cpu):\s+([^",\t]*[^\s",])`)
	p.name = regexp.MustCompile(`(?:^|[\s|>,"])(Benchmark(?:[^\sa-z]\S*)?)(\s|$)`)
	p.result = regexp.MustCompile(`(?:^|\s)(\d+(?:\s+` + value + `)+)\s*(?:[",].*)?$`)
	return p
})

// Line takes the next line. What a benchmark prints can come between its name and its result.
func (r *Reader) Line(l logtext.Line) {
	s, text := r.streams[l.Source], l.Text
	named := strings.Contains(text, "Benchmark")
	configures := slices.ContainsFunc([]string{"goos: ", "goarch: ", "pkg: ", "cpu: "}, func(key string) bool { return strings.Contains(text, key) })
	if l.Field == ".Test" || len(text) > 1<<16 {
		return
	}
	unit := UnitLine(text)
	if !named && !configures && s == nil && unit == "" && !strings.Contains(text, "FAIL") {
		return
	}
	if s == nil {
		s = new(stream)
		if r.streams == nil {
			r.streams = map[string]*stream{}
		}
		r.streams[l.Source], r.order = s, append(r.order, s)
	}
	s.text.WriteString(unit + progressLine(text))
	s.failures.line(text)
	if !named && !configures && s.name == "" {
		return
	}
	p := patterns()
	name := s.name
	if at := p.name.FindStringSubmatchIndex(text); named && at != nil && !strings.Contains(text[:at[2]], "--- ") {
		// A name that go test printed is followed by a tab, or is all that there is; others are in a message.
		name = text[at[2]:at[3]]
		if s.name == "" || at[3] == len(text) || strings.HasPrefix(strings.TrimLeft(text[at[3]:], " "), "\t") || strings.HasPrefix(text[at[3]:], "  ") {
			s.name = name
		}
		text = text[at[3]:]
	} else if strings.Contains(text, "--- FAIL") || strings.Contains(text, "--- SKIP") {
		s.name = ""
		return
	} else if m := p.config.FindStringSubmatch(text); configures && m != nil && (s.name == "" || m[1] != "cpu") {
		s.text.WriteString(m[1] + ": " + m[2] + "\n")
		return
	}
	// Apart from its name, a result must have a unit that only a benchmark prints.
	if m := p.result.FindStringSubmatch(text); m != nil && name != "" && (strings.Contains(m[1], "/op") || (named && strings.TrimSpace(text) == m[1])) {
		s.text.WriteString(name + " " + m[1] + "\n")
		s.name = ""
	}
}

// Text returns what was found in the standard format, which benchstat reads.
func (r *Reader) Text() (text []byte) {
	for _, s := range r.order {
		text = append(text, s.text.Bytes()...)
	}
	return text
}

// Parse reads the standard format.
func Parse(text []byte) (results []Result) {
	for reader := benchfmt.NewReader(bytes.NewReader(text), ""); reader.Scan(); {
		line, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		platform := strings.Trim(line.GetConfig("goos")+"/"+line.GetConfig("goarch"), "/")
		r := Result{
			Name: "Benchmark" + line.Name.String(), Package: line.GetConfig("pkg"), Metrics: map[string]float64{},
			Machine: strings.TrimSpace(platform + " " + strings.Join(strings.Fields(line.GetConfig("cpu")), " ")),
		}
		for _, v := range line.Values {
			if !math.IsInf(v.Value, 0) && !math.IsNaN(v.Value) {
				r.Metrics[v.Unit] = v.Value
			}
		}
		results = append(results, r)
	}
	return results
}

// Series is all results of one benchmark.
type Series struct {
	Name, Package string
	Count         int
	Values        map[string][]float64 // by unit, in order
}

// Group gathers results by benchmark, in the order of their first lines.
func Group(results []Result) []*Series {
	var all []*Series
	index := map[[2]string]*Series{}
	for _, r := range results {
		key := [2]string{r.Package, r.Name}
		if index[key] == nil {
			index[key] = &Series{Name: r.Name, Package: r.Package, Values: map[string][]float64{}}
			all = append(all, index[key])
		}
		index[key].Count++
		for unit, value := range r.Metrics {
			index[key].Values[unit] = append(index[key].Values[unit], value)
		}
	}
	return all
}
