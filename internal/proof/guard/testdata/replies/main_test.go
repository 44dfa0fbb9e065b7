// These tests run behind the guard. TestMain first makes the real calls whose replies they expect.
package replies

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"whetproof/system"

	_ "whetproof/httpreplay"
	_ "whetproof/netreplay"
)

// recorded has the requests that were noted while real calls passed, by layer.
var recorded = map[string][]string{}

func TestMain(m *testing.M) {
	system.Record()
	for layer, calls := range map[string]func(){"sql": realSQL, "http": realHTTP, "net": realNet} {
		calls()
		recorded[layer] = texts(system.Take())
	}
	report := must(system.OpenOwn(os.Getenv("REPORT"), os.O_WRONLY|os.O_CREATE))
	os.Stdout, os.Stderr = report, report
	check(system.Engage(os.Getenv("PRIVATE")))
	system.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// texts marks each request that changes something with !, each invented one with ?, and each leak with ~.
func texts(effects system.Effects) []string {
	var list []string
	for _, r := range effects.Requests {
		text := r.Text
		if r.Changes {
			text += "!"
		}
		if r.Invented {
			text += "?"
		}
		if r.Leak {
			text += "~"
		}
		list = append(list, text)
	}
	return list
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func wantRequests(t *testing.T, want ...string) {
	t.Helper()
	wantList(t, texts(system.Take()), want...)
}

func want(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// eachFailureShows runs a script once for each use that it could fail, of which there must be n.
func eachFailureShows(t *testing.T, n int, script func() error) {
	t.Helper()
	system.Reset("")
	want(t, script(), nil)
	names := system.Take().Failable
	if len(names) != n {
		t.Errorf("got %q, want %d names", names, n)
	}
	for _, name := range names {
		system.Reset(name)
		if script() == nil {
			t.Errorf("%s did not fail", name)
		}
	}
}

// dependsOnRequestAndEpoch checks invented answers: they repeat, differ by request, and change after a change.
func dependsOnRequestAndEpoch(t *testing.T, ask func(i int) string, change func()) (answers []string) {
	t.Helper()
	const n = 40
	stale := 0
	for i := range n {
		system.Reset("")
		answer := ask(i)
		want(t, ask(i), answer)
		change()
		if ask(i) == answer {
			stale++
		}
		answers = append(answers, answer)
	}
	distinct := len(slices.Compact(slices.Sorted(slices.Values(answers))))
	if distinct < n/2 || stale > n/4 {
		t.Errorf("of %d answers, %d are distinct and %d outlast a change: %q", n, distinct, stale, answers)
	}
	return answers
}

func withoutHashes(texts []string) (list []string) {
	for _, text := range texts {
		list = append(list, regexp.MustCompile(`hash \w+`).ReplaceAllString(text, "hash HASH"))
	}
	return list
}
