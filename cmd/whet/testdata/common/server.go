// This server has one fault of each kind that the scripts look for, and flags to misbehave.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func banner(n int) string {
	s := ""
	for range n {
		s += "some words"
	}
	return s
}

var (
	mu   sync.Mutex
	kept [][]byte
)

func leak() {
	never := make(chan int)
	go func() { never <- 1 }()
	mu.Lock()
	defer mu.Unlock()
	kept = append(kept, make([]byte, 256<<10))
}

func spin() {
	for {
		strings.Repeat("a", 100)
	}
}

func main() {
	address := flag.String("addr", "", "")
	mode := flag.String("mode", "", "")
	flag.Parse()
	var served atomic.Int64
	http.HandleFunc("/banner", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("request", served.Add(1))
		fmt.Fprintln(w, len(banner(300)), time.Now().UnixNano())
	})
	http.HandleFunc("/leak", func(http.ResponseWriter, *http.Request) { leak() })
	switch *mode {
	case "busy":
		pprof.StartCPUProfile(io.Discard)
	case "spin":
		go spin()
	case "fail":
		fmt.Println("no database")
		os.Exit(4)
	case "crash":
		go func() {
			for served.Load() == 0 {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(1200 * time.Millisecond)
			panic("under load")
		}()
	}
	network := "tcp"
	if strings.Contains(*address, "/") {
		network = "unix"
	}
	listener, err := net.Listen(network, *address)
	if err != nil {
		panic(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	go http.Serve(listener, nil)
	os.WriteFile(os.Getenv("WORK")+"/up-"+*mode, fmt.Append(nil, os.Getpid()), 0o644)
	<-ctx.Done()
	fmt.Println("shut down gracefully")
}
