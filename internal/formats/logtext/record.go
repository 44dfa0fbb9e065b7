package logtext

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// field is one text in a record. It is found by its quotes and not by parsing the record, which may
// have a prefix, be cut short, or be spread over many lines.
type field struct{ key, value string }

// sourceKeys name who wrote a record.
var sourceKeys = []string{"pod", "pod_name", "container", "container_name", "host", "hostname", "instance", "_HOSTNAME", "_PID", "logStreamName", "Package"}

// record passes on the texts in a line of JSON or logfmt, and reports whether it is one.
func (u *unwrapper) record(l Line, depth int) bool {
	fields, rest := fieldsOf(l.Text)
	if len(fields) == 0 {
		return false
	}
	// An array of records can be on one line, so a source holds from where it is first named.
	sources := map[string]string{}
	for _, f := range slices.Backward(fields) {
		if slices.Contains(sourceKeys, f.key) {
			sources[f.key] = f.value
		}
	}
	outer, source := l.Source, ""
	for i, f := range fields {
		if isSource := slices.Contains(sourceKeys, f.key); isSource || i == 0 {
			if isSource {
				sources[f.key] = f.value
			}
			source = outer
			for _, key := range sourceKeys {
				source += sources[key]
			}
		}
		u.value(Line{Field: l.Field + "." + f.key, Source: source}, f, depth)
	}
	if strings.Trim(rest, `{}[],: "`) != "" {
		l.Text = rest
		u.emit(l)
	}
	return true
}

// dockerPiece is the length at which Docker splits a line.
const dockerPiece = 16 << 10

func (u *unwrapper) value(l Line, f field, depth int) {
	key, text := l, f.value
	if start, ok := u.unfinished[key]; ok {
		text = start + text
		delete(u.unfinished, key)
	}
	// go test -json and Docker give a line in pieces, of which only the last has its ending.
	if inPieces := f.key == "Output" || (f.key == "log" && len(f.value) >= dockerPiece); inPieces && len(text) < longestLine && len(u.unfinished) < 1000 {
		end := strings.LastIndexByte(text, '\n') + 1
		if end < len(text) {
			u.unfinished[key] = text[end:]
		}
		text = text[:end]
	}
	for l.Text = range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		u.line(l, depth+1)
	}
}

func (u *unwrapper) flush() {
	for _, l := range slices.SortedFunc(maps.Keys(u.unfinished), func(a, b Line) int { return cmp.Compare(a.Field+a.Source, b.Field+b.Source) }) {
		l.Text = u.unfinished[l]
		u.line(l, 1)
	}
}

// fieldsOf returns a line's keyed texts, those quoted texts that hold escapes, and what is left of it.
func fieldsOf(line string) (fields []field, rest string) {
	first, _, _ := strings.Cut(line, " ")
	name, _, logfmt := strings.Cut(first, "=")
	logfmt = logfmt && isKey(name) && strings.Contains(line, " msg=")
	if !logfmt && !strings.Contains(line, `"`) {
		return nil, line
	}
	// A goroutine's own labels are not a record.
	if before, _, ok := strings.Cut(line, " labels:"); ok && !strings.Contains(before, `"`) {
		return nil, line
	}
	// In JSON, each text in an array is a line too.
	trimmed := strings.TrimSpace(line)
	isJSON := slices.ContainsFunc([]string{`{"`, `[{"`, `["`, `[["`}, func(start string) bool { return strings.HasPrefix(trimmed, start) }) ||
		(trimmed[0] == '"' && closingQuote(trimmed[1:])+3 >= len(trimmed))
	var left strings.Builder
	key := ""
	for line != "" {
		before, after, quoted := strings.Cut(line, `"`)
		if logfmt {
			for word := range strings.FieldsSeq(before) {
				if k, v, _ := strings.Cut(word, "="); v != "" {
					fields = append(fields, field{k, v})
				}
			}
		} else {
			left.WriteString(before)
		}
		if !quoted {
			break
		}
		if k, ok := strings.CutSuffix(before, "="); ok {
			key = k[strings.LastIndexAny(k, " \t,")+1:]
		} else if strings.Trim(before, ": \t") != "" {
			key = ""
		}
		end := closingQuote(after)
		raw, escaped := after[:end], strings.Contains(after[:end], `\`)
		switch line = after[min(end+1, len(after)):]; {
		case strings.HasPrefix(strings.TrimLeft(line, " "), ":") && key == "" && isKey(raw):
			key = raw
			continue
		case end == len(after) && !escaped: // the quote runs on over real line breaks
			left.WriteString(" " + raw)
		case key != "" || escaped || isJSON:
			fields = append(fields, field{key, unquote(raw)})
		default:
			left.WriteString(`"` + raw + `"`)
		}
		key = ""
	}
	return fields, left.String()
}

func isKey(text string) bool {
	return text != "" && len(text) <= 64 && !strings.ContainsAny(text, " \t\\(")
}

// closingQuote returns the length of a quoted text, or all of it if it was cut short.
func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

func unquote(raw string) string {
	if !strings.Contains(raw, `\`) {
		return raw
	}
	quoted := `"` + raw + `"`
	text, err := strconv.Unquote(quoted)
	if err != nil && json.Unmarshal([]byte(quoted), &text) != nil {
		return unescape.Replace(raw)
	}
	return text
}
