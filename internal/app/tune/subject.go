package tune

import (
	"context"
	"fmt"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

const (
	shortSample = 100 * time.Millisecond
	// cycles is how many collections a sample must hold for its time to include their cost.
	cycles = 5
	// budgetEach is what one workload needs to be tuned well.
	budgetEach = 40 * time.Second
)

// subject is a workload that is being tuned.
type subject struct {
	*run.Workload
	runtime *workload.Runtime // as it stands; nil if that is not known
}

// chooseSubjects takes the workloads that can be trusted, as many as the budget has room for.
func (t *Tuner) chooseSubjects(ctx context.Context) error {
	var sound []*run.Workload
	for i := range t.Run.Workloads {
		if w := &t.Run.Workloads[i]; len(w.Flaws) > 0 {
			t.gap(w.Name, "was left out, because it "+w.Flaws[0].Why, w.Flaws[0].Remedy)
		} else {
			sound = append(sound, w)
		}
	}
	if len(sound) == 0 {
		return run.Failure(t.out.Gaps)
	}
	most := min(len(sound), max(2, int(t.Budget/budgetEach)))
	var names []string
	for i := range most {
		w := &subject{Workload: sound[i*len(sound)/most]} // neighbours tend to be alike
		t.subjects, names = append(t.subjects, w), append(names, w.Name)
	}
	if most < len(sound) {
		t.gap(fmt.Sprintf("%d of %d benchmarks", len(sound)-most, len(sound)), "did not fit in the budget, so the result holds only for "+unit.List(names),
			"raise --budget, or capture a run of those that matter with `whet bench --bench RE`")
	}
	// A program is not started at all if the last phase could prove nothing.
	if need := time.Duration(fewestRounds * float64(t.roundTime(nil)) / (confirmedBy - combinedBy)); need > 2*t.Budget {
		t.gap("the search", fmt.Sprintf("did not fit in the budget of %v, since one round takes %s", t.Budget, unit.Seconds(t.roundTime(nil).Seconds())),
			"raise --budget to about "+need.Round(time.Second).String()+", or capture a shorter workload")
		t.subjects = nil
	}
	for _, w := range t.subjects {
		t.Progress.Step("looking at the runtime of %s", w.Name)
		if t.Suite.Graph.Package(w.Package) == nil {
			return fault.New("package %s is no longer in the build", w.Package).Try("capture a new run")
		}
		var err error
		if w.runtime, err = t.Suite.Inspect(ctx, w.Workload, workload.Job{Ops: max(workload.OpsFor(w.Workload, 4*shortSample), w.fewestOps())}); err != nil {
			return err
		}
	}
	return nil
}

// bytesPerOp is what an operation of a benchmark, or a request to a service, allocates.
func (w *subject) bytesPerOp() float64 {
	if w.Kind == run.Service && w.Usage != nil {
		return w.Usage.BytesPerRequest
	}
	return w.Metrics[result.Bytes]
}

func (w *subject) fewestOps() int {
	if w.Kind == run.Service {
		return max(workload.OpsFor(w.Workload, 2*shortSample), workload.FewestOps(w.Workload))
	}
	return workload.OpsFor(w.Workload, shortSample)
}

// longestSample leaves the budget room for the rounds of a search.
func (t *Tuner) longestSample() time.Duration {
	return max(4*shortSample, t.Budget/time.Duration(120*len(t.subjects)))
}

// ops is the length of a workload's samples under a setting. They are settled if they hold
// several collections, without which a larger heap would seem to be free.
func (t *Tuner) ops(w *subject, s setting) (ops int, settled bool) {
	if w.Kind == run.Command || workload.IsDriven(w.Workload) {
		return 1, true // its whole life is measured
	}
	bytes := w.bytesPerOp()
	for _, c := range s {
		if ratio, ok := c.bytes[w]; ok {
			bytes *= min(ratio, 1)
		}
	}
	if w.runtime == nil || bytes == 0 {
		return w.fewestOps(), false
	}
	need := cycles * w.headroom(s.of(GC).collector) / bytes
	if need > float64(workload.OpsFor(w.Workload, t.longestSample())) {
		return w.fewestOps(), false
	}
	return max(int(need)+1, w.fewestOps()), true
}

// roundTime predicts one round of every workload.
func (t *Tuner) roundTime(s setting) (total time.Duration) {
	for _, w := range t.subjects {
		ops, _ := t.ops(w, s)
		total += 2 * workload.Expected(w.Workload, ops)
	}
	return total
}
