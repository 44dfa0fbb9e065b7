package input

import (
	"cmp"
	"context"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/parallel"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// OfRun lists those of a run's files that stand for each kind: all that cover some time, and the
// last of each series of snapshots.
func OfRun(r *run.Run) (files []File) {
	listed := map[string]bool{}
	for _, w := range r.Workloads {
		last := map[[2]string]run.Profile{}
		for _, p := range w.Profiles {
			if key := [2]string{p.Kind, p.Source}; p.At >= last[key].At {
				last[key] = p
			}
		}
		for _, p := range w.Profiles {
			snapshot := p.Kind == run.Heap || p.Kind == run.Goroutine || p.Kind == run.Threads
			if p.Kind == run.Setup || p.Kind == run.Metrics || p.Kind == run.Requests || listed[p.Kind+p.File] || (snapshot && last[[2]string{p.Kind, p.Source}].File != p.File) {
				continue
			}
			listed[p.Kind+p.File] = true
			f := File{Name: "run " + r.ID + ":" + p.File, Path: r.File(p.File), Kind: p.Kind, Labels: []stack.Label{{Key: "workload", Text: w.Name}}}
			if p.Kind == run.Trace {
				f.Name = cmp.Or(p.Name, TraceName(w, p))
			}
			if p.Source != "" {
				f.Labels = append(f.Labels, stack.Label{Key: "replica", Text: p.Source})
			}
			files = append(files, f)
			if p.Base != "" {
				f.Name, f.Path, f.Subtract = "run "+r.ID+":"+p.Base, r.File(p.Base), true
				files = append(files, f)
			}
		}
	}
	return files
}

// ReadProfile returns one of a run's profiles, less its base.
func ReadProfile(r *run.Run, p run.Profile) (*stack.Set, error) {
	set, err := Stacks(r.File(p.File))
	if err != nil || p.Base == "" {
		return set, err
	}
	base, err := Stacks(r.File(p.Base))
	if err != nil {
		return nil, err
	}
	return set.Since(base), nil
}

// EachProfile reads some of a run's profiles on every core, and hands them over in order.
func EachProfile(r *run.Run, profiles []run.Profile, use func(run.Profile, *stack.Set, error)) {
	type outcome struct {
		set *stack.Set
		err error
	}
	// Each cannot fail here: a reader's panic is that profile's error.
	_ = parallel.Each(context.Background(), profiles, func(p run.Profile) (o outcome) {
		defer fault.Recover(&o.err)
		o.set, o.err = ReadProfile(r, p)
		return o
	}, func(p run.Profile, o outcome) error {
		use(p, o.set, o.err)
		return nil
	})
}
