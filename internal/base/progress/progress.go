// Package progress is how long-running work tells the user what it is doing.
package progress

import "time"

// Reporter receives progress. Its methods may be called from any goroutine.
type Reporter interface {
	// Step names the work that starts now.
	Step(format string, args ...any)
	// Left updates the estimate of the time that remains.
	Left(d time.Duration)
	// Note is a line that stays on the screen.
	Note(format string, args ...any)
	// Pause clears the screen of progress until the next step, for other output.
	Pause()
}

// Silent discards progress.
type Silent struct{}

// Step does nothing.
func (Silent) Step(string, ...any) {}

// Left does nothing.
func (Silent) Left(time.Duration) {}

// Note does nothing.
func (Silent) Note(string, ...any) {}

// Pause does nothing.
func (Silent) Pause() {}
