package git

import (
	"context"
	"path/filepath"
	"strings"
)

// Recall looks for a version of a file in the index and in the latest commits that touch it,
// on any ref. It returns the first that is wanted, or nil.
func (r *Repo) Recall(ctx context.Context, path string, wanted func([]byte) bool) []byte {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	rel, err := filepath.Rel(r.Root, path)
	if err != nil {
		return nil
	}
	rel = filepath.ToSlash(rel)
	commits, _ := r.run(ctx, nil, "rev-list", "--max-count=50", "--all", "--", ":(literal)"+rel) // there may be none yet
	for _, commit := range append([]string{":0", "HEAD"}, strings.Fields(commits)...) {
		text, err := r.run(ctx, nil, "cat-file", "blob", commit+":"+rel)
		for _, content := range [][]byte{[]byte(text), []byte(strings.ReplaceAll(text, "\n", "\r\n"))} {
			if err == nil && wanted(content) {
				return content
			}
		}
	}
	return nil
}
