//go:build !linux || !(amd64 || arm64)

package onecore

func canConfine(_, _ string) bool { return false }

func filter() string { return "" }
