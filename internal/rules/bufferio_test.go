package rules

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/system"
)

// The rule's fixture is a library, and only a whole program owns its standard streams.
func TestStandardStreamsAreBufferedOnlyWhereNoOneCanTell(t *testing.T) {
	t.Parallel()
	const program = `-- in.go --
package main

import (
	"fmt"
	"os"
)

func main() { fmt.Println(count(os.Stdin)) }

func firstLine() int { return skipLine(os.Stdin) }

func list(lines []string) {
	for _, line := range lines {
		fmt.Println(line)
	}
}

func listAndWarn(lines []string) {
	for _, line := range lines {
		fmt.Println(line)
		println("printed")
	}
}
-- other.go --
package main

import "io"

func next(r io.Reader) (byte, error) {
	buf := make([]byte, 1)
	if _, err := r.Read(buf); err != nil {
		return 0, err
	}
	return buf[0], nil
}

func count(r io.Reader) (n int) {
	for ; ; n++ {
		if _, err := next(r); err == io.EOF {
			return n
		}
	}
}

func skipLine(r io.Reader) (n int) {
	for ; ; n++ {
		if c, err := next(r); err != nil || c == '\n' {
			return n
		}
	}
}
`
	for extra, wants := range map[string]map[string]string{
		"":                          {"main": "through a bufio.Reader", "firstLine": "may stop before the end", "list": "lines can be torn; name the fix with --only", "listAndWarn": "println on line 21 prints"},
		"func init() { go main() }": {"main": "another goroutine", "list": "another goroutine"},
	} {
		for _, fn := range fixture.New(t, program+extra+"\n").Funcs("in.go") {
			hit := everySite(system.UnbufferedIO, fn)
			got := ""
			if plan, refusals := hit.Plan(Names{}); plan != nil {
				got = plan.Summary
			} else {
				for _, r := range refusals {
					got += r.Reason
				}
			}
			if want := wants[fn.Decl.Name.Name]; !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", fn.Decl.Name, got, want)
			}
		}
	}
}
