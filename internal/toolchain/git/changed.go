package git

import (
	"context"
	"path/filepath"
)

// Since returns the files that differ between a commit and the working tree, and those that git neither tracks nor ignores.
// A renamed file has both its names. A changed submodule is its folder.
func (r *Repo) Since(ctx context.Context, base Commit) (changed, untracked []string, err error) {
	if changed, err = r.list(ctx, nil, "diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=untracked", base.ID); err == nil {
		untracked, err = r.list(ctx, nil, "ls-files", "--others", "--exclude-standard")
	}
	for _, names := range [][]string{changed, untracked} {
		for i, name := range names {
			names[i] = filepath.Join(r.Root, filepath.FromSlash(name))
		}
	}
	return changed, untracked, err
}

// HasGoFiles reports whether a folder of the working tree had Go files at a commit.
func (r *Repo) HasGoFiles(ctx context.Context, at Commit, dir string) bool {
	dir, _ = filepath.EvalSymlinks(dir) // one that is not there had none
	rel, err := filepath.Rel(r.Root, dir)
	if err != nil {
		return false
	}
	if rel == "." {
		rel = ""
	}
	names, _ := r.list(ctx, nil, "ls-tree", "--name-only", at.ID+":"+filepath.ToSlash(rel))
	for _, name := range names {
		if filepath.Ext(name) == ".go" {
			return true
		}
	}
	return false
}

// MainBranch returns the branch that changes are usually merged into, or "".
func (r *Repo) MainBranch(ctx context.Context) string {
	for _, name := range []string{"origin/HEAD", "origin/main", "origin/master", "main", "master"} {
		if _, err := r.run(ctx, nil, "rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil {
			return name
		}
	}
	return ""
}
