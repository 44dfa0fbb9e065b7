package system

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"

	"whet.example/whet/internal/proof/inside/hook"
)

// Exited is the value with which os.Exit panics after Engage, in a goroutine of the harness's.
// Any other goroutine just ends.
type Exited struct{ Code int }

// Exit ends the process for real, without calling hook.Exiting.
func Exit(code int) { syscall.Exit(code) }

// exited is set from os.Exit until the next Take. What deferred functions do meanwhile would not really happen.
var exited bool

func exit(code int) {
	lock()
	note(Request{Text: fmt.Sprint("exit with status ", code), Changes: true})
	exited, files.opened = true, nil
	mu.Unlock()
	if !calledByHarness() {
		runtime.Goexit()
	}
	panic(Exited{code})
}

// harnessPrefix starts the name of each of the harness's functions.
const harnessPrefix = "whetproof/harness"

func calledByHarness() bool {
	callers := make([]uintptr, 64)
	n := runtime.Callers(0, callers)
	for n == len(callers) {
		callers = make([]uintptr, 8*n)
		n = runtime.Callers(0, callers)
	}
	// The harness is near the bottom of the stack.
	for n--; n >= 0; n-- {
		if strings.HasPrefix(runtime.FuncForPC(callers[n]-1).Name(), harnessPrefix) {
			return true
		}
	}
	return false
}

func request(changes bool, words ...any) {
	Note(Request{Text: sentence(words), Changes: changes, Invented: Engaged()})
}

func sentence(words []any) string { return strings.TrimSuffix(fmt.Sprintln(words...), "\n") }

//go:norace
func takeRefusedCall() (number uintptr, refused bool) {
	if number = hook.RefusedCall; number == 0 {
		return 0, false
	}
	hook.RefusedCall = 0
	return number - 1, true
}

// environment is what Reset must restore, or nil.
var environment []string

// restoring keeps the guard's own changes to the environment from being noted. Its goroutine holds mu.
var restoring atomic.Bool

func setenv(words ...any) {
	if restoring.Load() {
		return
	}
	lock()
	defer mu.Unlock()
	if environment == nil && Engaged() {
		environment = append([]string{}, os.Environ()...)
	}
	note(Request{Text: sentence(words), Changes: true})
}

func resetEnvironment() {
	if environment == nil {
		return
	}
	restoring.Store(true)
	defer restoring.Store(false)
	os.Clearenv()
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // Windows has some entries with no name, which Clearenv leaves.
	}
	environment = nil
}
