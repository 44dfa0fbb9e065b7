//go:build slow

package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// A fixture's recorded stacks are short, and one to a callee. These causes are told by more than that.
func TestCausesThatNeedWholeProfiles(t *testing.T) {
	for _, c := range []struct{ rule, call, want string }{
		{"cgo-call", "Each(1000)", "move the loop into C"},
		{"connection-not-reused", "Unread()", "resp.Body is never read"}, // most of it is on the dialling goroutine
	} {
		t.Run(c.rule, func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile("testdata/" + c.rule + ".txtar")
			fixture.Must(t, err)
			m := fixture.New(t, string(txtar.Format(&txtar.Archive{Files: archive.Files}))+
				"-- m_test.go --\npackage m\n\nimport \"testing\"\n\nfunc BenchmarkIt(b *testing.B) {\n\tfor b.Loop() {\n\t\t"+c.call+"\n\t}\n}\n")
			findings := diagnose.Run(m.Program, m.Profile(time.Second)).Findings
			if !slices.ContainsFunc(findings, func(f result.Finding) bool { return f.Rule == c.rule && strings.Contains(f.Message+f.Advice, c.want) }) {
				t.Errorf("got %+v", findings)
			}
		})
	}
}
