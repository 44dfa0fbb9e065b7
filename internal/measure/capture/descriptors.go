package capture

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// watchDescriptors counts a program's open files and sockets from outside, until it ends. A snapshot cannot
// show lost ones, because the collection that comes before it closes them. Without /proc it stores nothing.
// keep must be called once the program has ended.
func (s *session) watchDescriptors(r *workload.Running) (keep func() error) {
	if s.Console == nil || !s.wants(run.Goroutine) {
		return func() error { return nil }
	}
	const shortestPause, patience = 100 * time.Millisecond, 100
	done := make(chan *run.Descriptors, 1)
	go func() {
		defer fault.ExitOnPanic()
		var files, sockets []int64
		for pause := shortestPause; ; {
			select {
			case <-r.Done():
				if len(files) == 0 {
					done <- nil
				} else {
					done <- &run.Descriptors{Files: summarizeOpen(files), Sockets: summarizeOpen(sockets)}
				}
				return
			case <-time.After(pause):
			}
			start := time.Now()
			if f, s, ok := countDescriptors(r.PID()); ok {
				files, sockets = append(files, f), append(sockets, s)
			}
			// Counting takes a hundredth of a core at most, and a long run gets fewer counts.
			pause = max(shortestPause, patience*time.Since(start), time.Since(r.Started)/patience)
		}
	}()
	return func() error {
		if open := <-done; open != nil {
			return s.Run.Write(run.DescriptorsName, open)
		}
		return nil
	}
}

func countDescriptors(pid int) (files, sockets int64, ok bool) {
	dir := filepath.Join("/proc", strconv.Itoa(pid), "fd")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		target, _ := os.Readlink(filepath.Join(dir, entry.Name())) // one that has just been closed is neither
		if strings.HasPrefix(target, "socket:") {
			sockets++
		} else if strings.HasPrefix(target, "/") {
			files++
		}
	}
	return files, sockets, err == nil && len(entries) > 0
}

func summarizeOpen(counts []int64) run.Counted {
	open, last := run.Counted{Peak: slices.Max(counts)}, int64(0)
	for _, count := range counts {
		open.Opened, last = open.Opened+max(0, count-last), count
	}
	open.StillRising = 2*open.Peak >= 3*slices.Max(counts[:(len(counts)+1)/2])
	return open
}
