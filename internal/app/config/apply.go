package config

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
)

// Path resolves a path of the file in dir, which may have been written on Windows.
func Path(dir, path string) string { return fspath.Resolve(dir, strings.ReplaceAll(path, `\`, "/")) }

// Apply gives this process, and so all that it starts, the workload's variables and standard input.
// dir is the folder of its file.
func (w *Workload) Apply(dir string) error {
	for _, s := range w.Env {
		values, err := s.Expanded()
		if err != nil {
			return err
		}
		redact.Environment([]string{s.Key + "=" + values[0]})
		if n, err := strconv.Atoi(values[0]); err == nil && n > 0 && s.Key == "GOMAXPROCS" {
			runtime.GOMAXPROCS(n) // a run records whet's own as that of what it starts
		}
		if err := os.Setenv(s.Key, values[0]); err != nil {
			return s.Fault("cannot be set: %v", err).Try("give it another name")
		}
	}
	names, err := w.Stdin.Expanded()
	if len(names) == 0 || err != nil {
		return err
	}
	file, err := os.Open(Path(dir, names[0]))
	if err != nil {
		return w.Stdin.Fault("cannot be read: %v", err).Try("give a path from the folder of %s", Name)
	}
	os.Stdin = file
	return nil
}
