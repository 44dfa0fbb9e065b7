package traffic

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet.example/whet/internal/base/fault"
)

// largestFile bounds a body, a targets file or a CSV file, all of which are held in memory.
const largestFile = 256 << 20

// ReadFile reads a file that the user named.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		defer func() { _ = f.Close() }()
		if info, err := f.Stat(); err == nil && info.Size() > largestFile {
			return nil, tooLarge(path)
		}
		data, err = io.ReadAll(io.LimitReader(f, largestFile+1))
	}
	if err != nil {
		return nil, fault.New("cannot read a file: %v", err).Try("check its name; it is relative to the current folder")
	}
	if len(data) > largestFile {
		return nil, tooLarge(path)
	}
	return data, nil
}

func tooLarge(path string) error {
	return fault.New("%s is larger than 256 MiB", path).Try("use a part of it; requests are repeated as often as needed")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText reads a text file, whatever its byte order mark and line endings.
func ReadText(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

func decodeText(path string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil && bytes.IndexByte(data, 0) >= 0 {
		err = fault.New("%s is not text: it holds a NUL byte", path).Try("save it as UTF-8")
	}
	return lineEnds.Replace(string(data)), err
}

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
		line = strings.TrimSpace(line)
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

// Table is the values of a CSV file, by the names in its first row.
type Table struct {
	Columns []string
	Rows    [][]string
}

// ReadTable reads a file whose cells are separated by commas, semicolons or tabs.
func ReadTable(path string) (*Table, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	table, err := parseTable(text)
	if err != nil {
		return nil, fault.New("%s: %v", path, err).Try("name the columns in its first row, and give every later row as many cells")
	}
	return table, nil
}

func parseTable(text string) (*Table, error) {
	first, rest, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	separator := slices.MaxFunc([]string{",", ";", "\t", "|"}, func(a, b string) int { return strings.Count(first, a) - strings.Count(first, b) })
	if len(first) == len("sep=,") && strings.HasPrefix(first, "sep=") { // Excel's hint
		text = rest
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = rune(separator[0]), -1, separator != "\t"
	table := &Table{}
	for {
		row, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && len(table.Rows) > 0:
			return table, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no rows of values")
		case err != nil:
			return nil, err
		case strings.TrimSpace(strings.Join(row, "")) == "":
		case table.Columns == nil:
			for _, name := range row {
				table.Columns = append(table.Columns, strings.TrimSpace(name))
			}
		case len(row) < len(table.Columns) || strings.Join(row[len(table.Columns):], "") != "":
			line, _ := reader.FieldPos(0)
			return nil, &csv.ParseError{StartLine: line, Line: line, Err: csv.ErrFieldCount}
		default:
			table.Rows = append(table.Rows, row)
		}
	}
}
