package result

// GCLog is what one process's GC log shows.
type GCLog struct {
	Source  string  `json:"source"`
	Cycles  int     `json:"cycles"`
	Forced  int     `json:"forced"`
	Missing int64   `json:"missing"` // between the first and the last
	Broken  int     `json:"broken"`  // by other output, and so left out of the figures below
	Seconds float64 `json:"seconds"`
	Procs   int     `json:"procs"`

	Pauses       float64 `json:"pause_seconds"`
	MedianPause  float64 `json:"median_pause_seconds"` // of the two in each cycle
	LongestPause float64 `json:"longest_pause_seconds"`
	// Share is of all the CPU time that the process could have used, without idle workers.
	Share   float64 `json:"cpu_share"`
	Assists float64 `json:"assist_share"` // the part of that which the program's own goroutines did

	FirstLive   int64   `json:"first_live_bytes"`
	LastLive    int64   `json:"last_live_bytes"`
	LargestLive int64   `json:"largest_live_bytes"`
	Goal        int64   `json:"goal_bytes"`
	Trend       string  `json:"trend"`
	Slope       float64 `json:"live_bytes_per_second"`
	Allocation  float64 `json:"allocated_bytes_per_second"`
}

// The trends of the live heap.
const (
	TrendUnknown   = "unknown" // too few cycles
	TrendSteady    = "steady"
	TrendGrowing   = "growing"
	TrendLevelled  = "levelled" // it grew, and then stopped
	TrendShrinking = "shrinking"
)
