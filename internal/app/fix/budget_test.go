//go:build slow

package fix

import (
	"context"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

func TestNothingIsAcceptedOnceTheBudgetIsSpent(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, strings.Replace(module, "sink += Right(1) + Wrong(1) + Slower(1)", `Match("aab")`, 1))
	r := m.Profile(time.Second)
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	o := &Optimizer{Suite: m.Suite, Program: m.Program, Run: r, Progress: progress.Silent{}}
	out, err := o.Fix(ctx, diagnose.Run(m.Program, r))
	fixture.Must(t, err)
	if len(out.Fixes) != 1 || out.Fixes[0].Verdict != result.Withheld || !strings.Contains(out.Fixes[0].Reason, "budget") || len(out.Files) > 0 || len(out.Gaps) == 0 {
		t.Errorf("got %+v", out)
	}
}
