// Package sample records real calls of one function, and makes a benchmark that replays them.
//
// Record runs a workload once more, with a line added to the function that hands some of its calls to
// package replay, which writes their inputs as JSON. Mask disguises the secrets in that data. NewBenchmark
// writes the benchmark, and a Harness builds it with what whet needs to try each call on its own.
// Compare says how like the run's profile the benchmark's is.
//
// The proof also copies live values, but only within one process, sharing what it cannot copy, and in a
// patched standard library. A benchmark has to rebuild them from a file, with nothing but the user's Go.
package sample

import (
	"embed"
	"path"
	"path/filepath"

	"whet.example/whet/internal/toolchain/gotool"
)

//go:embed replay/calls.go replay/decode.go replay/file.go replay/http.go replay/parts.go replay/private.go replay/standard.go replay/types.go
var replaySource embed.FS

//go:embed replay/check.go replay/encode.go replay/encode_json.go replay/encode_kinds.go replay/encode_standard.go replay/record.go replay/record_variables.go replay/types.go
var recorderSource embed.FS

// recorder returns the import path and the files of the part of package replay that only whet's builds have.
func recorder(graph *gotool.Graph, home *gotool.Package) (string, gotool.Files) {
	return graph.Virtual(home, "whetcalls", recorderSource, "replay")
}

// replayFiles returns the part of package replay that goes with a benchmark, in a folder.
func replayFiles(dir string, optional ...string) gotool.Files {
	files := gotool.Files{}
	for _, name := range append(optional, "calls.go", "decode.go", "file.go", "parts.go", "standard.go", "types.go") {
		files[filepath.Join(dir, name)], _ = replaySource.ReadFile(path.Join("replay", name)) // it is embedded
	}
	return files
}
