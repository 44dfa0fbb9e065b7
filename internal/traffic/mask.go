package traffic

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/base/redact"
)

// Masker takes secrets out of requests. It knows them by the names of headers and fields, and by their shape.
type Masker struct {
	Names []string // that are secret besides the usual ones
}

var (
	secretPart = regexp.MustCompile(`(?i)token|secret|passw|passphrase|passcode|credential|cookie|authoriz|authentic|session|sessid|signature|csrf|xsrf|assertion|(?:api|access|private|subscription|signing|encryption)[_-]?key|(?:card|cc)[_-]?num|security[_-]?code`)
	// secretWord counts only as a whole word: "author" and "keyword" are no secrets.
	secretWord = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:auth|pass|pwd|pw|jwt|otp|pin|sid|sig|ssn|cvv|cvc)(?:$|[^a-z])`)
	wordStart  = regexp.MustCompile(`([a-z])([A-Z])`)
	pair       = regexp.MustCompile(`([^\s=&;?#/]+)=([^\s&;#]*)`)
)

// Secret reports whether a header or a field of this name holds a secret.
func (m Masker) Secret(name string) bool {
	return secretPart.MatchString(name) || secretWord.MatchString(wordStart.ReplaceAllString(name, "${1}_$2")) ||
		slices.ContainsFunc(m.Names, func(own string) bool { return strings.EqualFold(own, name) })
}

// Entry returns a copy with its secrets masked.
func (m Masker) Entry(e Entry) Entry {
	header := make(http.Header, len(e.Header))
	for name, values := range e.Header {
		if m.Secret(name) {
			header[name] = []string{redact.Mask}
			continue
		}
		for _, value := range values {
			header[name] = append(header[name], m.value(value))
		}
	}
	if encoding := header.Get("Content-Encoding"); encoding != "" {
		// What cannot be read cannot be masked, and so is not kept.
		e.Body, _ = Decompress(e.Body, encoding, largestFile/4)
		header.Del("Content-Encoding")
	}
	e.URI, e.Body, e.Header = m.URI(e.URI), m.body(e.Body, e.Header.Get("Content-Type")), header
	return e
}

// URI masks the secret fields of a query or a form, and leaves the rest as it is spelled.
func (m Masker) URI(uri string) string {
	mask := url.QueryEscape(redact.Mask)
	// OAuth's code is told from a country's or a product's by the state that comes with it.
	oauth := strings.Contains(uri, "state=") || strings.Contains(uri, "grant_type=")
	uri = pair.ReplaceAllStringFunc(uri, func(field string) string {
		spelled, value, _ := strings.Cut(field, "=")
		name, err := url.QueryUnescape(spelled)
		if err != nil {
			name = spelled
		}
		if value != "" && (m.Secret(name) || name == "key" || (oauth && name == "code")) {
			return spelled + "=" + mask
		}
		// A value can be a URL to return to, or JSON, with secrets of its own.
		if inner, err := url.QueryUnescape(value); err == nil {
			if masked := m.Text(inner); masked != inner {
				return spelled + "=" + url.QueryEscape(masked)
			}
		}
		return field
	})
	return byShape(uri, mask)
}

// value masks a header or a JSON string, which can be a URL with a query, or a document of its own.
func (m Masker) value(text string) string {
	if strings.Contains(text, "=") && !strings.ContainsAny(text, " \n\"<") {
		if masked := m.URI(text); masked != text {
			return masked
		}
	}
	return m.Text(text)
}

func (m Masker) body(body []byte, contentType string) []byte {
	kind, parameters, _ := mime.ParseMediaType(contentType) // without one, the content decides
	switch {
	case json.Valid(body):
		return m.json(body)
	case strings.HasPrefix(kind, "multipart/"):
		return m.parts(body, parameters["boundary"])
	case syntaxOf(kind) == inForm && !bytes.ContainsAny(body, " \n\"<"):
		return []byte(m.URI(string(body)))
	case utf8.Valid(body), strings.HasPrefix(kind, "text/"), syntaxOf(kind) != inText, strings.HasSuffix(kind, "xml"):
		return []byte(m.Text(string(body)))
	}
	return redact.Overwrite(body)
}

// json masks valid JSON in place. Values keep their types, so that a server still accepts them.
func (m Masker) json(body []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var out []byte
	var within []bool // for each open object or array, whether all of it is secret
	end, secret := 0, false
	// In {"name": "password", "value": "x"}, one member names the other.
	key, namedAt := "", -1
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return append(out, body[end:]...)
		}
		stop := int(decoder.InputOffset())
		replace := func(value any) {
			spelled, _ := json.Marshal(value) // a string or a number cannot fail
			start = stop - len(bytes.TrimLeft(body[start:stop], " \t\r\n,:"))
			out, end = append(append(out, body[end:start]...), spelled...), stop
		}
		secret = secret || (len(within) > 0 && within[len(within)-1])
		switch t := token.(type) {
		case json.Delim:
			if t == '{' || t == '[' {
				within = append(within, secret)
			} else {
				if len(within) == namedAt {
					namedAt = -1
				}
				within = within[:len(within)-1]
			}
		case json.Number:
			if secret || isCard(t.String()) {
				replace(0)
			}
		case string:
			if bytes.HasPrefix(bytes.TrimLeft(body[stop:], " \t\r\n"), []byte(":")) {
				key = strings.ToLower(t)
				secret = m.Secret(t) || (len(within) == namedAt && strings.HasPrefix(key, "value"))
				continue
			}
			if slices.Contains([]string{"name", "key", "field"}, key) && m.Secret(t) {
				namedAt = len(within)
			}
			if secret {
				replace(redact.Mask)
			} else if masked := m.value(t); masked != t {
				replace(masked)
			}
		}
		secret = false
	}
}

// parts masks the fields of a multipart form. It returns nothing for one that cannot be read.
func (m Masker) parts(body []byte, boundary string) []byte {
	var out bytes.Buffer
	reader, writer := multipart.NewReader(bytes.NewReader(body), boundary), multipart.NewWriter(&out)
	for err := writer.SetBoundary(boundary); err == nil; {
		var part *multipart.Part
		if part, err = reader.NextRawPart(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			_ = writer.Close() // a Buffer cannot fail
			return out.Bytes()
		} else if err != nil {
			break
		}
		var content []byte
		content, err = io.ReadAll(part)
		if m.Secret(part.FormName()) {
			content = []byte(redact.Mask)
		}
		to, _ := writer.CreatePart(part.Header)
		_, _ = to.Write(m.body(content, part.Header.Get("Content-Type")))
	}
	return nil
}
