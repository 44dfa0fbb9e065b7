package run

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
)

// Sum is the hash that a run keeps of a file's content.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// SumFiles hashes files, and leaves out those that cannot be read.
func SumFiles(paths []string) map[string]string {
	sums := make(map[string]string, len(paths))
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			sums[path] = Sum(content)
		}
	}
	return sums
}

// Changed lists the files that differ from what was measured, given the files of today's
// build: those that were edited, added or removed.
func (m *Manifest) Changed(paths []string) []string {
	now := SumFiles(paths)
	var changed []string
	for path, sum := range now {
		if m.Sources[path] != sum {
			changed = append(changed, path)
		}
	}
	for path := range m.Sources {
		if _, ok := now[path]; !ok {
			changed = append(changed, path)
		}
	}
	slices.Sort(changed)
	return changed
}
