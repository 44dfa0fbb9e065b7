package calls

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// difference is a script, or a real call, on which the two versions part.
type difference struct {
	*host
	spot
	script wire.Script // it has no steps for a real call
	test   string      // that makes the real call
	traces traces      // with their facts
	op     int         // of the call that shows it

	blamed *target // nil if no changed function ran
	fitful bool    // the new code does not show it every time
	counts bool
	// said, if set, says how the versions part, in place of the facts.
	said string
}

// report notes a difference that counts, and returns the function that is blamed for it, or nil.
func (c *comparison) report(d *difference, reached []int) *target {
	if d.blamed = c.blame(reached, d.op); d.blamed == nil {
		d.blamed = c.ownTarget(d.op)
	}
	if d.blamed != nil && d.blamed.difference != nil {
		return d.blamed
	}
	c.Progress.Step("%s: found a difference in a call of %s", c.Label, c.opName(d.op))
	if c.differences = append(c.differences, d); d.blamed != nil {
		d.blamed.difference = d
	}
	return d.blamed
}

func (c *comparison) opName(op int) string {
	if op < 0 {
		return "a function that was returned"
	}
	return c.plan.Ops[op].Name
}

// homeOf is the package in which a script's test can stand: that of a private function if it calls
// one, and else the one that imports the others.
func (c *comparison) homeOf(script wire.Script) (home string) {
	graph := c.Change.Programs[change.Old].Graph
	for _, step := range script.Steps {
		if step.Op < 0 {
			continue
		}
		if path := c.plan.Ops[step.Op].Package; home == "" || path != home && graph.Imports([]string{path}, home) {
			home = path
		}
	}
	return home
}

// claim is an expression, with its value in each version. The new one may be unknown.
type claim struct{ expr, was, is string }

// isGo is false for a fact that no test can state, which is put in words.
func (c claim) isGo() bool { return !strings.HasPrefix(c.expr, "<") }

// claim finds the first fact that holds for the old code and not for the new.
func (d *difference) claim() claim {
	if d.name == crash || d.said != "" {
		return claim{}
	}
	before, after := aspectsOf(d.traces[change.Old].Aspects)[d.spot].Facts, aspectsOf(d.traces[change.New].Aspects)[d.spot].Facts
	valuesOf := func(facts []wire.Fact) map[string]string {
		values := map[string]string{}
		for _, f := range slices.Backward(facts) {
			values[f.Expr] = f.Value
		}
		return values
	}
	was, is := valuesOf(before), valuesOf(after)
	opposite := map[string]string{"true": "false", "false": "true"}
	for i, f := range before {
		if f.Expr == "" || i < len(after) && after[i] == f {
			continue
		}
		// A patch may rename or drop a lock.
		if is[f.Expr] != f.Value && (is[f.Expr] != "" || d.name != wire.Locks) {
			return claim{f.Expr, f.Value, cmp.Or(is[f.Expr], opposite[f.Value])}
		}
	}
	for _, f := range after {
		switch {
		case was[f.Expr] != "" || f.Expr == "":
		case strings.HasPrefix(f.Expr, "<") && (opposite[f.Value] == "" || d.name == wire.Leaks):
			return claim{f.Expr, cmp.Or(opposite[f.Value], "nothing"), f.Value}
		case !strings.HasPrefix(f.Expr, "<") && opposite[f.Value] != "" && (d.name != wire.Locks || f.Value == "false"):
			return claim{f.Expr, opposite[f.Value], f.Value}
		}
	}
	return claim{}
}

var (
	markedVar  = regexp.MustCompile(wire.VarMark + `[^` + wire.VarMark + `]*` + wire.VarMark)
	markedPath = regexp.MustCompile(wire.PathMark + `([^` + wire.PathMark + `]*)` + wire.PathMark)
	// needlessParens are around a variable that a method is called on.
	needlessParens = regexp.MustCompile(`(^|[^\w)\]}])\((` + markedVar.String() + `)\)\.`)
	isResult       = regexp.MustCompile(`r\d+$`)
)

func marked(name string) string { return wire.VarMark + name + wire.VarMark }

// statement is one statement of a test, and a short form of it for a reader.
type statement struct{ source, brief string }

// statements spells the calls up to the difference, and the claim about them.
func (d *difference) statements() (list []statement, c claim) {
	c = d.claim()
	lines := slices.DeleteFunc(slices.Clone(d.traces[change.Old].Lines), func(l wire.Line) bool { return l.Step > d.step && d.name != crash })
	// All the source tells which variables are used.
	all := c.expr
	for _, l := range lines {
		all += l.Call + strings.Join(l.Then, "")
		for _, v := range l.Values {
			all += v.Value
		}
	}
	add := func(sources ...string) {
		for _, source := range sources {
			list = append(list, statement{source, strings.TrimPrefix(source, "_ = ")})
		}
	}
	for i, l := range lines {
		isLast := i == len(lines)-1
		add(l.Before...)
		for _, v := range l.Values {
			isLong := strings.Contains(v.Value, "\n")
			switch {
			case isLong:
				list = append(list, statement{v.Expr + " := " + v.Value, v.Expr + " := <a stand-in>"})
			case strings.Count(all, v.Expr) == 1 && !strings.Contains(l.Call, "("+v.Expr+")."):
				l.Call = strings.Replace(l.Call, v.Expr, v.Value, 1)
			default:
				add(v.Expr + " := " + v.Value)
			}
		}
		list = append(list, callStatement(l, all, isLast && d.name == wire.Ending))
		if !isLast || d.name == wire.Later {
			add(l.Then...)
			continue
		}
		for _, name := range markedVar.FindAllString(strings.Join(l.Then, ""), -1) {
			list = append(list, statement{source: "_ = " + name})
		}
	}
	return d.rename(list, c)
}

// callStatement makes a call, and keeps those of its results that the source uses, or else its panic.
func callStatement(l wire.Line, used string, keepsPanic bool) statement {
	results := slices.Clone(l.Results)
	for i, name := range results {
		if !strings.Contains(used, name) {
			results[i] = "_"
		}
	}
	discarded := l.Call
	if len(results) > 0 {
		discarded = strings.Repeat("_, ", len(results)-1) + "_ = " + l.Call
	}
	switch {
	case keepsPanic:
		return statement{marked(wire.PanicVar) + " := func() (p interface{}) {\ndefer func() { p = recover() }()\n" + discarded + "\nreturn nil\n}()", l.Call}
	case l.Panicked:
		return statement{"func() {\ndefer func() { _ = recover() }()\n" + discarded + "\n}()", l.Call}
	case slices.ContainsFunc(results, func(name string) bool { return name != "_" }):
		source := strings.Join(results, ", ") + " := " + l.Call
		return statement{source, source}
	}
	return statement{discarded, l.Call}
}

// rename gives the variables short names that the package does not use.
func (d *difference) rename(list []statement, c claim) ([]statement, claim) {
	home := d.homeOf(d.script)
	names, count := map[string]string{}, map[string]int{}
	name := func(mark string) string {
		id := strings.Trim(mark, wire.VarMark)
		if id == wire.PanicVar || id == wire.OutputVar || id == wire.CallsVar {
			return id
		}
		stem := "in"
		if isResult.MatchString(id) {
			stem = "out"
		}
		for names[id] == "" || d.Change.Decls[change.Old][home+"."+names[id]] != nil {
			count[stem]++
			names[id] = stem + strconv.Itoa(count[stem])
		}
		return names[id]
	}
	spell := func(code string) string {
		return markedVar.ReplaceAllStringFunc(needlessParens.ReplaceAllString(code, "$1$2."), name)
	}
	for i, s := range list {
		list[i] = statement{spell(s.source), spell(s.brief)}
	}
	c.expr = spell(c.expr)
	return list, c
}

// input is the calls on one line.
func (d *difference) input() string {
	if len(d.script.Steps) == 0 {
		return "the call of " + d.opName(d.op) + " in " + cmp.Or(d.test, "the packages' initializers")
	}
	list, _ := d.statements()
	var briefs []string
	for _, s := range list {
		if s.brief != "" {
			briefs = append(briefs, s.brief)
		}
	}
	text := markedPath.ReplaceAllString(strings.Join(briefs, "; "), "")
	if d.script.Fail != "" {
		text += ", if this fails: " + d.script.Fail
	}
	return redact.Text(strings.ReplaceAll(text, "\n", " "))
}

// from says where the real values of its script come from.
func (d *difference) from() string {
	var origins []string
	d.script.Walk(func(n *wire.Node) {
		if test, op, ok := wire.OriginOf(n.Real); ok {
			origin := fmt.Sprintf("%s gives to %s", cmp.Or(test, "the program"), d.opName(op))
			if !slices.Contains(origins, origin) {
				origins = append(origins, origin)
			}
		}
	})
	if len(origins) == 0 {
		return ""
	}
	return redact.Text("the real values are those that " + unit.List(origins))
}

// what says how the versions part.
func (d *difference) what() string {
	_, c := d.statements()
	switch {
	case d.said != "":
		return d.said
	case d.name == crash:
		return "the old code ends, and the new code hangs or crashes the process"
	case d.name == wire.Locks:
		return "a lock that the old code released is still held"
	case d.name == wire.Ending && len(d.script.Steps) > 0:
		return redact.Text(fmt.Sprintf("the old code %s, and the new code %s", d.ending(change.Old), d.ending(change.New)))
	case c.expr == "":
		return "the " + d.name + " differ"
	}
	missing := "something else"
	if !c.isGo() {
		c.expr, missing = strings.Replace(c.expr[1:], ">", "", 1), "nothing"
	}
	was, is := unit.AroundDifference(c.was, cmp.Or(c.is, missing))
	text := fmt.Sprintf("%s was %s, and is now %s", markedPath.ReplaceAllString(c.expr, ""), was, is)
	if d.fitful {
		text += ", though not every time"
	}
	return redact.Text(text)
}

func (d *difference) ending(side int) string {
	facts := aspectsOf(d.traces[side].Aspects)[d.spot].Facts
	switch {
	case len(facts) < 2:
		return "returns"
	case strings.HasPrefix(facts[1].Value, "os.Exit("):
		return "calls " + facts[1].Value
	}
	return "panics with " + unit.Shorten(facts[1].Value, 140)
}

func (d *difference) summary() string { return "on " + unit.Shorten(d.input(), 300) + ": " + d.what() }
