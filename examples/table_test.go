//go:build slow && unix

package examples_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/stats"
)

// figure is a row of the table. byFix is after whet fix alone, and inAll after the study's own patch or settings too.
type figure struct{ what, target, before, byFix, inAll string }

// BenchmarkStudies measures the studies, and prints the table of docs/measurements.md.
func BenchmarkStudies(b *testing.B) {
	var table strings.Builder
	for _, s := range studies {
		b.Run(s.name, func(b *testing.B) {
			var figures []figure
			for b.Loop() {
				figures = s.measure(b)
			}
			for _, f := range figures {
				fmt.Fprintf(&table, "| %s | %s | %s | %s | %s | %s |\n", s.name, f.what, f.target, f.before, f.byFix, f.inAll)
			}
		})
	}
	fmt.Print("\n| Study | Figure | Target | Before | By `fix` alone | In all |\n| --- | --- | --- | --- | --- | --- |\n", table.String())
}

// paired makes a row of two experiments against the old code. Each ratio is to the rounds beside it.
func paired(what, target string, byFix, inAll result.Comparison) figure {
	return figure{what, target, inAll.Figure(inAll.Old), ofOld(byFix), ofOld(inAll)}
}

func ofOld(c result.Comparison) string { return c.Interval() + " of that" }

// underLoad profiles the study as a service, and goes on with whet fix if the flags say so.
func (c *studyCopy) underLoad(path string, flags ...string) *document {
	c.Helper()
	address := freeAddress(c)
	return c.whet(append(append([]string{"run", c.pkg, "--load", address + path}, flags...), "--", "-addr", address)...)
}

// proves runs whet verify on one of the study's patches, and fails unless it is accepted.
func (c *studyCopy) proves(patch string, flags ...string) *document {
	c.Helper()
	d := c.whet(append([]string{"verify", "--patch", c.patch(patch)}, flags...)...)
	if d.Verdict != result.Accepted || d.Behaviour != result.BehaviourSame {
		c.Fatalf("%s.patch is %s: %s", patch, d.Verdict, d.raw)
	}
	return d
}

// provesInPart is proves for a patch with lines that no comparison reaches. It must be faster, show
// no difference, and have those lines listed.
func (c *studyCopy) provesInPart(patch string, flags ...string) *document {
	c.Helper()
	d := c.whet(append([]string{"verify", "--patch", c.patch(patch)}, flags...)...)
	var v result.Verification
	fixture.Must(c, json.Unmarshal(d.raw, &v))
	if v.Behaviour != result.BehaviourUnknown || v.Speed != stats.Better || len(v.Unchecked) == 0 {
		c.Fatalf("%s.patch is %s: %s", patch, v.Verdict, d.raw)
	}
	return d
}
