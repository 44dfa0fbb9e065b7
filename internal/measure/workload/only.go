package workload

// Only is the pattern for one benchmark, by its whole name.
func Only(name string) Pattern {
	p, _ := ParsePattern(exact(name)) // a quoted name is always valid
	return p
}
