//go:build slow

package requests_test

import (
	"net/http"
	"testing"
)

// TestRouters has the routers that are quick to compile. The go command downloads them.
func TestRouters(t *testing.T) {
	s := newService(t, "routers")
	if len(s.Gaps) > 0 {
		t.Errorf("gaps: %+v", s.Gaps)
	}
	_, routes := s.count(t, &http.Client{Transport: &http.Transport{}}, "/chi/alice", "/chi/alice/alice", "/gorilla/alice", "/httprouter/alice")
	want(t, routes,
		"GET /chi/{slug}: 1, 1 failed, 1 panicked in main.crash", "GET /chi/{slug}/*: 1, 1 failed",
		"GET /gorilla/{name:[a-z]+}: 1, 0 failed", "GET /httprouter/:name: 1, 1 failed, 1 panicked in main.crash")
}
