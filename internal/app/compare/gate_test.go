package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
)

const passed, failed, undecided = "passed", "failed", "undecided"

// gateSaved compares two texts as saved output, under a limit of 5%.
func gateSaved(t *testing.T, before, after string) (outcome string, contrast *result.Contrast) {
	t.Helper()
	var sides [2]*Saved
	dir := t.TempDir()
	for i, text := range []string{before, after} {
		name := []string{"old.txt", "new.txt"}[i]
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		sides[i] = &Saved{Name: name, Files: []input.File{{Name: name, Path: path, Named: true}}}
	}
	contrast, err := Files(t.Context(), sides[0], sides[1], 0)
	if err != nil {
		t.Fatal(err)
	}
	switch contrast.Gate = Gate(contrast, 0.05); {
	case contrast.Gate.Passed:
		return passed, contrast
	case len(contrast.Gate.Failures) > 0:
		return failed, contrast
	}
	return undecided, contrast
}

// lines writes one result for each value. The value takes the place of the %v in format.
func lines(name, format string, values ...float64) (text string) {
	for _, value := range values {
		text += "Benchmark" + name + "-2\t1000\t" + fmt.Sprintf(format, value) + "\n"
	}
	return text
}

func TestGateOnSavedOutput(t *testing.T) {
	const ns, end = "%v ns/op", "PASS\nok  \tx/y\t1s\n"
	steady := []float64{100, 101, 99, 100, 102, 100, 101, 99, 100, 100}
	a, b := lines("A", ns, steady...), lines("B", ns, steady...)
	beside := func(unit string, values ...float64) string { return lines("A", "100 ns/op\t%v "+unit, values...) }
	declared := func(unit, keys string, values ...float64) string {
		return "Unit " + unit + " " + keys + "\n" + lines("Build", "%v "+unit, values...)
	}
	const fails, skips = "--- FAIL: BenchmarkB\nFAIL\n", "BenchmarkB\n--- SKIP: BenchmarkB\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"equal":                  {a + b, a + b, passed},
		"noise around equal":     {a + b, a + lines("B", ns, 80, 125, 100, 130, 78, 101, 120, 82, 99, 100), passed},
		"twice as slow":          {a + b, a + lines("B", ns, 200, 202, 199, 200), failed},
		"one slow sample":        {a + b, a + lines("B", ns, 10000), undecided},
		"one sample":             {a + b, a + lines("B", ns, 100), undecided},
		"slow and noisy":         {a + b, a + lines("B", ns, 95, 300, 310, 98, 320, 305, 99, 330, 315, 97), undecided},
		"failure beats doubt":    {a + b, lines("A", ns, 200, 202, 199, 200) + lines("B", ns, 10000), failed},
		"removed":                {a + b + end, a + end, passed},
		"added":                  {a + end, a + b + end, passed},
		"cut short":              {a + b + end, a, undecided},
		"old cut short":          {a, a + b + end, undecided},
		"fails on the new side":  {a + b, a + fails, failed},
		"fails on the old side":  {a + fails, a + b, undecided},
		"fails on both sides":    {a + fails, a + fails, undecided},
		"failed and was removed": {a + fails, a, passed},
		"old side crashes":       {a + "panic: no\nFAIL\tx/y\t1.0s\n", a + b, undecided},
		"newly skipped":          {a + b + end, a + skips + end, undecided},
		"skipped on both sides":  {a + skips, a + skips, undecided},
		"no unit in common":      {a + b, a + lines("B", "%v items/op", steady...), undecided},
		"no direction":           {lines("A", "%v hit-ratio", steady...), lines("A", "%v hit-ratio", steady...), undecided},
		"another machine":        {"goos: linux\ncpu: One\n" + a, "goos: linux\ncpu: Two\n" + a, undecided},
		"machine not stated":     {"goos: linux\ncpu: One\n" + a, "goos: linux\n" + a, passed},

		"bytes from zero":       {beside("B/op", 0, 0, 0, 0, 0, 0), beside("B/op", 48, 48, 48, 48, 48, 48), failed},
		"a fraction from zero":  {beside("retries/op", 0, 0, 0, 0, 0, 0), beside("retries/op", 0.02, 0.01, 0.02, 0.03, 0.02, 0.02), failed},
		"a stray byte":          {beside("B/op", 0, 0, 0, 1, 0, 0), beside("B/op", 0, 1, 0, 0, 0, 0), passed},
		"zero on both sides":    {beside("retries/op", 0, 0, 0, 0, 0, 0), beside("retries/op", 0, 0, 0, 0, 0, 0), passed},
		"down to zero":          {beside("B/op", 48, 48, 48, 48, 48, 48), beside("B/op", 0, 0, 0, 0, 0, 0), passed},
		"a rate from zero":      {beside("items/s", 0, 0, 0, 0, 0, 0), beside("items/s", 5, 5, 5, 5, 5, 5), passed},
		"a rate down to zero":   {beside("items/s", 5, 5, 5, 5, 5, 5), beside("items/s", 0, 0, 0, 0, 0, 0), failed},
		"exact and larger":      {declared("binary-bytes", "assume=exact", 2000000), declared("binary-bytes", "assume=exact", 2600000), failed},
		"exact and at limit":    {declared("binary-bytes", "assume=exact", 2000000), declared("binary-bytes", "assume=exact", 2100000), passed},
		"exact from zero":       {declared("spills", "assume=exact", 0), declared("spills", "assume=exact", 1), failed},
		"exact in one file":     {lines("Build", "%v link-ns/op", 100), declared("link-ns/op", "assume=exact", 130), failed},
		"exact, but it varies":  {declared("steps", "assume=exact", 100, 140), declared("steps", "assume=exact", 120, 160), undecided},
		"higher is better":      {declared("hits", "better=higher assume=exact", 90), declared("hits", "better=higher assume=exact", 99), passed},
		"higher, and it falls":  {declared("hits", "better=higher assume=exact", 90), declared("hits", "better=higher assume=exact", 60), failed},
		"a rate that is a cost": {declared("errors/s", "better=lower", 5, 5, 5, 5), declared("errors/s", "better=lower", 9, 9, 9, 9), failed},
	} {
		if got, contrast := gateSaved(t, c.before, c.after); got != c.want {
			t.Errorf("%s: the gate %s, want %s: %+v", name, got, c.want, contrast.Gate)
		}
	}
}

func TestARiseFromZeroHasNoRatio(t *testing.T) {
	_, contrast := gateSaved(t, lines("A", "100 ns/op\t%v B/op", 0, 0, 0, 0), lines("A", "100 ns/op\t%v B/op", 48, 48, 48, 48))
	if c := contrast.Comparisons[1]; !c.FromZero || c.Interval() != "from 0" || !strings.HasSuffix(contrast.Gate.Failures[0], "from 0 to 48 B") {
		t.Errorf("got %+v and %q", c, contrast.Gate.Failures)
	}
}

// Six samples a side are too few for a rank test at an error rate that forty benchmarks share.
func TestGateOnFortyBenchmarksOfSixSamples(t *testing.T) {
	const trials, noise = 50, 0.02
	random := rand.New(rand.NewPCG(1, 2))
	output := func(slow int) string {
		var text strings.Builder
		for i := range 40 {
			scale := 100.0
			if i == slow {
				scale *= 10
			}
			for range 6 {
				text.WriteString(lines(fmt.Sprint("N", i), "%.2f ns/op", scale*math.Exp(noise*random.NormFloat64())))
			}
		}
		return text.String()
	}
	alarms := 0
	for trial := range trials {
		got, contrast := gateSaved(t, output(-1), output(trial%40))
		if got != failed || len(contrast.Gate.Failures) != 1 {
			t.Errorf("one is ten times slower, and the gate %s: %v", got, contrast.Gate.Failures)
		}
		if got, _ := gateSaved(t, output(-1), output(-1)); got != passed {
			alarms++
		}
	}
	if alarms > trials/20 {
		t.Errorf("%d of %d gates on equal code did not pass", alarms, trials)
	}
}

func TestGateIsUndecidedUnlessAProgramDidTheSameWork(t *testing.T) {
	times := lines("A", "%v ns/op", 100, 101, 99, 100, 102, 100, 101, 99, 100, 100)
	for _, c := range []struct {
		gap    result.Gap
		passes bool
	}{
		{result.Gap{What: programsWork, Why: "differs between the sides"}, false},
		{outOfTime(t.Context(), behaviourCheck), false},
		{outOfTime(t.Context(), "the bisection"), true},
	} {
		_, contrast := gateSaved(t, times, times)
		contrast.Gaps = append(contrast.Gaps, c.gap)
		if g := Gate(contrast, 0.05); g.Passed != c.passes || len(g.Failures) > 0 {
			t.Errorf("%s: got %+v", c.gap.What, g)
		}
	}
}
