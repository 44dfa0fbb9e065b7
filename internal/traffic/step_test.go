package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/fault"
)

func TestEveryStretchOfAMixHasItsWeights(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		weights, total := make([]int, 1+random.IntN(6)), 0
		for i := range weights {
			weights[i] = 1 + random.IntN(40)
			total += weights[i]
		}
		order, counts := interleave(weights), make([]int, len(weights))
		for sent := 1; sent <= total; sent++ {
			counts[order[(sent-1)%len(order)]]++
			for i, n := range counts {
				if due := float64(sent*weights[i]) / float64(total); math.Abs(float64(n)-due) > float64(len(weights))/2 {
					t.Fatalf("%v: after %d requests, the counts are %v", weights, sent, counts)
				}
			}
		}
		if !slices.Equal(counts, weights) {
			t.Fatalf("%v: a round has %v", weights, counts)
		}
	}
	if order := interleave([]int{1, 1, 1}); !slices.Equal(order, []int{0, 1, 2}) {
		t.Errorf("targets without weights come as %v", order)
	}
}

func TestStepsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		`{"url": "/a"}`: "GET /a map[] ",
		`{"url": "/a", "body": {"n": 12345678901234567890, "s": "<"}, "header": {"A": "b"}}`: `POST /a map[A:[b]] {"n":12345678901234567890,"s":"<"}`,
		`{"url": "/a", "method": "put", "body": "a=b", "header": ["A: b", "A: c"]}`:          "PUT /a map[A:[b c]] a=b",
		`{"url": "/a", "header": "A: b", "body": ""}`:                                        "POST /a map[A:[b]] ",
		`{"uri": "/a"}`:                   "has the unknown key uri: did you mean url?",
		`{"weight": 2}`:                   "has no url",
		`{"url": "/a", "weight": 0.5}`:    "has a wrong value for weight: give a whole number",
		`{"url": "/a", "header": "hush"}`: "has a wrong value for header",
		`{"url": 1}`:                      "has a wrong value for url",
		`url=hush`:                        "is not a JSON object",
	} {
		step, err := ParseStep(text, MixKeys)
		got := fmt.Sprint(step.Method, " ", step.URL, " ", step.Header, " ", string(step.Body))
		if err != nil {
			got = err.Error() + ": " + fault.From(err).Remedy
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func FuzzStep(f *testing.F) {
	f.Add(`{"url": "http://a/{{counter}}", "header": ["Cookie: a=b"], "keep": {"t": "json:a.0"}}`, `{"a": ["x"]}`)
	f.Fuzz(func(t *testing.T, text, reply string) {
		step, err := ParseStep(text, LoginKeys)
		if err != nil {
			return
		}
		login, err := NewLogin([]Step{step}, nil)
		if err != nil || login.Keep(0, http.Header{}, []byte(reply)) != nil {
			return
		}
		for name, value := range login.session.Load().values {
			if value == "" || strings.ContainsAny(value, "\r\n") {
				t.Errorf("%s is kept as %q", name, value)
			}
		}
	})
}
