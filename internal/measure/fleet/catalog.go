package fleet

import (
	"context"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
)

// List says what a store has in a range. For a service or some labels, it gives their types and their other labels.
func (s *Store) List(ctx context.Context, sel Selection) (*result.Catalog, error) {
	s.Progress.Step("asking %s what it has", s.base.Host)
	c := &result.Catalog{
		Store: s.Kind, URL: s.Address(), Since: sel.Since.UTC(), Until: sel.Until.UTC(),
		Types: []result.ProfileType{}, Services: []result.Service{}, Labels: map[string][]string{},
	}
	types, err := s.allTypes(ctx, sel.Span)
	if err != nil {
		return nil, err
	}
	selector, services, err := s.resolve(ctx, sel)
	if err == nil && sel.Service == "" {
		services, err = s.allServices(ctx, sel.Span)
	}
	if err != nil {
		return nil, err
	}
	if len(selector) > 0 {
		all := types
		if types, c.Labels, err = s.survey(ctx, all, selector, sel.Span); err != nil {
			return nil, err
		} else if len(types) == 0 {
			return nil, s.noMatch(ctx, sel, selector, all, services)
		}
		c.Selector = selector.String()
		services = slices.DeleteFunc(services, func(l Label) bool { return !slices.Contains(c.Labels[l.Name], l.Value) })
	}
	for _, t := range types {
		c.Types = append(c.Types, result.ProfileType{ID: t.id, Kind: t.kind()})
	}
	for _, l := range services {
		c.Services = append(c.Services, result.Service{Name: l.Value, Label: l.Name})
	}
	slices.SortStableFunc(c.Services, func(a, b result.Service) int { return strings.Compare(a.Name, b.Name) })
	c.Services = slices.CompactFunc(c.Services, func(a, b result.Service) bool { return a.Name == b.Name })
	return c, nil
}

// survey returns the types in which a selector has profiles, and the values of their labels.
func (s *Store) survey(ctx context.Context, types []profileType, selector Selector, span Span) (has []profileType, values map[string][]string, err error) {
	values = map[string][]string{}
	for _, t := range types {
		labels, err := union(s, span, func(piece Span) ([]Label, error) { return s.labels(ctx, query{t, selector, piece}) })
		if err != nil {
			return nil, nil, err
		} else if len(labels) > 0 {
			has = append(has, t)
		}
		for _, l := range labels {
			if !strings.HasPrefix(l.Name, "__") && l.Value != "" {
				values[l.Name] = append(values[l.Name], l.Value)
			}
		}
	}
	for name, list := range values {
		slices.Sort(list)
		values[name] = slices.Compact(list)
	}
	return has, values, nil
}
