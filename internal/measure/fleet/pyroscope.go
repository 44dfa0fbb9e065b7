package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// pyroscope speaks Connect to Pyroscope's querier and pusher: JSON, but protobuf for profiles,
// whose JSON form no pprof reader takes.
type pyroscope struct {
	*client
	deprecated bool // only SelectMergeProfile gives a profile here
}

const (
	querier = "/querier.v1.QuerierService/"
	// lookback is how far back Pyroscope answers unless it is told otherwise. It clips a range there, and does not say so.
	lookback = 7 * day
)

// milliseconds gives a span's first and last, both of which a query takes in.
func milliseconds(s Span) (start, end int64) {
	return s.Since.UnixMilli(), max(s.Since.UnixMilli(), s.Until.UnixMilli()-1)
}

func (p *pyroscope) ask(ctx context.Context, call string, s Span, message map[string]any, answer any) error {
	message["start"], message["end"] = milliseconds(s)
	return p.decode(ctx, posted(querier+call, message), answer)
}

func (p *pyroscope) types(ctx context.Context, s Span) (types []profileType, err error) {
	var answer struct{ ProfileTypes []struct{ ID string } }
	err = p.ask(ctx, "ProfileTypes", s, map[string]any{}, &answer)
	for _, listed := range answer.ProfileTypes {
		if parts := strings.Split(listed.ID, ":"); len(parts) >= 5 {
			t := profileType{Name: parts[0], SampleType: parts[1], SampleUnit: parts[2], PeriodType: parts[3], PeriodUnit: parts[4], id: listed.ID}
			// Pyroscope or its agents turn counters into differences.
			t.Delta = !slices.Contains([]string{run.Heap, run.Goroutine, run.Threads}, t.kind())
			types = append(types, t)
		}
	}
	return types, err
}

func (p *pyroscope) services(ctx context.Context, s Span) (services []Label, err error) {
	var answer struct{ Names []string }
	err = p.ask(ctx, "LabelValues", s, map[string]any{"name": "service_name"}, &answer)
	for _, name := range answer.Names {
		services = append(services, Label{"service_name", name})
	}
	return services, err
}

func (p *pyroscope) labels(ctx context.Context, q query) (labels []Label, err error) {
	var answer struct{ LabelsSet []struct{ Labels []Label } }
	selector := q.With(Selector{{"__profile_type__", "=", q.id}})
	err = p.ask(ctx, "Series", q.Span, map[string]any{"matchers": []string{selector.String()}}, &answer)
	for _, set := range answer.LabelsSet {
		labels = append(labels, set.Labels...)
	}
	return labels, err
}

func (p *pyroscope) points(ctx context.Context, q query) (points []point, err error) {
	// A point is of the step that ends at it, and what follows the last point is dropped.
	// So the steps are made to fill the span.
	steps := int64((q.length() + step - 1) / step)
	width := (q.length()/time.Duration(steps) + time.Millisecond - 1).Truncate(time.Millisecond)
	ends := Span{q.Until.Add(-time.Millisecond - time.Duration(steps-1)*width), q.Until}
	values := func(aggregation string) (map[int64]float64, error) {
		var answer struct {
			Series []struct {
				Points []struct{ Value, Timestamp number }
			}
		}
		err := p.ask(ctx, "SelectSeries", ends, map[string]any{
			"profileTypeID": q.id, "labelSelector": q.Selector.String(), "step": width.Seconds(), "aggregation": "TIME_SERIES_AGGREGATION_TYPE_" + aggregation,
		}, &answer)
		byTime := map[int64]float64{}
		for _, s := range answer.Series {
			for _, at := range s.Points {
				byTime[int64(at.Timestamp)] += float64(at.Value)
			}
		}
		return byTime, optional(err)
	}
	sums, err := values("SUM")
	var means map[int64]float64
	if err == nil && !q.Delta {
		means, err = values("AVERAGE")
	}
	for at, sum := range sums {
		end := time.UnixMilli(at + 1)
		points = append(points, point{Span: Span{end.Add(-width), end}})
		if means[at] > 0 {
			points[len(points)-1].count = sum / means[at]
		}
	}
	return points, err
}

// The fields of the messages that are sent as protobuf.
const (
	fieldType, fieldSelector, fieldStart, fieldEnd, fieldFormat = 1, 2, 3, 4, 6 // of a request
	formatPprof                                                 = 4
	fieldPprof, fieldProfile, fieldSample                       = 5, 1, 2 // of the answer, of that, and of that
)

func (p *pyroscope) merge(ctx context.Context, q query) (*stack.Set, error) {
	start, end := milliseconds(q.Span)
	message := appendText(appendText(nil, fieldType, q.id), fieldSelector, q.Selector.String())
	message = appendNumber(appendNumber(message, fieldStart, start), fieldEnd, end)
	if !p.deprecated {
		answer, err := p.send(ctx, request{path: querier + "SelectMergeStacktraces", contentType: "application/proto", body: appendNumber(message, fieldFormat, formatPprof)})
		if err != nil && (!refusedAs(err, (*refusal).absent, (*refusal).rejected) || refusedAs(err, (*refusal).tooLong)) {
			return nil, err
		}
		// A release that does not know the format answers with a flame graph.
		if wrapped, ok, _ := field(answer, fieldPprof); ok {
			profile, _, err := field(wrapped, fieldProfile)
			if err != nil {
				return nil, p.badAnswer(err)
			}
			return p.profile(profile)
		}
	}
	answer, err := p.send(ctx, request{path: querier + "SelectMergeProfile", contentType: "application/proto", body: message})
	if err != nil {
		return nil, err
	}
	p.deprecated = true
	return p.profile(answer)
}

// profile allows for one that is so empty that it has no types.
func (p *pyroscope) profile(message []byte) (*stack.Set, error) {
	if _, ok, err := field(message, fieldSample); err != nil {
		return nil, p.badAnswer(err)
	} else if !ok {
		return nil, nil
	}
	return p.parse(message)
}

func (p *pyroscope) write(ctx context.Context, labels []Label, profile []byte) error {
	// Without this, it takes allocations for counters, and keeps only what they gain on the push before.
	labels = append(slices.Clone(labels), Label{"__delta__", "false"})
	r := posted("/push.v1.PusherService/Push", map[string]any{"series": []any{
		map[string]any{"labels": labels, "samples": []any{map[string]any{"rawProfile": profile}}},
	}})
	r.writes = true
	_, err := p.send(ctx, r)
	return err
}
