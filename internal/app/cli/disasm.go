package cli

import (
	"context"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/machine"
)

func (a *app) disasmCommand() *cobra.Command {
	var f viewFlags
	var build buildFlags
	var binary string
	cmd := &cobra.Command{
		Use:   "disasm REGEXP [PATH...]",
		Short: "Show machine code with the cost of each instruction",
		Long: pathsHelp + `
It needs the binary, for amd64 or arm64. whet looks among the paths, where the profile says it was,
and beside the profile; for a run of its own it builds it again.`,
		Example: "  whet disasm 'api.Slug' cpu.pprof --binary ./server",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, paths, err := a.namesAndPaths(cmd, args)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			return a.look(ctx, &f, paths, false, func(q *view.Query, in *analyze.Inputs) (*result.View, error) {
				set, v, err := view.Merge(ctx, q)
				if err != nil {
					return nil, err
				}
				lister, done := a.lister(ctx, in, build.list())
				defer done()
				return v, lister.Disassemble(ctx, v, set, names, f.most(a.json), a.binaries(ctx, binary, in, set))
			})
		},
	}
	cmd.Flags().StringVar(&binary, "binary", "", "the executable `file` that was profiled")
	f.register(cmd, mostFunctions, 20)
	build.register(cmd)
	return cmd
}

// binaries yields the executables that a profile may be of, the likeliest first.
func (a *app) binaries(ctx context.Context, named string, in *analyze.Inputs, set *stack.Set) iter.Seq2[*machine.Binary, error] {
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
			if !r.Foreign() && !a.rebuild(ctx, r, yield) {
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
func (a *app) rebuild(ctx context.Context, r *run.Run, yield func(*machine.Binary, error) bool) bool {
	p, err := a.session.Open(ctx, r, r.BuildFlags)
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
		a.progress.Step("building %s again", w.Package)
		var binary *machine.Binary
		path, err := p.Suite.Build(ctx, &w, gotool.Variant{})
		if err == nil {
			binary, err = machine.Open(path)
		}
		if !yield(binary, err) {
			return false
		}
	}
	return true
}
