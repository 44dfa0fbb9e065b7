//go:build slow

package internal

import "testing"

// otherReleases are the oldest release that whet supports, and those after the one in go.mod, which
// TestMatchedNamesExist covers. The go command downloads them.
var otherReleases = []string{"go1.23.12", "go1.27.5", "go1.28rc1"}

func TestMatchedNamesExistInOtherReleases(t *testing.T) {
	for _, toolchain := range otherReleases {
		t.Run(toolchain, func(t *testing.T) {
			checkMatchedNames(t, readRelease(t, "GOTOOLCHAIN="+toolchain))
		})
	}
}
