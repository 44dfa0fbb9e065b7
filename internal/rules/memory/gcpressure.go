package memory

import "whet.example/whet/internal/rules/engine"

// GCPressure is the rule for a collector that takes much of the CPU.
var GCPressure = &engine.Rule{
	Name:    "gc-pressure",
	Message: "the garbage collector takes much of the CPU",
	Advice:  "allocate less on the hottest lines, or trade memory for time with a higher GOGC or with GOMEMLIMIT",
	Manual: engine.Manual{
		Mechanism: "A collection starts when the heap has grown by GOGC percent over what was live, and at 4 MB at the least. Its " +
			"cost follows the live heap, so the collector's share of the CPU follows the rate of allocation over the room to grow. " +
			"A program with a small live heap that allocates fast collects hundreds of times a second, and its own goroutines " +
			"are made to help. Four times the room means about a quarter of the cycles. If the live heap is near GOMEMLIMIT, " +
			"there is no room at all, and only a higher limit or a smaller heap helps.",
		Before:        "serve() // a goal of 4 MB, and 400 cycles a second",
		After:         "debug.SetGCPercent(800)       // or GOGC=800: a goal of 32 MB\ndebug.SetMemoryLimit(1 << 30) // or GOMEMLIMIT=1GiB, as a bound\nserve()",
		RewrittenWhen: "never: it is a setting, or else a change to the lines that allocate.",
		WithheldWhen:  []string{},
	},
}
