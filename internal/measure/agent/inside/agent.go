//go:build go1.21

// Package inside is compiled into the program that whet runs. It imports only the standard
// library, and neither net nor os/signal, which would change how the program links and stops.
//
// It does what it is told in words such as "cpu:on" or "write:heap:NAME": first those in the
// environment, and later those in a file. All policy is whet's.
package inside

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The environment variables that start the agent, and the file that brings it more words.
// It removes the file when it has done them.
const (
	envDir      = "WHET_AGENT_DIR"
	envWords    = "WHET_AGENT_WORDS"
	envGODEBUG  = "WHET_AGENT_GODEBUG" // the user's own value
	commandFile = "command"
)

var (
	mu      sync.Mutex // guards all of the agent's state
	dir     = os.Getenv(envDir)
	atExit  []string
	exiting bool
	written int64 // to disk, by the agent itself

	// withStats is set by a file that whet adds to a build that counts values.
	withStats func()
	// onRequests is set by a file that whet adds to a service whose requests it counts. It returns what to save, if anything.
	onRequests func(command string) []byte

	mutexFraction int
	kept          []os.File // the first standard error, which a finalizer would close
)

func init() {
	if dir == "" {
		return
	}
	words := strings.Fields(os.Getenv(envWords))
	if own, changed := os.LookupEnv(envGODEBUG); changed && own == "" {
		_ = os.Unsetenv("GODEBUG")
	} else if changed {
		_ = os.Setenv("GODEBUG", own)
	}
	for _, name := range []string{envDir, envWords, envGODEBUG} {
		_ = os.Unsetenv(name) // the program's children are not profiled
	}
	onExit(func() {
		mu.Lock()
		defer mu.Unlock()
		exiting = true
		runCommands(atExit)
	})
	mu.Lock()
	defer mu.Unlock()
	runCommands(words)
}

func runCommands(words []string) {
	for _, word := range words {
		verb, rest, _ := strings.Cut(word, ":")
		switch verb {
		case "exit":
			atExit = append(atExit, rest)
		case "serve":
			go serve()
		case "stderr":
			// Descriptor 2 is whet's, for the GC log. The program gets the real one back.
			kept, *os.Stderr = append(kept, *os.Stderr), *os.NewFile(3, "/dev/stderr")
			closeOnExec(3)
		case "rate":
			runtime.MemProfileRate, _ = strconv.Atoi(rest)
		case "cpu":
			wantCPU(rest == "on")
		case "trace":
			wantTrace(rest == "on")
		case "contention":
			wantContention(rest == "on")
		case "gc":
			runtime.GC()
			ownCycles++
		case "heap":
			watchHeap()
		case "settle":
			awaitEndingGoroutines()
		case "write":
			profile, name, _ := strings.Cut(rest, ":")
			writeProfile(profile, name, 0)
		case "stacks":
			writeStacks(rest)
		case "stats":
			save(rest, stats())
			if withStats != nil {
				withStats()
			}
		case "start-readings":
			startReadings()
		case "save-readings":
			saveReadings(rest)
		case "requests":
			if onRequests == nil {
				break
			}
			if content := onRequests(rest); content != nil {
				save("requests", content)
			}
		case "mark":
			longestPause = 0
		}
	}
}

// tick is how often the agent looks for words. Polling needs no descriptor and no thread, so it
// works on every system, and can be stopped to let the runtime see a deadlock.
const tick = 20 * time.Millisecond

func serve() {
	for step() {
		time.Sleep(tick)
	}
}

func step() (more bool) {
	mu.Lock()
	defer mu.Unlock()
	if exiting {
		return false
	}
	path := filepath.Join(dir, commandFile)
	if words, err := os.ReadFile(path); err == nil {
		runCommands(strings.Fields(string(words)))
		_ = os.Remove(path)
	}
	if mayBeDeadlocked() {
		pauseUntilCollection()
		return false
	}
	rotateCPU()
	takeReading()
	return true
}

// save writes a file whole or not at all. whet reports one that is missing.
func save(name string, content []byte) {
	const page = 4096
	path := filepath.Join(dir, name)
	if os.WriteFile(path+".part", content, 0o600) == nil {
		_ = os.Rename(path+".part", path)
	}
	written += int64(len(content)+page-1) / page * page
}

func writeProfile(profile, name string, debug int) {
	var b bytes.Buffer
	// An older Go lacks the newer profiles.
	if p := pprof.Lookup(profile); p != nil && p.WriteTo(&b, debug) == nil {
		save(name, b.Bytes())
	}
}

// writeStacks prefers the dump, which alone says who started each goroutine, unless stopping the
// program for it would take long.
func writeStacks(name string) {
	if runtime.NumGoroutine() <= 20000 {
		writeProfile("goroutine", name, 2)
	} else {
		writeProfile("goroutine", name, 0)
	}
}

func wantContention(on bool) {
	if on {
		mutexFraction = runtime.SetMutexProfileFraction(1)
		runtime.SetBlockProfileRate(10000)
	} else {
		runtime.SetMutexProfileFraction(mutexFraction)
		runtime.SetBlockProfileRate(0)
	}
}

// awaitEndingGoroutines gives goroutines that are about to end the time to do so.
func awaitEndingGoroutines() {
	for i, before := 0, runtime.NumGoroutine(); i < 10 && before > 8; i++ {
		time.Sleep(100 * time.Millisecond)
		now := runtime.NumGoroutine()
		if now >= before {
			return
		}
		before = now
	}
}
