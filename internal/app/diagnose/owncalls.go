package diagnose

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
)

// The developer of an application can change its calls of a dependency, and seldom the dependency.
// So this file gives the cost inside a dependency to those calls, unless a rule names a fault there.
// A benchmark is different, since the library is then what is being worked on.

// plainFaults are the rules whose finding in a dependency is worth reporting to its maintainers even
// with no patch. The other rules describe what much good library code does, such as calling C.
var plainFaults = []string{
	"regexp-compile-per-call", "replacer-per-call", "compressor-per-call", "quadratic-scan", "string-concat-loop",
	"repeated-parse", "pool-misuse", "connection-not-reused",
}

// chargeOwnCalls returns the costs with those of dependencies raised to the user's own calls. Work that
// has no such call is left out, and becomes one finding for each dependency.
func (d *diagnoser) chargeOwnCalls(costs []evidence.Cost) []evidence.Cost {
	// With no line of the user's in sight, the program itself is built from the module cache.
	if !slices.ContainsFunc(costs, func(c evidence.Cost) bool { return d.isOwn(c.Site) || d.isOwn(c.Caller) }) {
		return costs
	}
	movable, kept := partition(costs, func(c evidence.Cost) bool {
		return d.run.Workloads[c.Workload].Kind != "" && !d.isOwn(c.Site) && !strings.HasSuffix(c.Caller.File, "_test.go")
	})
	var uncalled []evidence.Cost
	for _, group := range groupBy(movable, d.declaration) {
		faults, rest := d.faultsIn(group)
		d.faults[d.declaration(group[0])] = faults
		kept = append(kept, costsOf(faults)...)
		for _, c := range rest {
			if call := d.ownCall(c); call >= 0 {
				raised := c.RaisedTo(call)
				wrappers := call - slices.IndexFunc(c.Above, d.isOwn)
				raised.Inner, raised.Beneath = c.Site, raised.Beneath[wrappers:]
				kept = append(kept, raised)
			} else if c.Kind != evidence.Wait { // a server's own goroutines wait whenever it has nothing to do
				uncalled = append(uncalled, c)
			}
		}
	}
	for _, group := range groupBy(uncalled, d.moduleOf) {
		d.addUncalled(group)
	}
	return kept
}

func isRaised(c evidence.Cost) bool { return c.Inner.Function != "" }

func (d *diagnoser) moduleOf(c evidence.Cost) string {
	p := d.program.Locate(c.Site).Package
	if p.Module != nil && p.Module.Path != "" {
		return p.Module.Path
	}
	return p.Path()
}

// faultsIn divides the costs of a dependency's function into those of a fault that whet can name, and the rest.
func (d *diagnoser) faultsIn(costs []evidence.Cost) (faults []*rules.Hit, rest []evidence.Cost) {
	if !significant(costs, minRuleShare) || slices.ContainsFunc(costs, isSlowOnPurpose) {
		return nil, costs
	}
	fn, _ := d.program.FuncAt(d.program.Locate(costs[0].Site), costs[0].Site.Line) // with no source, the rules go by the stacks
	hits, rest := rules.Match(fn, costs)
	for _, hit := range hits {
		if significant(hit.Costs, minRuleShare) && isFault(hit) {
			faults = append(faults, hit)
		} else {
			rest = append(rest, hit.Costs...)
		}
	}
	return faults, rest
}

func costsOf(hits []*rules.Hit) (costs []evidence.Cost) {
	for _, hit := range hits {
		costs = append(costs, hit.Costs...)
	}
	return costs
}

func isFault(hit *rules.Hit) bool {
	if slices.Contains(plainFaults, hit.Rule.Name) {
		return true
	}
	plan, _ := hit.Forecast()
	return plan != nil
}

// ownCall returns the place in a cost's Above of the user's call that asks for the work, or -1 if none does.
func (d *diagnoser) ownCall(c evidence.Cost) int {
	at := slices.IndexFunc(c.Above, d.isOwn)
	if at < 0 {
		return -1
	}
	called := c.Site
	if at > 0 {
		called = c.Above[at-1]
	}
	if passesRequestsOn(called.Function) {
		return -1
	}
	if at = d.pastWrappers(c.Above, at); d.isGenerated(c.Above[at]) {
		return -1
	}
	return at
}

// passesRequestsOn reports whether a function is one by which a middleware calls the next handler, or main a server.
// What runs beneath it is no choice of its caller's.
func passesRequestsOn(function string) bool {
	_, name := stack.Split(function)
	for _, suffix := range []string{".ServeHTTP", ".Serve", ".ListenAndServe", "Context).Next", "Ctx).Next"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// addUncalled makes one finding, on the costliest line, of all that a dependency does with no call of the user's.
func (d *diagnoser) addUncalled(costs []evidence.Cost) {
	if !significant(costs, minHotSpotShare) {
		return
	}
	module := d.moduleOf(costs[0])
	heaviest := ranked(ranked(costs, d.declaration)[0], func(c evidence.Cost) int { return c.Site.Line })[0][0].Site
	for i, c := range costs {
		costs[i].Site, costs[i].Inner = heaviest, c.Site
		costs[i].Beneath = slices.Concat([]stack.Frame{c.Site}, c.Beneath)
	}
	f := d.add(&rules.Hit{Rule: rules.HotSpot, Costs: costs}, module)
	f.Callers, f.Loop, f.ReachedFrom = nil, nil, nil
	if !f.OnPurpose {
		f.Facts = sampleFacts(costs)
		f.Uncalled, f.Message, f.Advice = true, "time goes to "+module+", in work that no line of yours calls for", ""
	}
}

// innerFacts names the functions of dependencies that bear most of some costs.
func (d *diagnoser) innerFacts(costs []evidence.Cost) []string {
	const most, leastPart = 3, 0.1
	raised, _ := partition(costs, func(c evidence.Cost) bool {
		return isRaised(c) && stack.Owner(c.Inner.Function) != stack.Owner(called(c))
	})
	if len(raised) == 0 || total(raised) < total(costs)/2 || isSlowOnPurpose(raised[0]) {
		return nil
	}
	inner := func(c evidence.Cost) string { return stack.Short(stack.Owner(c.Inner.Function)) }
	var parts []string
	for _, group := range ranked(raised, inner) {
		if part := total(group) / total(costs); part >= leastPart && len(parts) < most {
			parts = append(parts, inner(group[0])+" ("+unit.Percent(part)+")")
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{"Inside the dependency, most goes to " + unit.List(parts) + "."}
}
