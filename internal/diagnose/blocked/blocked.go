// Package blocked reads a series of goroutine snapshots. It says what each goroutine of the last one
// waits for, and whether it has moved since an earlier one.
package blocked

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// Progress is what the snapshots show of a group's movement.
type Progress int

const (
	// Unknown means that the group is in one snapshot only.
	Unknown Progress = iota
	// Moving means that a goroutine has left the group since the earlier snapshot.
	Moving
	// Stayed means that none has, or that the runtime says that they have waited long or for good.
	Stayed
)

// Group is the goroutines that have one stack.
type Group struct {
	dump.Group
	Wait     Wait
	Progress Progress
	// Own has the frames that the user can change, innermost first.
	Own []stack.Frame
	// Main is set for the main goroutine and a test's, and Serves for one that answers a request.
	Main, Serves bool
}

// Awaited reports whether someone outside the program waits for these goroutines.
func (g *Group) Awaited() bool { return g.Main || g.Serves }

// Through reports whether a function on the stack starts with one of the prefixes.
func (g *Group) Through(prefixes ...string) bool { return Through(g.Frames, prefixes...) }

// Through reports whether the function of one of the frames starts with one of the prefixes.
func Through(frames []stack.Frame, prefixes ...string) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool { return hasPrefix(f.Function, prefixes) })
}

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Snapshot is the goroutines of one process.
type Snapshot struct {
	Groups []*Group
	Total  int64
	// AllAsleep is set if the runtime ended the program because no goroutine could run.
	AllAsleep bool
	// Partial is set if it has only some of the goroutines, and so cannot show that none is left to wake another.
	Partial bool
	// First is the oldest snapshot of the series, or nil if there is only one.
	First *Snapshot
}

// Count adds up the goroutines of the groups that match.
func (s *Snapshot) Count(match func(*Group) bool) (n int64) {
	for _, g := range s.Groups {
		if match(g) {
			n += g.Count
		}
	}
	return n
}

// AllAsleep is what the runtime says as it ends a program in which no goroutine can run.
const AllAsleep = "all goroutines are asleep"

// leastApart is the seconds that must lie between two snapshots, for the same wait in both to mean anything.
const leastApart = 0.4

// Read returns the last snapshot of each process of a workload. It leaves out files that cannot be read.
func Read(program *source.Program, r *run.Run, w *run.Workload) (snapshots []*Snapshot) {
	all := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.Goroutine })
	slices.SortStableFunc(all, func(a, b run.Profile) int { return cmp.Compare(a.At, b.At) })
	for _, last := range run.LastSnapshots(all) {
		before := slices.DeleteFunc(slices.Clone(all), func(p run.Profile) bool { return p.Source != last.Source || last.At-p.At < leastApart })
		if len(before) > 2 {
			before = []run.Profile{before[0], before[len(before)-1]}
		}
		var sets []*stack.Set
		input.EachProfile(r, append(before, last), func(p run.Profile, set *stack.Set, err error) {
			if err != nil {
				return
			}
			if sets = append(sets, set); p.File == last.File {
				snapshots = append(snapshots, Of(program, last.Cause, sets...))
			}
		})
	}
	return snapshots
}

// ReadAll returns every snapshot of a workload, each on its own. It leaves out files that cannot be read.
func ReadAll(program *source.Program, r *run.Run, w *run.Workload) (snapshots []*Snapshot) {
	all := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.Goroutine })
	input.EachProfile(r, all, func(_ run.Profile, set *stack.Set, err error) {
		if err == nil {
			snapshots = append(snapshots, group(program, set))
		}
	})
	return snapshots
}

// Of returns the last of some snapshots of one process. cause is the crash that wrote it, if any.
func Of(program *source.Program, cause string, sets ...*stack.Set) *Snapshot {
	s := group(program, sets[len(sets)-1])
	s.AllAsleep = strings.Contains(cause, AllAsleep)
	earlier := map[string]*Group{}
	if len(sets) > 1 {
		s.First = group(program, sets[0])
		for _, g := range group(program, sets[len(sets)-2]).Groups {
			earlier[keyOf(g.Group)] = g
		}
	}
	for _, g := range s.Groups {
		_, leaked := g.Waiting()
		if before := earlier[keyOf(g.Group)]; leaked || g.Minutes > 0 || s.AllAsleep {
			g.Progress = Stayed
		} else if before != nil {
			g.Progress = progress(before, g)
		}
		// A test that has run out of time is not known to have waited all along, but nothing more will come of it.
		if g.Progress == Unknown && strings.Contains(cause, "test timed out") && g.Wait != Active {
			g.Progress = Stayed
		}
	}
	return s
}

func progress(before, now *Group) Progress {
	const many = 10
	if len(before.IDs) == 0 || len(now.IDs) == 0 {
		// Without ids, only a large number that is exactly the same shows that nothing moves.
		if now.Count < before.Count {
			return Moving
		} else if now.Count == before.Count && now.Count >= many {
			return Stayed
		}
		return Unknown
	}
	slices.Sort(now.IDs)
	for _, id := range before.IDs {
		if _, found := slices.BinarySearch(now.IDs, id); !found {
			return Moving
		}
	}
	return Stayed
}

// keyOf identifies a stack in any form of snapshot. Only some forms show the runtime's frames.
func keyOf(g dump.Group) string {
	var key strings.Builder
	for _, f := range g.Frames {
		if !strings.HasPrefix(f.Function, "runtime.") && !isWrapper(f) {
			fmt.Fprint(&key, f.File, ":", f.Line, " ")
		}
	}
	return key.String() + waitOf(g).String()
}

// isWrapper reports whether the compiler wrote a function, for a go or a defer statement or a method value.
func isWrapper(f stack.Frame) bool {
	return strings.Contains(f.Function, ".gowrap") || strings.Contains(f.Function, ".deferwrap") || strings.HasSuffix(f.File, "<autogenerated>")
}

// handlers are the functions beneath which a server answers a request.
// Until Go 1.27: serverHandler. Since Go 1.28: net/http.(*Server).serveHTTP.
var handlers = []string{
	"net/http.serverHandler.ServeHTTP", "net/http.(*Server).serveHTTP", "net/http.HandlerFunc.ServeHTTP",
	"google.golang.org/grpc.(*Server).handleStream", "github.com/valyala/fasthttp.(*Server).serveConn",
}

func group(program *source.Program, set *stack.Set) *Snapshot {
	s, byKey := &Snapshot{}, map[string]*Group{}
	for _, from := range dump.Groups(set) {
		s.Total += from.Count
		key := keyOf(from)
		if g := byKey[key]; g != nil {
			g.Count, g.Minutes, g.IDs = g.Count+from.Count, max(g.Minutes, from.Minutes), append(g.IDs, from.IDs...)
			continue
		}
		g := New(program, from)
		byKey[key], s.Groups = g, append(s.Groups, g)
	}
	return s
}

// New works out what some goroutines wait for, and which of their frames are the user's.
func New(program *source.Program, from dump.Group) *Group {
	g := &Group{Group: from, Wait: waitOf(from)}
	g.Serves = g.Through(handlers...)
	for _, f := range from.Frames {
		g.Main = g.Main || f.Function == "main.main" || f.Function == "testing.tRunner"
		place := program.Locate(f)
		if place.Package != nil && !place.Package.Standard && !isWrapper(f) && !stack.InAgent(f.Function) && !hasPrefix(f.Function, primitives) {
			f.File = place.File
			g.Own = append(g.Own, f)
		}
	}
	return g
}
