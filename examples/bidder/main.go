// Bidder picks the best advertisements for a slot, among thousands of campaigns. It is slow on
// purpose, so that whet has something to find.
//
//	GET /bid?country=DE&age=34&width=300&height=250&floor=0.5    {"matched":41,"offers":[{"campaign":1207,...
package main

import (
	"flag"
	"log"
	"net/http"
	_ "net/http/pprof" // for whet mirror and whet attach
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	campaigns := flag.Int("campaigns", 4000, "how many campaigns to make up")
	flag.Parse()

	http.Handle("GET /bid", handleBid(NewMatcher(inventory(*campaigns))))
	log.Printf("listening on %s", *addr)
	server := &http.Server{Addr: *addr, ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
