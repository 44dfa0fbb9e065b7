// Package fleet pulls profiles from Parca and Pyroscope, and pushes them there.
//
// Each store's calls are in one file, behind api. All else is common to both: which types make
// which kind of profile, the splitting of ranges, retries and messages.
package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
)

// The kinds of store.
const (
	Parca     = "parca"
	Pyroscope = "pyroscope"
)

// api is what both stores can do. A span is one that the store accepts whole.
type api interface {
	types(ctx context.Context, s Span) ([]profileType, error)
	// services returns the values of the labels that can name one, the likeliest label first.
	services(ctx context.Context, s Span) ([]Label, error)
	labels(ctx context.Context, q query) ([]Label, error)
	// merge returns nil if nothing matches.
	merge(ctx context.Context, q query) (*stack.Set, error)
	// points says when there were profiles, by the step.
	points(ctx context.Context, q query) ([]point, error)
	write(ctx context.Context, labels []Label, profile []byte) error
}

type query struct {
	profileType
	Selector
	Span
}

// step is how finely the time with profiles is known.
const step = time.Minute

// point is some profiles of one step. Their count is known for snapshots only.
type point struct {
	Span
	count float64
}

// profileType is a series of one sort of value, as the stores name it.
type profileType struct {
	Name, SampleType, SampleUnit, PeriodType, PeriodUnit string
	// Delta is set if each profile covers a time of its own, so that they add up.
	Delta bool
	id    string
}

func (t profileType) joined() string {
	return strings.Join([]string{t.Name, t.SampleType, t.SampleUnit, t.PeriodType, t.PeriodUnit}, ":")
}

// Store is a Parca or a Pyroscope.
type Store struct {
	*client
	api
	longest time.Duration // range of one query
}

// Open finds out which store is at a URL, unless the options say.
func Open(ctx context.Context, o Options) (*Store, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	s := &Store{client: c, longest: longestQuery}
	apis := map[string]api{Parca: &parca{c}, Pyroscope: &pyroscope{client: c}}
	s.api = apis[o.Kind]
	if s.api != nil {
		return s, nil
	}
	c.Progress.Step("asking %s what it is", c.base.Host)
	now := time.Now()
	var denied error
	for _, s.Kind = range []string{Parca, Pyroscope} {
		s.api = apis[s.Kind]
		_, err := s.types(ctx, Span{now.Add(-shortestQuery), now})
		switch _, isBadAnswer := errors.AsType[*badAnswer](err); {
		case err == nil:
			return s, nil
		case refusedAs(err, (*refusal).login, (*refusal).redirected):
			denied = err // a gateway may guard every path, so the other may still answer
		case !isBadAnswer && !refusedAs(err, (*refusal).absent, (*refusal).rejected):
			return nil, err
		}
	}
	if refusedAs(denied, (*refusal).login) && c.Header.Get("Authorization") != "" {
		fault.From(denied).Remedy += "; if they may only write, name the store with --store"
	}
	if denied != nil {
		return nil, denied
	}
	return nil, fault.New("%s answers as neither Parca nor Pyroscope", c.base).
		Try("give the store's own URL, with any path prefix, and not Grafana's; for a service's /debug/pprof, use `whet attach`")
}

// Address is the store's URL, with no credentials.
func (s *Store) Address() string { return s.base.String() }

// Close ends the connections.
func (s *Store) Close() { s.http.CloseIdleConnections() }

// serviceLabel is the one that the store's own agents give a service's name.
func (s *Store) serviceLabel() string {
	return map[string]string{Parca: "job", Pyroscope: "service_name"}[s.Kind]
}

// each asks about a span in pieces that the store accepts.
func (s *Store) each(span Span, ask func(Span) error) error {
	for span.length() > 0 {
		piece := Span{span.Since, earliest(span.Since.Add(s.longest), span.Until)}
		err := ask(piece)
		if refusedAs(err, (*refusal).tooLong, (*refusal).tooLarge) && piece.length() > shortestQuery {
			s.longest = max(shortestQuery, (piece.length() / 2).Truncate(step))
			if said := saysTooLong.FindStringSubmatch(fault.From(err).Detail); said != nil {
				if limit, ok := ParseAge(said[1]); ok && limit >= shortestQuery && limit < piece.length() {
					s.longest = limit.Truncate(step)
				}
			}
			continue
		} else if err != nil {
			return err
		}
		span.Since = piece.Until
	}
	return nil
}

// union gathers the distinct answers for the pieces of a span.
func union[T comparable](s *Store, span Span, ask func(Span) ([]T, error)) (all []T, err error) {
	seen := map[T]bool{}
	err = s.each(span, func(piece Span) error {
		found, err := ask(piece)
		for _, item := range found {
			if !seen[item] {
				seen[item], all = true, append(all, item)
			}
		}
		return err
	})
	return all, err
}

func (s *Store) allTypes(ctx context.Context, span Span) ([]profileType, error) {
	types, err := union(s, span, func(piece Span) ([]profileType, error) { return s.types(ctx, piece) })
	slices.SortFunc(types, func(a, b profileType) int { return strings.Compare(a.id, b.id) })
	return types, err
}

func (s *Store) allServices(ctx context.Context, span Span) ([]Label, error) {
	services, err := union(s, span, func(piece Span) ([]Label, error) { return s.services(ctx, piece) })
	slices.SortStableFunc(services, func(a, b Label) int {
		return slices.Index(parcaServiceLabels, a.Name) - slices.Index(parcaServiceLabels, b.Name)
	})
	return services, optional(err)
}

// optional lets a call be missing that only adds to an answer: a gateway may pass on just a few.
func optional(err error) error {
	if refusedAs(err, (*refusal).absent) {
		return nil
	}
	return err
}

// badAnswer is an answer that is not what the call returns.
type badAnswer struct{ told *fault.Error }

func (g *badAnswer) Error() string { return g.told.Cause }
func (g *badAnswer) Unwrap() error { return g.told }

func (c *client) badAnswer(err error) error {
	return &badAnswer{fault.New("cannot read the answer of %s", c.base.Host).Quote(err.Error()).Try("check --store, and that the URL is the store's own, with any path prefix")}
}

// decode sends a request whose answer is JSON.
func (c *client) decode(ctx context.Context, r request, answer any) error {
	body, err := c.send(ctx, r)
	if err != nil {
		return err
	} else if err := json.Unmarshal(body, answer); err != nil {
		return c.badAnswer(err)
	}
	return nil
}

func posted(path string, message any) request {
	body, _ := json.Marshal(message) // it is plain data
	return request{path: path, contentType: "application/json", body: body}
}

// number is a value of protobuf's JSON, which puts quotes around 64-bit integers.
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	return json.Unmarshal([]byte(strings.Trim(string(text), `"`)), (*float64)(n))
}
