package partial

import (
	"go/types"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file says what the standard library does with ASCII text. Each model narrows the set of bytes until the
// function finds nothing, or changes nothing.

var models = map[string]model{}

// modelOf returns nil for a function with no model. Package bytes shares the models of package strings.
func modelOf(name string) model {
	if rest, ok := strings.CutPrefix(name, "bytes."); ok && models[name] == nil {
		name = "strings." + rest
	}
	return models[name]
}

// define gives a model to some functions. Each call that it answers adds to the work of its path.
func define(names string, work int, m model) {
	for name := range strings.FieldsSeq(names) {
		models[name] = func(c call) value {
			result := m(c)
			if result != nil {
				c.p.work += work
			}
			return result
		}
	}
}

func init() {
	defineMappings()
	defineSearches()
	defineBuilders()
	defineCharacters()
	definePatterns()
	defineReflection()
	defineFormatting()
}

// text returns an argument that is text. A slice loses its spare capacity, since the result may share that.
func (c call) text(i int) (text, bool) {
	t, ok := asText(c.args[i])
	t.buffer = nil
	return t, ok
}

// word returns an argument that is constant text, or a constant ASCII character.
func (c call) word(i int) (string, bool) {
	if n, ok := c.args[i].(sum); ok {
		return string(rune(n.constant)), n.isConstant() && isASCIIRune(n.constant)
	}
	t, isText := asText(c.args[i])
	word, ok := t.constant()
	return word, ok && isText
}

// unchanged returns an argument, if its text can be made to avoid some bytes.
func (c call) unchanged(i int, changed ByteSet) value {
	if t, ok := c.text(i); ok && c.avoid(t, changed) {
		return t
	}
	return nil
}

func changedBy(f func(string) string) ByteSet {
	return BytesWhere(func(c byte) bool { return f(string(rune(c))) != string(rune(c)) })
}

// keeping is the model of a function that returns its text, unless that has one of some bytes.
func keeping(changed ByteSet) model { return func(c call) value { return c.unchanged(0, changed) } }

func defineMappings() {
	define("strings.ToLower", cheapWork, keeping(changedBy(strings.ToLower)))
	define("strings.ToUpper strings.ToTitle", cheapWork, keeping(changedBy(strings.ToUpper)))
	define("strings.TrimSpace", 0, keeping(changedBy(strings.TrimSpace)))
	define("strings.ToValidUTF8", cheapWork, keeping(ByteSet{}))
	define("html.EscapeString", cheapWork, keeping(changedBy(html.EscapeString)))
	define("html.UnescapeString", cheapWork, keeping(OneOf("&")))
	define("net/url.QueryEscape", cheapWork, keeping(changedBy(url.QueryEscape)))
	define("net/url.PathEscape", cheapWork, keeping(changedBy(url.PathEscape)))
	define("regexp.QuoteMeta", cheapWork, keeping(changedBy(regexp.QuoteMeta)))
	define("net/url.QueryUnescape net/url.PathUnescape", cheapWork, func(c call) value {
		if t := c.unchanged(0, OneOf("%+")); t != nil {
			return tuple{t, null{}}
		}
		return nil
	})
	define("(golang.org/x/text/unicode/norm.Form).String", cheapWork, func(c call) value {
		const forms = 4
		if form, ok := c.args[0].(sum); ok && c.p.knows(form) && c.p.knows(number(forms-1).minus(form)) {
			return c.unchanged(1, ByteSet{})
		}
		return nil
	})
	define("strings.Clone", 0, func(c call) value {
		if t, ok := c.args[0].(text); ok {
			return c.p.join(t)
		}
		return nil
	})
	escaped := changedBy(func(s string) string { return strings.Trim(strconv.Quote(s), `"`) })
	define("strconv.Quote strconv.QuoteToASCII strconv.QuoteToGraphic", 2*costlyWork, func(c call) value {
		if t, ok := c.unchanged(0, escaped).(text); ok {
			return c.p.join(literal(`"`), t, literal(`"`))
		}
		return nil
	})
	define("strings.Map", costlyWork, func(c call) value {
		return c.forEachByte(1, 0, func(in varying, out value, p *path) value {
			return c.combine(p, in, out, func(x, y int64) value { return truth(x != y) })
		})
	})
	define("strings.Join", costlyWork, join)
	define("sort.Strings sort.Ints sort.Float64s slices.Sort slices.SortFunc slices.SortStableFunc", cheapWork, sortEmpty)
	define("sort.Slice sort.SliceStable", costlyWork, func(c call) value {
		if slice, ok := c.args[0].(boxed); ok && is[*types.Slice](slice.typ.Underlying()) {
			c.args = []value{slice.value}
			return sortEmpty(c)
		}
		return nil
	})
}

func sortEmpty(c call) value {
	if c.p.areEqual(c.length(c.p, c.args[0]), sum{}) {
		return tuple{}
	}
	return nil
}

func join(c call) value {
	if c.name == "strings.Join" && c.p.areEqual(c.length(c.p, c.args[0]), sum{}) {
		c.p.work -= costlyWork
		return text{}
	}
	elements, ok := c.elements(c.p, c.args[0])
	separator, isText := c.text(1)
	var parts []text
	for i, element := range elements {
		t, known := asText(element)
		ok = ok && known && (i == 0 || isText)
		if i > 0 {
			parts = append(parts, separator)
		}
		parts = append(parts, t)
	}
	if !ok {
		return nil
	}
	return c.p.join(parts...)
}

// forEachByte calls a function argument for any one byte of a text argument, and narrows the set of bytes to those
// that are not unwanted. It returns the text.
func (c call) forEachByte(textArg, funcArg int, unwanted func(in varying, out value, p *path) value) value {
	t, isText := c.text(textArg)
	f, isKnown := c.args[funcArg].(*closure)
	if _, isSubject := t.start(); !isText || !isKnown || !isSubject {
		return nil
	}
	in := byteAt(c.newSymbol())
	for _, end := range c.apply(c.fork(c.p), f, []value{in}) {
		if c.isDead(end.path) {
			continue
		}
		// The function runs for every byte, so it must leave its variables as it found them.
		keepsState := len(end.spent) == len(c.p.spent)
		for variable, before := range c.p.heap {
			keepsState = keepsState && c.same(end.path, before, end.heap[variable])
		}
		if !keepsState || !c.same(end.path, c.pin(end.path, unwanted(in, end.results[0], end.path)), truth(false)) {
			c.reject(end.path, "changes the text", f.fn.Pos())
		}
	}
	return t
}

// searches are the functions that look for something in their first argument, with their results if they find nothing.
// A nil stands for that argument.
var searches = []struct {
	words, sets, tests string
	result             value
}{
	{"Contains ContainsRune HasPrefix HasSuffix", "ContainsAny", "ContainsFunc", truth(false)},
	{"Index LastIndex IndexByte LastIndexByte IndexRune", "IndexAny LastIndexAny", "IndexFunc LastIndexFunc", number(-1)},
	{"Count", "", "", number(0)},
	{"Replace ReplaceAll", "", "TrimFunc TrimLeftFunc TrimRightFunc", nil},
}

func defineSearches() {
	for _, s := range searches {
		found := func(t value) value {
			if t == nil || s.result == nil {
				return t
			}
			return s.result
		}
		qualify := func(names string) string { return regexp.MustCompile(`\w+`).ReplaceAllString(names, "strings.$0") }
		define(qualify(s.words), cheapWork, func(c call) value {
			if result := searchConstant(c); result != nil {
				return result
			}
			return found(c.withoutWord())
		})
		define(qualify(s.sets), cheapWork, func(c call) value {
			if chars, ok := c.word(1); ok {
				return found(c.unchanged(0, OneOf(chars)))
			}
			return nil
		})
		define(qualify(s.tests), cheapWork, func(c call) value {
			return found(c.forEachByte(0, 1, func(_ varying, out value, _ *path) value { return out }))
		})
	}
	define("strings.Cut", cheapWork, func(c call) value {
		if t := c.withoutWord(); t != nil {
			return tuple{t, text{}, truth(false)}
		}
		return nil
	})
	define("strings.Split strings.SplitAfter", costlyWork, func(c call) value {
		if t := c.withoutWord(); t != nil {
			return list{pointer{cell: c.p.newCell(aggregate{t})}, 0, 1}
		}
		return nil
	})
	define("strings.TrimPrefix", 0, trimming(strings.TrimPrefix, nil))
	define("strings.TrimSuffix", 0, trimming(nil, strings.TrimSuffix))
	define("strings.TrimLeft", cheapWork, trimming(strings.TrimLeft, nil))
	define("strings.TrimRight", cheapWork, trimming(nil, strings.TrimRight))
	define("strings.Trim", cheapWork, trimming(strings.TrimLeft, strings.TrimRight))
}

// withoutWord returns the first argument, if it can be made to lack the second.
func (c call) withoutWord() value {
	t, isText := c.text(0)
	word, isWord := c.word(1)
	if isText && isWord && word != "" && (len(t.pieces) == 0 || c.avoidWord(t, word)) {
		return t
	}
	return nil
}

// searchConstant answers a search for a byte of the subject in a constant, such as a list of special characters.
func searchConstant(c call) value {
	chars, ok := c.word(0)
	if !ok || !is[varying](c.args[1]) {
		return nil
	}
	return c.choose(c.p, c.args[1], func(n int64) value {
		switch at := strings.IndexByte(chars, byte(n)); {
		case !isASCIIRune(n) || strings.Contains(c.name, "Last"):
			return &unknown{}
		case strings.Contains(c.name, "Contains"):
			return truth(at >= 0)
		default:
			return number(int64(at))
		}
	})
}

// trimming is the model of a function that cuts the ends of a text. It cuts only constants, such as the quotes that were put there.
func trimming(left, right func(s, cut string) string) model {
	return func(c call) value {
		t, isText := c.text(0)
		cut, isWord := c.word(1)
		if !isText || !isWord {
			return nil
		}
		pieces, trimmed := slices.Clone(t.pieces), false
		trim := func(f func(s, cut string) string, i int) {
			if f != nil && len(pieces) > 0 && pieces[i].isLiteral() {
				rest := f(pieces[i].literal, cut)
				trimmed = trimmed || rest != pieces[i].literal
				pieces = slices.Replace(pieces, i, i+1, literal(rest).pieces...)
			}
		}
		trim(left, 0)
		trim(right, len(pieces)-1)
		t.pieces = pieces
		if isAffix := strings.HasSuffix(c.name, "fix"); isAffix && (trimmed || c.withoutWord() != nil) || !isAffix && c.avoid(t, OneOf(cut)) {
			return t
		}
		return nil
	}
}

func defineBuilders() {
	methods := func(names string) string {
		return regexp.MustCompile(`\w+`).ReplaceAllString(names, "(*strings.Builder).$0 (*bytes.Buffer).$0")
	}
	define(methods("WriteString Write WriteRune WriteByte"), costlyWork, write)
	define(methods("Grow"), costlyWork, func(c call) value {
		if size, ok := c.args[1].(sum); ok && c.p.knows(size) && c.contents() != nil {
			return tuple{}
		}
		return nil
	})
	define(methods("String")+" (*bytes.Buffer).Bytes", 0, func(c call) value {
		if t, ok := c.contents().(text); ok {
			return c.p.join(t)
		}
		if c.contents() == nil {
			return nil
		}
		return &unknown{}
	})
	define(methods("Len"), 0, func(c call) value {
		if contents := c.contents(); contents != nil {
			return c.length(c.p, contents)
		}
		return nil
	})
	define("unicode/utf8.AppendRune", costlyWork, func(c call) value {
		if added, ok := c.character(c.p, c.args[1]); ok {
			return c.appended(c.p, c.args[0], added, c.fn.Signature.Results().At(0).Type())
		}
		return nil
	})
	define("bytes.NewBuffer bytes.NewBufferString", costlyWork, func(c call) value {
		t, ok := asText(c.args[0])
		if ok && (c.name == "bytes.NewBufferString" || is[null](c.args[0]) || c.p.spend(t.buffer)) {
			return pointer{cell: c.p.newCell(c.p.join(t))}
		}
		return nil
	})
}

// contents returns what is in a builder that the code has made, or nil.
func (c call) contents() value {
	if builder, ok := c.args[0].(pointer); ok && builder.cell.table == nil {
		if t, ok := c.load(c.p, builder).(text); ok {
			return t
		}
	}
	return nil
}

func write(c call) value {
	start, ok := c.contents().(text)
	if !ok && is[pointer](c.args[0]) {
		panic(obstacle("changes the text"))
	}
	if !ok {
		return nil
	}
	var added text
	if strings.HasSuffix(c.name, "Rune") || strings.HasSuffix(c.name, "Byte") {
		added, ok = c.character(c.p, c.args[1])
	} else {
		added, ok = c.textOf(c.p, c.args[1])
	}
	if !ok {
		panic(obstacle("changes the text"))
	}
	c.store(c.p, c.args[0], c.p.join(start, added))
	if strings.HasSuffix(c.name, "Byte") {
		return null{}
	}
	return tuple{added.length(), null{}}
}

// rangeTable is a table of package unicode.
type rangeTable struct{ *unicode.RangeTable }

// rangeTableNamed returns the table in a variable of package unicode, or nil.
func rangeTableNamed(name string) *unicode.RangeTable {
	aliases := map[string]string{
		"Letter": "L", "Upper": "Lu", "Lower": "Ll", "Title": "Lt", "Digit": "Nd", "Number": "N", "Mark": "M", "Punct": "P", "Symbol": "S", "Space": "Z",
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for _, key := range []string{name, aliases[name]} {
			if tables[key] != nil {
				return tables[key]
			}
		}
	}
	return nil
}

// onCharacter is the model of a function of a rune, which is its argument i.
func onCharacter(i int, f func(rune) value) model {
	return func(c call) value {
		return c.choose(c.p, c.args[i], func(n int64) value {
			if !isASCIIRune(n) {
				return &unknown{}
			}
			return f(rune(n))
		})
	}
}

func defineCharacters() {
	for name, test := range map[string]func(rune) bool{
		"IsLetter": unicode.IsLetter, "IsDigit": unicode.IsDigit, "IsNumber": unicode.IsNumber, "IsSpace": unicode.IsSpace,
		"IsUpper": unicode.IsUpper, "IsLower": unicode.IsLower, "IsTitle": unicode.IsTitle, "IsPunct": unicode.IsPunct,
		"IsPrint": unicode.IsPrint, "IsGraphic": unicode.IsGraphic, "IsControl": unicode.IsControl, "IsSymbol": unicode.IsSymbol,
	} {
		define("unicode."+name, 0, onCharacter(0, func(r rune) value { return truth(test(r)) }))
	}
	define("unicode.IsMark", costlyWork, onCharacter(0, func(r rune) value { return truth(unicode.IsMark(r)) }))
	define("strconv.IsPrint", 0, onCharacter(0, func(r rune) value { return truth(strconv.IsPrint(r)) }))
	define("unicode.ToLower", 0, onCharacter(0, func(r rune) value { return number(int64(unicode.ToLower(r))) }))
	define("unicode.ToUpper unicode.ToTitle", 0, onCharacter(0, func(r rune) value { return number(int64(unicode.ToUpper(r))) }))
	define("unicode/utf8.RuneLen", 0, onCharacter(0, func(rune) value { return number(1) }))
	define("unicode/utf8.ValidRune unicode/utf8.RuneStart", 0, onCharacter(0, func(rune) value { return truth(true) }))
	inTables := func(c call, character int, tables []value) value {
		if slices.ContainsFunc(tables, func(table value) bool { return !is[rangeTable](table) }) {
			return nil
		}
		return onCharacter(character, func(r rune) value {
			return truth(slices.ContainsFunc(tables, func(table value) bool { return unicode.Is(table.(rangeTable).RangeTable, r) }))
		})(c)
	}
	define("unicode.Is", costlyWork, func(c call) value { return inTables(c, 1, c.args[:1]) })
	define("unicode.In unicode.IsOneOf", costlyWork, func(c call) value {
		character := int(bit(c.name == "unicode.IsOneOf"))
		if tables, ok := c.elements(c.p, c.args[1-character]); ok {
			return inTables(c, character, tables)
		}
		return nil
	})
	onASCII := func(f func(c call, t text) value) model {
		return func(c call) value {
			if t, ok := c.unchanged(0, ByteSet{}).(text); ok {
				return f(c, t)
			}
			return nil
		}
	}
	define("unicode/utf8.RuneCountInString unicode/utf8.RuneCount", cheapWork, onASCII(func(_ call, t text) value { return t.length() }))
	define("unicode/utf8.ValidString unicode/utf8.Valid", cheapWork, onASCII(func(call, text) value { return truth(true) }))
	define("unicode/utf8.DecodeRuneInString unicode/utf8.DecodeRune", 0, onASCII(func(c call, t text) value {
		switch {
		case c.p.knows(t.length().offset(-1)):
			return tuple{c.element(c.p, t, sum{}), number(1)}
		case c.p.areEqual(t.length(), sum{}):
			return tuple{number(utf8.RuneError), number(0)}
		}
		return nil
	}))
}
