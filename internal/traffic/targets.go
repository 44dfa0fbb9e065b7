package traffic

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// targetsIn reads a file's text in either of vegeta's formats.
func targetsIn(path, text string) ([]Target, error) {
	targets, line, err := parseTargets(text, func(name string) ([]byte, error) {
		// vegeta looks in the current folder; people also put a body beside the file that names it.
		if _, err := os.Stat(name); err != nil && !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return ReadFile(name)
	})
	const format = "write each target as a line 'METHOD URL', then its 'Name: value' and '@body-file' lines; or as one JSON object; or " + formats
	if err != nil {
		return nil, fault.New("%s, line %d: %v", path, line, err).Try(format)
	}
	if len(targets) == 0 {
		return nil, fault.New("%s has no targets", path).Try(format)
	}
	return targets, nil
}

var requestLine = regexp.MustCompile(`^([A-Za-z]+)[\s\p{Zs}]+([^\s:].*)$`)

// parseTargets returns the number of the line at which it fails.
func parseTargets(text string, readBody func(string) ([]byte, error)) (targets []Target, number int, err error) {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") {
		return parseJSONTargets(text)
	}
	for line := range strings.Lines(text) {
		number++
		last := len(targets) - 1
		line = trimLine(line)
		switch m := requestLine.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case m != nil:
			targets = append(targets, Target{Method: strings.ToUpper(m[1]), URL: strings.TrimSuffix(m[2], " HTTP/1.1"), Header: http.Header{}})
			err = checkTarget(targets[last+1])
		case strings.HasPrefix(line, "http://") || strings.HasPrefix(line, "https://"):
			targets = append(targets, Target{Method: http.MethodGet, URL: line, Header: http.Header{}})
			err = checkTarget(targets[last+1])
		case last < 0:
			err = errors.New("this is not a method and a URL")
		case line[0] == '@':
			targets[last].Body, err = readBody(line[1:])
		default:
			err = ParseHeader(targets[last].Header, line)
		}
		if err != nil {
			return nil, number, err
		}
	}
	return targets, number, nil
}

func parseJSONTargets(text string) (targets []Target, number int, err error) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\n")
		var t Target
		if err = decoder.Decode(&t); errors.Is(err, io.EOF) {
			return targets, 0, nil
		} else if err == nil {
			err = checkTarget(t)
		}
		if err != nil {
			return nil, 1 + strings.Count(text[:len(text)-len(rest)], "\n"), err
		}
		targets = append(targets, t)
	}
}

func checkTarget(t Target) error {
	// Without a scheme, a stray line of prose would pass for a host.
	if t.Method == "" || !strings.Contains(t.URL, "://") {
		return errors.New("a target needs a method and a whole URL")
	}
	_, _, err := splitURL(t.URL)
	return err
}
