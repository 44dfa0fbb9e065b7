//go:build slow && unix

package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"

	"whet.example/whet/internal/measure/stats"
)

// BenchmarkLoadBesidePeers counts, at the server, the requests that each generator makes for one
// second of its own CPU time. Each round runs them all, in random order. Use -benchtime 10x.
func BenchmarkLoadBesidePeers(b *testing.B) {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		served.Add(1)
		_, _ = io.WriteString(w, "hello, world\n")
	}))
	defer server.Close()
	clients := [][]string{
		{"whet", "load", "-c", "64", "-d", "2s", server.URL},
		{"wrk", "-t", "1", "-c", "64", "-d", "2s", server.URL},
		{"wrk", "-t", "2", "-c", "64", "-d", "2s", server.URL},
		{"hey", "-c", "64", "-z", "2s", server.URL},
	}
	names := []string{"whet", "wrk-t1", "wrk-t2", "hey"}
	rates := make([][]float64, len(clients))
	for b.Loop() {
		for _, i := range rand.Perm(len(clients)) {
			served.Store(0)
			cmd := exec.Command(clients[i][0], clients[i][1:]...)
			if err := cmd.Run(); err != nil {
				b.Skipf("%s: %v", names[i], err)
			}
			rates[i] = append(rates[i], float64(served.Load())/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds())
		}
	}
	for i, name := range names {
		b.ReportMetric(stats.Median(rates[i]), name+"-req/cpu-s")
		if in := stats.Paired(rates[i], rates[0], 0.05); i > 0 {
			b.Logf("whet / %s: %.2f [%.2f, %.2f]", name, in.Ratio, in.Low, in.High)
		}
	}
}
