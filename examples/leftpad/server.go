package main

import (
	"encoding/json"
	"log"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"
)

const maxLength = 10000

type response struct {
	Str string `json:"str"`
}

func routes(stats *StatsD) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/leftpad/", timed(stats, "leftpad", http.HandlerFunc(handleLeftpad)))
	return mux
}

// timed logs each request, and reports its count and duration.
func timed(stats *StatsD, name string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		next.ServeHTTP(w, r)
		elapsed := time.Since(start)
		log.Printf("%s %q took %v", r.Method, r.URL.Path, elapsed)
		stats.Count("requests."+name, 1)
		stats.Timing("latency."+name, elapsed)
	})
}

func handleLeftpad(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	length, err := strconv.Atoi(query.Get("len"))
	if err != nil || length < 0 || length > maxLength {
		http.Error(w, "len must be a number from 0 to 10000", http.StatusBadRequest)
		return
	}
	pad := ' '
	if chr := query.Get("chr"); chr != "" {
		pad, _ = utf8.DecodeRuneInString(chr)
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(response{Str: leftpad(query.Get("str"), length, pad)}); err != nil {
		log.Printf("writing the response: %v", err)
	}
}
