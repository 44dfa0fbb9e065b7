//go:build slow && unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// These tests run testdata/databases. What they assert follows from counts, and from queries that sleep.

const databases = "testdata/databases"

// perRequest is how many queries each route of database/sql makes.
var perRequest = map[string]float64{
	"/interface": 6, "/inserts": 6, "/goroutines": 6, "/recursion": 15, "/template": 5, "/requests": 0, "/slow": 1, "/thrice": 3, "/lines": 5, "/chunks": 6,
}

// The runs come one after another, so that the later ones find the drivers compiled.
func TestQueries(t *testing.T) {
	t.Parallel()
	sqlite := func(t *testing.T) string {
		return filepath.Join(t.TempDir(), "db") + "?_busy_timeout=60000&_journal=WAL&_sync=0&_txlock=immediate"
	}

	t.Run("SQLite", func(t *testing.T) {
		d := serveDatabases(t, "sqlite", sqlite(t), perRequest)
		checkQueryFindings(t, d, "sql")
		checkStatements(t, d, "/inserts", "BEGIN", "COMMIT", "INSERT INTO notes VALUES (...)")
		checkStatements(t, d, "/chunks", "SELECT count(*) FROM items WHERE id IN (...)")
		if q := routeOf(t, d, "/interface").Queries[0]; q.Function != "main.table.Name" || q.Rows != q.Count || q.Time <= 0 {
			t.Errorf("the query of /interface is %+v", q)
		}
	})

	t.Run("PostgreSQL", func(t *testing.T) {
		routes := map[string]float64{"/pool": 8, "/batch": 10, "/transaction": 2}
		for path, n := range perRequest {
			routes[path] = n
		}
		d := serveDatabases(t, "pgx", startPostgres(t), routes)
		checkQueryFindings(t, d, "sql", "pgx")
		checkStatements(t, d, "/inserts", "BEGIN", "COMMIT", "INSERT INTO notes VALUES (...)")
		checkStatements(t, d, "/transaction", `COPY "notes" FROM STDIN`, "UPDATE items SET name = ? WHERE id = ?", "begin", "commit")
		if q := routeOf(t, d, "/batch").Queries[0]; q.Rows != q.Count || q.Time <= 0 {
			t.Errorf("the query of /batch is %+v", q)
		}
	})

	t.Run("a batch job", func(t *testing.T) {
		d := runDatabases(t, "--", "-source", sqlite(t))
		checkQueryFindings(t, d, "job")
		i := slices.IndexFunc(d.Queries, func(q result.Query) bool {
			return strings.HasPrefix(q.Statement, "INSERT INTO notes SELECT ?, ? WHERE")
		})
		if len(d.Queries) != 4 || i < 0 || d.Queries[i].Count != 25 || d.Queries[i].Function != "main.job" {
			t.Errorf("the queries are %+v", d.Queries)
		}
	})
}

// runDatabases runs whet run, and fails if a value from a query is in the counts that it stores.
func runDatabases(t *testing.T, args ...string) (d result.Diagnosis) {
	t.Helper()
	runs := t.TempDir()
	var stderr bytes.Buffer
	cmd := exec.Command("whet", append([]string{"run", ".", "--json", "--profiles", "cpu"}, args...)...)
	cmd.Dir, cmd.Stderr, cmd.Env = databases, &stderr, append(os.Environ(), "WHET_DIR="+runs, "WHET_PANIC=1", "GOFLAGS=-tags=libsqlite3")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	fixture.Must(t, json.Unmarshal(out, &d))
	fixture.Must(t, checkDocument(string(out)))
	stored := 0
	fixture.Must(t, filepath.WalkDir(runs, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(entry.Name(), "requests") {
			return err
		}
		content, err := os.ReadFile(path)
		if stored++; regexp.MustCompile(`private\d|'private|\* private`).Match(content) {
			t.Errorf("%s has a value from a query", path)
		}
		return err
	}))
	if stored == 0 {
		t.Errorf("the run has no counts; its gaps are %+v", d.Gaps)
	}
	return d
}

// serveDatabases loads some routes, and checks how many queries each makes.
func serveDatabases(t *testing.T, driver, source string, routes map[string]float64) result.Diagnosis {
	t.Helper()
	address, err := fixture.FreeAddress()
	fixture.Must(t, err)
	targets, list := filepath.Join(t.TempDir(), "targets.txt"), ""
	for path := range routes {
		list += fmt.Sprintf("GET http://%s%s\n\n", address, path)
	}
	fixture.Must(t, os.WriteFile(targets, []byte(list), 0o644))
	d := runDatabases(t, "--targets", targets, "--rate", "60", "-d", "2s", "--warmup", "0", "--timeout", "2m", "--", "-driver", driver, "-source", source, "-addr", address)
	for path, want := range routes {
		if route := routeOf(t, d, path); route.QueriesPerRequest != want || route.Errors > 0 {
			t.Errorf("want %v queries per request in %+v", want, route)
		}
	}
	return d
}

func routeOf(t *testing.T, d result.Diagnosis, path string) result.ServedRoute {
	t.Helper()
	i := slices.IndexFunc(d.Routes, func(r result.ServedRoute) bool { return r.Route == "GET "+path })
	if i < 0 {
		t.Fatalf("no route %s in %+v; the gaps are %+v", path, d.Routes, d.Gaps)
	}
	return d.Routes[i]
}

func checkStatements(t *testing.T, d result.Diagnosis, path string, want ...string) {
	t.Helper()
	var got []string
	for _, q := range routeOf(t, d, path).Queries {
		got = append(got, q.Statement)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s sends %q, want %q", path, got, want)
	}
}

var wantedFinding = regexp.MustCompile(`// want (\w+) ([\w-]+): (.*)`)

// checkQueryFindings compares the findings about queries with the comments in the source that are for some parts of it.
// A finding of slow-query that no comment asks for is let pass, since a busy machine can make any query slow.
func checkQueryFindings(t *testing.T, d result.Diagnosis, parts ...string) {
	t.Helper()
	findings := map[string]string{}
	for _, f := range d.Findings {
		findings[fmt.Sprintf("%s:%d %s", filepath.Base(f.File), f.Line, f.Rule)] = strings.Join([]string{f.Message, strings.Join(f.Facts, " "), f.Advice}, " ")
	}
	for _, name := range []string{"main.go", "forms.go", "native.go"} {
		source, err := os.ReadFile(filepath.Join(databases, name))
		fixture.Must(t, err)
		for i, line := range strings.Split(string(source), "\n") {
			want := wantedFinding.FindStringSubmatch(line)
			if want == nil || !slices.Contains(parts, want[1]) {
				continue
			}
			place := fmt.Sprintf("%s:%d %s", name, i+1, want[2])
			if !regexp.MustCompile(want[3]).MatchString(findings[place]) {
				t.Errorf("%s: got %q, want %q", place, findings[place], want[3])
			}
			delete(findings, place)
		}
	}
	for place, words := range findings {
		if strings.HasSuffix(place, "io-per-item") {
			t.Errorf("%s: %s", place, words)
		}
	}
}
