// Package words holds the figures, the order and the caveats that the terminal and the page both
// show, so that the two agree.
package words

import (
	"cmp"
	"fmt"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// HotSpot is the rule of a cost for which whet knows no cause. The page may not import the rules.
const HotSpot = "hot-spot"

// Section is one of the lists that findings are shown in.
type Section int

// The sections, in order. What a benchmark's own loop costs is seldom what its reader came for.
const (
	Own Section = iota
	InTests
	FromTrace
)

// SectionOf returns the list that a finding belongs to.
func SectionOf(f result.Finding) Section {
	switch {
	case f.FromTrace:
		return FromTrace
	case f.InTest && f.Rule == HotSpot:
		return InTests
	}
	return Own
}

// Heading stands above a section that follows another.
func (s Section) Heading() string {
	return map[Section]string{InTests: "In the test code itself", FromTrace: "From the trace"}[s]
}

// Ordered returns findings in the order in which they are shown and numbered.
func Ordered(findings []result.Finding) []result.Finding {
	return slices.SortedStableFunc(slices.Values(findings), func(a, b result.Finding) int { return cmp.Compare(SectionOf(a), SectionOf(b)) })
}

var wholes = map[string]string{
	result.OfCPU:         "of CPU",
	result.OfWaiting:     "of the time",
	result.OfGoroutines:  "of goroutines",
	result.OfAllocation:  "of allocation",
	result.OfMemory:      "of the live heap",
	result.OfResident:    "of resident memory",
	result.OfWall:        "of the time could be saved by a second core",
	result.OfCores:       "of the cores",
	result.OfReady:       "of ready time",
	result.OfDescriptors: "of open descriptors",
	result.OfSyscalls:    "of long system calls",
	result.OfSamples:     "of samples",
}

// Of says what a finding's share is of, as in "of CPU".
func Of(f result.Finding) string {
	if f.Amount > 0 && f.Cost == result.OfWaiting {
		return "of waiting"
	}
	return wholes[f.Cost]
}

// Share says how much a finding costs, as in "41% of CPU".
func Share(f result.Finding) string {
	if Of(f) == "" {
		return unit.Percent(f.Share)
	}
	return unit.Percent(f.Share) + " " + Of(f)
}

// Amount is a finding's cost in saved files, as in "1.2 s of samples". It is empty if there is none.
func Amount(f result.Finding) string {
	if f.Amount <= 0 {
		return ""
	}
	return map[string]string{
		result.OfCPU:        unit.Seconds(f.Amount) + " of samples",
		result.OfWaiting:    unit.Seconds(f.Amount) + " of waiting",
		result.OfAllocation: unit.Bytes(f.Amount) + " allocated",
		result.OfMemory:     unit.Bytes(f.Amount) + " in use",
	}[f.Cost]
}

// Memory is what a finding allocates, as in "2 KB and 3 allocations per request". It is empty if that is nothing.
func Memory(f result.Finding) string {
	if f.BytesPerOp < 1 {
		return ""
	}
	return fmt.Sprintf("%s and %s per %s", unit.Bytes(f.BytesPerOp), Allocations(f.AllocsPerOp), cmp.Or(f.Per, "operation"))
}

// Allocations counts them, as in "2.5 allocations".
func Allocations(n float64) string {
	if count := unit.Count(n); count != "1" {
		return count + " allocations"
	}
	return "1 allocation"
}

// Gain ends the sentence "without it, ...", or is empty. It is an estimate from samples, which a
// measured fix can exceed, so it is given only for a hot spot, which has no fix to measure.
func Gain(f result.Finding) string {
	if f.Rule != HotSpot || f.MostGain < 1.05 {
		return ""
	}
	return fmt.Sprintf("the work would be about %.2f times faster", f.MostGain)
}

// WhatAGapIs stands with the gaps of a result.
const WhatAGapIs = "A gap is evidence that is missing or cannot be trusted, so this result may be incomplete."

// NotRewritten says why a finding has no rewrite.
func NotRewritten(reason string) string { return withReason("whet will not rewrite this", reason) }

// withReason allows for a page without source, which has no reasons.
func withReason(statement, reason string) string {
	if reason == "" {
		return statement
	}
	return statement + ": " + reason
}
