//go:build !unix

package probe

func appendUsage(b []byte) []byte { return b }
