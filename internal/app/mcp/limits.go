package mcp

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// This file holds a call to what the user allowed at start-up. An agent can edit files, so neither a
// stored run nor a whet.toml that has changed since then counts as the user's word.

// needsFlag is the error for something that the user has not allowed.
func needsFlag(what, flag string) error {
	return fault.New("%s, which this server may not do", what).Try("only the user can allow it, by starting the server as `whet mcp %s`", flag)
}

var errNeedsWrite = needsFlag("this writes to the user's files", "--write")

// session returns that of a call which works in a folder.
func (s *server) session(dir string, report progress.Reporter) (*project.Session, error) {
	dir, err := s.folder.workDir(dir)
	return &project.Session{Dir: dir, Progress: report, Frontend: s}, err
}

// CanAsk is false, since whatever answered would be the model.
func (*server) CanAsk() bool { return false }

// Ask never gives leave.
func (*server) Ask(context.Context, string) (bool, error) { return false, nil }

func (s *server) configPath() string { return filepath.Join(string(s.folder), config.Name) }

func sumOfFile(path string) string { return run.SumFiles([]string{path})[path] }

// ReadConfig reads the folder's whet.toml, if it is as it was at start-up. The file can hold shell commands and build flags.
func (s *server) ReadConfig(path string) (*config.File, error) {
	if !fspath.Same(filepath.Dir(path), string(s.folder)) || filepath.Base(path) != config.Name {
		return nil, fault.New("the server reads only %s, and not %s", s.configPath(), path).Try("call diagnose with packages or a program")
	}
	if sumOfFile(path) != s.configSum {
		return nil, fault.New("%s has changed since the server started", config.Name).Try("undo the change; or if the user made it, they can start the server again")
	}
	return s.Flags.ReadConfig(path)
}

// storedRun finds a run by its id, or the latest for "". It must be of source under the folder.
func (s *server) storedRun(session *project.Session, id string) (*run.Run, error) {
	if id != "" && !run.IsID(id) {
		return nil, fault.New("%q is not the id of a run", id).Try("give the id that diagnose returned, or leave it out for the latest run")
	}
	r, err := session.Find(id)
	if err != nil {
		return nil, fault.From(err).Try("call diagnose first")
	}
	return r, s.checkRun(session, r)
}

func (s *server) checkRun(session *project.Session, r *run.Run) error {
	for _, dir := range []string{r.Root, r.Dir, r.WorkDir} {
		if dir != "" && s.folder.check(dir) != nil {
			return s.folder.outside("the source of run " + r.ID)
		}
	}
	if i := slices.IndexFunc(r.Packages, func(path string) bool { return strings.HasPrefix(path, "-") }); i >= 0 {
		return fault.New("run %s is damaged: %q is no package", r.ID, r.Packages[i]).Try("call diagnose again")
	}
	return s.checkStoredFlags(session, r)
}

// harmlessBuildFlag matches those that name no program to run and no file to write.
var harmlessBuildFlag = regexp.MustCompile(`^--?(tags=[\w.,]*|trimpath|race|mod=(readonly|vendor)|buildvcs=false|pgo=(auto|off))$`)

// checkStoredFlags refuses a run whose manifest asks for more than a call could.
func (s *server) checkStoredFlags(session *project.Session, r *run.Run) error {
	users := &Workload{}
	if note := project.NoteOf(r); note != nil {
		w, err := session.NotedWorkload(r, note)
		if err == nil && w != nil {
			users, err = s.Flags.Workload(w, filepath.Dir(note.File), nil)
		}
		if err != nil {
			return err
		}
		if w != nil {
			users.Args, _ = w.Args.Expanded() // without its variables, the arguments do not match
		}
	}
	for _, flag := range r.BuildFlags {
		if !harmlessBuildFlag.MatchString(flag) && !project.HoldsSecret(flag) && !slices.Contains(slices.Concat(s.BuildFlags, users.BuildFlags), flag) {
			return needsFlag("run "+r.ID+" is built with "+flag, "--build-flag="+flag)
		}
	}
	// A flag of package testing can write a file anywhere.
	for _, arg := range r.Args {
		if r.Kind == run.Bench && writesFile.MatchString(arg) && !slices.Contains(users.Args, arg) {
			return fault.New("run %s gives its tests %s, which may write a file", r.ID, arg).Try("call diagnose again")
		}
	}
	for _, word := range r.LoadFlags {
		if err := s.checkLoadFlag(word, slices.Contains(users.LoadFlags, word)); err != nil {
			return err
		}
	}
	return nil
}

var writesFile = regexp.MustCompile(`^--?test\.(\w*(profile|dir|file)|trace|artifacts)\b`)

// The flags of a load, by what they can reach. One that is in no list may send requests anywhere.
var (
	localLoadFlags = strings.Fields("warmup duration connections requests rate ramp method header host body allow-writes buckets no-keep-alive http2 basic bearer insecure max-replies")
	fileLoadFlags  = strings.Fields("body-file targets csv protoset cacert cert key")
	// These name their own hosts, which allow looks at.
	scenarioFlags = strings.Fields("login mix")
)

// checkLoadFlag judges a word of the form --name=value. isUsers is set if whet.toml has it.
func (s *server) checkLoadFlag(word string, isUsers bool) error {
	name, value, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	switch {
	case slices.Contains(localLoadFlags, name):
		if file, inFile := strings.CutPrefix(value, "@"); inFile && !isUsers && (name == "basic" || name == "bearer") {
			return s.folder.check(file)
		}
		return nil
	case slices.Contains(fileLoadFlags, name) && isUsers:
		return nil // allow looks at the hosts that a file names
	case slices.Contains(fileLoadFlags, name):
		return s.folder.check(value)
	case name == "load" || name == "ready":
		if s.RemoteLoad || isLoopback(value) || name == "ready" && namesNoHost(value) {
			return nil
		}
		return needsFlag("this sends requests to "+value+", beyond loopback", "--remote-load")
	case !isUsers:
		return fault.New("a load with --%s must come from a workload of %s", name, config.Name).Try("ask the user to add one, and to start the server again")
	case !s.RemoteLoad && !slices.Contains(scenarioFlags, name):
		return needsFlag("a load with --"+name+" may send requests beyond loopback", "--remote-load")
	}
	return nil
}

// namesNoHost reports whether a sign of readiness is a time, or a text in the service's log.
func namesNoHost(ready string) bool {
	_, err := time.ParseDuration(ready)
	return err == nil || strings.HasPrefix(ready, "log:")
}

// isLoopback reports whether a URL, with or without its scheme, is of this machine. No name but localhost is looked up.
func isLoopback(address string) bool {
	if scheme, _, found := strings.Cut(address, "://"); !found || strings.ContainsAny(scheme, "/?#") {
		address = "http://" + address
	}
	// A template may stand in the path, where it is not yet a valid URL.
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || u.Hostname() == "" && u.Port() != "" || err == nil && ip.Unmap().IsLoopback()
}

// allow gives a program what the user allowed, whatever whet.toml says, and refuses a load that leaves loopback.
func (s *server) allow(program *workload.Program) error {
	program.Repeat, program.Reset, program.Input.File = s.Repeat, cmp.Or(s.Reset, program.Reset), os.Stdin
	if program.Load == nil || program.Load.Source == nil || s.RemoteLoad {
		return nil
	}
	requests := slices.Clone(program.Load.Source.Requests)
	if login := program.Load.Source.Login; login != nil {
		for _, step := range login.Steps {
			requests = append(requests, step.Requests...)
		}
	}
	for _, r := range requests {
		if !isLoopback(r.Origin.String()) {
			return needsFlag("this sends requests to "+r.Origin.Host+", beyond loopback", "--remote-load")
		}
	}
	return nil
}

// rerun says how to build and run a stored run's workloads again.
func (s *server) rerun(session *project.Session, id string, budget int) (project.Rerun, error) {
	r, err := s.storedRun(session, id)
	if err != nil {
		return project.Rerun{}, err
	}
	if r.Kind == run.Program && !s.Repeat {
		return project.Rerun{}, needsFlag("this runs the program again", "--repeat")
	}
	rerun, err := s.Flags.Rerun(session, r)
	if err != nil {
		return rerun, err
	}
	if project.HoldsSecret(r.BuildFlags...) && len(rerun.BuildFlags) == 0 {
		rerun.BuildFlags = s.BuildFlags
	}
	stored := rerun.Program
	rerun.Budget, rerun.Program = budgetOf(budget), func() (*workload.Program, error) {
		program, err := stored()
		if err != nil {
			return nil, err
		}
		return program, s.allow(program)
	}
	return rerun, nil
}

// budgetOf takes seconds. What is not from 1 s to a day is no limit.
func budgetOf(seconds int) project.Budget {
	if seconds < 0 || seconds > 24*60*60 {
		return 0
	}
	return project.Budget(time.Duration(seconds) * time.Second)
}
