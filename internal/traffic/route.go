package traffic

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// AnyID stands for an id in the name of a route or a field.
const AnyID = "{id}"

// idPattern matches numbers and dates, UUIDs and hashes, addresses of mail, and long words with
// a digit. "v2" and "oauth2" are names.
var idPattern = regexp.MustCompile(`^(?:-?\d[\d.,:T_Z-]*|[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}|[0-9a-fA-F]{16,}|.+(?:@|%40).+|.*\d{3}.*|.*\d.*[A-Za-z].*\d.*[A-Za-z].*\d.*|[A-Za-z]+[_-]\d+)$`)

// IsID reports whether a word of a path names one thing among many.
func IsID(word string) bool {
	const longestName = 40
	return len(word) > longestName || (strings.ContainsAny(word, "0123456789@") && idPattern.MatchString(word))
}

const (
	// mostNames is how many different words can follow one prefix before the rest count as ids.
	mostNames  = 50
	mostRoutes = 1000
	deepest    = 12
	otherRoute = "(other routes)"
)

// Routes groups requests by their method and path, with ids folded. Its zero value is ready for concurrent use.
type Routes struct {
	mu    sync.Mutex
	names map[string]map[string]bool // by prefix
	known map[string]bool
}

// Of names the route of a request.
func (r *Routes) Of(method, uri string) string {
	path, _, _ := strings.Cut(uri, "?")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.names, r.known = map[string]map[string]bool{}, map[string]bool{}
	}
	full := len(r.known) >= mostRoutes
	route := method + " "
	words := strings.SplitN(strings.TrimPrefix(path, "/"), "/", deepest+1)
	for _, word := range words[:min(len(words), deepest)] {
		word, _, _ = strings.Cut(word, ";")
		names := r.names[route]
		if IsID(word) || (!names[word] && len(names) >= mostNames) {
			word = AnyID
		} else if !full && names == nil {
			r.names[route] = map[string]bool{word: true}
		} else if !full {
			names[word] = true
		}
		route += "/" + word
	}
	if full && !r.known[route] {
		return otherRoute
	}
	r.known[route] = true
	return route
}

// withIDs returns the text with AnyID in place of each placeholder.
func (t template) withIDs() string {
	if t.substitutions == nil {
		return t.text
	}
	text := t.text
	for _, h := range slices.Backward(*t.substitutions) {
		text = text[:h.at] + AnyID + text[h.at:]
	}
	return text
}
