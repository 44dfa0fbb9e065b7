package proof

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
)

const testSuffix = "KeepsItsBehaviour"

var identifier = regexp.MustCompile(`[\pL\d]+`)

// witness is a difference with its test.
type witness struct {
	*result.Counterexample
	name string
}

// writeTests reports each difference with its test, and runs those to see that they do what they claim.
func (t *trial) writeTests(ctx context.Context) error {
	type batch struct {
		stage *stage
		race  bool
	}
	batches := map[batch][]witness{}
	var all []witness
	for _, d := range t.patch.found {
		function := t.patch.nameOf(d.key)
		w := witness{name: "Test", Counterexample: &result.Counterexample{
			Function: d.pkg.Path() + "." + function, Input: d.input(), What: d.what(), Counts: d.counts, Dir: d.pkg.Dir, Race: d.name == dataRace,
		}}
		if i := slices.IndexFunc(all, func(other witness) bool { return other.Input == w.Input && other.Dir == w.Dir }); i >= 0 {
			all[i].Counts = all[i].Counts || w.Counts
			continue
		}
		for _, word := range identifier.FindAllString(function, -1) {
			runes := []rune(word)
			w.name += strings.ToUpper(string(runes[:1])) + string(runes[1:])
		}
		for slices.ContainsFunc(all, func(other witness) bool { return other.name == w.name+testSuffix }) {
			w.name += "Too"
		}
		w.name += testSuffix
		w.Test = d.test(w.name)
		b := batch{d.stage, w.Race}
		all, batches[b] = append(all, w), append(batches[b], w)
	}
	for b, witnesses := range batches {
		t.Progress.Step("%s: trying the tests that show the differences", t.Label)
		if err := t.tryTests(ctx, b.stage, witnesses); err != nil {
			return err
		}
	}
	for _, w := range all {
		t.report.Differences = append(t.report.Differences, *w.Counterexample)
	}
	return nil
}

// quietMain keeps made-up inputs out of a log file that an initializer has opened.
const quietMain = `package %s

import (
	whetLog "log"
	whetOS "os"
	whetTesting "testing"
)

func TestMain(m *whetTesting.M) {
	whetLog.SetOutput(whetOS.Stderr)
	whetOS.Exit(m.Run())
}
`

// tryTests builds tests together, or in halves if one of them does not compile.
func (t *trial) tryTests(ctx context.Context, s *stage, witnesses []witness) error {
	sources := map[string]string{"whetmain": fmt.Sprintf(quietMain, s.pkg.Name)}
	for _, w := range witnesses {
		sources["whet"+w.name] = w.Test
	}
	var binaries [2]string
	for side, program := range s.programs {
		var err error
		binaries[side], err = t.tool.BuildTest(ctx, s.pkg.Package, gotool.Variant{Files: program.Files.With(s.asOnlyTests(sources)), Race: witnesses[0].Race})
		if _, broken := errors.AsType[*gotool.BuildError](err); !broken && err != nil {
			return err
		} else if half := len(witnesses) / 2; broken && half > 0 {
			return errors.Join(t.tryTests(ctx, s, witnesses[:half]), t.tryTests(ctx, s, witnesses[half:]))
		} else if broken {
			return nil
		}
	}
	for _, w := range witnesses {
		var passes [2]bool
		for side, binary := range binaries {
			dir, err := t.tool.TempDir("call")
			if err != nil {
				return err
			}
			res, err := proc.Run(ctx, proc.Cmd{
				Path: binary, Args: []string{"-test.run=^" + w.name + "$"}, Dir: dir, Env: append(t.tool.Environ(dir), raceOptions),
				Timeout: 10 * callLimit, MaxMemory: memoryFor(w.Race),
			})
			if err != nil {
				return err
			}
			passes[side] = res.OK()
		}
		w.Confirmed = passes[oldSide] && !passes[newSide]
	}
	return nil
}
