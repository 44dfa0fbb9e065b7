// Package rules names the cause of a measured cost and, where that is safe, rewrites it.
//
// A rule finds sites in a function's typed syntax. This package joins them with measured cost, so a
// cold site is never reported, and turns their rewrites into patches. Beneath it:
//
//   - query has the questions that a rule asks of a function, about its syntax and its effects;
//   - guess has the looser ones, which may word a finding and never make a rewrite safe;
//   - engine has the types of a rule and a site, the rewriter, and the transformations that rules share;
//   - identity has a table of cheaper equivalents, and textbuild takes texts apart, for several rules;
//   - repeated, needless, unused, memory, system and scheduling have the rules, one family each;
//   - deadlock, unclosed and spin have the rules for hangs, and share paths, which follows the paths through a function.
package rules

import (
	"slices"

	"whet.example/whet/internal/rules/deadlock"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guarded"
	"whet.example/whet/internal/rules/memory"
	"whet.example/whet/internal/rules/needless"
	"whet.example/whet/internal/rules/repeated"
	"whet.example/whet/internal/rules/scheduling"
	"whet.example/whet/internal/rules/spin"
	"whet.example/whet/internal/rules/system"
	"whet.example/whet/internal/rules/unclosed"
	"whet.example/whet/internal/rules/unused"
)

// all is in order of precedence: where several rules recognise one cost, the first gets it, so the larger fault comes first.
var all = []*Rule{
	needless.EagerLogArgument,
	repeated.RegexpPerCall,
	repeated.ReplacerPerCall,
	repeated.CompressorPerCall,
	system.LockContention,
	system.ConnectionNotReused,
	system.IoPerItem,
	system.SlowQuery,
	system.UnbufferedIO,
	system.ReadWholeInput,
	repeated.QuadraticScan,
	repeated.RepeatedParse,
	needless.TransformToInspect,
	needless.NeedlessConversion,
	needless.EagerWork,
	repeated.LoopInvariant,
	guarded.MissingFastPath,
	repeated.ConcatLoop,
	repeated.RepeatedComputation,
	unused.Result,
	needless.RegexpForSimpleParse,
	memory.PoolMisuse,
	needless.NeedlessCopy,
	memory.MissingPrealloc,
	memory.LargeValueCopy,
	memory.BufferNotPooled,
	needless.FmtHotPath,
	needless.SlowSort,
	needless.ReflectionHotPath,
	needless.StackCapture,
	needless.DeferInLoop,
	system.TimerPerCall,
	system.MissingTimeout,
	system.CgoCall,
	memory.FinalizerPerObject,
	memory.AllocationPerItem,
	memory.AvoidableEscape,
	needless.MissedInline,
	needless.BoundsCheck,
	deadlock.Rule,
	unclosed.Rule,
	spin.Rule,
	system.GoroutineLeak,
	memory.RetainedMemory,
	memory.OffHeapMemory,
	memory.MemoryLimit,
	memory.GCScan,
	memory.FalseSharing,
	memory.StackGrowth,
	scheduling.SerialWork,
	scheduling.GoroutinePerItem,
	scheduling.ChattyChannel,
	scheduling.SchedulerLatency,
	scheduling.BlockingSyscalls,
	memory.GCPressure,
	HotSpot,
}

// All returns every rule, in order of precedence. HotSpot is last.
func All() []*Rule { return all }

// Named returns the rule with this name, or nil.
func Named(name string) *Rule {
	if i := slices.IndexFunc(All(), func(r *Rule) bool { return r.Name == name }); i >= 0 {
		return All()[i]
	}
	return nil
}

// Listed returns the name of every rule, in order of precedence.
func Listed() (names []string) {
	for _, r := range All() {
		names = append(names, r.Name)
	}
	return names
}

// LeastShare returns that of the rule with this name, or 0.
func LeastShare(name string) float64 {
	if r := Named(name); r != nil {
		return r.LeastShare
	}
	return 0
}

// These are the engine's types, which the rest of whet knows by this package's name.
type (
	Rule     = engine.Rule
	Manual   = engine.Manual
	Plan     = engine.Plan
	Names    = engine.Names
	Refusal  = engine.Refusal
	FuncName = engine.FuncName
)

// These rules have no sites. A diagnosis reports them from a trace, a dump or a log.
var (
	GoroutineLeak    = system.GoroutineLeak
	RetainedMemory   = memory.RetainedMemory
	GCPressure       = memory.GCPressure
	SerialWork       = scheduling.SerialWork
	GoroutinePerItem = scheduling.GoroutinePerItem
	ChattyChannel    = scheduling.ChattyChannel
	SchedulerLatency = scheduling.SchedulerLatency
	BlockingSyscalls = scheduling.BlockingSyscalls
)

// These explain a finding of such a rule, or a hot spot, from the source.
var (
	Keeper    = memory.Keeper
	KeptIn    = memory.KeptIn
	Stall     = system.Stall
	Recursion = repeated.Recursion
)
