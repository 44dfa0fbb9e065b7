package stack

// The kinds of profile, as a Header names them.
const (
	CPU   = "cpu"
	Alloc = "alloc"
	Mutex = "mutex"
	Block = "block"

	Heap      = "heap"
	Goroutine = "goroutine"
	Threads   = "threads"
	Leaked    = "goroutineleak"
)
