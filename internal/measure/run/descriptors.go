package run

// DescriptorsName is the file with a program's Descriptors, which a run may lack.
const DescriptorsName = "descriptors.json"

// Descriptors is how many files and sockets a program had open. Only Linux tells.
type Descriptors struct {
	Files   Counted `json:"files"`
	Sockets Counted `json:"sockets"`
}

// Counted sums up a series of counts.
type Counted struct {
	Peak int64 `json:"peak"`
	// Opened adds up the rises from one count to the next.
	Opened int64 `json:"opened"`
	// StillRising is set if the peak is clearly above all the counts of the first half of the time.
	StillRising bool `json:"still_rising,omitempty"`
}
