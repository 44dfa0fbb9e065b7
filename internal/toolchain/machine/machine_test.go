package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const program = `package main

//go:noinline
func triple(n int) int {
	return n * 3
}

func main() {
	println(triple(2))
}
`

func TestEachFormatAndProcessor(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, platform := range []string{"linux/amd64", "darwin/arm64", "windows/amd64"} {
		system, processor, _ := strings.Cut(platform, "/")
		cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		b, err := Open(filepath.Join(dir, "program"))
		if err != nil {
			t.Fatalf("%s: %v", platform, err)
		}
		fn, _, _ := b.At(b.table.LookupFunc("main.main").Entry)
		code := b.Disassemble(fn)
		i := slices.IndexFunc(code, func(in Instruction) bool { return in.Text == "CALL main.triple(SB)" })
		if i < 0 || code[i].Line != 9 || filepath.Base(code[i].File) != "main.go" {
			t.Errorf("%s: %+v", platform, code)
		}
	}
	if _, err := Open(filepath.Join(dir, "main.go")); err == nil || !strings.Contains(err.Error(), "not a Go executable") {
		t.Error(err)
	}
}
