//go:build slow

package internal

import "testing"

// supportedReleases has one toolchain for each release that whet supports. The go command downloads them.
var supportedReleases = []string{"go1.23.12", "go1.24.11", "go1.25.10", "go1.26.8", "go1.27.5", "go1.28rc1"}

func TestMatchedNamesExistInEveryRelease(t *testing.T) {
	for _, toolchain := range supportedReleases {
		t.Run(toolchain, func(t *testing.T) {
			checkMatchedNames(t, readRelease(t, "GOTOOLCHAIN="+toolchain))
		})
	}
}
