package proof

import (
	"errors"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/workload"
)

// Decision is what a candidate's checks add up to.
type Decision struct {
	Verdict   result.Verdict
	Behaviour string
	// Check is the one that decided. For an accepted candidate it is the speed check, if there is one.
	Check result.Check
}

// Decide turns checks into a verdict, for every command that judges a candidate.
//
// A failed check rejects. A check that could not tell withholds, and so does a change that could
// not be timed, or whose speed is unsettled. Without a speed check, a candidate is accepted as far as its behaviour goes.
func Decide(checks []result.Check) Decision {
	first := func(holds func(result.Check) bool) (result.Check, bool) {
		if i := slices.IndexFunc(checks, holds); i >= 0 {
			return checks[i], true
		}
		return result.Check{}, false
	}
	if c, found := first(func(c result.Check) bool { return c.Status == result.Failed && showsDifference(c) }); found {
		return Decision{result.Rejected, result.BehaviourChanged, c}
	}
	behaviour := result.BehaviourSame
	doubt, inDoubt := first(leavesDoubt)
	if inDoubt {
		behaviour = result.BehaviourUnknown
	}
	if c, found := first(func(c result.Check) bool { return c.Status == result.Failed }); found {
		return Decision{result.Rejected, behaviour, c}
	}
	if inDoubt {
		return Decision{result.Withheld, behaviour, doubt}
	}
	speed, _ := first(isOfGain)
	if speed.Status == result.Skipped || speed.Status == result.Unknown {
		return Decision{result.Withheld, behaviour, speed}
	}
	if c, found := first(func(c result.Check) bool { return c.Name == result.CheckKeep }); found {
		return Decision{result.Withheld, behaviour, c}
	}
	return Decision{result.Accepted, behaviour, speed}
}

// leavesDoubt reports whether a check keeps the behaviour from being known. Code that can detect the
// harness may behave in another way outside it.
func leavesDoubt(c result.Check) bool {
	if c.Name == result.CheckHarness {
		return c.Status == result.Failed
	}
	return c.Status == result.Unknown && !isOfGain(c) && c.Name != result.CheckKeep
}

// isOfGain reports whether a check is of what a change is for, and not of its behaviour.
func isOfGain(c result.Check) bool {
	return c.Name == result.CheckSpeed || c.Name == result.CheckGrowth
}

// showsDifference reports whether a check's failure means that the code behaves differently.
func showsDifference(c result.Check) bool {
	switch c.Name {
	case result.CheckGrowth, result.CheckGofmt, result.CheckVet, result.CheckHarness, result.CheckVaried, result.CheckSpeed, result.CheckMovedWork, result.CheckKeep:
		return false
	}
	return true
}

// FailedWorkload makes a check of an error that is a workload's failure, and reports false for any
// other. Only a failure of the new side, short of whet's own limits, counts against the change.
func FailedWorkload(err error) (result.Check, bool) {
	failure, failed := errors.AsType[*workload.Failure](err)
	if !failed {
		return result.Check{}, false
	}
	broken, sided := errors.AsType[*experiment.Broken](err)
	if !sided || !broken.New {
		return result.NewCheck(result.CheckSpeed, result.Skipped, "it could not be timed: on the old code, %v", failure), true
	}
	c := result.NewCheck(result.CheckWorkload, result.Failed, "with the change, %v", failure)
	if failure.AtLimit {
		c.Status, c.Remedy = result.Unknown, "raise --timeout, or see whether it hangs or runs out of memory"
	}
	return c, true
}

// SpeedCheck judges an experiment's comparisons.
func SpeedCheck(comparisons []result.Comparison) result.Check {
	gain, reason := experiment.Judge(comparisons)
	if gain {
		return result.NewCheck(result.CheckSpeed, result.Passed, "%s", reason)
	}
	if open, found := experiment.Unsettled(comparisons); found {
		c := result.NewCheck(result.CheckSpeed, result.Unknown, "%s", reason)
		c.RoundsNeeded, c.Remedy = open.Needed, "try again on a quieter machine, or with a workload in which this code weighs more"
		return c
	}
	return result.NewCheck(result.CheckSpeed, result.Failed, "%s", reason)
}
