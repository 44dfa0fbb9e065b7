package proof

import (
	"cmp"
	"fmt"
	"go/format"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/proof/harness"
)

// difference is a script on which the two versions part.
type difference struct {
	*match
	spot
	script        harness.Script
	before, after *harness.Trace
	fitful        bool // the new code does not show it every time
	counts        bool
}

// claim is an expression, with its value in each version. The new one may be unknown.
type claim struct{ expr, was, is string }

// claim finds the first fact that holds for the old code and not for the new.
func (d *difference) claim() claim {
	if d.name == crash || d.name == dataRace {
		return claim{}
	}
	before, after := aspectsOf(d.before)[d.spot].Facts, aspectsOf(d.after)[d.spot].Facts
	valueIn := func(facts []harness.Fact, expr string) string {
		if i := slices.IndexFunc(facts, func(f harness.Fact) bool { return f.Expr == expr }); i >= 0 {
			return facts[i].Value
		}
		return ""
	}
	opposite := map[string]string{"true": "false", "false": "true"}
	for i, f := range before {
		if f.Expr == "" || (i < len(after) && after[i] == f) {
			continue
		}
		if is := valueIn(after, f.Expr); is != f.Value && (is != "" || d.name != harness.Locks) {
			return claim{f.Expr, f.Value, cmp.Or(is, opposite[f.Value])}
		}
	}
	for _, f := range after {
		if valueIn(before, f.Expr) == "" && opposite[f.Value] != "" && (d.name != harness.Locks || f.Value == "false") {
			return claim{f.Expr, opposite[f.Value], f.Value}
		}
	}
	return claim{}
}

var (
	markedVar  = regexp.MustCompile(harness.VarMark + `[^` + harness.VarMark + `]*` + harness.VarMark)
	markedPath = regexp.MustCompile(harness.PathMark + `([^` + harness.PathMark + `]*)` + harness.PathMark)
	// needlessParens are around a variable that a method is called on.
	needlessParens = regexp.MustCompile(`(^|[^\w)\]])\((` + markedVar.String() + `)\)\.`)
	madeUpType     = regexp.MustCompile(`whetStandIn\d+|` + harness.FullWriterName)
)

func marked(name string) string { return harness.VarMark + name + harness.VarMark }

// statements spells the calls up to the difference, and the claim about them.
func (d *difference) statements() (lines []string, c claim) {
	c = d.claim()
	steps := slices.DeleteFunc(slices.Clone(d.before.Lines), func(l harness.Line) bool { return l.Step > d.step && d.name != crash })
	all := c.expr
	for _, l := range steps {
		all += l.Call + l.Twin + strings.Join(l.Then, "")
	}
	for _, l := range steps {
		for _, v := range l.Values {
			all += v.Value
		}
	}
	for i, l := range steps {
		last := i == len(steps)-1
		for _, v := range l.Values {
			if strings.Count(all, v.Expr) == 1 && !strings.Contains(v.Value, "\n") && !strings.Contains(l.Call, "("+v.Expr+").") {
				l.Call = strings.Replace(l.Call, v.Expr, v.Value, 1)
			} else {
				lines = append(lines, v.Expr+" := "+v.Value)
			}
		}
		results := slices.Clone(l.Results)
		for k, name := range results {
			if !strings.Contains(all, name) {
				results[k] = "_"
			}
		}
		switch {
		case l.Twin != "":
			lines = append(lines, "done := make(chan bool)", "go func() {\ndefer close(done)\ndefer func() { _ = recover() }()\n"+discard(l, l.Twin)+"\n}()",
				"defer func() { _, _ = recover(), <-done }()", discard(l, l.Call))
		case last && d.name == harness.Ending:
			lines = append(lines, marked(harness.PanicVar)+" := func() (p interface{}) {\ndefer func() { p = recover() }()\n"+discard(l, l.Call)+"\nreturn nil\n}()")
		case l.Panicked:
			lines = append(lines, "func() {\ndefer func() { _ = recover() }()\n"+discard(l, l.Call)+"\n}()")
		case slices.ContainsFunc(results, func(name string) bool { return name != "_" }):
			lines = append(lines, strings.Join(results, ", ")+" := "+l.Call)
		default:
			lines = append(lines, discard(l, l.Call))
		}
		if !last || d.name == harness.Later {
			lines = append(lines, l.Then...)
		} else {
			for _, name := range markedVar.FindAllString(strings.Join(l.Then, ""), -1) {
				lines = append(lines, "_ = "+name)
			}
		}
	}
	return d.rename(lines, c)
}

func discard(l harness.Line, call string) string {
	if len(l.Results) == 0 {
		return call
	}
	return strings.Repeat("_, ", len(l.Results)-1) + "_ = " + call
}

// rename gives the variables short names that the package does not use.
func (d *difference) rename(lines []string, c claim) ([]string, claim) {
	names, count := map[string]string{}, map[string]int{}
	name := func(mark string) string {
		id := strings.Trim(mark, harness.VarMark)
		if id == harness.PanicVar || id == harness.OutputVar || id == harness.CallsVar {
			return id
		}
		stem := "in"
		if strings.Contains(id, "r") {
			stem = "out"
		}
		for names[id] == "" || d.pkg.Types.Scope().Lookup(names[id]) != nil {
			count[stem]++
			names[id] = stem + strconv.Itoa(count[stem])
		}
		return names[id]
	}
	spell := func(code string) string {
		return markedVar.ReplaceAllStringFunc(needlessParens.ReplaceAllString(code, "$1$2."), name)
	}
	for i := range lines {
		lines[i] = spell(lines[i])
	}
	c.expr = spell(c.expr)
	return lines, c
}

var scaffolding = strings.NewReplacer(
	"panicked := func() (p interface{}) {\ndefer func() { p = recover() }()\n", "", "\nreturn nil\n}()", "", "func() {\ndefer func() { _ = recover() }()\n", "",
	"\n}()", "", "_, _ = ", "", "_ = append", "append", "_ = ", "", "\n", " ")

// input is the calls on one line.
func (d *difference) input() string {
	lines, _ := d.statements()
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return strings.Contains(line, "done") && d.name == dataRace || strings.HasPrefix(line, "_ = ") && !strings.Contains(line, "(")
	})
	for i, line := range lines {
		if name, value, _ := strings.Cut(line, " := "); strings.HasPrefix(name, "in") && strings.Contains(value, "\n") {
			lines[i] = name + " := <a stand-in>"
		}
	}
	return redact.Text(scaffolding.Replace(markedPath.ReplaceAllString(strings.Join(lines, "; "), "")))
}

// what says how the versions part.
func (d *difference) what() string {
	_, c := d.statements()
	switch {
	case d.name == crash:
		return "the old code ends, and the new code hangs or crashes the process"
	case d.name == dataRace:
		return "the last call races when two goroutines make it, which it did not before"
	case d.name == harness.Locks:
		return "a lock that the old code released is still held"
	case d.name == harness.Ending:
		return redact.Text(fmt.Sprintf("the old code %s, and the new code %s", d.ending(d.before), d.ending(d.after)))
	case c.expr == "":
		return "the " + d.name + " differ"
	}
	was, is := aroundDifference(c.was, cmp.Or(c.is, "something else"))
	text := fmt.Sprintf("%s was %s, and is now %s", markedPath.ReplaceAllString(c.expr, ""), was, is)
	if d.fitful {
		text += ", though not every time"
	}
	return redact.Text(text)
}

func (d *difference) ending(t *harness.Trace) string {
	if facts := aspectsOf(t)[d.spot].Facts; len(facts) > 1 {
		return "panics with " + shorten(facts[1].Value, 140)
	}
	return "returns"
}

func (d *difference) summary() string { return "on " + shorten(d.input(), 300) + ": " + d.what() }

// capture keeps what the code prints, even through a copy of os.Stdout that it took as it started.
var capture = "file, err := @os@os.Create(@path/filepath@filepath.Join(t.TempDir(), \"printed\"))\nif err != nil {\nt.Fatal(err)\n}\n" +
	"stdout, stderr := *os.Stdout, *os.Stderr\n*os.Stdout, *os.Stderr = *file, *file\nprinted := func() string {\n*os.Stdout, *os.Stderr = stdout, stderr\n" +
	"text, _ := os.ReadFile(file.Name())\nreturn @regexp@regexp.MustCompile(`" + harness.LogTime.String() + "`).ReplaceAllString(string(text), \"\")\n}"

// test writes a file with one test, which passes on the old code and fails on the new.
func (d *difference) test(name string) string {
	lines, c := d.statements()
	if c.expr != "" {
		got := strings.ReplaceAll(shorten(markedPath.ReplaceAllString(c.expr, ""), 60), "%", "%%")
		lines = append(lines, fmt.Sprintf("if got := %s; got != %s {\nt.Fatalf(%q, got)\n}", c.expr, c.was, got+" is now %#v"))
	}
	body := strings.Join(lines, "\n")
	if strings.Contains(body, harness.CallsVar+" += ") {
		body = harness.CallsVar + " := \"\"\n_ = " + harness.CallsVar + "\n" + body
	}
	switch {
	case d.name == harness.Output:
		body = strings.ReplaceAll(capture, "@", harness.PathMark) + "\n" + body
	case d.name == crash:
		body = "defer " + harness.PathMark + "time" + harness.PathMark + "time.AfterFunc(2*time.Second, func() { panic(\"it does not end\") }).Stop()\n" + body
	case d.fitful:
		body = "// It does not show every time.\nfor i := 0; i < 200; i++ {\n" + body + "\n}"
	case d.name == dataRace:
		body = "// Run this with -race.\n" + body
	}
	code := fmt.Sprintf("func %s(t *testing.T) {\n%s\n}\n", name, body)
	declared := map[string]bool{}
	for _, made := range madeUpType.FindAllString(code, -1) {
		if !declared[made] {
			declared[made] = true
			code += "\n" + cmp.Or(d.forTest(d.standIns[made]), harness.FullWriterSource)
		}
	}
	// Two such tests may be pasted into one package.
	code = madeUpType.ReplaceAllStringFunc(code, func(made string) string {
		return strings.ToLower(made[4:5]) + made[5:] + "For" + strings.TrimSuffix(strings.TrimPrefix(name, "Test"), testSuffix)
	})
	imports := map[string]bool{`"testing"`: true}
	for _, m := range markedPath.FindAllStringSubmatch(code, -1) {
		imports[strconv.Quote(m[1])] = true
	}
	code = fmt.Sprintf("package %s\n\nimport (\n%s\n)\n\n%s", d.pkg.Name, strings.Join(slices.Sorted(maps.Keys(imports)), "\n"), markedPath.ReplaceAllString(code, ""))
	if formatted, err := format.Source([]byte(code)); err == nil {
		code = string(formatted)
	}
	return redact.Text(code)
}
