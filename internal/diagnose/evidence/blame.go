package evidence

import (
	"iter"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/phases"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// class is what a whole stack is.
type class int

const (
	charged   class = iota // has a frame that the user can change
	harness                // set-up, testing or the profiler: not part of the workload
	collector              // the garbage collector's background work
	nobody                 // part of the workload, but all inside the standard library
)

// blame is the verdict on one stack.
type blame struct {
	class class
	cost  Cost // its Site, Beneath and Caller
	// anchored is set if test code, main or a request's handler is on the stack. Otherwise it is some other goroutine, or
	// so deep that the profiler cut off its root.
	anchored bool
	timed    bool // the stack passes through the timed part of a benchmark
	inTest   bool // the site is in a test file
	looping  bool // it is the harness's, and yet is timed
	dialling bool // it is nobody's, and opens a connection for a request
}

// blamer judges the stacks of one workload.
type blamer struct {
	program  *source.Program
	workload *run.Workload
	files    map[string]phases.File
	// anyPhase counts all of the benchmark function, for one whose timed part cannot be found.
	anyPhase bool
}

var collectorRoots = []string{"runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge", "runtime._GC"}

// role is what a function means for the stacks that it is on.
type role struct {
	known      bool
	file       string
	collects   bool
	startsUp   bool // it is a test binary's main goroutine
	measures   bool
	loops      bool // it counts a benchmark's operations
	anchors    bool
	putOff     bool // it is set-up that a value's first use pays for, however far from where the value was made
	changeable bool
	inTest     bool
	own        bool // in the user's own modules
}

func (b *blamer) roleOf(f stack.Frame) role {
	place := b.program.Locate(f)
	r := role{
		known: true, file: place.File, collects: slices.Contains(collectorRoots, f.Function), startsUp: f.Function == "runtime.main" && b.workload.Kind == "",
		measures: b.isTool(f, "runtime/pprof") || b.isTool(f, "testing") || isMeasuring(f),
		anchors:  place.IsTest() || b.isRoot(f), changeable: b.changeable(place), inTest: place.IsTest(),
	}
	r.loops = r.measures && (f.Function == "testing.(*B).Loop" || f.Function == "testing.(*PB).Next")
	r.putOff = SetsUpCompressor(f)
	r.own = r.changeable && (place.Package.Module == nil || place.Package.Module.Main)
	return r
}

// SetsUpCompressor reports whether a frame builds the tables that gzip and zlib put off until the first Write.
func SetsUpCompressor(f stack.Frame) bool { return f.Function == "compress/flate.NewWriter" }

// judged yields the place of each of a set's samples, and the verdict on it. Its Beneath and Above are in buffers that they share.
func (b *blamer) judged(set *stack.Set) iter.Seq2[int, blame] {
	return func(yield func(int, blame) bool) {
		j := judge{blamer: b, set: set, roles: make([]role, len(set.Functions))}
		for i := range set.Len() {
			if !yield(i, j.stack(set.Stack(i))) {
				return
			}
		}
	}
}

// judge works out each function's role once.
type judge struct {
	*blamer
	set                    *stack.Set
	roles                  []role
	beneath, above, frames []stack.Frame
}

// mostAbove is how many of the user's calls above a site are kept, for the rules that see through helpers.
const mostAbove = 5

// noteCaller notes a frame above the site.
func (j *judge) noteCaller(line stack.Line, r *role, left *int) {
	f := stack.Frame{Function: j.set.Functions[line.Function].Name}
	if n := len(j.above); r.changeable {
		f.File, f.Line, *left = r.file, line.Number, *left-1
	} else if n > 0 && j.above[n-1].File == "" {
		j.above = j.above[:n-1]
	}
	j.above = append(j.above, f)
}

func (j *judge) stack(locations []int32) (out blame) {
	j.beneath, j.above = j.beneath[:0], j.above[:0]
	found, left := false, mostAbove
	// In an application, the search goes on from a site in a dependency to the user's own call of it.
	seeksOwn := false
	var skipped *stack.Line
	for _, l := range locations {
		for i, line := range j.set.Locations[l].Lines {
			r := &j.roles[line.Function]
			if !r.known {
				*r = j.roleOf(j.set.Frame(line))
			}
			if seeksOwn && r.own {
				if skipped != nil {
					j.noteCaller(*skipped, &j.roles[skipped.Function], &left)
				}
				seeksOwn, left = false, max(left, mostAbove)
			}
			if found && left > 0 {
				j.noteCaller(line, r, &left)
			} else if found {
				skipped = &j.set.Locations[l].Lines[i]
			}
			switch out.anchored = out.anchored || r.anchors; {
			case r.collects:
				return blame{class: collector}
			case r.loops && !found:
				return blame{class: harness, looping: true}
			case r.startsUp, r.measures && !found:
				return blame{class: harness}
			case !found && !r.changeable:
				j.beneath = append(j.beneath, j.set.Frame(line))
				if r.putOff {
					left = math.MaxInt
				}
			case !found:
				found, out.inTest, out.cost.Site = true, r.inTest, j.set.Frame(line)
				out.cost.Site.File = r.file
				seeksOwn = !r.own && j.workload.Kind != ""
			case r.own && out.cost.Caller.File == "" && j.set.Functions[line.Function].Name != out.cost.Site.Function:
				out.cost.Caller = j.set.Frame(line)
				out.cost.Caller.File = r.file
			}
		}
	}
	if !found {
		return blame{class: nobody, dialling: slices.ContainsFunc(j.beneath, isDialer)}
	}
	p := phases.Timed
	if j.workload.Tests == "" && j.workload.Kind == "" && !j.anyPhase {
		j.frames = j.set.AppendFrames(j.frames[:0], locations)
		p = j.phase(j.frames[len(j.beneath):])
	}
	if p == phases.Outside || p == phases.Stopped {
		return blame{class: harness}
	}
	slices.Reverse(j.beneath)
	out.timed, out.cost.Beneath, out.cost.Above = p == phases.Timed, j.beneath, j.above
	return out
}

// isTool reports whether a frame is in one of the packages that do the measuring.
func (b *blamer) isTool(f stack.Frame, pkg string) bool {
	return strings.HasPrefix(f.Function, pkg+".") && b.workload.Package != pkg
}

// measuring lists the starts of the functions that do a profiler's work inside a program.
var measuring = []string{
	"net/http/pprof.", "runtime/trace.Start", "whet.example/whet/probe.", "runtime.trace", "runtime.(*trace", "runtime.ReadTrace", "runtime.StartTrace",
	"runtime.saveblockevent", "runtime.profilealloc", "runtime.mProf_",
}

func isMeasuring(f stack.Frame) bool {
	return stack.InAgent(f.Function) ||
		slices.ContainsFunc(measuring, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}

// isRoot reports whether a frame starts a goroutine for which a program's user waits.
func (b *blamer) isRoot(f stack.Frame) bool {
	if b.workload.Kind == run.Command {
		return f.Function == "runtime.main"
	}
	// Until Go 1.27: serverHandler. Since Go 1.28: net/http.(*Server).serveHTTP.
	return b.workload.Kind != "" && (f.Function == "net/http.serverHandler.ServeHTTP" || f.Function == "net/http.(*Server).serveHTTP")
}

// changeable reports whether the user can change the code at a place: all but the standard
// library, unless that very package is being profiled.
func (b *blamer) changeable(place source.Place) bool {
	p := place.Package
	if p == nil || strings.HasSuffix(place.File, "<autogenerated>") || strings.HasSuffix(place.File, "_cgo_gotypes.go") {
		return false
	}
	return !p.Standard || place.IsTest() || p.Path() == b.workload.Package
}

// phase follows a stack from its root. A helper that holds the timed loop overrides its
// caller, and a helper that is called from the timed loop is timed.
func (b *blamer) phase(frames []stack.Frame) phases.Phase {
	verdict := phases.Unknown
	for _, f := range slices.Backward(frames) {
		place := b.program.Locate(f)
		if place.Package == nil || (!place.IsTest() && !slices.Contains(place.Package.Imports, "testing")) {
			continue
		}
		file, ok := b.files[place.File]
		if !ok {
			if parsed, err := b.program.Parse(place.File); err == nil {
				file = phases.Read(parsed)
			}
			b.files[place.File] = file
		}
		switch p := file.At(f.Line, stack.Owner(f.Function) != stack.Plain(f.Function)); {
		case p == phases.Timed, p == phases.Stopped, p == phases.Outside && verdict == phases.Unknown:
			verdict = p
		}
	}
	return verdict
}

// Charge yields the place of each stack that has a line that the user can change, and that line.
func Charge(program *source.Program, w *run.Workload, stacks [][]stack.Frame) iter.Seq2[int, Cost] {
	builder := stack.NewBuilder(stack.Header{})
	for _, frames := range stacks {
		var locations []int32
		for _, f := range frames {
			locations = append(locations, builder.Locate(0, f))
		}
		builder.Set().Append(locations, nil, -1)
	}
	b := &blamer{program: program, workload: &run.Workload{Kind: run.Saved, Package: w.Package}}
	return func(yield func(int, Cost) bool) {
		for i, verdict := range b.judged(builder.Set()) {
			verdict.cost.Beneath, verdict.cost.Above = slices.Clone(verdict.cost.Beneath), nil
			if verdict.class == charged && !yield(i, verdict.cost) {
				return
			}
		}
	}
}
