// Package calls compares two versions of a program call by call.
//
// It builds both with the harness, behind the guard. A binary that makes real calls, such as a
// package's tests or the user's program, is a host. For each host there are three steps:
//
//  1. The host runs as usual in both versions, and the harness records its real calls. Those that
//     were given the same are compared (real.go).
//  2. Some of those calls are chosen as seeds (seeds.go). The host runs again as far as it needs to
//     copy their arguments, and then plays the scripts that it is sent (session.go).
//  3. Generated scripts are played on both versions, and their traces are compared (search.go,
//     contrast.go). A difference is shrunk, and confirmed in fresh processes (confirm.go).
//
// A site counts as compared once it has run in a call on which the versions agreed. An assignment to a
// local variable counts only if that call also read the variable, or for a worker's variable a later call did.
package calls

import (
	"cmp"
	"context"
	"slices"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request is one change to compare.
type Request struct {
	Change    *change.Change
	Suite     *workload.Suite
	Workloads []*run.Workload
	// Importers are the user's packages that import a changed one and have tests.
	Importers []*gotool.Package
	Progress  progress.Reporter
	Label     string

	// Strict is for whet's own rewrites. Each changed function then answers for itself, private fields included.
	Strict bool
	Assume map[string]string
	// Scripts, if not zero, is how many to play for each function, in place of the usual number.
	Scripts int
	// DataVersion, if set, names the state of the files that tests may read, and lets a later Compare reuse the old version's real calls.
	DataVersion string

	// HasTests reports whether a package has tests, and RunTests runs those of one version's binary.
	HasTests func(*gotool.Package) bool
	RunTests func(ctx context.Context, side int, pkg *gotool.Package, binary string, env []string) error
}

// Result is what the calls showed.
type Result struct {
	Funcs []*Func // in the order of the change's
	// Checks are about the change as a whole.
	Checks      []result.Check
	Differences []result.Counterexample
	// MayRace is set if the change can add a data race. RaceVariants, if set, are the builds in which whet looked for one.
	MayRace      bool
	RaceVariants [2]*gotool.Variant
	Inputs
}

// Inputs is what is known of the inputs with which the benchmarks call the changed code.
type Inputs struct {
	// GainsOnOthers is set if such a call was seen to be faster also on inputs that never repeat.
	GainsOnOthers bool
	// Calls is how many such calls were looked at, and WithoutInput how many of them have nothing that could vary.
	Calls, WithoutInput int
}

// Func is what the calls showed of one changed function.
type Func struct {
	*change.Func
	Checks []result.Check
	// Workloads are those that run its changed lines.
	Workloads []*run.Workload

	Missed []Miss
	// WhyNot is set if no call of it was compared, and Doubts are what the comparison could not settle.
	WhyNot string
	Doubts []string
}

// Miss is a needed site that no agreeing call compared.
type Miss struct {
	change.Site
	// Reader is set if the site ran, but nothing read what it assigned. It is one of the sites that would have.
	Reader *change.Site
	// ByTests is set if a test ran it, in calls that could not be compared.
	ByTests bool
	// ByProgram is set if a whole program ran it, doing nothing else that a comparison of the program would miss.
	ByProgram bool
}

// comparison is the state of one Compare.
type comparison struct {
	Request
	tool *gotool.Tool
	plan *instrument.Plan

	targets  []*target
	targetOf []*target // by site
	sites    []siteState
	// given has the classes of argument that private functions got from public calls, by op.
	given map[int]*classesGiven
	// serving has the ops that a service was seen not to return from. Scripts leave them alone.
	serving map[int]bool

	differences  []*difference
	checks       []result.Check
	realCalls    int // that agreed, and ran changed code
	raceVariants [2]*gotool.Variant
	inputs       Inputs
	// clock is where the clock of the guard starts.
	clock time.Time
}

type siteState struct {
	agreeing            int  // calls that compared it
	unread              bool // it ran in an agreeing call that did not read what it assigned
	byTests, byWorkload bool
	// byProgram is set if a program ran it, and uncompared if it did so in a call whose effects were not seen to agree.
	byProgram, uncompared bool
}

// target is a changed function under comparison.
type target struct {
	instrument.Target
	number    int
	workloads []*run.Workload

	scripts, realCalls int // that agreed, and ran a needed site
	through            map[int]int
	noisy              int
	difference         *difference // that counts against it
	leads              []*lead
	// unconfirmed is the most differences of one kind that did not hold, and unconfirmedIn the op that showed them.
	unconfirmed, unconfirmedIn int
	// absorbed counts its calls that differed inside calls that did not.
	absorbed      [aspectKinds]int
	whyNot        string
	notes, doubts []string
	checks        []result.Check // besides those of its calls
	signs         [2]wire.Signs  // that each version gave in some call
	weighed       int            // scripts in which it asked other questions
	sampled       bool           // the checks of state have had its scripts
}

// Compare makes every comparison of calls. If ctx ends, what was reached by then comes with its error.
func Compare(ctx context.Context, r Request) (*Result, error) {
	c := &comparison{Request: r, tool: r.Suite.Tool, given: map[int]*classesGiven{}, serving: map[int]bool{}}
	var programs []*gotool.Package
	for _, w := range r.Workloads {
		if p := r.Suite.Graph.Package(w.Package); w.Kind != "" && p != nil {
			programs = append(programs, p)
		}
	}
	plan, err := instrument.Prepare(r.Change, instrument.Options{Strict: r.Strict, Assume: r.Assume, Programs: programs})
	if err != nil {
		return nil, err
	}
	c.plan, c.sites, c.targetOf = plan, make([]siteState, len(r.Change.Sites)), make([]*target, len(r.Change.Sites))
	for i, planned := range plan.Targets {
		t := &target{Target: planned, number: i, through: map[int]int{}}
		c.targets = append(c.targets, t)
		for _, site := range planned.Func.Sites {
			c.targetOf[site] = t
		}
	}
	err = c.compareHosts(ctx)
	found, testErr := c.result(ctx, err == nil)
	return found, cmp.Or(err, testErr)
}

func (c *comparison) compareHosts(ctx context.Context) error {
	first, later := c.chooseHosts()
	if err := c.compareOn(ctx, first); err != nil {
		return err
	}
	// Each further host costs two builds, so it is used only while something is left to reach.
	for _, h := range later {
		mayReach := func(site int) bool {
			p := c.Suite.Graph.Package(c.targetOf[site].Func.Package)
			return p == nil || links(c.Suite.Graph, h.pkg, true, p)
		}
		if c.differs() || !slices.ContainsFunc(c.wanted(), mayReach) {
			continue
		}
		if err := c.compareOn(ctx, []*host{h}); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) compareOn(ctx context.Context, hosts []*host) error {
	c.Progress.Step("%s: building both versions with probes", c.Label)
	hosts, err := c.buildAll(ctx, hosts)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		c.Progress.Step("%s: real calls in %s", c.Label, h.pkg.Path())
		if err := h.record(ctx); err != nil {
			return err
		}
	}
	for i, h := range hosts {
		c.Progress.Step("%s: generated calls in %s", c.Label, h.pkg.Path())
		if err := h.search(ctx, len(hosts), i == len(hosts)-1); err != nil {
			return err
		}
		if err := h.confirmRealCalls(ctx); err != nil {
			return err
		}
	}
	return nil
}

// wanted lists the sites that calls have yet to reach, in functions that are not known to differ.
func (c *comparison) wanted() (sites []int) {
	for i, site := range c.Change.Sites {
		switch {
		case !site.Needed || c.sites[i].agreeing > 0 || c.targetOf[i].difference != nil:
		case c.sites[i].unread:
			sites = append(sites, site.Readers...)
		default:
			sites = append(sites, i)
		}
	}
	return sites
}

// differs reports whether a difference counts against the change.
func (c *comparison) differs() bool {
	for _, d := range c.differences {
		if d.counts {
			return true
		}
	}
	return false
}

// credit counts the sites of one call as compared, and returns the functions of which a needed one is among them.
func (c *comparison) credit(sites []int) []*target {
	ran := make([]bool, len(c.sites))
	for _, site := range sites {
		ran[site] = true
	}
	for i, site := range c.Change.Sites {
		isAssigned := ran[i] || site.ReadLater && c.sites[i].unread
		switch {
		case !isAssigned:
		case len(site.Readers) == 0 || slices.ContainsFunc(site.Readers, func(reader int) bool { return ran[reader] }):
			c.sites[i].agreeing++
		default:
			c.sites[i].unread = true
		}
	}
	return c.targetsAt(sites)
}

// targetsAt returns the functions of which a needed site is among some.
func (c *comparison) targetsAt(sites []int) (targets []*target) {
	seen := make([]bool, len(c.targets))
	for _, site := range sites {
		if t := c.targetOf[site]; c.Change.Sites[site].Needed && !seen[t.number] {
			seen[t.number], targets = true, append(targets, t)
		}
	}
	return targets
}

// ownTarget returns the changed function that an op is, or nil.
func (c *comparison) ownTarget(op int) *target {
	for _, t := range c.targets {
		if t.Op == op && op >= 0 {
			return t
		}
	}
	return nil
}

func (t *target) note(text string) {
	if !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func (t *target) doubt(text string) {
	if !slices.Contains(t.doubts, text) {
		t.doubts = append(t.doubts, text)
	}
}
