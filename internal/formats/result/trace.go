package result

import "encoding/json"

// Part is one of the things that a goroutine's time goes to. They do not overlap.
type Part uint8

// The parts.
const (
	PartRunning Part = iota
	PartSched        // ready, and waiting for a core
	PartNet
	PartSync
	PartSyscall
	PartSleep
	PartAssist // made to help the collector
	PartOther  // the runtime's own waits, and those that began before the trace with no stack to tell
	PartCount
)

// PartNames are in the order of the parts.
var PartNames = [PartCount]string{"running", "sched", "net", "sync", "syscall", "sleep", "gc_assist", "other"}

// Parts is nanoseconds in each part.
type Parts [PartCount]int64

// MarshalJSON writes an object.
func (p Parts) MarshalJSON() ([]byte, error) {
	named := map[string]int64{}
	for i, name := range PartNames {
		named[name] = p[i]
	}
	return json.Marshal(named)
}

// UnmarshalJSON reads one.
func (p *Parts) UnmarshalJSON(data []byte) error {
	var named map[string]int64
	err := json.Unmarshal(data, &named)
	for i, name := range PartNames {
		p[i] = named[name]
	}
	return err
}

// Trace is what a trace shows. Times are nanoseconds, and moments count from the trace's start.
type Trace struct {
	Source     string           `json:"source"`
	Format     string           `json:"format"` // the Go release that introduced it
	From       int64            `json:"from_ns"`
	Duration   int64            `json:"duration_ns"`
	Procs      int              `json:"procs"`
	Goroutines int64            `json:"goroutines"` // that existed at any time
	Waits      map[string]int64 `json:"waits_ns"`   // the totals of the four profiles

	Parallelism Parallelism      `json:"parallelism"`
	Groups      []GoroutineGroup `json:"groups"`
	Latency     Distribution     `json:"scheduler_latency_ns"`
	Wakes       []Wake           `json:"wakes"`
	GC          TraceGC          `json:"gc"`
	Threads     Threads          `json:"threads"`
	Tasks       []Span           `json:"tasks"`
	Regions     []Span           `json:"regions"`
	Logs        []Logs           `json:"logs"`
	Series      TraceSeries      `json:"series"`
}

// Parallelism is how the cores were used. Each figure of cores is an average.
type Parallelism struct {
	Cores    float64 `json:"cores"`         // running the program's goroutines
	Syscalls float64 `json:"syscall_cores"` // kept by their system calls
	GC       float64 `json:"gc_cores"`      // without idle workers
	// Serial is the part of the program's work that was done with no other goroutine running or ready.
	Serial float64       `json:"serial_share"`
	Amdahl []AmdahlLimit `json:"amdahl"`
}

// AmdahlLimit is the most that some cores could gain over one.
type AmdahlLimit struct {
	Cores   int     `json:"cores"`
	SpeedUp float64 `json:"speed_up"`
}

// GoroutineGroup is the goroutines that run one function.
type GoroutineGroup struct {
	Function string `json:"function"`
	Count    int64  `json:"count"`
	Total    int64  `json:"total_ns"` // of their lives
	Parts    Parts  `json:"parts_ns"`
	Runtime  bool   `json:"runtime,omitempty"`
}

// Distribution describes some durations. Its percentiles are within 1%.
type Distribution struct {
	Count int64 `json:"count"`
	Total int64 `json:"total"`
	P50   int64 `json:"p50"`
	P90   int64 `json:"p90"`
	P99   int64 `json:"p99"`
	P999  int64 `json:"p999"`
	Max   int64 `json:"max"`
}

// Wake is how often one group's goroutines ended a wait of another's.
type Wake struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}

// TraceGC is the collector's work.
type TraceGC struct {
	Cycles     int64        `json:"cycles"`
	Pauses     Distribution `json:"pauses_ns"`
	Assists    int64        `json:"assist_ns"`
	Dedicated  int64        `json:"dedicated_ns"`
	Fractional int64        `json:"fractional_ns"`
	Idle       int64        `json:"idle_ns"`
	// Share is of all the cores' time. Idle workers are left out: they use only cores that nothing else wants.
	Share    float64       `json:"cpu_share"`
	PeakHeap int64         `json:"peak_heap_bytes"`
	Goal     int64         `json:"goal_bytes"` // the last
	MMU      []Utilisation `json:"mmu"`
}

// Utilisation is the least part of the cores that the collector left to the program, in any window of some length.
type Utilisation struct {
	Window int64   `json:"window_ns"`
	Least  float64 `json:"utilisation"`
}

// Threads counts the system's threads.
type Threads struct {
	Seen       int `json:"seen"`
	Peak       int `json:"peak"` // running goroutines or in system calls, at once
	InSyscalls int `json:"peak_in_syscalls"`
}

// Span is the tasks or the regions that have one name.
type Span struct {
	Name       string         `json:"name"`
	Latency    Distribution   `json:"latency_ns"`
	Unfinished int64          `json:"unfinished"`
	Slowest    []SpanInstance `json:"slowest"`
}

// SpanInstance is one task or region. Its parts are those of the goroutine that began it; any time after that ended is PartOther.
type SpanInstance struct {
	Start     int64            `json:"start_ns"`
	Duration  int64            `json:"duration_ns"`
	Goroutine uint64           `json:"goroutine"`
	Parts     Parts            `json:"parts_ns"`
	Longest   *Wait            `json:"longest_wait,omitempty"`
	Regions   map[string]int64 `json:"regions_ns,omitempty"` // of a task, on any goroutine
	Logs      []string         `json:"logs,omitempty"`       // a task's first few
}

// Wait is one wait, and the innermost line outside the standard library that it was on.
type Wait struct {
	Part     string `json:"part"`
	Duration int64  `json:"duration_ns"`
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Logs is the messages of one category.
type Logs struct {
	Category string `json:"category"`
	Count    int64  `json:"count"`
	First    string `json:"first"`
}

// TraceSeries is figures over time, with one value for each step: the highest for the heap and its goal, and otherwise the mean.
type TraceSeries struct {
	Step     int64     `json:"step_ns"`
	Cores    []float64 `json:"cores"` // with system calls that keep theirs
	GC       []float64 `json:"gc_cores"`
	Runnable []float64 `json:"runnable"`
	Threads  []float64 `json:"threads"`
	Heap     []float64 `json:"heap_bytes"`
	Goal     []float64 `json:"goal_bytes"`
}

// InUse is the cores that the program keeps, in its own code or in system calls.
func (p Parallelism) InUse() float64 { return p.Cores + p.Syscalls }
