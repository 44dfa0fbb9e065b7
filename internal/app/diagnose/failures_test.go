package diagnose

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

func TestPanicOfAnAnalysisIsAGap(t *testing.T) {
	program := source.New(nil, gotool.NewGraph(nil), nil)
	for range 2 {
		if program.With(nil).Try("the rule r on p.F", func() { panic("odd code") }) == nil {
			t.Fatal("the panic was not returned")
		}
	}
	gaps := Run(program, &run.Run{}).Gaps
	if len(gaps) != 1 || gaps[0].What != "the rule r on p.F" || !strings.Contains(gaps[0].Why, "odd code") || !strings.Contains(gaps[0].Detail, "failures_test.go") {
		t.Errorf("gaps: %+v", gaps)
	}
}
