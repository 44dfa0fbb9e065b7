package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/treecopy"
)

// Export writes a commit, or with no ID the working tree, beneath an empty folder, and returns its root there.
// It is a treecopy.Tree, so paths such as ../lib work, and no link leads out of it. leftOut was too large to copy.
//
// What git ignores is taken from the checkout for every commit alike: builds often need generated files.
func (r *Repo) Export(ctx context.Context, c Commit, into string) (root string, leftOut []string, err error) {
	tree := treecopy.New(filepath.Join(into, "tree"))
	root = tree.Place(r.Root)
	err = os.MkdirAll(root, 0o700)
	if err == nil && c.ID == "" {
		err = r.copyTree(ctx, tree)
	} else if err == nil {
		err = r.checkOut(ctx, c.ID, filepath.Join(into, "index"), root)
	}
	if err == nil {
		err = r.copyIgnored(ctx, tree)
	}
	if err == nil {
		err = r.addOutside(ctx, tree)
	}
	if err == nil {
		err = tree.Seal(ctx, r.Root)
	}
	return root, tree.LeftOut, err
}

// checkOut goes through an index of its own. git archive would drop what is marked export-ignore, as test data often is.
func (r *Repo) checkOut(ctx context.Context, id, index, root string) error {
	env := []string{"GIT_INDEX_FILE=" + index}
	if _, err := r.run(ctx, env, "read-tree", "--no-recurse-submodules", id); err != nil {
		return err
	}
	if _, err := r.run(ctx, env, "checkout-index", "--all", "--prefix="+filepath.ToSlash(root)+"/"); err != nil {
		return err
	}
	modules, err := r.submodules(ctx, env)
	for _, m := range modules {
		if err := m.checkOut(ctx, m.commit, index+"-"+m.commit, filepath.Join(root, m.name)); err != nil {
			return fault.New("the submodule %s cannot be checked out at %s", m.name, m.commit).Quote(fault.From(err).Detail).Try("run `git fetch` in it")
		}
	}
	return err
}

type submodule struct {
	*Repo
	name, commit string
}

// submodules lists those of an index that the user has checked out.
func (r *Repo) submodules(ctx context.Context, env []string) (modules []submodule, err error) {
	entries, err := r.list(ctx, env, "ls-files", "--stage")
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		root := filepath.Join(r.Root, name)
		if words := strings.Fields(about); words[0] == "160000" && fspath.HasEntry(filepath.Join(root, ".git")) {
			modules = append(modules, submodule{&Repo{Root: root, path: r.path}, name, words[1]})
		}
	}
	return modules, err
}

func (r *Repo) copyTree(ctx context.Context, tree *treecopy.Tree) error {
	names, err := r.list(ctx, nil, "ls-files", "--cached", "--others", "--exclude-standard")
	for _, name := range names {
		if err == nil {
			err = tree.Add(ctx, filepath.Join(r.Root, name))
		}
	}
	return err
}

// addOutside adds the folders beyond the checkout that a go.mod or go.work names.
func (r *Repo) addOutside(ctx context.Context, tree *treecopy.Tree) error {
	var files []string // by their paths in the checkout
	for dir := filepath.Dir(r.Root); dir != filepath.Dir(dir) && files == nil; dir = filepath.Dir(dir) {
		if work := filepath.Join(dir, "go.work"); fspath.HasEntry(work) {
			files = append(files, work)
			if err := tree.Add(ctx, work, work+".sum"); err != nil {
				return err
			}
		}
	}
	root := tree.Place(r.Root)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "go.mod" || entry.Name() == "go.work") {
			files = append(files, r.Root+path[len(root):])
		}
		return err
	})
	for _, file := range files {
		for _, dir := range gotool.LocalModules(tree.Place(file)) {
			target := filepath.Join(filepath.Dir(file), dir)
			rel, _ := filepath.Rel(r.Root, target)
			if !filepath.IsAbs(dir) && !filepath.IsLocal(rel) && !fspath.HasEntry(tree.Place(target)) {
				tree.Offer(target)
			}
		}
	}
	return err
}
