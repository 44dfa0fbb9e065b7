package diagnose

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// PaddingName is the file, in a run, with the timings of padded variants. A run may lack it.
const PaddingName = "padding.json"

// Suspect is data that may be falsely shared, and whose padded variant has not been timed.
type Suspect struct {
	Key      string
	Workload int
	Share    float64
	Padded   gotool.Files
}

// PaddingTrial is the timing of one padded variant against the code as it is.
type PaddingTrial struct {
	Speed result.Comparison `json:"speed"`
	Cores float64           `json:"cores"` // that the code as it is had in use, or 0 if that is not known
}

const (
	leastSharingShare = 0.1
	// Without a timing, a finding needs more of the cost.
	leastUntimedShare = 0.25
	// With fewer cores in use, goroutines hardly ran at the same time.
	leastParallelCores = 1.15
	// paddedRatio is the part of its old time that a padded variant may take, to confirm a finding.
	paddedRatio = 0.85
)

// falseSharing reports neighbours in a cache line that different goroutines write to. One that has not been timed
// becomes a Suspect, and is a likely finding only if the source shows that each goroutine has its own part.
func (p process) falseSharing() {
	// A smaller share of a line is not worth loading its package.
	const leastLineShare = 0.03
	if p.run.Kind == run.Recheck || p.run.Procs == 1 || !slices.ContainsFunc(p.costs, func(c evidence.Cost) bool { return c.Kind == evidence.CPU }) {
		return
	}
	// A saved profile does not tell how many goroutines ran at once, nor can its program be timed.
	if p.w.Kind == run.Saved {
		return
	}
	lines, cores := evidence.ParallelLines(p.program, p.run, p.index)
	slices.SortFunc(lines, func(a, b evidence.Cost) int {
		return cmp.Or(cmp.Compare(a.Site.File, b.Site.File), cmp.Compare(a.Site.Line, b.Site.Line), cmp.Compare(a.Site.Function, b.Site.Function))
	})
	if total(lines) < leastSharingShare {
		return
	}
	var hot []rules.HotLine
	var costs []evidence.Cost
	for _, c := range lines {
		if c.Share < leastLineShare {
			continue
		}
		if fn := p.funcWithTests(c.Site); fn != nil && fn.Package.Err == nil {
			hot, costs = append(hot, rules.HotLine{Func: fn, Line: c.Site.Line}), append(costs, c)
		}
	}
	var trials map[string]PaddingTrial
	_ = p.run.Read(PaddingName, &trials) // without it, nothing was timed
	for _, n := range rules.FindNeighbours(hot) {
		var own []evidence.Cost
		at := siteIn(n.Func, n.Line)
		for _, i := range n.Hot {
			own, at.Samples = append(own, costs[i]), at.Samples+costs[i].Samples
		}
		if total(own) < leastSharingShare || at.Samples < 3*minSamples {
			continue
		}
		key := run.Sum(fmt.Append(nil, p.w.Package, " ", p.w.Name, " ", filepath.Base(at.Site.File), n.Line, n.Cause))[:16]
		trial, timed := trials[key]
		if !timed && p.mayPad(n) {
			if files := n.Padded(); files != nil {
				p.Suspects = append(p.Suspects, Suspect{Key: key, Workload: p.index, Share: total(own), Padded: files})
			}
		}
		trial.Cores = cmp.Or(trial.Cores, cores)
		fact, confirmed, refuted := p.judgePadding(trial, timed)
		plausible := n.Distinct && total(own) >= leastUntimedShare && (cores >= leastParallelCores || timed || p.runTogether(own))
		if !confirmed && (refuted || !plausible) {
			continue
		}
		f := p.newFinding(rules.FalseSharing, at, result.OfCPU, total(own))
		f.Message, f.Advice, f.Likely, f.Facts = n.Cause, n.Advice, !confirmed, []string{fact}
		p.insert(f, func(c evidence.Cost) bool {
			return c.Kind == evidence.CPU && slices.ContainsFunc(own, func(o evidence.Cost) bool { return o.Site.File == c.Site.File && o.Site.Line == c.Site.Line })
		})
	}
}

// runTogether reports whether a snapshot has several goroutines at work in the functions of some costs. On a busy
// machine they may have had only one core between them.
func (p process) runTogether(costs []evidence.Cost) bool {
	working := int64(0)
	for _, g := range evidence.MostGoroutines(p.run, p.w) {
		inside := slices.ContainsFunc(g.Frames, func(f stack.Frame) bool {
			return slices.ContainsFunc(costs, func(c evidence.Cost) bool { return c.Site.Function == f.Function })
		})
		if inside && (g.State == "runnable" || g.State == "running") {
			working += g.Count
		}
	}
	return working > 1
}

// judgePadding says what the timing of a padded variant shows.
func (p process) judgePadding(t PaddingTrial, timed bool) (fact string, confirmed, refuted bool) {
	c := t.Speed
	switch {
	case !timed && (p.w.Kind == run.Command || p.w.Kind == run.Service):
		return "This is not confirmed. With --repeat, whet times a padded variant where it can write one.", false, false
	case !timed:
		return "This is not confirmed, since no padded variant was timed.", false, false
	case c.Verdict == stats.Better && c.Ratio <= paddedRatio:
		return fmt.Sprintf("With padding, %s is %.2fx faster [%.2f, %.2f].", p.w.Name, 1/c.Ratio, 1/c.High, 1/max(c.Low, 1e-6)), true, false
	case t.Cores < leastParallelCores:
		return "This is not confirmed: when a padded variant was timed, the goroutines hardly ran at the same time.", false, false
	}
	return "This is not confirmed: the timing of a padded variant was too noisy.", false, c.Ratio > paddedRatio
}

// mayPad reports whether a padded variant is safe to run.
func (p process) mayPad(n rules.Neighbours) bool {
	const mostMemory = 1 << 30
	if p.run.Foreign() {
		return false
	}
	// Padding would change what a program writes, if that follows the layout of its types.
	if p.w.Kind != "" && slices.ContainsFunc(n.Func.Package.Imports, func(path string) bool { return path == "unsafe" || path == "encoding/binary" || path == "C" }) {
		return false
	}
	_, size := evidence.LiveHeap(p.program, p.run, p.index)
	if p.w.Kind == "" {
		size += p.w.Metrics[result.Bytes]
	}
	return size*float64(n.Growth) <= mostMemory
}

// funcWithTests is funcAt in the package as a benchmark's binary has it, so that the benchmark is among its callers.
func (p process) funcWithTests(f stack.Frame) *source.Func {
	place := p.program.Locate(f)
	if place.Package != nil && p.w.Kind == "" {
		variant := fmt.Sprintf("%s [%s.test]", place.Package.Path(), p.w.Package)
		place.Package = cmp.Or(p.program.Graph.Package(variant), place.Package)
	}
	fn, _ := p.program.FuncAt(place, f.Line) // without source there is nothing to find
	return fn
}
