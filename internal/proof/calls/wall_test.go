package calls

import (
	"cmp"
	"strings"
	"testing"

	"whet.example/whet/internal/proof/guard"
	"whet.example/whet/internal/toolchain/gotool"
)

func TestCodeThatCouldGoRoundTheGuardNeedsAWall(t *testing.T) {
	c := []string{"c.go"}
	raw := []string{"golang.org/x/sys/unix"}
	for _, each := range []struct {
		pkg          gotool.Package
		system, want string
	}{
		{gotool.Package{ImportPath: "codec", CgoFiles: c}, "linux", "codec uses cgo"},
		{gotool.Package{ImportPath: "unlinked", CgoFiles: c}, "linux", ""},
		{gotool.Package{ImportPath: "net", CgoFiles: c, Standard: true}, "darwin", ""},
		{gotool.Package{ImportPath: "sqlite", CgoFiles: c, Imports: []string{"database/sql/driver"}}, "darwin", ""},
		{gotool.Package{ImportPath: "m", Imports: raw}, "darwin", "m makes raw system calls"},
		{gotool.Package{ImportPath: "m", Imports: raw}, "linux", ""},
		{gotool.Package{ImportPath: "m", Imports: raw}, "linux/riscv64", "m makes raw system calls"},
	} {
		linked := func(p *gotool.Package) bool { return p.ImportPath != "unlinked" }
		system, arch, _ := strings.Cut(each.system, "/")
		sees := guard.SeesRawCalls(gotool.Env{GOOS: system, GOARCH: cmp.Or(arch, "amd64")})
		if got := unguarded([]*gotool.Package{&each.pkg}, linked, []string{"m"}, sees); got != each.want {
			t.Errorf("%s on %s: got %q, want %q", each.pkg.ImportPath, each.system, got, each.want)
		}
	}
}
