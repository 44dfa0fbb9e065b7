package sample

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/measure/run"
)

// Kept is the calls of a function that its benchmark does not have, with all that is needed to replay them.
// They lie outside the project's tree, so that whoever tunes the function does not come across them.
type Kept struct {
	Harness
	Function string
	Calls    int
	Longest  time.Duration // of any one call
	Data     []byte
}

const keptFolder, keptEnding = "kept-back", ".json"

// keptPath is where the calls are once their benchmark is in the tree. Until then, the run's id follows it.
func keptPath(store *run.Store, pkg, benchmark string) string {
	return filepath.Join(store.Outside(keptFolder), run.Sum([]byte(pkg + " " + benchmark))[:16]+keptEnding)
}

// SaveDraft stores the calls of a benchmark that was made from a run, and is not in the tree yet.
func (k *Kept) SaveDraft(store *run.Store, runID string) error {
	path := keptPath(store, k.Package, k.Benchmark)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	earlier, _ := filepath.Glob(path + ".*") // at worst they stay
	for _, draft := range earlier {
		_ = os.Remove(draft)
	}
	content, err := json.Marshal(k)
	if err != nil {
		return err
	}
	return edit.WriteFile(path+"."+runID, content)
}

// HasDraft reports whether the draft from a run is still there.
func HasDraft(store *run.Store, pkg, benchmark, runID string) bool {
	_, err := os.Stat(keptPath(store, pkg, benchmark) + "." + runID)
	return err == nil
}

// Adopt makes the draft from a run the calls that are kept back for a benchmark. With no draft, none are.
func Adopt(store *run.Store, pkg, benchmark, runID string) error {
	path := keptPath(store, pkg, benchmark)
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if !HasDraft(store, pkg, benchmark, runID) {
		return nil
	}
	return os.Rename(path+"."+runID, path)
}

// AllKept reads the calls that are kept back for a project's benchmarks.
func AllKept(store *run.Store) (all []*Kept, err error) {
	dir := store.Outside(keptFolder)
	entries, _ := os.ReadDir(dir) // most projects have none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != keptEnding {
			continue
		}
		k, path := new(Kept), filepath.Join(dir, entry.Name())
		content, failed := os.ReadFile(path)
		if failed == nil {
			failed = json.Unmarshal(content, k)
		}
		if failed != nil {
			err = errors.Join(err, &os.PathError{Op: "read", Path: path, Err: failed})
			continue
		}
		all = append(all, k)
	}
	return all, err
}
