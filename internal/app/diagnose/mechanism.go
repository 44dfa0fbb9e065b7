package diagnose

import (
	"slices"
	"strings"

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
	case slices.ContainsFunc(c.Beneath, evidence.SetsUpCompressor) && !isRaised(c):
		return newTables // the call that it happens to fall under says nothing
	default:
		return stack.Short(function)
	}
}

// family is a mechanism in the terms that advice is given in.
func family(c evidence.Cost) string {
	if c.Kind != evidence.CPU || isRaised(c) {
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
