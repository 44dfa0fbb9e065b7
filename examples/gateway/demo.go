package main

import (
	"log/slog"
	"strconv"
)

var services = []string{"orders", "carts", "items", "prices", "stock", "users", "reviews", "invoices", "refunds", "shipments", "coupons", "reports"}

// echo stands in for a service behind the gateway, so that the example needs no other process.
type echo string

type echoReply struct {
	Service string `json:"service"`
	Path    string `json:"path"`
	Tenant  string `json:"tenant"`
	Scopes  int    `json:"scopes"`
}

func (e echo) Serve(s *Session, path string) (any, error) {
	s.Note("serve", string(e))
	return echoReply{string(e), path, s.Tenant, len(s.Scopes)}, nil
}

// demo makes a gateway with the keys demo-1 to demo-10000, which may do everything.
func demo(log *slog.Logger) *Gateway {
	g := &Gateway{Accounts: map[string]*Account{}, Log: log}
	var grants []Grant
	for _, name := range services {
		g.Routes = append(g.Routes, Route{Prefix: "/" + name + "/", Scope: name + ":read", Service: echo(name)})
		for _, action := range []string{"read", "write", "delete"} {
			grants = append(grants, Grant{Scope: name + ":" + action, Issuer: "demo"})
		}
	}
	for i := 1; i <= 10000; i++ {
		g.Accounts["demo-"+strconv.Itoa(i)] = &Account{Tenant: "tenant-" + strconv.Itoa(i), Grants: grants}
	}
	return g
}
