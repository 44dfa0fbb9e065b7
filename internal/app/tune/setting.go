package tune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// candidate is one change. It is open while it has no outcome.
type candidate struct {
	result.Trial
	// group names the candidates of which only one can be chosen. They come mildest first.
	group string

	env       []string
	collector *collector
	profile   string // its file
	release   gotool.Release
	upgrade   string // module@version
	caveat    string

	score  float64              // new time over old, when screened
	bytes  map[*subject]float64 // the same for what is allocated
	checks []result.Check
	// cutShort is set if the budget or an interrupt ended it.
	cutShort bool
}

func (t *Tuner) add(kind, name string) *candidate {
	c := &candidate{Trial: result.Trial{Kind: kind, Setting: name}, group: kind, bytes: map[*subject]float64{}}
	t.candidates = append(t.candidates, c)
	return c
}

func (c *candidate) end(outcome result.Outcome, format string, args ...any) {
	c.Outcome, c.Reason = outcome, fmt.Sprintf(format, args...)
}

func (c *candidate) open() bool { return c.Outcome == "" }

// setting is some changes together. Nil is the build and the environment as they stand.
type setting []*candidate

func (s setting) with(c *candidate) setting { return append(slices.Clone(s), c) }

func (s setting) String() string {
	var names []string
	for _, c := range s {
		names = append(names, c.Setting)
	}
	return strings.Join(names, " + ")
}

// of returns the setting's change of one kind, or an empty one.
func (s setting) of(kind string) *candidate {
	if i := slices.IndexFunc(s, func(c *candidate) bool { return c.Kind == kind }); i >= 0 {
		return s[i]
	}
	return &candidate{}
}

func (s setting) env() []string { return slices.Concat(s.of(GC).env, s.of(Procs).env) }

func (s setting) upgrades() (queries []string) {
	for _, c := range s {
		if c.Kind == Deps {
			queries = append(queries, c.upgrade)
		}
	}
	return queries
}

// build is a go command and a go.mod other than the user's.
type build struct {
	suite        *workload.Suite
	requirements *gotool.Requirements // nil if nothing is upgraded
}

func (t *Tuner) buildOf(ctx context.Context, s setting) (b *build, err error) {
	release, upgrades := s.of(Go).release, s.upgrades()
	if release.Path == "" && upgrades == nil {
		return &build{suite: t.Suite}, nil
	}
	key := fmt.Sprint(release.Path, upgrades)
	b = t.builds[key]
	if b != nil {
		return b, nil
	}
	suite, usual := *t.Suite, t.Suite.Tool
	b = &build{suite: &suite}
	flags := usual.Flags()
	if upgrades != nil {
		if b.requirements, err = usual.Upgrade(ctx, upgrades); err != nil {
			return nil, err
		}
		flags = append(flags, "-modfile="+b.requirements.Mod)
	}
	if release.Path != "" {
		suite.Tool, err = gotool.OpenRelease(ctx, release.Path, usual.Dir, flags)
	} else {
		suite.Tool, err = gotool.Open(ctx, usual.Dir, flags)
	}
	if err != nil {
		return nil, unusable(ctx, err)
	}
	suite.Tool.IsolateLike(usual)
	if suite.Graph, err = suite.Tool.Graph(ctx, t.Run.Packages); err != nil {
		suite.Tool.Close()
		return nil, unusable(ctx, err)
	}
	t.builds[key] = b
	return b, nil
}

// side builds a setting's binaries, and returns how to run them.
func (t *Tuner) side(ctx context.Context, s setting) (side experiment.Side, err error) {
	b, err := t.buildOf(ctx, s)
	if err != nil {
		return side, err
	}
	suite := *b.suite
	side = experiment.Side{Suite: &suite, Env: s.env()}
	if profile := s.of(PGO).profile; profile != "" {
		side.Variant.Flags = []string{"-pgo=" + profile}
	}
	for _, w := range t.subjects {
		if _, err := suite.Build(ctx, w.Workload, side.Variant); err != nil {
			return side, err
		}
	}
	return side, nil
}
