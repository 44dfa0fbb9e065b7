package traffic

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// template is text, with placeholders at some places in it. It is small, since a log has three for each request.
type template struct {
	text          string
	substitutions *[]substitution // nil if it has none
}

type substitution struct {
	at   int
	fill appendValue
}

// appendValue appends a placeholder's value for request number i.
type appendValue func(b []byte, i int64) []byte

func (t template) append(b []byte, i int64) []byte {
	end := 0
	if t.substitutions != nil {
		for _, h := range *t.substitutions {
			b, end = h.fill(append(b, t.text[end:h.at]...), i), h.at
		}
	}
	return append(b, t.text[end:]...)
}

func (t *template) addSubstitution(fill appendValue) {
	if t.substitutions == nil {
		t.substitutions = new([]substitution)
	}
	*t.substitutions = append(*t.substitutions, substitution{len(t.text), fill})
}

// insertSubstitution adds a placeholder at a place in the text, before any that is there. Copies of the template keep theirs.
func (t *template) insertSubstitution(at int, fill appendValue) {
	var all []substitution
	if t.substitutions != nil {
		all = slices.Clone(*t.substitutions)
	}
	i, _ := slices.BinarySearchFunc(all, at, func(s substitution, at int) int { return s.at - at })
	all = slices.Insert(all, i, substitution{at, fill})
	t.substitutions = &all
}

// syntax is where a placeholder stands, which decides how a value from a file is escaped.
type syntax int

const (
	inText syntax = iota
	inURL
	inForm
	inJSON
	inHeader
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
	login *Login
}

func newPlaceholders(table *Table, login *Login) placeholders {
	return placeholders{seed: rand.Uint64(), table: table, login: login}
}

var placeholder = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)

// HasPlaceholder reports whether the value of a header is filled in for each request.
func HasPlaceholder(value string) bool {
	login, _ := basicLogin(value)
	return placeholder.MatchString(value) || placeholder.MatchString(login)
}

func (p placeholders) parse(text string, c syntax) (template, error) {
	var t template
	var literal strings.Builder
	end := 0
	for place, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		fill, err := p.named(name, c, uint64(place))
		if err != nil {
			return t, err
		}
		if fill == nil && (c == inURL || c == inHeader) {
			return t, fault.New("{{%s}} is not a placeholder", name).Try("use {{counter}}, {{random}}, {{random MIN MAX}}, {{uuid}}, {{csv.COLUMN}} or {{login.NAME}}")
		}
		if fill != nil { // other braces in a body are the body's own
			literal.WriteString(c.literal(text[end:at[0]]))
			t.text, end = literal.String(), at[1]
			t.addSubstitution(fill)
		}
	}
	literal.WriteString(c.literal(text[end:]))
	t.text = literal.String()
	return t, nil
}

// parseHeader makes the lines of a header. Basic credentials are encoded once they are filled in.
func (p placeholders) parseHeader(header http.Header) (template, error) {
	login, isBasic := basicLogin(strings.Join(header["Authorization"], ""))
	if !isBasic || !placeholder.MatchString(login) {
		return p.parse(headerLines(header), inHeader)
	}
	credentials, err := p.parse(login, inText)
	if err != nil {
		return template{}, err
	}
	header = header.Clone()
	header.Del("Authorization")
	t, err := p.parse(headerLines(header)+"Authorization: Basic ", inHeader)
	t.addSubstitution(func(b []byte, i int64) []byte { return base64.StdEncoding.AppendEncode(b, credentials.append(nil, i)) })
	t.text += "\r\n"
	return t, err
}

// basicLogin decodes the value of an Authorization header, if it is that of basic authentication.
func basicLogin(value string) (login string, ok bool) {
	encoded, isBasic := strings.CutPrefix(value, "Basic ")
	if !isBasic {
		return "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil
}

// named returns nil for a name that is no placeholder.
func (p placeholders) named(name string, c syntax, place uint64) (appendValue, error) {
	draw := func(i int64, salt uint64) uint64 {
		var source rand.PCG
		source.Seed(p.seed+uint64(i)*0x9E3779B97F4A7C15, place<<8+uint64(c)<<4+salt)
		return source.Uint64()
	}
	switch column, isColumn := strings.CutPrefix(name, "csv."); {
	case isColumn:
		return p.column(column, c)
	case strings.HasPrefix(name, keptPrefix):
		return p.login.placeholder(strings.TrimPrefix(name, keptPrefix), c)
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

func (p placeholders) column(name string, c syntax) (appendValue, error) {
	if p.table == nil {
		return nil, fault.New("{{csv.%s}} needs a file to take its values from", name).Try("add --csv FILE")
	}
	column := p.table.columnNamed(name)
	if column < 0 {
		return nil, fault.New("the CSV file has no column %q", name).Try("its first row must name the columns, and it names %q", p.table.Columns)
	}
	if c == inHeader {
		if row := p.table.firstUnfitForHeader(column); row >= 0 {
			return nil, fault.New("value %d of the column %q has a line break or a control character, which cannot stand in a header", row+1, name).Try("mend that row of the CSV file")
		}
	}
	return func(b []byte, i int64) []byte {
		return append(b, c.escape(string(p.table.Cell(int(i%int64(p.table.rows)), column)))...)
	}, nil
}
