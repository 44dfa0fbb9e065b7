package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
)

// These are inside's. Importing that package would link the runtime's internals into whet.
const (
	envDir      = "WHET_AGENT_DIR"
	envWords    = "WHET_AGENT_WORDS"
	envGODEBUG  = "WHET_AGENT_GODEBUG"
	commandFile = "command"
)

// Control is the folder through which whet and one process's agent talk.
type Control struct{ Dir string }

// Env returns the variables that start the agent with some words.
func (c Control) Env(words ...string) []string {
	return []string{envDir + "=" + c.Dir, envWords + "=" + strings.Join(words, " ")}
}

// GCLogEnv returns the variables that make the runtime log each collection.
func GCLogEnv() []string {
	own := os.Getenv("GODEBUG")
	return []string{envGODEBUG + "=" + own, "GODEBUG=" + strings.TrimPrefix(own+",gctrace=1", ",")}
}

// AtExit defers words until the program exits.
func AtExit(words ...string) []string {
	deferred := make([]string, len(words))
	for i, word := range words {
		deferred[i] = "exit:" + word
	}
	return deferred
}

// Do reports whether the agent did the words in time, and before the process ended.
func (c Control) Do(ended <-chan struct{}, patience time.Duration, words ...string) bool {
	path := c.File(commandFile)
	if edit.WriteFile(path, []byte(strings.Join(words, " "))) != nil {
		return false
	}
	for start := time.Now(); time.Since(start) < patience; {
		select {
		case <-ended:
			return false
		case <-time.After(3 * time.Millisecond):
		}
		if _, err := os.Stat(path); err != nil {
			return true
		}
	}
	return false
}

// File returns where the agent saves something.
func (c Control) File(name string) string { return filepath.Join(c.Dir, name) }

// CPUPieces lists the whole pieces of the CPU profile.
func (c Control) CPUPieces() []string {
	var paths []string
	entries, _ := os.ReadDir(c.Dir) // no folder, no pieces
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "cpu-") && !strings.HasSuffix(name, ".part") {
			paths = append(paths, c.File(name))
		}
	}
	return paths
}

// Stats reads what "stats:NAME" saved, or returns nil.
func (c Control) Stats(name string) Stats {
	content, err := os.ReadFile(c.File(name))
	if err != nil {
		return nil
	}
	return ParseStats(string(content))
}

// Series reads what "save-readings:NAME" saved.
func (c Control) Series(name string) (series []result.Moment) {
	content, _ := os.ReadFile(c.File(name)) // no file, no series
	var lastAt, lastCPU, lastCycles float64
	for i, line := range strings.Split(string(content), "\n") {
		var at, cpu, cycles float64
		var m result.Moment
		if _, err := fmt.Sscan(line, &at, &cpu, &m.Goroutines, &m.Heap, &m.LiveHeap, &cycles); err != nil {
			break
		}
		if i > 0 && at > lastAt {
			m.At, m.Cores, m.GCRate = at/1e9, (cpu-lastCPU)/(at-lastAt), (cycles-lastCycles)/(at-lastAt)*1e9
			series = append(series, m)
		}
		lastAt, lastCPU, lastCycles = at, cpu, cycles
	}
	return series
}
