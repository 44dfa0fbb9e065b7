package run

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	// dataName is the file, in a run, with the state of the project's other files as the run ended.
	dataName = "data.json"
	// Files are summed within these bounds. The rest are told by their size and time.
	largestSummed, mostSummed = 1 << 20, 32 << 20
)

// dataFile is the state of a file that is no Go source. Its content is not kept, since it could be a secret.
type dataFile struct {
	Stamp string `json:"stamp"`
	Sum   string `json:"sum,omitempty"`
	// Output is set if it was written during the run, and so presumably by the workload.
	Output bool `json:"output,omitempty"`
}

func stampOf(info fs.FileInfo) string { return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()) }

// dataFiles lists the files beneath the root that are neither Go source nor in the build.
func (r *Run) dataFiles() map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	if r.Root == "" {
		return files
	}
	home := filepath.Dir(r.copies())
	_ = filepath.WalkDir(r.Root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Clean(path) == r.Root {
			return nil // the workload cannot read that folder either
		}
		name := entry.Name()
		if entry.IsDir() && (name[0] == '.' || name == "vendor" || name == "node_modules" || path == home) {
			return fs.SkipDir
		}
		if entry.IsDir() || isCode.MatchString(name) || r.Sources[path] != "" {
			return nil
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files[path] = info
		}
		return nil
	})
	return files
}

// keepDataState notes the state of the data files, unless there are too many.
func (r *Run) keepDataState() error {
	files := r.dataFiles()
	if len(files) > mostCopies {
		return nil
	}
	state, summed := map[string]dataFile{}, int64(0)
	for path, info := range files {
		f := dataFile{Stamp: stampOf(info), Output: info.ModTime().After(r.Created)}
		if !f.Output && info.Size() <= largestSummed && summed < mostSummed {
			f.Sum, summed = SumFiles([]string{path})[path], summed+info.Size()
		}
		state[path] = f
	}
	return r.Write(dataName, state)
}

// ChangedData lists the data files that were edited, added or removed since the run, apart from the
// workload's own output. A run that has not noted their state tells them by their times.
func (r *Run) ChangedData() []string {
	var state map[string]dataFile
	noted := r.Read(dataName, &state) == nil
	files, changed, outputDirs := r.dataFiles(), map[string]bool{}, map[string]bool{}
	for path, was := range state {
		switch info, exists := files[path]; {
		case was.Output:
			outputDirs[filepath.Dir(path)] = filepath.Dir(path) != r.Root
		case !exists:
			changed[path] = true
		case stampOf(info) != was.Stamp && (was.Sum == "" || SumFiles([]string{path})[path] != was.Sum):
			changed[path] = true
		}
	}
	for path, info := range files {
		if _, known := state[path]; !known && !outputDirs[filepath.Dir(path)] && (noted || info.ModTime().After(r.Created)) {
			changed[path] = true
		}
	}
	return slices.Sorted(maps.Keys(changed))
}
