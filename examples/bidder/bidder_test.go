package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

var (
	germany = []string{"DE"}
	adults  = []Condition{{"age", ">=", "18"}}
)

func ids(a Auction) []int {
	var ids []int
	for _, offer := range a.Offers {
		ids = append(ids, offer.Campaign)
	}
	return ids
}

func TestMatch(t *testing.T) {
	m := NewMatcher([]Campaign{
		{ID: 1, Price: 2, Countries: germany},
		{ID: 2, Price: 5, Countries: germany, Conditions: adults},
		{ID: 3, Price: 9, Countries: []string{"FR", "DE"}, Conditions: []Condition{{"width", "=", "300"}, {"age", "<=", "40"}}},
		{ID: 4, Price: 8, Countries: germany, LastDay: 20011231},
		{ID: 5, Price: 8, Countries: germany, FirstDay: 29990101},
		{ID: 6, Price: 2, Countries: germany},
		{ID: 7, Price: 7, Countries: germany, Conditions: []Condition{{"age", ">=", "grown up"}}},
	})
	for _, c := range []struct {
		name    string
		slot    Slot
		matched int
		want    []int
	}{
		{"the dearest win", Slot{"DE", 0, map[string]string{"age": "30", "width": "300"}}, 4, []int{3, 2, 1}},
		{"too young", Slot{"DE", 0, map[string]string{"age": "17"}}, 2, []int{1, 6}},
		{"a floor", Slot{"DE", 5, map[string]string{"age": "50"}}, 1, []int{2}},
		{"another country", Slot{"FR", 0, map[string]string{"age": "30", "width": "300"}}, 1, []int{3}},
		{"nobody", Slot{"JP", 0, nil}, 0, nil},
	} {
		if got := m.Match(c.slot); got.Matched != c.matched || !slices.Equal(ids(got), c.want) {
			t.Errorf("%s: %d matched and %v won, want %d and %v", c.name, got.Matched, ids(got), c.matched, c.want)
		}
	}
}

func TestServer(t *testing.T) {
	handler := handleBid(NewMatcher([]Campaign{{ID: 1, Price: 2, Countries: germany, Conditions: adults}}))
	for url, want := range map[string]string{
		"/bid?country=DE&age=20": `{"matched":1,"offers":[{"campaign":1,"advertiser":"","price":2,"title":"","image_url":"","click_url":""}]}`,
		"/bid?country=DE&age=10": `{"matched":0,"offers":[]}`,
		"/bid?floor=cheap":       "floor must be a number",
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
		if got := w.Body.String(); got != want+"\n" {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	m := NewMatcher(inventory(4000))
	slot := Slot{Country: "DE", Floor: 0.5, Attributes: map[string]string{"age": "34", "width": "300", "height": "250"}}
	for b.Loop() {
		m.Match(slot)
	}
}
