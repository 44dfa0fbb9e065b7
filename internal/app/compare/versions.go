package compare

import (
	"cmp"
	"context"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// WorkingTree is the name of the side that is the checkout as it stands.
const WorkingTree = "the working tree"

func isModule(dir string) bool {
	return fspath.Exists(filepath.Join(dir, "go.mod")) || fspath.Exists(filepath.Join(dir, "go.work"))
}

// areSaved reports whether the words name files or runs. A ref comes before a folder of the same name.
func areSaved(ctx context.Context, s *project.Session, dir string, words []string) (bool, error) {
	saved := 0
	for _, word := range words[:min(len(words), 2)] {
		info, err := os.Stat(fspath.Resolve(dir, word))
		if word != "-" && (err != nil || info.IsDir()) && IsRef(ctx, dir, word) {
			continue
		}
		switch {
		case word == "-", err != nil && word != "" && s.HasRun(word):
			saved++
		case err != nil:
		case info.IsDir() && len(words) == 2 && !hasGoFiles(fspath.Resolve(dir, word)), !info.IsDir() && !strings.HasSuffix(word, ".go"):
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
		if word != "-" && !fspath.Exists(fspath.Resolve(dir, word)) && !s.HasRun(word) && !IsRef(ctx, dir, word) {
			return false, fault.New("%s is not a file, a run or a git ref", word).Try("check its spelling")
		}
	}
	return false, fault.New("one side is saved and the other is source, which cannot be timed together").Try("give two git refs, or two files")
}

// areModules reports whether the words start with two folders of source.
func areModules(ctx context.Context, dir string, words []string) bool {
	return len(words) >= 2 && isModule(fspath.Resolve(dir, words[0])) && isModule(fspath.Resolve(dir, words[1])) && !IsRef(ctx, dir, words[0])
}

// AreElsewhere reports whether the words name saved things or folders, and not versions of the checkout in dir.
func AreElsewhere(ctx context.Context, s *project.Session, dir string, words []string) bool {
	saved, err := areSaved(ctx, s, dir, words)
	return saved || err != nil || areModules(ctx, dir, words)
}

// SplitSides divides the words into the sides, of which there may be none, and the packages.
func SplitSides(ctx context.Context, dir string, words []string) (sides, patterns []string) {
	for len(words) > 0 && len(sides) < 2 && !strings.Contains(strings.Join(sides, ""), "..") {
		word := words[0]
		isPackage := gotool.IsPath(word) || (isImportPath(dir, word) && !IsRef(ctx, dir, word))
		isWorkingTree := word == "." && len(sides) == 1
		if isPackage && !isWorkingTree {
			break
		}
		sides, words = append(sides, word), words[1:]
	}
	return sides, words
}

func hasGoFiles(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		found = strings.HasSuffix(path, ".go")
		if found {
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// IsRef reports whether a word names a commit of the repository around dir.
func IsRef(ctx context.Context, dir, word string) bool {
	repo, err := git.Open(ctx, dir)
	if err == nil {
		_, err = repo.Resolve(ctx, word)
	}
	return err == nil
}

// chooseVersions reads the two sides from the start of the words, and the packages from the rest.
func (req *Request) chooseVersions(ctx context.Context, l *Live, dir string) (err error) {
	words := req.Words
	l.Old, l.New = Version{Dir: dir}, Version{Dir: dir}
	sideBySide := req.OldGo != "" || req.NewGo != "" || len(req.OldFlags)+len(req.NewFlags) > 0
	isRelease := func(word string) bool { return version.IsValid(word) && !IsRef(ctx, dir, word) }
	switch {
	case areModules(ctx, dir, words):
		l.Old, l.New = Version{Name: words[0], Dir: fspath.Resolve(dir, words[0])}, Version{Name: words[1], Dir: fspath.Resolve(dir, words[1])}
		words = words[2:]
	case len(words) >= 2 && isRelease(words[0]) && isRelease(words[1]):
		req.OldGo, req.NewGo, words = words[0], words[1], words[2:]
	case sideBySide && (len(words) == 0 || gotool.IsPath(words[0])):
	case len(words) == 0 || gotool.IsPath(words[0]):
		return fault.New("compare needs something to compare with").Try("name a git ref first, as in `whet compare main`, or two files")
	default:
		if words, err = chooseRefs(ctx, l, dir, words); err != nil {
			return err
		}
	}
	switch {
	case len(words) > 0:
		l.Request.Patterns = words
	case l.Program != nil:
		l.Request.Patterns = []string{"."}
	default:
		l.Request.Patterns = []string{"./..."}
	}
	if l.Old.Dir == l.New.Dir {
		l.Old.Dir, l.Request.Patterns = project.Locate(dir, l.Request.Patterns)
		l.New.Dir = l.Old.Dir
	}
	for i, pattern := range l.Request.Patterns {
		if rel, err := filepath.Rel(l.Old.Dir, pattern); err == nil && filepath.IsAbs(pattern) {
			l.Request.Patterns[i] = "./" + filepath.ToSlash(rel) // each side has its own folder
		}
	}
	if req.Bisect && (l.Old.Repo == nil || sideBySide) {
		return fault.New("--bisect needs two git refs that are built alike").Try("give the last good ref as OLD, as in `whet compare v1.4.0 --bisect`")
	}
	return cmp.Or(l.Old.setBuild(ctx, dir, req.OldGo, req.BuildFlags, req.OldFlags), l.New.setBuild(ctx, dir, req.NewGo, req.BuildFlags, req.NewFlags))
}

// chooseRefs reads OLD, OLD NEW, OLD..NEW or OLD...NEW, and returns the words after them.
func chooseRefs(ctx context.Context, l *Live, dir string, words []string) ([]string, error) {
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
	case len(rest) > 0 && !gotool.IsPath(rest[0]) && (!isImportPath(dir, rest[0]) || IsRef(ctx, dir, rest[0])):
		second, rest = rest[0], rest[1:]
	}
	l.Old.Name, l.New.Name, l.Old.Repo, l.New.Repo = first, cmp.Or(second, WorkingTree), repo, repo
	if l.Old.Commit, err = repo.Resolve(ctx, first); err == nil && second != "" {
		l.New.Commit, err = repo.Resolve(ctx, second)
	}
	if err == nil && fromBase {
		l.Old.Commit, err = repo.MergeBase(ctx, l.Old.Commit, l.New.Commit)
	}
	return rest, err
}

func isImportPath(dir, word string) bool {
	return slices.ContainsFunc(project.KnownModules(dir), func(module string) bool { return word == module || strings.HasPrefix(word, module+"/") })
}

// setBuild gives a version its Go release and its flags, and names it after them.
func (v *Version) setBuild(ctx context.Context, dir, release string, common, own []string) error {
	var with []string
	if release != "" {
		found, err := findRelease(ctx, dir, release)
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
func findRelease(ctx context.Context, dir, name string) (gotool.Release, error) {
	if found, ok := gotool.ReleaseAt(fspath.Resolve(dir, name)); ok && fspath.Exists(fspath.Resolve(dir, name)) {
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
