package main

// leftpad puts copies of pad in front of s until it is at least length bytes long.
func leftpad(s string, length int, pad rune) string {
	for len(s) < length {
		s = string(pad) + s
	}
	return s
}
