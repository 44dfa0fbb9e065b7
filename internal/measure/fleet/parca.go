package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// parca speaks the HTTP form of Parca's query and profile store services.
type parca struct{ *client }

// parcaServiceLabels are those that name a service: in a scrape, by OpenTelemetry, and from Parca's agent.
var parcaServiceLabels = []string{"job", "service_name", "service", "app", "container", "comm"}

// between spells a span for the calls that take in both its ends.
func between(prefix string, s Span) url.Values {
	return url.Values{prefix + "start": {s.Since.UTC().Format(time.RFC3339Nano)}, prefix + "end": {s.Until.Add(-1).UTC().Format(time.RFC3339Nano)}}
}

// inside spells it for those that leave out both.
func inside(s Span) url.Values { return between("", Span{s.Since.Add(-1), s.Until.Add(1)}) }

func (p *parca) get(ctx context.Context, path string, query url.Values, answer any) error {
	return p.decode(ctx, request{path: "/api/profiles/" + path, query: query}, answer)
}

func (p *parca) types(ctx context.Context, s Span) ([]profileType, error) {
	var answer struct{ Types []profileType }
	err := p.get(ctx, "types", inside(s), &answer)
	for i, t := range answer.Types {
		answer.Types[i].id = t.joined()
		if t.Delta {
			answer.Types[i].id += ":delta"
		}
	}
	return answer.Types, err
}

func (p *parca) labelNames(ctx context.Context, s Span) ([]string, error) {
	var answer struct{ LabelNames []string }
	err := p.get(ctx, "labels", inside(s), &answer)
	return answer.LabelNames, err
}

func (p *parca) services(ctx context.Context, s Span) (services []Label, err error) {
	names, err := p.labelNames(ctx, s)
	for _, name := range parcaServiceLabels {
		if err == nil && slices.Contains(names, name) {
			var answer struct{ LabelValues []string }
			err = p.get(ctx, "labels/"+name+"/values", inside(s), &answer)
			for _, value := range answer.LabelValues {
				services = append(services, Label{name, value})
			}
		}
	}
	return services, err
}

type parcaSeries struct {
	Labelset struct{ Labels []Label }
	Samples  []struct {
		Timestamp time.Time
		Count     number
	}
}

func (p *parca) series(ctx context.Context, q query, step time.Duration, by []string) ([]parcaSeries, error) {
	values := between("", q.Span)
	values["query"], values["step"], values["sum_by"] = []string{q.id + q.anchored().String()}, []string{fmt.Sprintf("%ds", max(1, step/time.Second))}, by
	var answer struct{ Series []parcaSeries }
	err := p.get(ctx, "query_range", values, &answer)
	return answer.Series, optional(err) // no match is a 404
}

// labels goes by the series, since the call for a label's values ignores a selector.
func (p *parca) labels(ctx context.Context, q query) (labels []Label, err error) {
	names, err := p.labelNames(ctx, q.Span)
	if err != nil {
		return nil, err
	}
	series, err := p.series(ctx, q, q.length(), names)
	for _, s := range series {
		labels = append(labels, s.Labelset.Labels...)
	}
	return labels, err
}

func (p *parca) points(ctx context.Context, q query) (points []point, err error) {
	// Labels on goroutines make several series of one snapshot, and only its own time joins them.
	// A step has the time of its first snapshot, so there each needs a step to itself.
	fine := step
	if q.kind() == run.Goroutine {
		fine = time.Second
	}
	series, err := p.series(ctx, q, fine, nil)
	counts := map[int64]float64{}
	for _, s := range series {
		for _, sample := range s.Samples {
			at := sample.Timestamp.UnixNano()
			counts[at] = max(counts[at], float64(sample.Count), 1)
		}
	}
	for at, count := range counts {
		start := time.Unix(0, at).Truncate(step)
		points = append(points, point{Span{start, start.Add(step)}, count})
	}
	return points, err
}

func (p *parca) merge(ctx context.Context, q query) (*stack.Set, error) {
	values := between("merge.", q.Span)
	values["merge.query"], values["mode"], values["report_type"] = []string{q.id + q.anchored().String()}, []string{"MODE_MERGE"}, []string{"REPORT_TYPE_PPROF"}
	var answer struct{ Pprof *[]byte }
	if err := p.get(ctx, "query", values, &answer); err != nil {
		return nil, err
	} else if answer.Pprof == nil {
		return nil, p.badAnswer(errors.New("it holds no profile"))
	}
	return p.parse(*answer.Pprof)
}

// parse returns nil for a profile with no samples.
func (c *client) parse(profile []byte) (*stack.Set, error) {
	if len(profile) == 0 {
		return nil, nil
	}
	set, err := prof.Parse(profile)
	if err != nil {
		return nil, c.badAnswer(fmt.Errorf("its profile %w", err))
	} else if set.Len() == 0 {
		return nil, nil
	}
	return set, nil
}

func (p *parca) write(ctx context.Context, labels []Label, profile []byte) error {
	r := posted("/api/profiles/writeraw", map[string]any{"normalized": true, "series": []any{
		map[string]any{"labels": map[string]any{"labels": labels}, "samples": []any{map[string]any{"rawProfile": profile}}},
	}})
	r.writes = true
	_, err := p.send(ctx, r)
	return err
}
