package main

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func logger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

func get(g *Gateway, url string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	g.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
	return w
}

func TestGateway(t *testing.T) {
	g := demo(logger(io.Discard, slog.LevelInfo))
	g.Accounts["guest"] = &Account{Tenant: "guest"}
	for _, c := range []struct {
		url, body string
		status    int
	}{
		{"/orders/17?key=demo-1", `{"service":"orders","path":"/orders/17","tenant":"tenant-1","scopes":36}`, http.StatusOK},
		{"/orders/17?key=guest", "this key lacks the scope orders:read", http.StatusForbidden},
		{"/orders/17", "unknown key", http.StatusUnauthorized},
		{"/nowhere?key=demo-1", "404 page not found", http.StatusNotFound},
	} {
		if w := get(g, c.url); w.Code != c.status || w.Body.String() != c.body+"\n" {
			t.Errorf("%s: got %d %q, want %d %q", c.url, w.Code, w.Body, c.status, c.body)
		}
	}
}

func TestDebugLog(t *testing.T) {
	var log strings.Builder
	get(demo(logger(&log, slog.LevelDebug)), "/items/3?key=demo-2")
	for _, want := range []string{"tenant-2 with", "GET /items/3"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no %q in %s", want, &log)
		}
	}
}

type broken struct{}

func (broken) Serve(*Session, string) (any, error) { return nil, errors.New("down") }

func TestAFailureLogsItsOwnSteps(t *testing.T) {
	var log strings.Builder
	g := demo(logger(&log, slog.LevelInfo))
	g.Routes[0].Service = broken{}
	get(g, "/items/3?key=demo-2")
	want := `steps="[{Name:authenticate Detail:tenant-1} {Name:route Detail:/orders/} {Name:authorize Detail:orders:read}]"`
	if w := get(g, "/orders/17?key=demo-1"); w.Code != http.StatusBadGateway || !strings.Contains(log.String(), want) {
		t.Errorf("got status %d, and the log %s", w.Code, &log)
	}
}

func BenchmarkGateway(b *testing.B) {
	g := demo(logger(io.Discard, slog.LevelInfo))
	r := httptest.NewRequest(http.MethodGet, "/orders/17?key=demo-1", nil)
	r.Header.Set("Accept", "application/json")
	r.Header.Set("User-Agent", "shop-app/4.2")
	for b.Loop() {
		g.ServeHTTP(httptest.NewRecorder(), r)
	}
}
