package result

// Tuning is the outcome of a search for settings that make a run's workloads faster.
type Tuning struct {
	// MaxMemory bounds a setting's peak, in bytes.
	MaxMemory        int64 `json:"max_memory_bytes"`
	MaxMemoryDefault bool  `json:"max_memory_is_default"`
	// Trials are all the settings, each on its own. Their figures guide the search, and prove nothing.
	Trials []Trial `json:"trials"`
	Winner *Winner `json:"winner"` // null if nothing helps
	// Comparisons measure the winner in rounds that had no part in choosing it.
	Comparisons []Comparison `json:"comparisons"`
	Gaps        []Gap        `json:"gaps"`
	Written     []string     `json:"written,omitempty"` // files changed by --write
}

// Outcome is what became of a setting.
type Outcome string

// The outcomes.
const (
	Chosen   Outcome = "chosen" // part of the winner
	NoGain   Outcome = "no gain"
	Passover Outcome = "passed over" // for a rival of its kind
	Refused  Outcome = "rejected"    // it fails, behaves differently or takes too much memory
	NotTried Outcome = "not tried"
	// Unsettled is a setting that looked good, with no time left to prove it.
	Unsettled Outcome = "unsettled"
)

// Trial is one setting, or a kind of which there was none to try.
type Trial struct {
	Kind    string   `json:"kind"`
	Setting string   `json:"setting"`
	Outcome Outcome  `json:"outcome"`
	Reason  string   `json:"reason,omitempty"`
	Figures []Figure `json:"figures,omitempty"`
}

// GCShare is the metric for the part of the CPU time that goes to collecting garbage.
const GCShare = "gc-share"

// Figure is one metric of one workload in a few rounds, as medians.
type Figure struct {
	Name    string  `json:"name"`
	Package string  `json:"package"`
	Metric  string  `json:"metric"`
	Old     float64 `json:"old"`
	New     float64 `json:"new"`
	Ratio   float64 `json:"ratio"`
}

// Winner is the settings that were confirmed together.
type Winner struct {
	Summary   string   `json:"summary"`
	Env       []string `json:"env,omitempty"`       // to run with
	Toolchain string   `json:"toolchain,omitempty"` // to build with
	Get       []string `json:"go_get,omitempty"`    // module@version
	Profile   string   `json:"pgo_profile,omitempty"`
	// Files maps each file that --write changes to the stored one with its new content.
	Files   map[string]string `json:"files,omitempty"`
	Checks  []Check           `json:"checks"`
	Caveats []string          `json:"caveats,omitempty"`
}
