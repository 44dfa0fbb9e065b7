package analyze

import (
	"fmt"
	"slices"
	"testing"

	"whet.example/whet/internal/measure/run"
)

func TestFilesAreArrangedByKindProcessAndTime(t *testing.T) {
	// Each of counts is how often one stack has allocated or waited since the process started.
	file := func(kind, name string, named bool, time int64, counts ...int64) item {
		it := item{Profile: run.Profile{Kind: kind, Name: name}, named: named, time: time, counts: map[uint64]int64{}}
		for stack, n := range counts {
			it.counts[uint64(stack)] = n
		}
		return it
	}
	for name, c := range map[string]struct {
		items []item
		want  []string // workload, file, place in its series, process
		gaps  int
	}{
		"a cumulative profile that a later one includes": {
			items: []item{file(run.Mutex, "early", true, 0, 1, 1), file(run.Mutex, "other", true, 0, 0, 9), file(run.Mutex, "late", true, 0, 2, 1)},
			want:  []string{`lock waits other 0 ""`, `lock waits late 0 ""`},
		},
		"heaps that have no times": {
			items: []item{file(run.Heap, "late", true, 0, 5), file(run.Heap, "early", true, 0, 2)},
			want:  []string{`live heap early 1 ""`, `live heap late 2 ""`, `allocation late 2 ""`},
		},
		"named heaps of two processes": {
			items: []item{file(run.Heap, "a", true, 1, 5, 0), file(run.Heap, "b", true, 2, 0, 5)},
			want:  []string{`live heap a 1 ""`, `live heap b 2 ""`, `allocation b 2 ""`},
			gaps:  1,
		},
		"named dumps are of one process": {
			items: []item{file(run.Goroutine, "late", true, 9), file(run.Goroutine, "early", true, 3)},
			want:  []string{`goroutines early 1 ""`, `goroutines late 2 ""`},
		},
		"a folder's dumps may be of several": {
			items: []item{file(run.Goroutine, "a", false, 0), file(run.Goroutine, "b", false, 0), file(run.CPU, "c", false, 0)},
			want:  []string{`CPU c 0 ""`, `goroutines a 1 "a"`, `goroutines b 2 "b"`},
		},
	} {
		r := new(run.Run)
		arrange(r, c.items)
		var got []string
		for _, w := range r.Workloads {
			for _, p := range w.Profiles {
				got = append(got, fmt.Sprintf("%s %s %v %q", w.Name, p.Name, p.At, p.Source))
			}
		}
		if !slices.Equal(got, c.want) || len(r.Gaps) != c.gaps {
			t.Errorf("%s: got %q, and the gaps %+v", name, got, r.Gaps)
		}
	}
}
