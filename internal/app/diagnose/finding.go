package diagnose

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// add describes a hit. Its figures are those of the workload where it weighs most.
func (d *diagnoser) add(hit *rules.Hit, identity string) *result.Finding {
	workloads := ranked(hit.Costs, byWorkload)
	costs := workloads[0]
	lines := ranked(costs, func(c evidence.Cost) int { return c.Site.Line })
	site := lines[0][0].Site
	place := d.program.Locate(site)
	f := result.Finding{
		ID:   run.Sum([]byte(hit.Rule.Name + " " + identity))[:8],
		Rule: hit.Rule.Name, Message: hit.Message(), Advice: hit.Advice(),
		Function: d.name(site), File: place.File, Line: cmp.Or(hit.Cause(), site.Line),
		Module: "std", Share: min(1, total(costs)), Cost: result.OfCPU, Likely: hit.Guessed(), Per: d.run.Workloads[costs[0].Workload].Per(), InTest: place.IsTest(),
		Mechanisms: mechanisms(costs), ReachedFrom: d.caller(costs),
	}
	for d.Hits[f.ID] != nil { // two init functions, say
		f.ID = run.Sum([]byte(f.ID + place.File))[:8]
	}
	f.Fingerprint, f.Silence = fingerprint(f.Rule, identity, place), d.silence(place, f.Line, f.Rule)
	f.Samples, f.Noise = noise(costs)
	if m := place.Package.Module; m != nil {
		f.Module, f.Dependency = m.Path, !m.Main
	}
	waiting := 0.0
	for _, c := range costs {
		f.BytesPerOp, f.AllocsPerOp, f.Amount = f.BytesPerOp+c.Bytes, f.AllocsPerOp+c.Allocs, f.Amount+c.Amount
		if c.Kind == evidence.Lock || c.Kind == evidence.Wait {
			waiting += c.Share
		}
	}
	if waiting > f.Share/2 {
		f.Cost = result.OfWaiting
	}
	for _, group := range workloads {
		if w := d.run.Workloads[group[0].Workload]; total(group) > 0 {
			f.Benchmarks = append(f.Benchmarks, result.Weight{Name: w.Name, Package: w.Package, Share: min(1, total(group))})
		}
	}
	f.Lines = d.lines(hit, place, f.Line, lines)
	f.Callers, f.Loop = d.callers(costs), hotLoop(d.program.Source(place), site.Line, costs)
	if costs[0].Kind <= evidence.Wait && !d.run.OfFiles() && f.Share < 0.99 {
		f.MostGain = 1 / (1 - f.Share)
	}
	if hit.Rule == rules.HotSpot {
		d.describeHotSpot(&f, hit.Func, costs)
	}
	f.Message, f.Advice = redact.Text(f.Message), redact.Text(f.Advice)
	for _, fact := range slices.Concat(hit.Facts(site.Line), d.innerFacts(costs), sampleFacts(costs)) {
		f.Facts = append(f.Facts, redact.Text(fact))
	}
	if f.Silence == nil {
		plan, refusals := hit.Forecast()
		f.Fixable = plan != nil
		if !f.Fixable && len(refusals) > 0 && !place.NoSource && !place.Untyped {
			f.Withheld = refusals[0].Reason
			f.OnRequest = slices.ContainsFunc(refusals, func(r rules.Refusal) bool { return r.OnRequest })
		}
	}
	switch kind := d.run.Workloads[costs[0].Workload].Kind; {
	case f.Fixable && kind == run.Live:
		f.Fixable, f.Withheld = false, "it cannot prove a fix on a process that it did not start; `whet run PKG --load URL --fix` can"
	case f.Fixable && kind == run.Saved:
		f.Fixable, f.Withheld = false, "it cannot prove a fix from a file; `whet bench PKG --fix` and `whet run PKG --fix` can"
	}
	d.Findings, d.Hits[f.ID] = append(d.Findings, f), hit
	return &d.Findings[len(d.Findings)-1]
}

// fingerprint is an id that also tells apart the main packages of a module, and the init functions of a package.
func fingerprint(rule, identity string, place source.Place) string {
	if name, ok := strings.CutPrefix(identity, "main."); ok && place.Package.Path() != "" {
		identity = stack.Symbol(place.Package.Path(), name)
	}
	if strings.HasSuffix(identity, ".init") {
		identity += " " + filepath.Base(place.File)
	}
	return run.Sum([]byte(rule + " " + identity))[:8]
}

// noise counts the CPU samples of some costs, and returns the standard error of the share that they make.
func noise(costs []evidence.Cost) (samples int, standardError float64) {
	share := 0.0
	for _, c := range costs {
		if c.Samples > 0 {
			samples, share = samples+c.Samples, share+c.Share
		}
	}
	if samples == 0 {
		return 0, 0
	}
	return samples, share * math.Sqrt(max(0, 1-share)/float64(samples))
}

// sampleFacts says so if most of some costs is a handful of CPU samples.
func sampleFacts(costs []evidence.Cost) []string {
	const few = 10
	sampled, _ := partition(costs, func(c evidence.Cost) bool { return c.Samples > 0 })
	samples, _ := noise(sampled)
	if samples == 0 || samples >= few || total(sampled) < total(costs)/2 {
		return nil
	}
	return []string{"This rests on " + unit.Plural(samples, "CPU sample") + ", so its share is rough."}
}

// lines returns the line to change, and then the others that bear a real part of the cost.
func (d *diagnoser) lines(hit *rules.Hit, place source.Place, first int, groups [][]evidence.Cost) []result.Line {
	const most, leastPart = 5, 0.15
	lines := []result.Line{{Line: first}}
	for _, group := range groups {
		if line := group[0].Site.Line; line == first {
			lines[0].Share = total(group)
		} else if len(lines) < most && total(group) >= leastPart*total(groups[0]) {
			lines = append(lines, result.Line{Line: line, Share: total(group)})
		}
	}
	file := d.program.Source(place)
	if file == nil {
		return lines
	}
	for i := range lines {
		l := &lines[i]
		text, offset := file.LineText(l.Line)
		l.Source = redact.Text(text)
		l.Start, l.End = len(l.Source)-len(strings.TrimLeft(l.Source, " \t")), len(l.Source)
		if n := hit.Mark(l.Line); n != nil && l.Source == text {
			l.Start, l.End = max(l.Start, file.Offset(n.Pos())-offset), min(l.End, file.Offset(n.End())-offset)
		}
	}
	return lines
}

// caller returns the call in the user's own code that brings most of the cost.
func (d *diagnoser) caller(costs []evidence.Cost) *result.Call {
	// Above a handler whose own line bears the cost there may be only a router.
	costs = costsWhere(costs, func(c evidence.Cost) bool { return c.Caller.File != "" && (!isRaised(c) || d.isOwn(c.Caller)) })
	if len(costs) == 0 {
		return nil
	}
	for i, c := range costs {
		if at := slices.Index(c.Above, c.Caller); at >= 0 {
			costs[i].Caller = c.Above[d.pastWrappers(c.Above, at)]
		}
	}
	heaviest := ranked(costs, func(c evidence.Cost) string { return c.Caller.File + " " + c.Caller.Function })[0]
	call := ranked(heaviest, func(c evidence.Cost) int { return c.Caller.Line })[0][0].Caller
	return &result.Call{Function: d.name(call), File: call.File, Line: call.Line}
}
