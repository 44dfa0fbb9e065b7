package sarif

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	reader "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"
	"pgregory.net/rapid"

	"whet.example/whet/internal/app/report/ci"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
}

// standard returns the schema of OASIS, which the library has as a constant. The library's own check
// is of what it has parsed, and so would miss a key that it does not know.
func standard(t *testing.T) *gojsonschema.Schema {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output()
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	parts := strings.Split(string(text), "`")
	if err != nil || len(parts) != 3 || !strings.Contains(parts[1], schemaURI) {
		t.Fatalf("the library no longer has the schema there: %v", err)
	}
	schema, err := gojsonschema.NewSchema(gojsonschema.NewStringLoader(parts[1]))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestLogs(t *testing.T) {
	schema := standard(t)
	write := func(r *ci.Report) *reader.Run {
		t.Helper()
		var out bytes.Buffer
		if err := Write(&out, r); err != nil {
			t.Fatal(err)
		}
		verdict, err := schema.Validate(gojsonschema.NewBytesLoader(out.Bytes()))
		if err != nil || !verdict.Valid() {
			t.Fatalf("%v %v\n%s", err, verdict.Errors(), &out)
		}
		if wrong, _ := schema.Validate(gojsonschema.NewStringLoader(strings.Replace(out.String(), "columnKind", "columns", 1))); wrong.Valid() {
			t.Fatal("the schema accepts anything")
		}
		read, err := reader.FromBytes(out.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		if r.Error != nil && strings.Contains(out.String(), `"results"`) {
			t.Error("a failure has results")
		}
		return read.Runs[0]
	}
	root := t.TempDir()
	module := filepath.Join(root, "a:b é")
	for _, err := range []error{os.Mkdir(filepath.Join(root, ".git"), 0o755), os.Mkdir(module, 0o755), os.WriteFile(filepath.Join(module, "go.mod"), nil, 0o644)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	const line = "\t/* 😀é */ s += w"
	file := "/elsewhere/m/f#.go"
	own := func(id string) result.Finding {
		return result.Finding{
			ID: id, Rule: "string-concat-loop", Message: "f[0](x) {0}", Function: "m.F", File: file, Line: 2, Share: 0.5, Fixable: true,
			Lines: []result.Line{{Line: 2, Source: line, Start: strings.Index(line, "s +="), End: len(line)}},
		}
	}
	d := &result.Diagnosis{
		Findings: []result.Finding{own("proved"), own("rejected"), own("untried"),
			{ID: "dep", Rule: "hot-spot", Function: "dep.F", File: "/cache/dep@v1/f.go", Line: 9, Dependency: true, ReachedFrom: &result.Call{File: file, Line: 3}},
			{ID: "gc", Rule: "gc-pressure", Share: 1.5}, {ID: "gc", Rule: "of-another-release", Function: "x.F", File: "x@v1/f.go"},
		},
		Silenced: []result.Finding{own("silenced")}, Baseline: &result.Baseline{}, Gaps: []result.Gap{{What: "m/b", Why: "does not compile"}},
	}
	for _, r := range rules.All() {
		d.Findings = append(d.Findings, result.Finding{ID: r.Name, Rule: r.Name, Standing: result.Known})
	}
	d.Findings[0].Fails, d.Findings[0].Standing, d.Silenced[0].Silence = true, result.New, &result.Silence{Reason: "only at start-up", File: file, Line: 1}
	d.Gate = &result.Judgement{Missing: d.Gaps}
	report := &ci.Report{Module: module, Measured: "/elsewhere/m", Rewritten: map[string]ci.Change{file: {Before: []byte("a\n" + line + "\n"), After: []byte("a\nb\n")}}}
	report.Diagnosis = d
	report.Optimization = &result.Optimization{Fixes: []result.Fix{{ID: "proved", File: file, Verdict: result.Accepted}, {ID: "rejected", File: file, Verdict: result.Rejected}}}

	got := write(report)
	keys := map[string]bool{}
	for i, o := range got.Results {
		keys[o.PartialFingerprints["primaryLocationLineHash"]] = true
		if *got.Tool.Driver.Rules[o.RuleIndex].ID != *o.RuleID || o.Locations[0].PhysicalLocation == nil || (len(o.Fixes) > 0) != (i == 0) {
			t.Errorf("result %d: %+v", i, o)
		}
	}
	place := func(i int) (string, []int) {
		p := got.Results[i].Locations[0].PhysicalLocation
		numbers := []int{*p.Region.StartLine}
		if p.Region.StartColumn != nil {
			numbers = append(numbers, *p.Region.StartColumn, *p.Region.EndColumn)
		}
		return *p.ArtifactLocation.URI, numbers
	}
	for i, want := range map[int]struct {
		name    string
		numbers []int
	}{0: {"f%23.go", []int{2, 12, 18}}, 3: {"f%23.go", []int{3}}, 4: {"go.mod", []int{1}}} {
		if uri, numbers := place(i); uri != "a%3Ab%20%C3%A9/"+want.name || !slices.Equal(numbers, want.numbers) {
			t.Errorf("result %d is at %s %v", i, uri, numbers)
		}
	}
	first := got.Results[0]
	switch {
	case len(keys) != len(d.Findings):
		t.Errorf("the fingerprints are %v", keys)
	case first.Level != "error" || *first.BaselineState != "new" || !strings.Contains(*first.Message.Text, "f[0] (x) {{0}}"):
		t.Errorf("the first is %+v", first)
	case !strings.Contains(*got.Results[2].Message.Text, "not proved yet"):
		t.Error(*got.Results[2].Message.Text)
	case slices.ContainsFunc(got.Results, func(o *reader.Result) bool { return strings.Contains(*o.Message.Text, "only at start-up") }):
		t.Error("a silenced finding is a result, for which GitHub would open an alert")
	case *got.Invocations[0].ExecutionSuccessful || len(got.Invocations[0].ToolExecutionNotifications) != 1:
		t.Errorf("the gap is not told: %+v", got.Invocations[0])
	}

	report.Module = t.TempDir() // with no go.mod to put a finding on
	write(report)
	report.Document = result.Document{Diagnosis: &result.Diagnosis{}}
	if clean := write(report); !*clean.Invocations[0].ExecutionSuccessful {
		t.Error("a clean run failed")
	}
	report.Document = result.Document{Error: fault.New("no")}
	if failed := write(report); *failed.Invocations[0].ExecutionSuccessful {
		t.Error("an error succeeded")
	}
}

func TestReplacementsMakeTheProvedFile(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\r\n", "\n", "😀", "é\n", "}"}), 1, 12).Draw(t, "parts"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		units, starts := utf16.Encode([]rune(before)), []int{0}
		for i, unit := range units {
			if unit == '\n' {
				starts = append(starts, i+1)
			}
		}
		for _, e := range slices.Backward(replacements("\ufeff"+before, "\ufeff"+after)) {
			var inserted []uint16
			if e.Inserted != nil {
				inserted = utf16.Encode([]rune(e.Inserted.Text))
			}
			d := e.Deleted
			units = slices.Replace(units, starts[d.StartLine-1]+d.StartColumn-1, starts[d.EndLine-1]+d.EndColumn-1, inserted...)
		}
		if got := string(utf16.Decode(units)); got != after {
			t.Fatalf("got %q", got)
		}
	})
}
