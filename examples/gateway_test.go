//go:build slow && unix

package examples_test

import (
	"fmt"
	"testing"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

var gatewayFaults = []string{"eager-log-argument", "missing-prealloc", "buffer-not-pooled"}

func checkGateway(t *testing.T) {
	c := copyOf(t, "gateway")
	c.judgeByAllocations()
	c.names(gatewayFaults...)
	c.fixes("eager-log-argument", "missing-prealloc")
	c.allocates(map[string]uint64{"BenchmarkGateway": 15})

	c = copyOf(t, "gateway")
	c.apply("by-hand")
	c.allocates(map[string]uint64{"BenchmarkGateway": 14})
	if d := c.names("hot-spot"); len(d.lacks(gatewayFaults)) < len(gatewayFaults) {
		t.Errorf("the three costs are not gone from the profile: %s", d.raw)
	}
}

func measureGateway(b *testing.B) []figure {
	const path = "/orders/17?key=demo-{{random 1 10000}}"
	c, patched := copyOf(b, "gateway"), copyOf(b, "gateway")
	before := c.underLoad(path)
	tuning := c.whet("tune", "--repeat", "--try", "gc")
	inAll := c.provesInPart("by-hand", "--repeat")
	byFix := c.whet("fix", "--repeat", "--write")
	fixed := c.underLoad(path)

	patched.apply("by-hand")
	after := patched.underLoad(path)
	if tuning.Winner == nil {
		b.Logf("tune confirms no setting: %s", tuning.raw)
	}

	named := func(d *document) string { return fmt.Sprint(len(gatewayFaults) - len(d.lacks(gatewayFaults))) }
	collecting := func(d *document) string {
		return fmt.Sprintf("%s, %s", unit.Percent(d.Program.GC.Share), unit.Bytes(float64(d.Program.PeakRSS)))
	}
	figures := []figure{
		{"of the three code costs, those in the profile", "0", named(before), named(fixed), named(after)},
		paired("CPU per request", "", byFix.compared(b, "", result.CPU), inAll.compared(b, "", result.CPU)),
		{"GC's share of CPU, and peak memory", "", collecting(before), collecting(fixed), collecting(after)},
	}
	for _, trial := range tuning.Trials {
		by := map[string]float64{}
		for _, f := range trial.Figures {
			by[f.Metric] = f.New
		}
		if share, ok := by[result.GCShare]; ok && (trial.Outcome == result.Chosen || trial.Setting == "GOGC=800") {
			figures = append(figures, figure{"the same, of the old code with " + trial.Setting + " (" + string(trial.Outcome) + " by `tune`)", "1%", "", "",
				fmt.Sprintf("%s, %s", unit.Percent(share), unit.Bytes(by[result.Peak]))})
		}
	}
	return figures
}
