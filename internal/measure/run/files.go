package run

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/redact/rawfile"
)

// Every file enters a run through this one. Evidence is masked here, while the process that knows the
// secrets still runs, so that no later command needs its environment.

// privateFolder lets only the owner in: a run holds source code and arguments.
const privateFolder = 0o700

var extensions = map[rawfile.Format]string{rawfile.Profile: ".pb.gz", rawfile.Trace: ".out", rawfile.Text: ".txt"}

// File returns the path of one of the run's files. A name cannot lead out of the run's folder.
func (r *Run) File(name string) string {
	return filepath.Join(r.Path, filepath.Join(string(filepath.Separator), filepath.FromSlash(name)))
}

// Store saves a captured file with its secrets masked, and returns its name in the run. Its content decides its extension.
func (r *Run) Store(name string, content []byte) (string, error) {
	return r.StoreFrom(name, bytes.NewReader(content))
}

// StoreFrom is Store for a file that may be too large to hold.
func (r *Run) StoreFrom(name string, content io.Reader) (string, error) {
	from := bufio.NewReader(content)
	name = "profiles/" + name + extensions[rawfile.FormatOf(from)]
	if err := os.MkdirAll(r.File("profiles"), privateFolder); err != nil {
		return "", err
	}
	return name, edit.WritePrivate(r.File(name), func(to io.Writer) error { return rawfile.CopyWithPaths(to, from, r.Paths) })
}

// Keep saves a file that must stay exactly as it is, such as a patch, and returns its path.
func (r *Run) Keep(name string, content []byte) (string, error) {
	path := r.File(name)
	if err := os.MkdirAll(filepath.Dir(path), privateFolder); err != nil {
		return "", err
	}
	return path, edit.WriteFile(path, content)
}

// Write stores a value as JSON in one of the run's files, with its secrets masked.
func (r *Run) Write(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if r.Paths != nil {
		data = []byte(r.Paths.Replace(string(data)))
	}
	return edit.WriteFile(r.File(name), append(redact.JSON(data), '\n'))
}

// Read loads one of the run's JSON files.
func (r *Run) Read(name string, value any) error {
	data, err := os.ReadFile(r.File(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
