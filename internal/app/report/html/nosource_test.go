package html

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

// fill gives every list one item, every number and flag a value, and every string some code that names its field.
func fill(v reflect.Value, field string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("it has f(\"QUOTED_" + strings.ReplaceAll(field, ".", "_") + "\")")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(2)
	case reflect.Float64:
		v.SetFloat(2)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), field)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), field)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, field)
		fill(value, field)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				fill(value, v.Type().Name()+"."+f.Name)
			}
		}
	}
}

// written returns a page, and after it the data that is packed in it.
func written(t *testing.T, r *Report) string {
	t.Helper()
	var page bytes.Buffer
	fixture.Must(t, r.Write(&page))
	packed := regexp.MustCompile(`<script id="data"[^>]*>([^<]*)`).FindSubmatch(page.Bytes())[1]
	z, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(packed)))
	fixture.Must(t, err)
	unpacked, err := io.ReadAll(z)
	fixture.Must(t, err)
	return page.String() + string(unpacked)
}

func quotedFields(t *testing.T, noSource bool) (fields []string) {
	r := &Report{NoSource: noSource}
	fill(reflect.ValueOf(&r.Story).Elem(), "")
	for _, match := range regexp.MustCompile(`QUOTED_(\w+?)_(\w+)`).FindAllStringSubmatch(written(t, r), -1) {
		fields = append(fields, match[1]+"."+match[2])
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func TestWithoutSourceOnlyNamesStay(t *testing.T) {
	names := regexp.MustCompile(`\.(Function|File|Package|Module|Route|Rule|Kinds?|Status(es)?|Verdict|Metric|Name|ID|URL|Host|Commit|GoVersion|Platform|Outcome|` +
		`Vouched|From|To|State|Trend|Ended|Signal|Scope|Replica|Field|Category|Setting|Env|Toolchain|Get|Behaviour|Speed|Per|FailOn|ErrorKinds|Broken|Unmeasured)$|` +
		`^(Benchmark|Dump|GCLog|Trace)\.Source$|^Wake\.Reason$|^Gate\.(Failures|Undecided)$`)
	for _, field := range quotedFields(t, true) {
		if !names.MatchString(field) || field == "Counterexample.From" {
			t.Errorf("%s is on the page", field)
		}
	}
	// The search does find these where they are shown.
	with := quotedFields(t, false)
	for _, field := range []string{"Finding.Message", "Finding.Advice", "Finding.Facts", "Counterexample.What", "Query.Statement", "Check.Detail", "Dump.Cause", "Logs.First", "Gap.Why"} {
		if !slices.Contains(with, field) {
			t.Errorf("with the source, %s is not on the page", field)
		}
	}
}

func TestAFieldThatIsAddedLaterIsEmptied(t *testing.T) {
	type statement string
	var later struct {
		Function string
		Story    *struct{ Text string }
		Typed    statement
		Texts    []string
		Counts   map[string]int
	}
	fill(reflect.ValueOf(&later).Elem(), "")
	keepListed(reflect.ValueOf(&later), nil)
	if later.Function == "" || later.Story.Text != "" || later.Typed != "" || later.Texts != nil || later.Counts != nil {
		t.Errorf("got %+v", later)
	}
}

func TestAGapKeepsItsOwnWords(t *testing.T) {
	for text, want := range map[string]string{
		"lacks 1,200 functions (3.5%), such as shop.(*Cart).Total": "",
		"run `whet bench ./... --benchtime 2s`, or `go test`":      "",
		"cannot be analysed: cannot use secret as int":             "cannot be analysed: …",
		`has the key "secret" twice`:                               "has the key …",
		"has the pattern `a secret`":                               "has the pattern …",
		"compares rate * 7919 with 'x'":                            "compares rate …",
		"calls price(7919)":                                        "calls …",
	} {
		if want == "" {
			want = text
		}
		if got := plainStart(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWithoutSourceAStructsTagsLeaveItsFunctionsName(t *testing.T) {
	const generic = `shop.Sum[go.shape.struct { N int "db:\"private_column\"" }]`
	set := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "cpu", Unit: "nanoseconds"}}})
	set.Add([]stack.Frame{{Function: generic, File: "/src/shop.go", Line: 3}}, nil, 1e9)
	stored := &run.Run{Path: t.TempDir()}
	file, err := stored.Store("cpu", prof.Bytes(set.Set()))
	fixture.Must(t, err)
	stored.Workloads = []run.Workload{{Profiles: []run.Profile{{Kind: run.CPU, File: file}}}}
	r := &Report{NoSource: true, Rules: map[string]Rule{"hot-spot": {Message: "a hot spot"}}}
	r.Diagnosis = &result.Diagnosis{Findings: []result.Finding{{Rule: "hot-spot", Function: generic, Line: 3}}}
	fixture.Must(t, r.AddRun(t.Context(), stored, schedule.Options{}))
	if page := written(t, r); strings.Contains(page, "private_column") || !strings.Contains(page, `"shop.Sum[...]"`) || !strings.Contains(page, "A hot spot") {
		t.Error("the page has the tag, or lacks the function or its finding")
	}
}
