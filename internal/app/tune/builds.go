package tune

import (
	"context"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

const mostReleases = 3

// proposeReleases takes the newest of each Go 1.N that is installed, but no older patch of today's.
func (t *Tuner) proposeReleases(context.Context) error {
	today, _, _ := strings.Cut(t.Suite.Tool.Env.GOVERSION, " ")
	needed := "go1"
	for _, p := range t.Suite.Graph.Packages {
		if m := p.Module; m != nil && version.Compare("go"+m.GoVersion, needed) > 0 {
			needed = "go" + m.GoVersion
		}
	}
	var series []string
	for _, release := range t.Suite.Tool.Releases() {
		lang, order := version.Lang(release.Version), version.Compare(release.Version, today)
		if slices.Contains(series, lang) || (lang == version.Lang(today) && order <= 0) || len(series) == mostReleases {
			continue
		}
		series = append(series, lang)
		c := t.add(Go, release.Version)
		c.release = release
		if order < 0 {
			c.caveat = release.Version + " is older than " + today + ", and may lack its security fixes"
		}
		if version.Compare(release.Version, needed) < 0 {
			c.end(result.NotTried, "go.mod needs %s", needed)
		}
	}
	if len(series) == 0 {
		t.nothing(Go, "none is installed on PATH, in ~/sdk or in the module cache")
	}
	return nil
}

// cpuProfiles reads a workload's CPU profiles, and leaves out any that is damaged.
func (t *Tuner) cpuProfiles(w *run.Workload) (sets []*stack.Set) {
	for _, p := range w.Profiles {
		if p.Kind != run.CPU {
			continue
		}
		if set, err := input.ReadProfile(t.Run, p); err == nil && set.Sum("samples") > 0 {
			sets = append(sets, set)
		}
	}
	return sets
}

func (t *Tuner) lacksProfile(kind string) {
	t.gap(topics[kind], "could not be tried: the run has no CPU profile with samples in it", "capture a run with a CPU profile, of work that takes a second or more")
}

func (t *Tuner) proposePGO(context.Context) error {
	tool := t.Suite.Tool
	if slices.ContainsFunc(append(tool.Env.Flags(), tool.Flags()...), func(flag string) bool {
		value, is := strings.CutPrefix(strings.TrimLeft(flag, "-"), "pgo=")
		return is && value != "auto"
	}) {
		t.nothing(PGO, "the build flags set -pgo")
		return nil
	}
	var merged *stack.Builder
	for _, w := range t.subjects {
		for _, set := range t.cpuProfiles(w.Workload) {
			if merged == nil {
				merged = stack.NewBuilder(set.Header)
			}
			merged.Merge(set, 1)
			if w.Kind == "" && t.Suite.Graph.Package(w.Package).Name == "main" {
				merged.Merge(asMain(set, w.Package), 1)
			}
		}
	}
	if merged == nil {
		t.lacksProfile(PGO)
		return nil
	}
	dir, err := tool.TempDir("pgo")
	if err != nil {
		return err
	}
	c := t.add(PGO, "PGO")
	c.profile = filepath.Join(dir, pgoName)
	if t.subjects[0].Kind == "" {
		c.caveat = "the profile is of benchmarks, and they were what was measured; a program gains only as far as it does the same work"
	}
	return os.WriteFile(c.profile, prof.Bytes(prof.ForPGO(merged.Set())), 0o600)
}

// asMain renames a main package's functions, which go by its import path in a test binary, as the program has them.
func asMain(set *stack.Set, importPath string) *stack.Set {
	for i, f := range set.Functions {
		if name, ok := strings.CutPrefix(f.Name, stack.Symbol(importPath, "")); ok {
			set.Functions[i].Name = "main." + name
		}
	}
	return set
}
