package git

import (
	"context"
	"go/build"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/toolchain/treecopy"
)

// mostCopied is the size past which an ignored file or folder is left to the tree's own limits, unless a build needs it.
const mostCopied = 32 << 20

// copyIgnored adds what git ignores, in the checkout and in its submodules, to a copy.
func (r *Repo) copyIgnored(ctx context.Context, tree *treecopy.Tree) error {
	root := tree.Place(r.Root)
	names, err := r.ignored(ctx)
	if err != nil {
		return err
	}
	var large []string
	for _, name := range names {
		from, to := filepath.Join(r.Root, name), filepath.Join(root, name)
		switch {
		case fspath.HasEntry(to), slices.Contains(strings.Split(name, "/"), ".whet"):
		case !fspath.HasEntry(filepath.Dir(to)): // a folder that this commit lacks must not become a package of generated files alone
		case isLarge(from) && !holdsPackages(from):
			large = append(large, name)
		default:
			if err := tree.Add(ctx, from); err != nil {
				return err
			}
		}
	}
	// The large ones come last, since it may be an ignored source file that embeds them.
	for _, name := range large {
		from, to := filepath.Join(r.Root, name), filepath.Join(root, name)
		switch {
		case fspath.HasEntry(to): // git can list both a folder and the files in it
		case isEmbedded(root, name):
			err = tree.Add(ctx, from)
		default:
			tree.Offer(from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ignored lists the ignored files and folders by their paths from the root, with those in submodules.
func (r *Repo) ignored(ctx context.Context) ([]string, error) {
	names, err := r.list(ctx, nil, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	modules, err := r.submodules(ctx, nil)
	for _, m := range modules {
		inner, err := m.ignored(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range inner {
			names = append(names, m.name+"/"+name)
		}
	}
	return names, err
}

func isLarge(path string) bool {
	const block = 4096
	size := int64(0)
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += max(info.Size(), block)
		}
		if size > mostCopied {
			return fs.SkipAll
		}
		return nil
	})
	return size > mostCopied
}

// holdsPackages reports whether ./... would find a package in a folder.
func holdsPackages(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		name := entry.Name()
		if entry.IsDir() && (name[0] == '.' || name[0] == '_' || name == "testdata" || fspath.HasEntry(filepath.Join(path, "go.mod"))) {
			return fs.SkipDir
		}
		found = !entry.IsDir() && strings.HasSuffix(name, ".go")
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// isEmbedded reports whether a //go:embed line in the copy can match a file or folder, or anything
// in it. The go command would leave out a missing one without a word.
func isEmbedded(root, name string) bool {
	anyBuild := build.Default
	anyBuild.UseAllFiles = true
	parts := strings.Split(strings.TrimSuffix(name, "/"), "/")
	for depth := range parts {
		// The patterns are there also with an error, such as for files of several packages.
		p, _ := anyBuild.ImportDir(filepath.Join(root, path.Join(parts[:depth]...)), 0)
		for _, pattern := range slices.Concat(p.EmbedPatterns, p.TestEmbedPatterns, p.XTestEmbedPatterns) {
			if overlaps(strings.Split(strings.TrimPrefix(pattern, "all:"), "/"), parts[depth:]) {
				return true
			}
		}
	}
	return false
}

// overlaps reports whether a pattern and a path, both cut at their slashes, agree as far as the shorter one goes.
func overlaps(pattern, parts []string) bool {
	for i := range min(len(pattern), len(parts)) {
		if ok, _ := path.Match(pattern[i], parts[i]); !ok {
			return false
		}
	}
	return true
}
