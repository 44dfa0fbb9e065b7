package fleet

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

const (
	// Pyroscope's usual limits are 16,000 samples and 4 MiB, but its rate limit lets no more than 2 MiB through at once.
	mostSamples = 16000
	largestPart = 1 << 20 // unpacked
)

// Upload is a run's profiles as a store takes them: one of each kind.
type Upload struct {
	Gaps []result.Gap
	sets []*stack.Set
}

// Add takes the merged profiles of one of the Kinds, which cover some time. It reports whether any sample was left to send.
func (u *Upload) Add(kindName string, merged *stack.Set, covered time.Duration) bool {
	set := kindNamed(kindName).pack(merged, covered)
	if set.Len() == 0 {
		return false
	}
	u.sets = append(u.sets, set)
	return true
}

// Empty reports whether there is nothing to send.
func (u *Upload) Empty() bool { return len(u.sets) == 0 }

func kindNamed(name string) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.kind == name })]
}

// pack keeps what a store can use: the kind's own values, symbols, and labels that are text. Parca
// tells locations apart by address alone, so addresses would mix up the lines of two builds.
func (k kind) pack(from *stack.Set, covered time.Duration) *stack.Set {
	h := stack.Header{Kind: k.kind, PeriodType: from.PeriodType, Period: from.Period}
	h.Types = slices.DeleteFunc(slices.Clone(from.Types), func(t stack.Type) bool {
		return !slices.Contains(k.columns, profileType{SampleType: t.Name}.column())
	})
	if h.PeriodType.Name == "" && len(h.Types) > 0 { // it is part of a type's name
		h.PeriodType, h.Period = h.Types[len(h.Types)-1], 1
	}
	if !run.IsSnapshot(k.kind) { // a duration is what tells Parca that profiles add up
		h.Duration = cmp.Or(from.Duration, int64(covered), int64(time.Second))
	}
	for i := range from.Locations {
		if l := &from.Locations[i]; len(l.Lines) > 0 {
			l.Address, l.Mapping = 0, -1
		}
	}
	if !slices.ContainsFunc(from.Locations, func(l stack.Location) bool { return l.Mapping >= 0 }) {
		from.Mappings = nil
	}
	for i, labels := range from.LabelSets {
		// Labels would make several series of one snapshot, and a pull would take their mean.
		labels = slices.DeleteFunc(slices.Clone(labels), func(l stack.Label) bool { return l.Text == "" || run.IsSnapshot(k.kind) })
		for j, l := range labels {
			labels[j].Text = strings.ToValidUTF8(l.Text, "?")
		}
		from.LabelSets[i] = slices.CompactFunc(labels, func(a, b stack.Label) bool { return a.Key == b.Key })
	}
	b := stack.NewBuilder(h)
	b.Merge(from, 1)
	set := b.Set()
	for i, value := range set.Values {
		set.Values[i] = max(0, value) // a base that is subtracted can leave less than nothing
	}
	return part(set, 0, set.Len())
}

// part is some of a set's samples, less those with no value, and only the symbols that they use.
func part(set *stack.Set, from, to int) *stack.Set {
	some := &stack.Set{Header: set.Header, Mappings: set.Mappings, Functions: set.Functions, Locations: set.Locations, LabelSets: set.LabelSets}
	for i := from; i < to; i++ {
		if slices.ContainsFunc(set.Row(i), func(value int64) bool { return value != 0 }) {
			some.Append(set.Stack(i), set.Row(i), set.Labeled[i])
		}
	}
	b := stack.NewBuilder(set.Header)
	b.Merge(some, 1)
	return b.Set()
}

// parts divides a profile to fit the usual limits. A snapshot stays whole: each part would count as one.
func parts(set *stack.Set) []*stack.Set {
	if run.IsSnapshot(set.Kind) || set.Len() == 1 || (set.Len() <= mostSamples && unpackedSize(set) <= largestPart) {
		return []*stack.Set{set}
	}
	return append(parts(part(set, 0, set.Len()/2)), parts(part(set, set.Len()/2, set.Len()))...)
}

// unpackedSize is what gzip records in its last four bytes.
func unpackedSize(set *stack.Set) uint32 {
	packed := prof.Bytes(set)
	return binary.LittleEndian.Uint32(packed[len(packed)-4:])
}

// Push sends an upload as profiles of a service at one time. After an error, the result has what was sent before it.
func (s *Store) Push(ctx context.Context, u *Upload, service string, labels []Label, at time.Time) (*result.Pushed, error) {
	if i := slices.IndexFunc(labels, func(l Label) bool { return l.Name == s.serviceLabel() }); i >= 0 && service != "" && service != labels[i].Value {
		return nil, fault.New("--service and the label %s name different services", s.serviceLabel()).Try("give one of them")
	} else if i < 0 && service == "" {
		return nil, fault.New("push needs the name of a service").Try("add --service NAME; one of its own keeps these profiles apart from production's")
	} else if i < 0 {
		labels = append([]Label{{s.serviceLabel(), service}}, labels...)
	}
	pushed := &result.Pushed{Store: s.Kind, URL: s.Address(), Time: at.UTC(), Labels: map[string]string{}, Profiles: []result.Sent{}, Gaps: u.Gaps}
	for _, l := range labels {
		pushed.Labels[l.Name] = l.Value
	}
	for _, set := range u.sets {
		name := kindNamed(set.Kind).name
		// Pyroscope would let a sample's label take the place of the series'.
		for i, own := range set.LabelSets {
			set.LabelSets[i] = slices.DeleteFunc(own, func(l stack.Label) bool { return pushed.Labels[l.Key] != "" })
		}
		all := parts(set)
		for i, p := range all {
			s.Progress.Step("pushing the %s profile, part %d of %d", set.Kind, i+1, len(all))
			// Pyroscope keeps one profile of a series for each millisecond.
			p.Time = at.Add(time.Duration(i) * time.Millisecond).UnixNano()
			if err := s.write(ctx, append([]Label{{"__name__", name}}, labels...), prof.Bytes(p)); err != nil {
				return pushed, err
			}
			if i == 0 {
				pushed.Profiles = append(pushed.Profiles, result.Sent{Kind: set.Kind, Totals: map[string]int64{}})
			}
			sent := &pushed.Profiles[len(pushed.Profiles)-1]
			sent.Parts, sent.Whole = i+1, i+1 == len(all)
			for _, t := range p.Types {
				sent.Totals[t.Name] += p.Sum(t.Name)
			}
		}
	}
	return pushed, nil
}
