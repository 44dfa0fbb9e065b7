package result

// Briefing is all that is needed to work on one finding, cut to about 2,000 tokens.
type Briefing struct {
	ID       string  `json:"id"`
	Rule     string  `json:"rule"`
	Message  string  `json:"message"`
	Function string  `json:"function"`
	File     string  `json:"file"`
	Line     int     `json:"line"`
	Share    float64 `json:"share"`
	Cost     string  `json:"cost"`
	// MostGain is how many times faster the workload would be without the finding's cost.
	MostGain float64 `json:"most_gain,omitempty"`
	Advice   string  `json:"advice"`
	Fixable  bool    `json:"fixable"`
	// Withheld is what blocks whet's own rewrite.
	Withheld string `json:"withheld,omitempty"`
	// Dependency is the module that the code is in, if that is not the user's own.
	Dependency string      `json:"dependency,omitempty"`
	Facts      []string    `json:"facts,omitempty"`
	Mechanisms []Mechanism `json:"mechanisms,omitempty"`
	Callers    []Caller    `json:"callers,omitempty"`
	// Profile is the kind of profile that the shares in Source are of.
	Profile string         `json:"profile,omitempty"`
	Source  []BriefingLine `json:"source"`
	// HiddenLines counts the lines of the function that were left out for their length.
	HiddenLines int   `json:"hidden_lines,omitempty"`
	Gaps        []Gap `json:"gaps,omitempty"`
}

// BriefingLine is a line of a finding's function.
type BriefingLine struct {
	Line int    `json:"line"`
	Text string `json:"text"`
	// Share is the part of the profile that the line bears, with all that it calls.
	Share    float64  `json:"share,omitempty"`
	Counts   []string `json:"counts,omitempty"`
	Compiler []string `json:"compiler,omitempty"`
}
