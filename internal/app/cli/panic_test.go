package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/base/fault"
)

func TestPanicOfACommandIsItsError(t *testing.T) {
	cleaned := false
	root := &cobra.Command{Run: func(*cobra.Command, []string) {
		defer func() { cleaned = true }()
		panic("odd input")
	}}
	root.SetArgs([]string{})
	err := execute(t.Context(), root)
	if err == nil || !strings.Contains(err.Error(), "odd input") || !strings.Contains(fault.From(err).Detail, "panic_test.go") || !cleaned {
		t.Errorf("got %#v, cleaned %t", err, cleaned)
	}
}
