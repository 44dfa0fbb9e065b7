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
	// Kept is set if --keep made the edit the new baseline, and Undo if it did not.
	Kept *Kept `json:"kept,omitempty"`
	Undo *Undo `json:"undo,omitempty"`
}

// Kept is the state of the loop after a step was kept.
type Kept struct {
	// Run is the id of the new baseline, and First that of the run which the first step started from.
	Run   string `json:"run"`
	First string `json:"first_run"`
	Steps []Step `json:"steps"`
	// Series are the mailboxes for git am that hold all the steps, by the folder that they apply in.
	Series []PatchFile `json:"series"`
	// Total compares the code as it is now with that of the first run, in fresh runs. Summary words it.
	Total   []Comparison `json:"total"`
	Summary string       `json:"summary"`
	// Findings are those of the new baseline.
	Findings []Finding `json:"findings"`
}

// Step is one kept edit.
type Step struct {
	Subject string      `json:"subject"`
	Reason  string      `json:"reason"`
	Patches []PatchFile `json:"patches"`
	// Proof is a file with the step's verification.
	Proof string `json:"proof"`
}

// PatchFile is a file of changes, and the folder that its names are relative to.
type PatchFile struct {
	Path string `json:"path"`
	Dir  string `json:"dir"`
}

// Undo is the way back from an edit that was not kept.
type Undo struct {
	// Patches, for git apply, restore the baseline. Files has those that they cannot restore.
	Patches []PatchFile `json:"patches"`
	Files   []string    `json:"files,omitempty"`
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
