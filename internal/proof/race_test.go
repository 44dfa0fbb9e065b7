//go:build slow

package proof_test

import (
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

func TestSharedStateIsCheckedForRaces(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- code.go --
package m

func Sum(n int) int {
	var scratch [2]int
	scratch[0] = n
	return scratch[0]
}
-- code_test.go --
package m

import "testing"

func TestTogether(*testing.T) {
	done := make(chan int)
	go func() { done <- Sum(1) }()
	Sum(1)
	<-done
}
`)
	change := rewrite(t, m, "func Sum(n int) int {\n\tvar scratch [2]int\n", "var scratch [2]int\n\nfunc Sum(n int) int {\n")
	change.SharesState = true
	report := check(t, m, fewInputs, change)
	expect(t, checksOf(t, report, "Sum"), result.CheckOldNew, result.Failed, "another goroutine calls Sum")
}
