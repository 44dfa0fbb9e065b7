// Package gclog reads the lines that GODEBUG=gctrace=1 prints.
package gclog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/logtext"
)

// Cycle is one collection. Times are in milliseconds and sizes in MiB, as the log has them.
type Cycle struct {
	Number  int64
	At      float64 // seconds since the process started
	Percent float64 // of the available CPU that the collector has used since then
	// Whole is false if other output broke into the line, so that the rest is not known.
	Whole  bool
	Clock  [3]float64 // the first pause, marking, the second pause
	CPU    [5]float64 // the first pause, assists, background workers, idle workers, the second pause
	Heap   [3]float64 // at the start, at the end, live
	Goal   float64
	Procs  int
	Forced bool

	origin string
}

// Reader finds cycles in lines that may hold other output too.
type Reader struct {
	cycles  []Cycle
	wrapped string // what there is so far of the last cycle, if it is not whole
}

var patterns = sync.OnceValues(func() (start, rest *regexp.Regexp) {
	const n = `(\d+(?:\.\d+)?)`
	return regexp.MustCompile(`gc\s+(\d+)\s+@` + n + `s\s+(\d+)%`),
		regexp.MustCompile(strings.ReplaceAll(`^[^:]*: `+n+`\+`+n+`\+`+n+` ms clock, `+n+`\+`+n+`/`+n+`/`+n+`\+`+n+` ms cpu, `+
			n+`->`+n+`->`+n+` MB, `+n+` MB goal,(?: \d+ MB \w+,)* (\d+) P( \(forced\))?`, " ", `\s+`))
})

// Line takes the next line.
func (r *Reader) Line(l logtext.Line) {
	if !strings.Contains(l.Text, "gc ") || !strings.Contains(l.Text, "@") {
		r.continued(l.Text)
		return
	}
	start, _ := patterns()
	for _, at := range start.FindAllStringSubmatchIndex(l.Text, -1) {
		field := func(i int) float64 { return number(l.Text[at[2*i]:at[2*i+1]]) }
		r.cycles = append(r.cycles, Cycle{Number: int64(field(1)), At: field(2), Percent: field(3), origin: l.Source + logtext.Origin(l.Text[:at[0]])})
		r.wrapped = ""
		r.complete(l.Text[at[1]:min(len(l.Text), at[1]+400)])
	}
}

// continued joins a line to the last cycle's, in case an editor or a terminal wrapped that.
func (r *Reader) continued(text string) {
	if start := r.wrapped; start != "" && len(start)+len(text) < 400 && !r.complete(start+text) {
		r.complete(start + " " + strings.TrimSpace(text))
	} else {
		r.wrapped = ""
	}
}

func (r *Reader) complete(text string) bool {
	_, rest := patterns()
	m := rest.FindStringSubmatch(text)
	r.wrapped = text
	if m == nil {
		return false
	}
	c := &r.cycles[len(r.cycles)-1]
	for i, field := range []*float64{&c.Clock[0], &c.Clock[1], &c.Clock[2], &c.CPU[0], &c.CPU[1], &c.CPU[2], &c.CPU[3], &c.CPU[4], &c.Heap[0], &c.Heap[1], &c.Heap[2], &c.Goal} {
		*field = number(m[i+1])
	}
	c.Whole, c.Procs, c.Forced, r.wrapped = true, int(number(m[13])), m[14] != "", ""
	return true
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64) // the pattern admits only numbers
	return min(n, 1e15)
}

// End returns the cycles of each process. A log can span restarts, mix replicas, repeat lines or
// have its newest line first, so a process is a run of numbers and times that go up together.
func (r *Reader) End() (processes [][]Cycle) {
	direction := 0
	for i := 1; i < len(r.cycles); i++ {
		if step := r.cycles[i].Number - r.cycles[i-1].Number; step == 1 || step == -1 {
			direction += int(step)
		}
	}
	if direction < 0 {
		slices.Reverse(r.cycles)
	}
	const mostAtOnce = 200
	for _, c := range r.cycles {
		best, bestFit := -1, 0
		for i := max(0, len(processes)-mostAtOnce); i < len(processes); i++ {
			if fit := c.fit(processes[i][len(processes[i])-1]); fit > 0 && fit >= bestFit {
				best, bestFit = i, fit
			}
		}
		if best < 0 {
			processes = append(processes, []Cycle{c})
		} else if bestFit != repeated {
			processes[best] = append(processes[best], c)
		}
	}
	return processes
}

const repeated = 4

// fit says how well a cycle follows another: 0 for not at all.
func (c Cycle) fit(last Cycle) int {
	switch next, sameOrigin := c.Number == last.Number+1, c.origin == last.origin; {
	case c == last:
		return repeated
	case c.Number <= last.Number || c.At < last.At:
		return 0
	case next && sameOrigin:
		return 3
	case sameOrigin:
		return 2
	case next:
		return 1
	}
	return 0
}

// String writes a cycle as the runtime does, without anything that was around it.
func (c Cycle) String() string {
	var values []any
	for _, value := range slices.Concat([]float64{c.At, c.Percent}, c.Clock[:], c.CPU[:], c.Heap[:], []float64{c.Goal}) {
		values = append(values, strconv.FormatFloat(value, 'f', -1, 64))
	}
	line := fmt.Sprintf("gc %d @%ss %s%%:", c.Number, values[0], values[1])
	if c.Whole {
		line += fmt.Sprintf(" %s+%s+%s ms clock, %s+%s/%s/%s+%s ms cpu, %s->%s->%s MB, %s MB goal, %d P", append(values[2:], c.Procs)...)
	}
	if c.Forced {
		line += " (forced)"
	}
	return line
}
