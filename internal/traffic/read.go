package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"whet.example/whet/internal/base/fault"
)

const formats = "give a recording of `whet mirror --record`, a HAR file, or an access log whose lines each have a method and a path"

// ReadRequests reads a file of requests, and tells its format by its content. It returns either
// vegeta's targets, which say where they go, or a log, which does not.
func ReadRequests(path string) ([]Target, *Log, error) {
	log, text, err := readLogOrText(path)
	if log != nil || err != nil {
		return nil, log, err
	}
	targets, err := targetsIn(path, text)
	return targets, nil, err
}

// ReadLog reads a recording, a HAR file or an access log.
func ReadLog(path string) (*Log, error) {
	log, _, err := readLogOrText(path)
	if log == nil && err == nil {
		err = fault.New("%s has no recorded requests", path).Try(formats)
	}
	return log, err
}

var harStart = regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`)

// readLogOrText returns the text of a file that is not a log.
func readLogOrText(path string) (log *Log, text string, err error) {
	err = streamText(path, func(reader *bufio.Reader) error {
		if head, _ := reader.Peek(reader.Size()); harStart.Match(head) { // an error comes again with the next read
			log = &Log{Name: path}
			return log.parseHAR(reader)
		}
		var all strings.Builder
		if _, err := io.Copy(&all, reader); err != nil {
			return err
		}
		text = all.String()
		log, err = parseLog(path, text)
		return err
	})
	return log, text, err
}

// trimLine also takes off a byte order mark, which files that were joined have at each joint.
func trimLine(line string) string { return strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")) }

// parseLog reads a recording or an access log. It returns nil for text that is neither.
func parseLog(name, text string) (*Log, error) {
	l := &Log{Name: name}
	if isTargets(text) {
		return nil, nil
	}
	text = oneObjectALine(text)
	if strings.Count(text, "\n") > mostEntries {
		return nil, l.tooMany("lines")
	}
	number, parse := 0, parseLine
	for line := range strings.Lines(text) {
		number++
		line = trimLine(line)
		if names, ok := strings.CutPrefix(line, "#Fields:"); ok {
			columns := strings.Fields(names)
			parse = func(line string) (Entry, string, error) { return parseColumns(columns, line) }
		}
		if line == "" || line[0] == '#' {
			continue
		}
		e, format, err := parse(line)
		l.add(number, e, err)
		if l.Format == "" {
			l.Format = format
		}
	}
	if l.Format == "" {
		return nil, nil
	}
	return l, l.finish()
}

var indentedJSON = regexp.MustCompile(`^\s*(?:\[\s*\{|\{[ \t]*\n)`)

// oneObjectALine rewrites an array of objects, as consoles export a log, or objects that jq has
// indented. Any other text is left as it is.
func oneObjectALine(text string) string {
	if !indentedJSON.MatchString(text) {
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		_, _ = decoder.Token() // it is the bracket
	}
	var lines bytes.Buffer
	for decoder.More() {
		var object json.RawMessage
		if decoder.Decode(&object) != nil || json.Compact(&lines, object) != nil {
			return text
		}
		lines.WriteByte('\n')
	}
	return lines.String()
}

// isTargets reports whether text starts as one of vegeta's formats does. A JSON log can also have
// a method and a whole URL, but then says when the request came or how it ended.
func isTargets(text string) bool {
	var first map[string]any
	if json.NewDecoder(strings.NewReader(text)).Decode(&first) == nil {
		f := flatten(first)
		return strings.Contains(f.text("url"), "://") && f.text("method") != "" && f.first(timeKeys...) == nil && f.first(statusKeys...) == nil && f.first(logKeys...) == nil
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			return strings.HasPrefix(words[0], "http://") || strings.HasPrefix(words[0], "https://") ||
				(len(words) > 1 && requestLine.MatchString(words[0]+" "+words[1]) && strings.Contains(words[1], "://"))
		}
	}
	return false
}
