package gate

import (
	"regexp"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// gravity is what a gap means for a gate.
type gravity int

const (
	// broken is a capture that failed. A gap that is not listed below counts as this.
	broken gravity = iota
	// habit is how a workload always is, perhaps. It fails until a baseline accepts it.
	habit
	// brief is a habit too: no profile of waits, or no trace, from a short command or a service that has them off.
	brief
	// unconfirmed leaves the costs whole, and only their causes in doubt.
	unconfirmed
	// remark hides no finding.
	remark
)

// gravities goes by a gap's words, so that it also holds for the runs that an earlier release stored. The first match counts.
var gravities = []struct {
	phrase string
	is     gravity
}{
	{"under no line of yours", remark},
	{"passed with no CPU in use", remark},
	{"gives its profiles to anyone", remark},
	{"are slowed by --exact-allocs", remark},
	{"whet cannot act as the program exits", remark},
	{"are not in the figures, because", remark},
	{"for which whet has no rules", remark},
	{"so it cannot say which lines allocate", remark},
	{"so the compiler cannot use it for PGO", remark},
	{"counted from the start of each process", remark},
	{"came as the sum of all snapshots", remark},
	{"silences nothing: ", remark},
	{"is run by no workload that was named", remark},

	{"so causes may be missed", unconfirmed},
	{"causes come from the stacks alone", unconfirmed},
	{"does not match the running build", unconfirmed},
	{"is not in the module cache", unconfirmed},

	{"has too few samples to rank lines by", habit},
	{"measures an empty loop", habit},
	{"does not repeat its work", habit},
	{"so its figures are not to be trusted", remark}, // the other flaws leave the work in the profile, and a busy machine can feign one
	{"is not in its profile", habit},
	{"may have stopped short of its usual work", habit},
	{"may stop short of their usual work", habit},
	{"so only its first run counts", habit},
	{"has profiles only from ", habit},
	{"mixes several builds", habit},
	{"had no samples in the store for this selection", habit},
	{"had the lightest stacks lumped together", habit},

	{"the program ended before its window", brief},
	{"that profiling is switched off", brief},
}

// varying is the parts of a gap's subject that differ between runs: a share, and a line's number.
var varying = regexp.MustCompile(`^[\d.]+% of | \(\S+:\d+\)$`)

// weigh also returns the words by which a baseline knows a gap.
func weigh(g result.Gap) (is gravity, name string) {
	for _, known := range gravities {
		if !strings.Contains(g.Why, known.phrase) {
			continue
		}
		why := known.phrase
		if kinds, ok := strings.CutPrefix(g.What, "the evidence of kind "); ok && (strings.Contains(kinds, run.CPU) || strings.Contains(kinds, run.Alloc)) {
			break
		} else if known.is == brief {
			return brief, "waits and a trace: " + why // which of them fit differs from run to run
		}
		if strings.HasSuffix(why, "usual work") {
			why = g.Why // another exit status is another matter
		}
		return known.is, varying.ReplaceAllString(g.What, "") + ": " + why
	}
	return broken, ""
}

// Hides reports whether a gap is a capture that failed.
func Hides(g result.Gap) bool {
	is, _ := weigh(g)
	return is == broken
}
