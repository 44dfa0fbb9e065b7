package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/measure/written"
)

// fakeRun stands for one run of a program, in a real folder.
type fakeRun struct {
	*testing.T
	dir    string
	number int // among the runs of both sides
}

func (r fakeRun) must(err error) {
	if err != nil {
		r.Fatal(err)
	}
}

func (r fakeRun) write(name, content string, flag int) {
	path := filepath.Join(r.dir, strings.ReplaceAll(name, "#", fmt.Sprint(r.number)))
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	r.must(err)
	_, err = f.WriteString(strings.ReplaceAll(content, "#", fmt.Sprint(r.number)))
	r.must(err)
	r.must(f.Close())
}

func TestProgramsAreComparedByTheirFiles(t *testing.T) {
	type program = func(fakeRun)
	// In a name or a content, # stands for something that differs in every run.
	writes := func(name, content string) program { return func(r fakeRun) { r.write(name, content, os.O_TRUNC) } }
	appends := func(name, content string) program { return func(r fakeRun) { r.write(name, content, os.O_APPEND) } }
	nothing := func(fakeRun) {}
	removesInput := func(r fakeRun) { r.must(os.RemoveAll(filepath.Join(r.dir, "in.txt"))) }
	backdated := func(content string) program {
		return func(r fakeRun) {
			writes("out", content)(r)
			r.must(os.Chtimes(filepath.Join(r.dir, "out"), time.Unix(1e9, 1), time.Unix(1e9, 1)))
		}
	}
	const sqlite = "SQLite format 3\x00"
	cases := map[string]struct {
		old, changed program
		status       result.Status
		detail       string
	}{
		"equal":               {writes("a/out", "1\n"), writes("a/out", "1\n"), result.Passed, "write the same 1 file"},
		"other content":       {writes("out", "1\n"), writes("out", "2\n"), result.Failed, `out differs: old "1\n", new "2\n"`},
		"left behind":         {writes("out", "1\n"), nothing, result.Failed, "the old code writes out, and the new code does not"},
		"not flushed":         {writes("out", "1\n2\n"), writes("out", "1\n"), result.Failed, "the file out differs"},
		"emptied":             {writes("out", "t# 1\n"), writes("out", ""), result.Failed, "the file out differs"},
		"one more":            {nothing, writes("extra", "1"), result.Failed, "the new code writes extra"},
		"named by a flag":     {writes("../elsewhere", "1"), writes("../elsewhere", "2"), result.Failed, "elsewhere differs"},
		"an input is removed": {nothing, removesInput, result.Unknown, "something removes in.txt during 1 of 2 runs"},
		"a clock":             {writes("out", "t# 7\n"), writes("out", "t# 7\n"), result.Partial, "as in the file out"},
		"beside a clock":      {writes("out", "t# 7\n"), writes("out", "t# 8\n"), result.Failed, "out differs"},
		"dated names":         {writes("d#/r-#.csv", "7\n"), writes("d#/r-#.csv", "7\n"), result.Partial, "write the same 1 file"},
		"under dated names":   {writes("r-#.csv", "7\n"), writes("r-#.csv", "8\n"), result.Failed, "r-0.csv differs"},
		"a log":               {appends("log", "a\nb\n"), appends("log", "a\nb\n"), result.Passed, "write the same 1 file"},
		"a log loses a line":  {appends("log", "t# a\nt# b\n"), appends("log", "t# a\n"), result.Failed, "what is appended to log differs"},
		"a log is replaced":   {appends("log", "t# a\n"), writes("log", "t# a\n"), result.Failed, "the new code replaces it"},
		"binary":              {writes("out", "\x00a"), writes("out", "\x00b"), result.Failed, "out differs in its bytes"},
		"binary that varies":  {writes("out", "\x00#"), writes("out", "\x00#"), result.Partial, "not compared: out, which varies"},
		"a database":          {writes("db", sqlite+"a"), writes("db", sqlite+"b"), result.Partial, "not compared: db, which is a database"},
		"caches":              {writes(".whet/x", "1"), writes(".git/y", "2"), result.Passed, "the same exit status and output"},
		"a secret":            {writes("out", "password=hunter2x\n"), writes("out", "password=hunter3x\n"), result.Failed, "in a secret, which is not shown"},
	}
	if filepath.Separator == '/' {
		c := cases["other content"]
		c.old, c.changed = backdated("1\n"), backdated("2\n")
		cases["the time is set back"] = c
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := fakeRun{T: t, dir: filepath.Join(t.TempDir(), "work")}
			writes("in.txt", "input")(r)
			observe := func(p program) Observer {
				return func() ([]workload.Aspect, error) {
					before := written.Places{Dir: r.dir, Args: []string{"-o=../elsewhere"}}.Before(t.Context())
					p(r)
					r.number++
					return []workload.Aspect{{Name: "exit status", Text: "0"}, {Files: before.Changes(t.Context())}}, nil
				}
			}
			got, err := CompareProgram(&run.Workload{Kind: run.Command}, observe(c.old), observe(c.changed))
			if err != nil || got.Status != c.status || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("want %s with %q, got %+v, %v", c.status, c.detail, got, err)
			}
		})
	}
}

func TestAFolderThatOneRunDidNotWatchIsLeftOut(t *testing.T) {
	wrote := &written.Changes{Files: []written.File{{Path: filepath.Join("big", "deep", "out")}}}
	got := compareWritten([]*written.Changes{wrote, wrote}, []*written.Changes{{Unwatched: []string{"big"}}})
	if got.difference != "" || !strings.Contains(got.listLeftOut(), "the files in big") {
		t.Errorf("got %+v", got)
	}
}
