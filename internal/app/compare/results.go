package compare

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/stats"
)

// advisedCount is the -count to suggest for saved output.
const advisedCount = 10

var procsSuffix = regexp.MustCompile(`-\d+$`)

// match pairs the sides' benchmarks: by package and name, and then, where only one fits, leaving aside a
// package that one file does not state, or GOMAXPROCS.
func match(before, after []*benchlog.Series) (pairs [][2]*benchlog.Series, alone [2][]string) {
	bare := func(s *benchlog.Series) string { return procsSuffix.ReplaceAllString(s.Name, "") }
	partner, taken := map[*benchlog.Series]*benchlog.Series{}, map[*benchlog.Series]bool{}
	// A name can end in a number of its own, so the suffix counts as GOMAXPROCS only if the whole side has the same one.
	uniform := func(all []*benchlog.Series) bool {
		return !slices.ContainsFunc(all, func(s *benchlog.Series) bool {
			return procsSuffix.FindString(s.Name) != procsSuffix.FindString(all[0].Name)
		})
	}
	loose := func(all []*benchlog.Series) func(*benchlog.Series) string {
		if uniform(all) {
			return bare
		}
		return func(s *benchlog.Series) string { return s.Name }
	}
	full := func(s *benchlog.Series) string { return s.Package + " " + s.Name }
	name := func(s *benchlog.Series) string { return s.Name }
	for _, key := range [][2]func(*benchlog.Series) string{{full, full}, {name, name}, {loose(before), loose(after)}} {
		free := map[string][]*benchlog.Series{}
		for _, s := range after {
			free[key[1](s)] = append(free[key[1](s)], s)
		}
		for _, s := range before {
			fits := slices.DeleteFunc(slices.Clone(free[key[0](s)]), func(other *benchlog.Series) bool {
				return taken[other] || (s.Package != other.Package && s.Package != "" && other.Package != "")
			})
			if partner[s] == nil && len(fits) == 1 {
				partner[s], taken[fits[0]] = fits[0], true
			}
		}
	}
	for _, s := range before {
		if partner[s] != nil {
			pairs = append(pairs, [2]*benchlog.Series{s, partner[s]})
		} else {
			alone[0] = append(alone[0], s.Name)
		}
	}
	for _, s := range after {
		if !taken[s] {
			alone[1] = append(alone[1], s.Name)
		}
	}
	return pairs, alone
}

// compareResults adds the comparisons of saved benchmark results, and what limits them.
func compareResults(contrast *result.Contrast, sides [2]*Saved, minEffect float64) {
	pairs, alone := match(benchlog.Group(sides[0].results), benchlog.Group(sides[1].results))
	level := experiment.Alpha / float64(max(1, len(pairs)))
	units := benchlog.ParseUnits(sides[1].text, sides[0].text)
	noteMissing(contrast, sides, alone)
	var scarce []string
	claims, procsDiffer := false, false
	for _, pair := range pairs {
		before, after := pair[0], pair[1]
		known, unbounded := len(contrast.Comparisons), false
		for _, metric := range ordered(before.Values) {
			c := result.Comparison{Name: after.Name, Package: max(before.Package, after.Package), Metric: metric, Layouts: 1}
			c = experiment.Declared(c, units[metric])
			c.OldSamples, c.NewSamples = before.Values[metric], after.Values[metric]
			if len(c.NewSamples) == 0 || slices.Min(c.OldSamples) < 0 || slices.Min(c.NewSamples) < 0 {
				continue
			}
			c.Old, c.New, c.Rounds = stats.Median(c.OldSamples), stats.Median(c.NewSamples), min(len(c.OldSamples), len(c.NewSamples))
			in := stats.Unpaired(c.OldSamples, c.NewSamples, level)
			if c.IsSize() && isConstant(c.OldSamples) && isConstant(c.NewSamples) {
				in.Low, in.High = in.Ratio, in.Ratio
			} else if d := max(drift(c.OldSamples), drift(c.NewSamples)); in.High < stats.Unbounded {
				in.Low, in.High = in.Low/d, min(in.High*d, stats.Unbounded)
			}
			c = experiment.Judged(c, in, minEffect)
			if !c.HasInterval() {
				c.Needed, unbounded = advisedCount, true
			}
			claims = claims || (changed(c) && !c.IsSize() && !c.Exact)
			contrast.Comparisons = append(contrast.Comparisons, c)
		}
		if len(contrast.Comparisons) == known {
			contrast.Unmeasured = append(contrast.Unmeasured, after.Name)
			contrast.Gaps = append(contrast.Gaps, result.Gap{What: after.Name, Why: "has no unit that both sides share", Remedy: "have it report the same metrics on both sides"})
		}
		procsDiffer = procsDiffer || (before.Name != after.Name && !sides[0].isRun && !sides[1].isRun)
		if unbounded {
			scarce = append(scarce, fmt.Sprintf("%s has %d and %d", after.Name, before.Count, after.Count))
		}
	}
	gap := func(g result.Gap) { contrast.Gaps = append(contrast.Gaps, g) }
	const rerun = "`whet compare OLD NEW` on git refs runs both sides in turn, as often as it takes"
	if len(scarce) > 0 {
		gap(result.Gap{
			What: unit.Plural(len(scarce), "benchmark"), Why: fmt.Sprintf("had too few samples for an interval, which here takes %d on each side", stats.FewestUnpaired),
			Detail: strings.Join(scarce[:min(len(scarce), 5)], "\n"), Remedy: fmt.Sprintf("run go test with -count=%d; %s", advisedCount, rerun),
		})
	}
	if machines := [2]string{sides[0].machines(), sides[1].machines()}; procsDiffer || (!mayBeSame(machines[0], machines[1]) && sides[0].isRun == sides[1].isRun) {
		g := result.Gap{What: "the two sides", Why: otherMachines, Remedy: "measure both on one machine"}
		g.Detail = machines[0] + "\n" + machines[1]
		if procsDiffer {
			g.Detail = strings.TrimSpace(g.Detail + "\nGOMAXPROCS differs")
		}
		gap(g)
	} else if claims {
		gap(result.Gap{What: "the saved times", Why: "were not taken in turn, so a machine that drifted looks like a change in the code", Remedy: rerun})
	}
}

// mayBeSame reports whether two descriptions fit one machine. One may say less, since its file lacks some lines.
func mayBeSame(a, b string) bool {
	within := func(part, whole string) bool { return part == "" || strings.Contains(" "+whole+" ", " "+part+" ") }
	return within(a, b) || within(b, a)
}

// drift is the factor by which the halves of a series stray from their middle. The machine may have moved as much
// between the two series, which a test of independent samples cannot know.
func drift(samples []float64) float64 {
	half := len(samples) / 2
	if half == 0 {
		return 1
	}
	first, second := stats.Median(samples[:half]), stats.Median(samples[half:])
	return math.Sqrt(stats.Ratio(min(first, second), max(first, second)))
}

func isConstant(samples []float64) bool {
	return len(samples) > 1 && slices.Min(samples) == slices.Max(samples)
}

// ordered lists the units with the usual ones first.
func ordered(values map[string][]float64) []string {
	usual := []string{result.Allocs, result.Bytes, result.CPU, result.Time}
	units := slices.Sorted(maps.Keys(values))
	slices.SortStableFunc(units, func(a, b string) int { return slices.Index(usual, b) - slices.Index(usual, a) })
	return units
}
