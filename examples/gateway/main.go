// Gateway is an API gateway: it checks a caller's key and rights, and hands the request to the
// service that owns its path. It is slow on purpose, so that whet has something to find.
//
//	GET /orders/17?key=demo-1    {"service":"orders","path":"/orders/17","tenant":"tenant-1",...
package main

import (
	"flag"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	var level slog.Level
	flag.TextVar(&level, "log", slog.LevelInfo, "the lowest `level` that is logged")
	flag.Parse()

	gateway := demo(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	log.Printf("listening on %s", *addr)
	server := &http.Server{Addr: *addr, Handler: gateway, ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
