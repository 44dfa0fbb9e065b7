package sample

import (
	"cmp"
	"fmt"
	"go/ast"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/source"
)

// Declared is a function of the user's own modules, outside their tests.
type Declared struct {
	Place source.Place
	Decl  *ast.FuncDecl
}

// Name is the function's symbol, with the import path of its package even if that is a main package.
func (d Declared) Name() string {
	return stack.Symbol(d.Place.Package.Path(), source.DeclName(d.Decl))
}

// Profile is a CPU profile whose frames are matched with the user's functions.
type Profile struct {
	samples []profileSample
	total   float64
}

type profileSample struct {
	frames  []frame // innermost first
	count   int
	seconds float64
}

type frame struct {
	stack.Frame
	in Declared // its Decl is nil if the code is not the user's
	// isClosure is set for a function literal within the declared function. A call of that function may have ended long ago.
	isClosure bool
}

func (f *frame) isCallOf(decl *ast.FuncDecl) bool { return f.in.Decl == decl && !f.isClosure }

// ReadProfile matches a CPU profile with the source.
func ReadProfile(program *source.Program, set *stack.Set) *Profile {
	p := &Profile{}
	cpu, count := set.Column("cpu"), set.Column("samples")
	if cpu < 0 || count < 0 {
		return p
	}
	known := map[stack.Frame]frame{}
	for s := range set.All() {
		sample := profileSample{count: int(s.Values[count]), seconds: float64(s.Values[cpu]) / 1e9}
		for _, f := range s.Frames {
			if _, ok := known[f]; !ok {
				known[f] = locate(program, f)
			}
			sample.frames = append(sample.frames, known[f])
		}
		p.samples, p.total = append(p.samples, sample), p.total+sample.seconds
	}
	return p
}

func locate(program *source.Program, f stack.Frame) frame {
	located := frame{Frame: f, isClosure: stack.Owner(f.Function) != stack.Plain(f.Function)}
	place := program.Locate(f)
	if place.Package == nil || place.Package.Module == nil || !place.Package.Module.Main || place.IsTest() || IsGenerated(place.File) {
		return located
	}
	if file := program.Source(place); file != nil {
		located.in = Declared{place, file.DeclAt(f.Line)}
	}
	return located
}

// Shares gives each function its share of the profile. The time in libraries and in closures counts for
// the nearest of the user's functions that called them.
func (p *Profile) Shares() map[Declared]float64 {
	shares := map[Declared]float64{}
	for _, s := range p.samples {
		if i := slices.IndexFunc(s.frames, func(f frame) bool { return f.in.Decl != nil && !f.isClosure }); i >= 0 {
			shares[s.frames[i].in] += s.seconds / p.total
		}
	}
	return shares
}

// Cost is the part of a profile that is in one function, or beneath it.
type Cost struct {
	Samples   int
	Seconds   float64
	Share     float64
	Recursive bool

	byLine map[string]float64 // seconds
	stacks []weightedStack
}

// weightedStack has the user's functions in a sample, innermost first, up to the function of the Cost.
// Before them comes the library function that the innermost was calling, if any.
type weightedStack struct {
	names   []string
	seconds float64
}

// CostOf returns a function's part of the profile. It leaves out the calls with which a benchmark of replay warms up.
func (p *Profile) CostOf(decl *ast.FuncDecl) Cost {
	c := Cost{byLine: map[string]float64{}}
	for _, s := range p.samples {
		calls, outermost := 0, 0
		for i, f := range s.frames {
			if f.isCallOf(decl) {
				calls, outermost = calls+1, i
			}
		}
		if calls == 0 || slices.ContainsFunc(s.frames, isWarmUp) {
			continue
		}
		c.Samples, c.Seconds, c.Recursive = c.Samples+s.count, c.Seconds+s.seconds, c.Recursive || calls > 1
		var names []string
		for i, f := range s.frames[:outermost+1] {
			if f.in.Decl == nil {
				continue
			}
			name := stack.Short(f.in.Name())
			if names == nil {
				c.byLine[fmt.Sprint(name, ":", f.Line)] += s.seconds
			}
			if names == nil && i > 0 {
				names = append(names, name+calling(s.frames[i-1].Function))
			}
			names = append(names, name)
		}
		c.stacks = append(c.stacks, weightedStack{names, s.seconds})
	}
	c.Share = c.Seconds / max(p.total, 1e-9)
	return c
}

func isWarmUp(f frame) bool {
	pkg, name := stack.Split(f.Function)
	return name == "changedBy" && strings.Contains(pkg, "/testdata/replay")
}

// calling words the second half of a place. The runtime counts as one function, since the user's code calls none of it by name.
func calling(function string) string {
	switch pkg, name := stack.Split(function); {
	case name == "asyncPreempt":
		return "" // the function itself was interrupted
	case pkg == "", pkg == "runtime", strings.HasPrefix(pkg, "internal/"), strings.HasPrefix(function, "type:"):
		return " > runtime"
	case strings.Contains(pkg, "/testdata/replay"):
		return " > http." + name // its stand-ins have the names of the types that they stand for
	}
	return " > " + stack.Short(stack.Owner(function))
}

// leastPlace is the share of either profile that makes a function a place of its own. A profile of a few
// hundred samples cannot measure smaller shares, so those count for their callers.
const leastPlace = 0.1

func (c Cost) addPlaces(places map[string]bool) {
	beneath := map[string]float64{}
	for _, s := range c.stacks {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(s.names))) {
			if beneath[name] += s.seconds / c.Seconds; beneath[name] >= leastPlace {
				places[name] = true
			}
		}
	}
}

// shares counts each sample for the innermost of the places in its stack. The function itself is always one.
func (c Cost) shares(places map[string]bool) map[string]float64 {
	shares := map[string]float64{}
	for _, s := range c.stacks {
		shares[s.names[slices.IndexFunc(s.names, func(name string) bool { return places[name] })]] += s.seconds / c.Seconds
	}
	return shares
}

// Compare says how alike a function's costs in a run and in a benchmark are. It leaves the times of one call to the caller.
func Compare(run, benchmark Cost) *result.Likeness {
	const mostDifferences, leastDifference = 3, 0.03
	l := &result.Likeness{RunSamples: run.Samples, BenchmarkSamples: benchmark.Samples, ByChance: 1, Differences: []result.PlaceShares{}}
	for line, seconds := range run.byLine {
		l.AlikeByLine += min(seconds/run.Seconds, benchmark.byLine[line]/benchmark.Seconds)
	}
	places := map[string]bool{}
	run.addPlaces(places)
	benchmark.addPlaces(places)
	inRun, inBenchmark := run.shares(places), benchmark.shares(places)
	difference := func(p result.PlaceShares) float64 { return math.Abs(p.Run - p.Benchmark) }
	for _, place := range slices.Sorted(maps.Keys(places)) {
		p := result.PlaceShares{Place: place, Run: inRun[place], Benchmark: inBenchmark[place]}
		l.Alike += min(p.Run, p.Benchmark)
		// Two estimates of one share differ, on average, by their deviation times the root of 2/π. Half of that is lost.
		share := min(1, (p.Run+p.Benchmark)/2)
		l.ByChance -= math.Sqrt(2/math.Pi*share*(1-share)*(1/float64(run.Samples)+1/float64(benchmark.Samples))) / 2
		if difference(p) >= leastDifference {
			l.Differences = append(l.Differences, p)
		}
	}
	slices.SortStableFunc(l.Differences, func(a, b result.PlaceShares) int { return cmp.Compare(difference(b), difference(a)) })
	l.Differences = l.Differences[:min(len(l.Differences), mostDifferences)]
	return l
}
