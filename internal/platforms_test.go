//go:build slow

package internal

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// whet has no cgo or assembly, so checking types finds what a build would, in a fraction of the time.
func TestOtherSystemsTypeCheck(t *testing.T) {
	for _, platform := range []string{"darwin/arm64", "windows/amd64"} {
		system, processor, _ := strings.Cut(platform, "/")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
		}, "whet.example/whet/...")
		if err != nil || len(loaded) == 0 {
			t.Fatalf("%s: %d packages, %v", platform, len(loaded), err)
		}
		for p := range packages.Postorder(loaded) {
			for _, problem := range p.Errors {
				t.Errorf("%s: %v", platform, problem)
			}
		}
	}
}
