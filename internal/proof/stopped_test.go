package proof

import (
	"context"
	"slices"
	"testing"

	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/traffic/replies"
)

func TestOnlyRequestsAfterTheOldServiceStopsAreLeftOut(t *testing.T) {
	// Each letter is a request that was answered (a) or timed out (t).
	observer := func(letters string) Observer {
		return func() (aspects []workload.Aspect, _ error) {
			for _, letter := range letters {
				reply := &replies.Reply{}
				if letter == 't' {
					reply.Err = context.DeadlineExceeded
				}
				aspects = append(aspects, workload.Aspect{Exchange: replies.Exchange{Reply: reply}})
			}
			return append(aspects, workload.Aspect{Name: "files"}), nil
		}
	}
	for letters, want := range map[string]int{"aatttt": 2, "atttta": 6, "aaaaat": 6, "tttttt": 6} {
		old, changed := untilOldStops(observer(letters), observer("aaaaaa"))
		for _, observe := range []Observer{old, changed} {
			aspects, _ := observe()
			if files := slices.IndexFunc(aspects, func(a workload.Aspect) bool { return a.Name == "files" }); files != want {
				t.Errorf("%s: %d requests are compared, want %d", letters, files, want)
			}
		}
	}
}
