package blocked

import (
	"slices"
	"time"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// TimedOut returns where requests waited until they were given up, if most of a load failed. It returns nil otherwise.
// A request that waits with its context is gone when a snapshot is taken, but the block profile has its stack.
func TimedOut(program *source.Program, r *run.Run, w *run.Workload) *Snapshot {
	const long = int64(200 * time.Millisecond)
	if w.Load == nil || w.Load.Share(w.Load.Errors) < 0.2 {
		return nil
	}
	s := &Snapshot{Partial: true}
	profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.Block })
	input.EachProfile(r, profiles, func(_ run.Profile, set *stack.Set, err error) {
		if err != nil || set.Column("delay") < 0 || set.Column("contentions") < 0 {
			return
		}
		for sample := range set.All() {
			count, delay := sample.Values[set.Column("contentions")], sample.Values[set.Column("delay")]
			if count <= 0 || delay/count < long || dump.StateOf(sample.Frames) != "select" {
				continue
			}
			if g := New(program, dump.Group{Count: count, State: "select", Frames: slices.Clone(sample.Frames)}); g.Serves && g.Wait != Active {
				g.Progress, s.Groups, s.Total = Stayed, append(s.Groups, g), s.Total+count
			}
		}
	})
	if s.Total == 0 {
		return nil
	}
	return s
}
