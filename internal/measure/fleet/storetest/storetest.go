// Package storetest serves the published APIs of Parca and Pyroscope on loopback, for tests. It keeps
// their limits and their oddities, and reads profiles with pprof's library, not with whet's.
package storetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/pprof/profile"
)

// Server is a store. Set its fields before the first request.
type Server struct {
	*httptest.Server
	// Before sees each request first, and returns true if it has answered.
	Before func(http.ResponseWriter, *http.Request) bool
	// These are Pyroscope's limits, at their defaults.
	LongestQuery, Lookback, OldestPush time.Duration
	MostSamples                        int
	// Old makes it a Pyroscope that gives pprof only from SelectMergeProfile.
	Old bool

	mu   sync.Mutex
	rows []row
}

// row is the samples of one type, in one profile, that have the same labels.
type row struct {
	id     string
	labels map[string]string
	at     time.Time
	*profile.Profile
}

// Prefix is the path under which the stores are served, as behind a proxy.
const Prefix = "/store"

func start(routes func(*Server, *http.ServeMux)) *Server {
	s := &Server{LongestQuery: 24 * time.Hour, Lookback: 7 * 24 * time.Hour, OldestPush: time.Hour, MostSamples: 16000}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<!doctype html><title>the UI</title>")
	})
	routes(s, mux)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.Before == nil || !s.Before(w, r) {
			http.StripPrefix(Prefix, mux).ServeHTTP(w, r)
		}
	}))
	s.URL += Prefix
	return s
}

type label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func listed(labels map[string]string) (list []label) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		list = append(list, label{name, labels[name]})
	}
	return list
}

// add files a profile under each of its types. suffix ends their names.
func (s *Server) add(p *profile.Profile, labels []label, suffix string) {
	for i, t := range p.SampleType {
		groups := map[string]*row{}
		for _, sample := range p.Sample {
			own := map[string]string{}
			for _, l := range labels {
				own[l.Name] = l.Value
			}
			for name, values := range sample.Label {
				own[name] = values[0]
			}
			key := fmt.Sprint(own)
			if sample.Value[i] == 0 {
				continue
			} else if groups[key] == nil {
				id := strings.Join([]string{own["__name__"], t.Type, t.Unit, p.PeriodType.Type, p.PeriodType.Unit}, ":") + suffix
				groups[key] = &row{id, own, time.Unix(0, p.TimeNanos), &profile.Profile{
					SampleType: []*profile.ValueType{t}, PeriodType: p.PeriodType, Period: p.Period, Location: p.Location, Function: p.Function, Mapping: p.Mapping,
				}}
			}
			groups[key].Sample = append(groups[key].Sample, &profile.Sample{Location: sample.Location, Value: []int64{sample.Value[i]}})
		}
		for _, key := range slices.Sorted(maps.Keys(groups)) {
			s.rows = append(s.rows, *groups[key])
		}
	}
}

func (r row) total() (sum int64) {
	for _, sample := range r.Sample {
		sum += sample.Value[0]
	}
	return sum
}

var matcher = regexp.MustCompile(`^(\w+)(=~|!~|!=|=)("(?:[^"\\]|\\.)*"),?`)

// find returns the rows of a type, or of any, from first to last with both included. around is the format of a pattern.
func (s *Server) find(id, selector, around string, first, last time.Time) ([]row, error) {
	rows := slices.DeleteFunc(slices.Clone(s.rows), func(r row) bool { return (id != "" && r.id != id) || r.at.Before(first) || r.at.After(last) })
	for rest := strings.TrimSuffix(strings.TrimPrefix(selector, "{"), "}"); rest != ""; {
		m := matcher.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("failed to parse query at %s", rest)
		}
		value, _ := strconv.Unquote(m[3])
		pattern := "^" + regexp.QuoteMeta(value) + "$"
		if strings.HasSuffix(m[2], "~") {
			pattern = fmt.Sprintf(around, value)
		}
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		rest, rows = rest[len(m[0]):], slices.DeleteFunc(rows, func(r row) bool {
			if m[1] == "__profile_type__" {
				return r.id != value
			}
			return re.MatchString(r.labels[m[1]]) == (m[2][0] == '!')
		})
	}
	return rows, nil
}

// merged adds rows up, snapshots too. It is nil for none.
func merged(rows []row) *profile.Profile {
	var profiles []*profile.Profile
	for _, r := range rows {
		profiles = append(profiles, r.Profile)
	}
	p, _ := profile.Merge(profiles) // rows of one type are compatible
	return p
}

func distinct(rows []row, of func(row) []string) (all []string) {
	for _, r := range rows {
		all = append(all, of(r)...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(text string) bool { return text == "" })
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
