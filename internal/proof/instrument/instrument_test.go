package instrument_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/instrument"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

var alternatives = regexp.MustCompile(`«(.*?)=>(.*?)»`)

// shop is the change in testdata/shop.txtar, and its plan.
type shop struct {
	*fixture.Module
	change *change.Change
	plan   *instrument.Plan
}

func loadShop(t *testing.T) *shop {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/shop.txtar")
	fixture.Must(t, err)
	archive.Comment = nil
	s := &shop{Module: fixture.New(t, alternatives.ReplaceAllString(string(txtar.Format(archive)), "$1"))}

	files := gotool.Files{}
	for _, f := range archive.Files {
		if alternatives.Match(f.Data) {
			files[s.Path(f.Name)] = alternatives.ReplaceAll(f.Data, []byte("$2"))
		}
	}
	graph, err := s.Suite.Tool.GraphOf(t.Context(), files, []string{"./..."})
	fixture.Must(t, err)
	s.change = change.Locate(s.Program, source.New(s.Suite.Tool, graph, files), slices.Sorted(maps.Keys(files)))
	fixture.Must(t, s.change.Compare())
	s.plan, err = instrument.Prepare(s.change, instrument.Options{
		Programs: []*gotool.Package{graph.Package("m")},
		Assume: map[string]string{
			"web.Find":   `slices.IsSorted(list) && x < lib.Limit // sorted`,
			"Index.Find": `x.hits == 0 && !strings.Contains(word, "strings.")`,
		},
	})
	fixture.Must(t, err)
	return s
}

func (s *shop) id(t *testing.T, name string) int {
	t.Helper()
	id := slices.IndexFunc(s.plan.Ops, func(o instrument.Op) bool { return instrument.Matches(name, o.Package, o.Name) })
	if id < 0 {
		t.Fatalf("%s is not an op", name)
	}
	return id
}

func (s *shop) target(t *testing.T, name string) instrument.Target {
	t.Helper()
	for _, target := range s.plan.Targets {
		if instrument.Matches(name, target.Func.Package, target.Func.Name) {
			return target
		}
	}
	t.Fatalf("%s is not a target", name)
	return instrument.Target{}
}

func (s *shop) names(ids []int) []string {
	var names []string
	for _, id := range ids {
		names = append(names, s.plan.Ops[id].Name)
	}
	return names
}

func TestPrepare(t *testing.T) {
	s := loadShop(t)
	t.Run("both versions build and run", s.testBuilds)
	t.Run("public", s.testPublic)
	t.Run("callers", s.testCallers)
	t.Run("targets", s.testTargets)
	t.Run("generated", s.testGenerated)
	t.Run("wrong preconditions", s.testWrongPreconditions)
}

func (s *shop) testBuilds(t *testing.T) {
	tool, graph := s.Suite.Tool, s.Suite.Graph
	for side, files := range s.plan.Files {
		for path, probed := range files {
			original, err := s.change.Programs[side].Files.Read(path)
			if err == nil && bytes.Count(original, []byte("\n")) != bytes.Count(probed, []byte("\n")) {
				t.Errorf("the lines of %s have moved", path)
			}
			if bytes.Contains(s.plan.Bare[side][path], []byte(".Reach(")) {
				t.Errorf("%s has probes in the bare version", path)
			}
		}
		mustBuild(t, tool.Build(t.Context(), graph.Package("m/web"), files))
		binary, err := tool.BuildProgram(t.Context(), graph.Package("m"), gotool.Variant{Files: files})
		mustBuild(t, err)
		output, err := exec.CommandContext(t.Context(), binary).CombinedOutput()
		fixture.Must(t, err)

		banner := s.target(t, "banner")
		start := slices.IndexFunc(s.change.Sites, func(site change.Site) bool { return site.Func == banner.Func && site.Side == side })
		for _, want := range []string{
			fmt.Sprintf("starting\nenter %d 1\nreach %d\n", banner.Op, start),
			fmt.Sprintf("exit %d %sshop\n", banner.Op, []string{"<", "["}[side]),
			fmt.Sprintf("enter %d 3\n", s.id(t, "Pick")),
			fmt.Sprintf("enter %d 2\n", s.id(t, "Box.Weight")),
			"\n0\nexiting\n",
		} {
			if !strings.Contains(string(output), want) {
				t.Errorf("version %d did not print %q:\n%s", side, want, output)
			}
		}
	}
}

func mustBuild(t *testing.T, err error) {
	t.Helper()
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		t.Fatal(broken.Output)
	}
	fixture.Must(t, err)
}

func (s *shop) testPublic(t *testing.T) {
	for name, want := range map[string]bool{
		"Search":        true,
		"Tile.Area":     true, // promoted from a private type
		"banner":        true, // main calls it
		"home":          true, // a handler
		"set Limit":     true,
		"store.New":     true, // the constructor of a parameter, from a package that did not change
		"scan":          false,
		"upper":         false, // only a private table holds it
		"lower":         false, // a literal in that table calls it
		"byLength.Less": false,
		"newToken":      false,
		"square.Area":   false,
	} {
		if got := s.plan.Ops[s.id(t, name)].Public; got != want {
			t.Errorf("%s: Public is %t", name, got)
		}
	}
	if !s.plan.Ops[s.id(t, "square.Area")].Hidden || s.plan.Ops[s.id(t, "Tile.Area")].Hidden {
		t.Error("only the method of the private type should be hidden")
	}
	if got := fmt.Sprint(s.plan.Ops[s.id(t, "scan")].Constants); got != "map[3:[false true]]" {
		t.Errorf("the constants of scan are %s", got)
	}

	strict, err := instrument.Prepare(s.change, instrument.Options{Strict: true})
	fixture.Must(t, err)
	for _, o := range strict.Ops {
		if s.change.Func(o.Key) != nil && !o.Public {
			t.Errorf("%s is not public in strict mode", o.Name)
		}
	}
}

func (s *shop) testCallers(t *testing.T) {
	for name, want := range map[string][]string{
		"helper":       {"scan", "Search", "SearchBack", "Find"},
		"upper":        {"Apply"},
		"label.String": {"Describe"},
		"square.Area":  {"Tile.Area", "Shape.Area", "Total"},
		"Lower":        {"Handler.ServeHTTP"},
	} {
		if got := s.names(s.target(t, name).Callers); !slices.Equal(got, want) {
			t.Errorf("the callers of %s are %q, want %q", name, got, want)
		}
	}
	if got := s.names(s.target(t, "Index.Find").Related); !slices.Equal(got, []string{"(*Index).Put", "(*Index).Hits"}) {
		t.Errorf("related to Find are %q", got)
	}
	if got := s.names(s.target(t, "Search").Related); !slices.Contains(got, "set Limit") {
		t.Errorf("related to Search are %q", got)
	}
}

func (s *shop) testTargets(t *testing.T) {
	if helper := s.target(t, "helper"); helper.Op != -1 || helper.WhyNot != "its signature changed" {
		t.Errorf("helper: %+v", helper)
	}
	if never := s.target(t, "Never"); never.Op < 0 || s.plan.Ops[never.Op].Uncallable == "" {
		t.Errorf("Never should have an op that cannot be called: %+v", never)
	}
	if find := s.target(t, "Index.Find"); !find.Concurrent || find.SharesState || !slices.Equal(find.Fields, []string{"Fold"}) {
		t.Errorf("Index.Find: %+v", find)
	}
	if search := s.target(t, "Search"); !search.SharesState ||
		!slices.Contains(search.Ints, 77) || !slices.Contains(search.Ints, 78) {
		t.Errorf("Search: %+v", search)
	}
	if got := s.target(t, "IsKeyword").Entries; !slices.Equal(got, []string{"for", "while", "if"}) {
		t.Errorf("the entries are %q", got)
	}
	if got := s.target(t, "upper").Strings; !slices.Contains(got, "upper") {
		t.Errorf("upper lacks the name that it has in its table: %q", got)
	}
	if got := s.target(t, "square.Area").Floats; !slices.Equal(got, []float64{2.5}) {
		t.Errorf("the floats are %v", got)
	}
	if !s.target(t, "Use").ExpectsNil || s.target(t, "Sum").ExpectsNil {
		t.Error("only Use tests for nil")
	}
}

func (s *shop) testGenerated(t *testing.T) {
	generated := func(dir string) string { return string(s.plan.Bare[change.New][s.Path(dir+"/whetproof_generated.go")]) }
	for dir, wants := range map[string][]string{
		"lib": {
			"Func: NewStack[uint16]", "Func: (*Stack[uint16]).Push", "Func: Sum[uint8]", "(*square)(nil)", "OnArea func() float64",
			"Pointer: &Limit", "Pointer: &ErrFull", "Pointer: &mu", `.Contains(word, "strings.")`,
		},
		"web": {`import _ "whetproof/web"`, `import _ "whetproof/netreplay"`, "OnServeHTTP", "Assume: func(list []int, x int) bool"},
		"odd": {"OnRename func(a0 []byte)", "Func: (*Box).Weight"},
	} {
		for _, want := range wants {
			if !strings.Contains(generated(dir), want) {
				t.Errorf("the file of %s lacks %q:\n%s", dir, want, generated(dir))
			}
		}
	}
	if strings.Contains(generated("odd"), "rune") {
		t.Errorf("the tests of odd give rune another meaning:\n%s", generated("odd"))
	}
	if strings.Contains(generated("lib"), "whetproof/web") || generated("store") != "" {
		t.Error("a package has more than it needs")
	}
}

func (s *shop) testWrongPreconditions(t *testing.T) {
	for _, c := range []struct{ name, condition, want string }{
		{"Serch", "true", "no package that the change affects has such a function"},
		{"Search", "len(list) >", "not a Go expression"},
		{"Search", "len(items) > 0", "undefined: items"},
		{"Search", "len(list)", "of type bool on its parameters (list, x)"},
		{"helper", "x > 0", "its signature changed"},
	} {
		_, err := instrument.Prepare(s.change, instrument.Options{Assume: map[string]string{c.name: c.condition}})
		if err == nil {
			t.Errorf("%s: %s was accepted", c.name, c.condition)
			continue
		}
		if f := fault.From(err); f.Remedy == "" || !strings.Contains(f.Cause+f.Detail+f.Remedy, c.want) {
			t.Errorf("%s: %s: got %+v, want %q", c.name, c.condition, *f, c.want)
		}
	}
}

func TestMatches(t *testing.T) {
	for name, want := range map[string]bool{
		"Index.Find":                       true,
		"(*Index).Find":                    true,
		"search.Index.Find":                true,
		"search.(*Index).Find":             true,
		"example.com/search/v2.Index.Find": true,
		"Find":                             false,
		"arch.Index.Find":                  false,
		"Other.Find":                       false,
	} {
		if got := instrument.Matches(name, "example.com/search/v2", "(*Index).Find"); got != want {
			t.Errorf("Matches(%q) = %t", name, got)
		}
	}
}
