package load

import (
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

func TestEachRouteHasItsOwnFigures(t *testing.T) {
	s, _ := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/dropped" {
			panic(http.ErrAbortHandler)
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusConflict)
		}
	})
	items := get(s.URL + "/items/{{uuid}}?key={{counter}}")
	items.Weight = 6
	r := Run(t.Context(), options(t, items, traffic.Target{Method: "POST", URL: s.URL + "/items/7"}, get(s.URL+"/dropped")))
	got := map[string][2]int64{}
	for _, route := range r.Routes {
		got[route.Route] = [2]int64{route.Requests, route.Errors}
		if l := route.Latency; (l.P50 > 0 && l.P50 <= l.Max && l.Max <= r.Latency.Max) == (route.Route == "GET /dropped") {
			t.Errorf("%+v", route)
		}
	}
	if want := map[string][2]int64{"GET /items/{id}": {30, 0}, "POST /items/{id}": {5, 5}, "GET /dropped": {5, 5}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestRoutesMergeAcrossShards(t *testing.T) {
	names := make([]string, 2*shardRoutes)
	for i := range names {
		names[i] = "GET /" + strings.Repeat("a", i)
	}
	random := rand.New(rand.NewPCG(1, 0))
	whole, latencies := newRecorder(nil), map[string][]time.Duration{}
	whole.countRoutes(names)
	var logs [][]string
	for shard := range 3 {
		logs = append(logs, played(Plan{Shards: 3, Start: noon}, shard, 0, func(r *recorder) {
			r.countRoutes(names)
			for range 3000 {
				one := reply{route: random.IntN(len(names) - shard), status: []int{200, 500, GRPCStatus(0), GRPCStatus(5)}[random.IntN(4)]}
				latency := time.Duration(1e5 * math.Exp(random.Float64()*float64(3+3*shard)))
				r.stripes[0].add(one, latency)
				whole.stripes[0].add(one, latency)
				latencies[names[one.route]] = append(latencies[names[one.route]], latency)
			}
		}).written())
	}
	got, gaps := merged(logs...)
	want := whole.result(time.Second)
	if gaps != "" || len(got.Routes) != len(names) || !reflect.DeepEqual(got.Routes, want.Routes) || !reflect.DeepEqual(got.ErrorRoutes, want.ErrorRoutes) {
		t.Fatalf("%s\n got %+v\nwant %+v", gaps, got.Routes, want.Routes)
	}
	if got.Errors != got.Statuses["500"]+got.Statuses["NOT_FOUND"] || got.Statuses["OK"] == 0 {
		t.Errorf("%d errors among %v", got.Errors, got.Statuses)
	}
	for _, route := range got.Routes {
		all := slices.Sorted(slices.Values(latencies[route.Route]))
		median := all[(len(all)+1)/2-1]
		if l := route.Latency; l.P50 < median || l.P50 > median+median/100 || l.Max != all[len(all)-1] {
			t.Errorf("%+v, with a median of %v", route, median)
		}
	}

	logs[1] = slices.DeleteFunc(logs[1], func(line string) bool { return strings.Contains(line, ":routes:1/") })
	got, gaps = merged(logs...)
	if got.Routes != nil || got.ErrorRoutes == nil || !strings.HasPrefix(gaps, "shard 1 of 3 lost the lines that give each route") {
		t.Errorf("with a line lost: %d routes, and %s", len(got.Routes), gaps)
	}
}

func TestOnlyAServerWithoutHTTP1IsSaidToNeedHTTP2(t *testing.T) {
	for _, withHTTP1 := range []bool{false, true} {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetHTTP1(withHTTP1)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.Start()
		defer s.Close()
		o := options(t, get(s.URL))
		if !withHTTP1 {
			o.Requests, o.Rate = 0, 500 // it has to stop by itself
			o.Duration = time.Minute
		}
		r := Run(t.Context(), o)
		switch err := r.Err(); {
		case withHTTP1 && (err != nil || r.ErrorKinds[result.ErrorClosed] != 40):
			t.Errorf("a server that drops its requests: %v of %+v", err, r)
		case !withHTTP1 && (err == nil || !strings.Contains(fault.From(err).Remedy, "--http2") || r.EndedEarly == ""):
			t.Errorf("got %v of %+v", err, r)
		}
	}
}

// BenchmarkRecording shows what the figures by route add to each request.
func BenchmarkRecording(b *testing.B) {
	for name, routes := range map[string]int{"without": 0, "routes": traffic.MostRoutes} {
		b.Run(name, func(b *testing.B) {
			r := newRecorder(nil)
			if routes > 0 {
				r.countRoutes(make([]string, routes))
			}
			for i := 0; b.Loop(); i++ {
				r.stripes[0].add(reply{status: 200, route: i % traffic.MostRoutes}, time.Duration(1e5+i*7919%1e6))
			}
		})
	}
}
