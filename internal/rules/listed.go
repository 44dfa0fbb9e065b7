package rules

// Listed returns the name of every rule, in order of precedence.
func Listed() (names []string) {
	for _, r := range All() {
		names = append(names, r.Name)
	}
	return names
}

// LeastShare returns the share that a rule asks of some or all of its sites, or 0. A lighter site's cost goes to a hot spot.
func LeastShare(name string) float64 {
	return map[string]float64{
		"reflection-hot-path": leastReflection, "slow-sort": leastSort, "quadratic-scan": leastPerCallScan, "repeated-parse": leastParse,
		"loop-invariant": leastInvariant, "bounds-check": leastCheckedShare, "missed-inline": leastEntry,
	}[name]
}
