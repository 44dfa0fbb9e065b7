package hook

import "runtime"

// CalledFrom reports whether the caller of the hooked function has some text in its full name.
func CalledFrom(text string) bool {
	var stack [1]uintptr
	frame, _ := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])]).Next()
	// Package strings is not yet there for what this package is imported by.
	for name := frame.Function; len(name) >= len(text); name = name[1:] {
		if name[:len(text)] == text {
			return true
		}
	}
	return false
}
