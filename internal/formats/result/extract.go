package result

// Extraction is a benchmark that replays real calls of a function.
type Extraction struct {
	Function  string `json:"function"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Package   string `json:"package"`
	Workload  string `json:"workload"` // whose calls were recorded
	Benchmark string `json:"benchmark"`
	// Status is "ready", or "starter" if no call could be replayed, so that the benchmark has to be finished by hand.
	Status string `json:"status"`
	Source string `json:"source"` // of the benchmark
	// Files are the paths in the user's tree. Until they are Written, their drafts are in the folder Draft.
	Files   []string `json:"files"`
	Draft   string   `json:"draft"`
	Written bool     `json:"written"`

	CallsMade     int64 `json:"calls_made"`     // while they were recorded
	CallsReplayed int   `json:"calls_replayed"` // in one operation of the benchmark
	CallsKeptBack int   `json:"calls_kept_back"`
	ValuesMasked  int   `json:"values_masked"`
	// Variables are the package variables that the program had changed, and that the benchmark sets.
	Variables []string     `json:"variables"`
	LeftOut   []LeftOut    `json:"left_out"`
	Missing   []Uncaptured `json:"missing"`
	Likeness  *Likeness    `json:"likeness,omitempty"`
	// Others are the next hottest functions of the run.
	Others []HotFunction `json:"others"`
	Gaps   []Gap         `json:"gaps"`
}

// The states of an extraction.
const (
	ExtractionReady   = "ready"
	ExtractionStarter = "starter"
)

// CheckKeptCalls compares a change on the calls that extract kept back.
const CheckKeptCalls = "kept-back-calls"

// LeftOut counts the recorded calls that could not be replayed for one reason.
type LeftOut struct {
	Calls int    `json:"calls"`
	Why   string `json:"why"` // follows "it", as in "panics at a.go:3: ..."
}

// Uncaptured is a part of the inputs that the benchmark leaves zero.
type Uncaptured struct {
	Path string `json:"path"` // as in "s.db"
	What string `json:"what"`
}

// Likeness compares the function's CPU profile in the benchmark with that in the run.
type Likeness struct {
	// Alike is the share of the function's time that both profiles spend in the same places. A place is one of the user's
	// functions, or its calls of one library function, that has a tenth of either profile. Smaller ones count for their callers.
	Alike float64 `json:"alike"`
	// ByChance is what Alike would be, on average, for two profiles of the very same work with so many samples.
	ByChance float64 `json:"by_chance"`
	// AlikeByLine is the same with the user's lines as places. It needs many more samples to be high.
	AlikeByLine      float64 `json:"alike_by_line"`
	RunSamples       int     `json:"run_samples"`
	BenchmarkSamples int     `json:"benchmark_samples"`
	// The CPU time of one call. The run's is 0 if its calls were not counted for a known amount of work.
	RunCallSeconds       float64 `json:"run_call_seconds"`
	BenchmarkCallSeconds float64 `json:"benchmark_call_seconds"`
	// Differences has the places whose shares differ most.
	Differences []PlaceShares `json:"differences"`
}

// PlaceShares is one place's share of a function's time, in the run and in the benchmark.
type PlaceShares struct {
	Place     string  `json:"place"`
	Run       float64 `json:"run"`
	Benchmark float64 `json:"benchmark"`
}

// HotFunction is a function with its share of a workload's CPU time, that of the libraries beneath it included.
type HotFunction struct {
	Function string  `json:"function"`
	Share    float64 `json:"share"`
}
