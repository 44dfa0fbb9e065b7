package gotool

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/toolchain/treecopy"
)

// Isolate copies the user's modules, once. From then on test binaries are built in the copy and
// run there, so neither their working folder nor runtime.Caller leads to the user's files.
// It returns what was too large to copy.
func (t *Tool) Isolate(ctx context.Context) (leftOut []string, err error) {
	if t.tree != nil || (t.Env.GOMOD == "" && t.Env.GOWORK == "") {
		return nil, nil
	}
	t.treeTemp.Remove() // of a try that was cut short
	mains, err := t.mainDirs(ctx)
	if err != nil {
		return nil, err
	}
	if t.treeTemp, err = proc.NewTempDirFor(cmp.Or(t.Env.GOWORK, t.Env.GOMOD)); err != nil {
		return nil, err
	}
	tree := treecopy.New(filepath.Join(t.treeTemp.Path, "tree"))
	var modFiles []string
	for _, dir := range mains {
		modFiles = append(modFiles, filepath.Join(dir, "go.mod"))
	}
	if t.Env.GOWORK != "" {
		modFiles = append(modFiles, t.Env.GOWORK)
	}
	roots := mains
	rewritten := Files{}
	for _, path := range modFiles {
		folders, content := relocateModules(path, tree)
		roots = append(roots, folders...)
		if content != nil {
			rewritten[path] = content
		}
	}
	// These come first, since the copy keeps a file that it has, and has no links as yet.
	for path, content := range rewritten {
		if err := os.MkdirAll(filepath.Dir(tree.Place(path)), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(tree.Place(path), content, 0o600); err != nil {
			return nil, err
		}
	}
	if work := t.Env.GOWORK; work != "" {
		if err := tree.Add(ctx, work, work+".sum", filepath.Join(filepath.Dir(work), "vendor")); err != nil {
			return nil, err
		}
	}
	slices.Sort(roots)
	if err := tree.CopyModules(ctx, slices.Compact(roots)...); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(tree.Place(t.Dir), 0o700); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tree = tree
	return tree.LeftOut, nil
}

// IsolateLike makes the tool use another's copy of the same modules.
func (t *Tool) IsolateLike(other *Tool) { t.tree = other.tree }

// LocalModules lists the folders that a go.mod or go.work uses, as the file spells them.
func LocalModules(path string) []string {
	_, lines := parseLocalModules(path)
	return slices.Sorted(maps.Values(lines))
}

// parseLocalModules returns a go.mod or go.work, and the folder that each of its use and replace lines names.
// A file that cannot be read or parsed has none: the go command reports that.
func parseLocalModules(path string) (*modfile.FileSyntax, map[*modfile.Line]string) {
	content, _ := os.ReadFile(path)
	var syntax *modfile.FileSyntax
	var replaces []*modfile.Replace
	lines := map[*modfile.Line]string{}
	if work, err := modfile.ParseWork(path, content, nil); err == nil {
		syntax, replaces = work.Syntax, work.Replace
		for _, use := range work.Use {
			lines[use.Syntax] = use.Path
		}
	} else if mod, err := modfile.Parse(path, content, nil); err == nil {
		syntax, replaces = mod.Syntax, mod.Replace
	}
	for _, replace := range replaces {
		if replace.New.Version == "" {
			lines[replace.Syntax] = replace.New.Path
		}
	}
	return syntax, lines
}

// relocateModules lists the folders that a go.mod or go.work uses. If it names any by an absolute
// path, it also returns the file with those paths moved into the copy.
func relocateModules(path string, tree *treecopy.Tree) (folders []string, rewritten []byte) {
	syntax, lines := parseLocalModules(path)
	// vendor/modules.txt must agree with the file, and a vendored build does not read those folders.
	_, err := os.Stat(filepath.Join(filepath.Dir(path), "vendor", "modules.txt"))
	vendored := err == nil
	for line, folder := range lines {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(filepath.Dir(path), folder)
		} else if !vendored {
			line.Token[len(line.Token)-1] = modfile.AutoQuote(tree.Place(folder))
			rewritten = modfile.Format(syntax)
		}
		folders = append(folders, filepath.Clean(folder))
	}
	return folders, rewritten
}

// testPlace returns the folder in which test binaries are built, and more for that build's environment.
func (t *Tool) testPlace() (dir string, env []string) {
	switch {
	case t.tree == nil:
		return t.Dir, nil
	case t.Env.GOWORK == "":
		return t.tree.Place(t.Dir), []string{"GOWORK=off"}
	}
	return t.tree.Place(t.Dir), []string{"GOWORK=" + t.tree.Place(t.Env.GOWORK)}
}

// isolated returns where a test binary's build finds one of the user's files.
func (t *Tool) isolated(path string) string {
	if t.tree == nil {
		return path
	}
	_, inWorkspace := fspath.Within(filepath.Dir(t.Env.GOWORK), path)
	if t.tree.Has(path) || (t.Env.GOWORK != "" && inWorkspace) {
		return t.tree.Place(path)
	}
	return path
}

// TestDir returns the folder in which a package's tests run.
func (t *Tool) TestDir(p *Package) string {
	if private := t.Real(p.Dir); private != p.Dir {
		return private
	}
	return t.isolated(p.Dir)
}
