package effects_test

import (
	"fmt"
	"testing"
)

// The comments in testdata/remember.txtar have the form of those in questions.txtar.
func TestWhatCanBeRemembered(t *testing.T) {
	t.Parallel()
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
	askAll(t, "testdata/remember.txtar", ask)
}
