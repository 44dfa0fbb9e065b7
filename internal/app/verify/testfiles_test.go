package verify

import (
	"os"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
)

func TestAnImportThatIsReplacedChangesTheBenchmarks(t *testing.T) {
	const test = "func TestA(t *T) { yaml.Check() }\n"
	const old = "package m\n\nimport \"crypto/rand\"\nimport \"x/yaml.v3\"\n\nfunc BenchmarkA(b *B) { rand.Read(nil) }\n" + test
	for _, c := range []struct {
		edits                       []string
		onlyAdds, changesBenchmarks bool
	}{
		{[]string{"crypto/rand", "math/rand"}, false, true},
		{[]string{`"crypto/rand"`, `rand "m/fake"`}, false, true},
		{[]string{"yaml.v3", "yaml.v2"}, false, true},
		{[]string{`import "x/yaml.v3"`, "", test, ""}, false, false},
		{[]string{"package m\n", "package m\nimport \"os\"\n", test, test + "func TestB(t *T) { os.Getpid() }\n"}, true, false},
	} {
		changed := []byte(strings.NewReplacer(c.edits...).Replace(old))
		if adds, changes := onlyAddsTests([]byte(old), changed), mayChangeBenchmarks([]byte(old), changed); adds != c.onlyAdds || changes != c.changesBenchmarks {
			t.Errorf("%q: only adds tests is %v, may change benchmarks is %v", c.edits, adds, changes)
		}
	}
}

func TestANewTestMayLinkAnInitFunction(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

var Rounds = 100
-- inside_test.go --
package m

func init() {}
-- old_test.go --
package m_test

import _ "m/known"
-- known/known.go --
package known

import _ "m"

func init() {}

func Help() {}
-- plain/plain.go --
package plain

func Help() {}
-- quick/quick.go --
package quick

import "m"

func init() { m.Rounds = 1 }

func Help() {}
`)
	before := func(path string) []byte {
		content, _ := os.ReadFile(path) // the new file is not there
		return content
	}
	for helper, want := range map[string]bool{"known": false, "plain": false, "quick": true} {
		added := "package m_test\n\nimport \"m/" + helper + "\"\n\nvar help = " + helper + ".Help\n"
		graph, err := m.Suite.Tool.GraphOf(t.Context(), gotool.Files{m.Path("new_test.go"): []byte(added)}, []string{"m"})
		fixture.Must(t, err)
		if got := linksNewInit(graph, graph.Package("m"), before); got != want {
			t.Errorf("with %s: got %v", helper, got)
		}
	}
}
