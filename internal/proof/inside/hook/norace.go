//go:build !race

package hook

// HideSync does nothing without the race detector.
func HideSync() {}

// ShowSync does nothing without the race detector.
func ShowSync() {}
