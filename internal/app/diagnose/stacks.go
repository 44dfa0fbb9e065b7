package diagnose

import (
	"fmt"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/rules"
)

// isStackCopying leaves out the rest of runtime.newstack, through which a goroutine is also preempted.
func isStackCopying(c evidence.Cost) bool {
	return c.Kind == evidence.CPU && passesThrough(c, "runtime.copystack")
}

// recurringFrame returns the first frame whose function is on a stack again, and how often that is.
func recurringFrame(frames []stack.Frame) (f stack.Frame, times int) {
	counts := map[string]int{}
	for _, f := range frames {
		counts[f.Function]++
	}
	// Two may be one wrapper around another.
	const fewest = 3
	if i := slices.IndexFunc(frames, func(f stack.Frame) bool { return counts[f.Function] >= fewest }); i >= 0 {
		return frames[i], counts[frames[i].Function]
	}
	return f, 0
}

// recursionIn returns the function that recurses around or beneath a cost, if there is one.
func recursionIn(c evidence.Cost) (f stack.Frame, own bool) {
	changeable := slices.DeleteFunc(append([]stack.Frame{c.Site}, c.Above...), func(f stack.Frame) bool { return f.File == "" })
	if f, times := recurringFrame(changeable); times > 0 {
		return f, true
	}
	f, _ = recurringFrame(c.Beneath)
	return f, false
}

// stackCopying reports the time that goes to growing stacks. A stack grows in whichever call finds it full, so
// that time is spread over many functions, and is one finding.
func (p process) stackCopying() {
	const leastShare, fewestSamples = 0.08, 8
	costs, samples := costsWhere(p.costs, isStackCopying), 0
	for i, c := range costs {
		samples += c.Samples
		if f, own := recursionIn(c); own {
			costs[i].Site, costs[i].Caller = f, stack.Frame{}
		}
	}
	if total(costs) < leastShare || samples < fewestSamples {
		return
	}
	at := ranked(ranked(costs, p.declaration)[0], byLine)[0][0]
	cause, advice := "the calls from here go deep", ""
	if f, _ := recursionIn(at); f.Function != "" {
		cause, advice = stack.Short(f.Function)+" recurses", "; or recurse less deeply, as with a loop"
	}
	if l := p.largestLocal(at.Site); l.Size > 0 {
		at.Site, cause, advice = siteIn(l.Func, l.Line).Site, describeLocal(l), "; or take "+l.Name+" from a sync.Pool, or make it smaller"
	}
	at.Samples = samples
	f := p.newFinding(rules.StackGrowth, at, result.OfCPU, total(costs))
	f.Message, f.Advice = f.Message+": "+cause, f.Advice+advice
	p.insert(f, isStackCopying)
}

func (p process) largestLocal(f stack.Frame) rules.Local {
	if place := p.program.Locate(f); place.Package == nil || place.Package.Standard || p.funcAt(f) == nil {
		return rules.Local{}
	}
	return rules.LargestLocal(p.funcAt(f), f.Line)
}

func describeLocal(l rules.Local) string {
	return fmt.Sprintf("%s takes %s of the frame of %s", l.Name, unit.Bytes(float64(l.Size)), l.Func.Decl.Name.Name)
}

// largeStacks reports stacks that hold much of the memory. Many goroutines with usual stacks are no finding.
func (p process) largeStacks() {
	const leastBytes, leastEach, leastPart, mostGroups = 32 << 20, 32 << 10, 0.25, 20
	if len(p.readings) == 0 {
		return
	}
	worst := p.readings.Largest(agent.Stats.StackMemory)
	size := worst.StackMemory()
	if size < max(leastBytes, leastPart*worst.GoMemory()) {
		return
	}
	groups, count := evidence.MostGoroutines(p.run, p.w), int64(0)
	for _, g := range groups {
		count += g.Count
	}
	goroutines := max(float64(count), worst["goroutines"])
	if goroutines == 0 || size/goroutines < leastEach {
		return
	}
	var at stack.Frame
	var cause, advice string
	heaviest := int64(0)
	for _, g := range groups[:min(len(groups), mostGroups)] {
		consider := func(bytes int64, site stack.Frame, why, how string) {
			if g.Count*bytes > heaviest {
				heaviest, at, cause, advice = g.Count*bytes, site, why, how
			}
		}
		stopped, own := evidence.Stopped(p.program, g)
		if !own {
			continue
		}
		consider(1, stopped, "most of them wait here, with stacks that grew earlier", "do the work that needs a large stack on a few other goroutines")
		const usualFrame = 128
		if f, times := recurringFrame(g.Frames); times > 0 {
			consider(int64(times)*usualFrame, stopped, stack.Short(f.Function)+" recurses", "recurse less deeply, as with a loop, or wait outside the recursion")
		}
		for _, f := range g.Frames {
			if l := p.largestLocal(f); l.Size > 0 {
				consider(l.Size, siteIn(l.Func, l.Line).Site, describeLocal(l), "take "+l.Name+" from a sync.Pool only while it is in use, or make it smaller")
			}
		}
	}
	f := p.newFinding(rules.StackGrowth, evidence.Cost{Site: at}, result.OfResident, size/max(worst.GoMemory(), worst["VmRSS"]*1024))
	f.Message = fmt.Sprintf("the stacks of %s hold %s", unit.Plural(int(goroutines), "goroutine"), unit.Bytes(size))
	f.Advice = "find the large variables or the deep calls of these goroutines, or run fewer of them"
	if cause != "" {
		f.Message, f.Advice = f.Message+": "+cause, advice
	}
	p.insert(f, nil)
}
