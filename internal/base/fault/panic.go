package fault

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
)

// PanicVariable, if it is set in the environment, lets panics through with Go's own stack trace.
const PanicVariable = "WHET_PANIC"

// Recover, when it is deferred, turns a panic in whet or in one of its libraries into an error.
// A panic ends the whole process unless its own goroutine recovers it, so each goroutine that
// works on the user's data defers this or ExitOnPanic.
func Recover(err *error) {
	if os.Getenv(PanicVariable) != "" {
		return
	}
	if value := recover(); value != nil {
		*err = bug(value)
	}
}

// Fatal reports an error and ends the process. A front end sets it before it starts any work.
var Fatal = func(err error) { panic(err) }

// ExitOnPanic is deferred by a goroutine that has no caller to take an error, or that others would
// wait for in vain. Its panic still ends the process, but as an error that is written for the user.
func ExitOnPanic() {
	if os.Getenv(PanicVariable) != "" {
		return
	}
	if value := recover(); value != nil {
		Fatal(bug(value))
	}
}

func bug(value any) error {
	return New("whet has a bug that this input brings out: %v", value).Quote(panicSite()).
		Try("report it, with the output of `whet version` and of the same command under %s=1", PanicVariable)
}

// Catch calls do, and returns its panic as an error.
func Catch(do func()) (err error) {
	defer Recover(&err)
	do()
	return nil
}

// panicSite lists the innermost calls of the panic that was just recovered, without this file's own.
func panicSite() string {
	const most = 4
	addresses := make([]uintptr, 32)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(4, addresses)])
	var lines []string
	for more := true; more && len(lines) < most; {
		var f runtime.Frame
		f, more = frames.Next()
		if !strings.HasPrefix(f.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("in %s (%s:%d)", path.Base(f.Function), path.Base(f.File), f.Line))
		}
	}
	return strings.Join(lines, "\n")
}
