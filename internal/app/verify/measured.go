package verify

import (
	"cmp"
	"context"
	"go/build"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// measured returns what must be laid over the tree to give the source as the run measured it.
// unknown lists the changed files other than Go whose old content nobody has kept.
func measured(ctx context.Context, r *run.Run) (files gotool.Files, unknown []string, err error) {
	sums, whole := r.Tree()
	files = gotool.Files{}
	var lost []string
	for _, path := range slices.Sorted(maps.Keys(sums)) {
		isIt := func(content []byte) bool { return run.Sum(content) == sums[path] }
		if content, err := os.ReadFile(path); err == nil && isIt(content) {
			continue
		}
		content, found := r.Copy(sums[path])
		if !found {
			content = recall(ctx, r.Dir, path, isIt)
		}
		if content != nil && isIt(content) {
			files[path] = content
		} else if _, built := r.Sources[path]; built && !isGo(path) {
			unknown = append(unknown, path)
		} else if built {
			lost = append(lost, path)
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	if len(lost) > 0 {
		return nil, nil, fault.New("these files have changed since run %s, and neither the run nor git has them as they were", r.ID).Quote(strings.Join(lost, "\n")).
			Try("save your edits as a patch, undo them, and run `whet verify --patch FILE`")
	}
	for _, path := range added(r, sums, whole) {
		files[path] = nil
	}
	return files, append(unknown, editedForeign(r)...), nil
}

func isGo(path string) bool {
	return slices.Contains([]string{".go", ".mod", ".work"}, filepath.Ext(path))
}

// foreignEndings are those of the files that go into a build, and of which a run keeps no sum.
var foreignEndings = strings.Fields(".cc .cpp .cxx .m .f .F .for .f90 .swig .swigcxx .syso")

// editedForeign lists such files of the run's packages that were written after it.
func editedForeign(r *run.Run) (paths []string) {
	for dir := range measuredDirs(r) {
		entries, _ := os.ReadDir(dir) // it may be gone
		for _, entry := range entries {
			if !slices.Contains(foreignEndings, filepath.Ext(entry.Name())) {
				continue
			}
			if info, err := entry.Info(); err == nil && info.ModTime().After(r.Created) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func measuredDirs(r *run.Run) map[string]bool {
	dirs := map[string]bool{}
	for path := range r.Sources {
		if filepath.Ext(path) == ".go" {
			dirs[filepath.Dir(path)] = true
		}
	}
	return dirs
}

// editedData lists the files outside the build that have changed since the run, and that the code
// or the program's arguments name. What only tests name is left out, as changes to tests are.
func (v *Verifier) editedData(graph *gotool.Graph, base gotool.Files) (paths []string) {
	changed := slices.DeleteFunc(v.Run.ChangedData(), func(path string) bool {
		_, isCompared := base[path]
		return isCompared
	})
	workDirs := []string{v.Run.Root, cmp.Or(v.Run.WorkDir, v.Run.Dir)}
	for _, p := range graph.Packages {
		if p.Module != nil && !v.Suite.Tool.Cached(p.Module) && p.ForTest == "" && !strings.HasSuffix(p.ImportPath, ".test") {
			paths = append(paths, p.MayRead(p.Dir, workDirs, changed)...)
		}
	}
	for _, arg := range v.Run.Args {
		named := arg[strings.LastIndexByte(arg, '=')+1:]
		if !filepath.IsAbs(named) {
			named = filepath.Join(workDirs[1], named)
		}
		for _, path := range changed {
			// An argument such as "." says nothing of which files are read.
			if _, beneath := fspath.Within(named, path); beneath && !slices.Contains(workDirs, named) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// hideNewFiles adds to base the files other than Go that have joined the run's packages, such as
// assembly or a file that a go:embed pattern matches.
func (v *Verifier) hideNewFiles(graph *gotool.Graph, base gotool.Files) {
	dirs := measuredDirs(v.Run)
	for _, p := range graph.Packages {
		if !dirs[p.Dir] || p.ForTest != "" {
			continue
		}
		for _, path := range p.Files(p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles) {
			if _, known := v.Run.Sources[path]; !known {
				base[path] = nil
			}
		}
	}
}

func recall(ctx context.Context, dir, path string, wanted func([]byte) bool) []byte {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return nil
	}
	return repo.Recall(ctx, path, wanted)
}

// added lists the Go files that are new. A run that knows only its build can tell that only of
// the files that would be in it: tests only where it has some, and none that a tag may leave out.
func added(r *run.Run, sums map[string]string, whole bool) (paths []string) {
	if whole {
		paths = run.GoFiles(r.Root)
	}
	tested := map[string]bool{}
	for path := range r.Sources {
		if _, inRoot := fspath.Within(r.Root, path); filepath.Ext(path) == ".go" && (!whole || !inRoot) {
			tested[filepath.Dir(path)] = tested[filepath.Dir(path)] || isTest(path)
		}
	}
	for dir := range tested {
		entries, _ := os.ReadDir(dir) // it may be gone
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if builds, _ := build.Default.MatchFile(dir, entry.Name()); builds && filepath.Ext(path) == ".go" && (tested[dir] || !isTest(path)) {
				paths = append(paths, path)
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return sums[path] != "" })
}

func isTest(path string) bool { return strings.HasSuffix(path, "_test.go") }
