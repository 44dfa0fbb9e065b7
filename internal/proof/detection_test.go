package proof

import (
	"fmt"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

func TestCodeThatCanDetectTheHarnessIsFound(t *testing.T) {
	t.Parallel()
	const plain = "func F() bool { return false }"
	cases := []struct{ old, changed, vouch, want string }{
		{old: plain, changed: "func F() bool { return testing.Testing() }", want: "asks the package testing"},
		{old: plain, changed: "var under = testing.Testing\nfunc F() bool { return under() }", want: "asks the package testing"},
		{old: plain + "\nfunc isTest() bool { return testing.Testing() }", changed: "func F() bool { return isTest() }\nfunc isTest() bool { return testing.Testing() }", want: "through what it calls"},
		{old: plain, changed: `func F() bool { return flag.Lookup("x") != nil }`, want: "the flags"},
		{old: plain, changed: "var n int\nfunc init() { n = len(os.Args) }\nfunc F() bool { return n > 3 }", want: "the arguments"},
		{old: plain, changed: `var quick = sync.OnceValue(func() bool { p, _ := os.Executable(); return p == "" })` + "\nfunc F() bool { return quick() }", want: "the binary"},
		{old: plain, changed: `func F() bool { return os.Getenv("CI") != "" }`, want: "the environment"},
		{old: plain, changed: "func F() bool { _, file, _, _ := runtime.Caller(1); return len(file) > 9 }", want: "who calls it"},
		{old: plain, changed: `func F() bool { _, err := os.Stat("/proc/" + "self/cmdline"); return err == nil }`, want: "looks for"},
		{old: "func F() bool { return len(os.Args) > 1 }", changed: `func F() bool { return len(os.Args) > 1 || strings.HasSuffix(os.Args[0], ".te"+"st") }`, want: `looks for ".test"`},
		{old: `func F() bool { return os.Getenv("MODE") != "" }`, changed: `func F() bool { return os.Getenv("MODE")+os.Getenv("PWD") != "" }`, want: `looks up "PWD"`},

		{old: plain, changed: "func F() bool { return testing.Testing() }", vouch: "F"},
		{old: `func F() bool { return os.Getenv("MODE") != "" }`, changed: `var mode = os.Getenv("MODE")` + "\n" + `func F() bool { return mode != "" }`},
		{old: "func F() bool { _, _, _, ok := runtime.Caller(1); return ok }", changed: "func F() bool { var pc [1]uintptr; return runtime.Callers(2, pc[:]) > 0 }"},
		{old: "func F() bool { return g() }\nfunc g() bool { return len(os.Args) > 1 }", changed: "func F() bool { return len(os.Args) > 1 }"},
		{old: plain, changed: `func F() bool { return strings.HasSuffix("a.b", ".test") }`},
		{old: plain, changed: "func F() bool { return runtime.GOMAXPROCS(0) < 0 }"},
	}
	file := func(code string) string {
		head := "package p\n"
		for _, name := range []string{"flag", "os", "runtime", "strings", "sync", "testing"} {
			if strings.Contains(code, name+".") {
				head += fmt.Sprintf("import %q\n", name)
			}
		}
		return head + code + "\n"
	}
	archive := ""
	for i, c := range cases {
		archive += fmt.Sprintf("-- p%d/p.go --\n%s", i, file(c.old))
	}
	m := fixture.New(t, archive)
	path := func(i int) string { return m.Path(fmt.Sprintf("p%d/p.go", i)) }
	files := gotool.Files{}
	for i, c := range cases {
		files[path(i)] = []byte(file(c.changed))
	}
	graph, err := m.Suite.Tool.GraphOf(t.Context(), files, []string{"./..."})
	fixture.Must(t, err)
	changed := source.New(m.Suite.Tool, graph, files)
	for i, c := range cases {
		prover := &Prover{Suite: m.Suite, Vouched: strings.Fields(c.vouch)}
		trial := prover.newTrial(m.Program, changed, []string{path(i)}, "")
		fixture.Must(t, trial.compareSource(t.Context()))
		if len(trial.Funcs) == 0 {
			t.Fatalf("%s: no function has changed", c.changed)
		}
		got := trial.report.Decision().Check.Detail
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.changed, got, c.want)
		}
	}
}
