package effects_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

// The comments in testdata/remember.txtar have the form of those in questions.txtar.
func TestWhatCanBeRemembered(t *testing.T) {
	t.Parallel()
	archive, err := os.ReadFile("testdata/remember.txtar")
	fixture.Must(t, err)
	ask := map[string]func(subject) error{
		"read": func(s subject) error { return s.IsOnlyRead(s.value) },
		"remember": func(s subject) error {
			varying, err := s.In(s.value).CanRemember()
			if len(varying) > 0 {
				return fmt.Errorf("the key needs %s", varying[0].Name)
			}
			return err
		},
	}
	asked := 0
	for _, fn := range fixture.New(t, string(archive)).Funcs("m.go") {
		for line := fn.File.Line(fn.Decl.Pos()); line <= fn.File.Line(fn.Decl.End()); line++ {
			text, _ := fn.File.LineText(line)
			want := questionComment.FindStringSubmatch(text)
			if want == nil {
				continue
			}
			asked++
			answer := ask[want[1]](subjectOn(fn, line))
			if (answer == nil) != (want[2] == "yes") || !strings.Contains(fmt.Sprint(answer), want[3]) {
				t.Errorf("m.go:%d: %s\n\tgot %v", line, strings.TrimSpace(text), answer)
			}
		}
	}
	if want := len(questionComment.FindAll(archive, -1)); asked != want {
		t.Errorf("%d of %d questions were asked", asked, want)
	}
}
