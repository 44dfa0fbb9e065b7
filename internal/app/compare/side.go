// Package compare says how two versions differ in speed, and where: by running them, or from saved results.
package compare

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// Version is some source, and how to build it.
type Version struct {
	Name string
	Dir  string // where the go command would run, in the user's own tree
	// With a Repo, a copy is built: of the commit, or with none of the working tree.
	Repo   *git.Repo
	Commit git.Commit
	Go     string // the go command, if not that on PATH
	Flags  []string
}

// side is a version that is built.
type side struct {
	Version
	*capture.Found
	tool    *gotool.Tool
	copy    *proc.TempDir
	root    string   // the checkout's, in the copy
	leftOut []string // what the copy lacks for its size
}

func (s *side) close() {
	if s.tool != nil {
		s.tool.Close()
	}
	s.copy.Remove()
}

// open builds a version and finds its workloads. The caller must close it, also after an error.
func (l *Live) open(ctx context.Context, v Version, req capture.Request) (s *side, err error) {
	s = &side{Version: v}
	dir := v.Dir
	if v.Repo != nil {
		l.Progress.Step("copying %s", v.Name)
		if dir, err = s.export(ctx); err != nil {
			return s, err
		}
	}
	if v.Go != "" {
		s.tool, err = gotool.OpenRelease(ctx, v.Go, dir, v.Flags)
	} else {
		s.tool, err = gotool.Open(ctx, dir, v.Flags)
	}
	if err == nil && v.Repo == nil && l.Program == nil {
		s.leftOut, err = s.tool.Isolate(ctx)
	}
	if len(s.leftOut) > 0 {
		l.Progress.Note("The copy of %s lacks what is too large: %s.", v.Name, unit.List(s.leftOut))
	}
	if err == nil && l.Program != nil {
		s.Found, err = capture.FindProgram(ctx, s.tool, req, l.Program, l.Progress)
	} else if err == nil {
		s.Found, err = capture.Survey(ctx, s.tool, req, l.Progress)
	}
	if err == nil {
		if i := slices.IndexFunc(s.Gaps, func(g result.Gap) bool { return g.Why == capture.DoesNotCompile }); i >= 0 {
			err = run.Failure(s.Gaps[i : i+1])
		}
	}
	return s, s.blame(ctx, err)
}

// blame says which side an error is about.
func (s *side) blame(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || fault.IsDiskFull(err) {
		return err
	}
	e := *fault.From(err)
	if _, none := errors.AsType[*capture.NoBenchmarks](err); none {
		e.Remedy = "a benchmark must be on both sides; for a command or a service, add --program"
	}
	e.Cause, e.Detail = "in "+s.Name+": "+e.Cause, s.atHome(e.Detail)
	return &e
}

func (s *side) export(ctx context.Context) (dir string, err error) {
	real, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return "", err
	}
	if s.copy, err = proc.NewTempDirFor(s.Repo.Root); err != nil {
		return "", err
	}
	if s.root, s.leftOut, err = s.Repo.Export(ctx, s.Commit, s.copy.Path); err != nil {
		return "", err
	}
	rel, _ := fspath.Within(s.Repo.Root, real)
	dir = filepath.Join(s.root, rel)
	if _, err := os.Stat(dir); err != nil {
		return "", fault.New("%s has no folder %s", s.Name, rel).Try("run whet from a folder that both sides have")
	}
	return dir, nil
}

// home returns where a file of the copy is in the user's checkout.
func (s *side) home(path string) string {
	if rel, ok := fspath.Within(s.root, path); ok {
		return filepath.Join(s.Repo.Root, rel)
	}
	return path
}

// atHome is home for the paths in a text, such as a stack.
func (s *side) atHome(text string) string {
	if s.root == "" {
		return text
	}
	return strings.ReplaceAll(text, filepath.ToSlash(s.root), filepath.ToSlash(s.Repo.Root))
}

func (s *side) describe() result.Side {
	return result.Side{Name: s.Name, Commit: s.Commit.ID, GoVersion: s.tool.Env.GOVERSION, BuildFlags: redact.Args(s.Flags)}
}

// workload returns the side's own entry for a workload, or nil.
func (s *side) workload(w *run.Workload) *run.Workload {
	if i := slices.IndexFunc(s.Workloads, func(own run.Workload) bool { return own.Name == w.Name && own.Package == w.Package }); i >= 0 {
		return &s.Workloads[i]
	}
	return nil
}
