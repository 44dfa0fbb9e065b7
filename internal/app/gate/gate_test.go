package gate

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

func finding(rule, function string, share float64) result.Finding {
	return result.Finding{
		ID: rule + function, Rule: rule, Function: "m." + function, Share: share, Cost: result.OfCPU, Benchmarks: []result.Weight{{Name: "BenchmarkA", Package: "m"}},
	}
}

// measured is a run of one benchmark that takes so many seconds.
func measured(seconds float64, findings ...result.Finding) *Evidence {
	return &Evidence{
		Diagnosis: &result.Diagnosis{Findings: findings, Benchmarks: []result.Benchmark{{Name: "BenchmarkA", Package: "m", Metrics: map[string]float64{result.Time: seconds}}}},
		Run:       &run.Run{Manifest: run.Manifest{Kind: run.Bench, Status: run.Complete, Workloads: []run.Workload{{Name: "BenchmarkA", Package: "m", Profiles: []run.Profile{{Kind: run.CPU}}}}}},
	}
}

func accept(t *testing.T, all ...*Evidence) *Baseline {
	t.Helper()
	b := new(Baseline)
	for _, e := range all {
		if err := b.Accept(e); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func judge(t *testing.T, terms string, e *Evidence, b *Baseline) *result.Judgement {
	t.Helper()
	p, err := ParsePolicy(strings.Split(terms, ","))
	if err != nil {
		t.Fatal(err)
	}
	if b != nil {
		b.Compare(e)
	}
	return p.Judge(e, b)
}

func TestTerms(t *testing.T) {
	fixed, loop := finding("fmt-hot-path", "Fixable", 0.04), finding("hot-spot", "BenchmarkA", 0.9)
	fixed.Fixable, loop.InTest = true, true
	for terms, want := range map[string]string{
		"any": "Spot Sort Fixable", "rules": "Sort Fixable", "fixable": "Fixable", "slow-sort": "Sort", "20%": "Spot Sort", "21": "Spot",
		"rules:5%": "Sort", "fixable:5%": "", "fixable, hot-spot:30%": "Spot Fixable", "gaps": "",
	} {
		e := measured(1, finding("hot-spot", "Spot", 0.5), finding("slow-sort", "Sort", 0.2), fixed, loop)
		j, got := judge(t, terms, e, nil), []string{}
		for _, f := range e.Findings {
			if f.Fails {
				got = append(got, strings.TrimPrefix(f.Function, "m."))
			}
		}
		if strings.Join(got, " ") != want || j.Passed != (want == "") {
			t.Errorf("%s fails %q and passed is %v; want %q", terms, got, j.Passed, want)
		}
	}
	for terms, want := range map[string]string{
		"slow-srot": "did you mean slow-sort?", "0.5": "10%", "101%": "10%", "-3%": "10%", "any:NaN%": "10%", "any:": "10%", "gaps:5%": "colon", "none,any": "alone", "any,": "give any",
	} {
		if _, err := ParsePolicy(strings.Split(terms, ",")); err == nil || !strings.Contains(fault.From(err).Remedy, want) {
			t.Errorf("%s: got %+v, want a remedy with %q", terms, err, want)
		}
	}
}

func TestStandings(t *testing.T) {
	whole := func(function string) result.Finding { return finding("gc-pressure", function, 0.4) }
	b := accept(t, measured(1, finding("slow-sort", "Big", 0.8), finding("fmt-hot-path", "Small", 0.049), whole("Big")))
	elsewhere := finding("slow-sort", "Other", 0.02)
	elsewhere.Benchmarks = []result.Weight{{Name: "BenchmarkNew", Package: "m"}}
	for _, c := range []struct {
		what    string
		seconds float64
		finding result.Finding
		want    result.Standing
	}{
		{"just over the gate's share", 1, finding("fmt-hot-path", "Small", 0.051), result.Known},
		{"a larger share after a fix elsewhere", 0.1, finding("fmt-hot-path", "Small", 0.5), result.Known},
		{"a slower machine", 10, finding("fmt-hot-path", "Small", 0.06), result.Known},
		{"a larger share of more time", 2, finding("fmt-hot-path", "Small", 0.5), result.Grown},
		{"the rest of a function", 1, finding("hot-spot", "Big.func2", 0.1), result.Known},
		{"another line blamed for the collector", 1, whole("Small"), result.Known},
		{"another rule in a known function", 1, finding("fmt-hot-path", "Big", 0.1), result.New},
		{"barely enough for its rule", 1, finding("reflection-hot-path", "Big", 0.053), result.Borderline},
		{"as light, in a function that cost nothing", 1, finding("reflection-hot-path", "Other", 0.053), result.New},
		{"a busy machine", 1, finding("scheduler-latency", "Other", 0.9), result.Borderline},
		{"barely enough to be reported", 1, finding("slow-sort", "Other", 0.02), result.Borderline},
		{"as light, in a new benchmark", 1, elsewhere, result.New},
	} {
		e := measured(c.seconds, c.finding)
		if j := judge(t, "any", e, b); e.Findings[0].Standing != c.want || j.Passed != (c.want == result.Known || c.want == result.Borderline) {
			t.Errorf("%s: %s, passed %v; want %s", c.what, e.Findings[0].Standing, j.Passed, c.want)
		}
	}
}

func TestTheSameFaultOnMoreLinesFails(t *testing.T) {
	with := func(lines ...result.Line) *Evidence {
		f := finding("regexp-compile-per-call", "F", 0.4)
		f.Lines = lines
		return measured(1, f)
	}
	old := result.Line{Source: "a := compile(x)", Share: 0.25}
	more := []result.Line{old, {Source: "b := compile(y)", Share: 0.15}}
	b := accept(t, with(old))
	if judge(t, "rules", with(more...), b).Passed {
		t.Error("a second costly line passes")
	}
	if !judge(t, "rules", with(result.Line{Source: "renamed := compile(x)", Share: 0.4}), b).Passed {
		t.Error("an edited line fails")
	}
	if !judge(t, "rules", with(old, result.Line{Source: "b := compile(y)", Share: 0.01}), b).Passed {
		t.Error("a line that the baseline's run could have missed fails")
	}
	if !judge(t, "rules", with(more...), accept(t, with(old), with(more...))).Passed {
		t.Error("an update does not accept the second line")
	}
}

// sampled profiles a program whose functions have some true shares, and reports what a diagnosis would.
func sampled(random *rand.Rand, samples int, shares []float64) *Evidence {
	counts := make([]int, len(shares))
	for range samples {
		for i, x := 0, random.Float64(); i < len(shares); i++ {
			if x -= shares[i]; x < 0 {
				counts[i]++
				break
			}
		}
	}
	e := measured(1)
	for i, n := range counts {
		f := finding("slow-sort", fmt.Sprint("F", i), float64(n)/float64(samples))
		if f.Samples, f.Noise = n, math.Sqrt(f.Share*(1-f.Share)/float64(samples)); n >= 3 && f.Share >= 0.01 {
			e.Findings = append(e.Findings, f)
		}
	}
	return e
}

// This simulates sampling alone, and logs how often the gate fails equal code and how often it catches a fault.
func TestChanceSeldomFailsAndAFaultDoes(t *testing.T) {
	const trials = 1000
	shares := []float64{0.005, 0.005, 0.01, 0.01, 0.01, 0.015, 0.015, 0.02, 0.02, 0.03, 0.04, 0.05, 0.06, 0.1, 0.2}
	for samples, fault := range map[int]float64{70: 0.35, 300: 0.1} {
		random := rand.New(rand.NewPCG(1, uint64(samples)))
		alarms, unlisted, caught := 0, 0, 0
		for range trials {
			b, again := accept(t, sampled(random, samples, shares)), sampled(random, samples, shares)
			if !judge(t, "any", again, b).Passed {
				alarms++
			}
			if slices.ContainsFunc(again.Findings, func(f result.Finding) bool { return f.Standing != result.Known }) {
				unlisted++
			}
			if !judge(t, "any", sampled(random, samples, append(shares, fault)), b).Passed {
				caught++
			}
		}
		t.Logf("%d samples: of %d equal runs %d have an unlisted finding and %d fail; a new fault of %v fails %d", samples, trials, unlisted, alarms, fault, caught)
		if alarms > trials/100 || unlisted < trials/2 || caught < trials*95/100 {
			t.Fail()
		}
	}
}

func TestMissingEvidenceNeverPasses(t *testing.T) {
	few := result.Gap{What: "the CPU profile of BenchmarkA", Why: "has too few samples to rank lines by"}
	short := func(kinds string) result.Gap {
		return result.Gap{What: "the evidence of kind " + kinds, Why: "is missing: the program ended before its window, or before it could be saved"}
	}
	noSource := result.Gap{What: "the source", Why: "is not here, so causes come from the stacks alone"}
	idle := result.Gap{What: "60% of the time of BenchmarkA", Why: "passed with no CPU in use"}
	for _, c := range []struct {
		gap                result.Gap
		terms              string
		passes, acceptable bool
	}{
		{result.Gap{What: "m", Why: "does not compile"}, "slow-sort", false, false},
		{result.Gap{What: "something", Why: "that a later release reports"}, "any", false, false},
		{few, "fixable", false, true},
		{short("mutex, block and trace"), "rules", false, true},
		{short("mutex, block and trace"), "slow-sort", true, true},
		{short("cpu and trace"), "slow-sort", false, false},
		{result.Gap{What: "the mutex profile of http://cpu-worker", Why: "is empty: that profiling is switched off, or nothing has ever waited"}, "any", false, true},
		{result.Gap{What: "BenchmarkA (a_test.go:3)", Why: "does not repeat its work b.N times, so its figures are not to be trusted"}, "any", false, true},
		{result.Gap{What: "BenchmarkA (a_test.go:3)", Why: "times its set-up, so its figures are not to be trusted"}, "any", true, true},
		{noSource, "10%", true, true},
		{idle, "any", true, true},
	} {
		e, b := measured(1), new(Baseline)
		e.Gaps = []result.Gap{c.gap}
		if j := judge(t, c.terms, e, nil); j.Passed != c.passes || judge(t, "gaps", e, nil).Passed {
			t.Errorf("%v with %s: %+v", c.gap, c.terms, j)
		}
		if err := b.Accept(e); (err == nil) != c.acceptable || judge(t, c.terms, e, b).Passed != c.acceptable {
			t.Errorf("%v in a baseline: %v", c.gap, err)
		}
	}
	unseen, stopped, attached, nothing, other := measured(1), measured(1), measured(1), measured(1), measured(1)
	unseen.Gaps, stopped.Run.Status, attached.Run.Kind, nothing.Run = []result.Gap{noSource}, run.Interrupted, run.Attach, nil
	other.Gaps = []result.Gap{few}
	b := accept(t, other)
	other.Gaps[0].What += "2"
	for i, e := range []*Evidence{unseen, stopped, attached, nothing, other} {
		if judge(t, "fixable", e, b).Passed {
			t.Errorf("case %d passes", i)
		}
	}
	// A CPU profile cannot show a leak, so a gate on that alone could never fail.
	if judge(t, "goroutine-leak,serial-work", measured(1), nil).Passed || !judge(t, "goroutine-leak,slow-sort", measured(1), nil).Passed {
		t.Error("a gate needs one term that its evidence can match")
	}
	thin := measured(1)
	if thin.Gaps = []result.Gap{few}; len(accept(t, measured(1, finding("slow-sort", "F", 0.5)), thin).Findings) != 1 {
		t.Error("too few samples made a finding count as gone")
	}
	if len(accept(t, thin).Compare(thin).Gaps) != 1 || judge(t, "any", thin, accept(t, thin, measured(1))).Passed {
		t.Error("an accepted gap is not told, or outlives an update that did not have it")
	}
	if judge(t, "scheduler-latency,slow-sort", measured(1, finding("scheduler-latency", "F", 0.9)), accept(t, measured(1))).Passed {
		t.Error("a gate that names scheduler latency cannot fail")
	}
}

func TestEveryPhraseIsInAGap(t *testing.T) {
	var source []byte
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && filepath.Base(filepath.Dir(path)) != "gate" {
			text, _ := os.ReadFile(path)
			source = append(source, text...)
		}
		return err
	})
	for _, g := range gravities {
		if err != nil || !bytes.Contains(source, []byte(g.phrase)) {
			t.Errorf("no gap says %q any more, so its new words fail every gate (%v)", g.phrase, err)
		}
	}
}

func TestUpdateKeepsWhatWasNotMeasured(t *testing.T) {
	other := measured(1, finding("slow-sort", "Other", 0.5))
	other.Run.Workloads[0].Name, other.Findings[0].Benchmarks[0].Name = "BenchmarkB", "BenchmarkB"
	b := accept(t, measured(1, finding("slow-sort", "Mended", 0.5), finding("slow-sort", "Stays", 0.3)), other)
	next := measured(1, finding("slow-sort", "Stays", 0.32))
	if gone := b.Compare(next).Gone; len(gone) != 1 || gone[0].Function != "m.Mended" {
		t.Errorf("gone: %+v", gone)
	}
	if err := b.Accept(next); err != nil || len(b.Findings) != 2 || b.Findings[0].Function != "m.Other" || b.Findings[1].Share != 0.3 {
		t.Errorf("%v: %+v", err, b.Findings)
	}
}

func TestAFixThatWasWrittenDoesNotFail(t *testing.T) {
	e := measured(1, finding("slow-sort", "F", 0.5))
	e.Findings[0].File, e.Fixes = "f.go", &result.Optimization{Fixes: []result.Fix{{ID: e.Findings[0].ID, Verdict: result.Accepted}}}
	if judge(t, "any", e, nil).Passed {
		t.Error("a patch that was not applied passes")
	}
	if e.Fixes.Written = []string{"f.go"}; !judge(t, "any", e, nil).Passed {
		t.Error("a fix that was written fails")
	}
}

func FuzzBaseline(f *testing.F) {
	f.Add([]byte(`{"whet_baseline":1,"workloads":["m B"],"findings":[{"fingerprint":"a","rule":"r","function":"m.F","workload":"m B","share":0.5}],"gaps":["a: b"]}`))
	f.Add([]byte("{\n<<<<<<< ours\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		b, err := parseBaseline(text)
		if err != nil {
			if fault.From(err).Remedy == "" {
				t.Fatalf("no remedy for %v", err)
			}
			return
		}
		var written bytes.Buffer
		err = b.Write(&written)
		again, _ := parseBaseline(written.Bytes())
		if err != nil || again == nil || (len(b.Findings) > 0 && !reflect.DeepEqual(again.Findings, b.Findings)) {
			t.Fatalf("%v: %+v came back as %+v", err, b, again)
		}
	})
}
