package compare

import (
	"slices"

	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
)

// noteMissing sorts the benchmarks of saved output that failed, were skipped, or have results on one side alone.
func noteMissing(contrast *result.Contrast, sides [2]*Saved, alone [2][]string) {
	var unmeasured []string
	for _, name := range sides[1].failed {
		if slices.Contains(sides[0].failed, name) {
			unmeasured = append(unmeasured, name)
		} else {
			contrast.Broken = append(contrast.Broken, name)
		}
	}
	skips := [2][]string{benchlog.Skipped(sides[0].text), benchlog.Skipped(sides[1].text)}
	missed := [2][]string{slices.Concat(sides[0].failed, skips[0]), slices.Concat(sides[1].failed, skips[1])}
	for i, s := range sides {
		other := sides[1-i]
		// Output of which only the results were kept has no end either, but then neither side's has.
		cutShort := other.crashed || (benchlog.Ended(s.text) && !benchlog.Ended(other.text))
		var lost, only []string
		for _, name := range alone[i] {
			switch {
			case mentions(contrast.Broken, name):
			case mentions(missed[1-i], name):
				unmeasured = append(unmeasured, name)
			case cutShort:
				lost = append(lost, name)
			default:
				only = append(only, name)
			}
		}
		for _, name := range skips[i] {
			if mentions(missed[1-i], name) {
				unmeasured = append(unmeasured, name)
			}
		}
		unmeasured = append(unmeasured, lost...)
		contrast.Gaps = slices.Concat(contrast.Gaps, oneSided(only, s.Name), skipGaps(skips[i], s.Name),
			gapOf(lost, "may have been lost from "+other.Name+", which stops before the end of its run", "run the benchmarks again, and save all of their output"))
	}
	contrast.Unmeasured = slices.Compact(slices.Sorted(slices.Values(unmeasured)))
}

// mentions reports whether a list holds a benchmark, its parent or one of its sub-benchmarks.
// go test adds the GOMAXPROCS to a name in some lines only.
func mentions(names []string, name string) bool {
	bare := procsSuffix.ReplaceAllString(name, "")
	return slices.ContainsFunc(names, func(other string) bool {
		return isPartOf(name, other) || isPartOf(bare, other) || isPartOf(other, bare) || procsSuffix.ReplaceAllString(other, "") == name
	})
}
