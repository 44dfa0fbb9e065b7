package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// The kinds of difference.
const (
	kindValue   = "value"
	kindMissing = "missing"
	kindAdded   = "added"
	kindType    = "type"
	kindLength  = "length"
	kindOrder   = "order"
)

// The fields that are not in a header or in the body.
const (
	fieldReply  = "reply"
	fieldStatus = "status"
	fieldBody   = "body"
	fieldHeader = "header "
)

// key is the smallest thing that can be noise. A field whose value varies must still be there,
// and the words of a text must still be right when one of them is a time.
type key struct {
	field, kind string
	word        int // from 1; zero is the whole value
}

// change is an example of a difference.
type change struct {
	name             string // of the header or the JSON member
	old, new         string
	oldWord, newWord string
	secret           bool
}

// mostChanges bounds the work for two replies that have nothing in common.
const mostChanges = 500

// differ gathers the differences of two replies.
type differ struct {
	changes map[key]change
	ignore  []string
	masker  traffic.Masker
	// ownAddress undoes the one way in which servers on two ports must differ.
	ownAddress func(string) string
}

// place is where a value stands.
type place struct {
	field, name string
	secret      bool
}

// transferHeaders say how a reply was sent, not what it is.
var transferHeaders = []string{"Age", "Connection", "Content-Encoding", "Content-Length", "Date", "Keep-Alive", "Server-Timing", "Trailer", "Transfer-Encoding"}

func (m *Mirror) diff(old, new *reply) map[key]change {
	d := &differ{changes: map[key]change{}, ignore: m.Ignore, masker: m.Masker, ownAddress: func(text string) string {
		return strings.ReplaceAll(text, new.from.origin.Host, old.from.origin.Host)
	}}
	switch {
	case new.err != nil:
		d.add(place{field: fieldReply}, kindMissing, strconv.Itoa(old.status), load.ErrorKind(new.err))
	case old.status != new.status: // the rest follows from it
		d.add(place{field: fieldStatus, name: fieldStatus}, kindValue, strconv.Itoa(old.status), strconv.Itoa(new.status))
	default:
		d.headers(old.header, new.header)
		d.bodies(old, new)
	}
	return d.changes
}

func (d *differ) ignored(p place) bool {
	return slices.ContainsFunc(d.ignore, func(name string) bool {
		return strings.EqualFold(name, p.name) || name == p.field || fieldBody+"."+name == p.field
	})
}

func (d *differ) add(p place, kind, old, new string) {
	d.put(p, key{field: p.field, kind: kind}, change{old: old, new: new, oldWord: old, newWord: new})
}

func (d *differ) put(p place, k key, c change) {
	if _, seen := d.changes[k]; !seen && len(d.changes) < mostChanges && !d.ignored(p) {
		c.name, c.secret = p.name, p.secret
		d.changes[k] = c
	}
}

func (d *differ) headers(old, new http.Header) {
	names := maps.Clone(old)
	maps.Copy(names, new)
	for name := range names {
		before, after := strings.Join(old[name], ", "), strings.Join(new[name], ", ")
		if slices.Contains(transferHeaders, name) || slices.Equal(old[name], new[name]) {
			continue
		}
		switch p := (place{fieldHeader + name, name, d.masker.Secret(name)}); {
		case new[name] == nil:
			d.add(p, kindMissing, before, "")
		case old[name] == nil:
			d.add(p, kindAdded, "", after)
		case name != "Etag": // it is opaque, and often made of a file's time or the compressed bytes
			d.words(p, before, after)
		}
	}
}

func (d *differ) bodies(old, new *reply) {
	p := place{field: fieldBody}
	if d.ignored(p) {
		return
	}
	if new.large || new.stream {
		d.add(p, kindLength, unit.Bytes(float64(len(old.body))), "a stream, or more than the limit")
		return
	}
	if bytes.Equal(old.body, new.body) && slices.Equal(old.header["Content-Encoding"], new.header["Content-Encoding"]) {
		return
	}
	before, oldErr := old.content()
	after, newErr := new.content()
	switch {
	case oldErr != nil: // the bytes as they came are all that there is
		d.add(p, kindValue, describeBytes(old.body), describeBytes(new.body))
	case newErr != nil:
		d.add(p, kindType, describeBytes(before), "does not decompress: "+newErr.Error())
	case bytes.Equal(before, after), d.json(p, before, after):
	case isText(old, before) && isText(new, after):
		d.lines(string(before), string(after))
	default:
		d.add(p, kindValue, describeBytes(before), describeBytes(after))
	}
}

func isText(r *reply, content []byte) bool {
	return (utf8.Valid(content) || strings.HasPrefix(r.header.Get("Content-Type"), "text/")) && bytes.IndexByte(content, 0) < 0
}

func describeBytes(content []byte) string {
	return fmt.Sprintf("%s with the hash %.4x", unit.Bytes(float64(len(content))), sha256.Sum256(content))
}

func (d *differ) lines(old, new string) {
	before, after := strings.Split(old, "\n"), strings.Split(new, "\n")
	for i := range min(len(before), len(after)) {
		if before[i] == after[i] {
			continue
		}
		if len(before) != len(after) || len(d.changes) >= mostChanges {
			break
		}
		d.words(place{field: fmt.Sprintf("%s line %d", fieldBody, i+1)}, before[i], after[i])
	}
	if len(before) != len(after) {
		d.add(place{field: fieldBody}, kindLength, unit.Plural(len(before), "line"), unit.Plural(len(after), "line"))
	}
}

// wordPattern splits text into words and what lies between. A time, a UUID or base64 is one word.
var wordPattern = regexp.MustCompile(`[^\s<>"',;=&?(){}\[\]]+|[\s<>"',;=&?(){}\[\]]+`)

func (d *differ) words(p place, old, new string) {
	if old == new || old == d.ownAddress(new) {
		return
	}
	before, after := wordPattern.FindAllString(old, -1), wordPattern.FindAllString(new, -1)
	if len(before) != len(after) {
		d.add(p, kindValue, old, new)
		return
	}
	for i, word := range before {
		if word != after[i] && word != d.ownAddress(after[i]) {
			d.put(p, key{p.field, kindValue, i + 1}, change{old: old, new: new, oldWord: word, newWord: after[i]})
		}
	}
}

// example returns the two values as they may be shown: masked, and cut to where the word is.
func (c change) example(masker traffic.Masker) (old, new string) {
	const longest, lead = 80, 30
	show := func(text, word, other string) string {
		if c.secret && text != "" {
			return redact.Mask
		}
		text, at := masker.Text(text), 0
		if len(text) <= longest {
			return text
		}
		if len(word) < longest {
			at = max(0, strings.Index(text, word))
		} else {
			for other = masker.Text(other); at < min(len(text), len(other)) && text[at] == other[at]; {
				at++
			}
		}
		start := max(0, at-lead)
		end := min(len(text), start+longest)
		return strings.Repeat("...", min(1, start)) + strings.ToValidUTF8(text[start:end], "") + strings.Repeat("...", min(1, len(text)-end))
	}
	return show(c.old, c.oldWord, c.new), show(c.new, c.newWord, c.old)
}
