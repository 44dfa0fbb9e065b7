package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/harness"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// mostCallers bounds the unchanged functions through which a patch can be compared.
const mostCallers = 60

// throughCallers compares each changed function: directly where it can, and else through the nearest callers.
func (t *trial) throughCallers(ctx context.Context) (err error) {
	p := t.patch
	if len(t.funcs) == 0 {
		return nil
	}
	t.castAll()
	p.probed = t.instrument()
	if p.seeds, err = t.reach(ctx, p.probed); err != nil {
		return err
	}
	// Lines that nothing runs leave a doubt about a patch, and are no fault of it.
	for _, checks := range append([][]result.Check{t.report.Checks}, checksOf(t.report.Funcs)...) {
		for i, c := range checks {
			if c.Name == result.CheckReach && c.Status == result.Failed {
				checks[i].Status = result.Skipped
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.byKey)) {
		s := &survey{trial: t, f: p.byKey[key], key: key, seen: map[string]bool{}, reached: map[int]bool{}}
		if err := s.visit(ctx, key, nil); err != nil {
			return err
		}
		s.f.compared, s.f.whyNot = s.reached, s.indirect
		s.f.Checks = append(s.f.Checks, s.check())
	}
	return t.writeTests(ctx)
}

func checksOf(funcs []*FuncReport) (all [][]result.Check) {
	for _, f := range funcs {
		all = append(all, f.Checks)
	}
	return all
}

// castAll prepares the changed functions and the callers that may be needed, so that each package is built once.
func (t *trial) castAll() {
	p := t.patch
	queue := slices.Sorted(maps.Keys(p.byKey))
	for i := 0; i < len(queue) && i < len(p.byKey)+mostCallers; i++ {
		key := queue[i]
		c := t.castOne(key)
		if p.casts[key] = c; c.err == nil && p.public(key) {
			continue
		}
		for _, caller := range p.callers(key) {
			if !slices.Contains(queue, caller) {
				queue = append(queue, caller)
			}
		}
	}
	known := map[string]bool{}
	for _, s := range p.stages {
		for _, c := range s.casts {
			for _, r := range c.roles {
				if p.byKey[r.key] == nil && p.decls[newSide][r.key] != nil && !known[r.key] {
					known[r.key], p.called = true, append(p.called, &changedFunc{old: r.funcs[oldSide], new: r.funcs[newSide]})
				}
			}
		}
	}
}

func (t *trial) castOne(key string) *cast {
	p := t.patch
	now := p.decls[newSide][key]
	if now.fn == nil {
		return &cast{err: errors.New("it is not a function")}
	}
	pkg := p.load(oldSide, now.obj.Pkg().Path())
	if pkg == nil || p.decls[oldSide][key] == nil {
		return &cast{err: errors.New("it is new")}
	}
	if isInit(key) {
		return &cast{err: errors.New("init cannot be called on its own")}
	}
	i := slices.IndexFunc(p.stages, func(s *stage) bool { return s.pkg == pkg })
	if i < 0 {
		i = len(p.stages)
		p.stages = append(p.stages, &stage{
			driver: &driver{pkg: pkg, imports: map[string]string{}}, delta: p.delta, standIns: map[string]string{}, named: map[string]string{},
			binaries: map[bool][2]string{},
		})
	}
	s := p.stages[i]
	c := s.cast(key)
	if c.err == nil {
		c.number, s.casts = len(s.casts), append(s.casts, c)
	}
	return c
}

// matchOf compares one function, once. It returns nil, and why, if that cannot be done.
func (t *trial) matchOf(ctx context.Context, key string, below *difference) (m *match, why string, err error) {
	p := t.patch
	c := p.casts[key]
	switch {
	case c == nil:
		return nil, "it lies beyond the callers that whet follows", nil
	case c.err != nil:
		return nil, c.err.Error(), nil
	case p.matches[key] != nil && (below == nil || p.matches[key].difference != nil):
		return p.matches[key], "", nil
	}
	t.Progress.Step("%s: old against new %s", t.Label, p.nameOf(key))
	m = &match{cast: c, tool: t.tool, session: harness.Session{Scope: c.number, Limit: callLimit}}
	if m.binaries, err = t.binariesOf(ctx, c.stage, false); err != nil {
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			return nil, "whet could not build a caller for it: " + firstComplaint(broken.Output), nil
		}
		return nil, "", err
	}
	if m.dir, err = t.tool.TempDir("match"); err != nil {
		return nil, "", err
	}
	_, setters := c.globals()
	seeds := make([][][]*harness.Node, len(c.roles)+len(c.dynamic)+len(setters))
	for i, r := range c.roles {
		seeds[i] = p.seeds[slices.IndexFunc(t.watched(), func(f *changedFunc) bool { return f.new == r.funcs[newSide] })]
		seeds[i] = withinSize(seeds[i])
	}
	var hints []*harness.Node
	if below != nil {
		for _, step := range below.script {
			hints = append(hints, step.Args...)
		}
	}
	if err = m.contest(ctx, seeds, hints); err == nil && m.difference == nil && len(m.agreed) > 0 && p.sharesState(c.beneath(newSide, key)) {
		err = t.raceMatch(ctx, m)
	}
	p.matches[key] = m
	return m, "", err
}

// withinSize keeps the recorded calls that a process can read quickly.
func withinSize(calls [][]*harness.Node) (kept [][]*harness.Node) {
	room := 100_000
	for _, args := range calls {
		if n := size(harness.Script{{Args: args}}); n <= room/2 {
			kept, room = append(kept, args), room-n
		}
	}
	return kept
}

func (t *trial) binariesOf(ctx context.Context, s *stage, race bool) (binaries [2]string, err error) {
	if s.binaries[race] == ([2]string{}) {
		if binaries, err = t.build(ctx, s, race); err != nil {
			return binaries, err
		}
		s.binaries[race] = binaries
	}
	return s.binaries[race], nil
}

func (t *trial) raceMatch(ctx context.Context, m *match) error {
	binaries, err := t.binariesOf(ctx, m.stage, true)
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		m.note(true, "calls from two goroutines were not tried: "+firstComplaint(broken.Output))
		return nil
	} else if err != nil {
		return err
	}
	m.difference, err = m.together(ctx, binaries)
	return err
}

func (d *delta) nameOf(key string) string {
	if fn := d.decls[newSide][key].fn; fn != nil {
		return source.DeclName(fn.Decl)
	}
	return d.decls[newSide][key].obj.Name()
}

// survey gathers what the matches of a changed function and its callers say about it.
type survey struct {
	*trial
	f    *changedFunc
	key  string
	seen map[string]bool

	failure, doubt *difference
	agreeing       int
	reached        map[int]bool
	through        []string // the callers that agree
	indirect       string   // why it was not compared itself
	unchecked      []string
	notes          []string
}

// visit compares one function, and goes on to its callers if that does not settle the matter.
// below is a difference in a private function beneath it, which stands unless callers are seen
// not to show it, or were changed to suit it.
func (s *survey) visit(ctx context.Context, key string, below *difference) error {
	if s.seen[key] || s.failure != nil {
		return nil
	}
	s.seen[key] = true
	p := s.patch
	m, why, err := s.matchOf(ctx, key, below)
	if err != nil {
		return err
	}
	callers := p.callers(key)
	switch {
	case m != nil && m.difference != nil && m.difference.name == dataRace && !m.calledTogether():
		s.doubt = cmp.Or(s.doubt, m.difference)
		s.count(key, m)
		return nil
	case m != nil && m.difference != nil && p.public(key):
		s.failure = m.difference
		return nil
	case m != nil && m.difference != nil:
		s.doubt, below = m.difference, m.difference
	case m != nil && s.count(key, m):
		return nil
	default:
		if m != nil {
			why = m.whyNothing()
		}
		if key == s.key {
			s.indirect = why
		}
		if p.edited(key) {
			below = nil
		}
		if len(callers) == 0 || exported(p.decls[newSide][key].obj) {
			if s.failure = below; key != s.key {
				s.unchecked = append(s.unchecked, fmt.Sprintf("its caller %s was not compared: %s", p.nameOf(key), why))
			}
		}
		if m != nil && p.public(key) {
			return nil
		}
	}
	for _, caller := range callers {
		if err := s.visit(ctx, caller, below); err != nil {
			return err
		}
	}
	return nil
}

func (m *match) whyNothing() string {
	switch {
	case m.starved:
		return starvedText
	case len(m.scripts) == 0:
		return "the old code did not finish any generated input, in an empty folder and within the limits"
	case m.noisy > 0:
		return "its results vary from run to run of the old code"
	}
	return "no generated input reached the changed lines"
}

// count adds the scripts of a match that ran the changed lines, and reports whether there were any.
func (s *survey) count(key string, m *match) bool {
	before := s.agreeing
	s.f.doubts = append(s.f.doubts, m.doubts...)
	for _, statements := range m.agreed {
		reaches := false
		for _, statement := range statements {
			if _, own := s.f.lines[statement]; own {
				s.reached[statement], reaches = true, true
			} else if _, removed := s.f.removed[statement]; removed {
				s.reached[statement] = true
			}
		}
		if reaches {
			s.agreeing++
		}
	}
	if s.agreeing == before {
		return false
	}
	if key != s.key {
		s.through = append(s.through, s.patch.nameOf(key))
	}
	if s.notes = append(s.notes, m.notes...); m.noisy > 0 {
		s.notes = append(s.notes, "what varies from run to run of the old code was not compared")
	}
	return true
}

func (s *survey) check() result.Check {
	if s.failure != nil {
		s.patch.report(s.failure, true)
		return check(result.CheckOldNew, result.Failed, "%s", s.failure.summary())
	}
	const mostUnchecked = 3
	caveats := append(slices.Compact(slices.Sorted(slices.Values(s.notes))), s.unchecked[:min(len(s.unchecked), mostUnchecked)]...)
	if s.doubt != nil {
		s.patch.report(s.doubt, false)
		lead := "it differs on its own, which no caller was seen to show: "
		if s.doubt.name == dataRace {
			lead = "nothing here shows that goroutines share it, but "
		}
		caveats = append([]string{lead + s.doubt.summary()}, caveats...)
		s.f.doubts = append(s.f.doubts, caveats[0])
	}
	if s.agreeing == 0 {
		if s.indirect != "" {
			caveats = append([]string{s.indirect}, caveats...)
		}
		return check(result.CheckOldNew, result.Skipped, "%s", strings.Join(caveats, "; "))
	}
	var missed []int
	for statement, line := range s.f.lines {
		if !s.reached[statement] {
			missed = append(missed, line)
		}
	}
	if slices.Sort(missed); len(missed) > 0 {
		caveats = append(caveats, "none reached "+edit.Describe(slices.Compact(missed)))
	}
	agree := agreement(s.agreeing)
	if len(s.through) > 0 {
		agree += ", through " + shorten(strings.Join(s.through, ", "), 100)
	}
	if len(caveats) > 0 {
		return check(result.CheckOldNew, result.Partial, "%s; %s", agree, strings.Join(caveats, "; "))
	}
	return check(result.CheckOldNew, result.Passed, "%s", agree)
}

func (p *patch) report(d *difference, counts bool) {
	if d.counts = d.counts || counts; !slices.Contains(p.found, d) {
		p.found = append(p.found, d)
	}
}
