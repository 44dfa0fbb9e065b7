package traffic

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/unpack"
)

const formats = "give a recording of `whet mirror --record`, a HAR file, or an access log in the common or combined format or as JSON lines"

// ReadRequests reads a file of requests, and tells its format by its content. It returns either
// vegeta's targets, which say where they go, or a log, which does not.
func ReadRequests(path string) ([]Target, *Log, error) {
	text, err := readUnpacked(path)
	if err != nil {
		return nil, nil, err
	}
	if log, err := parseLog(path, text); log != nil || err != nil {
		return nil, log, err
	}
	targets, err := targetsIn(path, text)
	return targets, nil, err
}

// ReadLog reads a recording, a HAR file or an access log.
func ReadLog(path string) (*Log, error) {
	text, err := readUnpacked(path)
	if err != nil {
		return nil, err
	}
	log, err := parseLog(path, text)
	if log == nil && err == nil {
		err = fault.New("%s has no recorded requests", path).Try(formats)
	}
	return log, err
}

// readUnpacked reads text that may be compressed, as a rotated log is.
func readUnpacked(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil || len(data) == 0 {
		return "", err
	}
	stream, err := unpack.New(context.Background(), bytes.NewReader(data))
	if err != nil {
		return "", fault.About(path, err)
	}
	defer stream.Close()
	if stream.Layers > 0 {
		if data, err = io.ReadAll(io.LimitReader(stream, largestFile+1)); err != nil {
			return "", fault.About(path, unpack.Explain(err))
		}
	}
	if len(data) > largestFile {
		return "", tooLarge(path)
	}
	return decodeText(path, data)
}

var harStart = regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`)

// parseLog returns nil for text that is not a log.
func parseLog(name, text string) (*Log, error) {
	l := &Log{Name: name}
	if harStart.MatchString(text) {
		l.Format = HAR
		if err := l.parseHAR(text); err != nil {
			return nil, err
		}
		return l, l.finish()
	}
	if isTargets(text) {
		return nil, nil
	}
	if text = oneObjectALine(text); strings.Count(text, "\n") > mostEntries {
		return nil, l.tooMany("lines")
	}
	number := 0
	for line := range strings.Lines(text) {
		// Files that were joined have a byte order mark at each joint.
		if number, line = number+1, strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" || line[0] == '#' {
			continue
		}
		e, format, err := parseLine(line)
		if l.add(number, e, err); l.Format == "" {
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
		return strings.Contains(f.text("url"), "://") && f.text("method") != "" && f.first(timeKeys...) == nil && f.first(logKeys...) == nil
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			return strings.HasPrefix(words[0], "http://") || strings.HasPrefix(words[0], "https://") ||
				(len(words) > 1 && requestLine.MatchString(words[0]+" "+words[1]) && strings.Contains(words[1], "://"))
		}
	}
	return false
}
