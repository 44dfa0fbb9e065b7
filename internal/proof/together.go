package proof

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/harness"
)

const (
	raceExit    = 66
	raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0 exitcode=66"
)

// memoryFor is a child's bound. The race detector maps far more than it uses, so it has only the harness's own.
func memoryFor(race bool) uint64 {
	if race {
		return 0
	}
	return childMemory
}

// together makes calls from two goroutines under the race detector. It returns one that races
// in the new code, provided that none does in the old.
func (m *match) together(ctx context.Context, binaries [2]string) (d *difference, err error) {
	racing := *m
	const most, tries = 150, 5
	racing.binaries, racing.session.Together, racing.session.Explain = binaries, true, true
	var scripts []harness.Script
	for _, script := range m.scripts[:min(most, len(m.scripts))] {
		for i, step := range slices.Backward(script) {
			if step.Op == 0 {
				scripts = append(scripts, script[:i+1])
				break
			}
		}
	}
	races := func(side int, scripts ...harness.Script) (traces, bool) {
		if err != nil {
			return nil, false
		}
		got, res, failed := racing.run(ctx, side, racing.session, encode(scripts))
		err = failed
		return got, res.Exit == raceExit && strings.Contains(res.Output, "DATA RACE")
	}
	if got, raced := races(oldSide, scripts...); raced || len(got) == 0 {
		m.note(!raced, "calls from two goroutines could not be tried")
		return nil, err
	}
	got, raced := races(newSide, scripts...)
	if !raced || len(got) == len(scripts) {
		return nil, err
	}
	racesAlone := func(script harness.Script) bool {
		for range tries {
			if _, raced := races(newSide, script); raced {
				return true
			}
		}
		return false
	}
	script := scripts[len(got)]
	if !racesAlone(script) {
		return nil, err
	}
	last := script[len(script)-1].ID
	script = shrink(script, func(s harness.Script) bool {
		_, raced := races(newSide, s)
		return raced && s[len(s)-1].ID == last
	})
	before, raced := races(oldSide, script)
	if raced || before.at(0) == nil {
		return nil, err
	}
	return &difference{match: m, script: script, spot: spot{len(script) - 1, dataRace}, before: before[0]}, err
}

// calledTogether reports whether there is a sign that goroutines share the function: a lock in
// what it used, or for one that is not a method, goroutines anywhere in its module.
func (c *cast) calledTogether() bool {
	if recv := objectOf(c.roles[0].funcs[oldSide]).Signature().Recv(); recv != nil {
		return holdsLock(recv.Type())
	}
	old := c.programs[oldSide]
	for _, p := range old.Graph.Packages {
		if p.Module == nil || (!p.Module.Main && p.Module.Path != c.pkg.Module.Path) {
			continue
		}
		if slices.ContainsFunc(p.Imports, func(path string) bool { return path == "sync" || path == "sync/atomic" || path == "net/http" }) {
			return true
		}
		for _, path := range p.Files(p.GoFiles) {
			if content, _ := old.Files.Read(path); concurrency.Match(content) {
				return true
			}
		}
	}
	return false
}

var concurrency = regexp.MustCompile(`(?m)^\s*go [\w(]|\.RunParallel\(|concurrent|goroutine`)
