//go:build slow && unix

package examples_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

func checkFlags(t *testing.T) {
	c := copyOf(t, "flags")
	d := c.names("compressor-per-call")
	if f := d.finding("compressor-per-call"); f.Function != "whet.example/whet/examples/flags.compressed" || filepath.Base(f.File) != "gzip.go" {
		t.Errorf("it is the middleware that makes the writer, not %s", f.Function)
	}
	if beneath := d.finding("compressor-per-call").Mechanisms; strings.Contains(fmt.Sprint(beneath), "ServeHTTP") {
		t.Errorf("the cost is put down to the handler beneath: %v", beneath)
	}
	c.fixes("compressor-per-call")
	before, after := d.metric(t, "BenchmarkEvaluate", result.Bytes), c.benchmarks(2000)["BenchmarkEvaluate"]
	if float64(after.AllocedBytesPerOp) > before/100 || after.AllocsPerOp > 32 {
		t.Errorf("%.0f bytes became %v", before, after)
	}
}

func measureFlags(b *testing.B) []figure {
	c := copyOf(b, "flags")
	traffic := []string{"--body-file", c.pkg + "/user.json", "--rate", "1000", "-d", "10s"}
	before := c.underLoad("/v1/evaluate", traffic...).Program
	c.whet("bench", c.pkg)
	c.fixes("compressor-per-call")
	after := c.underLoad("/v1/evaluate", traffic...).Program
	row := func(what, target, old, fixed string) figure { return figure{what, target, old, fixed, "the same"} }
	return []figure{
		row("allocated per request", "about 100 times less", unit.Bytes(before.BytesPerRequest),
			fmt.Sprintf("%s, %.0f times less", unit.Bytes(after.BytesPerRequest), before.BytesPerRequest/after.BytesPerRequest)),
		row("collections a second: the heap's teeth", "no sawtooth",
			fmt.Sprintf("%.0f", float64(before.GC.Cycles)/before.Wall), fmt.Sprintf("%.1f", float64(after.GC.Cycles)/after.Wall)),
	}
}
