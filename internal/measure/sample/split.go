package sample

import (
	"cmp"
	"slices"
	"time"

	"whet.example/whet/internal/measure/sample/replay"
)

const (
	// oneInKept of the calls is kept back.
	oneInKept = 4
	// longestOperation bounds the time of all the calls together, unless that would leave fewer than leastCalls.
	longestOperation = 200 * time.Millisecond
	leastCalls       = 8
)

// Split divides the calls whose trials went well between the benchmark and those that are kept back.
// Both get cheap and costly calls alike, and no call that is kept back equals one that is published.
func Split(calls *Calls, trials []replay.Trial) (published, kept *Calls) {
	var good []int
	var total time.Duration
	for i, trial := range trials {
		if trial.Failure == "" {
			good, total = append(good, i), total+trial.Time
		}
	}
	slices.SortStableFunc(good, func(a, b int) int { return cmp.Compare(trials[a].Time, trials[b].Time) })
	step := max(1, min(int(total/longestOperation), len(good)/leastCalls))

	var groups [][]int // of equal calls
	groupOf, count := map[string]int{}, 0
	for at := step / 2; at < len(good); at += step {
		data := calls.list[good[at]].String()
		if _, ok := groupOf[data]; !ok {
			groupOf[data], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[data]], count = append(groups[groupOf[data]], good[at]), count+1
	}
	var shown, hidden []int
	rare := 0
	for _, group := range groups {
		// Without a call that is often made, the benchmark would not be like the run.
		isRare := len(group) == 1 || len(group) <= count/20
		if isRare {
			rare++
		}
		if isRare && rare%oneInKept == oneInKept-1 {
			hidden = append(hidden, group...)
		} else {
			shown = append(shown, group...)
		}
	}
	return calls.Only(shown), calls.Only(hidden)
}
