package result

// Contrast is what compare prints under --json.
type Contrast struct {
	Schema int  `json:"schema"`
	Old    Side `json:"old"`
	New    Side `json:"new"`
	// Paired is set if whet ran the rounds itself, and not if it read saved results.
	Paired      bool         `json:"paired"`
	Comparisons []Comparison `json:"comparisons"`
	Moves       []Move       `json:"moves"`
	Gate        *Gate        `json:"gate,omitempty"`
	Bisection   *Bisection   `json:"bisection,omitempty"`
	Gaps        []Gap        `json:"gaps"`
	// Broken names the workloads that run on the old side and fail on the new.
	Broken []string `json:"broken,omitempty"`
	// Unmeasured names the others that both sides have, and that were not compared. The gaps say why.
	Unmeasured []string `json:"unmeasured,omitempty"`
}

// NewContrast returns one whose lists are empty, and not null.
func NewContrast(before, after Side) *Contrast {
	return &Contrast{Schema: Schema, Old: before, New: after, Comparisons: []Comparison{}, Moves: []Move{}, Gaps: []Gap{}}
}

// Side is one of the two things that were compared.
type Side struct {
	Name       string   `json:"name"` // as the user gave it
	Commit     string   `json:"commit,omitempty"`
	GoVersion  string   `json:"go_version,omitempty"`
	BuildFlags []string `json:"build_flags,omitempty"`
	Origin     *Origin  `json:"origin,omitempty"` // of a pulled run
}

// Move is a line, or a function, whose cost differs between the sides by more than sampling explains.
type Move struct {
	Name     string  `json:"name"` // of the workload
	Package  string  `json:"package,omitempty"`
	Metric   string  `json:"metric"`
	Function string  `json:"function"`
	File     string  `json:"file"`
	Line     int     `json:"line"` // on the new side, unless New is 0
	Source   string  `json:"source,omitempty"`
	Old      float64 `json:"old"`
	New      float64 `json:"new"`
}

// Gate is the outcome of --max-regression.
type Gate struct {
	Limit float64 `json:"limit"`
	// Passed is set if there is no failure, and nothing is blocking.
	Passed bool `json:"passed"`
	// Failures are shown to be worse, by more than the limit. Undecided ones may be, or were not measured.
	Failures  []string `json:"failures"`
	Undecided []string `json:"undecided"`
	// Blocking is those of Undecided that keep the gate from passing. The rest are noise around an estimate within the limit.
	Blocking []string `json:"blocking,omitempty"`
}

// Bisection is the search for the commit that caused a regression.
type Bisection struct {
	Name   string `json:"name"`
	Metric string `json:"metric"`
	// Commit is empty if the cause is among the edits that are not committed, or if Suspects has several.
	Commit   string   `json:"commit,omitempty"`
	Subject  string   `json:"subject,omitempty"`
	Suspects []string `json:"suspects,omitempty"`
	// Confirmed is set if Alone, the commit against its parent in fresh rounds, is worse.
	Confirmed bool         `json:"confirmed"`
	Alone     *Comparison  `json:"alone,omitempty"`
	Steps     []BisectStep `json:"steps"`
}

// BisectStep is one commit that was tried.
type BisectStep struct {
	Commit  string  `json:"commit"`
	Subject string  `json:"subject"`
	Outcome string  `json:"outcome"`         // "good", "bad" or "skipped"
	Ratio   float64 `json:"ratio,omitempty"` // to the old side
}
