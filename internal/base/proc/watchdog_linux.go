package proc

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// A whet that is killed cannot end what it started, and the kernel ends only its direct children. So
// whet starts a copy of itself that does nothing but wait for a pipe to close. If it closes while that
// watchdog lives, whet has died. The watchdog then kills the process groups of whet's children, every
// process that has inherited a mark in its environment, and all descendants of those.

// watchdogVariable holds the mark, and makes a process the watchdog.
const watchdogVariable = "WHET_WATCHDOG_FOR"

// The watchdog starts here and not in main, so that it also works where whet runs inside a test binary.
func init() {
	if mark := os.Getenv(watchdogVariable); mark != "" {
		runWatchdog(mark)
		os.Exit(0)
	}
}

var watchdog struct {
	sync.Mutex
	mark string   // NAME=VALUE; empty unless children are to be watched
	pipe *os.File // nil until the first child starts
}

// watchChildren has later children watched, until the function that it returns is called.
func watchChildren() (stop func()) {
	watchdog.Lock()
	defer watchdog.Unlock()
	// The name is unique, so that the children of a whet within a whet carry both marks.
	watchdog.mark = "WHET_CHILD_" + rand.Text()[:12] + "=1"
	return func() {
		watchdog.Lock()
		defer watchdog.Unlock()
		_ = watchdog.pipe.Close()
		watchdog.mark, watchdog.pipe = "", nil
	}
}

// start starts a child that does not outlive whet. The caller must call ended once it has killed the child's group.
func start(cmd *exec.Cmd) (at time.Time, ended func(), err error) {
	mark, pipe := ensureWatchdog()
	at = time.Now() // starting the watchdog is no part of the child's time
	if pipe == nil {
		return at, func() {}, cmd.Start()
	}
	cmd.Env = append(cmd.Environ(), mark)
	if err := cmd.Start(); err != nil {
		return at, nil, err
	}
	// A watchdog that has gone is no reason to fail.
	_, _ = fmt.Fprintln(pipe, cmd.Process.Pid)
	return at, func() { _, _ = fmt.Fprintln(pipe, -cmd.Process.Pid) }, nil
}

// ensureWatchdog returns no pipe if there is no watchdog, as where /proc is not mounted.
func ensureWatchdog() (mark string, pipe *os.File) {
	watchdog.Lock()
	defer watchdog.Unlock()
	if watchdog.mark == "" || watchdog.pipe != nil {
		return watchdog.mark, watchdog.pipe
	}
	from, to, err := os.Pipe()
	if err != nil {
		return "", nil
	}
	defer func() { _ = from.Close() }()
	// In a session of its own, it is spared by a signal to whet's group or terminal.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"watchdog"}, Dir: "/", Stdin: from,
		Env: []string{watchdogVariable + "=" + watchdog.mark}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if cmd.Start() != nil {
		_ = to.Close()
		return "", nil
	}
	watchdog.pipe = to
	return watchdog.mark, to
}

// runWatchdog reads the id of each child that starts, and the negative id of each that has ended.
func runWatchdog(mark string) {
	groups := map[int]bool{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if pid, _ := strconv.Atoi(lines.Text()); pid > 0 {
			groups[pid] = true
		} else {
			delete(groups, -pid)
		}
	}
	// A process may start another between the listing and its end, so this goes on until none is found.
	const mostRounds = 100
	for range mostRounds {
		left := survivingProcesses(mark, groups)
		if len(left) == 0 {
			return
		}
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func survivingProcesses(mark string, groups map[int]bool) (pids []int) {
	all := slices.DeleteFunc(processes(), func(p status) bool { return p.zombie })
	for _, p := range all {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid)) // another user's cannot be read
		if groups[p.group] || slices.ContainsFunc(bytes.Split(environment, []byte{0}), func(entry []byte) bool { return string(entry) == mark }) {
			pids = append(pids, p.pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		for _, p := range all {
			if p.parent == pids[i] && !slices.Contains(pids, p.pid) {
				pids = append(pids, p.pid)
			}
		}
	}
	return pids
}
