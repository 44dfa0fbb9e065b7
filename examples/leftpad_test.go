//go:build slow && unix

package examples_test

import (
	"fmt"
	"testing"

	"whet.example/whet/internal/formats/result"
)

var leftpadFaults = []string{"string-concat-loop", "replacer-per-call", "fmt-hot-path"}

func checkLeftpad(t *testing.T) {
	c := copyOf(t, "leftpad")
	c.judgeByAllocations()
	before := uint64(c.names(leftpadFaults...).metric(t, "BenchmarkRequest", result.Allocs))
	c.fixes(leftpadFaults...)
	c.allocates(map[string]uint64{"BenchmarkRequest": before / 2, "BenchmarkStatsD": 4, "BenchmarkLeftpad": 5})

	c = copyOf(t, "leftpad")
	c.apply("by-hand")
	c.allocates(map[string]uint64{"BenchmarkRequest": before / 4, "BenchmarkStatsD": 0, "BenchmarkLeftpad": 1})
}

func measureLeftpad(b *testing.B) []figure {
	fixed, patched := copyOf(b, "leftpad"), copyOf(b, "leftpad")
	before := fixed.benchmarks(1000)
	fixed.whet("bench", fixed.pkg, "--fix", "--write")
	patched.apply("by-hand")
	byFix, inAll := fixed.benchmarks(1000), patched.benchmarks(1000)
	allocations := func(what, target, name string) figure {
		return figure{what, target, fmt.Sprint(before[name].AllocsPerOp), fmt.Sprint(byFix[name].AllocsPerOp), fmt.Sprint(inAll[name].AllocsPerOp)}
	}

	c := copyOf(b, "leftpad")
	underFix := c.underLoad("/v1/leftpad/?str=test&len=50&chr=*", "--fix", "--repeat")
	underPatch := c.provesInPart("by-hand", "--repeat")
	return []figure{
		allocations("allocations in the handler", "a quarter", "BenchmarkRequest"),
		allocations("allocations in a StatsD send", "1 or 0", "BenchmarkStatsD"),
		paired("CPU per request, the log included", "0.70", underFix.compared(b, "", result.CPU), underPatch.compared(b, "", result.CPU)),
	}
}
