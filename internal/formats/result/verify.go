package result

// Verification is the proof of a patch that whet did not write.
type Verification struct {
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason"`
	Behaviour string  `json:"behaviour"`
	// Speed is better, same, worse or inconclusive. It is the last if the change was not timed.
	Speed SpeedVerdict `json:"speed"`
	// RoundsNeeded is about how many rounds would settle a speed that was timed and is inconclusive.
	RoundsNeeded int `json:"rounds_needed,omitempty"`
	// Vouched names the functions that the user answers for. What is unchecked in them was set aside.
	Vouched []string `json:"vouched"`
	// Assumed is the preconditions that the user stated. Calls that break one were not compared.
	Assumed []Assumption `json:"assumed"`
	// Patch is the file that was given. Without one, the edits since the run were proved.
	Patch       string           `json:"patch,omitempty"`
	Files       []string         `json:"files"`
	Checks      []Check          `json:"checks"`
	Functions   []FunctionProof  `json:"functions"`
	Unchecked   []Unchecked      `json:"unchecked"`
	Differences []Counterexample `json:"differences"`
	Comparisons []Comparison     `json:"comparisons"`
	Gaps        []Gap            `json:"gaps"`
}

// Assumption is a precondition of a function.
type Assumption struct {
	Function  string `json:"function"`  // as the user wrote it
	Condition string `json:"condition"` // a Go expression over its parameters
}

// What the checks say of a patch's behaviour.
const (
	BehaviourSame    = "same" // every change was compared
	BehaviourChanged = "changed"
	BehaviourUnknown = "unknown" // no difference was found, but a part was not compared
)

// Unchecked is a part of a patch that nothing compared.
type Unchecked struct {
	Function string `json:"function"` // empty for a file as a whole
	File     string `json:"file"`
	Line     int    `json:"line"` // 0 for a file as a whole
	Why      string `json:"why"`
	Remedy   string `json:"remedy"`
}

// FunctionProof is the checks of one function that a patch changes or adds.
type FunctionProof struct {
	Function string  `json:"function"`
	File     string  `json:"file"`
	Line     int     `json:"line"` // in the patched file
	Checks   []Check `json:"checks"`
}

// Counterexample is the smallest input found on which the old code and the new part.
type Counterexample struct {
	Function string `json:"function"`
	Input    string `json:"input"` // the calls, as Go
	What     string `json:"what"`
	// From says where a value in Input came from, if that was a real call.
	From string `json:"from,omitempty"`
	// Counts is false if no caller was seen to meet it, so that it does not reject the patch.
	Counts bool `json:"counts"`
	// Test is a whole file for the folder Dir. If Confirmed, it was seen to pass on the old code and fail on the new.
	// It is empty if the calls need a value from a real call, or touch the outside.
	Test      string `json:"test"`
	Dir       string `json:"dir"`
	Confirmed bool   `json:"confirmed"`
	Race      bool   `json:"race,omitempty"` // the test needs -race
}
