package change_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// versions returns both versions of a file whose lines may start with - or +, as in a patch. The
// lines that a version lacks are empty, so a line has one number in both.
func versions(text string) (both [2]string) {
	for line := range strings.Lines(text) {
		switch line[0] {
		case '-':
			both[change.Old], both[change.New] = both[change.Old]+line[1:], both[change.New]+"\n"
		case '+':
			both[change.Old], both[change.New] = both[change.Old]+"\n", both[change.New]+line[1:]
		default:
			both[change.Old], both[change.New] = both[change.Old]+line, both[change.New]+line
		}
	}
	return both
}

var (
	neededComment    = regexp.MustCompile(`// needed\b(.*)`)
	uncheckedComment = regexp.MustCompile(`// unchecked: (.*)`)
)

// describe names the kind of a site as the comments of the cases do.
func describe(site change.Site) string {
	switch {
	case strings.HasPrefix(site.Before, " else"):
		return "else"
	case strings.HasPrefix(site.Before, " &&"):
		return "true"
	case strings.HasPrefix(site.Before, " ||"):
		return "false"
	}
	return "here"
}

// wantedSites reads the comments of one version. "// needed" stands for a site on its line. After
// it may come the kinds of the line's sites, and "old" or "new" if only that version has them.
func wantedSites(text string, side int) (wanted []string) {
	for i, line := range strings.Split(text, "\n") {
		match := neededComment.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		kinds := strings.Fields(match[1])
		if slices.Contains(kinds, []string{"new", "old"}[side]) {
			continue
		}
		kinds = slices.DeleteFunc(kinds, func(word string) bool { return word == "old" || word == "new" })
		if len(kinds) == 0 {
			kinds = []string{"here"}
		}
		for _, kind := range kinds {
			wanted = append(wanted, fmt.Sprintf("%d %s", i+1, kind))
		}
	}
	return wanted
}

func TestCases(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/cases.txtar")
	fixture.Must(t, err)
	texts, oldArchive := map[string][2]string{}, ""
	for _, file := range archive.Files {
		texts[file.Name] = versions(string(file.Data))
		oldArchive += "-- " + file.Name + " --\n" + texts[file.Name][change.Old]
	}
	m := fixture.New(t, oldArchive)
	files := gotool.Files{}
	for name, both := range texts {
		if both[change.Old] != both[change.New] {
			files[m.Path(name)] = []byte(both[change.New])
		}
	}
	graph, err := m.Suite.Tool.GraphOf(t.Context(), files, []string{"./..."})
	fixture.Must(t, err)
	for _, p := range slices.Concat(m.Program.Graph.Packages, graph.Packages) {
		if p.Error != nil {
			t.Fatal(p.Error.Err)
		}
	}

	// verify lists the new version afresh, and fix lays its files over the old one.
	programs := map[string]*source.Program{"listed": source.New(m.Suite.Tool, graph, files), "overlaid": m.Program.With(files)}
	for how, changed := range programs {
		c := change.Locate(m.Program, changed, slices.Sorted(maps.Keys(files)))
		fixture.Must(t, c.Compare())
		for name, both := range texts {
			t.Run(how+"/"+path.Dir(name), func(t *testing.T) {
				checkSites(t, c, m.Path(name), both)
				checkUnchecked(t, c, m.Path(name), both)
			})
		}
		t.Run(how+"/functions", func(t *testing.T) { checkFuncs(t, c) })
		t.Run(how+"/probes", func(t *testing.T) { checkProbesFit(t, c) })
		t.Run(how+"/index", func(t *testing.T) { checkIndex(t, c) })
	}
}

func checkSites(t *testing.T, c *change.Change, file string, texts [2]string) {
	for side, text := range texts {
		var got []string
		for _, site := range c.Sites {
			if site.Needed && site.Side == side && site.File.Path == file {
				got = append(got, fmt.Sprintf("%d %s", site.Line, describe(site)))
				if strings.HasSuffix(file, "workers.go") && site.ReadLater != strings.Contains(strings.Split(text, "\n")[site.Line-1], "/* later */") {
					t.Errorf("line %d: ReadLater is %v", site.Line, site.ReadLater)
				}
			}
		}
		wanted, lines := wantedSites(text, side), strings.Split(text, "\n")
		for _, site := range slices.Concat(got, wanted) {
			if is := slices.Contains(got, site); is != slices.Contains(wanted, site) {
				var line int
				_, _ = fmt.Sscan(site, &line)
				t.Errorf("%s version, line %s: needed is %v: %s", []string{"old", "new"}[side], site, is, lines[line-1])
			}
		}
	}
}

func checkUnchecked(t *testing.T, c *change.Change, file string, texts [2]string) {
	wanted := map[int]string{}
	for _, text := range texts {
		for i, line := range strings.Split(text, "\n") {
			if match := uncheckedComment.FindStringSubmatch(line); match != nil {
				wanted[i+1] = match[1]
			}
		}
	}
	for _, u := range c.Unchecked {
		if u.File != file {
			continue
		}
		if wanted[u.Line] == "" || !strings.Contains(u.Why, wanted[u.Line]) || u.Remedy == "" {
			t.Errorf("got %+v", u)
		}
		delete(wanted, u.Line)
	}
	if len(wanted) > 0 {
		t.Errorf("not listed: %v", wanted)
	}
}

func checkFuncs(t *testing.T, c *change.Change) {
	for _, f := range c.Funcs {
		if !slices.ContainsFunc(f.Sites, func(i int) bool { return c.Sites[i].Needed }) || c.Func(f.Key) != f {
			t.Errorf("%s has no needed site, or is not found by its key", f.Key)
		}
	}
}

// checkProbesFit puts a statement at every site, and checks the types of the result.
func checkProbesFit(t *testing.T, c *change.Change) {
	for side, program := range c.Programs {
		edits := map[*source.File][]edit.Edit{}
		for _, site := range c.Sites {
			if site.Side == side {
				at := site.File.Offset(site.Pos)
				edits[site.File] = append(edits[site.File], edit.Edit{Start: at, End: at, New: site.Before + "print();" + site.After})
			}
		}
		for file, list := range edits {
			content, err := edit.Apply(file.Content, list)
			fixture.Must(t, err)
			pkg, err := program.With(gotool.Files{file.Path: content}).Check(program.LocateFile(file.Path).Package)
			fixture.Must(t, err)
			fixture.Must(t, pkg.Err)
		}
	}
}

func checkIndex(t *testing.T, c *change.Change) {
	for _, test := range []struct{ got, want []string }{
		{c.Callers("m/methods.level.String"), []string{"m/methods.Show"}},
		{c.Callers("m/moves.scale"), []string{"m/moves.Extracted"}},
		{c.Beneath(change.New, "m/moves.Extracted"), []string{"m/moves.Extracted", "m/moves.scale", "m/moves.rare"}},
		{c.Beneath(change.Old, "m/moves.Extracted"), []string{"m/moves.Extracted", "m/moves.rare"}},
		{slices.DeleteFunc(slices.Clone(c.Unshared), func(s string) bool { return !strings.HasPrefix(s, "m/fields.") }), []string{"m/fields.Store.cache"}},
	} {
		if !slices.Equal(test.got, test.want) {
			t.Errorf("got %v, want %v", test.got, test.want)
		}
	}
	if !c.Reshaped("m/fields.Store") || !c.AddedField("m/fields.#cache") || !c.Moved("m/values.table") || c.Edited("m/edits.Untouched") {
		t.Error("a declaration is taken for what it is not")
	}
}

func TestFilesThatNoFunctionShows(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- code.go --
package m

import _ "embed"

//go:embed word.txt
var word string

func Word() string { return word }
-- word.txt --
one
-- other.go --
//go:build ignore

package m
`)
	mod, err := os.ReadFile(m.Path("go.mod"))
	fixture.Must(t, err)
	files := gotool.Files{m.Path("go.mod"): append(mod, "godebug panicnil=1\n"...)}
	for _, name := range []string{"word.txt", "other.go", "config.yaml", "README.md", "code_test.go", "go.sum"} {
		files[m.Path(name)] = []byte("two\n")
	}
	c := change.Locate(m.Program, m.Program.With(files), slices.Sorted(maps.Keys(files)))
	fixture.Must(t, c.Compare())
	var got []string
	for _, u := range c.Unchecked {
		got = append(got, u.File)
	}
	slices.Sort(got)
	if want := []string{m.Path("config.yaml"), m.Path("go.mod"), m.Path("other.go"), m.Path("word.txt")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if c.Func("m.Word") == nil {
		t.Error("the function that reads the embedded file is not changed")
	}
}
