package traffic

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errNoRequest = errors.New("it is not a request")

// parseLine reads one line of a recording or an access log. The format is empty for any other line.
func parseLine(line string) (e Entry, format string, err error) {
	// A collector may put a time or a container's name before the object.
	if start := strings.IndexByte(line, '{'); start >= 0 {
		if recordingMark.MatchString(line[start:]) {
			e, err = parseRecorded(line[start:])
			return e, Recording, err
		}
		var object map[string]any
		if json.Unmarshal([]byte(line[start:]), &object) == nil {
			return parseObject(flatten(object))
		}
	}
	return parseText(line)
}

// parseCommon reads the common and the combined format, whatever comes before or after:
//
//	HOST - USER [TIME] "REQUEST" STATUS SIZE "REFERER" "AGENT"
func parseCommon(line string) (e Entry, format string, err error) {
	before, rest, _ := strings.Cut(line, `] "`)
	request, rest, closed := cutQuoted(rest)
	status, rest, _ := strings.Cut(strings.TrimSpace(rest), " ")
	if e.Status, err = strconv.Atoi(status); !closed || (err != nil && status != "-") {
		return e, "", errNoRequest
	}
	var texts [2]string
	for i := range texts {
		_, rest, _ = strings.Cut(rest, `"`)
		texts[i], rest, _ = cutQuoted(rest)
	}
	e.Time, e.Header = ParseTime(before[strings.LastIndexByte(before, '[')+1:]), loggedHeader(texts[0], texts[1])
	e.Method, e.URI = splitRequestLine(request)
	return e, AccessLog, nil
}

// cutQuoted reads up to a closing quote. Servers escape with a backslash.
func cutQuoted(text string) (field, rest string, closed bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return unescape(text[:i]), text[i+1:], true
		}
	}
	return "", "", false
}

var logEscape = regexp.MustCompile(`\\(x[0-9a-fA-F]{2}|["\\])`)

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return logEscape.ReplaceAllStringFunc(field, func(escape string) string {
		text, _ := strconv.Unquote(`"` + escape + `"`) // the pattern allows only what Go does
		return text
	})
}

func splitRequestLine(line string) (method, uri string) {
	method, uri, _ = strings.Cut(line, " ")
	if end := strings.LastIndex(uri, " HTTP/"); end >= 0 {
		uri = uri[:end]
	}
	return method, strings.TrimSpace(uri)
}

// loggedHeader is what a log keeps of a request's headers, with the defaults of a load for the rest.
func loggedHeader(referer, agent string) http.Header {
	if agent == "" || agent == "-" {
		agent = "whet"
	}
	header := http.Header{"User-Agent": {agent}, "Accept-Encoding": {browserEncodings}}
	if referer != "" && referer != "-" {
		header["Referer"] = []string{referer}
	}
	return header
}

// fields is a JSON object by its paths, in lower case and with no punctuation, so that
// request.method, request_method and RequestMethod are one name.
type fields map[string]any

var punctuation = strings.NewReplacer("_", "", ".", "", "-", "", "@", "")

func fieldName(key string) string { return punctuation.Replace(strings.ToLower(key)) }

func flatten(object map[string]any) fields {
	f := fields{}
	f.add("", object, 3)
	return f
}

func (f fields) add(prefix string, object map[string]any, depth int) {
	for key, value := range object {
		name := prefix + fieldName(key)
		switch v := value.(type) {
		case map[string]any:
			if depth > 0 {
				f.add(name, v, depth-1)
			}
		case []any: // the values of a header
			if len(v) > 0 {
				f[name] = v[0]
			}
		default:
			f[name] = v
		}
	}
}

func (f fields) first(names ...string) any {
	for _, name := range names {
		if value := f[name]; value != nil && value != "" && value != "-" {
			return value
		}
	}
	return nil
}

func (f fields) text(names ...string) string {
	text, _ := f.first(names...).(string)
	return text
}

// The names that nginx, Caddy, Traefik, Envoy, cloud load balancers and Go's loggers use.
var (
	methodKeys = []string{"method", "requestmethod", "httpmethod", "reqmethod", "httprequestmethod", "httprequestrequestmethod", "clientrequestmethod", "verb", "csmethod"}
	uriKeys    = []string{"requesturi", "uri", "url", "requesturl", "httpurl", "requrl", "requri", "httprequestrequesturl", "httprequesturl", "clientrequesturi", "urloriginal", "urlfull", "httptarget", "path", "requestpath", "httppath", "reqpath", "urlpath", "csuristem", "csuri"}
	queryKeys  = []string{"query", "querystring", "args", "rawquery", "urlquery", "requestquery", "csuriquery"}
	timeKeys   = []string{"starttime", "startutc", "time", "timestamp", "ts", "timeiso8601", "timelocal", "msec"}
	statusKeys = []string{"status", "statuscode", "downstreamstatus", "responsestatus", "responsestatuscode", "responsecode", "resstatus", "resstatuscode", "httpstatus", "httpstatuscode", "httprequeststatus", "httpresponsestatuscode", "edgeresponsestatus", "elbstatuscode", "scstatus", "code"}
	logKeys    = []string{"level", "msg", "message", "remoteaddr", "ip", "latency", "duration"}
)

func (f fields) request() (method, uri string) {
	if method, uri := splitRequestLine(f.text("request", "req", "requestline")); strings.Contains(uri, "/") {
		return method, uri
	}
	return f.text(methodKeys...), f.text(uriKeys...)
}

func (f fields) isRequest() bool {
	method, uri := f.request()
	return method != "" && uri != ""
}

func parseObject(f fields) (e Entry, format string, err error) {
	if !f.isRequest() {
		// Docker and log shippers wrap the server's line.
		if inner := strings.TrimSpace(f.text("log", "message", "msg", "textpayload")); inner != "" {
			return parseLine(inner)
		}
		return e, "", errNoRequest
	}
	e.Method, e.URI = f.request()
	if query := f.text(queryKeys...); query != "" && !strings.Contains(e.URI, "?") {
		e.URI += "?" + strings.TrimPrefix(query, "?")
	}
	e.Header = loggedHeader(f.text("referer", "httpreferer", "requestheadersreferer"), f.text("useragent", "httpuseragent", "requestheadersuseragent", "httprequestuseragent"))
	switch when := f.first(timeKeys...).(type) {
	case string:
		e.Time = ParseTime(strings.Trim(when, "[]"))
	case float64:
		e.Time = fromEpoch(when)
	}
	switch status := f.first(statusKeys...).(type) {
	case string:
		e.Status, _ = strconv.Atoi(status) // anything else is no status
	case float64:
		e.Status = int(status)
	}
	if upgrade := f.text("upgrade", "httpupgrade", "requestupgrade", "requestheadersupgrade"); upgrade != "" {
		e.Header.Set("Upgrade", upgrade)
	}
	return e, AccessLog, nil
}

var timeLayouts = []string{"02/Jan/2006:15:04:05 -0700", time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, "02/Jan/2006 15:04:05", "02/Jan/2006:15:04:05", "2006/01/02 15:04:05", "2006/01/02 - 15:04:05", http.TimeFormat}

// ParseTime reads a time as servers write it. It returns zero for text that is none.
func ParseTime(text string) time.Time {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	n, _ := strconv.ParseFloat(text, 64) // zero is out of range
	return fromEpoch(n)
}

// fromEpoch reads a count of seconds, milliseconds, microseconds or nanoseconds, told by its size.
func fromEpoch(n float64) time.Time {
	for perSecond := 1.0; perSecond <= 1e9; perSecond *= 1000 {
		if seconds := n / perSecond; seconds >= 1e8 && seconds < 1e10 {
			return time.UnixMicro(int64(math.Round(seconds * 1e6)))
		}
	}
	return time.Time{}
}
