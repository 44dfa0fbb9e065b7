package proof

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/proof/harness"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	// Most differences show early, so the first scripts are tried before the rest are composed.
	firstScripts, mostScripts = 250, 2000
	composeTime               = 3 * time.Second
	// A map of two keys is walked in its rarer order one time in eight, so the old code is
	// called steady only after many runs.
	steadyRuns = 80
)

// match is the comparison of the two versions on the scripts of one cast.
type match struct {
	*cast
	tool     *gotool.Tool
	binaries [2]string
	dir      string
	session  harness.Session

	scripts    []harness.Script
	agreed     [][]int // the statements that each agreeing script reached
	difference *difference
	noisy      int
	notes      []string
	doubts     []string // the notes that leave the behaviour unknown
	// starved is set once the new code has run out of the memory that whet gives it.
	starved bool
	// What the old code's results were seen to have.
	slices, spare bool
}

// traces holds one process's traces. Those after a crash are missing.
type traces []*harness.Trace

func (all traces) at(i int) *harness.Trace {
	if i < len(all) {
		return all[i]
	}
	return nil
}

// run starts one side in a child process, in an empty folder.
func (m *match) run(ctx context.Context, side int, session harness.Session, input []byte) (got traces, res proc.Result, err error) {
	dir, err := os.MkdirTemp(m.dir, "")
	if err != nil {
		return nil, res, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	session.In, session.Out = filepath.Join(m.dir, "in"), filepath.Join(m.dir, "out")
	_ = os.Remove(session.Out) // so that a child that cannot start leaves no traces
	encoded, err := json.Marshal(session)
	if err == nil {
		err = os.WriteFile(session.In, input, 0o600)
	}
	if err == nil {
		res, err = proc.Run(ctx, proc.Cmd{
			Path: m.binaries[side], Args: []string{"-test.run=^" + driverTest + "$"}, Dir: dir, Timeout: 30 * composeTime, MaxMemory: memoryFor(session.Together),
			Env: append(m.tool.Environ(dir), harness.EnvJob+"="+string(encoded), raceOptions),
		})
	}
	if err == nil {
		err = fault.DiskFull(res.Output)
	}
	if err != nil {
		return nil, res, err
	}
	m.starved = m.starved || (side == newSide && ranOutOfMemory(res))
	data, _ := os.ReadFile(session.Out)
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		trace := new(harness.Trace)
		if decoder.Decode(trace) != nil {
			return got, res, nil
		}
		got = append(got, trace)
	}
}

func encode(scripts []harness.Script) []byte {
	var input bytes.Buffer
	for _, script := range scripts {
		_ = json.NewEncoder(&input).Encode(script) // plain data, into memory
	}
	return input.Bytes()
}

func (m *match) play(ctx context.Context, side int, session harness.Session, scripts ...harness.Script) (traces, error) {
	got, _, err := m.run(ctx, side, session, encode(scripts))
	return got, err
}

// compose adds the scripts, of those numbered in a range, on which the old code ends quickly.
func (m *match) compose(ctx context.Context, from, to int, seeds []byte, hints []*harness.Node) error {
	const mostBarren, mostCrashes = 8, 3
	session := m.session
	session.Compose, session.From, session.To, session.Limit, session.Hints = true, from, to, scoutLimit, hints
	barren, crashes := 0, 0
	for start := time.Now(); session.From < to && time.Since(start) < composeTime && barren < mostBarren; {
		session.Budget = composeTime - time.Since(start)
		got, _, err := m.run(ctx, oldSide, session, seeds)
		if err != nil {
			return err
		}
		if barren++; len(got) > 0 {
			barren = 0
		}
		for _, trace := range got {
			if session.Tame = trace.Tame; !trace.TooLong && trace.Calls > 0 {
				m.scripts = append(m.scripts, trace.Script)
				m.slices, m.spare = m.slices || trace.Slices, m.spare || trace.Spare
			}
		}
		// The script after the last trace crashed the process, if anything did.
		crashes++
		session.From, session.Tame = session.From+len(got)+1, session.Tame || crashes >= mostCrashes
	}
	m.session.Tame = session.Tame
	return nil
}

// contest composes scripts and plays them on both sides.
func (m *match) contest(ctx context.Context, seeds [][][]*harness.Node, hints []*harness.Node) error {
	recorded, err := json.Marshal(seeds)
	if err != nil {
		return err
	}
	spans := [][2]int{{0, firstScripts}, {firstScripts, mostScripts}}
	if len(hints) > 0 { // a difference is known to lie beneath, so it is worth a longer search
		spans = append(spans, [2]int{mostScripts, 4 * mostScripts})
	}
	for _, span := range spans {
		if err := m.compose(ctx, span[0], span[1], recorded, hints); err != nil {
			return err
		}
		m.session.Exact = m.slices && !m.spare && m.clips()
		err := m.compare(ctx, true)
		if m.starved && m.difference != nil && m.difference.name == crash {
			m.difference = nil
			m.doubt(true, starvedText)
			return err
		}
		if err != nil || m.difference != nil {
			return err
		}
	}
	return nil
}

// compare plays all scripts. The old code runs again only if something differs, to see what of that is noise.
func (m *match) compare(ctx context.Context, first bool) error {
	const oldRuns = 4
	before, err := m.play(ctx, oldSide, m.session, m.scripts...)
	if err != nil {
		return err
	}
	after, err := m.play(ctx, newSide, m.session, m.scripts...)
	if err != nil {
		return err
	}
	olds := []traces{before}
	suspects := m.tally(olds, after)
	for len(suspects) > 0 && len(olds) < oldRuns && (len(olds) == 1 || m.noisy > 0) {
		session := m.session
		session.Detached = len(olds) == 1
		again, err := m.play(ctx, oldSide, session, m.scripts...)
		if err != nil {
			return err
		}
		if session.Detached && first && m.stopMeddling(before, again) {
			return m.compare(ctx, false)
		}
		olds = append(olds, again)
		suspects = m.tally(olds, after)
	}
	return m.settle(ctx, suspects)
}

// stopMeddling takes out of the scripts what callers do to values that the old code, too, goes on
// using. Nothing was promised about those. It reports whether there were any.
func (m *match) stopMeddling(before, detached traces) (found bool) {
	for i, script := range m.scripts {
		if detached.at(i) == nil || before.at(i) == nil || sameTrace(before[i], detached[i]) {
			continue
		}
		for k := range script {
			found, script[k].Then = found || script[k].Then != "", ""
		}
	}
	return found
}

func sameTrace(a, b *harness.Trace) bool {
	return slices.EqualFunc(a.Aspects, b.Aspects, func(a, b harness.Aspect) bool { return a.Step == b.Step && a.Name == b.Name && a.Sum == b.Sum })
}

// tally counts the scripts that agree, and returns those that do not.
func (m *match) tally(olds []traces, after traces) (suspects []int) {
	m.agreed, m.noisy = nil, 0
	for i := range m.scripts {
		var before []*harness.Trace
		for _, run := range olds {
			before = append(before, run.at(i))
		}
		v := contrastTraces(before, after.at(i))
		if v.noisy {
			m.noisy++
		}
		if v.name != "" {
			if suspects = append(suspects, i); v.name == crash {
				break
			}
		} else if v.compared {
			m.agreed = append(m.agreed, slices.Concat(after[i].Reached, before[0].Reached))
			m.doubt(v.asksOtherwise, "the new code does not ask its callbacks the same questions, which matters if they have effects")
			m.note(after[i].Spare && m.slices && !m.spare, "a result now has spare capacity, so two appends to it would share memory")
			for _, what := range after[i].Blind {
				// Scripts with smaller values show the same code's work.
				m.note(true, what+" was not compared")
				m.doubt(what != harness.LongValue, what+" was not compared")
			}
		}
	}
	return suspects
}

func (m *match) note(applies bool, text string) {
	if applies && !slices.Contains(m.notes, text) {
		m.notes = append(m.notes, text)
	}
}

func (m *match) doubt(applies bool, text string) {
	m.note(applies, text)
	if applies && !slices.Contains(m.doubts, text) {
		m.doubts = append(m.doubts, text)
	}
}

// settle looks for a suspect that holds in fresh processes: alone, or else after the scripts before it.
func (m *match) settle(ctx context.Context, suspects []int) (err error) {
	const mostAlone = 12
	var candidates []harness.Script
	for _, i := range suspects {
		candidates = append(candidates, m.scripts[i])
	}
	slices.SortStableFunc(candidates, func(a, b harness.Script) int { return cmp.Compare(size(a), size(b)) })
	candidates = candidates[:min(len(candidates), mostAlone)]
	if len(suspects) > 0 && len(m.variables()) > 0 {
		for _, before := range []int{8, 100, mostScripts} {
			candidates = append(candidates, slices.Concat(m.scripts[max(0, suspects[0]-before):suspects[0]+1]...))
			// A long history is sure to hold some of the noise.
			if before >= suspects[0] || m.noisy > 0 {
				break
			}
		}
	}
	for _, script := range candidates {
		if m.difference, err = m.pinDown(ctx, script); m.difference != nil || err != nil {
			return err
		}
	}
	m.doubt(len(suspects) > 0 && m.noisy == 0, "old and new differed on an input, but not when it was tried again")
	m.noisy += len(suspects)
	return nil
}
