package sqltext

import "strings"

// Dialect says how to read the parts of SQL on which databases differ.
type Dialect int

const (
	// AnyDialect takes whatever is a value or a comment in some database for one.
	AnyDialect Dialect = iota
	// Postgres has only names in double quotes, and uses # in operators.
	Postgres
)

// LongestText is about the most bytes that Normalize returns. A longer statement ends in "...".
const LongestText = 4096

var (
	// Only these statements keep their text. In others, such as SET or CREATE USER, a bare word can be a value.
	dataVerbs = set("select with insert update delete merge replace call copy values (")
	// The word after one of these says what the statement is about, and is no value.
	twoWordVerbs  = set("create alter drop pragma set start refresh")
	beforeName    = set("from join into update as .")
	comparisons   = set("= < > <= >= <> != like ilike between in is")
	beforeOperand = set("= < > <= >= <> != ( , [ + - * / select and or between then else when limit offset")
	// A parenthesis after any other word opens the arguments of a function, and gets no space before it.
	spacedWords = set(`select from join on using where and or not in as values exists over filter set by when then else
		union all having conflict lateral`)
)

// Normalize returns a statement with a ? for each value and placeholder, with "..." for the contents of each list,
// and without comments. Statements that differ only in those things get the same text.
//
// It also returns the number of items in the longest list: the values after IN, or the rows after VALUES.
// Where it is not certain which part of the text is a value, it leaves out the rest.
func Normalize(text string, dialect Dialect) (normal string, items int) {
	n := normalizer{rest: text, dialect: dialect}
	n.statements()
	return n.out.String(), n.items
}

// normalizer reads one token at a time, so that a statement of many megabytes takes no more memory than a short one.
type normalizer struct {
	rest    string
	dialect Dialect
	out     strings.Builder
	last    string // the last token that was written, in lower case
	inTable bool   // the last tokens name the table of an INSERT or a COPY
	items   int
}

// cut stands for text that is left out. The scanner returns it in place of the rest of a statement that it cannot read safely.
const cut = "..."

func (n *normalizer) statements() {
	for word := n.scan(); word != ""; word = n.scan() {
		if word == ";" {
			continue
		}
		if n.out.Len() > 0 {
			n.write(";")
		}
		if !dataVerbs[strings.ToLower(word)] {
			n.command(word)
			return
		}
		for ; word != "" && word != ";"; word = n.scan() {
			if n.out.Len()+len(word) > LongestText {
				n.write(cut)
				return
			}
			n.token(word)
		}
	}
}

// command writes only the first words of a statement that neither reads nor writes rows.
func (n *normalizer) command(verb string) {
	if !isKeyword(verb) {
		n.write(cut)
		return
	}
	n.write(verb)
	word := n.scan()
	if twoWordVerbs[n.last] && isKeyword(word) {
		n.write(word)
		word = n.scan()
	}
	if word != "" && word != ";" {
		n.write(cut)
	}
}

func isKeyword(word string) bool {
	const longest = 32
	return word != "" && len(word) <= longest && strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz_") == ""
}

func (n *normalizer) token(word string) {
	lower := strings.ToLower(word)
	switch {
	case word == "(" && n.last == "values":
		n.rows()
	case word == "(" && n.last == "in" && !n.startsSubquery():
		n.list("(", ")")
	case word == "[" && n.last == "array":
		n.list("[", "]")
	case (word == "-" || word == "+") && beforeOperand[n.last] && n.peek(1) == "?":
		// The sign is a part of the number.
	case lower == "true", lower == "false", lower == "null" && n.last != "is" && n.last != "not":
		n.write("?")
	case word[0] == '"' && !n.isQuotedName():
		n.write("?")
	default:
		n.write(word)
	}
}

func (n *normalizer) startsSubquery() bool {
	first := strings.ToLower(n.peek(1))
	return first == "select" || first == "with"
}

// isQuotedName reports whether the text in double quotes that was just read is certain to be a name.
// To MySQL and SQLite it may be a string.
func (n *normalizer) isQuotedName() bool {
	if n.dialect == Postgres || beforeName[n.last] || n.peek(1) == "." {
		return true
	}
	if comparisons[n.last] {
		return false
	}
	next := strings.ToLower(n.peek(1))
	return next == "asc" || next == "desc" || comparisons[next] && (n.peek(2) == "?" || n.peek(2) == "(" && n.peek(3) == "?")
}

// list replaces what stands between the bracket that was just read and its partner.
func (n *normalizer) list(open, shut string) {
	n.items = max(n.items, n.skipList())
	n.write(open)
	n.write(cut)
	n.write(shut)
}

// rows replaces all the rows after VALUES. The first parenthesis has been read.
func (n *normalizer) rows() {
	n.skipList()
	count := 1
	for ; n.peek(1) == "," && n.peek(2) == "("; count++ {
		n.scan()
		n.scan()
		n.skipList()
	}
	n.items = max(n.items, count)
	n.write("(")
	n.write(cut)
	n.write(")")
}

// skipList reads through the bracket that ends a list, and returns the number of its items.
func (n *normalizer) skipList() int {
	items := 1
	for depth := 1; depth > 0; {
		switch n.scan() {
		case "":
			return items
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		case ",":
			if depth == 1 {
				items++
			}
		}
	}
	return items
}

func (n *normalizer) write(word string) {
	isCall := word == "(" && n.last != "" && inWord(n.last[0]) && !spacedWords[n.last] && !n.inTable
	isBracket := word == "[" || word == "]" || n.last == "["
	if n.out.Len() > 0 && !noSpaceBefore[word] && !noSpaceAfter[n.last] && !isCall && !isBracket {
		n.out.WriteByte(' ')
	}
	n.out.WriteString(word)
	n.inTable = n.last == "into" || n.last == "copy" || n.inTable && (word == "." || n.last == ".")
	n.last = strings.ToLower(word)
}

// peek returns the token that is so many places ahead.
func (n *normalizer) peek(places int) (word string) {
	rest := n.rest
	for ; places > 0; places-- {
		word = n.scan()
	}
	n.rest = rest
	return word
}

// scan returns the next token, or "" at the end. It returns ? for a literal or a placeholder.
func (n *normalizer) scan() string {
	for n.rest != "" {
		length, skip := next(n.rest)
		if n.rest[0] == '#' && n.dialect != Postgres { // MySQL's comment
			length, skip = through(n.rest, 1, "\n"), true
		}
		word := n.rest[:length]
		n.rest = n.rest[length:]
		switch {
		case skip && strings.HasPrefix(word, "/*") && strings.Contains(word[2:], "/*"):
			return n.giveUp() // Comments nest in some databases only.
		case skip:
		case isQuoted(word) && strings.Contains(word, `\`+word[:1]):
			return n.giveUp() // A backslash escapes a quote in some databases only.
		case strings.HasPrefix(n.rest, "'") && (strings.EqualFold(word, "q") || strings.EqualFold(word, "nq")):
			return n.giveUp() // Oracle's q'[...]' may hold bare quotes.
		case strings.HasPrefix(n.rest, "'") && isStringPrefix(word):
		case isValue(word):
			return "?"
		default:
			return word
		}
	}
	return ""
}

func (n *normalizer) giveUp() string {
	n.rest = ""
	return cut
}

func isQuoted(word string) bool { return word[0] == '\'' || word[0] == '"' }

// isStringPrefix reports whether a word belongs to the string that follows it, as in E'a', x'ff' and _utf8'a'.
func isStringPrefix(word string) bool {
	return len(word) == 1 && strings.Contains("eEnNxXbB", word) || word[0] == '_'
}

func isValue(word string) bool {
	switch word[0] {
	case '\'', '?', '$':
		return true
	case ':', '@', '.':
		return len(word) > 1 && inWord(word[1])
	}
	return isDigit(word[0])
}

// Shorten cuts a statement to at most so many bytes. A SELECT first loses its list of columns, which says least about its speed.
func Shorten(text string, most int) string {
	for _, words := range [][2]string{{"SELECT ", " FROM "}, {"select ", " from "}} {
		if _, rest, ok := strings.Cut(text, words[1]); ok && len(text) > most && strings.HasPrefix(text, words[0]) {
			text = words[0] + cut + words[1] + rest
		}
	}
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(cut)], "") + cut
}
