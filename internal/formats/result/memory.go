package result

// OfResident is what the share of a finding on stacks, or on memory outside Go's heap, is of.
const OfResident = "resident"

// Resident divides the memory that a process has in RAM. The parts add up to Total.
type Resident struct {
	Total   int64 `json:"total_bytes"`
	Heap    int64 `json:"heap_bytes"` // with garbage, and with free room that the system has not got back
	Stacks  int64 `json:"stack_bytes"`
	Runtime int64 `json:"runtime_bytes"`
	Files   int64 `json:"file_bytes"` // the program's code, and files that it has mapped
	Rest    int64 `json:"rest_bytes"` // what Go does not manage, such as C's memory
}

// Throttling is how a container's CPU quota held back the processes in it.
type Throttling struct {
	Quota   float64 `json:"quota_cores"`
	Share   float64 `json:"throttled_share"` // of the scheduler's periods
	Seconds float64 `json:"throttled_seconds"`
	Procs   int     `json:"procs,omitempty"` // the program's GOMAXPROCS
}
