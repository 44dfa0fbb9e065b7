package proof

import (
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

func TestASlowSuiteEndsBetweenTwoTests(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- m.go --
package m
-- m_test.go --
package m

import (
	"testing"
	"time"
)

func TestFirst(t *testing.T)    { t.Run("TestSlow", func(*testing.T) {}) }
func TestParallel(t *testing.T) { t.Parallel() }
func TestSlow(t *testing.T)     { time.Sleep(time.Hour) }
`)
	p := &Prover{Suite: m.Suite, Progress: progress.Silent{}}
	fixture.Must(t, p.Isolate(t.Context()))
	p.cutAt[suiteKey{path: "m"}] = "TestSlow"
	c := &testComparison{Prover: p, builds: [2]Build{{Tool: m.Suite.Tool}, {Tool: m.Suite.Tool}}}
	fixture.Must(t, c.compare(t.Context(), m.Suite.Graph.Package("m")))
	if got := c.check(); got.Status != result.Partial || !strings.HasPrefix(got.Detail, "1 test in 1 package passed; left out: TestSlow and all after it") {
		t.Errorf("got %+v", got)
	}
	limited, line := testRun{limit: time.Second}, "\x16=== RUN   TestSlow"
	if limited.endsAt(line, time.Millisecond) != "" || limited.endsAt(line, time.Minute) != "TestSlow" || limited.endsAt(line+"/part", time.Minute) != "" {
		t.Error("the limit is to end a run only before a top-level test, and only once it has passed")
	}
}
