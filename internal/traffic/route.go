package traffic

import (
	"maps"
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
	mostNames = 50
	deepest   = 12
	// MostRoutes is how many routes are told apart. The rest are all OtherRoutes.
	MostRoutes  = 1000
	OtherRoutes = "(other routes)"
)

// Routes groups requests by their method and path, with ids folded. Its zero value is ready for concurrent use.
type Routes struct {
	mu    sync.Mutex
	names map[string]map[string]bool // by prefix
	known map[string]bool

	// crowded has the prefixes that more than mostNames words have followed.
	crowded map[string]bool
	// folds, if set, reports more words that count as ids.
	folds func(prefix, word string) bool
}

// Of names the route of a request.
func (r *Routes) Of(method, uri string) string {
	path, _, _ := strings.Cut(uri, "?")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.names, r.known, r.crowded = map[string]map[string]bool{}, map[string]bool{}, map[string]bool{}
	}
	full := len(r.known) >= MostRoutes
	route := method + " "
	words := strings.SplitN(strings.TrimPrefix(path, "/"), "/", deepest+1)
	for _, word := range words[:min(len(words), deepest)] {
		word, _, _ = strings.Cut(word, ";")
		names := r.names[route]
		if word == AnyID || (!names[word] && (IsID(word) || (r.folds != nil && r.folds(route, word)))) {
			word = AnyID
		} else if !names[word] && len(names) >= mostNames {
			word, r.crowded[route] = AnyID, true
		} else if !full && names == nil {
			r.names[route] = map[string]bool{word: true}
		} else if !full {
			names[word] = true
		}
		route += "/" + word
	}
	if full && !r.known[route] {
		return OtherRoutes
	}
	r.known[route] = true
	return route
}

// Routes returns the names of the routes, and for each of the Requests the index of its own.
//
// All the paths are known here. So where many different words follow a prefix, as the names of users do,
// the first of them are folded like the rest, and no route is named after a value.
func (s *Source) Routes() (names []string, of []uint16) {
	s.grouped.Do(func() {
		crowded := map[string]bool{}
		var common map[string]bool
		folds := func(prefix, word string) bool {
			isFirst := !strings.Contains(prefix, "/")
			return (crowded[prefix] && (!isFirst || !common[word])) || MaskTokens(word) != word
		}
		// Folding one prefix joins the paths beneath it, which may crowd the next.
		for range deepest {
			routes, before := &Routes{folds: folds}, len(crowded)
			s.group(routes)
			if maps.Copy(crowded, routes.crowded); len(crowded) == before {
				break
			}
			if common == nil {
				common = s.commonFirstWords()
			}
		}
	})
	return s.routeNames, s.routeOf
}

// RoutesIn is Routes with AnyID in place of every part of a path that is not among some words. Nil keeps all parts.
func (s *Source) RoutesIn(words map[string]bool) (names []string, of []uint16) {
	all, routeOf := s.Routes()
	if words == nil {
		return all, routeOf
	}
	moved := make([]uint16, len(all))
	for i, name := range all {
		if method, path, isHTTP := strings.Cut(name, " /"); isHTTP {
			parts := strings.Split(path, "/")
			for j, part := range parts {
				if part != "" && !words[part] {
					parts[j] = AnyID
				}
			}
			name = method + " /" + strings.Join(parts, "/")
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		moved[i] = uint16(slices.Index(names, name))
	}
	of = make([]uint16, len(routeOf))
	for i, route := range routeOf {
		of[i] = moved[route]
	}
	return names, of
}

func (s *Source) group(routes *Routes) {
	index := map[string]uint16{}
	s.routeNames, s.routeOf = nil, make([]uint16, len(s.Requests))
	for n, r := range s.Requests {
		name := r.uri.text
		if !r.GRPC {
			name = routes.Of(r.Method, r.uri.withIDs())
		}
		if _, known := index[name]; !known && len(index) >= MostRoutes {
			name = OtherRoutes
		}
		if _, known := index[name]; !known {
			index[name], s.routeNames = uint16(len(s.routeNames)), append(s.routeNames, name)
		}
		s.routeOf[n] = index[name]
	}
}

// commonFirstWords returns the words that start one path in a hundred, in a sample of the requests.
// They keep their names when a log also has many rare ones, such as those that scanners try.
func (s *Source) commonFirstWords() map[string]bool {
	const sampleSize = 10_000
	counts, sampled := map[string]int{}, min(sampleSize, len(s.Requests))
	for i := range sampled {
		word := strings.TrimPrefix(s.Requests[int64(i)*int64(len(s.Requests))/int64(sampled)].uri.text, "/")
		if end := strings.IndexAny(word, "/?;"); end >= 0 {
			word = word[:end]
		}
		counts[word]++
	}
	common := map[string]bool{}
	for word, n := range counts {
		if n > 1 && n*100 >= sampled {
			common[word] = true
		}
	}
	return common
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
