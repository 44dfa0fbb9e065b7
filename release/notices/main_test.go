package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const program = `
-- go.mod --
module app
go 1.23
require (
	lib v1.2.0
	win v0.1.0
	unused v1.0.0
)
replace lib => ./lib
replace win => ./win
replace unused => ./unused
-- main.go --
package main
import _ "lib/part/deep"
func main() {}
-- main_windows.go --
package main
import _ "win"
-- main_test.go --
package main
import _ "unused"
-- lib/go.mod --
module lib
-- lib/LICENSE.md --
the library's terms
-- lib/NOTICE --
a notice
-- lib/part/COPYING --
a part's terms
-- lib/part/deep/license.go --
package deep
-- lib/other/LICENSE --
not linked
-- win/go.mod --
module win
-- win/win.go --
package win
-- win/LICENSE --
terms on Windows
-- unused/go.mod --
module unused
-- unused/unused.go --
package unused
`

func TestWhatIsLinkedOnAnyPlatformNeedsALicence(t *testing.T) {
	dir := t.TempDir()
	files, err := txtar.FS(txtar.Parse([]byte(program)))
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	var out strings.Builder
	if err == nil {
		err = write(&out, dir, ".")
	}
	if err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(`(?m)^\w+ v\d.*$`).FindAllString(out.String(), -1)
	if want := []string{"lib v1.2.0: LICENSE.md", "lib v1.2.0: NOTICE", "lib v1.2.0: part/COPYING", "win v0.1.0: LICENSE"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, text := range []string{"a part's terms", "terms on Windows", "The Go Authors"} {
		if !strings.Contains(out.String(), text) {
			t.Errorf("%q is missing", text)
		}
	}
	if err := os.Remove(filepath.Join(dir, "win", "LICENSE")); err != nil {
		t.Fatal(err)
	}
	if err := write(&out, dir, "."); err == nil || !strings.Contains(err.Error(), "win v0.1.0: there is no licence") {
		t.Errorf("a module with no licence gave %v", err)
	}
}
