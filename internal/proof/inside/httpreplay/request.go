package httpreplay

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

// request describes an HTTP request alike in both processes, and without its secrets.
type request struct {
	method, host, path string
	query              string
	headers, tracing   []string
	body               string
}

var (
	secretName = regexp.MustCompile(`(?i)auth|cookie|token|secret|passw|key|sig|session|credential`)
	// These differ between two requests that ask the same, so they do not choose the reply.
	tracingHeader = regexp.MustCompile(`(?i)^(traceparent|tracestate|baggage|b3|x-b3-.*|.*(request|correlation|trace)-id)$`)
	// These concern only how the request is carried.
	transportHeaders = []string{"Connection", "Keep-Alive", "Content-Length", "Transfer-Encoding"}
)

func describe(req *http.Request, body []byte) *request {
	r := &request{
		method: cmp.Or(req.Method, http.MethodGet),
		host:   replay.WithoutPorts(req.URL.Scheme + "://" + req.URL.Host),
		path:   cmp.Or(req.URL.EscapedPath(), "/"),
		body:   replay.WithoutPorts(string(body)),
	}
	if req.URL.RawQuery != "" {
		parameters := strings.Split(req.URL.RawQuery, "&")
		for i, parameter := range parameters {
			if name, value, ok := strings.Cut(parameter, "="); ok {
				parameters[i] = name + "=" + masked(name, value)
			}
		}
		r.query = "?" + strings.Join(parameters, "&")
	}
	if req.Host != "" && req.Host != req.URL.Host {
		r.headers = append(r.headers, "Host: "+replay.WithoutPorts(req.Host))
	}
	for name, values := range req.Header {
		name = http.CanonicalHeaderKey(name)
		line := name + ": " + masked(name, strings.Join(values, ", "))
		if tracingHeader.MatchString(name) {
			r.tracing = append(r.tracing, line)
		} else if !slices.Contains(transportHeaders, name) {
			r.headers = append(r.headers, line)
		}
	}
	slices.Sort(r.headers)
	slices.Sort(r.tracing)
	return r
}

func masked(name, value string) string {
	if secretName.MatchString(name) {
		return fmt.Sprintf("(hash %08x)", uint32(replay.Hash(value)))
	}
	return replay.WithoutPorts(value)
}

func (r *request) changes() bool {
	return r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodOptions
}

// name leaves out the query, the headers and the body.
func (r *request) name() string { return r.method + " " + replay.Clip(r.host+r.path) }

func (r *request) note(invented bool) {
	text := r.name() + replay.Clip(r.query)
	if headers := slices.Concat(r.headers, r.tracing); len(headers) > 0 {
		text += " with " + replay.Clip(strings.Join(headers, "; "))
	}
	if r.body != "" {
		text += " and the body " + strconv.Quote(replay.Clip(r.body))
	}
	system.Note(system.Request{Text: text, Changes: r.changes(), Invented: invented})
}

// exactKey is that of the reply to this very request.
func (r *request) exactKey() replay.Key {
	return replay.Key{
		Group:   r.method + " " + r.host + path.Dir(r.path),
		Request: strings.Join(slices.Concat([]string{r.path, r.query, r.body}, r.headers), "\n"),
	}
}

// sampleKeys are those of the first success for the same path, for one that differs in a single part, and for the
// same host, best first.
func (r *request) sampleKeys() []replay.Key {
	group := "sample " + r.method + " " + r.host
	keys := []replay.Key{{Group: group + path.Dir(r.path), Request: r.path}}
	const maxParts = 8
	parts := strings.SplitN(r.path, "/", maxParts)
	for i := len(parts) - 1; i > 0; i-- {
		pattern := slices.Clone(parts)
		pattern[i] = "*"
		keys = append(keys, replay.Key{Group: group + " " + strconv.Itoa(i), Request: strings.Join(pattern, "/")})
	}
	return append(keys, replay.Key{Group: group})
}
