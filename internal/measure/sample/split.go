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
	// mostDataBytes bounds the data of a benchmark, unless one call has more.
	mostDataBytes = 8 << 20
)

// Split divides the calls whose trials went well between the benchmark and those that are kept back.
// Both get cheap and costly calls alike, and no call that is kept back equals one that is published.
// If there are only one or two costly calls, the benchmark gets them.
func Split(calls *Calls, trials []replay.Trial) (published, kept *Calls) {
	var good []int
	var total time.Duration
	for i, trial := range trials {
		if trial.Failure == "" {
			good, total = append(good, i), total+trial.Time
		}
	}
	slices.SortStableFunc(good, func(a, b int) int { return cmp.Compare(trials[b].Time, trials[a].Time) })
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
	return fit(calls, trials, shown, mostDataBytes), calls.Only(hidden)
}

// Starter returns the data for a benchmark none of whose calls can be replayed yet.
func Starter(calls *Calls, trials []replay.Trial) *Calls {
	all := make([]int, calls.Len())
	for i := range all {
		all[i] = i
	}
	return fit(calls, trials, all, mostDataBytes)
}

// fit returns some of the calls, as data of at most so many bytes.
//
// Dropping calls at random would often drop the few that take most of the time. So calls of like cost are
// grouped, and one of each group is made in the place of every other. The mix of costs stays as it was.
func fit(calls *Calls, trials []replay.Trial, indexes []int, mostBytes int) *Calls {
	var groups [][]int // the cheapest first
	for _, i := range slices.SortedStableFunc(slices.Values(indexes), func(a, b int) int { return cmp.Compare(trials[a].Time, trials[b].Time) }) {
		groups = append(groups, []int{i})
	}
	fitted := *calls
	fitted.list = slices.Clone(calls.list)
	for {
		for _, group := range groups {
			for _, i := range group {
				fitted.list[i] = calls.list[group[len(group)/2]]
			}
		}
		chosen := fitted.Only(indexes)
		size := len(chosen.JSON())
		if size <= mostBytes || len(groups) <= 1 {
			return chosen
		}
		for room := max(1, int(float64(len(groups))*float64(mostBytes)/float64(size))); len(groups) > room; {
			groups = joinCheapest(groups, trials)
		}
	}
}

// joinCheapest joins the two neighbouring groups for which one call would then stand for the least time.
func joinCheapest(groups [][]int, trials []replay.Trial) [][]int {
	joinedTime := func(at int) time.Duration {
		dearer := groups[at+1]
		return time.Duration(len(groups[at])+len(dearer)) * max(1, trials[dearer[len(dearer)-1]].Time)
	}
	best := 0
	for at := range len(groups) - 1 {
		if joinedTime(at) < joinedTime(best) {
			best = at
		}
	}
	return slices.Replace(groups, best, best+2, slices.Concat(groups[best], groups[best+1]))
}
