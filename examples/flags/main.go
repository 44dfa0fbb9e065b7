// Flags is a feature-flag service: it says which features are on for a user. It is slow on
// purpose, so that whet has something to find.
//
//	POST /v1/evaluate {"id":"u1","country":"DE","plan":"pro"}    {"flags":[{"key":"dark-mode","on":true,...
package main

import (
	"flag"
	"log"
	"net/http"
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.Parse()

	log.Printf("listening on %s", *addr)
	server := &http.Server{Addr: *addr, Handler: routes(catalogue), ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
