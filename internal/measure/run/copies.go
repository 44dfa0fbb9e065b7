package run

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
)

const (
	// treeName is the file, in a run, with the sums of the project's Go files, in the build or not.
	treeName = "tree.json"
	// copiesName is the folder, beside runs, in which each version of a file is kept once, under its sum.
	copiesName = "sources"

	largestCopy = 4 << 20
	mostCopies  = 20000
)

// GoFiles lists the files beneath root that the go command could read, apart from vendored ones.
// It returns nil for a tree that is too large to keep.
func GoFiles(root string) (paths []string) {
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Clean(path) == root {
			return nil // a folder that cannot be read is in no build
		}
		name := entry.Name()
		ignored := name[0] == '.' || name[0] == '_'
		switch {
		case entry.IsDir() && (ignored || name == "testdata" || name == "vendor" || name == "node_modules"):
			return fs.SkipDir
		case len(paths) > mostCopies:
			paths = nil
			return fs.SkipAll
		case !entry.IsDir() && !ignored && (strings.HasSuffix(name, ".go") || name == "go.mod" || name == "go.sum"):
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (r *Run) copies() string { return filepath.Join(filepath.Dir(filepath.Dir(r.Path)), copiesName) }

// keepSource keeps the source as it is now, so that later edits can be compared with it. It
// leaves out what could be a secret: files that show one, and embedded files. Only a full disk is an error.
func (r *Run) keepSource() error {
	tree := map[string]string{}
	if r.Root != "" {
		tree = SumFiles(GoFiles(r.Root))
	}
	// The sums come first, so that a prune meanwhile spares the copies.
	err := r.Write(treeName, tree)
	if err == nil {
		err = os.MkdirAll(r.copies(), privateFolder)
	}
	if ignore := filepath.Join(r.copies(), ".gitignore"); err == nil && !exists(ignore) {
		err = os.WriteFile(ignore, []byte("*\n"), 0o600)
	}
	maps.Copy(tree, r.Sources)
	for path, sum := range tree {
		if err != nil || !isCode.MatchString(path) || exists(filepath.Join(r.copies(), sum)) {
			continue
		}
		content, _ := os.ReadFile(path)
		if Sum(content) == sum && len(content) <= largestCopy && !redact.InSource(string(content)) {
			err = edit.WriteFile(filepath.Join(r.copies(), sum), content)
		}
	}
	if fault.IsDiskFull(err) {
		return err
	}
	return nil
}

var (
	isCode = regexp.MustCompile(`(\.(go|s|c|h)|go\.(mod|sum|work))$`)
	isSum  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Tree returns the sum of each file that the run knows. If whole, those are all of GoFiles(r.Root).
func (r *Run) Tree() (sums map[string]string, whole bool) {
	if r.Read(treeName, &sums) != nil || sums == nil {
		sums = map[string]string{}
	}
	whole = len(sums) > 0
	maps.Copy(sums, r.Sources)
	return sums, whole
}

// Copy returns the kept content that has a sum, if there is any.
func (r *Run) Copy(sum string) ([]byte, bool) {
	if !isSum.MatchString(sum) {
		return nil, false
	}
	content, err := os.ReadFile(filepath.Join(r.copies(), sum))
	return content, err == nil && Sum(content) == sum
}

// pruneCopies removes the copies that no run in a home names, and returns the room that they took.
func pruneCopies(home string) (bytes int64) {
	start := time.Now()
	wanted := map[string]bool{}
	runs, _ := os.ReadDir(filepath.Join(home, "runs"))
	for _, entry := range runs {
		r := &Run{Path: filepath.Join(home, "runs", entry.Name())}
		_ = r.Read(manifestName, &r.Manifest) // a run of a later format may still name some
		sums, _ := r.Tree()
		for _, sum := range sums {
			wanted[sum] = true
		}
	}
	copies, _ := os.ReadDir(filepath.Join(home, copiesName))
	for _, entry := range copies {
		info, err := entry.Info()
		unwanted := err == nil && isSum.MatchString(entry.Name()) && !wanted[entry.Name()] && info.ModTime().Before(start)
		if unwanted && os.Remove(filepath.Join(home, copiesName, entry.Name())) == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
