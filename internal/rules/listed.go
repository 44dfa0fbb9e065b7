package rules

// Listed returns the name of every rule, in order of precedence.
func Listed() (names []string) {
	for _, r := range All() {
		names = append(names, r.Name)
	}
	return names
}
