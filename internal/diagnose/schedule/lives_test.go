package schedule

import (
	"testing"

	"whet.example/whet/internal/formats/result"
)

func TestLivesKeepAStretchInFullAndTheLongStays(t *testing.T) {
	const count, worst, long = 100000, 60000, 5000
	l, now := newLives(2000), int64(0)
	var all []Stay
	for i := range count {
		s := Stay{Start: now, End: now + 100, Part: result.PartSched, number: i}
		if i == worst {
			s.End += 9e6
		} else if i%long == 1 {
			s.End, s.Part = s.End+1e6, result.PartSync
		}
		l.add(s, s.Part == result.PartSched)
		all, now = append(all, s), s.End
	}
	l.finish(&analyzer{clock: clock{now: now}})
	if len(l.Stays) > 2000 || l.Dropped != count-len(l.Stays) || l.From >= all[worst].Start || l.To <= all[worst].End {
		t.Errorf("it keeps %d and drops %d, with all from %d to %d", len(l.Stays), l.Dropped, l.From, l.To)
	}
	kept := l.Stays
	for _, s := range all {
		if wanted := s.End-s.Start >= l.Shortest || (s.End >= l.From && s.End <= l.To); wanted != (len(kept) > 0 && kept[0] == s) {
			t.Fatalf("%+v should be kept: %v", s, wanted)
		} else if wanted {
			kept = kept[1:]
		}
	}
}
