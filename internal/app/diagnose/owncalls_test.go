package diagnose

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

const application = `
-- go.mod --
module app

go 1.24

require (
	example.com/orm v1.0.0
	golang.org/x/crypto v0.1.0
)

replace example.com/orm => ./orm

replace golang.org/x/crypto => ./crypto
-- orm/go.mod --
module example.com/orm

go 1.24
-- orm/orm.go --
package orm

import "regexp"

func Find(q string)   { build(q) }
func build(q string)  { scan(q) }
func scan(q string)   { _ = q }
func Check(q string)  { regexp.MustCompile("a+").MatchString(q) }
func Route(next func()) { match(); next() }
func match()          {}
func log()            {}
-- crypto/go.mod --
module golang.org/x/crypto

go 1.24
-- crypto/bcrypt/bcrypt.go --
package bcrypt

func Compare(p string) { round() }
func round()           {}
-- main.go --
package main

import (
	"example.com/orm"
	"golang.org/x/crypto/bcrypt"
)

func list() {
	find("articles")
	orm.Find("tags")
}

func find(q string) { orm.Find(q) }

func login(p string) {
	bcrypt.Compare(p)
	orm.Find("users")
	orm.Check(p)
}

func main() {}
`

// diagnoseStacks diagnoses a CPU profile. Each stack is a number of samples, and then frames as FUNCTION@FILE:LINE, innermost first.
func diagnoseStacks(t *testing.T, m *fixture.Module, kind string, stacks ...string) []result.Finding {
	t.Helper()
	builder := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}})
	for _, text := range stacks {
		words := strings.Fields(text)
		samples, err := strconv.ParseInt(words[0], 10, 64)
		fixture.Must(t, err)
		var locations []int32
		for _, word := range words[1:] {
			function, place, _ := strings.Cut(word, "@")
			file, number, _ := strings.Cut(place, ":")
			f := stack.Frame{Function: function}
			if file != "" {
				f.File = m.Path(file)
				f.Line, err = strconv.Atoi(number)
				fixture.Must(t, err)
			}
			locations = append(locations, builder.Locate(0, f))
		}
		builder.Set().Append(locations, []int64{samples, samples * 1e7}, -1)
	}
	r := &run.Run{Path: t.TempDir()}
	file, err := r.Store("cpu.pb.gz", prof.Bytes(builder.Set()))
	fixture.Must(t, err)
	r.Workloads = []run.Workload{{Name: "app", Package: "app", Kind: kind, Profiles: []run.Profile{{Kind: run.CPU, File: file, Seconds: 10}}}}
	return Run(m.Program, r).Findings
}

func TestCostInADependencyGoesToTheUsersCall(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, application)
	const orm = "example.com/orm."
	deep := orm + "scan@orm/orm.go:7 " + strings.Repeat(orm+"build@orm/orm.go:6 ", 9) + orm + "Find@orm/orm.go:5 "
	stacks := []string{
		"200 " + deep + "main.find@main.go:13 main.list@main.go:9",
		"100 " + orm + "build@orm/orm.go:6 " + orm + "Find@orm/orm.go:5 main.list@main.go:10",
		"150 golang.org/x/crypto/bcrypt.round@crypto/bcrypt/bcrypt.go:4 golang.org/x/crypto/bcrypt.Compare@crypto/bcrypt/bcrypt.go:3 main.login@main.go:16",
		"50 " + deep + "main.login@main.go:17",
		"100 regexp.compile regexp.MustCompile " + orm + "Check@orm/orm.go:8 main.login@main.go:18",
		"250 " + orm + "match@orm/orm.go:10 " + orm + "Route@orm/orm.go:9",
		"150 " + orm + "log@orm/orm.go:11",
	}
	want := []struct {
		rule, function string
		line           int
		share          float64
		message        string
	}{
		{"hot-spot", "main.list", 9, 0.3, "time goes to orm.Find"},
		{"hot-spot", "main.login", 16, 0.15, "slow on purpose"},
		{"regexp-compile-per-call", orm + "Check", 8, 0.1, "compiled"},
		{"hot-spot", "main.login", 17, 0.05, "time goes to orm.Find"},
		{"hot-spot", orm + "match", 10, 0.4, "no line of yours"},
	}
	got := diagnoseStacks(t, m, run.Command, stacks...)
	if len(got) != len(want) {
		t.Fatalf("got %+v", got)
	}
	for i, w := range want {
		if f := got[i]; f.Rule != w.rule || f.Function != w.function || f.Line != w.line || math.Abs(f.Share-w.share) > 1e-6 || !strings.Contains(f.Message, w.message) {
			t.Errorf("finding %d: got %s in %s:%d, %.2f, %q; want %+v", i+1, f.Rule, f.Function, f.Line, f.Share, f.Message, w)
		}
	}
	if lines := got[0].Lines; len(lines) != 2 || math.Abs(lines[1].Share-0.1) > 1e-6 {
		t.Errorf("each call should have its share: %+v", lines)
	}
	if facts := strings.Join(got[0].Facts, " "); !strings.Contains(facts, "orm.scan (67%)") {
		t.Errorf("the facts should say where the time goes: %s", facts)
	}
	if f := got[1]; !f.OnPurpose || !strings.Contains(f.Advice, "main.login only to log in") || f.MostGain != 0 {
		t.Errorf("a password hash should be left as it is, and promise no gain: %+v", f)
	}

	underBench := diagnoseStacks(t, m, "", stacks...)
	if !slices.ContainsFunc(underBench, func(f result.Finding) bool { return f.Function == orm+"scan" }) {
		t.Errorf("under bench the library's function should keep its cost: %+v", underBench)
	}
}

func TestAHandlerIsNotReachedFromItsRouter(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, application)
	got := diagnoseStacks(t, m, run.Command, "50 example.com/orm.Find@orm/orm.go:5 main.list@main.go:10 example.com/orm.Route@orm/orm.go:9")
	if len(got) != 1 || got[0].Function != "main.list" || got[0].ReachedFrom != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAdviceOnAPasswordHashFollowsItsRoutes(t *testing.T) {
	for route, want := range map[string]string{
		"POST /users":  "10% of the requests went to POST /users",
		"GET /sign-in": "10% of the requests went to GET /sign-in",
		"GET /orders":  "requests to GET /orders pay for the hash",
	} {
		d := &diagnoser{Diagnosis: &Diagnosis{}}
		d.Routes = []result.ServedRoute{{Route: route, Requests: 10}, {Route: "GET /", Requests: 90}}
		d.Findings = []result.Finding{{OnPurpose: true, Routes: []result.RouteShare{{Route: route, Share: 1}}}}
		d.adviseOnPasswords()
		if f := d.Findings[0]; !strings.Contains(f.Advice, want) || f.OnPurpose == (route == "GET /orders") {
			t.Errorf("%s: got %+v", route, f)
		}
	}
}

func TestAFindingOnFewSamplesSaysSo(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, application)
	got := diagnoseStacks(t, m, run.Command, "50 main.list@main.go:9", "4 main.login@main.go:16")
	if len(got) != 2 || len(got[0].Facts) > 0 || !slices.Equal(got[1].Facts, []string{"This rests on 4 CPU samples, so its share is rough."}) {
		t.Errorf("got %+v", got)
	}
}
