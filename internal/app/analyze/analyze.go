// Package analyze sorts files that people bring into a run, so that they are diagnosed like anything else.
package analyze

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/parallel"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// item is one profile, dump or log, ready to be stored. Nothing else in its file is kept: logs hold secrets.
type item struct {
	run.Profile
	content []byte
	named   bool
	time    int64
	// counts is how often each stack has allocated or waited since its process started.
	counts map[uint64]int64
}

type outcome struct {
	*input.Content
	items []item
}

// Collect reads files into a run. It fails if none of them holds anything.
func Collect(ctx context.Context, files []input.File, r *run.Run, report progress.Reporter) error {
	var rejects input.Rejects
	var items []item
	done := 0
	err := parallel.Each(ctx, files, func(f input.File) outcome { return read(ctx, f) }, func(f input.File, o outcome) error {
		done++
		if len(files) > 20 && done%50 == 1 {
			report.Step("reading file %d of %d", done, len(files))
		}
		if o.Err != nil {
			rejects.Add(f, o.Content)
		}
		r.Gaps = append(r.Gaps, o.Gaps...)
		for _, it := range o.items {
			var err error
			if name := fmt.Sprintf("%03d-%s", len(items)+1, it.Kind); it.Kind == run.Trace {
				it.File, err = storeTrace(ctx, r, name, f.Path)
			} else {
				it.File, err = r.Store(name, it.content)
			}
			if err != nil {
				return err
			}
			it.Name, it.named, it.content = f.Name, f.Named, nil
			items = append(items, it)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return rejects.Failure()
	}
	r.Gaps = append(rejects.Gaps(), r.Gaps...)
	arrange(r, items)
	return checkShards(r)
}

// storeTrace copies a trace, which is too large to hold, without any compression.
func storeTrace(ctx context.Context, r *run.Run, name, path string) (string, error) {
	s, err := unpack.Open(ctx, path)
	if err != nil {
		return "", err
	}
	defer s.Close()
	name, err = r.StoreFrom(name, untilDamage{s})
	return name, cmp.Or(context.Cause(ctx), err)
}

// untilDamage ends where its stream cannot be unpacked. What is whole of a trace is of use, and the analysis says where it ends.
type untilDamage struct{ io.Reader }

func (u untilDamage) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

// mostSnapshots is how many of one file's dumps are kept: its first, and its last ones.
const mostSnapshots = 50

func read(ctx context.Context, f input.File) outcome {
	o := outcome{Content: input.Read(ctx, f)}
	switch o.Format {
	case unpack.Executable:
		o.Foreign, o.Err = true, fault.New("is an executable, not a profile").Try("Go's profiles need no binary; only `whet disasm` takes one")
	case unpack.Trace:
		o.Err = exectrace.Check(ctx, f.Path)
		if o.Err == nil {
			o.items = append(o.items, item{Profile: run.Profile{Kind: run.Trace}})
		}
	}
	profiles := slices.DeleteFunc(o.Profiles, func(p input.Profile) bool { return p.Earlier && p.Sum("goroutine") == 1 })
	if len(profiles) > mostSnapshots {
		profiles = slices.Delete(profiles, 1, 1+len(profiles)-mostSnapshots)
	}
	for _, p := range profiles {
		if p.Earlier && p.Kind != run.Goroutine && p.Kind != run.Heap {
			continue // a later one counts all that it does
		}
		it := item{Profile: run.Profile{Kind: p.Kind, Seconds: float64(p.Duration) / 1e9, Totals: map[string]int64{}}, time: p.Time, counts: counts(p.Set)}
		it.Cause, it.Source = p.Cause, redact.Output(p.Source)
		for _, t := range p.Types {
			it.Totals[strings.Clone(t.Name)] = p.Sum(t.Name)
		}
		if o.Format == unpack.Protobuf && o.Layers == 1 {
			it.content, _ = os.ReadFile(f.Path) // if it has gone, it is written anew
		}
		if !bytes.HasPrefix(it.content, []byte{0x1f, 0x8b}) {
			it.content = prof.Bytes(p.Set)
		}
		// An empty leak profile is an answer, and no gap.
		if p.Kind != run.Leaked && !slices.ContainsFunc(p.Values, func(value int64) bool { return value != 0 }) {
			o.Gaps = append(o.Gaps, view.NoSamples(p.Kind, f.Name))
		} else if p.Kind == prof.Other {
			o.Gaps = append(o.Gaps, result.Gap{What: f.Name, Why: "is a profile of " + p.Types[p.DefaultColumn()].Name + ", for which whet has no rules", Remedy: "`whet top` shows it"})
		}
		o.items = append(o.items, it)
	}
	for i, cycles := range o.GC {
		it := item{Profile: run.Profile{Kind: run.GCLog}}
		if len(o.GC) > 1 {
			it.Source = fmt.Sprintf("%s, process %d", f.Name, i+1)
		}
		for _, c := range cycles {
			it.content = append(it.content, c.String()+"\n"...)
		}
		o.items = append(o.items, it)
	}
	if o.Bench != nil {
		o.items = append(o.items, item{Profile: run.Profile{Kind: run.Benchmarks}, content: o.Bench})
	}
	if o.Shards != nil {
		o.items = append(o.items, item{Profile: run.Profile{Kind: run.Shards}, content: o.Shards})
	}
	o.Profiles, o.GC = nil, nil
	return o
}

var seed = maphash.MakeSeed()

func counts(set *stack.Set) map[uint64]int64 {
	column := set.Column("alloc_objects", "contentions")
	if column < 0 {
		return nil
	}
	counts := map[uint64]int64{}
	for sample := range set.All() {
		var h maphash.Hash
		h.SetSeed(seed)
		for _, f := range sample.Frames {
			if !strings.HasPrefix(f.Function, "runtime.") { // the text form leaves some of these out
				f.Function = stack.Elided(f.Function)
				maphash.WriteComparable(&h, f)
			}
		}
		counts[h.Sum64()] += sample.Values[column]
	}
	return counts
}

// follows reports whether a cumulative profile can be a later one of the same process: its counts only rise.
func (it item) follows(earlier item) bool {
	for key, count := range earlier.counts {
		if it.counts[key] < count {
			return false
		}
	}
	return true
}

// arrange makes a workload of each kind, in the order in which their findings matter.
func arrange(r *run.Run, items []item) {
	of := func(kinds ...string) []item {
		return slices.DeleteFunc(slices.Clone(items), func(it item) bool { return !slices.Contains(kinds, it.Kind) })
	}
	add := func(name, kind string, items []item) {
		w := run.Workload{Kind: run.Saved, Name: name, Metrics: map[string]float64{}}
		for _, it := range items {
			it.Kind = kind
			w.Profiles = append(w.Profiles, it.Profile)
		}
		if len(items) > 0 {
			r.Workloads = append(r.Workloads, w)
		}
	}
	add("CPU", run.CPU, of(run.CPU))
	heaps, latest := heapSeries(r, of(run.Heap, run.Alloc))
	if len(of(run.Heap)) == 0 && len(heaps) == len(latest) { // the user asked the program for its allocations
		add("allocation", run.Alloc, latest)
		latest = nil
	}
	add("live heap", run.Heap, heaps)
	add("allocation", run.Alloc, latest)
	add("lock waits", run.Mutex, newest(of(run.Mutex)))
	add("blocking", run.Block, newest(of(run.Block)))
	add("goroutines", run.Goroutine, dumpSeries(of(run.Goroutine)))
	add("leaked goroutines", run.Leaked, dumpSeries(of(run.Leaked)))
	for _, kind := range []string{prof.Contention, run.Threads, prof.Other, run.GCLog, run.Benchmarks, run.Shards, run.Trace} {
		add(cmp.Or(map[string]string{run.GCLog: "GC log"}[kind], kind), kind, of(kind))
	}
}

// inOrder numbers snapshots by their own times if they all have one, and otherwise as they came.
func inOrder(series []item) {
	if !slices.ContainsFunc(series, func(it item) bool { return it.time == 0 }) {
		slices.SortStableFunc(series, func(a, b item) int { return cmp.Compare(a.time, b.time) })
	}
	for i := range series {
		series[i].At = float64(i + 1)
	}
}

// newest leaves out each cumulative profile that another one includes.
func newest(items []item) (kept []item) {
	for _, it := range items {
		if !slices.ContainsFunc(kept, func(other item) bool { return other.follows(it) }) {
			kept = append(slices.DeleteFunc(kept, it.follows), it)
		}
	}
	return kept
}

// heapSeries finds which heap profiles are of one process. Files that the user named are compared
// anyway. It also returns the last of each process, which has all its allocations.
func heapSeries(r *run.Run, items []item) (all, latest []item) {
	inOrder(items)
	if len(items) == 2 && items[0].follows(items[1]) && !items[1].follows(items[0]) {
		items[0].At, items[1].At = items[1].At, items[0].At
		slices.Reverse(items)
	}
	for _, it := range items {
		i := slices.IndexFunc(latest, func(last item) bool {
			return (it.named && last.named) || (filepath.Dir(it.Name) == filepath.Dir(last.Name) && it.follows(last))
		})
		if i < 0 {
			i, it.Source, latest = len(latest), it.Name, append(latest, item{})
			if it.named {
				it.Source = ""
			}
		} else if it.Source = latest[i].Source; !it.follows(latest[i]) {
			r.Gaps = append(r.Gaps, result.Gap{
				What: latest[i].Name + " and " + it.Name, Why: "are not of one process, so what seems to grow may only differ between them",
				Remedy: "to find a leak, take two heap profiles of one process, some minutes apart",
			})
		}
		all, latest[i] = append(all, it), it
	}
	return all, latest
}

// dumpSeries takes the dumps in one file, and those that the user named, for one process's. Those in
// a folder are as likely to be of several, and nothing in a dump says.
func dumpSeries(items []item) []item {
	inOrder(items)
	for i, it := range items {
		if !it.named {
			items[i].Source = strings.TrimSpace(it.Name + " " + it.Source)
		}
	}
	return items
}
