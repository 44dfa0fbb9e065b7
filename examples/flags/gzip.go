package main

import (
	"compress/gzip"
	"net/http"
	"strings"
)

type gzipResponse struct {
	http.ResponseWriter
	body *gzip.Writer
}

func (g gzipResponse) Write(p []byte) (int, error) { return g.body.Write(p) }

// compressed gzips the responses of clients that accept it.
func compressed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Accept-Encoding")
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		gz := gzip.NewWriter(w)
		defer gz.Close() //nolint:errcheck // the client has gone, and there is nobody to tell
		next.ServeHTTP(gzipResponse{ResponseWriter: w, body: gz}, r)
	})
}
