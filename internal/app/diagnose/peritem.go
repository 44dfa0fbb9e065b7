package diagnose

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules/system"
)

const (
	// A request may send a statement a few times by design.
	fewestPerRequest = 5
	// Outside a request, a statement must be sent this often, and take this share.
	fewestPerRun     = 20
	leastShareOfRun  = 0.05
	mostStatementsIn = 4 // one finding's facts
)

// repeater is what makes the user's code send a statement again and again: a loop, a recursion, or else a library that calls it.
type repeater struct {
	at        stack.Frame // the call that is repeated
	loop      ast.Stmt
	recursive bool
}

// repeated is the calls that one repeater makes of one statement in one route.
type repeated struct {
	repeater
	*hook.Statement
	paths  []*queryPath
	counts hook.Counts
}

// times is how often the statement is sent: for each request that sends it, or else in all.
func (r *repeated) times() float64 { return float64(r.counts.Calls) / requestsOf(r.paths...) }

// perItemCalls makes a finding of each loop that sends a statement for each item. It returns the costs that those do not own.
func (d *diagnoser) perItemCalls(s *sent, costs []evidence.Cost) []evidence.Cost {
	var loops [][]*repeated
	for _, r := range d.repeatedCalls(s) {
		if !d.isPerItem(s, r) {
			continue
		}
		i := slices.IndexFunc(loops, func(others []*repeated) bool { return others[0].isSameAs(r.repeater) })
		if i < 0 {
			i, loops = len(loops), append(loops, nil)
		}
		loops[i] = append(loops[i], r)
	}
	for _, calls := range loops {
		slices.SortStableFunc(calls, func(a, b *repeated) int { return cmp.Compare(b.counts.Time, a.counts.Time) })
		q := &queryFinding{at: calls[0].at}
		for _, r := range calls {
			q.paths = append(q.paths, r.paths...)
		}
		rest := d.take(s, q, costs)
		if calls[0].Route == "" && max(q.timeShare(s), total(q.owned)) < leastShareOfRun {
			continue
		}
		costs = rest
		d.describePerItem(d.addQueryFinding(s, q, system.IoPerItem), s, calls)
	}
	return costs
}

func (r repeater) isSameAs(other repeater) bool {
	if r.recursive || other.recursive {
		return r.recursive == other.recursive && r.at.Function == other.at.Function
	}
	if r.loop != nil {
		return r.loop == other.loop
	}
	return r.at == other.at
}

// repeatedCalls groups the paths of each statement by what repeats them.
func (d *diagnoser) repeatedCalls(s *sent) (all []*repeated) {
	byStatement := map[*hook.Statement][]*repeated{}
	// The deepest come first, so that the first call of a recursion finds the group of the later ones.
	paths := slices.Clone(s.paths)
	slices.SortStableFunc(paths, func(a, b *queryPath) int { return cmp.Compare(len(b.own), len(a.own)) })
	for _, p := range paths {
		if len(p.own) == 0 || p.Text == hook.OtherStatements || p.Kind == hook.Connect {
			continue
		}
		by, groups := d.repeaterOf(p), byStatement[p.Statement]
		i := slices.IndexFunc(groups, func(r *repeated) bool {
			return r.isSameAs(by) || r.recursive && r.paths[0].line == p.line && p.depthIn(r.at.Function) > 0
		})
		if i < 0 {
			i, groups = len(groups), append(groups, &repeated{repeater: by, Statement: p.Statement})
			all, byStatement[p.Statement] = append(all, groups[i]), groups
		}
		groups[i].paths = append(groups[i].paths, p)
		groups[i].counts.Add(p.counts)
	}
	return all
}

// repeaterOf returns the innermost loop or recursion on a path.
func (d *diagnoser) repeaterOf(p *queryPath) repeater {
	for _, f := range p.own[:p.callers] {
		if p.depthIn(f.Function) > 1 {
			return p.recursionOf(f.Function)
		}
		if file := d.sourceOf(f); file != nil && !d.isGenerated(f) {
			if loop := system.RepeatingLoop(file, f.Line); loop != nil {
				return repeater{at: f, loop: loop}
			}
		}
	}
	return repeater{at: p.line}
}

// depthIn returns how many calls of a function are on the path.
func (p *queryPath) depthIn(function string) (depth int) {
	for _, f := range p.own[:p.callers] {
		if f.Function == function {
			depth++
		}
	}
	return depth
}

// recursionOf returns the call by which a function on the path comes to call itself.
func (p *queryPath) recursionOf(function string) repeater {
	calls := slices.DeleteFunc(slices.Clone(p.own), func(f stack.Frame) bool { return f.Function != function })
	return repeater{at: calls[1], recursive: true}
}

func (d *diagnoser) isPerItem(s *sent, r *repeated) bool {
	if system.IsBatched(r.Statement, r.counts) || r.loop != nil && system.IsOverFixedList(r.loop) {
		return false
	}
	// Calls from different lines are a design, even if they are in one loop. Only a recursion adds up its paths.
	times := 0.0
	for _, p := range r.paths {
		times = max(times, float64(p.counts.Calls)/requestsOf(p))
	}
	depth := func(p *queryPath) int { return p.depthIn(r.at.Function) }
	if r.recursive && slices.ContainsFunc(r.paths, func(p *queryPath) bool { return depth(p) != depth(r.paths[0]) }) {
		times = r.times()
	}
	if r.Route != "" {
		return times >= fewestPerRequest
	}
	if times < fewestPerRun || r.loop != nil && (system.OnlyCounts(r.loop) || system.IsPaced(r.loop)) {
		return false
	}
	// A program that has not ended by itself may be serving: it then takes one piece of work in each turn, as it should.
	w := &d.run.Workloads[s.workload]
	isJob := w.Kind == run.Command && w.Usage != nil && w.Usage.Ended == run.ByItself
	return isJob || r.loop != nil && !system.IsOpenEnded(r.loop)
}

// describePerItem words a finding about the calls of one repeater, of which the first takes most time.
func (d *diagnoser) describePerItem(f *result.Finding, s *sent, calls []*repeated) {
	first := calls[0]
	// BEGIN and COMMIT may take most of the time, but the statement between them is what to change.
	if i := slices.IndexFunc(calls, func(r *repeated) bool { return !controlsTransaction(r.Text) }); i >= 0 {
		first = calls[i]
	}
	count, requests := 0.0, 0.0
	for _, r := range calls {
		if r.Route == first.Route && r.IsQuery() == first.IsQuery() && (r == first || !controlsTransaction(r.Text)) {
			count, requests = count+float64(r.counts.Calls), max(requests, requestsOf(r.paths...))
		}
	}
	times := count / requests
	amount := unit.Count(times) + " queries"
	if !first.IsQuery() {
		amount = unit.Count(times) + " calls to another service"
	}
	if first.Route != "" {
		amount += " per request"
		if slices.ContainsFunc(calls, func(r *repeated) bool { return r.Route != first.Route }) {
			amount += " of " + first.Route
		}
	}
	items := "all the items"
	switch name := stack.Short(d.name(first.at)); {
	case first.recursive:
		f.Message, items = fmt.Sprintf("%s calls itself, and makes %s", name, amount), "a whole level at a time"
	case first.loop == nil:
		f.Message = fmt.Sprintf("%s is called for each item, and makes %s", name, amount)
	case system.Collection(first.loop) != "":
		f.Message, items = fmt.Sprintf("the loop over %s makes %s", system.Collection(first.loop), amount), "all of "+system.Collection(first.loop)
	default:
		f.Message = "a loop makes " + amount
	}
	f.Advice = system.BatchAdvice(first.Statement, items)
	if first.recursive && first.IsQuery() {
		f.Advice += "; or get all levels at once, as with WITH RECURSIVE"
	}
	if file := d.sourceOf(first.at); file != nil && first.loop != nil {
		text, _ := file.LineText(file.Line(first.loop.Pos()))
		f.Loop = &result.Loop{Line: file.Line(first.loop.Pos()), Source: redact.Text(strings.TrimSpace(strings.TrimSuffix(text, "{"))), Depth: 1, Share: 1}
		if around := loopsAt(file, f.Loop.Line); len(around) > 0 {
			f.Loop.Depth = len(around)
		}
		f.Facts = append(f.Facts, fmt.Sprintf("The loop is on line %d: %s", f.Loop.Line, f.Loop.Source))
	}
	for _, r := range calls[:min(len(calls), mostStatementsIn)] {
		often := unit.Count(r.times()) + " times"
		if r.Route != "" {
			often += " per request"
		}
		f.Facts = append(f.Facts, fmt.Sprintf("%s sends this %s, in %s: %s", d.placeOf(r.paths[0].line), often, s.timeOf(r.Route, r.counts.Time), spelled(r.Statement)))
	}
}
