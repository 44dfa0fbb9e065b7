package verify

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/toolchain/gotool"
)

// Patch is a patch file that has been read.
type Patch struct {
	Name  string
	diffs []*edit.Diff
}

const (
	largestPatch = 32 << 20
	makeOne      = "make it with `git diff`, `git format-patch` or `diff -u`"
)

// ReadPatch reads a unified diff, in UTF-8 or UTF-16.
func ReadPatch(name string, r io.Reader) (*Patch, error) {
	text, err := io.ReadAll(io.LimitReader(logtext.Decoded(r), largestPatch+1))
	if err != nil {
		return nil, fault.New("cannot read the patch %s: %v", name, err).Try("give --patch the path of a file")
	}
	if len(text) > largestPatch {
		return nil, fault.New("the patch %s is larger than %d MiB, which is past whet's limit", name, largestPatch>>20).Try("check that it is the right file")
	}
	diffs, err := edit.ParseDiffs(string(text))
	if err != nil {
		return nil, fault.New("the patch %s is damaged: %v", name, err).Try("%s, and do not edit it by hand", makeOne)
	}
	if i := slices.IndexFunc(diffs, func(d *edit.Diff) bool { return d.Binary }); i >= 0 {
		return nil, fault.New("the patch %s changes a binary file, %s", name, cmp.Or(diffs[i].New, diffs[i].Old)).
			Try("apply it with `git apply`, and run `whet verify` without --patch")
	}
	// What is left out only changes a file's mode.
	diffs = slices.DeleteFunc(diffs, func(d *edit.Diff) bool {
		return d.Old+d.New == "" || (len(d.Hunks) == 0 && d.Old != "" && d.New != "" && !d.Renames && !d.Copies)
	})
	if len(diffs) == 0 {
		return nil, fault.New("the patch %s holds no unified diff", name).Try("%s", makeOne)
	}
	return &Patch{Name: name, diffs: diffs}, nil
}

// apply returns the files that the patch changes. Its names can be relative to any of roots,
// after a prefix such as a/ or none: the first way in which all of it applies is taken.
func (p *Patch) apply(base gotool.Files, roots []string) (gotool.Files, error) {
	strips := []int{0, 1, 2, 3, 4, 5, 6}
	if first := p.diffs[0]; strings.HasPrefix(first.Old, "a/") || strings.HasPrefix(first.New, "b/") {
		strips[0], strips[1] = 1, 0
	}
	var best *attempt
	for _, strip := range strips {
		for _, root := range roots {
			a := &attempt{base: base, root: root, strip: strip, files: gotool.Files{}}
			for _, d := range p.diffs {
				a.err = cmp.Or(a.err, a.apply(d))
			}
			if a.err == nil {
				return a.files, nil
			}
			if best == nil || a.found > best.found {
				best = a
			}
		}
	}
	return nil, fault.About("the patch "+p.Name+" does not apply:", best.err)
}

// attempt is one reading of a patch's names.
type attempt struct {
	base, files gotool.Files
	root        string
	strip       int
	found       int // files that exist
	err         error
}

// path is "" for a name that cannot be read in this way.
func (a *attempt) path(name string) string {
	if a.strip == 0 && filepath.IsAbs(filepath.FromSlash(name)) {
		return filepath.Clean(filepath.FromSlash(name))
	}
	parts := strings.Split(name, "/")
	if name == "" || len(parts) <= a.strip {
		return ""
	}
	return filepath.Join(append([]string{a.root}, parts[a.strip:]...)...)
}

// read returns nil for a file that is not there.
func (a *attempt) read(path string) []byte {
	for _, files := range []gotool.Files{a.files, a.base} {
		if content, ok := files[path]; ok {
			return content
		}
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && !info.Mode().IsRegular()) {
		return nil
	}
	content, _ := os.ReadFile(path)
	return content
}

const makeAgain = "make the patch again, against the source that the run measured"

func (a *attempt) apply(d *edit.Diff) error {
	from, to := a.path(d.Old), a.path(d.New)
	// diff -N marks a new file only by its hunk.
	creates := d.Old == "" || (len(d.Hunks) == 1 && d.Hunks[0].Start == 0 && a.read(from) == nil &&
		!slices.ContainsFunc(d.Hunks[0].Lines, func(line string) bool { return line[0] != '+' }))
	if creates {
		if to == "" || a.read(to) != nil {
			a.found += min(len(to), 1)
			return fault.New("it adds %s, which is there already", cmp.Or(to, d.New)).Try(makeAgain)
		}
		a.files[to], _ = d.Apply(nil)
		return nil
	}
	if !d.Renames && !d.Copies && d.New != "" {
		return a.change(d, from, to)
	}
	content, err := a.patched(d, from)
	if err != nil {
		return err
	}
	if !d.Copies {
		a.files[from] = nil
	}
	if d.New != "" {
		a.files[to] = content
	}
	return nil
}

// change patches a file in place. With diff -u, either name can be that of a copy.
func (a *attempt) change(d *edit.Diff, from, to string) (err error) {
	paths := slices.Compact([]string{from, to})
	if filepath.Ext(from) != ".go" || a.read(from) == nil || (filepath.IsAbs(d.Old) && !filepath.IsAbs(d.New)) {
		slices.Reverse(paths)
	}
	for _, path := range paths {
		content, failed := a.patched(d, path)
		if failed == nil {
			a.files[path] = content
			if len(content) == 0 {
				a.files[path] = nil // diff -N removes a file so
			}
			return nil
		}
		if err = cmp.Or(err, failed); a.read(path) != nil {
			break
		}
	}
	return err
}

func (a *attempt) patched(d *edit.Diff, path string) ([]byte, error) {
	content := a.read(path)
	if content == nil {
		return nil, fault.New("there is no file %s", cmp.Or(path, d.Old)).Try("check that the patch is for this module; its names must be relative to the module, the repository or the current folder")
	}
	a.found++
	content, err := d.Apply(content)
	m, mismatch := errors.AsType[*edit.Mismatch](err)
	switch {
	case !mismatch:
		return content, err
	case m.Applied:
		return nil, fault.New("%s already has the change of its hunk at line %d", path, m.Hunk.At).Try("undo the patch, capture a run of the old code, and verify it against that")
	case m.Missing != "":
		return nil, fault.New("%v %s, which has no such line as this", m, path).Quote(m.Missing).Try(makeAgain)
	}
	return nil, fault.New("%v %s", m, path).Try(makeAgain)
}
