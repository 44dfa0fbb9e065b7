//go:build slow && unix

package examples_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// TestShop holds the study's counts, and that its patches apply and keep its tests passing.
// Whether a statement is slow depends on the machine, so TestQueries holds that with one that sleeps.
func TestShop(t *testing.T) {
	t.Parallel()
	c := copyOf(t, "shop")
	c.root, c.pkg, c.env = filepath.Join(c.root, c.pkg), ".", []string{"GOFLAGS=-tags=libsqlite3"}

	d, queries := c.loadShop()
	if f := d.finding("io-per-item"); queries != 101 || f == nil || f.Function != "main.(*Store).ProductsAfter" {
		t.Fatalf("%v queries per request, in %s", queries, d.raw)
	}

	c.apply("join")
	c.apply("index")
	c.output("go", "test", "-vet=off", ".")
	if d, queries := c.loadShop(); queries != 1 || d.finding("io-per-item") != nil {
		t.Errorf("%v queries per request after the patches, in %s", queries, d.raw)
	}
}

// loadShop runs the study's load, and also returns the queries per request of the catalogue.
func (c *studyCopy) loadShop() (*document, float64) {
	c.Helper()
	address, targets := freeAddress(c), filepath.Join(c.TempDir(), "targets.txt")
	list, err := os.ReadFile(filepath.Join(c.root, "targets.txt"))
	fixture.Must(c, err)
	fixture.Must(c, os.WriteFile(targets, []byte(strings.ReplaceAll(string(list), "localhost:8080", address)), 0o644))
	d := c.whet("run", ".", "--targets", targets, "--rate", "30", "-d", "1s", "--warmup", "0", "--timeout", "2m", "--profiles", "cpu", "--", "-addr", address)
	var diagnosis result.Diagnosis
	fixture.Must(c, json.Unmarshal(d.raw, &diagnosis))
	i := slices.IndexFunc(diagnosis.Routes, func(r result.ServedRoute) bool { return r.Route == "GET /products" })
	if i < 0 {
		c.Fatalf("no route for the catalogue in %s", d.raw)
	}
	return d, diagnosis.Routes[i].QueriesPerRequest
}
