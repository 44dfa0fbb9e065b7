package values_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/measure/values/counter"
)

// Each file of testdata is a module whose benchmark fails if the counters change what in.go does. Its
// "want" has a line for each of some parts, with pieces that the part's counts must hold, or "none".
func TestCounts(t *testing.T) {
	for _, name := range []string{"old", "generic"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			archive, err := os.ReadFile("testdata/" + name + ".txtar")
			fixture.Must(t, err)
			m := fixture.New(t, string(txtar.Format(&txtar.Archive{Files: txtar.Parse(archive).Files})))
			text := m.Count("in.go", func(fixture.Part) bool { return true })
			if strings.Contains(text, "hunter2") {
				t.Error("a value was stored")
			}
			got := map[string]string{}
			for line := range strings.Lines(text) {
				part, _, _ := strings.Cut(line, " {")
				got[part] = line
			}
			want, err := os.ReadFile(m.Path("want"))
			fixture.Must(t, err)
			for line := range strings.Lines(string(want)) {
				words := strings.Fields(line)
				part := words[0] + " " + words[1]
				for _, piece := range words[2:] {
					absent, negated := strings.CutPrefix(piece, "!")
					switch {
					case piece == "none" && got[part] == "":
					case negated && got[part] != "" && !strings.Contains(got[part], absent):
					case strings.Contains(got[part], piece):
					default:
						t.Errorf("%s: want %s in %s", part, piece, got[part])
					}
				}
			}
		})
	}
}

func TestBucketsCoverEveryLengthClosely(t *testing.T) {
	for n := range 100_000 {
		bucket := counter.Bucket(n)
		if largest := counter.Largest(bucket); largest < n || largest > n+n/4 || counter.Bucket(largest+1) != bucket+1 {
			t.Fatalf("%d is in bucket %d, which ends at %d", n, bucket, largest)
		}
	}
}

func TestCountsFollowAFunctionOnlyWhileItIsUnchanged(t *testing.T) {
	const code = "package m\n\nfunc F(s string) int { return len(s) }\n\nfunc G(s string) int { return len(s) }\n"
	m := fixture.New(t, "-- in.go --\n"+code)
	m.StateCounts("in.go", `F func {"n":1}`+"\n"+`G func {"n":2}`)
	m.Program = m.Program.With(map[string][]byte{m.Path("in.go"): []byte(strings.Replace(code, "len(s)", "1 + len(s)", 1))})
	funcs := m.Funcs("in.go")
	if changed, moved := values.Of(funcs[0]).Bodies[0], values.Of(funcs[1]).Bodies[0]; changed != nil || moved == nil || moved.N != 2 {
		t.Errorf("the changed function has %+v, and the moved one %+v", changed, moved)
	}
}

func TestWords(t *testing.T) {
	for want, text := range map[string]string{
		"2,400 times an operation": `{"n":4800,"per_op":2400}`,
		"once an operation":        `{"n":9,"per_op":1}`,
		"in 25% of operations":     `{"n":1,"per_op":0.25}`,
		"at least 4,194,304 times": `{"n":4194304,"capped":true}`,
	} {
		var c values.Call
		fixture.Must(t, json.Unmarshal([]byte(text), &c))
		if got := c.Times(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := values.Percent(0.9999) + values.Percent(0.0001) + values.Percent(1); got != "99%1%100%" {
		t.Errorf("got %s", got)
	}
}
