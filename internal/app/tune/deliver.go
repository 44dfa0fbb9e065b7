package tune

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	recordName = "tune.json"
	pgoName    = "default.pgo"
)

// Record is a search as it is stored, so that --write can save the winner that the user has read.
type Record struct {
	result.Tuning
	Options Options  `json:"options"`
	Env     []string `json:"env"` // the runtime's variables as they stood
	// Before has the sums of files that shape a build and are not among the run's sources; "" if there was none.
	Before map[string]string `json:"before"`
}

func runtimeEnv() (env []string) {
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}

func (t *Tuner) newRecord() *Record {
	r := &Record{Options: t.Options, Env: runtimeEnv(), Before: map[string]string{}}
	if mod, sum := t.Suite.Tool.ModFiles(); t.Suite.Tool.Env.GOWORK == "" {
		r.watch(mod, sum)
	}
	for _, w := range t.Run.Workloads {
		if p := t.Suite.Graph.Package(w.Package); p != nil {
			r.watch(filepath.Join(p.Dir, pgoName))
		}
	}
	return r
}

func (r *Record) watch(paths ...string) {
	for _, path := range paths {
		if _, known := r.Before[path]; !known {
			r.Before[path] = run.SumFiles([]string{path})[path]
		}
	}
}

// deliver spells out the winner, and keeps its files in the run.
func (t *Tuner) deliver(ctx context.Context, s setting, record *Record) error {
	w := t.out.Winner
	w.Env, w.Toolchain, w.Get, w.Files, w.Checks = s.env(), s.of(Go).release.Version, s.upgrades(), map[string]string{}, []result.Check{}
	for _, c := range s {
		if c.caveat != "" {
			w.Caveats = append(w.Caveats, c.caveat)
		}
		// A later part was checked together with the earlier ones.
		for _, check := range c.checks {
			w.Checks = append(slices.DeleteFunc(w.Checks, func(earlier result.Check) bool { return earlier.Name == check.Name }), check)
		}
	}
	// Each search has a folder of its own, so a file that was reported never changes.
	folder := path.Join("tunings", run.NewID())
	store := func(from string) (string, error) {
		content, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		return t.Run.Keep(path.Join(folder, filepath.Base(from)), content)
	}
	b, err := t.buildOf(ctx, s)
	if err != nil {
		return err
	}
	if r := b.requirements; r != nil {
		mod, sum := t.Suite.Tool.ModFiles()
		for file, from := range map[string]string{mod: r.Mod, sum: r.Sum} {
			if w.Files[file], err = store(from); err != nil {
				return err
			}
		}
		if len(r.Changes) > len(w.Get) {
			w.Caveats = append(w.Caveats, "more changes in go.mod with it: "+strings.Join(r.Changes, "; "))
		}
	}
	if profile := s.of(PGO).profile; profile != "" {
		if w.Profile, err = store(profile); err != nil {
			return err
		}
		return t.placeProfile(ctx, record)
	}
	return nil
}

// placeProfile finds the main package that the profile is for: the one measured, or else the only
// one that imports what was.
func (t *Tuner) placeProfile(ctx context.Context, record *Record) error {
	own, err := t.Suite.Tool.Own(ctx)
	if err != nil {
		return err
	}
	graph := gotool.NewGraph(own)
	var dirs []string
	for _, p := range own {
		if p.Name == "main" && p.Module != nil && p.Module.Main && slices.ContainsFunc(t.subjects, func(w *subject) bool {
			return graph.Imports([]string{p.ImportPath}, w.Package)
		}) {
			dirs = append(dirs, p.Dir)
		}
	}
	w := t.out.Winner
	if len(dirs) != 1 {
		t.gap(pgoName, "has no one place, since the code that was measured is in "+unit.Plural(len(dirs), "main package")+" of yours",
			"build with -pgo, or copy the profile beside each main package that it suits")
		return nil
	}
	file := filepath.Join(dirs[0], pgoName)
	record.watch(file)
	if record.Before[file] != "" {
		kept := filepath.Join(filepath.Dir(w.Profile), "previous.pgo")
		content, err := os.ReadFile(file)
		if err == nil {
			err = edit.WriteFile(kept, content)
		}
		if err != nil {
			return err
		}
		w.Caveats = append(w.Caveats, "the profile takes the place of the "+pgoName+" that is there, which is kept as "+kept)
	}
	w.Files[file] = w.Profile
	return nil
}

// Save stores the record in its run.
func (r *Record) Save(in *run.Run) error { return in.Write(recordName, r) }

// Stored returns a run's latest search, if it still holds and has files to write.
func Stored(in *run.Run) *Record {
	r := new(Record)
	if in.Read(recordName, r) != nil || r.Winner == nil || len(r.Winner.Files) == 0 || !slices.Equal(r.Env, runtimeEnv()) {
		return nil
	}
	return r
}

// Equal reports whether two searches look for the same.
func (o Options) Equal(other Options) bool {
	return slices.Equal(o.Kinds, other.Kinds) && o.MaxMemory == other.MaxMemory && o.OnlyListUpgrades == other.OnlyListUpgrades
}

// Unchanged fails if a file that shapes the build, but is not source, differs from what was measured.
func (r *Record) Unchanged() error {
	for _, file := range slices.Sorted(maps.Keys(r.Before)) {
		if run.SumFiles([]string{file})[file] != r.Before[file] {
			return fault.New("%s differs from what was measured", file).Try("run `whet tune` again, without --write")
		}
	}
	return nil
}

// Write changes the user's files, all or none. The caller has checked that the source is still what was measured.
func (r *Record) Write() (err error) {
	if r.Winner == nil {
		return nil
	}
	if err := r.Unchanged(); err != nil {
		return err
	}
	files := map[string][]byte{}
	for file, stored := range r.Winner.Files {
		if _, measured := r.Before[file]; !measured {
			return fault.New("the stored result names %s, which was not measured", file).Try("run `whet tune` again, without --write")
		}
		if files[file], err = os.ReadFile(stored); err != nil {
			return fault.New("the stored result is damaged: %v", err).Try("run `whet tune` again, without --write")
		}
	}
	if err := edit.WriteAll(files); fault.IsDiskFull(err) {
		return err
	} else if err != nil {
		return fault.New("cannot save the setting, so no file was changed: %v", err).Try("make the folders writable, or take the printed steps in another checkout")
	}
	r.Written = slices.Sorted(maps.Keys(files))
	return nil
}

// Latest returns a run's latest search, whatever its options, or nil if it has none.
func Latest(r *run.Run) *result.Tuning {
	record := new(Record)
	if r.Read(recordName, record) != nil {
		return nil
	}
	return &record.Tuning
}
