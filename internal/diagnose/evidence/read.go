package evidence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// read judges the stacks of one kind of profile. Whatever captures a program names its own gaps.
func (s *scale) read(kind, valueType, countType string) entries {
	if len(s.profiles(kind)) == 0 && kind != run.Setup && s.workload.Kind == "" {
		s.gap("the "+kind+" profile", "was not captured", "run `whet bench` again, with time to finish")
	}
	return s.readSome(kind, s.profiles(kind), valueType, countType)
}

func (s *scale) readSome(kind string, profiles []run.Profile, valueType, countType string) (es entries) {
	// Stacks that differ only far above their site are one entry.
	type key struct {
		class                                      class
		anchored, timed, inTest, looping, dialling bool
		site, caller                               stack.Frame
		around                                     string
		size                                       int64
	}
	index := map[key]int{}
	input.EachProfile(s.run, profiles, func(p run.Profile, set *stack.Set, err error) {
		var value, count func(row []int64) float64
		if err == nil {
			value, count = column(set, valueType), column(set, countType)
			if value == nil {
				err = fmt.Errorf("%s has no %s", p.File, valueType)
			}
		}
		if err != nil {
			s.gap("the "+kind+" profile", "cannot be read: "+err.Error(), "capture it again")
			return
		}
		for i, verdict := range s.judged(set) {
			c := &verdict.cost
			c.Size = stack.Sample{Labels: set.Labels(i)}.Label("bytes").Number
			var around strings.Builder
			for _, f := range c.Beneath {
				around.WriteString(f.Function + "\n")
			}
			for _, f := range c.Above {
				around.WriteString(f.Function + ":" + strconv.Itoa(f.Line))
			}
			k := key{verdict.class, verdict.anchored, verdict.timed, verdict.inTest, verdict.looping, verdict.dialling, c.Site, c.Caller, around.String(), c.Size}
			at, ok := index[k]
			if !ok {
				c.Site, c.Caller, c.Beneath, c.Above = detached(c.Site), detached(c.Caller), slices.Clone(c.Beneath), slices.Clone(c.Above)
				for _, frames := range [][]stack.Frame{c.Beneath, c.Above} {
					for i, f := range frames {
						frames[i] = detached(f)
					}
				}
				k.site, k.caller, at, es = c.Site, c.Caller, len(es), append(es, entry{blame: verdict})
				index[k] = at
			}
			es[at].value += value(set.Row(i))
			if count != nil {
				es[at].count += count(set.Row(i))
			}
		}
	})
	return es
}

// detached is a frame that does not keep all of its profile's strings alive.
func detached(f stack.Frame) stack.Frame {
	return stack.Frame{Function: unique.Make(f.Function).Value(), File: unique.Make(f.File).Value(), Line: f.Line}
}

// column reads one type of value, with times in seconds. It is nil if the set lacks the type.
// Some profilers give only one of CPU time and the number of samples, and each follows from the other.
func column(set *stack.Set, name string) func(row []int64) float64 {
	const usualPeriod = 1e7
	period := float64(max(set.Period, 1))
	if set.PeriodType.Unit != "nanoseconds" || period == 1 {
		period = usualPeriod
	}
	i, factor := set.Column(name), 1.0
	switch {
	case i >= 0 && name == "cpu" && set.IsEmpty(i) && set.Column("samples") >= 0:
		i, factor = set.Column("samples"), period/1e9
	case i >= 0 && set.Types[i].Unit == "nanoseconds":
		factor = 1e-9
	case i < 0 && name == "cpu":
		i, factor = set.Column("samples"), period/1e9
	case i < 0 && name == "samples":
		i, factor = set.Column("cpu"), 1/period
	}
	if i < 0 {
		return nil
	}
	return func(row []int64) float64 { return float64(row[i]) * factor }
}
