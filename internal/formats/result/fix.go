package result

import "fmt"

// Optimization is the outcome of trying to fix a run's findings.
type Optimization struct {
	Fixes   []Fix   `json:"fixes"`
	Patches []Patch `json:"patches"`
	// Comparisons measure all accepted fixes together, in fresh runs.
	Comparisons []Comparison `json:"comparisons"`
	Written     []string     `json:"written,omitempty"` // files changed by --write
	Ranking     *Ranking     `json:"ranking,omitempty"`
}

// Verdict is how a candidate fix ended.
type Verdict string

// The verdicts.
const (
	Accepted Verdict = "accepted" // measured better, and no check found a difference
	Rejected Verdict = "rejected" // tried, and a check or the measurement spoke against it
	Withheld Verdict = "withheld" // not safe by construction, or could not be proved
)

// Fix is one candidate and the evidence on it.
type Fix struct {
	ID          string       `json:"id"` // of its finding
	Rule        string       `json:"rule"`
	Function    string       `json:"function"`
	File        string       `json:"file"`
	Line        int          `json:"line"`
	Module      string       `json:"module"`
	Verdict     Verdict      `json:"verdict"`
	Reason      string       `json:"reason"`
	Summary     string       `json:"summary,omitempty"`     // what the rewrite does
	Caveat      string       `json:"caveat,omitempty"`      // what it could cost on other inputs than the workload's
	Advice      string       `json:"advice,omitempty"`      // what a person could do instead
	OtherFiles  []string     `json:"other_files,omitempty"` // those that it changes or adds, besides File
	Checks      []Check      `json:"checks"`
	Comparisons []Comparison `json:"comparisons"`
}

// Status is how a check ended.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Partial Status = "partial" // passed as far as it went; the detail says what it missed
	Failed  Status = "failed"
	Skipped Status = "skipped" // could not apply, so it shows nothing
	Unknown Status = "unknown" // was made, and could neither pass nor fail
)

// Check is one step of the proof.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"` // what would settle one that is unknown
	// RoundsNeeded is about how many rounds would settle a speed check that is unknown.
	RoundsNeeded int `json:"rounds_needed,omitempty"`
}

// The names of the checks, in the order that they are listed.
const (
	CheckPreconditions = "preconditions"
	CheckBuild         = "build"
	CheckGofmt         = "gofmt"
	CheckOwnTests      = "own-tests"
	CheckVet           = "vet"
	CheckHarness       = "harness" // listed only if the new code can tell that it is tested or timed
	CheckTests         = "tests"
	CheckRace          = "race"
	CheckReach         = "reach"
	CheckRealCalls     = "real-calls"
	CheckOldNew        = "old-against-new"
	CheckMemory        = "memory"
	CheckVaried        = "varied-inputs" // fails if a gain holds only while the benchmark repeats its payload
	CheckProgram       = "whole-program"
	CheckWorkload      = "workload" // listed only if a workload broke while it was timed
	CheckSpeed         = "speed"
	CheckMovedWork     = "moved-work" // listed only if a gain is work that moved out of the timed part
	CheckKeep          = "keep"       // listed only if something stops an edit from being kept
	CheckGrowth        = "growth"     // takes the place of speed, for a fix that releases a resource
	CheckWholePatch    = "whole-patch"
)

// FirstFailure returns the first check that failed, if any.
func FirstFailure(checks []Check) (Check, bool) {
	for _, c := range checks {
		if c.Status == Failed {
			return c, true
		}
	}
	return Check{}, false
}

// Patch holds all accepted fixes of one module, for git apply in that module's root.
type Patch struct {
	Module      string `json:"module"`
	Path        string `json:"path"`
	Dir         string `json:"dir"` // the module's root, as it was measured
	Message     string `json:"commit_message"`
	MessagePath string `json:"commit_message_path"`
	// SeriesPath is the same change as one commit for each idea, in a mailbox for git am.
	SeriesPath string `json:"series_path,omitempty"`
	Dependency bool   `json:"dependency"`
	Version    string `json:"version,omitempty"`
	// Replace is the go.mod line that uses a patched copy of a dependency today.
	Replace string `json:"replace,omitempty"`
}

// NewCheck makes a check whose detail is formatted.
func NewCheck(name string, status Status, format string, args ...any) Check {
	return Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...)}
}
