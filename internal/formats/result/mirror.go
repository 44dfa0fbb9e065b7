package result

import "time"

// The verdicts of a mirror.
const (
	MirrorSame       = "same"
	MirrorDifferent  = "different"
	MirrorUncompared = "not-compared" // no difference was found, but not every copy was compared
)

// Mirror is how two builds answered the same requests.
type Mirror struct {
	Verdict  string `json:"verdict"`
	Requests int64  `json:"requests"` // that came in, or were replayed
	Compared int64  `json:"compared"`
	// Dropped counts the copies for which the candidate was too far behind.
	Dropped int64 `json:"dropped"`
	// Uncopied counts the other requests that were not compared, by the reason.
	Uncopied map[string]int64 `json:"uncopied"`
	// Uncompared counts the copies whose replies could not be compared whole, by the reason.
	Uncompared map[string]int64 `json:"uncompared,omitempty"`
	// Unsettled lists the fields that differ, and may or may not be noise.
	Unsettled   []Difference `json:"unsettled,omitempty"`
	Differences []Difference `json:"differences"`
	Noise       []Difference `json:"noise"`
	Routes      []Route      `json:"routes"`
	Old         *Mirrored    `json:"old"`
	New         *Mirrored    `json:"new,omitempty"`
	Recording   *Recording   `json:"recording,omitempty"`
	Warnings    []string     `json:"warnings"`
	Gaps        []Gap        `json:"-"` // they stand beside it in the document
}

// The reasons for which a request is not compared.
const (
	UncopiedWrite   = "changes-state"
	UncopiedLarge   = "too-large"
	UncopiedStream  = "streamed"
	UncopiedNoReply = "no-old-reply"
)

// Difference is one way in which the replies of a route differ, with the first example.
type Difference struct {
	Route   string `json:"route"`
	Field   string `json:"field"`
	Kind    string `json:"kind"`
	Count   int64  `json:"count"`
	Of      int64  `json:"of"` // the route's compared requests
	Request string `json:"request"`
	Old     string `json:"old"`
	New     string `json:"new"`
	Why     string `json:"why,omitempty"` // it counts as noise
}

// Route is the requests whose paths differ only in ids.
type Route struct {
	Route    string        `json:"route"`
	Compared int64         `json:"compared"`
	Differs  bool          `json:"differs"`
	OldMean  time.Duration `json:"old_mean_ns"`
	NewMean  time.Duration `json:"new_mean_ns"`
}

// Mirrored is what one build did with the compared requests.
type Mirrored struct {
	URL  string `json:"url"`
	Load *Load  `json:"load"`
	Cost *Cost  `json:"cost,omitempty"` // nil if it offers no profiles
	Run  *Run   `json:"run,omitempty"`
}

// Cost is what a build used while it was profiled.
type Cost struct {
	Requests int64 `json:"requests"` // all that it was sent meanwhile
	// Sampled says that the CPU time comes from the profile, and not from a probe's counters.
	Sampled          bool    `json:"sampled"`
	CPUSamples       int64   `json:"cpu_samples"`
	CPUPerRequest    float64 `json:"cpu_seconds_per_request"`
	BytesPerRequest  float64 `json:"bytes_per_request"`
	AllocsPerRequest float64 `json:"allocs_per_request"`
	LiveHeap         int64   `json:"live_heap_bytes"`
	PeakRSS          int64   `json:"peak_rss_bytes,omitempty"`
}

// Recording is a file of requests that was written.
type Recording struct {
	Path     string `json:"path"`
	Requests int64  `json:"requests"`
	Dropped  int64  `json:"dropped"` // because the disk was too slow, or failed
	Masked   bool   `json:"masked"`
}
