package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"whet.example/whet/internal/base/fault"
)

var keys = Keys{Gate: []string{"fail-on", "baseline"}, Compare: []string{"max-regression"}, Benchmarks: []string{"bench", "benchtime"}, Program: []string{"load", "repeat"}}

const sample = `default = "api"
[workloads.zeta]
packages = "./z"
[workloads.alpha]
[workloads.api]
program = "./cmd/api"
args = ["-n", 3, "${WHO} $${WHO} $"]
env.GOGC = 200
`

func TestEveryEncodingReadsAlike(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	t.Setenv("WHO", "me")
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), string(wide)} {
		path := filepath.Join(t.TempDir(), Name)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		f, err := Read(path, keys)
		if err != nil {
			t.Fatal(err)
		}
		api := f.Usual(func(*Workload) bool { return true })
		args, err := api.Args.Expanded()
		if err != nil || !slices.Equal(args, []string{"-n", "3", "me ${WHO} $"}) || api.Env[0].Values[0] != "200" {
			t.Errorf("%v: %q of %+v", err, args, api)
		}
		if first := f.Usual(func(w *Workload) bool { return !w.IsProgram }); first.Name != "zeta" {
			t.Errorf("the first is %s", first.Name)
		}
	}
}

var mistakes = [][3]string{
	{"[workloads.a]\n\nbenchtim = '1s'", ":3: benchtim is an unknown key of [workloads.a]", "did you mean benchtime?"},
	{"[workloads.a]\nload = 'x'\nprogam = './x'", ":3: progam is an unknown key", "did you mean program?"},
	{"[workload.a]", ":1: workload is an unknown key at the top", "did you mean workloads?"},
	{"[gate]\nfail_on = 'any'", ":2: fail_on", "did you mean fail-on?"},
	{"[compare]\nref = 'main'", ":2: ref", "did you mean base?"},
	{"\nworkloads = { a = { bnech = '.' } }", ":2: bnech", "did you mean bench?"},
	{"baseline = 'x'", ":1: baseline", "the table [gate]"},
	{"[workloads.a]\ndefault = true", ":2: default", "at the top of the file"},
	{"[workloads.a]\nzzzzzz = 1", ":2: zzzzzz", "the keys there are packages, program"},
	{"[workloads.a]\npackages = '.'\nload = 'x'", ":3: load", "that has program"},
	{"[workloads.a]\nload = 'x'", ":2: load is for a program", "add program"},
	{"[workloads.a]\nprogram = '.'\npackages = '.'", ":3: packages does not go with program", "two workloads"},
	{"[workloads.a]\nargs = '-a -b'", ":2: args must be a list", "args = ["},
	{"[workloads.a]\npackages = []", ":2: packages names no package", "./..."},
	{"[workloads.a]\nprogram = []", ":2: program must be one name", "program ="},
	{"[workloads.a]\nbench = 2026-01-01", ":2: bench must be text", "bench ="},
	{"[[workloads]]\nname = 'a'", ":1: workloads must be a table", "[workloads.NAME]"},
	{"[workloads.'./a']", "not a name", "letters"},
	{"default = 'apj'\n[workloads.api]", ":1: default names \"apj\"", "did you mean api?"},
	{"[workloads.a]\nbenchtime = 1s", ":2:", "in quotes"},
	{"[gate]\n[gate]", "gate", "TOML"},
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		_, err := parse(Name, []byte(c[0]), keys)
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.Contains(fault.From(err).Remedy, c[2]) {
			t.Errorf("%q: got %#v, want %q and %q", c[0], err, c[1], c[2])
		}
	}
}

func TestFindStaysInTheProject(t *testing.T) {
	top := t.TempDir()
	touch := func(name string) string {
		path := filepath.Join(top, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write", path)
		}
		return path
	}
	touch(Name)
	touch("repo/module/go.mod")
	start, inRepo := filepath.Dir(touch("repo/module/pkg/a.go")), touch("repo/"+Name)
	if got := Find(start); got != "" {
		t.Errorf("found %s, above the module", got)
	}
	if touch("repo/.git"); Find(start) != inRepo {
		t.Errorf("found %q, not the repository's", Find(start))
	}
	if nearest := touch("repo/module/" + Name); Find(start) != nearest {
		t.Errorf("found %q, not the nearest", Find(start))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for _, c := range mistakes {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(Name, []byte(text), keys); err != nil && (!strings.HasPrefix(err.Error(), Name+":") || fault.From(err).Remedy == "") {
			t.Fatalf("no place or no remedy: %#v", err)
		}
	})
}
