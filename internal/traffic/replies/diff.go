package replies

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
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
	kindDigest  = "digest" // of a body that is too large to compare by its parts
	kindFormat  = "format"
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
const mostChanges = 10_000

// differ gathers the differences of two replies.
type differ struct {
	Rules
	changes map[key]change
	// obstacle is set if the replies could not be compared to their end.
	obstacle string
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

func (r Rules) diff(old, new *Reply) *differ {
	d := &differ{Rules: r, changes: map[key]change{}, ownAddress: func(text string) string {
		return strings.ReplaceAll(text, new.Host, old.Host)
	}}
	switch d.obstacle = Obstacle(old, new); {
	case d.obstacle != "", old.Err != nil && new.Err != nil:
	case new.Err != nil:
		d.add(place{field: fieldReply}, kindMissing, load.StatusName(old.Status), load.ErrorKind(new.Err))
	case old.Err != nil:
		d.add(place{field: fieldReply}, kindAdded, load.ErrorKind(old.Err), load.StatusName(new.Status))
	case old.Status != new.Status: // the rest follows from it
		d.add(place{field: fieldStatus, name: fieldStatus}, kindValue, load.StatusName(old.Status), load.StatusName(new.Status))
	default:
		d.headers(old.Header, new.Header)
		d.bodies(old, new)
	}
	return d
}

// full reports whether no more differences are taken, so that what is still to come goes uncompared.
func (d *differ) full() bool {
	if len(d.changes) >= mostChanges {
		d.obstacle = TooMany
	}
	return len(d.changes) >= mostChanges
}

func (d *differ) ignored(p place) bool {
	return slices.ContainsFunc(d.Ignore, func(name string) bool {
		return strings.EqualFold(name, p.name) || name == p.field || fieldBody+"."+name == p.field
	})
}

func (d *differ) add(p place, kind, old, new string) {
	d.put(p, key{field: p.field, kind: kind}, change{old: old, new: new, oldWord: old, newWord: new})
}

func (d *differ) put(p place, k key, c change) {
	if _, seen := d.changes[k]; !seen && !d.full() && !d.ignored(p) {
		c.name, c.secret = p.name, p.secret
		d.changes[k] = c
	}
}

func (d *differ) compares(header string) bool {
	if d.Exact {
		return header != "Date" && header != "Content-Length"
	}
	return !slices.Contains(transferHeaders, header)
}

func (d *differ) headers(old, new http.Header) {
	names := maps.Clone(old)
	maps.Copy(names, new)
	for name := range names {
		before, after := strings.Join(old[name], ", "), strings.Join(new[name], ", ")
		if !d.compares(name) || slices.Equal(old[name], new[name]) {
			continue
		}
		switch p := (place{fieldHeader + name, name, d.Masker.Secret(name)}); {
		case new[name] == nil:
			d.add(p, kindMissing, before, "")
		case old[name] == nil:
			d.add(p, kindAdded, "", after)
		case name != "Etag" || d.Exact: // it is opaque, and often made of a file's time or the compressed bytes
			d.words(p, before, after)
		}
	}
}

func (d *differ) bodies(old, new *Reply) {
	p := place{field: fieldBody}
	switch {
	case d.ignored(p):
		return
	case old.Stream() && new.Stream():
		d.obstacle = Streamed
		return
	case old.Stream() || new.Stream():
		return // the Content-Type differs
	case old.Body.pipe == nil && new.Body.pipe == nil && old.Body.encodings == new.Body.encodings && bytes.Equal(old.Body.kept, new.Body.kept):
		return
	}
	switch before, after := old.Body.content(), new.Body.content(); {
	case errors.Is(after.err, traffic.ErrTooLarge), before.err != nil && (before.large || after.large):
		d.obstacle = TooLarge
	case before.err != nil: // the bytes as they came are all that there is
		d.add(p, kindValue, describeBytes(old.Body.kept), describeBytes(new.Body.kept))
	case after.err != nil:
		d.add(p, kindType, before.sum.String(), "does not decompress: "+after.err.Error())
	case before.sum == after.sum:
	case before.large || after.large:
		d.add(p, kindDigest, before.sum.String(), after.sum.String())
	case d.json(p, before.bytes, after.bytes):
	case isText(old, before.bytes) && isText(new, after.bytes):
		d.lines(string(before.bytes), string(after.bytes))
	default:
		d.add(p, kindValue, before.sum.String(), after.sum.String())
	}
}

func isText(r *Reply, content []byte) bool {
	return (utf8.Valid(content) || strings.HasPrefix(r.Header.Get("Content-Type"), "text/")) && bytes.IndexByte(content, 0) < 0
}

func describeBytes(content []byte) string {
	return digest{int64(len(content)), sha256.Sum256(content)}.String()
}

func (d digest) String() string {
	return fmt.Sprintf("%s with the hash %.4x", unit.Bytes(float64(d.size)), d.hash)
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
