package diagnose

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// Since Go 1.27 the collector can prove that a goroutine will never run again: nothing that could
// still run can reach the channel or the lock on which it waits. The goroutineleak profile lists
// such goroutines, and dumps that are taken after it mark them. One snapshot is then enough.

// leaked makes findings of the goroutines that the runtime found leaked in a workload that whet captured.
func (d *diagnoser) leaked(index int) {
	w := d.run.Workloads[index]
	snapshots := run.LastSnapshots(slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool {
		return p.Kind != run.Goroutine && p.Kind != run.Leaked
	}))
	if !slices.ContainsFunc(snapshots, func(p run.Profile) bool { return p.Kind == run.Leaked }) {
		return
	}
	// A dump comes first, because it alone says who started each goroutine.
	slices.SortStableFunc(snapshots, func(a, b run.Profile) int { return cmp.Compare(a.Kind, b.Kind) })
	var piles []pile
	input.EachProfile(d.run, snapshots, func(p run.Profile, set *stack.Set, err error) {
		if !d.unreadable(p, err) {
			_, more := summarize(d.program, p, set)
			piles = append(piles, more...)
		}
	})
	d.reportPiles(index, slices.DeleteFunc(piles, func(p pile) bool {
		return !p.leaked || (w.Kind == run.Command && d.isIdleWorker(p))
	}))
}

// isIdleWorker reports whether goroutines wait for work in a loop. A command is looked at as it
// exits, when workers that were never told to stop are unreachable too, and do no harm.
func (d *diagnoser) isIdleWorker(p pile) bool {
	if p.state != "chan receive" && p.state != "select" && p.state != "sync.Cond.Wait" {
		return false
	}
	for _, f := range p.frames {
		place := d.program.Locate(f)
		file := d.program.Source(place)
		if file == nil || place.Package.Standard || strings.Contains(f.Function, ".gowrap") {
			continue
		}
		inLoop := false
		for n := range ast.Preorder(file.Syntax) {
			switch n := n.(type) {
			case *ast.ForStmt, *ast.RangeStmt:
				inLoop = inLoop || file.Covers(n, f.Line)
			case *ast.FuncLit: // a loop that starts goroutines is not their own
				inLoop = inLoop && !file.Covers(n, f.Line)
			}
		}
		if inLoop {
			return true
		}
	}
	return false
}

// lineOf identifies a frame's line. Dumps and profiles spell a function differently.
func lineOf(f stack.Frame) string { return fmt.Sprint(f.File, ":", f.Line) }

// noteGoroutines records the lines on which a finding's goroutines were started, or are stopped.
func (d *diagnoser) noteGoroutines(f *result.Finding, frames ...stack.Frame) {
	if d.goroutineFindings == nil {
		d.goroutineFindings = map[string]string{}
	}
	for _, frame := range frames {
		d.goroutineFindings[lineOf(frame)] = f.ID
	}
}

// findingAbout returns the finding that already covers a pile's goroutines, or nil.
func (d *diagnoser) findingAbout(p pile) *result.Finding {
	id := cmp.Or(d.goroutineFindings[lineOf(p.at)], d.goroutineFindings[lineOf(p.creator)])
	if i := slices.IndexFunc(d.Findings, func(f result.Finding) bool { return f.ID == id }); i >= 0 {
		return &d.Findings[i]
	}
	return nil
}
