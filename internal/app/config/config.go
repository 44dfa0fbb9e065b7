// Package config reads whet.toml, which names a project's workloads. docs/config.md gives the format.
//
// Most of its keys are flags of a command, so the caller says which there are, and judges their values.
package config

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/toolchain/gotool"
)

// Name is the file's.
const Name = "whet.toml"

const largest = 256 << 10

// Keys is the flags that each table may set.
type Keys struct{ Gate, Compare, Benchmarks, Program []string }

// File is a project's settings.
type File struct {
	Path      string
	Default   string // a workload's name
	Base      *Setting
	Gate      []Setting
	Compare   []Setting
	Workloads []*Workload // as the file has them
}

// Workload is some benchmarks, some tests, or a program.
type Workload struct {
	Name      string
	IsProgram bool
	// Targets is the packages, or the program's. It and the next two are nil if they are not given.
	Targets, Args, Stdin *Setting
	Env, Flags           []Setting
}

// Setting is one key and its value, as text.
type Setting struct {
	Key            string
	Values         []string
	IsList, IsBool bool

	steps []map[string]any // of a scenario, whose JSON the Values are
	path  string
	line  int
}

// Fault is an error about the setting, with its place. The text is the rest of a sentence about its key.
func (s *Setting) Fault(format string, args ...any) *fault.Error {
	return fault.New("%s:%d: %s "+format, append([]any{s.path, s.line, s.Key}, args...)...)
}

var variable = regexp.MustCompile(`\$?\$\{(\w+)\}`)

// Expanded returns the values with each ${NAME} taken from the environment. $${NAME} stands for ${NAME} itself.
func (s *Setting) Expanded() (values []string, err error) {
	if s == nil {
		return nil, nil
	}
	if s.steps != nil {
		return s.expandedSteps()
	}
	for _, value := range s.Values {
		text, unset := s.expand(value)
		values, err = append(values, text), cmp.Or(err, unset)
	}
	return values, err
}

func (s *Setting) expand(value string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(value, func(use string) string {
		if strings.HasPrefix(use, "$$") {
			return use[1:]
		}
		text, isSet := os.LookupEnv(use[2 : len(use)-1])
		if !isSet {
			err = s.Fault("needs %s, which is not set", use).Try("set it in the environment, or write $%s for the text itself", use)
		}
		return text
	})
	return expanded, err
}

// HasVariable reports whether the value depends on the environment.
func (s *Setting) HasVariable() bool { return slices.ContainsFunc(s.Values, variable.MatchString) }

// Find returns the nearest file in dir or above it, or "". It looks no higher than the root of
// the repository, or outside a repository than that of the module or workspace.
func Find(dir string) string {
	var above []string
	top := cmp.Or(gotool.Root(dir), dir)
	for ; ; dir = filepath.Dir(dir) {
		above = append(above, dir)
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			top = dir
			break
		} else if dir == filepath.Dir(dir) {
			break
		}
	}
	for _, dir := range above[:max(0, slices.Index(above, top))+1] {
		if _, err := os.Lstat(filepath.Join(dir, Name)); err == nil {
			return filepath.Join(dir, Name)
		}
	}
	return ""
}

// Read reads the file at path.
func Read(path string, keys Keys) (*File, error) {
	file, err := os.Open(path)
	var text []byte
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = io.ReadAll(io.LimitReader(logtext.Decoded(file), largest+1))
	}
	if err != nil {
		return nil, fault.New("cannot read %s: %v", Name, err).Try("mend it, or go without it with --no-config")
	}
	if len(text) > largest {
		return nil, fault.New("%s is larger than %d KiB", path, largest>>10).Try("keep large bodies and inputs in files of their own")
	}
	return parse(path, text, keys)
}

// Named returns a workload, or nil.
func (f *File) Named(name string) *Workload {
	if i := slices.IndexFunc(f.Workloads, func(w *Workload) bool { return w.Name == name }); i >= 0 {
		return f.Workloads[i]
	}
	return nil
}

// Names lists the workloads.
func (f *File) Names() (names []string) {
	for _, w := range f.Workloads {
		names = append(names, w.Name)
	}
	return names
}

// Suggest is the remedy for a name that no workload has.
func (f *File) Suggest(name string) string {
	if len(f.Workloads) == 0 {
		return "add a table [workloads.NAME]"
	}
	return unit.Suggest(name, f.Names(), "the workloads are")
}

// Usual returns the default workload if it suits, or else the first that does, or nil.
func (f *File) Usual(suits func(*Workload) bool) *Workload {
	for _, w := range append([]*Workload{f.Named(f.Default)}, f.Workloads...) {
		if w != nil && suits(w) {
			return w
		}
	}
	return nil
}

// Has reports whether the workload sets a flag.
func (w *Workload) Has(key string) bool {
	return slices.ContainsFunc(w.Flags, func(s Setting) bool { return s.Key == key })
}
