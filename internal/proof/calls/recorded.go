package calls

import (
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file keeps the real calls of the old version for the next proof, which saves a run of its tests.
// A record holds sums, and no value. It is used again only if all that the run was given is the same:
// the binary, the set-up of the harness, the arguments, the environment and the project's other files.
// A run in which a call used a file, a database or a server is never kept, since those may have changed.

const (
	// A run that is quicker than worthKeeping is made again.
	worthKeeping = 200 * time.Millisecond
	// recordingAge bounds the effect of what no key can cover, such as the date.
	recordingAge = time.Hour
)

type keptRecording struct {
	Key     [sha256.Size]byte
	Made    time.Time
	Records []*wire.RealCall
}

// recordOrReuse is recordOnce for a workload, or with nil for the tests.
func (h *host) recordOrReuse(side int, w *run.Workload, run func(env []string) error) ([]*wire.RealCall, error) {
	if side != change.Old || h.program != nil || h.DataVersion == "" {
		return h.recordOnce(h.setup(), run)
	}
	name := "calls " + h.pkg.Path()
	if w != nil {
		name += fmt.Sprint(" ", w.Name, " ", w.Tests, " ", briefOps(w))
	}
	key, err := h.recordingKey(name)
	if err != nil {
		return nil, err
	}
	if records := h.keptRecords(name, key); records != nil {
		return records, nil
	}
	began := time.Now()
	records, err := h.recordOnce(h.setup(), run)
	if err == nil && time.Since(began) > worthKeeping && !slices.ContainsFunc(records, mustBeFresh) {
		h.tool.Cache(name, func(to io.Writer) error { return gob.NewEncoder(to).Encode(keptRecording{key, began, records}) })
	}
	return records, err
}

func (h *host) recordingKey(name string) (key [sha256.Size]byte, err error) {
	binary, err := os.ReadFile(h.binaries[change.Old])
	if err != nil {
		return key, err
	}
	environment := slices.Sorted(slices.Values(os.Environ()))
	return sha256.Sum256(fmt.Appendf(binary, "%q %q %#v %q %q", name, h.DataVersion, h.setup(), h.Suite.Args, environment)), nil
}

// keptRecords returns nil unless a recent recording has the key.
func (h *host) keptRecords(name string, key [sha256.Size]byte) []*wire.RealCall {
	file, err := h.tool.OpenCached(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	var kept keptRecording
	if gob.NewDecoder(file).Decode(&kept) != nil || kept.Key != key || time.Since(kept.Made).Abs() > recordingAge {
		return nil
	}
	if tracing {
		h.Progress.Note("the old version's %s were recorded before", name)
	}
	return kept.Records
}

// mustBeFresh reports whether a call used the outside for more than output, or has a secret in the name of its test.
func mustBeFresh(r *wire.RealCall) bool {
	return redact.Text(r.ID.Test) != r.ID.Test || slices.ContainsFunc(r.Aspects, func(a wire.Aspect) bool {
		return a.Name == wire.Files || a.Name == wire.Changes || a.Name == wire.Questions || len(a.Asked) > 0
	})
}
