package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
)

// Service answers the requests that the gateway lets through. It may not keep the session.
type Service interface {
	Serve(s *Session, path string) (any, error)
}

// Route gives the paths under a prefix to a service, for callers that have a scope.
type Route struct {
	Prefix, Scope string
	Service       Service
}

// Gateway is an http.Handler. It does not change once it serves.
type Gateway struct {
	Routes   []Route
	Accounts map[string]*Account // by key
	Log      *slog.Logger
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	account := g.Accounts[r.URL.Query().Get("key")]
	if account == nil {
		http.Error(w, "unknown key", http.StatusUnauthorized)
		return
	}
	session := newSession(account)
	session.Note("authenticate", account.Tenant)
	g.Log.Debug("authenticated", "caller", fmt.Sprintf("%s with %q", account.Tenant, session.Scopes))

	i := slices.IndexFunc(g.Routes, func(route Route) bool { return strings.HasPrefix(r.URL.Path, route.Prefix) })
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	route := &g.Routes[i]
	session.Note("route", route.Prefix)
	g.Log.Debug("routed", "request", fmt.Sprintf("%s %s %v", r.Method, r.URL.Path, r.Header), "to", route.Prefix)

	if !slices.Contains(session.Scopes, route.Scope) {
		http.Error(w, "this key lacks the scope "+route.Scope, http.StatusForbidden)
		return
	}
	session.Note("authorize", route.Scope)
	reply, err := route.Service.Serve(session, r.URL.Path)
	if err != nil {
		g.Log.Error("the service failed", "path", r.URL.Path, "error", err, "steps", session.Steps())
		http.Error(w, "the service failed", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(reply); err != nil {
		g.Log.Warn("writing the response", "error", err)
	}
}
