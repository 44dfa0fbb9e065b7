package traffic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// Step is one request of a scenario: of its log-in, or of the mix that follows.
type Step struct {
	Target
	BodyFile string
	// Keep says, for each name, where its value is in the reply. Only a step of a log-in has any.
	Keep map[string]string
}

// heaviest bounds the length of one round of a mix, all of which is sent when replies are compared.
const heaviest = 1000

// The keys of a step.
var (
	LoginKeys = []string{"url", "method", "header", "body", "body-file", "keep"}
	MixKeys   = []string{"url", "method", "header", "body", "body-file", "weight"}
)

// ParseStep reads a step from a JSON object that may have the given keys. An error is the rest of a
// sentence, and quotes no value, since a step often holds a password.
func ParseStep(text string, keys []string) (Step, error) {
	step := Step{Target: Target{Header: http.Header{}}}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return step, fault.New("is not a JSON object").Try(`write it like {"url": "/items"}, or as a table of whet.toml`)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(keys, key) {
			return step, fault.New("has the unknown key %s", key).Try("%s", unit.Suggest(key, keys, "the keys there are"))
		}
		if want := step.set(key, fields[key]); want != "" {
			return step, fault.New("has a wrong value for %s", key).Try("give %s", want)
		}
	}
	switch {
	case step.URL == "":
		return step, fault.New("has no url").Try(`give a whole URL, or a path such as "/items" on the server of --load`)
	case step.Body != nil && step.BodyFile != "":
		return step, fault.New("has both body and body-file").Try("give one of them")
	case step.Body != nil || step.BodyFile != "":
		step.Method = cmp.Or(step.Method, http.MethodPost)
	}
	step.Method = strings.ToUpper(cmp.Or(step.Method, http.MethodGet))
	return step, nil
}

// set reads one key. If its value is wrong, it says what is wanted.
func (s *Step) set(key string, value json.RawMessage) (want string) {
	reads := func(into any) bool { return json.Unmarshal(value, into) == nil }
	switch key {
	case "header":
		if !s.setHeader(value) {
			return `a list such as ["Accept: text/html"], or a table of names and values`
		}
	case "body":
		var text string
		if !reads(&text) {
			var compact bytes.Buffer
			_ = json.Compact(&compact, value) // it was just parsed
			text = compact.String()
		}
		s.Body = append([]byte{}, text...)
	case "weight":
		if !reads(&s.Weight) || s.Weight < 1 || s.Weight > heaviest {
			return "a whole number from 1 to 1,000"
		}
	case "keep":
		if !reads(&s.Keep) || slices.ContainsFunc(slices.Collect(maps.Values(s.Keep)), func(place string) bool { return !keepPlace.MatchString(place) }) {
			return `a table such as { token = "json:data.token" }; a value can also be at "header:NAME" or "cookie:NAME"`
		}
	default:
		if !reads(map[string]*string{"url": &s.URL, "method": &s.Method, "body-file": &s.BodyFile}[key]) {
			return "text, in quotes"
		}
	}
	return ""
}

func (s *Step) setHeader(value json.RawMessage) bool {
	var line string
	var lines []string
	var table map[string]string
	switch {
	case json.Unmarshal(value, &line) == nil:
		lines = []string{line}
	case json.Unmarshal(value, &table) == nil:
		for name, value := range table {
			lines = append(lines, name+": "+value)
		}
	case json.Unmarshal(value, &lines) != nil:
		return false
	}
	return !slices.ContainsFunc(lines, func(line string) bool { return ParseHeader(s.Header, line) != nil })
}

// Complete reads the step's body file, and puts a URL that is only a path after base.
func (s *Step) Complete(base string) (err error) {
	if strings.HasPrefix(s.URL, "/") && base == "" {
		return fault.New("the path of a step needs a server to go to").Try(`give its address, as in load = "localhost:8080", or write the step's whole URL`)
	} else if strings.HasPrefix(s.URL, "/") {
		s.URL = base + s.URL
	}
	if s.BodyFile != "" {
		s.Body, err = ReadFile(s.BodyFile)
	}
	// A server may repeat a password that it was sent.
	redact.Arguments([]string{s.URL, string(s.Body)})
	redact.Headers(s.Header)
	var document any
	if json.Unmarshal(s.Body, &document) == nil {
		learnFields("", document)
	}
	return err
}

// learnFields masks, from now on, the values of the JSON fields that are named like a secret.
func learnFields(name string, value any) {
	switch value := value.(type) {
	case string:
		if (Masker{}).Secret(name) {
			redact.Also(value)
		}
	case map[string]any:
		for name, inner := range value {
			learnFields(name, inner)
		}
	}
}

// ServerOf returns a URL without its path and query, as it was typed.
func ServerOf(url string) string {
	url = strings.TrimSpace(url)
	return url[:pathStart(url)]
}

// interleave returns one round of a mix: each index as often as its weight says, at even distances.
// So any stretch of the load has about the same mix, and two builds are sent the same order.
func interleave(weights []int) []int {
	divisor := 0
	for _, weight := range weights {
		for weight > 0 {
			divisor, weight = weight, divisor%weight
		}
	}
	type turn struct {
		index int
		at    float64
	}
	var turns []turn
	for index, weight := range weights {
		times := weight / divisor
		for n := range times {
			turns = append(turns, turn{index, (float64(n) + 0.5) / float64(times)})
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	order := make([]int, len(turns))
	for i, t := range turns {
		order[i] = t.index
	}
	return order
}
