//go:build race

package hook

import "runtime"

// HideSync keeps the race detector from taking this goroutine's locks and atomic operations as ordering events, until ShowSync.
func HideSync() { runtime.RaceDisable() }

// ShowSync ends HideSync.
func ShowSync() { runtime.RaceEnable() }
