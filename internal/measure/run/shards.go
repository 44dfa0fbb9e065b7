package run

import (
	"os"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic/load"
)

// Shards is the kind of a file that holds what shards of a load wrote of their results.
const Shards = "load"

// MergeShards merges a workload's files of that kind. If the result is nil, a gap says why.
func (r *Run) MergeShards(w Workload) (merged *result.Load, gaps []result.Gap) {
	var reader load.Reader
	for _, p := range w.Profiles {
		text, err := os.ReadFile(r.File(p.File))
		if err != nil {
			gaps = append(gaps, result.Gap{What: p.File, Why: "cannot be read: " + err.Error(), Remedy: "analyze the logs again"})
		}
		for line := range strings.Lines(string(text)) {
			reader.Line(line)
		}
	}
	merged, more := reader.Merge()
	return merged, append(gaps, more...)
}
