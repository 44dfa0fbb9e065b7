package traffic

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"whet.example/whet/internal/base/fault"
)

type harPair struct{ Name, Value string }

type harEntry struct {
	StartedDateTime string
	Response        struct{ Status int }
	Request         struct {
		Method, URL      string
		Headers, Cookies []harPair
		PostData         struct {
			MimeType, Text string
			Params         []harPair
		}
	}
}

// parseHAR holds one entry in memory at a time.
func (l *Log) parseHAR(text io.Reader) error {
	l.Format = HAR
	decoder := json.NewDecoder(&withoutContent{from: text})
	err := inMember(decoder, "log", func() error {
		return inMember(decoder, "entries", func() error { return l.parseHAREntries(decoder) })
	})
	switch {
	case errors.Is(err, errTooMany):
		return l.tooMany("requests")
	case err != nil:
		return fault.New("%s is a HAR file that is damaged or cut short: %v", l.Name, err).Try("export it again")
	}
	return l.finish()
}

// inMember reads an object, and leaves the value of one member to read.
func inMember(decoder *json.Decoder, name string, read func() error) error {
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		if key, err = decoder.Token(); key == name {
			err = read()
		} else if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}

var errTooMany = errors.New("too many entries")

func (l *Log) parseHAREntries(decoder *json.Decoder) error {
	if start, err := decoder.Token(); err != nil || start != json.Delim('[') {
		return errors.New("its entries are not a list")
	}
	for number := 1; decoder.More(); number++ {
		if number > mostEntries {
			return errTooMany
		}
		var h harEntry
		err := decoder.Decode(&h)
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
			l.add(number, Entry{}, errors.New("its fields are not those of a HAR entry"))
			continue
		} else if err != nil {
			return err
		}
		e, err := h.entry()
		l.add(number, e, err)
	}
	_, err := decoder.Token()
	return err
}

func (h *harEntry) entry() (Entry, error) {
	post := h.Request.PostData
	e := Entry{Time: ParseTime(h.StartedDateTime), Method: h.Request.Method, URI: h.Request.URL, Header: http.Header{}, Body: []byte(post.Text), Status: h.Response.Status}
	for _, header := range h.Request.Headers {
		e.Header.Add(header.Name, header.Value)
	}
	// Some tools list the cookies only apart from the headers.
	if e.Header["Cookie"] == nil {
		for _, cookie := range h.Request.Cookies {
			e.Header.Add("Cookie", cookie.Name+"="+cookie.Value)
		}
	}
	if post.Text == "" && len(post.Params) > 0 {
		if syntaxOf(post.MimeType) != inForm {
			return e, errors.New("the browser did not save its body")
		}
		var fields []string
		for _, p := range post.Params {
			fields = append(fields, url.QueryEscape(p.Name)+"="+url.QueryEscape(p.Value))
		}
		e.Body = []byte(strings.Join(fields, "&"))
	}
	if len(e.Body) > 0 && post.MimeType != "" && e.Header.Get("Content-Type") == "" {
		e.Header.Set("Content-Type", post.MimeType)
	}
	return e, nil
}

// withoutContent empties every object that is the value of a member named "content". In a HAR file
// that is a response's body, which can be most of the file, and which a json.Decoder would hold in
// memory several times over only to skip it.
type withoutContent struct {
	from              io.Reader
	inString, escaped bool
	last              []byte // the start of the latest string
	depth             int    // of braces, within such an object
}

func (w *withoutContent) Read(p []byte) (int, error) {
	const member = "content"
	n, err := w.from.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		wasInside := w.depth > 0
		switch {
		case w.escaped:
			w.escaped = false
		case b == '"':
			w.inString = !w.inString
			if w.inString {
				w.last = w.last[:0]
			}
		case w.inString:
			w.escaped = b == '\\'
			if len(w.last) <= len(member) {
				w.last = append(w.last, b)
			}
		case b == '{' && (wasInside || string(w.last) == member):
			w.depth++
		case b == '}' && wasInside:
			w.depth--
		case b == ',':
			w.last = w.last[:0]
		}
		if !wasInside || w.depth == 0 {
			kept = append(kept, b)
		}
	}
	return len(kept), err
}
