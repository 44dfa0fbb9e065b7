package diagnose

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// The mechanisms that are not a function's name.
const (
	ownCode    = "its own code"
	collection = "garbage collection"
	allocation = "allocation"
	lockWait   = "waiting for a lock"
	otherWait  = "waiting on a channel or condition"
	locking    = "locking"
	mapAccess  = "map access"
	mapRange   = "map iteration"
	growth     = "slice growth"
	copying    = "copying memory"
	joining    = "string concatenation"
	converting = "string conversion"
	comparing  = "comparing strings"
	channels   = "channel operations"
	starting   = "starting goroutines"
	deferring  = "deferred calls"
	panicking  = "panicking"
	syscalls   = "system calls"
	reflection = "reflection"
	matching   = "matching a regexp"
	logging    = "logging"
	smallReads = "small reads from a buffer"
	parsing    = "parsing text"
	newTables  = "setting up a compressor"
)

// runtimeWork names what the compiler's own calls into the runtime are for, by prefix.
var runtimeWork = [][2]string{
	// Since Go 1.24: runtime.mapIter, internal/runtime/maps. Since Go 1.26: runtime.moveSlice.
	{"runtime.newobject", allocation}, {"runtime.make", allocation}, {"runtime.malloc", allocation}, {"runtime.convT", allocation},
	{"runtime.growslice", growth}, {"runtime.mapIter", mapRange}, {"runtime.mapiter", mapRange}, {"internal/runtime/maps.(*Iter)", mapRange},
	{"runtime.map", mapAccess}, {"internal/runtime/maps.", mapAccess},
	{"runtime.memmove", copying}, {"runtime.typedmemmove", copying}, {"runtime.typedslicecopy", copying}, {"runtime.duff", copying},
	{"runtime.wbMove", copying}, {"runtime.moveSlice", allocation}, {"runtime.memclr", "clearing memory"}, {"runtime.concat", joining},
	{"runtime.stringto", converting}, {"runtime.slicebytetostring", converting}, {"runtime.slicerunetostring", converting}, {"runtime.intstring", converting},
	{"runtime.memequal", comparing}, {"memeqbody", comparing}, {"runtime.cmpstring", comparing}, {"cmpbody", comparing},
	{"runtime.chan", channels}, {"runtime.select", channels}, {"runtime.closechan", channels}, {"runtime.newproc", starting},
	{"runtime.defer", deferring}, {"runtime.(*_panic)", deferring}, {"runtime.gopanic", panicking},
	{"runtime.gcWriteBarrier", collection}, {"gcWriteBarrier", collection}, {"runtime.wb", collection}, {"runtime.asyncPreempt", ownCode},
	{"sync.(*Mutex)", locking}, {"sync.(*RWMutex)", locking},
}

// libraryWork gathers the functions of a standard package that call for the same advice.
var libraryWork = [][2]string{
	{"reflect.", reflection}, {"regexp.(*Regexp)", matching}, {"log.", logging}, {"log/slog.", logging},
	{"strconv.Parse", parsing}, {"strconv.Atoi", parsing}, {"time.Parse", parsing},
}

var bufferedReads = []string{"bufio.(*Reader).Read", "bufio.(*Reader).ReadByte", "bufio.(*Reader).ReadRune", "io.ReadFull"}

func byPrefix(table [][2]string, function string) string {
	if i := slices.IndexFunc(table, func(row [2]string) bool { return strings.HasPrefix(function, row[0]) }); i >= 0 {
		return table[i][1]
	}
	return ""
}

// called is the function that a cost's line calls, seen through an adapter that only passes the call on.
func called(c evidence.Cost) string {
	for _, f := range c.Beneath {
		if f.Function != "net/http.HandlerFunc.ServeHTTP" {
			return f.Function
		}
	}
	return ""
}

func mechanism(c evidence.Cost) string {
	switch function := called(c); {
	case c.Kind == evidence.Alloc:
		return collection
	case c.Kind == evidence.Lock:
		return lockWait
	case c.Kind == evidence.Wait:
		return otherWait
	case function == "":
		return ownCode
	case byPrefix(runtimeWork, function) != "":
		return byPrefix(runtimeWork, function)
	case slices.ContainsFunc(c.Beneath, evidence.SetsUpCompressor):
		return newTables // the call that it happens to fall under says nothing
	default:
		return stack.Short(function)
	}
}

// family is a mechanism in the terms that advice is given in.
func family(c evidence.Cost) string {
	if c.Kind != evidence.CPU {
		return mechanism(c)
	}
	if slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "syscall.") }) {
		return syscalls
	}
	// With nothing beneath but a copy, the cost is that of the call itself.
	if slices.Contains(bufferedReads, called(c)) && !slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool {
		return !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "bufio.") && f.Function != "io.ReadFull" && f.Function != "io.ReadAtLeast"
	}) {
		return smallReads
	}
	if name := byPrefix(libraryWork, called(c)); name != "" {
		return name
	}
	return mechanism(c)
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

// hotSpots gives the message and the advice for a hot spot's main family.
var hotSpots = map[string][2]string{
	ownCode:    {"time goes to this function's own code", "do this work less often, or on less data"},
	collection: {"allocation keeps the garbage collector busy", allocateLess},
	allocation: {"time goes to allocation", allocateLess},
	growth:     {"time goes to growing a slice", "reuse the slice, or give it its likely size when it is made"},
	lockWait:   {"goroutines wait for a lock", "hold the lock for less work, or split what it guards"},
	locking:    {"time goes to taking a lock", "take the lock less often, or split what it guards"},
	otherWait:  {"the work waits here, with nothing else to run", "look at what it waits for, and whether other work could go on meanwhile"},
	mapAccess:  {"time goes to map access", "look each key up once, or use a slice if the keys are small numbers"},
	mapRange:   {"time goes to ranging over a map", "look up the key that you need, or keep the items in a slice too"},
	copying:    {"time goes to copying memory", "pass a pointer or a slice instead of a copy"},
	joining:    {"time goes to joining strings", "build the string once and keep it, or append the pieces to a buffer that is reused"},
	converting: {"time goes to converting between strings, bytes and runes", "keep the data in one form, or convert only the part that is needed"},
	comparing:  {"time goes to comparing strings", "if this searches a list, keep a map beside it"},
	channels:   {"time goes to channel operations", "send batches, not single items"},
	starting:   {"time goes to starting goroutines", "give each goroutine a batch of work"},
	deferring:  {"time goes to deferred calls", "a defer is slow in a loop, or in a function with many returns: move that part into a small function"},
	panicking:  {"time goes to unwinding a panic", "return an error on paths that are taken often"},
	syscalls:   {"time goes to system calls", "make fewer and larger reads and writes, for instance through bufio"},
	reflection: {"time goes to reflection", "handle the common types with a type switch first, or keep what reflection found"},
	matching:   {"time goes to matching a regexp", "rule out most input with a cheap test first, such as strings.Contains, or match a simple pattern by hand"},
	smallReads: {"time goes to the calls that take data out of a buffered reader", "if each call takes only a few bytes, read a block at a time and loop over its bytes"},
	logging:    {"time goes to logging", "log less on this path: sample it, or put it behind a level"},
	parsing:    {"time goes to parsing text", "if the same text comes here again and again, parse it once, where it comes in, and pass the value on"},
}

func describeHotSpot(f result.Finding, costs []evidence.Cost) (message, advice string) {
	groups := ranked(costs, family)
	// The collector's time follows from what the line calls, which says more.
	if i := slices.IndexFunc(groups, func(g []evidence.Cost) bool { return family(g[0]) == collection }); i >= 0 && len(groups) > 1 {
		others := slices.Delete(slices.Clone(groups), i, i+1)
		if i > 0 || family(others[0][0]) != ownCode {
			groups = others
		}
	}
	name := family(groups[0][0])
	message, advice = "time goes to "+name, "call it less often, or on less data"
	if known, ok := hotSpots[name]; ok {
		message, advice = known[0], known[1]
	}
	if total(groups[0]) < 0.45*total(slices.Concat(groups...)) {
		message = "time is spread over " + unit.List([]string{name, family(groups[1][0]), "more"})
		advice = "no one thing stands out, so see whether the caller can do this less often"
	}
	if f.InTest {
		advice += "; if this test code only prepares input or checks results, move it out of the timed loop"
	}
	return message, advice
}
