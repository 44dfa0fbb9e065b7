package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/rules/system"
)

const (
	// dominant is the part of a route's time, or a program's, from which a statement is judged.
	dominant = 0.3
	// A statement with less time than this in all, and fewer calls, may have met a cold cache or one stall.
	leastQueryTime = 100 * time.Millisecond
	fewestQueries  = 20
)

// slowQueries makes a finding of each statement that dominates and is slow. It returns the costs that those do not own.
func (d *diagnoser) slowQueries(s *sent, costs []evidence.Cost) []evidence.Cost {
	reported := map[string]bool{}
	for _, statement := range s.statements { // most time first
		counts := statement.Total()
		if statement.Kind != hook.SQL || statement.Text == hook.OtherStatements || reported[statement.Text] {
			continue
		}
		if counts.Time < leastQueryTime && counts.Calls < fewestQueries {
			continue
		}
		if s.shareOfRoute(statement.Route, counts.Time) < dominant {
			continue
		}
		if !s.standsOut(statement) {
			continue
		}
		why := system.WhySlow(statement, s.roundTrip(statement))
		paths := slices.DeleteFunc(slices.Clone(s.paths), func(p *queryPath) bool { return p.Text != statement.Text || len(p.own) == 0 })
		if why == nil || len(paths) == 0 {
			continue
		}
		reported[statement.Text] = true
		heaviest := slices.MaxFunc(paths, func(a, b *queryPath) int { return cmp.Compare(a.counts.Time, b.counts.Time) })
		q := &queryFinding{at: heaviest.line, paths: paths}
		costs = d.take(s, q, costs)
		f := d.addQueryFinding(s, q, system.SlowQuery)
		f.Message, f.Advice = why.Message, why.Advice
		f.Facts = []string{
			fmt.Sprintf("This is %s: %s", s.timeOf(statement.Route, counts.Time), spelled(statement)),
			fmt.Sprintf("Nine calls in ten take about %s or more. Rows per call: %s.", unit.Seconds(statement.Quick.Seconds()), unit.Count(counts.PerCall(counts.Rows))),
		}
		if why.Fact != "" {
			f.Facts = append(f.Facts, why.Fact)
		}
	}
	return costs
}

// isComparable reports whether other is another statement that was timed on the same driver.
func isComparable(other, of *hook.Statement) bool {
	return other.Kind == hook.SQL && other.Driver == of.Driver && other.Text != of.Text && other.Quick > 0
}

// standsOut reports whether a statement is far slower than the program's quicker ones. A database that is overloaded,
// or whose connections are all new, slows every statement, and no index would help.
func (s *sent) standsOut(of *hook.Statement) bool {
	const fewestOthers, leastTimes = 4, 4
	var others []time.Duration
	for _, other := range s.statements {
		if isComparable(other, of) && !controlsTransaction(other.Text) {
			others = append(others, other.Quick)
		}
	}
	slices.Sort(others)
	return len(others) < fewestOthers || of.Quick >= leastTimes*others[len(others)/3]
}

// roundTrip returns the time of the quickest other statement that went to a statement's driver, or 0.
func (s *sent) roundTrip(of *hook.Statement) (quickest time.Duration) {
	for _, other := range s.statements {
		// Two slow statements must not excuse each other.
		if isComparable(other, of) && !system.Searches(other) && (quickest == 0 || other.Quick < quickest) {
			quickest = other.Quick
		}
	}
	return quickest
}
