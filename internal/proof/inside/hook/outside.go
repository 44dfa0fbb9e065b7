package hook

// The library reads these variables from any goroutine, with no lock, since a lock would hide data races in the
// user's code. The functions that use them are exempt from the race detector.

// Confining is set once the guard is engaged. Only code that must not grow its stack reads it directly.
var Confining bool

var noting bool

// Confined reports whether the guard is engaged.
//
//go:norace
func Confined() bool { return Confining }

// Noting reports whether effects are recorded while they happen for real.
//
//go:norace
func Noting() bool { return noting }

// SetMode turns the hooks on. All variables that they call must be set by then.
//
//go:norace
func SetMode(note, confine bool) { noting, Confining = note, confine }

// These are called only if Confined or Noting.
var (
	// Request notes something that is asked of the network or of another process. The words are formatted by package fmt.
	Request func(changes bool, words ...any)
	// Unsupported notes something that was refused, and for which the guard has no stand-in.
	Unsupported func(what string)
	// Output notes bytes that were written to a connection that was open before the guard was engaged.
	Output func(destination string, p []byte)
	// Setenv is called before the environment changes.
	Setenv func(words ...any)
	// Now notes that the clock was read. If Confined, it returns the time in Unix nanoseconds.
	Now func() int64
)

// These are called only if Confined.
var (
	// Exit does not return.
	Exit func(code int)
	// SkipSleep reports whether a sleep is over at once. If not, it waits for a timer.
	SkipSleep func(nanoseconds int64) bool

	RandomNumber func() uint64
	RandomBytes  func(p []byte)
	Seed         func(seed int64)
	// TempNumber returns the number for the name of a temporary file.
	TempNumber func() uint64
)

// TempMark starts the random part of each temporary file's name, so that it can be told from other numbers.
// TempDigits more digits follow.
const (
	TempMark   = "31907"
	TempDigits = 5
)

// Pid is the process's ID once the guard is engaged. No real process has so large a one.
const Pid = 4200042

// Use is what may be done with a descriptor once the guard is engaged.
type Use uint8

// Each use includes those before it.
const (
	NoUse   Use = iota // it was open before, or was opened without the library
	Reading            // a regular file or a folder
	Piping             // a pipe within the process
	Owning             // the harness's, which other code may not close
)

// Uses holds the use of each descriptor.
var Uses [1 << 16]Use

// UseOf returns what may be done with a descriptor.
//
//go:norace
//go:nosplit
func UseOf(fd uintptr) Use {
	if fd >= uintptr(len(Uses)) {
		return NoUse
	}
	return Uses[fd]
}

// SetUse records what may be done with a descriptor.
//
//go:norace
func SetUse(fd uintptr, use Use) {
	if fd < uintptr(len(Uses)) {
		Uses[fd] = use
	}
}

// OwnPath points to the path that the harness is opening, if any. Read it with IsOwnPath.
var OwnPath *string

// IsOwnPath reports whether the harness is opening path.
//
//go:norace
func IsOwnPath(path string) bool {
	own := OwnPath
	return own != nil && *own == path
}

// RefusedCall is one more than the number of the last raw system call that was refused, or 0.
var RefusedCall uintptr
