package gotool

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGOFLAGSIsSplitAsByTheGoCommand(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                 nil,
		" -a\t-b=c\r\n":                    {"-a", "-b=c"},
		`'-ldflags=-X a=b' "-tags=x y" -v`: {"-ldflags=-X a=b", "-tags=x y", "-v"},
		`"-ldflags=-X 'a=b c'"`:            {"-ldflags=-X 'a=b c'"},
		`-tags='a -v`:                      {"-tags='a", "-v"},
	} {
		if got := (Env{GOFLAGS: text}).Flags(); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzGOFLAGS(f *testing.F) {
	f.Add("-ldflags=-X a=b", `-tags "x`)
	f.Fuzz(func(t *testing.T, word, rest string) {
		got := Env{GOFLAGS: "'" + word + "' " + rest}.Flags()
		if !strings.Contains(word, "'") && (len(got) == 0 || got[0] != word) {
			t.Errorf("%q in quotes gives %q", word, got)
		}
	})
}

func TestTheUsersLinkerFlagsReachTheBinary(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod":  "module app\n\ngo 1.24\n",
		"main.go": "package main\n\nvar mode, version = \"unset\", \"unset\"\n\nfunc main() { println(mode, version) }\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for goflags, want := range map[string]string{
		`'-ldflags=-X main.mode=fast -X main.version=1'`:                               "fast 1",
		`"-ldflags=app=-X 'main.mode=very fast'" '-ldflags=other=-X main.version=two'`: "very fast unset",
	} {
		t.Setenv("GOFLAGS", goflags)
		tool, err := Open(t.Context(), dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(tool.Close)
		binary, err := tool.BuildProgram(t.Context(), &Package{ImportPath: "app"}, Variant{})
		if err != nil {
			t.Fatalf("%s: %+v", goflags, err)
		}
		if out, err := exec.Command(binary).CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Errorf("%s: the program prints %q (%v), want %q", goflags, out, err, want)
		}
	}
}
