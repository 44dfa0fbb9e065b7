package traffic

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"time"
	"unicode/utf8"
)

// recorded is one line of a recording, as docs/mirror.md gives it. Each line names its format, so
// that what grep, tail or cat makes of recordings is a recording too.
type recorded struct {
	Whet   int         `json:"whet"`
	Time   time.Time   `json:"time"`
	Method string      `json:"method"`
	Host   string      `json:"host,omitempty"`
	URI    string      `json:"uri"`
	Header http.Header `json:"header,omitempty"`
	Text   string      `json:"body,omitempty"`
	Bytes  []byte      `json:"body_base64,omitempty"`
	Status int         `json:"status,omitempty"`
}

// recordingMark finds the key first, as whet writes it, or last, where a tool that sorts keys puts it.
var recordingMark = regexp.MustCompile(`^\{\s*"whet"\s*:|"whet"\s*:\s*\d+\s*\}$`)

// Record writes the entry as one line of a recording.
func (e Entry) Record(w io.Writer) error {
	line := recorded{Whet: 1, Time: e.Time.UTC(), Method: e.Method, Host: e.Host, URI: e.URI, Header: e.Header, Bytes: e.Body, Status: e.Status}
	if utf8.Valid(e.Body) {
		line.Text, line.Bytes = string(e.Body), nil
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

func parseRecorded(line string) (Entry, error) {
	var r recorded
	if err := json.Unmarshal([]byte(line), &r); r.Whet > 1 {
		return Entry{}, errors.New("a newer whet recorded it")
	} else if err != nil {
		return Entry{}, errors.New("it is damaged or cut short")
	}
	return Entry{Time: r.Time, Method: r.Method, Host: r.Host, URI: r.URI, Header: r.Header, Body: append(r.Bytes, r.Text...), Status: r.Status}, nil
}
