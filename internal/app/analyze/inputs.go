package analyze

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// Inputs is the files and runs that some paths name. The caller must Close it.
type Inputs struct {
	*input.Gatherer
	Files []input.File // those of the runs too
	Runs  []*run.Run

	scratch *proc.TempDir
}

// Gather finds the files and runs that paths name. No path means the latest run, or if there is none,
// a pipe that has something in it.
func Gather(ctx context.Context, s *project.Session, paths []string) (*Inputs, error) {
	return gather(ctx, s, paths, len(paths) == 0 && isPiped(s.Stdin) && !s.HasRun("latest"))
}

// gather is Gather. If fromPipe is set, it reads standard input, and takes the paths only if that is empty.
func gather(ctx context.Context, s *project.Session, paths []string, fromPipe bool) (_ *Inputs, err error) {
	dir, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	in := &Inputs{Gatherer: &input.Gatherer{Dir: dir, Stdin: s.Stdin}}
	defer func() {
		if err != nil {
			in.Close()
		}
	}()
	if fromPipe {
		files, err := in.Gather(ctx, "-")
		if err != nil {
			return nil, err
		}
		isEmpty := files[0].Named && errors.Is(files[0].Err, unpack.ErrEmpty)
		if !isEmpty {
			in.Files = files
			return in, nil
		}
	}
	if len(paths) == 0 {
		paths = []string{"latest"}
	}
	for i, path := range paths {
		if path == "-" && slices.Contains(paths[:i], "-") {
			return nil, ErrStdinTwice
		}
		if err := in.add(ctx, s, path); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// ErrStdinTwice refuses "-" as two of a job's inputs.
var ErrStdinTwice = fault.New("standard input can be read only once").Try("save one of the two to a file")

// isPiped reports whether standard input is a pipe or a file.
func isPiped(stdin *os.File) bool {
	info, err := stdin.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || (info.Mode().IsRegular() && info.Size() > 0))
}

func (in *Inputs) add(ctx context.Context, s *project.Session, path string) error {
	r, err := runAt(s, in.Resolve(path), path)
	if err != nil {
		return err
	}
	if r != nil {
		in.Runs = append(in.Runs, r)
		in.Files = append(in.Files, input.OfRun(r)...)
		return nil
	}
	files, err := in.Gather(ctx, path)
	in.Files = append(in.Files, files...)
	return err
}

// runAt returns the run that a path names, or nil. A file comes before a run's id.
func runAt(s *project.Session, path, name string) (*run.Run, error) {
	switch {
	case fspath.Exists(filepath.Join(path, "manifest.json")) && fspath.IsDir(filepath.Join(path, "profiles")):
		if r, err := run.Open(path); err == nil || run.IsID(filepath.Base(path)) {
			return r, err
		}
	case name == "-" || name == "" || fspath.Exists(path):
	case name == "latest":
		r, err := s.Find(name)
		if err != nil {
			return nil, fault.From(err).Try("name a file, or capture a run with `whet bench PKG` or `whet run PKG`")
		}
		return r, nil
	case s.HasRun(name):
		return s.Find(name)
	}
	return nil, nil
}

// Holds reports whether the file at path is one of the inputs.
func (in *Inputs) Holds(path string) bool {
	return slices.ContainsFunc(in.Files, func(f input.File) bool { return fspath.Same(cmp.Or(f.Archive, f.Path), in.Resolve(path)) })
}

// AsRun returns the run that was named, or else sorts the files into one that lasts until Close. Call it once.
func (in *Inputs) AsRun(ctx context.Context, report progress.Reporter) (r *run.Run, err error) {
	if len(in.Runs) > 0 {
		return in.Runs[0], nil
	}
	in.scratch, err = proc.NewTempDir()
	if err != nil {
		return nil, err
	}
	r = &run.Run{Path: in.scratch.Path, Manifest: in.manifest()}
	return r, Collect(ctx, in.Files, r, report)
}

func (in *Inputs) manifest() run.Manifest {
	return run.Manifest{Kind: run.Analyze, Dir: in.Dir, Workloads: []run.Workload{}, Gaps: []result.Gap{}}
}

// Close removes what was unpacked or sorted.
func (in *Inputs) Close() {
	in.Gatherer.Close()
	if in.scratch != nil {
		in.scratch.Remove()
	}
}
