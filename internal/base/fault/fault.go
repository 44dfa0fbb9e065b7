// Package fault holds the errors that are written for the user: a cause and a remedy.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Error says what went wrong and how to go on.
type Error struct {
	Cause  string `json:"cause"`
	Detail string `json:"detail,omitempty"` // another program's own words, such as the compiler's
	Remedy string `json:"remedy,omitempty"`
	full   bool
}

func (e *Error) Error() string { return e.Cause }

// New returns an error with a formatted cause.
func New(format string, args ...any) *Error {
	return &Error{Cause: fmt.Sprintf(format, args...)}
}

// Try sets the remedy.
func (e *Error) Try(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// Quote attaches another program's output.
func (e *Error) Quote(output string) *Error {
	e.Detail = strings.TrimRight(output, "\r\n ")
	return e
}

// About names the subject of an error whose cause is the rest of a sentence, such as "is empty".
func About(subject string, err error) error {
	if err == nil {
		return nil
	}
	e := *From(err)
	e.Cause = subject + " " + e.Cause
	return &e
}

// DiskFull returns the error for a full disk if output reports one, and otherwise nil.
// A child that ran out of space must not be mistaken for code that is broken.
func DiskFull(output string) error {
	for line := range strings.Lines(output) {
		for _, sign := range []string{"no space left on device", "disk quota exceeded", "not enough space on the disk"} {
			if strings.Contains(strings.ToLower(line), sign) {
				e := New("the disk is full").Quote(line).
					Try("free some space (`whet runs prune`, `go clean -cache`), or point WHET_DIR and TMPDIR at another disk")
				e.full = true
				return e
			}
		}
	}
	return nil
}

// IsDiskFull reports whether err means that a disk has no room.
func IsDiskFull(err error) bool {
	return err != nil && (errors.Is(err, syscall.ENOSPC) || From(err).full)
}

// From presents any error to the user.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if full := DiskFull(err.Error()); full != nil {
		return From(full)
	}
	return &Error{Cause: err.Error()}
}
