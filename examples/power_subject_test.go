//go:build slow && unix

package examples_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/proof/mutate"
)

// subject is a right patch whose mutants are tried. It has two copies of its code, each in a folder of its own.
type subject struct {
	name      string
	patchFile string
	source    string // the folder of the study or the case
	pkg       string // that has the benchmark
	isCase    bool   // the patch is to a dependency

	// whet works on old, which has no tests of the patched packages. The oracle works on patched, which has them.
	old, patched version
	module       string            // the path of the module that the patch changes
	before       map[string][]byte // each changed file, by its name in the patch
	after        map[string][]byte
	mutants      []mutate.Mutant

	baselineOnce sync.Once
	baseline     baseline
}

// version is a module to run commands in, and the folder that the patch's names are relative to.
type version struct{ dir, root string }

func (v version) path(name string) string { return filepath.Join(v.root, filepath.FromSlash(name)) }

func (v version) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = v.dir, v.env()
	return cmd
}

func (v version) env() []string {
	return append(os.Environ(), "WHET_DIR=", "GOWORK=off", "GIT_CEILING_DIRECTORIES="+filepath.Dir(v.dir))
}

// output runs a command that must succeed.
func (v version) output(ctx context.Context, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := v.command(ctx, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("in %s, %s %s: %w\n%s", v.dir, name, strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}

// studySubjects are the patches that were written by hand for the studies, and that keep their behaviour.
func studySubjects() (subjects []*subject) {
	for _, s := range []struct{ study, patch, pkg string }{
		{"leftpad", "by-hand", "leftpad"}, {"gateway", "by-hand", "gateway"}, {"bidder", "by-hand", "bidder"},
		{"wordcount", "blocks", "wordcount"}, {"basics", "fib-loop", "basics/fib"},
	} {
		subjects = append(subjects, &subject{
			name: s.study, source: s.study, pkg: "./examples/" + s.pkg,
			patchFile: filepath.Join(s.study, "patches", s.patch+".patch"),
		})
	}
	return subjects
}

// caseSubjects are the patches in the folders that some patterns match.
func caseSubjects(patterns []string) (subjects []*subject, err error) {
	for _, pattern := range patterns {
		patches, err := filepath.Glob(filepath.Join(pattern, "*.patch"))
		if len(patches) == 0 {
			return nil, errors.Join(fmt.Errorf("there is no patch in %s", pattern), err)
		}
		for _, patch := range patches {
			folder := filepath.Dir(patch)
			name := filepath.Base(folder) + "." + strings.TrimSuffix(filepath.Base(patch), ".patch")
			subjects = append(subjects, &subject{name: name, source: folder, pkg: ".", patchFile: patch, isCase: true})
		}
	}
	return subjects, nil
}

// prepare makes both copies under dir, a run for whet to verify against, and up to so many mutants.
func (s *subject) prepare(ctx context.Context, whet, dir string, seed uint64, most int) error {
	text, err := os.ReadFile(s.patchFile)
	if err != nil {
		return err
	}
	diffs, err := edit.ParseDiffs(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", s.patchFile, err)
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	copyTo := s.copyStudy
	if s.isCase {
		copyTo = func(dir string) (version, error) { return s.copyCase(ctx, dir, diffs) }
	}
	if s.old, err = copyTo(filepath.Join(dir, "old")); err != nil {
		return err
	}
	if s.patched, err = copyTo(filepath.Join(dir, "patched")); err != nil {
		return err
	}
	if err := s.turnTestsOff(); err != nil {
		return err
	}
	if s.before, s.after, err = applyIn(s.old.root, diffs); err != nil {
		return fmt.Errorf("%s: %w", s.patchFile, err)
	}
	before := map[string][]byte{}
	for name, content := range s.after {
		before[s.patched.path(name)] = s.before[name]
		if err := os.WriteFile(s.patched.path(name), content, 0o644); err != nil {
			return err
		}
	}
	patch, err := mutate.Load(ctx, s.patched.dir, s.patched.env(), before)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	for m := range patch.Mutants(seed) {
		m.File = filepath.ToSlash(strings.TrimPrefix(m.File, s.patched.root+string(filepath.Separator)))
		if s.mutants = append(s.mutants, m); len(s.mutants) == most {
			break
		}
	}
	_, err = s.old.output(ctx, whet, "bench", s.pkg, "--benchtime", "100ms")
	return err
}

// copyStudy gives the study the path that it has here, so that its patch applies.
func (s *subject) copyStudy(dir string) (version, error) {
	s.module = "whet.example/whet"
	return version{dir, dir}, copyStudy(dir, s.source)
}

// copyCase copies the case, and beside it the dependency that the patch applies to, which a replace line then names.
func (s *subject) copyCase(ctx context.Context, dir string, diffs []*edit.Diff) (version, error) {
	v := version{dir: filepath.Join(dir, "app"), root: filepath.Join(dir, "library")}
	if err := os.CopyFS(v.dir, os.DirFS(s.source)); err != nil {
		return v, err
	}
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
	modules, err := v.output(ctx, "go", "list", "-deps", "-test", "-f", format, s.pkg)
	if err != nil {
		return v, err
	}
	for line := range strings.Lines(modules) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, _, err := applyIn(folder, diffs); folder == "" || err != nil {
			continue
		}
		s.module = module
		if err := os.CopyFS(v.root, os.DirFS(folder)); err != nil {
			return v, err
		}
		if _, err := os.Stat(v.path("go.mod")); err != nil {
			if err := os.WriteFile(v.path("go.mod"), []byte("module "+module+"\n"), 0o644); err != nil {
				return v, err
			}
		}
		_, err := v.output(ctx, "go", "mod", "edit", "-replace", module+"=../library")
		return v, err
	}
	return v, fmt.Errorf("%s applies to none of the dependencies", s.patchFile)
}

// applyIn returns the files that a patch from git changes in a folder, as they are and as they would be.
func applyIn(root string, diffs []*edit.Diff) (before, after map[string][]byte, err error) {
	before, after = map[string][]byte{}, map[string][]byte{}
	for _, diff := range diffs {
		name := strings.TrimPrefix(diff.New, "b/")
		if diff.New == "" || diff.Renames {
			return nil, nil, fmt.Errorf("it removes or renames %s, and only edits and new files are supported", diff.Old)
		}
		if diff.Old != "" {
			if before[name], err = os.ReadFile(filepath.Join(root, filepath.FromSlash(name))); err != nil {
				return nil, nil, err
			}
		}
		if after[name], err = diff.Apply(before[name]); err != nil {
			return nil, nil, err
		}
	}
	return before, after, nil
}

var testFunction = regexp.MustCompile(`(?m)^func (Test|Example|Fuzz)`)

// turnTestsOff removes a dependency's test files. A study's hold its benchmarks too, so there the tests are renamed.
func (s *subject) turnTestsOff() error {
	return filepath.WalkDir(s.old.root, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, "_test.go") {
			return err
		}
		if s.isCase {
			return os.Remove(file)
		}
		code, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		return os.WriteFile(file, testFunction.ReplaceAll(code, []byte("func off$1")), 0o644)
	})
}

// patchWith returns the patch from the old code to the mutant.
func (s *subject) patchWith(m mutate.Mutant) []byte {
	var patch []byte
	for _, name := range slices.Sorted(maps.Keys(s.after)) {
		after := s.after[name]
		if name == m.File {
			after = m.Source
		}
		before, exists := s.before[name]
		diff := edit.Patch(name, before, after)
		if !exists {
			_, rest, _ := strings.Cut(diff, "\n")
			diff = "--- /dev/null\n" + rest
		}
		patch = append(patch, diff...)
	}
	return patch
}

// changedPackages returns their import paths.
func (s *subject) changedPackages() (packages []string) {
	for name := range s.after {
		packages = append(packages, path.Join(s.module, path.Dir(name)))
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}
