package traffic

import (
	"net/http"
	"regexp"
	"strings"
)

// A gRPC call is written as a URL: grpc://HOST:PORT/package.Service/Method, or grpcs:// with TLS.
var grpcScheme = regexp.MustCompile(`^\s*(?i:grpc(s?))://`)

// IsGRPC reports whether a URL is that of a gRPC call.
func IsGRPC(url string) bool { return grpcScheme.MatchString(url) }

// withHTTPScheme gives a call's URL the scheme that carries it, and leaves any other as it is.
func withHTTPScheme(url string) string { return grpcScheme.ReplaceAllString(url, "http${1}://") }

// methodPath also takes /package.Service.Method, as other gRPC clients do.
func methodPath(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot > 0 && strings.Count(path, "/") == 1 {
		return path[:dot] + "/" + path[dot+1:]
	}
	return path
}

// setCallHeaders adds the headers that gRPC requires. A Content-Type of the user's describes the JSON
// that they wrote, which is not what is sent.
func setCallHeaders(header http.Header) {
	for name := range header {
		if strings.EqualFold(name, "Content-Type") || strings.EqualFold(name, "Te") {
			delete(header, name)
		}
	}
	header.Set("Content-Type", "application/grpc")
	header.Set("Te", "trailers")
}

// Path returns the path and query of a request, with AnyID for each placeholder.
func (r *Request) Path() string { return r.uri.withIDs() }
