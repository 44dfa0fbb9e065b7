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

func TestAStrippedBinaryOfThisPlatform(t *testing.T) { checkDisassembly(t) }

func checkDisassembly(t *testing.T, env ...string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	b, err := Open(filepath.Join(dir, "program"))
	if err != nil {
		t.Fatal(err)
	}
	fn, _, _ := b.At(b.table.LookupFunc("main.main").Entry)
	code := b.Disassemble(fn)
	i := slices.IndexFunc(code, func(in Instruction) bool { return in.Text == "CALL main.triple(SB)" })
	if i < 0 || code[i].Line != 9 || filepath.Base(code[i].File) != "main.go" {
		t.Errorf("got %+v", code)
	}
	if _, err := Open(filepath.Join(dir, "main.go")); err == nil || !strings.Contains(err.Error(), "not a Go executable") {
		t.Error(err)
	}
}
