package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// inputs is what some paths name. The caller must Close it.
type inputs struct {
	*input.Gatherer
	files []input.File // those of the runs too
	runs  []*run.Run
}

func (in *inputs) holds(path string) bool {
	return slices.ContainsFunc(in.files, func(f input.File) bool { return sameFile(cmp.Or(f.Archive, f.Path), in.Resolve(path)) })
}

// piped reports whether standard input is a pipe or a file.
func piped() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || (info.Mode().IsRegular() && info.Size() > 0))
}

// gather finds files and runs. No path means the latest run, or a pipe that has something in it:
// that comes first if pipeFirst is set, and otherwise only when there is no run.
func (a *app) gather(ctx context.Context, paths []string, pipeFirst bool) (*inputs, error) {
	dir, err := a.workDir()
	if err != nil {
		return nil, err
	}
	in := &inputs{Gatherer: &input.Gatherer{Dir: dir, Stdin: os.Stdin}}
	if err := a.gatherInto(ctx, in, paths, pipeFirst); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (a *app) gatherInto(ctx context.Context, in *inputs, paths []string, pipeFirst bool) (err error) {
	if len(paths) == 0 {
		if paths = []string{"latest"}; piped() && (pipeFirst || !a.hasRun("latest")) {
			if in.files, err = in.Gather(ctx, "-"); err != nil || !errors.Is(in.files[0].Err, unpack.ErrEmpty) || !in.files[0].Named {
				return err
			}
			in.files = nil
		}
	}
	for i, path := range paths {
		if path == "-" && slices.Contains(paths[:i], "-") {
			return fault.New("standard input can be read only once").Try("save one of the two to a file")
		}
		r, err := a.runAt(in.Resolve(path), path)
		if err != nil {
			return err
		}
		if r != nil {
			in.runs, in.files = append(in.runs, r), append(in.files, input.OfRun(r)...)
			continue
		}
		files, err := in.Gather(ctx, path)
		if in.files = append(in.files, files...); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) hasRun(name string) bool {
	_, err := a.find(name)
	return err == nil
}

// runAt returns the run that a path names, or nil. A file comes before a run's id.
func (a *app) runAt(path, name string) (*run.Run, error) {
	switch {
	case exists(filepath.Join(path, "manifest.json")) && isDir(filepath.Join(path, "profiles")):
		if r, err := run.Open(path); err == nil || run.IsID(filepath.Base(path)) {
			return r, err
		}
	case name == "-" || name == "" || exists(path):
	case name == "latest":
		r, err := a.find(name)
		if err != nil {
			return nil, fault.From(err).Try("name a file, or capture a run with `whet bench PKG` or `whet run PKG`")
		}
		return r, nil
	case a.hasRun(name):
		return a.find(name)
	}
	return nil, nil
}
