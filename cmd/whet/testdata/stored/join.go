package shop

// Join is slow on purpose.
func Join(words []string) string {
	s := ""
	for _, w := range words {
		s += w
	}
	return s
}
