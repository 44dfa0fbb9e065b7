package inspect

import (
	"context"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/machine"
)

// Disasm gives the machine code of the functions that match, with the cost of each instruction.
// If binary is empty, it looks for the executable.
func Disasm(ctx context.Context, s *project.Session, req Request, names *regexp.Regexp, binary string) (*result.View, error) {
	q, in, done, err := req.gather(ctx, s)
	if err != nil {
		return nil, err
	}
	defer done()
	set, v, err := view.Merge(ctx, q)
	if err != nil {
		return nil, err
	}
	lister, closeLister := s.Lister(ctx, in.Runs, req.BuildFlags)
	defer closeLister()
	return v, lister.Disassemble(ctx, v, set, names, req.Rows, binaries(ctx, s, binary, in, set))
}

// binaries yields the executables that a profile may be of, the likeliest first.
func binaries(ctx context.Context, s *project.Session, named string, in *analyze.Inputs, set *stack.Set) iter.Seq2[*machine.Binary, error] {
	return func(yield func(*machine.Binary, error) bool) {
		if named != "" {
			yield(machine.Open(in.Resolve(named)))
			return
		}
		var paths []string
		for _, f := range in.Files {
			paths = append(paths, f.Path)
		}
		for _, m := range set.Mappings {
			if name := path.Base(strings.ReplaceAll(m.File, `\`, "/")); m.Symbolized && !strings.HasPrefix(m.File, `\\`) {
				paths = append(paths, filepath.Join(filepath.Dir(in.Files[0].Path), name), in.Resolve(name), m.File)
			}
		}
		for _, path := range paths {
			if isExecutable(ctx, path) && !yield(machine.Open(path)) {
				return
			}
		}
		for _, r := range in.Runs {
			if !r.Foreign() && !rebuild(ctx, s, r, yield) {
				return
			}
		}
	}
}

func isExecutable(ctx context.Context, path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	s, err := unpack.Open(ctx, path)
	if err == nil {
		s.Close()
	}
	return err == nil && s.Format == unpack.Executable && s.Layers == 0
}

// rebuild yields a run's binaries. The same source and flags give the same code at the same addresses.
func rebuild(ctx context.Context, s *project.Session, r *run.Run, yield func(*machine.Binary, error) bool) bool {
	p, err := s.Open(ctx, r, r.BuildFlags)
	if err != nil {
		return yield(nil, err)
	}
	defer p.Close()
	built := map[string]bool{}
	for _, w := range r.Workloads {
		if built[w.Package] {
			continue
		}
		built[w.Package] = true
		s.Progress.Step("building %s again", w.Package)
		open := func(v gotool.Variant) (*machine.Binary, error) {
			path, err := p.Suite.Build(ctx, &w, v)
			if err != nil {
				return nil, err
			}
			return machine.Open(path)
		}
		// Such a program is profiled with hooks, unless an earlier release captured it.
		if w.Kind == run.Service || (w.Kind == run.Command && requests.Sends(p.Suite.Graph, &w, gotool.Variant{})) {
			if hooked := requests.Hook(ctx, p.Suite, &w, gotool.Variant{}); hooked.OK && !yield(open(hooked.Variant)) {
				return false
			}
		}
		if !yield(open(gotool.Variant{})) {
			return false
		}
	}
	return true
}
