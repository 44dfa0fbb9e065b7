package result

import "time"

// Catalog is what a profile store has in a range of time.
type Catalog struct {
	Store    string        `json:"store"`
	URL      string        `json:"url"`
	Selector string        `json:"selector,omitempty"`
	Since    time.Time     `json:"since"`
	Until    time.Time     `json:"until"`
	Types    []ProfileType `json:"types"`
	Services []Service     `json:"services"`
	// Labels has the values of each label of the selector's profiles. With no selector it is empty.
	Labels map[string][]string `json:"labels"`
}

// ProfileType is a store's name for one type of value, and the kind of profile that it is part of.
type ProfileType struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
}

// Service is the value of a label that names one.
type Service struct {
	Name  string `json:"name"`
	Label string `json:"label"`
}

// Pushed is what a store has taken.
type Pushed struct {
	Store    string            `json:"store"`
	URL      string            `json:"url"`
	Time     time.Time         `json:"time"`
	Labels   map[string]string `json:"labels"`
	Profiles []Sent            `json:"profiles"`
	Gaps     []Gap             `json:"gaps"`
}

// Sent is one kind of profile. If a push failed in the middle of it, it is not whole.
type Sent struct {
	Kind   string           `json:"kind"`
	Parts  int              `json:"parts"`
	Whole  bool             `json:"whole"`
	Totals map[string]int64 `json:"totals"` // by sample type
}

// Ranking sets the findings of another run, usually production's, against the local workload.
type Ranking struct {
	Run      string   `json:"run"`
	Findings []Ranked `json:"findings"` // in that run's order
}

// Ranked is one of that run's findings.
type Ranked struct {
	ID       string  `json:"id"`
	Rule     string  `json:"rule"`
	Function string  `json:"function"`
	File     string  `json:"file"`
	Line     int     `json:"line"`
	Share    float64 `json:"share"`
	Cost     string  `json:"cost"`
	Reach    string  `json:"reach"`
	// Local has the ids of the local findings for the same cost, which are those of their fixes.
	Local []string `json:"local"`
}

// How far the local workload gets to a finding.
const (
	Reached   = "reached"   // it has the same finding
	Light     = "light"     // it runs the function, but does not show this cost
	Unreached = "unreached" // none of its samples has the function
)

// Against is the old side of pull --against, and how the pulled run differs from it.
type Against struct {
	Run         *Run         `json:"run"`
	Comparisons []Comparison `json:"comparisons"`
	Moves       []Move       `json:"moves"`
	Gaps        []Gap        `json:"gaps"`
}

// Share is the metric of a move between two selections: a part of its own side's total.
const Share = "share"

// Origin is the selection that a run was pulled by. It has no credentials.
type Origin struct {
	Store    string    `json:"store"`
	URL      string    `json:"url"`
	Selector string    `json:"selector"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	// First and Last bound the profiles in that range, to the minute, if the store tells.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}
