//go:build slow

package machine

import (
	"strings"
	"testing"
)

// The runtime is compiled once for each platform, which is what makes this slow.
func TestEachFormatAndProcessor(t *testing.T) {
	for _, platform := range []string{"linux/amd64", "darwin/arm64", "windows/amd64"} {
		t.Run(platform, func(t *testing.T) {
			system, processor, _ := strings.Cut(platform, "/")
			checkDisassembly(t, "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0")
		})
	}
}
