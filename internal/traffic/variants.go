package traffic

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// Variant is one of a load's requests, with one thing left out or changed. A load that always logs in
// rightly never reaches the code that refuses a caller, and its variants do.
type Variant struct {
	Entry
	Origin *url.URL
	Change string // as in "without its Cookie header"; it names no value
}

const (
	mostVariants = 32
	// mostOfCredentials leaves room for some variants of parameters.
	mostOfCredentials = 24
)

// Variants returns a few variants of the first GET or HEAD request of each route. They are the same
// whenever they are made.
func (s *Source) Variants() []Variant {
	_, routeOf := s.Routes()
	seen := map[uint16]bool{}
	var credentials, parameters [][]Variant
	for i, r := range s.Requests {
		if seen[routeOf[i]] || (r.Method != http.MethodGet && r.Method != http.MethodHead) {
			continue
		}
		seen[routeOf[i]] = true
		original := Variant{Entry: s.Entry(int64(i)), Origin: r.Origin}
		if overridesMethod(original.Entry) {
			continue
		}
		secret, plain := original.ofQuery()
		credentials, parameters = append(credentials, append(original.ofHeaders(), secret...)), append(parameters, plain)
	}
	variants := inTurn(credentials, mostOfCredentials)
	return append(variants, inTurn(parameters, mostVariants-len(variants))...)
}

// overridesMethod reports whether a request asks to be taken for one of another method.
func overridesMethod(e Entry) bool {
	return headerValue(e.Header, "X-Http-Method-Override") != "" || strings.Contains(e.URI, "_method=")
}

// inTurn takes the first of each list, then the second of each, and so on.
func inTurn(lists [][]Variant, most int) (taken []Variant) {
	for i := range most {
		for _, list := range lists {
			if i < len(list) && len(taken) < most {
				taken = append(taken, list[i])
			}
		}
	}
	return taken
}

// isCredential is wider than what is masked, since it costs only a request to try a name in vain.
func isCredential(name string) bool {
	return Masker{}.Secret(name) || strings.HasSuffix(strings.ToLower(name), "key")
}

// ofHeaders changes each credential, and leaves it out. The changed one comes first, since code that
// refuses a wrong credential mostly refuses a missing one too.
func (v Variant) ofHeaders() (variants []Variant) {
	for _, name := range slices.Sorted(maps.Keys(v.Header)) {
		if !isCredential(name) {
			continue
		}
		wrong, missing := v, v
		wrong.Header, wrong.Change = v.Header.Clone(), "with a wrong "+name+" header"
		for i, value := range v.Header[name] {
			wrong.Header[name][i] = wrongHeader(name, value)
		}
		missing.Header, missing.Change = v.Header.Clone(), "without its "+name+" header"
		delete(missing.Header, name)
		variants = append(variants, wrong, missing)
	}
	return variants
}

var cookieValue = regexp.MustCompile(`=[^;]*`)

func wrongHeader(name, value string) string {
	if strings.EqualFold(name, "Cookie") {
		return cookieValue.ReplaceAllStringFunc(value, func(content string) string { return "=" + wrongSecret(content[1:]) })
	}
	scheme, secret, hasScheme := strings.Cut(value, " ")
	if !hasScheme {
		return wrongSecret(value)
	}
	login, err := base64.StdEncoding.DecodeString(secret)
	if user, password, isLogin := strings.Cut(string(login), ":"); err == nil && isLogin && strings.EqualFold(scheme, "Basic") {
		if password == "" {
			return BasicAuth(overwrite(user), "") // the name is an API key
		}
		return BasicAuth(user, overwrite(password))
	}
	return scheme + " " + wrongSecret(secret)
}

// wrongSecret keeps a secret's form, so that it gets as far as the check of its value. Of a token
// such as a JWT or ID:KEY, only the last part changes.
func wrongSecret(secret string) string {
	kept := strings.LastIndexAny(strings.TrimRight(secret, ".:"), ".:") + 1
	wrong := secret[:kept] + overwrite(secret[kept:])
	if kept > 0 {
		redact.Also(wrong) // it holds part of the real one, and a service may echo it
	}
	return wrong
}

var escapeOrCharacter = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[\pL\pN]`)

// overwrite returns other text of the same form, in which no letter or digit tells of the original.
// Hexadecimal, base64 and escaped text stay valid.
func overwrite(text string) string {
	for _, filler := range []string{"0", "1"} {
		other := escapeOrCharacter.ReplaceAllStringFunc(text, func(part string) string {
			if part[0] == '%' {
				return part
			}
			return filler
		})
		if other != text {
			return other
		}
	}
	return text + "0"
}

// ofQuery changes each parameter, and leaves it out. The rest of the query stays as it was spelled.
func (v Variant) ofQuery() (credentials, others []Variant) {
	path, query, _ := strings.Cut(v.URI, "?")
	fields := strings.Split(query, "&")
	with := func(i int, change string, replacement ...string) Variant {
		changed := v
		changed.URI = strings.TrimSuffix(path+"?"+strings.Join(slices.Concat(fields[:i], replacement, fields[i+1:]), "&"), "?")
		changed.Change = change
		return changed
	}
	for i, field := range fields {
		name, value, named := strings.Cut(field, "=")
		if !named {
			continue // a bare word may be a secret, which the description would show
		}
		missing := with(i, "without its parameter "+name)
		if isCredential(name) {
			credentials = append(credentials, with(i, "with a wrong parameter "+name, name+"="+wrongSecret(value)), missing)
			continue
		}
		others = append(others, missing)
		if other, ok := otherValue(name, value); ok {
			others = append(others, with(i, "with another value of its parameter "+name, name+"="+other))
		}
	}
	return credentials, others
}

var (
	addressName = regexp.MustCompile(`(?i)host|ur[il]|addr|port$|server|domain|endpoint|target|upstream`)
	plainValue  = regexp.MustCompile(`^(?:[\w+,-]|%20)*[0-9A-Za-z]$`)
)

// otherValue changes the last character of a word or a number, so that a size stays about as large.
// It leaves alone what could be an address, since the service might then connect to another host.
func otherValue(name, value string) (string, bool) {
	if addressName.MatchString(name) || !plainValue.MatchString(value) || strings.HasSuffix(value, "%20") {
		return "", false
	}
	last := value[len(value)-1]
	if last == '9' || last == 'z' || last == 'Z' {
		last--
	} else {
		last++
	}
	return value[:len(value)-1] + string(last), true
}
