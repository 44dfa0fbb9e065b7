package run

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
)

// Store is where one project's runs live.
type Store struct {
	root   string
	homes  []string // in order of preference
	shared bool
}

// StoreFor returns the store of the project in root: $WHET_DIR, or else .whet in root and,
// for when that is read-only, a folder in the user's cache. With no root, only the last.
func StoreFor(root string) *Store {
	s := &Store{root: root}
	if dir := os.Getenv("WHET_DIR"); dir != "" {
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
		s.homes, s.shared = []string{dir}, true
		return s
	}
	if root != "" {
		s.homes = append(s.homes, filepath.Join(root, ".whet"))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		s.homes = append(s.homes, filepath.Join(cache, "whet", Sum([]byte(root))[:16]))
	}
	return s
}

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]{4}$`)

// IsID reports whether a name has the form of a run's id.
func IsID(name string) bool { return idPattern.MatchString(name) }

// NewID returns a name that sorts by time, and that two whets at once do not share.
func NewID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

// Create starts a run.
func (s *Store) Create(m Manifest) (*Run, error) {
	m.Format, m.ID, m.Created = Format, NewID(), time.Now().UTC()
	m.Status, m.PID, m.Root = Running, os.Getpid(), s.root
	err := errors.New("there is no cache folder")
	for _, home := range s.homes {
		r := &Run{Manifest: m, Path: filepath.Join(home, "runs", m.ID)}
		if err = create(home, r); err == nil && len(m.Sources) > 0 {
			err = r.keepSource()
		}
		if err == nil {
			return r, nil
		}
		_ = os.RemoveAll(r.Path)
		if fault.IsDiskFull(err) {
			return nil, err
		}
	}
	return nil, fault.New("cannot store the run: %v", err).Try("set WHET_DIR to a folder that you can write to")
}

func create(home string, r *Run) error {
	if err := os.MkdirAll(r.Path, privateFolder); err != nil {
		return err
	}
	if filepath.Base(home) == ".whet" {
		// This also closes the runs that an earlier release left open to everyone.
		_, _ = os.Chmod(filepath.Dir(r.Path), privateFolder), os.Chmod(r.copies(), privateFolder)
	}
	// WHET_DIR may be a folder with other uses, so there only the runs are ignored.
	if filepath.Base(home) != ".whet" {
		home = filepath.Dir(r.Path)
	}
	ignore := filepath.Join(home, ".gitignore")
	if info, err := os.Stat(ignore); err != nil || info.Size() == 0 {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	return r.Save()
}

// List returns the runs, newest first, and the folders of those that are damaged.
func (s *Store) List() (runs []*Run, damaged []string) {
	for _, home := range s.homes {
		entries, _ := os.ReadDir(filepath.Join(home, "runs")) // no folder, no runs
		for _, entry := range entries {
			if !entry.IsDir() || !idPattern.MatchString(entry.Name()) {
				continue
			}
			path := filepath.Join(home, "runs", entry.Name())
			if r, err := Open(path); err == nil {
				runs = append(runs, r)
			} else if isDamaged(path, entry) {
				damaged = append(damaged, path)
			}
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID)) })
	return runs, damaged
}

// isDamaged tells a run that cannot be opened from one that is being created or is too new.
func isDamaged(path string, entry fs.DirEntry) bool {
	var version struct{ Format int }
	err := (&Run{Path: path}).Read(manifestName, &version)
	if errors.Is(err, fs.ErrNotExist) {
		info, err := entry.Info()
		return err == nil && time.Since(info.ModTime()) > time.Minute
	}
	return version.Format <= Format
}

// Find returns the run with this id, unique start or end of an id, or folder. An empty name
// or "latest" means the project's newest run that has captured something.
func (s *Store) Find(name string) (*Run, error) {
	if name == "" || name == "latest" {
		if r := s.Latest(func(*Run) bool { return true }); r != nil {
			return r, nil
		}
		return nil, fault.New("there is no stored run for this module").Try("capture one with `whet bench PKG` or `whet run PKG`")
	}
	runs, damaged := s.List()
	runs = slices.DeleteFunc(runs, func(r *Run) bool {
		return !strings.HasPrefix(r.ID, name) && !strings.HasSuffix(r.ID, name)
	})
	if len(runs) == 1 {
		return runs[0], nil
	}
	if len(runs) > 1 {
		return nil, fault.New("%d runs match %q", len(runs), name).Try("give more of the id; `whet runs` lists them")
	}
	if i := slices.IndexFunc(damaged, func(path string) bool { return filepath.Base(path) == name }); i >= 0 {
		return Open(damaged[i])
	}
	if path, err := filepath.Abs(name); err == nil {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return Open(path)
		}
	}
	return nil, fault.New("there is no run %q", name).Try("`whet runs` lists the stored runs")
}

// Latest returns the project's newest run of some sort that has captured something, or nil.
func (s *Store) Latest(suits func(*Run) bool) *Run {
	runs, _ := s.List()
	if i := slices.IndexFunc(runs, func(r *Run) bool { return r.Status != Running && len(r.Workloads) > 0 && s.owns(r) && suits(r) }); i >= 0 {
		return runs[i]
	}
	return nil
}

// Prune removes the damaged runs, and the project's runs that are neither among its newest nor
// made after a time. It spares a run that is being captured, and returns the folders that it removed.
func (s *Store) Prune(keep int, madeAfter time.Time) (removed []string, bytes int64, err error) {
	runs, doomed := s.List()
	runs = slices.DeleteFunc(runs, func(r *Run) bool { return r.Status == Running || !s.owns(r) })
	for _, r := range runs[min(keep, len(runs)):] {
		if !r.Created.After(madeAfter) {
			doomed = append(doomed, r.Path)
		}
	}
	removed = []string{}
	for _, path := range doomed {
		size := (&Run{Path: path}).Size()
		if err := os.RemoveAll(path); err != nil {
			return removed, bytes, err
		}
		removed, bytes = append(removed, path), bytes+size
	}
	for _, home := range s.homes {
		bytes += pruneCopies(home)
	}
	return removed, bytes, nil
}

// owns reports whether a run is of this project. Several can share $WHET_DIR.
func (s *Store) owns(r *Run) bool { return !s.shared || s.root == "" || r.Root == s.root }

// Size is the room that the run takes on disk, in bytes.
func (r *Run) Size() int64 {
	var size int64
	_ = filepath.WalkDir(r.Path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
