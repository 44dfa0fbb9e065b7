package diagnose

import (
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// hotSpotMessages has the families for which "time goes to" and the family's name would not do.
var hotSpotMessages = map[string]string{
	ownCode:    "time goes to this function's own code",
	collection: "allocation keeps the garbage collector busy",
	growth:     "time goes to growing a slice",
	lockWait:   "goroutines wait for a lock",
	locking:    "time goes to taking a lock",
	otherWait:  "the work waits here, with nothing else to run",
	mapRange:   "time goes to ranging over a map",
	joining:    "time goes to joining strings",
	converting: "time goes to converting between strings, bytes and runes",
	panicking:  "time goes to unwinding a panic",
	smallReads: "time goes to the calls that take data out of a buffered reader",
}

// describeHotSpot gives a cost that no rule explains its message, and advice if the code suggests any.
func (d *diagnoser) describeHotSpot(f *result.Finding, fn *source.Func, costs []evidence.Cost) {
	if isSlowOnPurpose(costs[0]) {
		describePasswordHash(f, costs[0])
		return
	}
	if mostlyWaitsForPool(costs) {
		f.Message = "the query waits for a free connection to the database"
		f.Advice = "allow the pool more connections if the database can take them, or hold each for less time: close rows and end transactions sooner"
		return
	}
	if cause, advice := causeIn(fn, func() (string, string) { return rules.Recursion(fn) }); cause != "" {
		f.Message, f.Advice = cause, advice
		return
	}
	groups := ranked(costs, family)
	// The collector's time follows from what the line calls, which says more.
	if i := slices.IndexFunc(groups, func(g []evidence.Cost) bool { return family(g[0]) == collection }); i >= 0 && len(groups) > 1 {
		others := slices.Delete(slices.Clone(groups), i, i+1)
		if i > 0 || family(others[0][0]) != ownCode {
			groups = others
		}
	}
	main := groups[0]
	name := family(main[0])
	if f.Message = hotSpotMessages[name]; f.Message == "" {
		f.Message = "time goes to " + name
	} else if isRaised(main[0]) {
		f.Message += ", inside " + stack.Short(called(main[0]))
	}
	if total(main) < 0.45*total(slices.Concat(groups...)) {
		f.Message = "time is spread over " + unit.List([]string{name, family(groups[1][0]), "more"})
	}
	// Advice about a small part of the cost would lead the reader astray.
	const leastAdvised = 0.25
	f.Advice = ""
	if total(main) >= leastAdvised*total(costs) {
		f.Advice = adviceFor(name, fn, main)
	}
	if f.Advice == "" {
		d.adviseOnQuery(f, costs)
	}
	if f.InTest && f.Advice == "" {
		_, function := stack.Split(f.Function)
		f.Advice = "if this part of " + function + " only prepares input or checks results, move it out of the timed loop"
	}
}
