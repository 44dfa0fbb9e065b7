// Leftpad is a small HTTP service that pads strings. It is slow on purpose, in the ways that
// real services are, so that whet has something to find.
//
//	GET /v1/leftpad/?str=test&len=10&chr=*    {"str":"******test"}
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	statsdAddr := flag.String("statsd", "", "UDP address of a StatsD server; metrics are dropped without one")
	flag.Parse()

	stats := &StatsD{Namespace: "leftpad", SampleRate: 0.5}
	if *statsdAddr != "" {
		conn, err := net.Dial("udp", *statsdAddr)
		if err != nil {
			log.Fatal(err)
		}
		stats.Out = conn
	}
	log.Printf("listening on %s", *addr)
	server := &http.Server{Addr: *addr, Handler: routes(stats), ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
