package result

// Usage is how a program ended and what it used: a command in its whole life, a service in the
// window of its load. A figure that the system does not give is left out.
type Usage struct {
	Ended      string `json:"ended,omitempty"`
	ExitStatus int    `json:"exit_status"`
	Signal     string `json:"signal,omitempty"` // that ended it

	Wall   float64 `json:"wall_seconds"`
	User   float64 `json:"user_seconds,omitempty"`
	System float64 `json:"system_seconds,omitempty"`
	Cores  float64 `json:"cores"` // in use, on average

	PeakRSS     int64 `json:"peak_rss_bytes,omitempty"`
	Threads     int64 `json:"threads,omitempty"`
	Goroutines  int64 `json:"goroutines,omitempty"`
	LiveHeap    int64 `json:"live_heap_bytes,omitempty"`
	Switches    int64 `json:"voluntary_switches,omitempty"`
	Preemptions int64 `json:"involuntary_switches,omitempty"`

	Resident   *Resident   `json:"resident,omitempty"` // at the end
	Throttling *Throttling `json:"throttling,omitempty"`

	Disk    *Traffic `json:"disk,omitempty"`
	Network *Traffic `json:"network,omitempty"`
	GC      *GC      `json:"gc,omitempty"`

	// DriverRuns is how often a driver ran in the window. The figures per request are then per run of the driver.
	DriverRuns       int64   `json:"driver_runs,omitempty"`
	CPUPerRequest    float64 `json:"cpu_seconds_per_request,omitempty"`
	BytesPerRequest  float64 `json:"bytes_per_request,omitempty"`
	AllocsPerRequest float64 `json:"allocs_per_request,omitempty"`

	Series []Moment `json:"series,omitempty"` // of a service, through its load
}

// Moment is a service's state some seconds into its load. Its rates are since the moment before.
type Moment struct {
	At         float64 `json:"at_seconds"`
	Cores      float64 `json:"cores"`
	Heap       int64   `json:"heap_bytes"`
	LiveHeap   int64   `json:"live_heap_bytes"`
	GCRate     float64 `json:"gc_cycles_per_second"`
	Goroutines int64   `json:"goroutines"`
}

// Traffic is bytes in and out of the program.
type Traffic struct {
	In    int64  `json:"in_bytes"`
	Out   int64  `json:"out_bytes"`
	Scope string `json:"scope,omitempty"` // if it is not exactly the process: "machine" or "load"
}

// GC is the garbage collector's work.
type GC struct {
	Cycles       int64   `json:"cycles"`
	Pauses       float64 `json:"pause_seconds"`
	LongestPause float64 `json:"longest_pause_seconds,omitempty"`
	Share        float64 `json:"cpu_share"`
}

// Replica is one of the services that were attached to.
type Replica struct {
	URL        string  `json:"url"`
	Cores      float64 `json:"cores"`
	Goroutines int64   `json:"goroutines"`
	LiveHeap   int64   `json:"live_heap_bytes"`
	Differs    string  `json:"differs,omitempty"` // how it stands out from the rest
}
