package page

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// measuredSource returns the files that have changed since a run, as the run kept them. It hides those that were added beside them.
func measuredSource(r *run.Run) gotool.Files {
	files := gotool.Files{}
	known, whole := r.Tree()
	now := run.SumFiles(slices.Collect(maps.Keys(r.Sources)))
	for path, sum := range r.Sources {
		if now[path] == sum {
			continue
		}
		content, kept := r.Copy(sum)
		if !kept || filepath.Ext(path) != ".go" {
			continue
		}
		files[path] = content
		neighbours, _ := os.ReadDir(filepath.Dir(path)) // the folder may have gone
		for _, entry := range neighbours {
			other := filepath.Join(filepath.Dir(path), entry.Name())
			if _, isKnown := known[other]; whole && !isKnown && filepath.Ext(other) == ".go" {
				files[other] = nil
			}
		}
	}
	return files
}
