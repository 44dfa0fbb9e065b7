package cli

import (
	"cmp"
	"context"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

const workingTree = "the working tree"

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func isModule(dir string) bool {
	return exists(filepath.Join(dir, "go.mod")) || exists(filepath.Join(dir, "go.work"))
}

// areSaved reports whether compare's arguments name files or runs. A ref comes before a folder of the same name.
func (a *app) areSaved(ctx context.Context, dir string, words []string) (bool, error) {
	saved := 0
	for _, word := range words[:min(len(words), 2)] {
		info, err := os.Stat(resolve(dir, word))
		if word != "-" && (err != nil || info.IsDir()) && isRef(ctx, dir, word) {
			continue
		}
		switch {
		case word == "-", err != nil && word != "" && a.hasRun(word):
			saved++
		case err != nil:
		case info.IsDir() && len(words) == 2 && !hasGoFiles(resolve(dir, word)), !info.IsDir() && !strings.HasSuffix(word, ".go"):
			saved++
		}
	}
	switch {
	case saved == 0:
		return false, nil
	case len(words) != 2:
		return false, fault.New("saved results are compared two at a time, not %d", len(words)).Try("whet compare OLD NEW; a side can be a folder of files")
	case saved == 2:
		return true, nil
	}
	for _, word := range words {
		if word != "-" && !exists(resolve(dir, word)) && !a.hasRun(word) && !isRef(ctx, dir, word) {
			return false, fault.New("%s is not a file, a run or a git ref", word).Try("check its spelling")
		}
	}
	return false, fault.New("one side is saved and the other is source, which cannot be timed together").Try("give two git refs, or two files")
}

func hasGoFiles(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		if found = strings.HasSuffix(path, ".go"); found {
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

func isRef(ctx context.Context, dir, word string) bool {
	repo, err := git.Open(ctx, dir)
	if err == nil {
		_, err = repo.Resolve(ctx, word)
	}
	return err == nil
}

// chooseVersions reads the two sides from the start of words, and the packages from the rest.
func (a *app) chooseVersions(ctx context.Context, f *compareFlags, l *compare.Live, dir string, words []string) (err error) {
	l.Old, l.New = compare.Version{Dir: dir}, compare.Version{Dir: dir}
	sideBySide := f.oldGo != "" || f.newGo != "" || len(f.oldFlags)+len(f.newFlags) > 0
	isRelease := func(word string) bool { return version.IsValid(word) && !isRef(ctx, dir, word) }
	switch {
	case len(words) >= 2 && isModule(resolve(dir, words[0])) && isModule(resolve(dir, words[1])) && !isRef(ctx, dir, words[0]):
		l.Old, l.New = compare.Version{Name: words[0], Dir: resolve(dir, words[0])}, compare.Version{Name: words[1], Dir: resolve(dir, words[1])}
		words = words[2:]
	case len(words) >= 2 && isRelease(words[0]) && isRelease(words[1]):
		f.oldGo, f.newGo, words = words[0], words[1], words[2:]
	case sideBySide && (len(words) == 0 || gotool.IsPath(words[0])):
	case len(words) == 0 || gotool.IsPath(words[0]):
		return fault.New("compare needs something to compare with").Try("name a git ref first, as in `whet compare main`, or two files")
	default:
		if words, err = chooseRefs(ctx, l, dir, words); err != nil {
			return err
		}
	}
	if l.Request.Patterns = words; len(words) == 0 {
		l.Request.Patterns = []string{map[bool]string{true: "./...", false: "."}[l.Program == nil]}
	}
	if l.Old.Dir == l.New.Dir {
		l.Old.Dir, l.Request.Patterns = locate(dir, l.Request.Patterns)
		l.New.Dir = l.Old.Dir
	}
	for i, pattern := range l.Request.Patterns {
		if rel, err := filepath.Rel(l.Old.Dir, pattern); err == nil && filepath.IsAbs(pattern) {
			l.Request.Patterns[i] = "./" + filepath.ToSlash(rel) // each side has its own folder
		}
	}
	if f.bisect && (l.Old.Repo == nil || sideBySide) {
		return fault.New("--bisect needs two git refs that are built alike").Try("give the last good ref as OLD, as in `whet compare v1.4.0 --bisect`")
	}
	return cmp.Or(a.equip(ctx, &l.Old, f.oldGo, f.build.list(), f.oldFlags), a.equip(ctx, &l.New, f.newGo, f.build.list(), f.newFlags))
}

// chooseRefs reads OLD, OLD NEW, OLD..NEW or OLD...NEW, and returns the words after them.
func chooseRefs(ctx context.Context, l *compare.Live, dir string, words []string) ([]string, error) {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return nil, fault.About(words[0]+" is not a file or a run, and", err)
	}
	first, second, rest := words[0], "", words[1:]
	before, after, isRange := strings.Cut(first, "..")
	after, fromBase := strings.CutPrefix(after, ".")
	switch {
	case isRange:
		first, second = cmp.Or(before, "HEAD"), cmp.Or(after, "HEAD")
	case len(rest) > 0 && rest[0] == ".":
		rest = rest[1:]
	case len(rest) > 0 && !gotool.IsPath(rest[0]) && (!isImportPath(dir, rest[0]) || isRef(ctx, dir, rest[0])):
		second, rest = rest[0], rest[1:]
	}
	l.Old.Name, l.New.Name, l.Old.Repo, l.New.Repo = first, cmp.Or(second, workingTree), repo, repo
	if l.Old.Commit, err = repo.Resolve(ctx, first); err == nil && second != "" {
		l.New.Commit, err = repo.Resolve(ctx, second)
	}
	if err == nil && fromBase {
		l.Old.Commit, err = repo.MergeBase(ctx, l.Old.Commit, l.New.Commit)
	}
	return rest, err
}

func isImportPath(dir, word string) bool {
	return slices.ContainsFunc(knownModules(dir), func(module string) bool { return word == module || strings.HasPrefix(word, module+"/") })
}

// equip gives a version its Go release and its flags, and names it after them.
func (a *app) equip(ctx context.Context, v *compare.Version, release string, common, own []string) error {
	var with []string
	if release != "" {
		found, err := a.findRelease(ctx, release)
		if err != nil {
			return err
		}
		v.Go, with = found.Path, []string{found.Version}
	}
	v.Flags, with = slices.Concat(common, own), append(with, own...)
	if v.Name != "" && len(with) > 0 {
		v.Name += " with "
	}
	v.Name = cmp.Or(v.Name+strings.Join(with, " "), "the usual build")
	return nil
}

// findRelease takes a path, or a version of which the newest installed patch will do.
func (a *app) findRelease(ctx context.Context, name string) (gotool.Release, error) {
	dir, err := a.workDir()
	if err != nil {
		return gotool.Release{}, err
	}
	if found, ok := gotool.ReleaseAt(resolve(dir, name)); ok && exists(resolve(dir, name)) {
		return found, nil
	}
	tool, err := gotool.Open(ctx, dir, nil)
	if err != nil {
		return gotool.Release{}, err
	}
	defer tool.Close()
	var known []string
	for _, r := range tool.Releases() {
		if want := "go" + strings.TrimPrefix(name, "go"); r.Version == want || version.Lang(r.Version) == want {
			return r, nil
		}
		known = append(known, r.Version)
	}
	return gotool.Release{}, fault.New("%s is not an installed Go release; there are: %s", name, strings.Join(known, ", ")).
		Try("give the path of its folder to --old-go or --new-go, or install it as https://go.dev/doc/manage-install says")
}
