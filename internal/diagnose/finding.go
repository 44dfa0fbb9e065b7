package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"whet.example/whet/internal/evidence"
	"whet.example/whet/internal/redact"
	"whet.example/whet/internal/result"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/run"
	"whet.example/whet/internal/source"
	"whet.example/whet/internal/stack"
)

// add describes a hit. Its figures are those of the workload where it weighs most.
func (d *diagnoser) add(hit *rules.Hit, identity string) {
	workloads := ranked(hit.Costs, byWorkload)
	costs := workloads[0]
	lines := ranked(costs, func(c evidence.Cost) int { return c.Site.Line })
	site := lines[0][0].Site
	place := d.program.Locate(site)
	f := result.Finding{
		ID:   run.Sum([]byte(hit.Rule.Name + " " + identity))[:8],
		Rule: hit.Rule.Name, Message: hit.Message(), Advice: hit.Advice(),
		Function: d.name(site), File: place.File, Line: cmp.Or(hit.Cause(), site.Line),
		Module: "std", Share: min(1, total(costs)), Cost: "cpu", InTest: place.IsTest(),
		Mechanisms: mechanisms(costs), ReachedFrom: d.caller(costs),
	}
	if d.Hits[f.ID] != nil { // two init functions, say
		f.ID = run.Sum([]byte(f.ID + place.File))[:8]
	}
	if m := place.Package.Module; m != nil {
		f.Module, f.Dependency = m.Path, !m.Main
	}
	waiting := 0.0
	for _, c := range costs {
		f.BytesPerOp, f.AllocsPerOp = f.BytesPerOp+c.Bytes, f.AllocsPerOp+c.Allocs
		if c.Kind == evidence.Lock || c.Kind == evidence.Wait {
			waiting += c.Share
		}
	}
	if waiting > f.Share/2 {
		f.Cost = "waiting"
	}
	for _, group := range workloads {
		if w := d.run.Workloads[group[0].Workload]; total(group) > 0 {
			f.Benchmarks = append(f.Benchmarks, result.Weight{Name: w.Name, Package: w.Package, Share: min(1, total(group))})
		}
	}
	f.Lines = d.lines(hit, place, f.Line, lines)
	if hit.Rule == rules.HotSpot {
		f.Message, f.Advice = describeHotSpot(f, costs)
	}
	plan, refusals := hit.Plan(rules.Names{})
	if f.Fixable = plan != nil; !f.Fixable && len(refusals) > 0 {
		f.Withheld = refusals[0].Reason
	}
	d.Findings, d.Hits[f.ID] = append(d.Findings, f), hit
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
	file, err := d.program.Parse(place.File)
	if err != nil {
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
	costs = slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return c.Caller.File == "" })
	if len(costs) == 0 {
		return nil
	}
	heaviest := ranked(costs, func(c evidence.Cost) string { return c.Caller.File + " " + c.Caller.Function })[0]
	call := ranked(heaviest, func(c evidence.Cost) int { return c.Caller.Line })[0][0].Caller
	return &result.Call{Function: d.name(call), File: call.File, Line: call.Line}
}

// The mechanisms that are not a function's name.
const (
	ownCode    = "its own code"
	collection = "garbage collection"
	allocation = "allocation"
	lockWait   = "waiting for a lock"
	otherWait  = "waiting on a channel or condition"
	locking    = "locking"
	mapAccess  = "map access"
	growth     = "slice growth"
	copying    = "copying memory"
	converting = "string conversion"
	channels   = "channel operations"
	starting   = "starting goroutines"
	syscalls   = "system calls"
	reflection = "reflection"
)

// runtimeWork names what the compiler's own calls into the runtime are for, by prefix.
var runtimeWork = [][2]string{
	{"runtime.newobject", allocation}, {"runtime.make", allocation}, {"runtime.malloc", allocation}, {"runtime.convT", allocation},
	{"runtime.growslice", growth}, {"runtime.map", mapAccess}, {"internal/runtime/maps.", mapAccess},
	{"runtime.memmove", copying}, {"runtime.typedmemmove", copying}, {"runtime.typedslicecopy", copying}, {"runtime.duff", copying},
	{"runtime.wbMove", copying}, {"runtime.memclr", "clearing memory"}, {"runtime.concatstring", "string concatenation"},
	{"runtime.stringto", converting}, {"runtime.slicebytetostring", converting}, {"runtime.slicerunetostring", converting}, {"runtime.intstring", converting},
	{"runtime.memequal", "comparing strings"}, {"memeqbody", "comparing strings"}, {"runtime.cmpstring", "comparing strings"}, {"cmpbody", "comparing strings"},
	{"runtime.chan", channels}, {"runtime.select", channels}, {"runtime.closechan", channels}, {"runtime.newproc", starting},
	{"runtime.gcWriteBarrier", collection}, {"gcWriteBarrier", collection}, {"runtime.wb", collection}, {"runtime.asyncPreempt", ownCode},
	{"sync.(*Mutex)", locking}, {"sync.(*RWMutex)", locking},
}

func mechanism(c evidence.Cost) string {
	switch {
	case c.Kind == evidence.Alloc:
		return collection
	case c.Kind == evidence.Lock:
		return lockWait
	case c.Kind == evidence.Wait:
		return otherWait
	case len(c.Beneath) == 0:
		return ownCode
	}
	for _, work := range runtimeWork {
		if strings.HasPrefix(c.Beneath[0].Function, work[0]) {
			return work[1]
		}
	}
	return stack.Short(c.Beneath[0].Function)
}

func mechanisms(costs []evidence.Cost) []result.Mechanism {
	const most, leastPart = 4, 0.05
	list := []result.Mechanism{}
	for _, group := range ranked(costs, mechanism) {
		if part := total(group) / total(costs); len(list) < most && part >= leastPart {
			list = append(list, result.Mechanism{Name: mechanism(group[0]), Share: part})
		}
	}
	return list
}

const allocateLess = "allocate less: reuse the memory between calls, or keep the value on the stack"

// hotSpots gives the message and the advice for a hot spot's main mechanism.
var hotSpots = map[string][2]string{
	ownCode:    {"time goes to this function's own code", "do this work less often, or on less data"},
	collection: {"allocation keeps the garbage collector busy", allocateLess},
	allocation: {"time goes to allocation", allocateLess},
	growth:     {"time goes to growing a slice", "reuse the slice, or give it its likely size when it is made"},
	lockWait:   {"goroutines wait for a lock", "hold the lock for less work, or split what it guards"},
	locking:    {"time goes to taking a lock", "take the lock less often, or split what it guards"},
	otherWait:  {"the benchmark waits here, with nothing else to run", "look at what it waits for, and whether other work could go on meanwhile"},
	mapAccess:  {"time goes to map access", "look each key up once, or use a slice if the keys are small numbers"},
	copying:    {"time goes to copying memory", "pass a pointer or a slice instead of a copy"},
	converting: {"time goes to converting between strings, bytes and runes", "keep the data in one form, or convert only the part that is needed"},
	channels:   {"time goes to channel operations", "send batches, not single items"},
	starting:   {"time goes to starting goroutines", "give each goroutine a batch of work"},
	syscalls:   {"time goes to system calls", "make fewer and larger reads and writes, for instance through bufio"},
	reflection: {"time goes to reflection", "handle the common types with a type switch first, or keep what reflection found"},
}

func describeHotSpot(f result.Finding, costs []evidence.Cost) (message, advice string) {
	groups := ranked(costs, mechanism)
	main := groups[0]
	// The collector's time follows from what the line calls, which says more.
	if mechanism(main[0]) == collection && len(groups) > 1 && mechanism(groups[1][0]) != ownCode {
		main = groups[1]
	}
	name := mechanism(main[0])
	inSystem := slices.DeleteFunc(slices.Clone(main), func(c evidence.Cost) bool {
		return !slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "syscall.") })
	})
	message, advice = "time goes to "+name, "call it less often, or on less data"
	if known, ok := hotSpots[name]; ok {
		message, advice = known[0], known[1]
	} else if total(inSystem) > total(main)/2 {
		message, advice = hotSpots[syscalls][0]+", under "+name, hotSpots[syscalls][1]
	} else if strings.HasPrefix(name, "reflect.") {
		message, advice = hotSpots[reflection][0], hotSpots[reflection][1]
	}
	if f.InTest {
		advice = "this is test code: if it only prepares input or checks results, move it out of the timed loop"
	}
	return message, advice
}
