package extract

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
)

const recordName = "extraction.json"

// draftFolder is where, in a run, the draft for a function lies. It is laid out like the function's package.
func draftFolder(function string) string { return "extract/" + run.Sum([]byte(function))[:8] }

func saveDraft(r *run.Run, out *result.Extraction, b *sample.Benchmark, calls *sample.Calls) error {
	folder, files := draftFolder(out.Function), b.Files.With(map[string][]byte{b.DataFile: calls.JSON()})
	out.Benchmark, out.Source, out.Missing, out.Draft = b.Name, string(b.Files[b.File]), b.Missing, r.File(folder)
	out.Files = append([]string{b.File, b.DataFile}, slices.DeleteFunc(slices.Sorted(maps.Keys(b.Files)), func(path string) bool { return path == b.File })...)
	if err := os.RemoveAll(out.Draft); err != nil {
		return err
	}
	for path, content := range files {
		rel, _ := fspath.Within(filepath.Dir(b.File), path)
		if _, err := r.Keep(folder+"/"+filepath.ToSlash(rel), content); err != nil {
			return err
		}
	}
	return r.Write(folder+"/"+recordName, out)
}

// storedDraft returns the draft that a run has for a function, or nil.
func storedDraft(r *run.Run, store *run.Store, t *target) *result.Extraction {
	out := new(result.Extraction)
	if r.Read(draftFolder(t.name)+"/"+recordName, out) != nil || len(out.Files) == 0 {
		return nil
	}
	// Once it has been written, it is kept only for write to refuse.
	if out.CallsKeptBack > 0 && !sample.HasDraft(store, out.Package, out.Benchmark, r.ID) && !fspath.HasEntry(out.Files[0]) {
		return nil
	}
	out.Draft = r.File(draftFolder(t.name))
	return out
}

// write copies a draft into the user's tree, all of it or none.
func write(r *run.Run, store *run.Store, out *result.Extraction) error {
	files := map[string][]byte{}
	var inTheWay []string
	for i, path := range out.Files {
		rel, _ := fspath.Within(filepath.Dir(out.Files[0]), path)
		content, err := os.ReadFile(filepath.Join(out.Draft, rel))
		if err != nil {
			return fault.New("the draft of %s is damaged: %v", out.Benchmark, err).Try("make it again, with `whet extract` and no --write")
		}
		// Several benchmarks share package replay, whose files follow the benchmark and its data.
		if there, _ := os.ReadFile(path); i >= 2 && sample.SameText(there, content) {
			continue
		}
		if files[path] = content; fspath.HasEntry(path) {
			inTheWay = append(inTheWay, path)
		}
	}
	if len(inTheWay) > 0 {
		return fault.New("%s was not written, since whet does not overwrite your files", out.Benchmark).Quote(strings.Join(inTheWay, "\n")).
			Try("move or delete these, and run the command again")
	}
	if err := writeNew(files, out.Files[1]); err != nil {
		if fault.IsDiskFull(err) {
			return err
		}
		return fault.New("%s was not written: %v", out.Benchmark, err).Try("mend that, or copy the draft from %s", out.Draft)
	}
	out.Written = true
	if err := sample.Adopt(store, out.Package, out.Benchmark, r.ID); err != nil {
		out.CallsKeptBack = 0
		out.Gaps = append(out.Gaps, result.Gap{What: "the calls to keep back for verify", Why: "could not be stored: " + err.Error(), Remedy: "set WHET_DIR to a folder that you can write to"})
	}
	return nil
}

// writeNew creates files and their folders, or leaves no trace. Only its owner can read the private one.
func writeNew(files map[string][]byte, private string) (err error) {
	var made []string
	defer func() {
		for _, path := range slices.Backward(made) {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	for path := range files {
		// None lies deeper than testdata/replay.
		for _, dir := range []string{filepath.Dir(filepath.Dir(path)), filepath.Dir(path)} {
			if err := os.Mkdir(dir, 0o777); err == nil {
				made = append(made, dir)
			} else if !errors.Is(err, fs.ErrExist) && !fspath.IsDir(dir) {
				return err
			}
		}
	}
	// WriteAll keeps the permissions of a file that is there.
	empty, err := os.OpenFile(private, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	made = append(made, private)
	if err := empty.Close(); err != nil {
		return err
	}
	return edit.WriteAll(files)
}
