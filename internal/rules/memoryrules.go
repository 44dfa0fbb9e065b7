package rules

import "whet.example/whet/internal/rules/memory"

// These rules judge a process's memory as a whole, and have no sites.
var (
	OffHeapMemory = memory.OffHeapMemory
	MemoryLimit   = memory.MemoryLimit
	GCScan        = memory.GCScan
	FalseSharing  = memory.FalseSharing
	StackGrowth   = memory.StackGrowth
)

// These find the cause of such a finding in the source.
var (
	FindUnreleased = memory.FindUnreleased
	LocksThread    = memory.LocksThread
	LimitSetters   = memory.LimitSetters
	HoldingOf      = memory.HoldingOf
	FindNeighbours = memory.FindNeighbours
	LargestLocal   = memory.LargestLocal
)

// These are what they take and return.
type (
	Unreleased = memory.Unreleased
	Holding    = memory.Holding
	HotLine    = memory.HotLine
	Neighbours = memory.Neighbours
	Local      = memory.Local
)
