package traffic

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// This file reads the access logs that are neither JSON nor in the common format.

var (
	colour = regexp.MustCompile(`\x1b\[[\d;]*m`)
	// namedValue is a field of logfmt, as slog, logrus and Heroku's router write it.
	namedValue = regexp.MustCompile(`([\w.@-]+)=("(?:[^"\\]|\\.)*"|\S*)`)

	// loggedRequest is a method and then a path or a URL, which may be quoted or in a column of its own.
	loggedRequest = regexp.MustCompile(`(?:^|[\s"|\[])(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)[\s|]+("?)((?:/|https?://)[^\s"]*)( HTTP/[\d.]+)?"?`)
	// A status stands right after the request, after Squid's result code, or else as a word of its own.
	statusAfter = regexp.MustCompile(`^(?: from \S+ -)? ([1-5]\d\d)(?:\s|$)`)
	squidStatus = regexp.MustCompile(`\s[A-Z_]+/([1-5]\d\d)\s`)
	statusWord  = regexp.MustCompile(`(?:^|[\s|])([1-5]\d\d)(?:[\s|]|$)`)
	loggedTime  = regexp.MustCompile(`\d\d/[A-Z][a-z]{2}/\d{4}[: ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4})?|\d{4}[-/]\d\d[-/]\d\d(?:T| | - )\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?|^\d{10}\.\d+`)
)

// parseText reads a line that is not JSON. The format is empty if it holds no request.
func parseText(line string) (e Entry, format string, err error) {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	if e, format, err = parseCommon(line); format != "" {
		return e, format, err
	}
	if f := namedFields(line); f.isRequest() {
		return parseObject(f)
	}
	return parseLoose(line)
}

// namedFields reads LTSV or logfmt.
func namedFields(line string) fields {
	f := fields{}
	if strings.Contains(line, "\t") {
		for field := range strings.SplitSeq(line, "\t") {
			name, value, _ := strings.Cut(field, ":")
			f[fieldName(name)] = value
		}
	}
	for _, m := range namedValue.FindAllStringSubmatch(line, -1) {
		value, err := strconv.Unquote(m[2])
		if err != nil {
			value = m[2]
		}
		if name := fieldName(m[1]); f[name] == nil {
			f[name] = value
		}
	}
	if f.first(timeKeys...) == nil {
		f["time"] = loggedTime.FindString(line)
	}
	return f
}

// parseLoose finds a request wherever it stands, as in the logs of HAProxy, AWS's load balancers,
// Squid, Gin, chi and Fiber. A line that only mentions a path has no status, protocol or quotes.
func parseLoose(line string) (e Entry, format string, err error) {
	at := loggedRequest.FindStringSubmatchIndex(line)
	if at == nil {
		return e, "", errNoRequest
	}
	before, after := line[:at[2]], line[at[1]:]
	for _, m := range [][]string{statusAfter.FindStringSubmatch(after), squidStatus.FindStringSubmatch(before), statusWord.FindStringSubmatch(before)} {
		if m != nil && e.Status == 0 {
			e.Status, _ = strconv.Atoi(m[1]) // the patterns allow only digits
		}
	}
	quoted, hasProtocol := at[5] > at[4], at[8] >= 0
	if e.Status == 0 && !quoted && (!hasProtocol || before == "") {
		return e, "", errNoRequest
	}
	e.Method, e.URI = line[at[2]:at[3]], line[at[6]:at[7]]
	if quoted { // Gin quotes the path after it has decoded it, so it may hold spaces
		e.URI, _, _ = cutQuoted(line[at[6]:])
	}
	agent := ""
	if rest, ok := strings.CutPrefix(after, ` "`); ok {
		agent, _, _ = cutQuoted(rest)
	}
	e.Time, e.Header = ParseTime(loggedTime.FindString(before+after)), loggedHeader("", agent)
	return e, AccessLog, nil
}

// parseColumns reads a line of the W3C extended format, which IIS and CloudFront write. Its columns
// are named by an earlier line that starts with "#Fields:".
func parseColumns(columns []string, line string) (e Entry, format string, err error) {
	values := strings.Split(line, "\t")
	if len(values) == 1 {
		values = strings.Fields(line)
	}
	f := fields{}
	for i, value := range values[:min(len(values), len(columns))] {
		f[fieldName(columns[i])] = value
	}
	if date := f.text("date"); date != "" {
		f["time"] = date + " " + f.text("time")
	}
	// A space in a header is written as + or %20.
	f["useragent"], _ = url.QueryUnescape(f.text("cs(useragent)"))
	f["referer"] = f.text("cs(referer)")
	return parseObject(f)
}
