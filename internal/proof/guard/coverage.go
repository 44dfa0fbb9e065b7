package guard

import (
	"fmt"
	"strings"

	"whet.example/whet/internal/toolchain/patch"
)

// Code that is compiled with -d=libfuzzer calls functions that internal/fuzz defines as empty.
// Programs do not link that package, so the functions move to hook.
func init() {
	patches = append(patches,
		patch.Package{Path: "internal/fuzz", Files: map[string]string{"trace.go": "package fuzz\n"}},
		patch.Package{Path: Prefix + "hook", Files: map[string]string{"libfuzzer.go": libfuzzerSource()}},
	)
}

func libfuzzerSource() string {
	var source strings.Builder
	source.WriteString(`package hook

import "unsafe"

// The linker puts these at the two ends of the counters, if there are any.
//
//go:linkname firstCounter runtime.__start___sancov_cntrs
//go:linkname afterCounters runtime.__stop___sancov_cntrs
var firstCounter, afterCounters [0]byte

func init() {
	start := unsafe.Pointer(&firstCounter)
	if size := int(uintptr(unsafe.Pointer(&afterCounters)) - uintptr(start)); size > 0 {
		Counters = func() []byte { return unsafe.Slice((*byte)(start), size) }
	}
}
`)
	for _, kind := range []string{"TraceCmp", "TraceConstCmp"} {
		for _, size := range []int{1, 2, 4, 8} {
			fmt.Fprintf(&source, `
//go:linkname libfuzzer%[1]s%[2]d runtime.libfuzzer%[1]s%[2]d
func libfuzzer%[1]s%[2]d(a, b uint%[3]d, pc uint) {
	if compare := CompareInts; compare != nil {
		compare(uint64(a), uint64(b), %[2]d, pc)
	}
}
`, kind, size, 8*size)
		}
	}
	for _, kind := range []string{"HookStrCmp", "HookEqualFold"} {
		fmt.Fprintf(&source, `
//go:linkname libfuzzer%[1]s runtime.libfuzzer%[1]s
func libfuzzer%[1]s(a, b string, pc uint) {
	if compare := CompareTexts; compare != nil {
		compare(a, b, pc)
	}
}
`, kind)
	}
	return source.String()
}
