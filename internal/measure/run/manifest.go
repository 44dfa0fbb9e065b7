// Package run stores what was captured: raw files and a manifest. docs/runs.md gives the format.
package run

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Format is the version of the layout that this release writes.
const Format = 1

const manifestName = "manifest.json"

// CountsName is the file with the counts of values, which a run may lack.
const CountsName = "counts.json"

// The states of a run.
const (
	Running     = "running"
	Complete    = "complete"
	Interrupted = "interrupted"
)

// The kinds of run.
const (
	Bench   = "bench"
	Program = "run"
	Attach  = "attach"
	Probe   = "probe"   // written by the probe package
	Analyze = "analyze" // files that were brought to whet
	Pull    = "pull"    // from a profile store
	// Recheck is a quick look, at CPU and allocations only, after a fix. It is not stored.
	Recheck = "recheck"
)

// The kinds of workload, apart from a benchmark or a package's tests, which have none.
const (
	Command = "command"
	Service = "service" // that whet started and loaded
	Live    = "live"    // a process that whet did not start
	Saved   = "saved"   // files of one kind, from some process
)

// The ways in which a program ends.
const (
	ByItself    = "by itself"
	BySignal    = "signal" // that whet passed on
	ByTimeLimit = "time limit"
	ByDeadlock  = "deadlock" // whet stopped a command that could never end
	AfterLoad   = "after the load"
)

// The kinds of file in a run.
const (
	CPU   = stack.CPU
	Alloc = stack.Alloc
	Mutex = stack.Mutex
	Block = stack.Block
	// Setup is the CPU profile of a single operation, which shows what is paid only once.
	Setup = "setup"
	// These three are snapshots, of which a workload has a series.
	Heap      = stack.Heap
	Goroutine = stack.Goroutine
	Threads   = stack.Threads
	// Leaked is the goroutines that can never run again. From Go 1.27 on, it comes with Goroutine.
	Leaked = stack.Leaked

	Trace   = "trace"
	GCLog   = "gclog"
	Metrics = "metrics"
	// Requests is what a service counted of its own requests.
	Requests = "requests"
	// Benchmarks is saved output of go test -bench.
	Benchmarks = "bench"
)

// HasStacks reports whether files of a kind are profiles or dumps.
func HasStacks(kind string) bool {
	return kind != Trace && kind != GCLog && kind != Metrics && kind != Benchmarks && kind != Shards && kind != Requests
}

// IsSnapshot reports whether a profile of a kind shows one moment, and not a stretch of time.
func IsSnapshot(kind string) bool {
	return kind == Heap || kind == Goroutine || kind == Leaked || kind == Threads
}

// ProgramProfiles are the kinds that a user can choose among.
var ProgramProfiles = []string{CPU, Alloc, Heap, Mutex, Block, Goroutine, Threads, Trace, GCLog}

// Manifest describes a run.
type Manifest struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Created time.Time `json:"created"`
	Status  string    `json:"status"`
	PID     int       `json:"pid,omitempty"` // of the whet that is writing it

	Root       string   `json:"root"` // of the module or workspace
	Dir        string   `json:"dir"`  // where the go command ran
	Patterns   []string `json:"patterns"`
	Packages   []string `json:"packages"` // whose test builds the sources are of
	BuildFlags []string `json:"build_flags"`
	Args       []string `json:"args"`               // passed to the test binaries or the program
	WorkDir    string   `json:"work_dir,omitempty"` // of the program
	// LoadFlags are the flags that shaped the load, with a mask for those that may hold a secret.
	LoadFlags []string `json:"load_flags,omitempty"`
	GoVersion string   `json:"go_version"`
	Platform  string   `json:"platform"`
	Procs     int      `json:"procs"` // GOMAXPROCS

	// Sources maps each file that was built, and that can change, to its SHA-256.
	Sources   map[string]string `json:"sources"`
	Workloads []Workload        `json:"workloads"`
	Replicas  []result.Replica  `json:"replicas,omitempty"`
	Gaps      []result.Gap      `json:"gaps"`
	Origin    *result.Origin    `json:"origin,omitempty"`
}

// Workload is one benchmark, one package's tests or one program, and what was captured of it.
type Workload struct {
	Kind    string `json:"kind,omitempty"`
	Package string `json:"package"`
	Name    string `json:"name"`
	Tests   string `json:"tests,omitempty"` // the pattern, if this is a package's tests
	Exit    int    `json:"exit,omitempty"`  // of tests or a command that fail

	Usage *result.Usage `json:"usage,omitempty"`
	Load  *result.Load  `json:"load,omitempty"`

	// Metrics is the cost per operation with all profilers off, by unit.
	Metrics map[string]float64 `json:"metrics"`
	// StartSeconds and OpSeconds predict a process's wall time, untimed work included.
	StartSeconds float64       `json:"start_seconds"`
	OpSeconds    float64       `json:"op_seconds"`
	MostOps      int           `json:"most_ops,omitempty"` // if a longer run would cost far more
	Profiles     []Profile     `json:"profiles"`
	Flaws        []result.Flaw `json:"flaws,omitempty"`
}

// Per says what one operation of a workload is.
func (w *Workload) Per() string {
	switch {
	case w.Kind == Command, w.Kind == Saved, w.Load != nil && w.Load.Driver != nil:
		return "run"
	case w.Load != nil:
		return "request"
	case w.Kind == Live:
		return "second"
	}
	return "operation"
}

// The kinds of flaw.
const (
	RemovedWork  = "removed-work"
	CountAsInput = "n-as-input"
	TimedSetup   = "timed-setup"
	GrowingCost  = "growing-cost"
)

// Profile is one file, as Go wrote it, and the process that it covers.
type Profile struct {
	Kind    string  `json:"kind"`
	File    string  `json:"file"` // relative to the run's folder
	Ops     int     `json:"ops"`
	Seconds float64 `json:"seconds"` // wall time of those operations
	// Base is an earlier file of a cumulative profile, to be subtracted.
	Base   string  `json:"base,omitempty"`
	At     float64 `json:"at,omitempty"`     // a snapshot's place in its series: seconds, or a benchmark's operations
	Source string  `json:"source,omitempty"` // the replica
	// Of a file that was brought to whet: its name then, the crash that wrote it, and the sum of each type of value.
	Name   string           `json:"name,omitempty"`
	Cause  string           `json:"cause,omitempty"`
	Totals map[string]int64 `json:"totals,omitempty"`
	// Snapshots is how many a pulled profile is the mean of.
	Snapshots int `json:"snapshots,omitempty"`
}

// LastSnapshots returns the last snapshot of each source.
func LastSnapshots(snapshots []Profile) []Profile {
	return slices.DeleteFunc(slices.Clone(snapshots), func(p Profile) bool {
		return slices.ContainsFunc(snapshots, func(q Profile) bool { return q.Kind == p.Kind && q.Source == p.Source && q.At > p.At })
	})
}

// Failure turns the gaps of a capture that got nothing into its error.
func Failure(gaps []result.Gap) error {
	first := gaps[0]
	detail := first.Detail
	for _, g := range gaps[1:min(len(gaps), 6)] {
		detail += "\nalso: " + g.What + " " + g.Why
	}
	return fault.New("%s %s", first.What, first.Why).Quote(strings.TrimLeft(detail, "\n")).Try("%s", first.Remedy)
}

// Run is a manifest and the folder that holds its files.
type Run struct {
	Manifest
	Path string
	// Paths, if set, turns the temporary paths of a patched build into real ones, in the files that are stored.
	Paths *strings.Replacer `json:"-"`
}

// Open reads the run in a folder.
func Open(path string) (*Run, error) {
	r := &Run{Path: path}
	var version struct{ Format int }
	err := r.Read(manifestName, &version)
	if err == nil && version.Format > Format {
		return nil, fault.New("the run in %s has format %d, and this whet reads up to %d", path, version.Format, Format).
			Try("upgrade whet")
	}
	if err == nil {
		err = r.Read(manifestName, &r.Manifest)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New("%s is not a run: it has no %s", path, manifestName).Try("`whet runs` lists the stored runs")
	case err != nil || r.Format < 1:
		return nil, fault.New("the manifest of the run in %s is damaged", path).
			Try("capture it again with `whet bench`; `whet runs prune` removes damaged runs")
	}
	if r.Status == Running && !proc.Alive(r.PID) {
		r.Status = Interrupted
	}
	return r, nil
}

// Foreign reports whether the run is of a build that whet did not make.
func (m *Manifest) Foreign() bool { return m.Kind == Attach || m.Kind == Probe || m.OfFiles() }

// OfFiles reports whether the run is profiles that were taken without whet, each kind on its own.
func (m *Manifest) OfFiles() bool { return m.Kind == Analyze || m.Kind == Pull }

// Save writes the manifest. It is called after each capture, so an interrupted run is whole.
func (r *Run) Save() error { return r.Write(manifestName, r.Manifest) }

// Finish records how the capture ended.
func (r *Run) Finish(status string) error {
	r.Status, r.PID = status, 0
	if len(r.Sources) > 0 {
		_ = r.keepDataState() // ChangedData can do without it
	}
	return r.Save()
}
