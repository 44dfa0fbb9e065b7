package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPages(t *testing.T) {
	store, err := OpenStore()
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(store)
	for _, c := range []struct {
		path   string
		status int
		start  string
		items  int
	}{
		{"/products/41", http.StatusOK, `{"id":41,"name":"Product 41","cents":1617,"brand":"Brand 2"}`, 1},
		{"/products/5000", http.StatusNotFound, "not found", 0},
		{"/products?after=40", http.StatusOK, `[{"id":41,"name":"Product 41","cents":1617,"brand":"Brand 2"},`, 100},
		{"/products?after=1000", http.StatusOK, "[]", 0},
		{"/customers/8/orders", http.StatusOK, `[{"id":55001,"product":14,"day":550},`, 10},
	} {
		got := httptest.NewRecorder()
		server.ServeHTTP(got, httptest.NewRequest(http.MethodGet, c.path, nil))
		body := got.Body.String()
		if got.Code != c.status || !strings.HasPrefix(body, c.start) || strings.Count(body, "{") != c.items {
			t.Errorf("%s: %d %s", c.path, got.Code, body)
		}
	}
}
