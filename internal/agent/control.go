package agent

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/edit"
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

// patience is how long the agent may take. A collection of a large heap needs seconds.
const patience = 10 * time.Second

// Do reports whether the agent did the words before the process ended.
func (c Control) Do(ended <-chan struct{}, words ...string) bool {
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

// Stats is a process's counters at one moment, by name.
type Stats map[string]float64

// Stats reads what "stats:NAME" saved, or returns nil.
func (c Control) Stats(name string) Stats {
	content, err := os.ReadFile(c.File(name))
	if err != nil {
		return nil
	}
	return ParseStats(string(content))
}

// ParseStats reads lines of a name and a number, and passes over any other.
func ParseStats(text string) Stats {
	stats := Stats{}
	for line := range strings.Lines(text) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(digits, 64); err == nil && value*0 == 0 {
			stats[name] = value
		}
	}
	return stats
}

// Since returns how much each counter has grown. With a nil start, that is since the process began.
func (s Stats) Since(start Stats) Stats {
	grown := Stats{}
	for name, value := range s {
		grown[name] = value - start[name]
	}
	return grown
}

// CPU is user and system time, in seconds.
func (s Stats) CPU() float64 { return (s["user_ns"] + s["system_ns"]) / 1e9 }
