// Package result holds what whet reports, as plain data. Its JSON is a contract: fields are
// added, never renamed.
package result

import "cmp"

// Schema is the version of the JSON that commands print.
const Schema = 1

// Diagnosis is what a run shows.
type Diagnosis struct {
	Program    *Usage        `json:"program,omitempty"`
	Load       *Load         `json:"load,omitempty"`
	Routes     []ServedRoute `json:"routes,omitempty"`  // costliest first
	Queries    []Query       `json:"queries,omitempty"` // those outside any route, most time first
	Replicas   []Replica     `json:"replicas,omitempty"`
	Inputs     []Input       `json:"inputs,omitempty"`
	Profiles   []Totals      `json:"profiles,omitempty"`
	Dumps      []Dump        `json:"dumps,omitempty"`
	GCLogs     []GCLog       `json:"gc_logs,omitempty"`
	Trace      *Trace        `json:"trace,omitempty"`  // the first
	Traces     []*Trace      `json:"traces,omitempty"` // all, if there are several
	Growth     []Growth      `json:"growth,omitempty"`
	Benchmarks []Benchmark   `json:"benchmarks"`
	Findings   []Finding     `json:"findings"`
	Gaps       []Gap         `json:"gaps"`
	// Silenced is the findings that a comment in the source answers. They are neither gated nor rewritten.
	Silenced []Finding  `json:"silenced,omitempty"`
	Changed  *Changed   `json:"changed,omitempty"`
	Baseline *Baseline  `json:"baseline,omitempty"`
	Gate     *Judgement `json:"gate,omitempty"`
}

// Benchmark is one workload's cost per operation, measured with all profilers off.
type Benchmark struct {
	Name    string             `json:"name"`
	Package string             `json:"package"`
	Metrics map[string]float64 `json:"metrics"` // by unit: sec/op, B/op, allocs/op, ...
	Flaws   []Flaw             `json:"flaws,omitempty"`
	// Samples is the number of results in saved output, of which Metrics has the medians.
	Samples int    `json:"samples,omitempty"`
	Source  string `json:"source,omitempty"` // the file
}

// The metrics that every benchmark has.
const (
	Time   = "sec/op"
	Bytes  = "B/op"
	Allocs = "allocs/op"
)

// The metrics of a service under load. Bytes and Allocs are then per request.
const (
	CPU  = "cpu-sec/op"
	Rate = "req/s"
	P50  = "p50-sec"
	P99  = "p99-sec"
)

// Peak is the most memory that a process held.
const Peak = "peak-B"

// Growth is something of which a program had steadily more.
type Growth struct {
	Kind     string `json:"kind"` // "heap" (in bytes), "goroutine" or "threads"
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	From     int64  `json:"from"`
	To       int64  `json:"to"`
	Replica  string `json:"replica,omitempty"`
}

// Finding is a measured cost, tied to the line that can change it.
type Finding struct {
	ID       string `json:"id"`
	Rule     string `json:"rule"`
	Message  string `json:"message"`
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Module   string `json:"module"`
	// Share is the part of one benchmark's cost, in the benchmark where that part is largest.
	Share   float64 `json:"share"`
	Fixable bool    `json:"fixable"`

	Advice   string `json:"advice"`             // empty if whet has none for this code
	Withheld string `json:"withheld,omitempty"` // why the rule's rewrite is not safe here
	// OnRequest is set if the rewrite is withheld only until the user names it, which Withheld then says.
	OnRequest   bool        `json:"-"`
	Cost        string      `json:"cost"` // what the share is of, or most of it
	Per         string      `json:"per"`  // what one operation is: "operation", "run", "request" or "second"
	BytesPerOp  float64     `json:"bytes_per_op"`
	AllocsPerOp float64     `json:"allocs_per_op"`
	Lines       []Line      `json:"lines"` // heaviest first
	Mechanisms  []Mechanism `json:"mechanisms"`
	ReachedFrom *Call       `json:"reached_from,omitempty"`
	Benchmarks  []Weight    `json:"benchmarks"` // heaviest first
	Dependency  bool        `json:"dependency"`
	InTest      bool        `json:"in_test"`
	// Uncalled is set for the work of a dependency that no line of the user asks for, such as that of a router.
	Uncalled bool `json:"uncalled,omitempty"`
	// OnPurpose is set for work that is meant to be slow, such as a password hash.
	OnPurpose bool         `json:"on_purpose,omitempty"`
	Callers   []Caller     `json:"callers,omitempty"` // heaviest first
	Routes    []RouteShare `json:"routes,omitempty"`  // heaviest first
	Loop      *Loop        `json:"loop,omitempty"`
	// Facts are whole sentences that show the fault, most of them from the counts of values.
	Facts []string `json:"facts,omitempty"`
	// MostGain is how many times faster the workload would be if this cost were gone, and nothing else changed.
	MostGain float64 `json:"most_gain,omitempty"`
	// Likely is set if the cause is a guess from the stacks, or from too few snapshots to be sure.
	Likely    bool `json:"likely,omitempty"`
	FromTrace bool `json:"from_trace,omitempty"`
	// Amount is the cost in saved files, which have no operation: seconds, bytes or goroutines.
	Amount float64 `json:"amount,omitempty"`

	// Fingerprint is the same in every run and on every machine. An id is unique only within a run.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Samples is the CPU samples behind Share, and Noise the standard error that so few give it.
	Samples int      `json:"samples,omitempty"`
	Noise   float64  `json:"noise,omitempty"`
	Silence *Silence `json:"silence,omitempty"`
	// Standing is set if there is a baseline, and Fails if --fail-on fails on this finding.
	Standing Standing `json:"standing,omitempty"`
	Fails    bool     `json:"fails,omitempty"`
}

// Identity is the finding's fingerprint. A finding with no line has none, nor has one that an earlier release stored.
func (f *Finding) Identity() string { return cmp.Or(f.Fingerprint, f.ID) }

// What a finding's share can be of.
const (
	OfCPU         = "cpu"
	OfWaiting     = "waiting"
	OfGoroutines  = "goroutines"
	OfAllocation  = "allocation"
	OfDescriptors = "descriptors"
	OfMemory      = "memory"
	// These are a trace's.
	OfWall     = "wall" // that a second core could save
	OfCores    = "cores"
	OfReady    = "ready" // the time that goroutines are ready or running
	OfSyscalls = "syscalls"
	OfSamples  = "samples"
)

// Line is one line of a finding. Start and End mark the expression, as byte offsets in Source.
type Line struct {
	Line   int     `json:"line"`
	Source string  `json:"source"`
	Start  int     `json:"start"`
	End    int     `json:"end"`
	Share  float64 `json:"share"`
}

// Mechanism is what a line's cost goes to, beneath it. Share is a part of the finding.
type Mechanism struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
}

// Call is a place in the user's own code.
type Call struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Caller is a call that brings a part of a finding's cost.
type Caller struct {
	Call
	Share  float64 `json:"share"`
	InLoop bool    `json:"in_loop"`
}

// Loop is the innermost loop that holds most of a finding's cost.
type Loop struct {
	Line   int     `json:"line"`
	Source string  `json:"source"`
	Depth  int     `json:"depth"` // 1 if no other loop of its function is around it
	Share  float64 `json:"share"`
}

// Weight is a finding's share of one benchmark.
type Weight struct {
	Name    string  `json:"name"`
	Package string  `json:"package"`
	Share   float64 `json:"share"`
}

// Gap is evidence that is missing. It is never to be read as good health.
type Gap struct {
	What   string `json:"what"`
	Why    string `json:"why"`
	Remedy string `json:"remedy"`
	Detail string `json:"detail,omitempty"`
}

// Flaw is something wrong with a benchmark itself.
type Flaw struct {
	Kind   string `json:"kind"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Why    string `json:"why"` // follows the benchmark's name
	Remedy string `json:"remedy"`
}
