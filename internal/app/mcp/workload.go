package mcp

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/scope"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// FlagReader reads what is kept in the form of the command line's flags: whet.toml, and a stored run's load.
type FlagReader interface {
	ReadConfig(path string) (*config.File, error)
	// Workload reads a workload of the whet.toml in dir, and some words of the form --name=value that come before it.
	Workload(w *config.Workload, dir string, words []string) (*Workload, error)
	Rerun(s *project.Session, r *run.Run) (project.Rerun, error)
}

// Workload is what to measure, and how.
type Workload struct {
	Patterns, Args, BuildFlags []string
	Timeout                    time.Duration

	// These are for benchmarks and tests.
	Bench, Tests string
	Window       time.Duration
	Trace        bool

	// These are for a program. Program reads the files that the load names, so LoadFlags are judged first.
	IsProgram bool
	Program   func(dir string) (*workload.Program, error)
	LoadFlags []string
	Live      capture.Live

	note    *project.WorkloadNote
	mainDir string // of the program
}

// choice is the part of a call that says what to measure.
type choice struct {
	Dir      string   `json:"dir,omitempty" jsonschema:"a folder under the server's to work in, if the module is not at the top"`
	Packages []string `json:"packages,omitempty" jsonschema:"packages whose benchmarks to run, as in ./api or ./..."`
	Bench    string   `json:"bench,omitempty" jsonschema:"a regexp for the benchmarks, as for go test -bench"`
	Tags     string   `json:"tags,omitempty" jsonschema:"build tags, separated by commas"`
	Program  string   `json:"program,omitempty" jsonschema:"a main package to build and run in place of benchmarks, as in ./cmd/api"`
	Args     []string `json:"args,omitempty" jsonschema:"the program's arguments"`
	Load     *load    `json:"load,omitempty" jsonschema:"the requests to send, if the program is a service"`
	Workload string   `json:"workload,omitempty" jsonschema:"the name of a workload in whet.toml, in place of all the above"`
}

type load struct {
	URL      string   `json:"url" jsonschema:"as in localhost:8080/items"`
	Method   string   `json:"method,omitempty"`
	Headers  []string `json:"headers,omitempty" jsonschema:"each as Name: value"`
	Body     string   `json:"body,omitempty"`
	Targets  string   `json:"targets,omitempty" jsonschema:"a recording, HAR file or access log whose requests go to the URL"`
	Requests int      `json:"requests,omitempty" jsonschema:"how many to send; by default as many as fit in 4 s"`
}

var buildTags = regexp.MustCompile(`^[\w.,]*$`)

// words spells a choice as flags. Each is one word with its value, so no value can become a flag.
func (c *choice) words(f folder, dir string) (words []string, err error) {
	add := func(name, value string) {
		if value != "" {
			words = append(words, "--"+name+"="+value)
		}
	}
	switch {
	case !buildTags.MatchString(c.Tags):
		return nil, fault.New("%q is not a list of build tags", c.Tags).Try("separate them by commas, as in fast,linux")
	case c.Program != "" && (len(c.Packages) > 0 || c.Bench != ""):
		return nil, fault.New("program does not go with packages or bench").Try("measure a program or benchmarks, one kind in a call")
	case c.Program == "" && (len(c.Args) > 0 || c.Load != nil):
		return nil, fault.New("args and load are for a program").Try("give program too")
	case c.Workload != "" && (c.Program != "" || len(c.Packages) > 0 || c.Dir != ""):
		return nil, fault.New("a workload names its own packages and folder").Try("give a workload, or else packages or a program")
	}
	add("tags", c.Tags)
	add("bench", c.Bench)
	if c.Load == nil {
		return words, nil
	}
	add("load", c.Load.URL)
	add("method", c.Load.Method)
	add("body", c.Load.Body)
	for _, header := range c.Load.Headers {
		add("header", header)
	}
	if c.Load.Requests != 0 {
		add("requests", strconv.Itoa(c.Load.Requests))
	}
	if c.Load.Targets != "" {
		path, err := f.resolve(dir, c.Load.Targets)
		if err != nil {
			return nil, err
		}
		add("targets", path)
	}
	return words, nil
}

// choose finds the workload that a call means, and checks it against the limits. more are flags of the tool's own.
func (s *server) choose(ctx context.Context, session *project.Session, c choice, want scope.Wanted, more ...string) (*Workload, error) {
	words, err := c.words(s.folder, session.Dir)
	if err != nil {
		return nil, err
	}
	words = append(words, more...)
	named, err := s.namedWorkload(ctx, c, want)
	if err != nil {
		return nil, err
	}
	w, err := s.Flags.Workload(cmp.Or(named, &config.Workload{IsProgram: c.Program != ""}), string(s.folder), words)
	if err != nil {
		return nil, err
	}
	switch {
	case named != nil:
		w.note = &project.WorkloadNote{File: s.configPath(), Name: named.Name, Plain: len(named.Env) == 0 && named.Stdin == nil}
		err = named.Apply(session.Dir)
		if err == nil {
			w.Patterns, err = scope.Patterns(named, session.Dir)
		}
		if err == nil {
			w.Args, err = named.Args.Expanded()
		}
	case c.Program != "":
		w.Patterns, w.Args = []string{c.Program}, c.Args
	case len(c.Packages) > 0:
		w.Patterns = c.Packages
	default:
		w.Patterns = []string{"./..."}
	}
	if err != nil {
		return nil, err
	}
	redact.Arguments(w.Args)
	w.BuildFlags = slices.Concat(s.BuildFlags, w.BuildFlags)
	for _, word := range w.LoadFlags {
		if err := s.checkLoadFlag(word, named != nil); err != nil {
			return nil, err
		}
	}
	w.mainDir, err = s.folder.checkPackages(ctx, session.Dir, w.Patterns, w.BuildFlags)
	return w, err
}

// namedWorkload returns the workload of whet.toml that a call names, or the usual one if it names nothing at all. It may be nil.
func (s *server) namedWorkload(ctx context.Context, c choice, want scope.Wanted) (*config.Workload, error) {
	if c.Workload == "" && (s.configSum == "" || c.Dir != "" || c.Program != "" || len(c.Packages) > 0 || c.Bench != "") {
		return nil, nil
	}
	if s.configSum == "" {
		return nil, fault.New("there was no %s in %s when the server started", config.Name, s.folder).Try("give packages or a program")
	}
	file, err := s.ReadConfig(s.configPath())
	if err != nil {
		return nil, err
	}
	return scope.Workload(ctx, file, c.Workload, nil, want)
}

// program returns the workload's program as the user allows it to run, or nil for benchmarks.
func (s *server) program(w *Workload, dir string) (*workload.Program, error) {
	if !w.IsProgram {
		return nil, nil
	}
	program, err := w.Program(dir)
	if err != nil {
		return nil, err
	}
	return program, s.allow(program)
}
