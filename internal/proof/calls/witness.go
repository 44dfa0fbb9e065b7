package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/format"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/guard"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file writes a test for each difference, and runs it to see that it does what it claims.

const testSuffix = "KeepsItsBehaviour"

var (
	word       = regexp.MustCompile(`[\pL\d]+`)
	madeUpType = regexp.MustCompile(`whetStandIn\d+|whetFullWriter`)
)

// In the sources below, an import path stands between two @.
const (
	// keepPrinted keeps what the code prints, even through a copy of os.Stdout that it took as it started.
	keepPrinted = `file, err := @os@os.Create(@path/filepath@filepath.Join(t.TempDir(), "printed"))
if err != nil {
t.Fatal(err)
}
stdout, stderr := *os.Stdout, *os.Stderr
*os.Stdout, *os.Stderr = *file, *file
printed := func() string {
*os.Stdout, *os.Stderr = stdout, stderr
text, _ := os.ReadFile(file.Name())
return @regexp@regexp.MustCompile(` + "`" + wire.LogTime + "`" + `).ReplaceAllString(string(text), "")
}
`
	limitTime  = "defer @time@time.AfterFunc(2*time.Second, func() { panic(\"it does not end\") }).Stop()\n"
	fullWriter = `type whetFullWriter struct{}

func (whetFullWriter) Write(p []byte) (int, error) {
if len(p) == 0 {
return 0, nil
}
return 0, @io@io.ErrClosedPipe
}
`
	// guardedMain keeps whet's own run of a test behind the guard.
	guardedMain = `package %s

import (
	whetTesting "testing"
	whetTime "time"

	whetSystem %q
)

func TestMain(m *whetTesting.M) {
	if whetSystem.Engage(%q) != nil {
		whetSystem.Exit(2)
	}
	whetSystem.Exit(m.Run())
}

// Behind the guard, sleeping does not move the clock.
func whetSleep(_ func(whetTime.Duration), d whetTime.Duration) { whetSystem.Advance(d) }
`
)

func withMarks(source string) string { return strings.ReplaceAll(source, "@", wire.PathMark) }

// hasTest is false if no test could show the difference, or if one would touch the user's files,
// network or processes with made-up arguments.
func (d *difference) hasTest() bool {
	if len(d.script.Steps) == 0 || d.said != "" && d.name != dataRace || d.script.Fail != "" {
		return false
	}
	if slices.ContainsFunc(d.traces[:], func(t *wire.Trace) bool { return t != nil && (t.Unspelled || t.Outside) }) {
		return false
	}
	const longestWait = time.Minute
	if slices.ContainsFunc(d.script.Steps, func(step wire.Step) bool { return step.Wait > longestWait }) {
		return false
	}
	c := d.claim()
	return d.name == crash || d.name == dataRace || c.expr != "" && c.isGo()
}

// testSource writes a file with one test, which passes on the old code and fails on the new.
func (d *difference) testSource(pkg *gotool.Package, name string) string {
	list, c := d.statements()
	if d.name == dataRace {
		list = inTwoGoroutines(list)
	}
	body := ""
	for _, s := range list {
		body += s.source + "\n"
	}
	if c.expr != "" {
		got := strings.ReplaceAll(unit.Shorten(markedPath.ReplaceAllString(c.expr, ""), 60), "%", "%%")
		body += fmt.Sprintf("if got := %s; got != %s {\nt.Fatalf(%q, got)\n}\n", c.expr, c.was, got+" is now %#v")
	}
	if strings.Contains(body, wire.CallsVar+" += ") {
		body = wire.CallsVar + " := \"\"\n_ = " + wire.CallsVar + "\n" + body
	}
	switch {
	case d.name == wire.Output:
		body = withMarks(keepPrinted) + body
	case d.name == crash:
		body = withMarks(limitTime) + body
	case d.fitful || d.name == dataRace:
		body = "// It does not show every time.\nfor i := 0; i < 200; i++ {\n" + body + "}\n"
	}
	code := fmt.Sprintf("func %s(t *testing.T) {\n%s}\n", name, body)
	for _, made := range slices.Compact(slices.Sorted(slices.Values(madeUpType.FindAllString(code, -1)))) {
		code += "\n" + cmp.Or(d.plan.StandIns[made], withMarks(fullWriter))
	}
	// Two such tests may be pasted into one package.
	code = madeUpType.ReplaceAllStringFunc(code, func(made string) string {
		return strings.ToLower(made[4:5]) + made[5:] + "For" + strings.TrimSuffix(strings.TrimPrefix(name, "Test"), testSuffix)
	})
	imports := map[string]bool{`"testing"`: true}
	for _, match := range markedPath.FindAllStringSubmatch(code, -1) {
		imports[strconv.Quote(match[1])] = true
	}
	code = fmt.Sprintf("package %s\n\nimport (\n%s\n)\n\n%s", pkg.Name, strings.Join(slices.Sorted(maps.Keys(imports)), "\n"), markedPath.ReplaceAllString(code, ""))
	if formatted, err := format.Source([]byte(code)); err == nil {
		code = string(formatted)
	}
	return redact.Text(code)
}

// witness is a difference as the user gets it.
type witness struct {
	*result.Counterexample
	name string
}

// counterexamples describes the differences. If tried is set, their tests are run on both versions.
func (c *comparison) counterexamples(ctx context.Context, tried bool) (all []result.Counterexample, err error) {
	all = make([]result.Counterexample, len(c.differences))
	byPackage := map[*gotool.Package][]witness{}
	names := map[string]bool{}
	for i, d := range c.differences {
		pkg := cmp.Or(c.Change.Programs[change.Old].Graph.Package(c.homeOf(d.script)), d.pkg)
		path, function := pkg.Path(), c.opName(d.op)
		if d.blamed != nil {
			path, function = d.blamed.Func.Package, d.blamed.Func.Name
		}
		all[i] = result.Counterexample{Function: path + "." + function, Input: d.input(), What: d.what(), From: d.from(), Counts: d.counts, Dir: pkg.Dir}
		if !d.hasTest() {
			continue
		}
		name := "Test"
		for _, part := range word.FindAllString(function, -1) {
			letters := []rune(part)
			name += strings.ToUpper(string(letters[:1])) + string(letters[1:])
		}
		for names[name] {
			name += "Too"
		}
		names[name] = true
		all[i].Test = d.testSource(pkg, name+testSuffix)
		all[i].Race = d.name == dataRace
		byPackage[pkg] = append(byPackage[pkg], witness{&all[i], name + testSuffix})
	}
	for pkg, witnesses := range byPackage {
		if tried && err == nil {
			c.Progress.Step("%s: trying the tests that show the differences", c.Label)
			err = c.tryTests(ctx, pkg, witnesses)
		}
	}
	return all, err
}

// tryTests builds tests together, or in halves if one of them does not compile.
func (c *comparison) tryTests(ctx context.Context, pkg *gotool.Package, witnesses []witness) error {
	private, err := c.tool.TempDir("witness")
	if err != nil {
		return err
	}
	files := c.withoutTests(pkg)
	files[filepath.Join(pkg.Dir, "whetmain_test.go")] = fmt.Appendf(nil, guardedMain, pkg.Name, guard.Prefix+"system", private)
	for _, w := range witnesses {
		files[filepath.Join(pkg.Dir, "whet"+w.name+"_test.go")] = []byte(strings.ReplaceAll(w.Test, "\n\ttime.Sleep(", "\n\twhetSleep(time.Sleep, "))
	}
	race := slices.ContainsFunc(witnesses, func(w witness) bool { return w.Race })
	var binaries [2]string
	var group errgroup.Group
	for side, program := range c.Change.Programs {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			v, err := guard.Variant(ctx, c.tool, gotool.Variant{Files: program.Files.With(files), Race: race}, nil)
			if err == nil {
				binaries[side], err = c.tool.BuildTest(ctx, pkg, v)
			}
			return err
		})
	}
	err = group.Wait()
	if _, broken := errors.AsType[*gotool.BuildError](err); broken {
		if half := len(witnesses) / 2; half > 0 {
			return errors.Join(c.tryTests(ctx, pkg, witnesses[:half]), c.tryTests(ctx, pkg, witnesses[half:]))
		}
		witnesses[0].Test = "" // a test that does not compile is of no use
		return nil
	}
	for _, w := range witnesses {
		var passes [2]bool
		for side := range binaries {
			if err != nil {
				return err
			}
			cmd := c.Suite.Command(pkg, binaries[side], []string{"-test.run=^" + w.name + "$"}, nil)
			cmd.Timeout, cmd.MaxMemory = ampleLimits.Time, memoryFor(race)
			var res proc.Result
			res, err = proc.Run(ctx, cmd)
			passes[side] = res.OK()
		}
		w.Confirmed = passes[change.Old] && !passes[change.New]
	}
	return err
}
