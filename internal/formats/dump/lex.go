package dump

import (
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/stack"
)

// A dump is read as a series of marks, wherever in a line they stand. So it does not matter what a
// collector put around each line, or what became of tabs, blank lines and line breaks.
type markKind int

const (
	header   markKind = iota // goroutine 7 [chan receive, 5 minutes] {route: /a}:
	call                     // main.wait(0x1, {0x2, 0x3})
	creator                  // created by main.main in goroutine 1
	position                 // /src/main.go:25 +0x37
)

type mark struct {
	kind   markKind
	at     int           // in its line
	text   string        // the state, function or file
	number int64         // the id or the line
	labels []stack.Label // of a header
	origin string
}

const (
	spaces = " \t"
	digits = "0123456789"
	// edges cannot be in a name, and can be the last character of a collector's prefix.
	edges = "\",;|='"
)

func leadingNumber(text string) (n int64, rest string, ok bool) {
	rest = strings.TrimLeft(text, digits)
	n, err := strconv.ParseInt(text[:len(text)-len(rest)], 10, 64)
	return n, rest, err == nil
}

func nextWord(text string) (word, rest string) {
	start := 0
	for start < len(text) && (text[start] == ' ' || text[start] == '\t') {
		start++
	}
	end := start
	for end < len(text) && text[end] != ' ' && text[end] != '\t' {
		end++
	}
	return text[start:end], text[end:]
}

// lex appends the marks of a line.
func lex(marks []mark, line string) []mark {
	first, doubtful, from := len(marks), false, 0
	add := func(m mark, rest string) {
		if doubtful { // it was a logger's own file and line, in the prefix
			marks = marks[:len(marks)-1]
		}
		marks, doubtful, from = append(marks, m), false, len(line)-len(rest)
	}
	for word, rest := nextWord(line); word != ""; word, rest = nextWord(rest) {
		at := len(line) - len(rest) - len(word)
		if strings.HasSuffix(word, "goroutine") {
			if m, after, ok := lexHeader(rest); ok {
				m.at = at + len(word) - len("goroutine")
				add(m, after)
				rest = after
			}
		} else if strings.HasSuffix(word, "created") {
			by, after := nextWord(rest)
			if name, after := nextWord(after); by == "by" && strings.Contains(name, ".") {
				add(mark{kind: creator, at: at + len(word) - len("created"), text: name[:strings.IndexAny(name+",", edges)]}, after)
				rest = after
			}
		} else if name, start, ok := lexCall(word); ok {
			add(mark{kind: call, at: at + start, text: name}, rest)
		} else if start, end, number, ok := lexPosition(word); ok {
			next, _ := nextWord(rest)
			sure := strings.HasPrefix(next, "+0x") || (len(marks) > first && !doubtful)
			start = pathStart(line, from, at+start)
			add(mark{kind: position, at: start, text: line[start : at+end], number: number}, rest)
			doubtful = !sure
		}
	}
	return marks
}

// lexHeader reads what follows the word goroutine.
func lexHeader(text string) (m mark, rest string, ok bool) {
	word, rest := nextWord(text)
	id, extra, ok := leadingNumber(word)
	if !ok || extra != "" {
		return mark{}, "", false
	}
	for range 3 { // gp=0x1d27 m=0 mp=0x5fe6
		if word, after := nextWord(rest); strings.Contains(word, "=") && word[0] != '[' {
			rest = after
		}
	}
	rest, ok = strings.CutPrefix(strings.TrimLeft(rest, spaces), "[")
	if !ok {
		return mark{}, "", false
	}
	near := rest[:min(len(rest), 4096)]
	end := strings.IndexByte(near, ']')
	if end < 0 { // the line was wrapped
		end = len(near)
	}
	m = mark{kind: header, number: id, text: rest[:end]}
	// Go 1.26 prints labels inside the brackets, and later releases after them.
	if state, _, ok := strings.Cut(m.text, " labels:{"); ok {
		m.text = state
		m.labels, rest = lexLabels(rest[len(state)+len(" labels:{"):])
	} else if rest = rest[end:]; strings.HasPrefix(rest, "] {") {
		m.labels, rest = lexLabels(rest[len("] {"):])
	}
	return m, rest, true
}

// lexLabels reads `key: value, key: value}`, or as many whole pairs as a line that was cut has.
// A value is the program's text, and must not be searched for marks, so rest starts after it.
func lexLabels(text string) (labels []stack.Label, rest string) {
	for rest = text; ; {
		key, after := lexLabelText(rest)
		after, ok := strings.CutPrefix(after, ":")
		if !ok {
			return labels, rest
		}
		value, after := lexLabelText(after)
		if after == "" || (after[0] != ',' && after[0] != '}') {
			return labels, rest
		}
		labels, rest = append(labels, stack.Label{Key: key, Text: value}), after[1:]
		if after[0] == '}' {
			return labels, rest
		}
	}
}

// unquotedInLabels are the characters of a key or a value that the runtime prints without quotes.
const unquotedInLabels = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ./_" + digits

func lexLabelText(text string) (word, rest string) {
	text = strings.TrimLeft(text, spaces)
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		word, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return word, text[len(quoted):]
	}
	rest = strings.TrimLeft(text, unquotedInLabels)
	return text[:len(text)-len(rest)], rest
}

// lexCall finds a function by the start of its arguments, since their end may be wrapped or cut off.
func lexCall(word string) (name string, start int, ok bool) {
	open := strings.LastIndexByte(word, '(')
	if open < 1 {
		return "", 0, false
	}
	args := word[open+1:]
	if !strings.HasPrefix(args, ")") && !strings.HasPrefix(args, "0x") && !strings.HasPrefix(args, "...") && !strings.HasPrefix(args, "{") && !strings.HasPrefix(args, "_,") && !strings.HasPrefix(args, "_)") {
		return "", 0, false
	}
	start = strings.LastIndexAny(word[:open], edges+">") + 1
	if colon := strings.LastIndexByte(word[:open], ':'); colon >= start && !strings.HasSuffix(word[:colon], "type") {
		start = colon + 1
	}
	name = word[start:open]
	return name, start, strings.Contains(name, ".") || name == "panic"
}

func lexPosition(word string) (start, end int, line int64, ok bool) {
	for end = len(word); ; {
		end = strings.LastIndexByte(word[:end], ':')
		if end < 1 {
			return 0, 0, 0, false
		}
		line, rest, ok := leadingNumber(word[end+1:])
		if !ok || (rest != "" && !strings.Contains(edges, rest[:1])) {
			continue
		}
		start = strings.LastIndexAny(word[:end], edges) + 1
		file := word[start:end]
		extension := file[strings.LastIndexByte(file, '.')+1:]
		isSource := len(extension) < len(file) && extension != "" && len(extension) <= 6 && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyzS") == ""
		if isSource || file == "<autogenerated>" || file == "?" {
			return start, end, line, true
		}
	}
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || (len(path) > 2 && path[1:3] == ":/")
}

// pathStart goes back from the last word of a path to its first, as in "C:/Program Files/Go/src/os/file.go".
func pathStart(line string, limit, last int) int {
	const mostSpaces = 6
	start := last
	for range mostSpaces {
		if isAbsolute(line[start:]) {
			return start
		}
		if start-2 < limit || line[start-1] != ' ' || strings.ContainsAny(line[start-2:start-1], spaces+edges+":") {
			break
		}
		start = max(limit, strings.LastIndexAny(line[:start-1], spaces+edges)+1)
	}
	return last
}

// lexState reads what is between a header's brackets.
func lexState(text string) (g Group) {
	for i, part := range strings.Split(text, ",") {
		part = strings.Join(strings.Fields(part), " ")
		if minutes, rest, ok := leadingNumber(part); ok && strings.HasPrefix(rest, " min") {
			g.Minutes = minutes
		} else if i == 0 {
			g.State = strings.Replace(part, " (scan)", "", 1)
		}
	}
	return g
}
