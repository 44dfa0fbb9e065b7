package result

// Input is one file that was read.
type Input struct {
	Name  string   `json:"name"`
	Kinds []string `json:"kinds"`
}

// Totals is what the profiles of one kind add up to. For snapshots, that is the last of each process.
type Totals struct {
	Kind     string           `json:"kind"`
	Files    int              `json:"files"`
	Duration int64            `json:"duration_ns"`
	Values   map[string]int64 `json:"totals"` // by sample type
}

// Dump is the goroutines of one process at one moment.
type Dump struct {
	Source     string       `json:"source"`
	Cause      string       `json:"cause,omitempty"` // the panic or signal
	Goroutines int64        `json:"goroutines"`
	Groups     []Goroutines `json:"groups"` // largest first
}

// Goroutines is those that have one stack and one state, and have waited equally long.
// Its Call is their innermost line outside the standard library, if they have one.
type Goroutines struct {
	Count int64 `json:"count"`
	Call
	State     string `json:"state"`
	Minutes   int64  `json:"minutes"`
	Crashed   bool   `json:"crashed,omitempty"`
	Runtime   bool   `json:"runtime,omitempty"` // they are the runtime's own
	CreatedBy *Call  `json:"created_by,omitempty"`
	Stack     []Call `json:"stack"` // innermost first
}
