package rules_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/rules"
)

// BenchmarkGains measures the figure in each rule's manual, in shuffled pairs. Use -benchtime 12x -v.
func BenchmarkGains(b *testing.B) {
	for _, rule := range rules.All() {
		archive, err := txtar.ParseFile("testdata/" + rule.Name + ".txtar")
		if err != nil {
			continue
		}
		archive.Comment = nil
		b.Run(rule.Name, func(b *testing.B) {
			m := fixture.New(b, strings.Replace(string(txtar.Format(archive)), "\n-- gain --\n", "\n-- gain_test.go --\n", 1))
			sides := m.Workloads()
			if len(sides) != 2 {
				b.Fatal("the fixture needs BenchmarkBefore and BenchmarkAfter")
			}
			times, bytes := map[string][]float64{}, map[string]float64{}
			for b.Loop() {
				for _, i := range rand.Perm(2) {
					w := sides[i]
					sample, err := m.Suite.Run(b.Context(), w, workload.Job{Ops: workload.OpsFor(w, 40*time.Millisecond)})
					fixture.Must(b, err)
					times[w.Name], bytes[w.Name] = append(times[w.Name], sample.Metrics[result.Time]), sample.Metrics[result.Bytes]
				}
			}
			in := stats.Paired(times["BenchmarkAfter"], times["BenchmarkBefore"], 0.05)
			b.Logf("%.1f times faster [%.1f, %.1f]; %.0f -> %.0f B", in.Ratio, in.Low, in.High, bytes["BenchmarkBefore"], bytes["BenchmarkAfter"])
		})
	}
}
