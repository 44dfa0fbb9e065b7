package requests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/traffic"
)

// labelled returns a profile with a set of labels for each text, such as "a=1,b=2".
func labelled(texts ...string) *stack.Set {
	set := &stack.Set{}
	for _, text := range texts {
		var labels []stack.Label
		for pair := range strings.SplitSeq(text, ",") {
			key, value, _ := strings.Cut(pair, "=")
			labels = append(labels, stack.Label{Key: key, Text: value})
		}
		set.LabelSets = append(set.LabelSets, labels)
	}
	return set
}

func TestSerialsBecomeRoutes(t *testing.T) {
	report := &hook.Report{Routes: []*hook.Route{{Name: "GET /a"}, {Name: "GET /b"}}, FirstSerial: 10, BySerial: []byte{2, 0, 0, 0, 1, 0}}
	for _, c := range [][2]*stack.Set{
		{
			labelled("job=x,whet.request=a", "job=x,whet.request=b", "whet.request=c", "job=y,whet.request=d", "job=z,whet.request=9"),
			labelled("job=x,route=GET /b", "job=x", "route=GET /a", "job=y", "job=z"),
		},
		{labelled("route=own", "whet.request=a"), labelled("route=own", "whet.route=GET /b")},
	} {
		LabelRoutes(c[:1], report)
		if got, want := fmt.Sprint(c[0].LabelSets), fmt.Sprint(c[1].LabelSets); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRoutesFromAProgramsOwnLabels(t *testing.T) {
	for labels, want := range map[string]string{
		"route=/users/{id}":                    "/users/{id}",
		"http.route=/users/:id,method=GET":     "GET /users/:id",
		"handler=listUsers,tenant=acme":        "listUsers",
		"trace endpoint=GET /users":            "GET /users",
		"grpc.method=/shop.v1.Cart/Add":        "/shop.v1.Cart/Add",
		"path=/users/12345?token=abc":          "/users/{id}",
		"route=/users/12345?filter={a}":        "/users/{id}",
		"route=/a,whet.route=GET /b":           "GET /b",
		"tenant=acme":                          "",
		"file=/var/data/a.csv,worker=importer": "",
	} {
		set := labelled(labels)
		if got := new(Namer).Route(set.LabelSets[0], Key(set)); got != want {
			t.Errorf("%s: got %q, want %q", labels, got, want)
		}
	}
}

func TestPathWordsAreThoseOfPathsAndComparisons(t *testing.T) {
	words := map[string]bool{}
	addPathWords(words, []byte(`package p
var seed = map[string]string{"alice": "bob"}
var handlers = map[string]func(){"stats": stats}
func f(parts []string) {
	handle("GET /api/v1/users/12345")
	log("either/or is carol's choice")
	switch parts[0] {
	case "orders":
	}
	_ = parts[1] == "items"
}`))
	if got := strings.Join(slices.Sorted(maps.Keys(words)), " "); got != "GET api items orders stats users v1" {
		t.Errorf("got %s", got)
	}
}

func TestNamesAreSpelledAsInTheLoad(t *testing.T) {
	if hook.AnyID != traffic.AnyID || hook.OtherRoutes != traffic.OtherRoutes {
		t.Error("the hooks and the load generator name routes differently")
	}
}

func TestLatency(t *testing.T) {
	const quick, slow = 1 << 20, 1 << 30
	got := Latency(&hook.Route{Requests: 100, Time: 98*quick + 2*slow, Longest: slow, Latencies: map[time.Duration]int64{quick: 98, slow: 2}})
	if got.P50 != quick+quick/64 || got.P90 != got.P50 || got.P99 != slow || got.Max != slow {
		t.Errorf("got %+v", got)
	}
}
