package result

// Scope is what a view was taken over. Values in a view are in Unit.
type Scope struct {
	Kind     string   `json:"kind"`
	Type     string   `json:"type"`
	Unit     string   `json:"unit"`
	Types    []string `json:"types"`  // that could be chosen
	Labels   []string `json:"labels"` // the keys that samples carry
	Files    []string `json:"files"`
	Duration int64    `json:"duration_ns"`
	Total    int64    `json:"total"` // before filters
	Kept     int64    `json:"kept"`  // after them
	// Base is the total of what was subtracted, if anything was. Shares are then parts of it.
	Base *int64 `json:"base_total,omitempty"`
	// Others are the kinds that were there too, and were not chosen.
	Others []string `json:"other_kinds,omitempty"`
}

// Share is a value's part of the whole.
func (s *Scope) Share(value int64) float64 {
	whole := s.Total
	if s.Base != nil && *s.Base != 0 {
		whole = *s.Base
	}
	if whole == 0 {
		return 0
	}
	return float64(value) / float64(whole)
}

// View is what top, list, peek, disasm and export print under --json.
type View struct {
	Schema       int           `json:"schema"`
	Profile      *Scope        `json:"profile,omitempty"`
	Rows         []Row         `json:"rows,omitzero"`
	Hidden       int           `json:"hidden_rows,omitempty"`
	Groups       []Group       `json:"groups,omitzero"`
	Listings     []Listing     `json:"listings,omitzero"`
	Neighbours   []Neighbours  `json:"functions,omitzero"`
	Disassembled []Disassembly `json:"disassembly,omitzero"`
	Export       *Export       `json:"export,omitempty"`
	Gaps         []Gap         `json:"gaps"`
}

// Row is the cost of one function, line, file, package or module. Flat is its own, and Cum includes what it calls.
type Row struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Package  string `json:"package,omitempty"`
	Module   string `json:"module,omitempty"`
	Group    string `json:"group,omitempty"`
	Flat     int64  `json:"flat"`
	Cum      int64  `json:"cum"`
}

// Group is the samples that have one value of a label.
type Group struct {
	Value string `json:"value"`
	Total int64  `json:"total"`
}

// Neighbours is a function with its callers and callees, heaviest first.
type Neighbours struct {
	Row
	Callers []Edge `json:"callers"`
	Callees []Edge `json:"callees"`
}

// Edge is the cost that passes through calls between two functions.
type Edge struct {
	Function string `json:"function"`
	Value    int64  `json:"value"`
	Inlined  bool   `json:"inlined"`
}

// Listing is one function's source.
type Listing struct {
	Row
	NoSource string       `json:"no_source,omitempty"` // why only the lines with a cost are given
	Lines    []SourceLine `json:"lines"`
}

// SourceLine is one line of a listing.
type SourceLine struct {
	Line     int        `json:"line"`
	Source   string     `json:"source"`
	Flat     int64      `json:"flat"`
	Cum      int64      `json:"cum"`
	Compiler []Decision `json:"compiler,omitempty"`
}

// Decision is something that the compiler decided on a line. It is a fact, and not a cost.
type Decision struct {
	Kind    string       `json:"kind"`
	Column  int          `json:"column"`
	Message string       `json:"message"`
	Path    []EscapeStep `json:"path,omitempty"` // by which a value escapes
}

// EscapeStep is one step of a value on its way to the heap.
type EscapeStep struct {
	Expression string `json:"expression"`
	Why        string `json:"why"`
	File       string `json:"file"`
	Line       int    `json:"line"`
}

// Disassembly is one function's machine code.
type Disassembly struct {
	Row
	Instructions []Instruction `json:"instructions"`
}

// Instruction is one instruction, and the line that it came from.
type Instruction struct {
	Address uint64 `json:"address"`
	Text    string `json:"text"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Source  string `json:"source,omitempty"`
	Flat    int64  `json:"flat"`
	Cum     int64  `json:"cum"`
}

// Export is a file that was written.
type Export struct {
	Format  string `json:"format"`
	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Reduced string `json:"reduced,omitempty"` // what was left out
}
