// Package cgroup reads the CPU quota that Linux's control groups put on this process, as in a container.
package cgroup

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Counters returns lines of a name and a number: the quota in cores, and how often and how long it has stopped
// the group so far. It returns nil if there is no quota. root is the file system, as from os.DirFS("/").
func Counters(root fs.FS) []byte {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name) // a file that is missing sets no quota
		return string(content)
	}
	// A quota applies to all the groups beneath it, so the tightest on the way up counts.
	var cores float64
	var stat string
	top, dir := cpuGroup(read("proc/self/cgroup"), read("proc/self/mountinfo"))
	for ; top != "" && strings.HasPrefix(dir, top); dir = path.Dir(dir) {
		limit := read(dir+"/cpu.max") + read(dir+"/cpu.cfs_quota_us") + " " + read(dir+"/cpu.cfs_period_us")
		var quota, period float64
		if _, err := fmt.Sscan(limit, &quota, &period); err != nil || quota <= 0 || period <= 0 {
			continue // "max" in version 2, and -1 in version 1
		}
		if cores == 0 || quota/period < cores {
			cores, stat = quota/period, read(dir+"/cpu.stat")
		}
	}
	if cores == 0 {
		return nil
	}
	counts := map[string]int64{}
	for line := range strings.Lines(stat) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		counts[name], _ = strconv.ParseInt(digits, 10, 64) // 0 is as good as missing
	}
	// Version 1 counts the time in nanoseconds, and version 2 in microseconds.
	return fmt.Appendf(nil, "quota_cores %g\nquota_periods %d\nthrottled_periods %d\nthrottled_ns %d\n",
		cores, counts["nr_periods"], counts["nr_throttled"], counts["throttled_time"]+1000*counts["throttled_usec"])
}

// cpuGroup returns where the hierarchy with the CPU controller is mounted, and the process's folder in it.
// Both are empty if there is none.
func cpuGroup(groups, mounts string) (top, dir string) {
	hasCPU := func(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }
	// A system can have both versions, and the controller is then in version 1.
	group, system := "", ""
	for line := range strings.Lines(groups) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case hasCPU(parts[1]):
			group, system = parts[2], "cgroup"
		case parts[1] == "" && system == "":
			group, system = parts[2], "cgroup2"
		}
	}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(kind) < 3 || kind[0] != system || (system == "cgroup" && !hasCPU(kind[2])) {
			continue
		}
		// A container may have only its own part of the hierarchy mounted.
		if within, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/"); ok {
			top = strings.TrimPrefix(mount[4], "/")
			return top, path.Join(top, within)
		}
	}
	return "", ""
}
