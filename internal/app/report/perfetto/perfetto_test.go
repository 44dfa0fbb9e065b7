package perfetto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"whet.example/whet/internal/diagnose/schedule"
)

func TestSlicesHaveExactTimesAndNeverCrossOnATrack(t *testing.T) {
	a := &schedule.Analysis{Timeline: &schedule.Timeline{
		Cores: [][]schedule.Turn{nil, {{Start: 1001, End: 3050, Count: 1, Goroutine: 7}}},
		Marks: []schedule.Mark{
			{Track: schedule.Tasks, Name: "third", Start: 5000, End: 6000},
			{Track: schedule.Tasks, Name: `"first"`, Start: 0, End: 5000},
			{Track: schedule.Tasks, Name: "second", Start: 4999, End: 9000},
			{Track: schedule.Pauses, Name: "pause", Start: 4000, End: 4007},
		},
	}}
	var out bytes.Buffer
	if err := Write(&out, a); err != nil {
		t.Fatal(err)
	}
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	processes, threads := map[int]any{}, map[int]any{}
	var got []string
	for _, e := range file.TraceEvents {
		switch e.Name {
		case "process_name":
			processes[e.Process] = e.Args["name"]
		case "thread_name":
			threads[e.Thread] = e.Args["name"]
		default:
			got = append(got, fmt.Sprintf("%s, %s: %s at %s for %s", processes[e.Process], threads[e.Thread], e.Name, e.Time, e.Duration))
		}
	}
	want := []string{
		"cores, core 1: " + schedule.Unknown + " at 1.001 for 2.049",
		`tasks, lane 0: "first" at 0.000 for 5.000`,
		"collector, lane 0: pause at 4.000 for 0.007",
		"tasks, lane 1: second at 4.999 for 4.001",
		"tasks, lane 0: third at 5.000 for 1.000",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
