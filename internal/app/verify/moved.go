package verify

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
)

// This file looks for a gain that is only work which has moved out of a benchmark's timed part.
//
// To compile a pattern once, and not in every call, is such a move too, and is a real gain. It differs
// in that the calls still work on their input, and in that the process pays about what one call did.
// So there are three signs of a false gain:
//
//   - The timed calls take no input, and now do next to nothing. Their answer was made beforehand.
//   - The packages take much longer to initialize, which every program that imports them pays for.
//   - The set-up or the first call takes so much longer that a great many operations do not repay it.
//
// A command or a package's tests are timed as a whole, so nothing can leave their timed part.

const (
	// An operation that took leastEmptied or more, and now takes under emptiedRatio of that, does next to nothing.
	leastEmptied, emptiedRatio = 2e-6, 0.02
	// leastAdded is the least cost, in seconds, that the start of a process can be seen to have gained.
	leastAdded = 0.005
	// Initialization may cost hoistedOps of the operation's saving, and set-up repaidOps of it.
	hoistedOps, repaidOps = 2, 1000
)

// checkMovedWork adds a check only if it fails.
func (v *Verifier) checkMovedWork(ctx context.Context, report *proof.Report, workloads []*run.Workload) error {
	gains := slices.DeleteFunc(slices.Clone(v.out.Comparisons), func(c result.Comparison) bool {
		return c.Metric != result.Time || c.Verdict != stats.Better
	})
	if !report.AddsState || len(gains) == 0 || workloads[0].Kind != "" || workloads[0].Tests != "" {
		return nil
	}
	largest := slices.MaxFunc(gains, func(a, b result.Comparison) int { return cmp.Compare(a.Old-a.New, b.Old-b.New) })
	w := workloads[slices.IndexFunc(workloads, func(w *run.Workload) bool { return w.Name == largest.Name && w.Package == largest.Package })]
	check, found := emptied(report, gains)
	if !found {
		v.Progress.Step("the patch: timing the start of %s", w.Name)
		added, err := v.addedCosts(ctx, w, largest)
		if err != nil {
			return err
		}
		check, found = added.judge(largest, report.Inputs.GainsOnOthers)
	}
	if found {
		v.out.Checks = append(v.out.Checks, check)
	}
	return nil
}

func movedWork(remedy, format string, args ...any) result.Check {
	detail := "the gain is work that moved out of the timed part: " + fmt.Sprintf(format, args...)
	return result.Check{Name: result.CheckMovedWork, Status: result.Failed, Detail: detail, Remedy: remedy}
}

// emptied reports whether every benchmark that gains only fetches an answer that was made beforehand.
func emptied(report *proof.Report, gains []result.Comparison) (result.Check, bool) {
	if report.Inputs.Calls == 0 || report.Inputs.WithoutInput < report.Inputs.Calls {
		return result.Check{}, false
	}
	if slices.ContainsFunc(gains, func(c result.Comparison) bool { return c.Old < leastEmptied || c.Ratio >= emptiedRatio }) {
		return result.Check{}, false
	}
	return movedWork("make the work itself cheaper; or if real callers ask for this answer again and again, give --vouch for the function",
		"the calls of %s take no input that varies, and now only fetch an answer that is made once", gains[0].Name), true
}

// addedCosts is the seconds that the new version adds to a process, outside its operations. Each is 0 unless it is plain.
type addedCosts struct {
	initialization float64
	// untimed is the initialization, the benchmark's set-up, and what the first operation costs beyond the later ones.
	untimed float64
}

func (a addedCosts) judge(gain result.Comparison, gainsOnOthers bool) (result.Check, bool) {
	saving := gain.Old - gain.New
	// Where most of an operation is left, or other inputs gain too, the moved work was not the answer itself.
	isHoisted := a.initialization <= hoistedOps*saving && (gainsOnOthers || gain.Ratio >= 0.5)
	if a.initialization > saving/2 && !isHoisted {
		return movedWork("make the work itself cheaper, or do it on first use and only as far as it is needed",
			"the packages take %s longer to initialize, and an operation of %s saves %s", unit.Seconds(a.initialization), gain.Name, unit.Seconds(saving)), true
	}
	if a.untimed > repaidOps*saving {
		return movedWork("make the work itself cheaper, or do only as much of it ahead as is needed",
			"the set-up and the first operation of %s take %s longer, which needs %s operations to repay", gain.Name, unit.Seconds(a.untimed), unit.Count(a.untimed/saving)), true
	}
	return result.Check{}, false
}

func (v *Verifier) addedCosts(ctx context.Context, w *run.Workload, gain result.Comparison) (added addedCosts, err error) {
	sides := [2]experiment.Side{v.side(v.old), v.side(v.new)}
	added.initialization, err = addedCost(func(i int) (time.Duration, error) {
		suite := sides[i].Suite
		binary, err := suite.Build(ctx, w, sides[i].Variant)
		if err != nil {
			return 0, err
		}
		res, err := proc.Run(ctx, suite.Command(suite.Graph.Package(w.Package), binary, append([]string{"-test.run=^$"}, suite.Args...), nil))
		return res.CPU, err
	})
	if err != nil {
		return added, err
	}
	added.untimed, err = addedCost(func(i int) (time.Duration, error) {
		sample, err := sides[i].Suite.Run(ctx, w, workload.Job{Variant: sides[i].Variant, Ops: 1})
		operation := [2]float64{gain.Old, gain.New}[i]
		return max(0, sample.Wall-time.Duration(operation*float64(time.Second))), err
	})
	return added, err
}

// addedCost returns the seconds by which the new side costs more than the old, or 0 unless that is
// plain. It takes the least cost of each side, since a busy machine only ever adds time.
func addedCost(measure func(side int) (time.Duration, error)) (float64, error) {
	const fewestRounds, mostRounds = 2, 8
	least := [2]float64{math.Inf(1), math.Inf(1)}
	for round := 1; round <= mostRounds; round++ {
		for side := range least {
			cost, err := measure(side)
			if err != nil {
				return 0, err
			}
			least[side] = min(least[side], cost.Seconds())
		}
		if round >= fewestRounds && least[1]-least[0] < max(leastAdded, least[0]/4) {
			return 0, nil
		}
	}
	return least[1] - least[0], nil
}
