//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xeipuuv/gojsonschema"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
)

var update = flag.Bool("update", false, "write docs/schema.json again")

const (
	schemaFile = "../../docs/schema.json"
	regenerate = "go test ./cmd/whet -run TestSchema -update"
)

// documents is what each command prints under --json when it works. The scripts hold real output to these,
// so a key that a command adds to a map, and not to a type, fails until it is here.
var documents = []struct {
	name, commands string
	shape          any
	required       string // besides what the shape always has
}{
	{"diagnosis", "bench, run, attach, analyze, trace, fix, pull, runs show", result.Document{}, "findings gaps benchmarks"},
	{"catalog", "pull", result.Document{}, "catalog"},
	{"push", "push", result.Document{}, "pushed"},
	{"report", "report", result.Document{}, "export"},
	{"extraction", "extract", result.Document{}, "run extraction"},
	{"comparison", "compare", result.Contrast{}, ""},
	{"view", "top, list, peek, disasm, export", result.View{}, ""},
	{"verification", "verify", struct {
		Run result.Run `json:"run"`
		result.Verification
	}{}, ""},
	{"tuning", "tune", struct {
		Run result.Run `json:"run"`
		result.Tuning
	}{}, ""},
	{"mirror", "mirror", struct {
		Mirror result.Mirror `json:"mirror"`
		Gaps   []result.Gap  `json:"gaps"`
	}{}, ""},
	{"load", "load", struct {
		Load  result.Load `json:"load"`
		Shard []string    `json:"shard_result,omitempty"`
	}{}, ""},
	{"job", "load", struct {
		Job result.Kubernetes `json:"kubernetes"`
	}{}, ""},
	{"runs", "runs, runs list", struct {
		Runs    []result.Run `json:"runs"`
		Damaged []string     `json:"damaged"`
	}{}, ""},
	{"pruning", "runs prune", struct {
		Removed []string `json:"removed"`
		Bytes   int64    `json:"bytes"`
	}{}, ""},
	{"rules", "explain", struct {
		Rules []struct {
			Name    string `json:"name"`
			Message string `json:"message"`
			Advice  string `json:"advice"`
			rules.Manual
		} `json:"rules"`
	}{}, ""},
	{"briefing", "explain", struct {
		Briefing result.Briefing `json:"briefing"`
	}{}, ""},
	{"skill", "skill", struct {
		Skill string `json:"skill"`
	}{}, ""},
	{"installation", "skill install", struct {
		Installed []string `json:"installed"`
	}{}, ""},
	{"version", "version", struct {
		Build result.Build `json:"build"`
	}{}, ""},
}

// publishedNames has the types of package result whose definitions go by another name. Other schemas may
// refer to a definition, so its name does not follow that of the Go type.
var publishedNames = map[string]string{
	"GCLog": "gclog.Summary", "Need": "kube.Need", "Decision": "optlog.Decision", "EscapeStep": "optlog.Step",
	"Load": "load.Result", "LoadJob": "load.Job", "Shard": "load.Part", "Bucket": "load.Bucket",
	"Latency": "load.Latency", "Percentile": "load.Percentile", "RouteErrors": "load.RouteErrors", "Second": "load.Second",
	"Flaw": "run.Flaw", "GC": "run.GC", "Gap": "run.Gap", "Moment": "run.Moment",
	"Origin": "run.Origin", "Replica": "run.Replica", "Traffic": "run.Traffic", "Usage": "run.Usage",
	"Trace": "schedule.Summary", "TraceGC": "schedule.GC", "TraceSeries": "schedule.Series",
	"AmdahlLimit": "schedule.Limit", "GoroutineGroup": "schedule.Group", "SpanInstance": "schedule.Instance",
	"Distribution": "schedule.Distribution", "Logs": "schedule.Logs", "Parallelism": "schedule.Parallelism",
	"Span": "schedule.Span", "Threads": "schedule.Threads", "Utilisation": "schedule.Utilisation",
	"Wait": "schedule.Wait", "Wake": "schedule.Wake",
}

type object = map[string]any

// describer makes a schema of Go types, as encoding/json writes them. The libraries for this take
// the keys of an embedded pointer for required, or do not allow for a nil slice.
type describer struct {
	definitions object
	closed      bool              // no key is allowed that is not listed
	comments    map[string]string // as resultComments returns them
}

func ref(name string) object { return object{"$ref": "#/definitions/" + name} }

func (d *describer) describe(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[result.Parts]():
		return d.describe(reflect.TypeFor[map[string]int64]())
	case t.Kind() != reflect.Pointer && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		panic(t.String() + " writes its own JSON: describe it here")
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return d.describe(t.Elem())
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return object{"type": "integer"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice, kind == reflect.Array:
		return object{"type": "array", "items": d.describe(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": d.describe(t.Elem())}
	case kind == reflect.Struct && t.Name() == "":
		return d.structure(t)
	case kind == reflect.Struct:
		name := strings.TrimPrefix(path.Base(t.PkgPath())+"."+t.Name(), "result.")
		name = cmp.Or(publishedNames[name], name)
		if _, known := d.definitions[name]; !known {
			d.definitions[name] = nil // it may hold itself
			d.definitions[name] = d.commented(d.structure(t), t.String())
		}
		return ref(name)
	}
	panic("no schema for " + t.String())
}

func (d *describer) structure(t reflect.Type) object {
	properties, required := object{}, []string{}
	_, isDocument := t.FieldByName("Schema")
	isDocument = isDocument || t.Name() == ""
	var add func(t reflect.Type, optional bool)
	add = func(t reflect.Type, optional bool) {
		var embedded []reflect.Type
		for f := range t.Fields() {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			switch {
			case f.Anonymous && name == "":
				embedded = append(embedded, f.Type)
				continue
			case !f.IsExported() || name == "-" || properties[name] != nil: // an outer key hides an inner one
				continue
			case name == "":
				name = f.Name
			}
			kind, schema := f.Type.Kind(), d.describe(f.Type)
			omitted := strings.Contains(options, "omitzero") || (strings.Contains(options, "omitempty") && kind != reflect.Struct)
			alwaysArray := isDocument && (name == "findings" || name == "gaps") // as docs/scripting.md promises
			if isNilable := kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map; isNilable && !omitted && !alwaysArray {
				schema = orNull(schema)
			}
			if properties[name] = d.commented(schema, t.String()+"."+f.Name); !omitted && !optional {
				required = append(required, name)
			}
		}
		for _, inner := range embedded {
			if inner.Kind() == reflect.Pointer {
				add(inner.Elem(), true)
			} else {
				add(inner, optional)
			}
		}
	}
	add(t, false)
	return d.table(properties, required)
}

// commented gives a schema the comment of its Go type or field as its description.
func (d *describer) commented(schema object, goName string) object {
	if comment := d.comments[goName]; comment != "" {
		schema["description"] = comment
	}
	return schema
}

func (d *describer) table(properties object, required []string) object {
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = slices.Compact(slices.Sorted(slices.Values(required)))
	}
	if d.closed {
		schema["additionalProperties"] = false
	}
	return schema
}

func orNull(schema object) object {
	if kind, ok := schema["type"]; ok {
		schema["type"] = []any{kind, "null"}
		return schema
	}
	return object{"anyOf": []any{schema, object{"type": "null"}}}
}

// outputSchema has a definition for each type, each document and each command. The whole takes any command's output.
func outputSchema(closed bool, comments map[string]string) object {
	d := &describer{definitions: object{}, closed: closed, comments: comments}
	d.definitions["document.error"] = object{
		"description": "After an error, any command prints this, with whatever else it had by then.", "required": []string{"error", "schema"}, "type": "object",
	}
	shapes, byCommand, all := map[string][]any{}, map[string][]any{}, []any{ref("document.error")}
	for _, doc := range documents {
		shape := d.describe(reflect.TypeOf(doc.shape))
		table := shape
		if name, isRef := shape["$ref"].(string); isRef {
			table = d.definitions[path.Base(name)].(object)
		}
		table["properties"].(object)["schema"] = object{"const": result.Schema}
		for key, described := range table["properties"].(object) {
			schema := maps.Clone(described.(object))
			delete(schema, "description") // Documents that share a key may describe it differently.
			if !slices.ContainsFunc(shapes[key], func(known any) bool { return reflect.DeepEqual(known, schema) }) {
				shapes[key] = append(shapes[key], schema)
			}
		}
		d.definitions["document."+doc.name] = object{"allOf": []any{shape, object{"required": strings.Fields("schema " + doc.required)}}}
		all = append(all, ref("document."+doc.name))
		for command := range strings.SplitSeq(doc.commands, ", ") {
			byCommand[command] = append(byCommand[command], ref("document."+doc.name))
		}
	}
	for command, refs := range byCommand {
		d.definitions[commandDefinition(command)] = object{"anyOf": append(refs, ref("document.error"))}
	}
	properties := object{}
	for key, list := range shapes {
		if properties[key] = list[0]; len(list) > 1 {
			properties[key] = object{"anyOf": list}
		}
	}
	root := d.table(properties, []string{"schema"})
	maps.Copy(root, object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "What whet prints under --json", "anyOf": all, "definitions": d.definitions,
		"description": "The definition command.NAME is that of one command. Later releases may add keys. Generated by: " + regenerate,
	})
	return root
}

func commandDefinition(command string) string {
	return "command." + strings.ReplaceAll(command, " ", ".")
}

// layOut gives each key of the output one line, so that the file can be read and its diffs are short.
func layOut(out *bytes.Buffer, value any, indent string) {
	line, _ := json.Marshal(value) // it is made of maps, lists and strings
	table, isTable := value.(object)
	if !isTable || len(indent)+len(line) < 110 {
		out.Write(line)
		return
	}
	for i, key := range slices.Sorted(maps.Keys(table)) {
		fmt.Fprintf(out, "%s\n%s  %q: ", map[bool]string{true: "{", false: ","}[i == 0], indent, key)
		layOut(out, table[key], indent+"  ")
	}
	out.WriteString("\n" + indent + "}")
}

func TestSchemaIsCurrent(t *testing.T) {
	var want bytes.Buffer
	layOut(&want, outputSchema(false, resultComments(t)), "")
	if want.WriteByte('\n'); *update {
		fixture.Must(t, os.WriteFile(schemaFile, want.Bytes(), 0o644))
	}
	got, err := os.ReadFile(schemaFile)
	if err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Fatalf("docs/schema.json is not what the code prints (%v); run: %s", err, regenerate)
	}
	published, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(got))
	fixture.Must(t, err)
	for document, valid := range map[string]bool{
		`{"schema":1,"findings":[],"gaps":[],"benchmarks":[],"later":1}`: true, `{"schema":1,"error":{"cause":"x"}}`: true,
		`{"schema":1}`: false, `{"schema":2,"gaps":[]}`: false, `{"schema":1,"gaps":null}`: false, `{"schema":1,"gaps":[],"findings":[{"id":1}]}`: false,
	} {
		if verdict, err := published.Validate(gojsonschema.NewStringLoader(document)); err != nil || verdict.Valid() != valid {
			t.Errorf("%s: %v, valid is not %v", document, err, valid)
		}
	}
	if checkDocument(`{"schema":1,"gaps":[{"what":"","why":"","remedy":"","more":""}]}`) == nil {
		t.Error("the scripts would miss a key that the schema lacks")
	}
}

func TestSchemaHasEveryCommand(t *testing.T) {
	definitions := outputSchema(false, nil)["definitions"].(object)
	seen := 0
	var visit func(words ...string)
	visit = func(words ...string) {
		_, list, _ := strings.Cut(string(output(t, "", slices.Concat([]string{"whet"}, words, []string{"--help"})...)), "Available Commands:\n")
		list, _, _ = strings.Cut(list, "\n\n")
		for line := range strings.Lines(list) {
			command := append(slices.Clone(words), strings.Fields(line)[0])
			if command[0] == "help" || command[0] == "completion" || command[0] == "mcp" { // they print no JSON document
				continue
			}
			if seen++; definitions[commandDefinition(strings.Join(command, " "))] == nil {
				t.Errorf("%s is not among the documents", command)
			}
			visit(command...)
		}
	}
	if visit(); seen < 20 {
		t.Errorf("help names only %d commands", seen)
	}
}

var closedSchema = sync.OnceValues(func() (*gojsonschema.Schema, error) {
	return gojsonschema.NewSchema(gojsonschema.NewGoLoader(outputSchema(true, nil)))
})

// checkDocument holds what a command printed to the schema, and allows no key that the schema lacks.
func checkDocument(document string) error {
	schema, err := closedSchema()
	if err != nil {
		return err
	}
	verdict, err := schema.Validate(gojsonschema.NewStringLoader(document))
	if err == nil && !verdict.Valid() {
		err = fmt.Errorf("the output does not fit the documents of schema_test.go: %v", verdict.Errors())
	}
	return err
}
