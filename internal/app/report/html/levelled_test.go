package html

import (
	"testing"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

func TestPulledSidesAreDrawnByShare(t *testing.T) {
	side := func(a, b int64) Side {
		set := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "cpu", Unit: "nanoseconds"}}})
		set.Add([]stack.Frame{{Function: "shop.A"}}, nil, a)
		set.Add([]stack.Frame{{Function: "shop.B"}}, nil, b)
		r := &run.Run{Path: t.TempDir(), Manifest: run.Manifest{Origin: &result.Origin{}}}
		file, err := r.Store("cpu", prof.Bytes(set.Set()))
		fixture.Must(t, err)
		r.Workloads = []run.Workload{{Kind: run.Saved, Profiles: []run.Profile{{Kind: run.CPU, File: file}}}}
		return SideOf(r)
	}
	var page Report
	page.AddChange(side(9000, 1000), side(50, 50))
	if rows := page.data.Profiles[0].Rows; len(rows) != 2 || rows[0] != [5]float64{0, 50, 50, 90, 90} || rows[1] != [5]float64{1, 50, 50, 10, 10} {
		t.Errorf("the rows are %v", rows)
	}
}
