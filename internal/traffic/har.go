package traffic

import (
	"encoding/json"
	"errors"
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
		Method, URL string
		Headers     []harPair
		PostData    struct {
			MimeType, Text string
			Params         []harPair
		}
	}
}

func (l *Log) parseHAR(text string) error {
	var file struct {
		Log struct{ Entries []json.RawMessage }
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return fault.New("%s is a HAR file that is damaged or cut short: %v", l.Name, err).Try("export it again")
	}
	if len(file.Log.Entries) > mostEntries {
		return l.tooMany("requests")
	}
	for i, raw := range file.Log.Entries {
		e, err := parseHAREntry(raw)
		l.add(i+1, e, err)
	}
	return nil
}

func parseHAREntry(raw []byte) (Entry, error) {
	var h harEntry
	if json.Unmarshal(raw, &h) != nil {
		return Entry{}, errors.New("its fields are not those of a HAR entry")
	}
	post := h.Request.PostData
	e := Entry{Time: ParseTime(h.StartedDateTime), Method: h.Request.Method, URI: h.Request.URL, Header: http.Header{}, Body: []byte(post.Text), Status: h.Response.Status}
	for _, header := range h.Request.Headers {
		e.Header.Add(header.Name, header.Value)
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
