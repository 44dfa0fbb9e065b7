package fix

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// recordName is the file, in a run, that holds its latest fix.
const recordName = "fix.json"

// Record is a fix as it is stored, so that --write can apply it later without proving it again.
type Record struct {
	result.Optimization
	Gaps      []result.Gap `json:"gaps"`
	Selection Selection    `json:"selection"`
	// Files maps each changed file of the user's own modules to the run's file with its new content.
	Files map[string]string `json:"files"`
	// Unconfirmed is set if the accepted fixes were never tested together, so that they are not to be written.
	Unconfirmed bool   `json:"unconfirmed,omitempty"`
	After       *After `json:"after,omitempty"`
}

// Deliver writes a patch, its commit message and a series of commits for each changed module, and stores the record.
func Deliver(r *run.Run, program *source.Program, selection Selection, out *Outcome) (*Record, error) {
	record := &Record{Selection: selection, Gaps: out.Gaps, Unconfirmed: out.Unconfirmed, Files: map[string]string{}, Optimization: result.Optimization{
		Fixes: out.Fixes, Comparisons: out.Comparisons, Patches: []result.Patch{}, Ranking: out.Ranking,
	}}
	// Each fix has a folder of its own, so a patch that was reported never changes.
	folder := path.Join("fixes", run.NewID())
	store := func(name string, content []byte) (string, error) {
		return r.Keep(path.Join(folder, name), content)
	}
	modules, diffs := map[string]*gotool.Module{}, map[string]string{}
	for _, file := range slices.Sorted(maps.Keys(out.Files)) {
		m := program.ModuleOf(file)
		diff, err := diffOf(m, file, program.Files, out.Files)
		if err != nil {
			return nil, err
		}
		modules[m.Path] = m
		diffs[m.Path] += diff
		if m.Main {
			name := fmt.Sprintf("new/%d-%s.txt", len(record.Files)+1, filepath.Base(file))
			if _, err := store(name, out.Files[file]); err != nil {
				return nil, err
			}
			record.Files[file] = path.Join(folder, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		m := modules[name]
		p := result.Patch{Module: m.Path, Dir: m.Dir, Version: m.Version, Dependency: !m.Main, Message: commitMessage(m.Path, out, len(modules) > 1)}
		base := "fix"
		if !m.Main || len(modules) > 1 {
			base += "-" + strings.ReplaceAll(m.Path, "/", "_")
		}
		if program.Tool.Cached(m) || m.Vendored {
			p.Replace = fmt.Sprintf("replace %s => ./third_party/%s", m.Path, m.Path)
		}
		var err error
		if p.Path, err = store(base+".patch", []byte(diffs[name])); err != nil {
			return nil, err
		}
		if p.MessagePath, err = store(base+".message.txt", []byte(redact.Text(p.Message))); err != nil {
			return nil, err
		}
		if p.SeriesPath, err = store(base+".mbox", []byte(mailbox(m, out.commits, time.Now()))); err != nil {
			return nil, err
		}
		record.Patches = append(record.Patches, p)
	}
	if len(record.Fixes) == 0 {
		return record, nil // an earlier record says more
	}
	var err error
	if record.After, err = out.after.keep(record.Fixes, folder, store); err != nil {
		return nil, err
	}
	return record, r.Write(recordName, record)
}

// diffOf returns the patch of one of a module's files, which may be new.
func diffOf(m *gotool.Module, file string, before, after gotool.Files) (string, error) {
	old, err := before.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	rel, _ := fspath.Within(m.Dir, file)
	return edit.Patch(filepath.ToSlash(rel), old, after[file]), nil
}

// Stored returns a run's latest fix, or nil if it has none.
func Stored(r *run.Run) *Record {
	record := new(Record)
	if r.Read(recordName, record) != nil {
		return nil
	}
	return record
}

// Covers reports whether the record is a finished fix with this very selection.
func (record *Record) Covers(s Selection) bool {
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return record != nil && !record.Unconfirmed && len(record.Patches) > 0 && same(record.Selection.Only, s.Only) && same(record.Selection.Skip, s.Skip)
}

// Write changes the user's own files, all or none. The caller has checked that the source is
// still what was measured. Dependencies are never written to.
func (record *Record) Write(r *run.Run) error {
	files := map[string][]byte{}
	for file, stored := range record.Files {
		content, err := os.ReadFile(r.File(stored))
		if err != nil {
			return fault.New("the stored fix is damaged: %v", err).Try("run `whet fix` to prove it again")
		}
		if _, measured := r.Sources[file]; !measured && !isNewBeside(r, file) {
			return fault.New("the stored fix names %s, which the run did not measure", file).Try("run `whet fix` to prove it again")
		}
		files[file] = content
	}
	if err := edit.WriteAll(files); fault.IsDiskFull(err) {
		return err
	} else if err != nil {
		return fault.New("cannot write the fix, so no file was changed: %v", err).
			Try("make the files writable, or apply %s to another checkout with git apply", record.Patches[0].Path)
	}
	record.Written = slices.Sorted(maps.Keys(files))
	return nil
}

// isNewBeside reports whether a Go file does not exist yet, and is in the folder of one that the run measured.
func isNewBeside(r *run.Run, file string) bool {
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) || filepath.Ext(file) != ".go" {
		return false
	}
	for measured := range r.Sources {
		if filepath.Dir(measured) == filepath.Dir(file) {
			return true
		}
	}
	return false
}
