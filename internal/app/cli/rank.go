package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/run"
)

// rankFlags name the run whose costs order the fixes.
type rankFlags struct {
	rankBy  string
	ranking *run.Run
}

func (f *rankFlags) registerRank(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.rankBy, "rank-by", "", "order the fixes by their cost in this `run`, such as a pulled one, and say which of its findings the workload does not reach")
}

// findRanking looks up the run of --rank-by, before any slow work. There, "latest" is the latest that whet did not build.
func (a *app) findRanking(f *fixFlags) error {
	if f.rankBy == "" {
		return nil
	}
	store, err := a.store()
	if err != nil {
		return err
	}
	if f.rankBy == "latest" {
		if f.ranking = store.Latest((*run.Run).Foreign); f.ranking == nil {
			return fault.New("there is no run from production to rank by").Try("store one with `whet pull`, `whet attach` or `whet analyze --save`")
		}
		return nil
	}
	if f.ranking, err = store.Find(f.rankBy); err != nil && exists(resolve(a.dir, f.rankBy)) {
		return fault.From(err).Try("--rank-by takes a run; `whet analyze --save PATH` makes one of files")
	} else if err != nil {
		return fault.About("for --rank-by,", err)
	}
	if f.ranking.Status == run.Running || len(f.ranking.Workloads) == 0 {
		return fault.New("run %s has captured nothing to rank by yet", f.ranking.ID).Try("wait for it, or name another")
	}
	return nil
}

// runToFix finds both runs. With no name it takes the latest local one, since the one to rank by is often newer.
func (a *app) runToFix(f *fixFlags, name string) (string, error) {
	if err := a.findRanking(f); err != nil || f.ranking == nil || (name != "" && name != "latest") {
		return name, err
	}
	store, _ := a.store() // findRanking has checked it
	r := store.Latest(func(r *run.Run) bool { return !r.Foreign() && r.ID != f.ranking.ID })
	if r == nil {
		return "", fault.New("there is no local run to prove fixes on").
			Try("use `whet bench PKG --fix --rank-by %s`, or the same with `whet run PKG`", f.ranking.ID)
	}
	return r.Path, nil
}

// ranker diagnoses the run of --rank-by against the source here. It is nil if there is none.
func (p *project) ranker(ctx context.Context, f *fixFlags) (_ *fix.Ranker, gaps []run.Gap) {
	if f.ranking == nil {
		return nil, nil
	}
	p.progress.Step("reading the profiles of run %s", f.ranking.ID)
	d := diagnose.Foreign(ctx, p.suite.Tool, f.ranking)
	for _, g := range d.Gaps {
		if slices.Contains([]string{"the source", "the source here"}, g.What) {
			g.What = "for run " + f.ranking.ID + ", " + g.What
			gaps = append(gaps, g)
		}
	}
	return &fix.Ranker{Run: f.ranking.ID, Findings: d.Findings}, gaps
}
