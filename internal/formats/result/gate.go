package result

// Silence is the comment in the source that silences a finding.
type Silence struct {
	Reason string `json:"reason"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

// Standing is how a finding compares with a baseline.
type Standing string

// The standings.
const (
	New   Standing = "new"
	Known Standing = "accepted"
	// Grown is an accepted finding that now costs several times as much.
	Grown Standing = "grown"
	// Borderline is not in the baseline, but so light that the run which made the baseline may have missed it.
	Borderline Standing = "borderline"
)

// Judgement is the verdict of --fail-on on a diagnosis.
type Judgement struct {
	FailOn []string `json:"fail_on"`
	Passed bool     `json:"passed"`
	// Failures has a sentence for each finding that fails, and for each of Missing.
	Failures []string `json:"failures"`
	// Missing is the gaps behind which a finding could hide.
	Missing []Gap `json:"missing"`
}

// Baseline says what a baseline had to do with a run.
type Baseline struct {
	Path string `json:"path"`
	// Gone is the accepted findings that this run measured and did not find.
	Gone []Accepts `json:"gone"`
	// Gaps is those of this run that it accepts.
	Gaps    []Gap `json:"gaps"`
	Updated bool  `json:"updated"`
}

// Accepts is one finding of a baseline. Nothing in it names a line, or a path of one machine.
type Accepts struct {
	Fingerprint string  `json:"fingerprint"`
	Rule        string  `json:"rule"`
	Function    string  `json:"function"`
	Workload    string  `json:"workload"` // where it weighs most
	Share       float64 `json:"share"`
	// Seconds is that share of one operation's time, if it is known.
	Seconds float64 `json:"seconds,omitempty"`
	// Lines has a short hash of the text of each of its lines, with spaces between.
	Lines string `json:"lines,omitempty"`
}

// Changed is what --changed chose.
type Changed struct {
	Ref      string   `json:"ref"`
	Base     string   `json:"base"` // the last commit that the ref and HEAD have in common
	Files    int      `json:"files"`
	Packages []string `json:"packages"` // that the change touches, among those that were named
}
