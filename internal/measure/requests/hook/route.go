//go:build go1.21

package hook

import "strings"

const (
	// AnyID stands for a part of a path that is not one of the Words. It is spelled as in the load's own figures.
	AnyID = "{id}"
	// OtherRoutes takes the requests of all routes after the first MostRoutes.
	OtherRoutes = "(other routes)"
	MostRoutes  = 1000
	// deepest is how many parts of a path can name a route.
	deepest = 12
)

// Words are the parts of paths that the service's source spells out. Only those may stand in the name of
// a route, so that nothing that a client sent is ever stored. A file that whet adds to the build fills it in.
var Words map[string]bool

// appendRoute appends the name of a request's route. The caller holds r.mu.
func (r *Request) appendRoute(name []byte) []byte {
	if r.method == "" { // gRPC
		if r.pattern == "" {
			return append(name, "(unknown method)"...)
		}
		return append(name, r.pattern...)
	}
	switch r.method {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY", "PROPFIND":
		name = append(name, r.method...)
	default:
		name = append(name, "OTHER"...)
	}
	name = append(name, ' ')
	// A pattern of ServeMux may begin with a method and a host.
	at := strings.IndexByte(r.pattern, '/')
	if at < 0 {
		return appendFolded(name, r.path)
	}
	pattern := strings.TrimSuffix(r.pattern[at:], "{$}")
	if stripped, ok := strings.CutSuffix(r.path, r.matched); ok && r.matched != "" && stripped != "" {
		name = appendFolded(name, strings.TrimSuffix(stripped, "/"))
	}
	name = append(name, pattern...)
	if !strings.HasSuffix(r.pattern, "/") {
		return name
	}
	// The pattern matches a whole tree of paths, among which its handler may choose by itself.
	rest := r.matched
	for n := strings.Count(pattern, "/"); n > 0; n-- {
		_, rest, _ = strings.Cut(rest, "/")
	}
	if rest == "" || (pattern != "/" && !hasWord(rest)) {
		return name
	}
	return appendFolded(name, rest)
}

// appendFolded appends a path with AnyID in place of each part that is not one of the Words.
func appendFolded(name []byte, path string) []byte {
	for n, more := 0, true; more && n <= deepest; n++ {
		var part string
		part, path, more = strings.Cut(path, "/")
		if n > 0 {
			name = append(name, '/')
		}
		if part != "" && !Words[part] {
			part = AnyID
		}
		name = append(name, part...)
	}
	return name
}

func hasWord(path string) bool {
	for n := 0; path != "" && n < deepest; n++ {
		var part string
		if part, path, _ = strings.Cut(path, "/"); Words[part] {
			return true
		}
	}
	return false
}
