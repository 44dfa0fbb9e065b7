package traffic

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// template is text with a placeholder after each piece but the last.
type template struct {
	pieces []string
	holes  []hole
}

// hole appends a placeholder's value for request number i.
type hole func(b []byte, i int64) []byte

func (t template) fixed() bool { return len(t.holes) == 0 }

func (t template) append(b []byte, i int64) []byte {
	for n, fill := range t.holes {
		b = fill(append(b, t.pieces[n]...), i)
	}
	return append(b, t.pieces[len(t.holes)]...)
}

// syntax is where a placeholder stands, which decides how a value from a file is escaped.
type syntax int

const (
	inText syntax = iota
	inURL
	inForm
	inJSON
)

func syntaxOf(contentType string) syntax {
	switch {
	case strings.Contains(contentType, "json"):
		return inJSON
	case strings.Contains(contentType, "x-www-form-urlencoded"):
		return inForm
	}
	return inText
}

func (c syntax) escape(value string) string {
	switch c {
	case inURL, inForm:
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	case inJSON:
		quoted, _ := json.Marshal(value) // a string cannot fail
		return string(quoted[1 : len(quoted)-1])
	}
	return value
}

// unsafeInURL matches what cannot stand in a request line, and a % that starts no escape.
var unsafeInURL = regexp.MustCompile(`%[0-9a-fA-F]{2}|[^!-~]|["<>%]`)

func (c syntax) literal(text string) string {
	if c != inURL || !strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' || strings.ContainsRune(`"<>%`, r) }) {
		return text
	}
	return unsafeInURL.ReplaceAllStringFunc(text, func(s string) string {
		if len(s) == 3 && s[0] == '%' {
			return s
		}
		return inURL.escape(s)
	})
}

type placeholders struct {
	seed  uint64
	table *Table
}

var placeholder = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)

func (p placeholders) parse(text string, c syntax) (template, error) {
	var t template
	end := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		fill, err := p.hole(name, c, uint64(len(t.holes)))
		if err != nil {
			return t, err
		}
		if fill == nil && c == inURL {
			return t, fault.New("{{%s}} is not a placeholder", name).Try("use {{counter}}, {{random}}, {{random MIN MAX}}, {{uuid}} or {{csv.COLUMN}}")
		}
		if fill != nil { // other braces in a body are the body's own
			t.pieces, t.holes, end = append(t.pieces, c.literal(text[end:at[0]])), append(t.holes, fill), at[1]
		}
	}
	t.pieces = append(t.pieces, c.literal(text[end:]))
	return t, nil
}

// hole returns nil for a name that is no placeholder.
func (p placeholders) hole(name string, c syntax, place uint64) (hole, error) {
	draw := func(i int64, salt uint64) uint64 {
		var source rand.PCG
		source.Seed(p.seed+uint64(i)*0x9E3779B97F4A7C15, place<<8+uint64(c)<<4+salt)
		return source.Uint64()
	}
	switch column, isColumn := strings.CutPrefix(name, "csv."); {
	case isColumn:
		return p.column(column, c)
	case name == "counter":
		return func(b []byte, i int64) []byte { return strconv.AppendInt(b, i+1, 10) }, nil
	case name == "random":
		return func(b []byte, i int64) []byte { return strconv.AppendUint(b, draw(i, 0)>>33, 10) }, nil
	case name == "uuid":
		return func(b []byte, i int64) []byte {
			x, y := draw(i, 0), draw(i, 1)
			return fmt.Appendf(b, "%08x-%04x-4%03x-%04x-%012x", x>>32, x>>16&0xffff, x&0xfff, 0x8000|y>>50, y&(1<<48-1))
		}, nil
	case strings.HasPrefix(name, "random "):
		var low, high int64
		if _, err := fmt.Sscanf(name+"\n", "random %d %d\n", &low, &high); err != nil || high < low || high-low+1 <= 0 {
			return nil, fault.New("{{%s}} is not a range", name).Try("give the lowest and the highest number, as in {{random 1 100}}")
		}
		return func(b []byte, i int64) []byte {
			return strconv.AppendInt(b, low+int64(draw(i, 0)%uint64(high-low+1)), 10)
		}, nil
	}
	return nil, nil
}

func (p placeholders) column(name string, c syntax) (hole, error) {
	if p.table == nil {
		return nil, fault.New("{{csv.%s}} needs a file to take its values from", name).Try("add --csv FILE")
	}
	column := slices.Index(p.table.Columns, name)
	if column < 0 {
		column = slices.IndexFunc(p.table.Columns, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if column < 0 {
		return nil, fault.New("the CSV file has no column %q", name).Try("its first row must name the columns, and it names %q", p.table.Columns)
	}
	values := make([]string, len(p.table.Rows))
	for i, row := range p.table.Rows {
		values[i] = c.escape(row[column])
	}
	return func(b []byte, i int64) []byte { return append(b, values[i%int64(len(values))]...) }, nil
}
