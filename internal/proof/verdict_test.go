package proof_test

import (
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
)

func TestDecide(t *testing.T) {
	is := func(name string, status result.Status) result.Check { return result.Check{Name: name, Status: status} }
	broke := func(isNew, atLimit bool) result.Check {
		c, _ := proof.FailedWorkload(experiment.BrokenSide(&workload.Failure{AtLimit: atLimit}, isNew))
		return c
	}
	faster, slower := is(result.CheckSpeed, result.Passed), is(result.CheckSpeed, result.Failed)
	timed := func(verdict stats.Verdict) result.Check {
		return proof.SpeedCheck([]result.Comparison{{Metric: result.Time, Ratio: 1, Verdict: verdict}})
	}
	for _, c := range []struct {
		checks    []result.Check
		verdict   result.Verdict
		behaviour string
	}{
		{[]result.Check{is(result.CheckTests, result.Skipped), faster}, result.Accepted, result.BehaviourSame},
		{[]result.Check{is(result.CheckVaried, result.Failed), faster}, result.Rejected, result.BehaviourSame},
		{[]result.Check{is(result.CheckMemory, result.Failed), faster}, result.Rejected, result.BehaviourChanged},
		{[]result.Check{timed(stats.Inconclusive)}, result.Withheld, result.BehaviourSame},
		{[]result.Check{timed(stats.Same)}, result.Rejected, result.BehaviourSame},
		{[]result.Check{slower}, result.Rejected, result.BehaviourSame},
		{[]result.Check{is(result.CheckVet, result.Failed)}, result.Rejected, result.BehaviourSame},
		{[]result.Check{is(result.CheckTests, result.Unknown), faster}, result.Withheld, result.BehaviourUnknown},
		{[]result.Check{is(result.CheckTests, result.Unknown), slower}, result.Rejected, result.BehaviourUnknown},
		{[]result.Check{is(result.CheckTests, result.Unknown), is(result.CheckOldNew, result.Failed)}, result.Rejected, result.BehaviourChanged},
		{[]result.Check{is(result.CheckOldNew, result.Unknown)}, result.Withheld, result.BehaviourUnknown},
		{[]result.Check{broke(true, false)}, result.Rejected, result.BehaviourChanged},
		{[]result.Check{broke(true, true)}, result.Withheld, result.BehaviourUnknown},
		{[]result.Check{broke(false, false)}, result.Withheld, result.BehaviourSame},
	} {
		if d := proof.Decide(c.checks); d.Verdict != c.verdict || d.Behaviour != c.behaviour {
			t.Errorf("%+v: want %s and %s, got %+v", c.checks, c.verdict, c.behaviour, d)
		}
	}
}
