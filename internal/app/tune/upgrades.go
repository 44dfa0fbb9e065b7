package tune

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const (
	mostModules  = 3
	versionsEach = 3
	// hotShare of some workload's CPU time makes a dependency hot.
	hotShare = 0.03
	// lookupTime is how long a proxy gets to list a module's versions.
	lookupTime = 20 * time.Second
)

// hotModules lists the dependencies that take CPU time, heaviest first. A sample counts for its
// innermost frame outside the standard library, so a router is not charged for its handlers.
func (t *Tuner) hotModules() (hot []*gotool.Module, profiled bool) {
	program := source.New(t.Suite.Tool, t.Suite.Graph, nil)
	modules, most := map[string]*gotool.Module{}, map[string]float64{}
	for _, w := range t.subjects {
		for _, set := range t.cpuProfiles(w.Workload) {
			profiled = true
			shares, column, total := map[string]float64{}, set.Column("samples"), float64(set.Sum("samples"))
			for sample := range set.All() {
				for _, frame := range sample.Frames {
					if p := program.Locate(frame).Package; p != nil && p.Module != nil {
						m := p.Module
						shares[m.Path] += float64(sample.Values[column]) / total
						if !m.Main && shares[m.Path] >= hotShare {
							modules[m.Path], most[m.Path] = m, max(most[m.Path], shares[m.Path])
						}
						break
					}
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(modules), func(a, b *gotool.Module) int {
		return cmp.Or(cmp.Compare(most[b.Path], most[a.Path]), cmp.Compare(a.Path, b.Path))
	}), profiled
}

func (t *Tuner) proposeUpgrades(ctx context.Context) error {
	hot, profiled := t.hotModules()
	switch {
	case !profiled:
		t.lacksProfile(Deps)
	case len(hot) == 0:
		t.nothing(Deps, "none takes %s of the CPU time", unit.Percent(hotShare))
	}
	tried := 0
	for _, m := range hot {
		switch what := "newer versions of " + m.Path; {
		case m.Vendored:
			t.gap(what, "were not tried, because it is vendored", "capture the run with --mod=mod, and run `go mod vendor` after an upgrade")
		case t.Suite.Tool.Env.GOWORK != "":
			t.gap(what, "were not tried, because Go takes no other go.mod in a workspace", "capture and tune the run with GOWORK=off")
		case t.Suite.Tool.Replaced(m):
			t.add(Deps, m.Path).end(result.NotTried, "go.mod replaces it")
		case tried == mostModules:
			t.gap(what, "were not tried, because "+unit.Plural(mostModules, "other module")+" take more time", "upgrade those, and tune a new run")
		default:
			found, err := t.proposeVersions(ctx, m)
			if err != nil {
				return err
			}
			tried += min(found, 1)
		}
	}
	return nil
}

func (t *Tuner) proposeVersions(ctx context.Context, m *gotool.Module) (found int, err error) {
	t.Progress.Step("looking for newer versions of %s", m.Path)
	lookup, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	all, err := t.Suite.Tool.Versions(lookup, m.Path)
	unlisted := result.Gap{What: "newer versions of " + m.Path, Why: "could not be listed", Remedy: "check the network and GOPROXY, until `go list -m -versions " + m.Path + "` names some"}
	refusal, refused := errors.AsType[*gotool.ResolveError](err)
	switch {
	case refused:
		unlisted.Detail = refusal.Output
	case isLate(err) && ctx.Err() == nil:
		unlisted.Why += " within " + unit.Wait(lookupTime)
	case err != nil:
		return 0, err
	}
	// Offline, the go command can give an empty list and no error.
	if len(all) == 0 {
		t.out.Gaps = append(t.out.Gaps, unlisted)
		return 0, nil
	}
	versions := worthTrying(m.Version, all)
	if len(versions) == 0 {
		t.add(Deps, m.Path).end(result.NotTried, "%s is the newest under this import path", m.Version)
	}
	for _, v := range versions {
		c := t.add(Deps, m.Path+"@"+v)
		c.group, c.upgrade = m.Path, c.Setting
		if semver.Major(v) != semver.Major(m.Version) {
			c.caveat = m.Path + " goes from " + m.Version + " to another major version, so read its release notes"
		}
		if t.OnlyListUpgrades {
			c.end(result.NotTried, "it would be downloaded, and its code run here; `whet tune --try deps` does that")
		}
	}
	return len(versions), nil
}

// worthTrying picks the newest release with today's minor version, with today's major, and of all.
func worthTrying(today string, all []string) (picked []string) {
	for _, series := range []func(string) string{semver.MajorMinor, semver.Major, func(string) string { return "" }} {
		newest := today
		for _, v := range all {
			if semver.Prerelease(v) == "" && series(v) == series(today) && semver.Compare(v, newest) > 0 {
				newest = v
			}
		}
		if newest != today && !slices.Contains(picked, newest) {
			picked = append(picked, newest)
		}
	}
	return picked
}
