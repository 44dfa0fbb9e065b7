package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// limitMemory bounds data, not address space: the Go runtime reserves far more than it uses.
func limitMemory(p *os.Process, limit uint64) {
	_ = unix.Prlimit(p.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil)
}

// AdoptOrphans makes whet the parent of any descendant whose own parent ends, such as a daemon
// that left its process group. The function that it returns ends them all. If whet is killed before
// that, a watchdog does.
func AdoptOrphans() (end func()) {
	inherited := children() // from a shell that started them and then became whet
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	stopWatching := watchChildren()
	return func() {
		defer stopWatching()
		for ended := true; ended; {
			ended = false
			for _, pid := range children() {
				if !slices.Contains(inherited, pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
					_, err := syscall.Wait4(pid, nil, 0, nil) // its own children are whet's once it is gone
					ended = ended || err == nil
				}
			}
		}
	}
}

func children() (pids []int) {
	if errors.Is(unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil
	}
	for _, p := range processes() {
		if p.parent == os.Getpid() {
			pids = append(pids, p.pid)
		}
	}
	return pids
}

// status is what /proc says of a process.
type status struct {
	pid, parent, group int
	zombie             bool
}

func processes() (all []status) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// After the name, which can hold anything, come the state, the parent and the group.
		p, state := status{pid: pid}, ""
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group); err == nil {
			p.zombie = state == "Z"
			all = append(all, p)
		}
	}
	return all
}

// NetworkBytes counts the traffic of the whole machine, loopback included: Linux keeps no such
// count for one process.
func NetworkBytes() (received, sent int64, ok bool) {
	table, err := os.ReadFile("/proc/net/dev")
	for line := range strings.Lines(string(table)) {
		_, counts, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counts); len(fields) > 8 {
			in, _ := strconv.ParseInt(fields[0], 10, 64)
			out, _ := strconv.ParseInt(fields[8], 10, 64)
			received, sent = received+in, sent+out
		}
	}
	return received, sent, err == nil
}
