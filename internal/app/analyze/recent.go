package analyze

import (
	"os"
	"slices"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/measure/run"
)

// recentName is the file, in the latest run, that lists the paths that were diagnosed after it. A
// newer run starts without one.
const recentName = "analyzed-since.json"

// Remember notes that the inputs, which some paths named, are what the user looked at last. Where
// there is no run to mistake them for, it writes nothing.
func (in *Inputs) Remember(s *project.Session, paths []string) {
	latest, err := s.Find("latest")
	if err != nil || len(in.Runs) > 0 {
		return
	}
	resolved := []string{}
	if !slices.Contains(paths, "-") {
		for _, path := range paths {
			resolved = append(resolved, in.Resolve(path))
		}
	}
	_ = latest.Write(recentName, resolved) // a store that is read-only must not fail the diagnosis
}

// Recent returns the paths that were diagnosed since the latest run was last worked on, or nil.
func Recent(s *project.Session) ([]string, error) {
	latest, _ := s.Find("latest") // the job that needs a run says that there is none
	var paths []string
	if latest == nil || latest.Read(recentName, &paths) != nil || !isNewestIn(latest, recentName) {
		return nil, nil
	}
	const remedy = "name the files, or give `latest` for the older run %s"
	if len(paths) == 0 {
		return nil, fault.New("what was analysed last came from standard input, and was not kept").Try(remedy, latest.ID)
	}
	for _, path := range paths {
		if !fspath.Exists(path) {
			return nil, fault.New("%s, which was analysed last, is no longer there", path).Try(remedy, latest.ID)
		}
	}
	return paths, nil
}

// isNewestIn reports whether nothing has been added to a run after one of its files, as fix and tune do.
func isNewestIn(r *run.Run, name string) bool {
	file, err := os.Stat(r.File(name))
	entries, _ := os.ReadDir(r.Path) // the file was just read from it
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		other, err := entry.Info()
		return err == nil && other.ModTime().After(file.ModTime())
	})
}
