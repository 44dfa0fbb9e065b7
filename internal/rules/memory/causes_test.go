package memory_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/memory"
	"whet.example/whet/internal/toolchain/source"
)

func load(t *testing.T, name string) *fixture.Module {
	t.Helper()
	archive, err := os.ReadFile("testdata/" + name + ".txtar")
	fixture.Must(t, err)
	return fixture.New(t, string(archive[strings.Index(string(archive), "-- "):]))
}

// mark is a line with a comment that says what is wanted of it.
type mark struct {
	memory.HotLine
	want string
}

var wantComment = regexp.MustCompile(`// want (.*)`)

func marks(t *testing.T, m *fixture.Module, files ...string) (all []mark) {
	t.Helper()
	for _, name := range files {
		content, err := os.ReadFile(m.Path(name))
		fixture.Must(t, err)
		for i, line := range strings.Split(string(content), "\n") {
			if want := wantComment.FindStringSubmatch(line); want != nil {
				fn, err := m.Program.FuncAt(m.Program.LocateFile(m.Path(name)), i+1)
				fixture.Must(t, err)
				all = append(all, mark{memory.HotLine{Func: fn, Line: i + 1}, want[1]})
			}
		}
	}
	return all
}

// compare wants something said of each marked line, and nothing of any other.
func compare(t *testing.T, marked []mark, said map[memory.HotLine]string) {
	t.Helper()
	for _, m := range marked {
		if got := said[m.HotLine]; (m.want == "nothing") != (got == "") || (got != "" && !strings.Contains(got, m.want)) {
			t.Errorf("%s, line %d: got %q, want %q", m.Func.Decl.Name, m.Line, got, m.want)
		}
		delete(said, m.HotLine)
	}
	for at, got := range said {
		t.Errorf("%s, line %d: got %q, want nothing", at.Func.Decl.Name, at.Line, got)
	}
}

func TestUnreleasedMemory(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the fixture needs mmap and a C compiler")
	}
	m, said := load(t, "offheap"), map[memory.HotLine]string{}
	for _, u := range memory.FindUnreleased(m.Program) {
		said[memory.HotLine{Func: u.Func, Line: u.Line}] = u.Cause
	}
	compare(t, marks(t, m, "native/native.go", "app/app.go", "app/mapped.go"), said)
}

func TestNeighboursAndTheirPadding(t *testing.T) {
	t.Parallel()
	m, said := load(t, "sharing"), map[memory.HotLine]string{}
	marked := marks(t, m, "in.go")
	var hot []memory.HotLine
	for _, line := range marked {
		hot = append(hot, line.HotLine)
	}
	for _, n := range memory.FindNeighbours(hot) {
		at := memory.HotLine{Func: n.Func, Line: n.Line}
		said[at] = n.Cause
		if n.Distinct {
			said[at] = "distinct " + n.Cause
		}
		if i := slices.Index(hot, at); i >= 0 && n.Distinct != strings.HasPrefix(marked[i].want, "distinct") {
			t.Errorf("%s: distinct is %t", n.Cause, n.Distinct)
		}
		checkPadded(t, m.Program, n)
	}
	compare(t, marked, said)
}

func checkPadded(t *testing.T, program *source.Program, n memory.Neighbours) {
	t.Helper()
	files := n.Padded()
	padded, err := program.With(files).Check(n.Func.Package.Package)
	if err == nil {
		err = padded.Err
	}
	if code := string(files[n.Func.File.Path]); err != nil || !strings.Contains(code, "_ [128]byte") {
		t.Errorf("%s: %v in the padded code:\n%s", n.Cause, err, code)
	}
}

func TestWhatHoldsMemory(t *testing.T) {
	t.Parallel()
	m, said := load(t, "holders"), map[memory.HotLine]string{}
	for _, line := range marks(t, m, "held.go") {
		h := memory.HoldingOf(line.Func, line.Line)
		said[line.HotLine] = "flat"
		if h.Pointers {
			said[line.HotLine] = fmt.Sprint(h.Holder, ": ", h.Advice)
		}
	}
	for _, line := range marks(t, m, "kept.go") {
		said[line.HotLine], _ = memory.Keeper(line.Func, line.Line)
	}
	compare(t, marks(t, m, "held.go", "kept.go"), said)
}

// The value has 100 ways through each of three functions, and is kept only after all of those.
func TestKeeperSearchesEachFunctionsCallersOnce(t *testing.T) {
	t.Parallel()
	code := "-- in.go --\npackage m\nfunc f0() []byte { return make([]byte, 9) }\n"
	for level := range 3 {
		code += fmt.Sprintf("func f%d() []byte {\n%s}\n", level+1, strings.Repeat(fmt.Sprintf("return f%d()\n", level), 100))
	}
	m := fixture.New(t, code+"var kept [][]byte\nfunc keep() {\nb := f0()\nkept = append(kept, b)\n}\n")
	if cause, _ := memory.Keeper(m.Funcs("in.go")[0], 2); !strings.Contains(cause, "kept in kept") {
		t.Errorf("got %q", cause)
	}
}
