package fix

import (
	"os"
	"path"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// After is the last profiles that were taken of the fixed code. A report sets them against the run's own.
type After struct {
	Fixes     []string       `json:"fixes"` // the ids of those that the code had
	Workloads []run.Workload `json:"workloads"`

	scratch *run.Run
}

func (o *Optimizer) noteAfter(r *run.Run) {
	o.after = &After{Workloads: r.Workloads, scratch: r}
	for _, c := range o.accepted() {
		o.after.Fixes = append(o.after.Fixes, c.ID)
	}
}

// keep stores the profiles in a fix's folder. It returns nil if they are of a fix that was rejected later.
func (a *After) keep(fixes []result.Fix, folder string, store func(name string, content []byte) (string, error)) (*After, error) {
	if a == nil || slices.ContainsFunc(fixes, func(f result.Fix) bool { return f.Verdict != result.Accepted && slices.Contains(a.Fixes, f.ID) }) {
		return nil, nil
	}
	for _, w := range a.Workloads {
		for i := range w.Profiles {
			for _, name := range []*string{&w.Profiles[i].File, &w.Profiles[i].Base} {
				if *name == "" {
					continue
				}
				content, err := os.ReadFile(a.scratch.File(*name))
				if err == nil {
					_, err = store(*name, content)
				}
				if err != nil {
					return nil, err
				}
				*name = path.Join(folder, *name)
			}
		}
	}
	return a, nil
}
