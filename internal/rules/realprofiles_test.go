//go:build slow

package rules_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
)

// record keeps, for each line with a comment, the heaviest stack of each kind under each callee.
func (f *ruleFixture) record(costs []evidence.Cost) {
	const deepest = 6
	weights := map[string]float64{}
	for _, c := range costs {
		if f.wants[c.Site.Line] == "" || int(c.Kind) >= len(kinds) {
			continue
		}
		text := fmt.Sprintf("%03d %s", c.Site.Line, kinds[c.Kind])
		if c.Size > 0 {
			text += fmt.Sprint("=", c.Size)
		}
		for i, frame := range c.Beneath {
			if i < deepest || (i == len(c.Beneath)-2 && c.Kind == evidence.CPU) || strings.HasPrefix(frame.Function, "syscall.") || frame.Function == "compress/flate.NewWriter" {
				text += " " + strings.ReplaceAll(stack.Plain(frame.Function), " ", "")
			}
		}
		weights[text] += c.Share + c.Bytes/1e12
	}
	head := func(text string) []string {
		words := strings.Fields(text + " -")[:3]
		words[1], _, _ = strings.Cut(words[1], "=")
		return words
	}
	lines := slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(slices.Compare(head(a), head(b)), cmp.Compare(weights[b], weights[a]))
	})
	lines = slices.CompactFunc(lines, func(a, b string) bool { return slices.Equal(head(a), head(b)) })
	*f.section("stacks") = []byte(strings.Join(lines, "\n") + "\n")
}

// recordCounts keeps the counts of functions, closures and loops, and of the calls on lines with a comment.
func (f *ruleFixture) recordCounts() {
	*f.section("counts") = []byte(f.Count("in.go", func(p fixture.Part) bool {
		call, isCall := p.Node.(*ast.CallExpr)
		return !isCall || f.wants[p.Func.File.Line(call.Lparen)] != ""
	}))
	f.loadCounts()
}

// firesOnProfile profiles the fixture. The rule must stay silent on its mended functions.
func (f *ruleFixture) firesOnProfile(t *testing.T, window time.Duration) (r *run.Run, fired bool) {
	r = f.Profile(window)
	if *update {
		f.recordCounts()
	}
	costs, _ := evidence.Weigh(f.Program, r, 0)
	// Every function has a small part of this benchmark, and is to be judged as if it were hot.
	funcs := f.Funcs("in.go")
	for i := range costs {
		costs[i].Share *= float64(len(funcs))
	}
	costs = slices.DeleteFunc(diagnose.Lift(f.Program, costs), func(c evidence.Cost) bool { return c.Site.File != f.Path("in.go") })
	if *update {
		f.record(costs)
		*f.section("patch") = []byte(f.patch(t, f.check(t, f.recorded(t))))
		fixture.Must(t, os.WriteFile(f.path, txtar.Format(f.archive), 0o644))
	}
	mended := false
	for _, fn := range funcs {
		own := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return !fn.File.Covers(fn.Decl, c.Site.Line) })
		hits, _ := rules.Match(fn, own)
		hit := slices.ContainsFunc(hits, func(h *rules.Hit) bool { return h.Rule == f.rule })
		isMended := strings.HasPrefix(fn.Decl.Name.Name, "Mended")
		if fired, mended = fired || hit, mended || isMended; isMended && hit {
			t.Errorf("the rule fires on %s", fn.Decl.Name)
		}
	}
	if !mended {
		t.Error("the fixture has no mended function")
	}
	return r, fired
}

// Invented stacks can confirm a rule that never fires, so each fixture is also profiled for real.
// Its rewrites then go through the proof, with no tests to help.
func TestRealProfiles(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *ruleFixture) {
		r, fired := f.firesOnProfile(t, map[bool]time.Duration{true: 20 * time.Second, false: time.Second}[*update])
		if !fired {
			// On a busy machine, a second leaves each function only a few samples.
			if r, fired = f.firesOnProfile(t, 8*time.Second); !fired {
				t.Error("the rule does not fire")
			}
		}
		if !f.rule.Rewrites() {
			return
		}
		// Which line a rare CPU sample lands on is chance, so the rewrites are those of the recorded stacks.
		costs := f.recorded(t)
		prover := proof.Prover{Suite: f.Suite, Progress: progress.Silent{}}
		if !*update {
			prover.Inputs = 300 // all of them take minutes, so they are for when a fixture changes
		}
		prover.Workloads = append(prover.Workloads, &r.Workloads[0])
		plans := f.check(t, costs)
		idle := func(_, function string) bool {
			return f.rule.IdleBranches || slices.ContainsFunc(plans, func(p *rules.Plan) bool { return p.AddsCache(function) })
		}
		report, err := prover.Check(t.Context(), proof.Change{Old: f.Program, Files: f.apply(t, plans), HasIdleBranches: idle})
		fixture.Must(t, err)
		if failure, failed := result.FirstFailure(report.Checks); failed || len(report.Funcs) == 0 {
			t.Fatalf("%d functions were compared; %+v", len(report.Funcs), failure)
		}
		for _, fn := range report.Funcs {
			last := fn.Checks[len(fn.Checks)-1]
			// Only an idle branch calls this helper. A fix is judged by the functions that it rewrites.
			if fn.Name == "levelChecked.Enabled" || idle(fn.File, fn.Name) && last.Status == result.Partial {
				continue
			}
			if last.Name != result.CheckOldNew || last.Status != result.Passed {
				t.Errorf("%s: %+v", fn.Name, last)
			}
		}
	})
}
