package profile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// paddingPlan looks only for a large change, as false sharing makes, so one build of each side and few rounds will do.
var paddingPlan = experiment.Plan{Early: true, Rounds: 12, Layouts: -1}

// timePadding times the padded variants of what may be falsely shared, and stores the results in the run.
// It reports whether there are any. A variant that fails or does not fit in the budget stays unconfirmed.
func timePadding(ctx context.Context, p *project.Project) (timed bool, err error) {
	const most = 3
	suspects := slices.SortedStableFunc(slices.Values(p.Diagnosis.Suspects), func(a, b diagnose.Suspect) int { return cmp.Compare(b.Share, a.Share) })
	suspects = suspects[:min(len(suspects), most)]
	if program := p.Suite.Program; program != nil && len(suspects) > 0 {
		if !program.Repeat || p.Provable() != nil {
			return false, nil
		}
		p.Progress.Note("Running it up to %d times more, to time it with padding against false sharing.", len(suspects)*paddingPlan.MostRuns())
	}
	trials := map[string]diagnose.PaddingTrial{}
	for _, s := range suspects {
		trial, err := timeOnePadding(ctx, p, s)
		if errors.Is(err, context.Canceled) || fault.IsDiskFull(err) {
			return false, err
		} else if err == nil {
			trials[s.Key] = trial
		}
	}
	if len(trials) == 0 {
		return false, nil
	}
	return true, p.Run.Write(diagnose.PaddingName, trials)
}

func timeOnePadding(ctx context.Context, p *project.Project, s diagnose.Suspect) (trial diagnose.PaddingTrial, err error) {
	// The copy of a dependency is for these builds alone.
	suite := *p.Suite
	suite.Tool = p.Suite.Tool.Fork()
	for path := range s.Padded {
		if m := p.Source.ModuleOf(path); m != nil {
			if err := suite.Tool.MakePrivate(m); err != nil {
				return trial, err
			}
		}
	}
	e := experiment.Experiment{
		Old: experiment.Side{Suite: &suite}, New: experiment.Side{Suite: &suite, Variant: gotool.Variant{Files: s.Padded}},
		Workloads: []*run.Workload{&p.Run.Workloads[s.Workload]}, Plan: paddingPlan, Usage: true, Progress: p.Progress, Label: "with padding",
	}
	e.Deadline, _ = ctx.Deadline()
	comparisons, err := e.Run(ctx)
	if err != nil || len(comparisons) == 0 {
		return trial, cmp.Or(err, context.DeadlineExceeded)
	}
	trial.Speed = comparisons[0]
	old := map[string]float64{}
	for _, c := range comparisons {
		old[c.Metric] = c.Old
	}
	trial.Cores = old[result.CPU] * old[result.Rate]
	if old[result.Time] > 0 && trial.Cores == 0 {
		trial.Cores = old[result.CPU] / old[result.Time]
	}
	return trial, nil
}
