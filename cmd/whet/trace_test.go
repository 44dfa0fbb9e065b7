//go:build slow && unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

func TestWaitProfilesEqualGoToolTraces(t *testing.T) {
	t.Parallel()
	dir, tool := t.TempDir(), goTool(t, "trace")
	for _, work := range []string{"everything", "flight"} {
		output(t, "", "go", "run", "./testdata/traced", work, filepath.Join(dir, work))
		for _, kind := range []string{"net", "sync", "syscall", "sched"} {
			fixture.Must(t, os.WriteFile(filepath.Join(dir, "theirs"), output(t, dir, tool, "-pprof="+kind, work), 0o644))
			counts, theirCounts := ourFigures(t, dir, "top", "--by", "line", "--type", kind+":contentions", work), ourFigures(t, dir, "top", "--by", "line", "--type", "contentions", "theirs")
			times, theirTimes := ourFigures(t, dir, "top", "--by", "line", "--type", kind, work), ourFigures(t, dir, "top", "--by", "line", "theirs")
			if len(counts) != len(theirCounts) || (len(counts) < 3 && work != "flight") {
				t.Errorf("%s %s: %d lines, and Go has %d", work, kind, len(counts), len(theirCounts))
			}
			for line, count := range theirCounts {
				// Events of two threads at one tick are set a nanosecond apart, in either order.
				if off := times[line][1] - theirTimes[line][1]; counts[line] != count || max(off, -off) > 10+2*count[1]+2*count[0] {
					t.Errorf("%s %s, %s: %v and %v, and Go has %v and %v", work, kind, line, counts[line], times[line], count, theirTimes[line])
				}
			}
		}
		for _, g := range traceOf(t, dir, work).Trace.Groups {
			var sum int64
			for _, part := range g.Parts {
				sum += part
			}
			if sum != g.Total {
				t.Errorf("the parts do not add up: %+v", g)
			}
		}
	}
}

func traceOf(t *testing.T, dir, file string) (d result.Diagnosis) {
	fixture.Must(t, json.Unmarshal(output(t, dir, "whet", "trace", file, "--json"), &d))
	return d
}

// It does not run beside other tests of this package: they would take the cores that it is about.
func TestFindingsOfTraces(t *testing.T) {
	dir := t.TempDir()
	output(t, "", "go", "build", "-o", dir, "./testdata/traced", "../../examples/mandelbrot")
	t.Setenv("GOMAXPROCS", "2")
	shapes := []string{"serial-work", "goroutine-per-item", "chatty-channel"}
	for _, c := range []struct{ command, rule, function string }{
		{"mandelbrot -mode serial", "serial-work", "main.shade"},
		{"mandelbrot -mode pixel", "goroutine-per-item", "main.goroutinePerPixel"},
		{"mandelbrot -mode pixel-workers", "chatty-channel", "main.feedPixels"},
		{"mandelbrot -mode pixel-buffered", "chatty-channel", "main.feedPixels"},
		{"mandelbrot -mode row", "", ""},
		{"mandelbrot -mode row-workers", "", ""},
		{"traced idle", "", ""},
		{"traced pair", "", ""},
		{"traced queue", "", ""},
		{"traced syscalls", "blocking-syscalls", "main.block"},
		{"traced garbage", "gc-pressure", "main.litter"},
		{"traced crowd", "scheduler-latency", "main.spin"},
	} {
		words := strings.Fields(c.command)
		t.Setenv("GODEBUG", map[bool]string{true: "asyncpreemptoff=1"}[words[1] == "pair" || words[1] == "queue"])
		if words[0] = "./" + words[0]; words[0] == "./mandelbrot" {
			words = append(words, "-trace")
		}
		var found []result.Finding
		// Other programs can take the cores and hide a cause, so a miss is traced again. A wrong finding is not.
		for try := 0; try == 0 || (try < 5 && c.rule != "" && len(found) == 0); try++ {
			output(t, dir, append(words, "trace")...)
			// Of a drawing or a batch, only its shape is in question.
			found = slices.DeleteFunc(traceOf(t, dir, "trace").Findings, func(f result.Finding) bool {
				return c.command != "traced idle" && f.Rule != c.rule && ((words[0] == "./traced" && c.rule != "") || !slices.Contains(shapes, f.Rule))
			})
		}
		if (c.rule == "") != (len(found) == 0) || len(found) > 1 || (len(found) == 1 && (found[0].Rule != c.rule || !strings.HasPrefix(found[0].Function, c.function) || found[0].Lines[0].Source == "")) {
			t.Errorf("%s: got %+v", c.command, found)
		}
	}
}
