//go:build slow && unix

package examples_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

const bidderTraffic = "examples/bidder/traffic.log"

func checkBidder(t *testing.T) {
	c := copyOf(t, "bidder")
	c.judgeByAllocations()
	c.names("large-value-copy", "repeated-parse", "loop-invariant", "eager-work")
	old := c.serve()

	right := copyOf(t, "bidder")
	right.apply("by-hand")
	if d := c.whet("mirror", old, right.serve(), "--replay", bidderTraffic, "--speed", "max", "--no-profiles"); d.status != 0 || d.Mirror.Verdict != result.MirrorSame {
		t.Errorf("mirror does not accept the right patch: %s", d.raw)
	}
	right.allocates(map[string]uint64{"BenchmarkMatch": 3})
	right.apply("pool")
	right.allocates(map[string]uint64{"BenchmarkMatch": 3})

	wrong := copyOf(t, "bidder")
	wrong.apply("by-country")
	wrong.output("go", "test", "-vet=off", wrong.pkg) // its tests do not see it
	d := c.whet("mirror", old, wrong.serve(), "--replay", bidderTraffic, "--speed", "max", "--no-profiles")
	if d.status != 1 || len(d.Mirror.Differences) == 0 || !strings.Contains(d.Mirror.Differences[0].Request, "/bid?country=") {
		t.Errorf("mirror does not show the request on which the wrong patch fails: %s", d.raw)
	}

	c.fixes("eager-work")
	c.allocates(map[string]uint64{"BenchmarkMatch": 80})
}

// verifyBidder takes minutes, so it is left out of the test.
func verifyBidder(c *studyCopy) {
	c.whet("bench", c.pkg)
	c.proves("by-hand")
	d := c.whet("verify", "--patch", c.patch("by-country"))
	testsPass := slices.ContainsFunc(d.Checks, func(c result.Check) bool { return c.Name == result.CheckTests && c.Status == result.Passed })
	if d.status != 1 || !testsPass || len(d.Differences) == 0 || !strings.Contains(d.Differences[0].Input, "Match(Slot{") {
		c.Errorf("verify does not show the slot on which the wrong patch fails: %s", d.raw)
	}
}

func measureBidder(b *testing.B) []figure {
	c, fixed, patched := copyOf(b, "bidder"), copyOf(b, "bidder"), copyOf(b, "bidder")
	verifyBidder(c)
	fixed.whet("bench", fixed.pkg, "--fix", "--write")
	patched.apply("by-hand")

	log, err := os.ReadFile(filepath.Join(c.root, bidderTraffic))
	fixture.Must(b, err)
	fixture.Must(b, os.WriteFile(filepath.Join(c.root, "long.log"), bytes.Repeat(log, 50), 0o644))
	mirror := func(other *studyCopy) *result.Mirror {
		old, candidate := c.serve(), other.serve()
		d := c.whet("mirror", old, candidate, "--replay", "long.log", "--rate", "200", "--buckets", "10ms,20ms,30ms")
		if d.Mirror.Verdict != result.MirrorSame {
			b.Fatalf("the builds differ: %s", d.raw)
		}
		return d.Mirror
	}
	byFix, inAll := mirror(fixed), mirror(patched)
	cost := func(what, target string, spell func(float64) string, of func(*result.Cost) float64) figure {
		part := func(m *result.Mirror) string { return fmt.Sprintf("%.2g of that", of(m.New.Cost)/of(m.Old.Cost)) }
		return figure{what, target, spell(of(inAll.Old.Cost)), part(byFix), part(inAll)}
	}

	patched.whet("bench", patched.pkg)
	pool := patched.whet("verify", "--patch", patched.patch("pool")).compared(b, "BenchmarkMatch", result.Time)
	return []figure{
		cost("CPU per mirrored request", "0.53", unit.Seconds, func(c *result.Cost) float64 { return c.CPUPerRequest }),
		cost("live heap", "no more", unit.Bytes, func(c *result.Cost) float64 { return float64(c.LiveHeap) }),
		cost("allocated per request", "no more", unit.Bytes, func(c *result.Cost) float64 { return c.BytesPerRequest }),
		{"replies within 10, 20 and 30 ms", "no worse", within(inAll.Old), within(byFix.New) + ", beside " + within(byFix.Old), within(inAll.New)},
		{"time with a global pool, over one slice a request", "say which wins", "", "", fmt.Sprintf("%s, %s", pool.Interval(), pool.Verdict)},
	}
}

func within(build *result.Mirrored) string {
	var shares []string
	count := int64(0)
	for _, bucket := range build.Load.Buckets[:3] {
		count += bucket.Count
		shares = append(shares, fmt.Sprintf("%.1f", 100*float64(count)/float64(build.Load.Requests)))
	}
	return strings.Join(shares, " / ") + "%"
}
