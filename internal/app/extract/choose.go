package extract

import (
	"cmp"
	"go/ast"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/toolchain/source"
)

// target is the function to extract, with the workload where it weighs most.
type target struct {
	name     string
	fn       *source.Func
	workload *run.Workload
	cost     sample.Cost
	work     int // the operations that its cost is of
	others   []result.HotFunction
}

// cpuProfile is a workload's.
type cpuProfile struct {
	*sample.Profile
	workload *run.Workload
	work     int
}

// choose finds the function of a name, or with no name the hottest that can be extracted.
func choose(p *project.Project, name string) (*target, error) {
	profiles, err := cpuProfiles(p)
	if err != nil {
		return nil, err
	}
	shares := map[sample.Declared]float64{}
	for _, profile := range profiles {
		for d, share := range profile.Shares() {
			shares[d] = max(shares[d], share)
		}
	}
	hot := hottest(p.Source, shares)
	candidates := hot[:min(len(hot), 1)]
	if name != "" {
		if candidates, err = named(p.Source, name, "in the code of run "+p.Run.ID); err != nil {
			return nil, err
		}
	}
	if ran := slices.DeleteFunc(slices.Clone(candidates), func(d sample.Declared) bool { return shares[d] == 0 }); len(ran) == 1 {
		candidates = ran
	}
	if len(candidates) == 0 {
		return nil, fault.New("the CPU profile of run %s shows no function of yours that can be extracted", p.Run.ID).
			Try("name a function, or capture a run that does more work")
	} else if len(candidates) > 1 {
		return nil, fault.New("several functions are called %s", name).Quote(strings.Join(namesOf(candidates), "\n")).Try("give more of the name")
	}
	d := candidates[0]
	t := &target{name: d.Name(), others: []result.HotFunction{}}
	if t.fn, err = funcOf(p.Source, d); err != nil {
		return nil, err
	}
	for _, other := range hot {
		if other != d {
			t.others = append(t.others, result.HotFunction{Function: other.Name(), Share: shares[other]})
		}
	}
	for _, profile := range profiles {
		cost := profile.CostOf(d.Decl)
		isBuiltWith := p.Suite.Graph.Imports(testsOrProgram(profile.workload), d.Place.Package.Path())
		if cost.Share > t.cost.Share || (isBuiltWith && t.workload == nil) {
			t.workload, t.cost, t.work = profile.workload, cost, profile.work
		}
	}
	if t.workload == nil {
		return nil, fault.New("no workload of run %s is built with %s", p.Run.ID, t.name).Try("capture a run that calls it, or use its package's tests with --tests .")
	}
	return t, nil
}

// testsOrProgram names the packages from which a workload's binary is built.
func testsOrProgram(w *run.Workload) []string {
	if w.Kind != "" {
		return []string{w.Package}
	}
	variant := " [" + w.Package + ".test]"
	return []string{w.Package, w.Package + variant, w.Package + "_test" + variant}
}

// cpuProfiles has one for each workload. It is empty for a workload that has none.
func cpuProfiles(p *project.Project) (profiles []cpuProfile, err error) {
	for i := range p.Run.Workloads {
		profile := cpuProfile{Profile: new(sample.Profile), workload: &p.Run.Workloads[i]}
		for _, stored := range profile.workload.Profiles {
			if stored.Kind != run.CPU || stored.File == "" {
				continue
			}
			set, err := input.ReadProfile(p.Run, stored)
			if err != nil {
				return nil, fault.About("the CPU profile of "+profile.workload.Name, err)
			}
			profile.Profile, profile.work = sample.ReadProfile(p.Source, set), stored.Ops
		}
		profiles = append(profiles, profile)
	}
	return profiles, nil
}

// hottest lists the first few functions that can be extracted.
func hottest(program *source.Program, shares map[sample.Declared]float64) (hot []sample.Declared) {
	const most = 5
	for _, d := range slices.SortedFunc(maps.Keys(shares), func(a, b sample.Declared) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a.Name(), b.Name()))
	}) {
		if _, err := funcOf(program, d); err == nil {
			hot = append(hot, d)
		}
		if len(hot) == most {
			break
		}
	}
	return hot
}

func funcOf(program *source.Program, d sample.Declared) (*source.Func, error) {
	pkg, err := program.Check(d.Place.Package)
	if err != nil {
		return nil, err
	}
	fn, why := pkg.Func(pkg.Info.Defs[d.Decl.Name]), "cannot be type-checked"
	if fn != nil {
		why = sample.Obstacle(fn)
	}
	if why != "" {
		return nil, fault.New("%s %s, so its calls cannot be recorded", stack.Short(d.Name()), why).Try("choose a function that it calls, or one that calls it")
	}
	return fn, nil
}

var withoutReceiverMarks = strings.NewReplacer("(", "", "*", "", ")", "")

// named lists the user's functions that a name can mean, as in "Parse", "(*Server).get" or "api.Server.get".
func named(program *source.Program, name, where string) ([]sample.Declared, error) {
	wanted := withoutReceiverMarks.Replace(stack.Plain(name))
	var exact, partial []sample.Declared
	var all []string
	for _, d := range declared(program) {
		local, pkg := withoutReceiverMarks.Replace(source.DeclName(d.Decl)), d.Place.Package
		full := withoutReceiverMarks.Replace(d.Name())
		switch wanted {
		case local, pkg.Name + "." + local, pkg.Path() + "." + local, full, stack.Short(full):
			exact = append(exact, d)
		default:
			if strings.HasSuffix(full, "."+wanted) || strings.HasSuffix(full, "/"+wanted) {
				partial = append(partial, d)
			}
		}
		all = append(all, local)
	}
	switch {
	case len(exact) > 0:
		return exact, nil
	case len(partial) > 0:
		return partial, nil
	case stack.Owner(name) != stack.Plain(name):
		return nil, fault.New("%s is a closure, which a benchmark cannot call", name).Try("choose a function that it calls, or one that calls it")
	}
	remedy := "name a function of your own modules, as `whet top` shows it"
	if nearest := unit.Nearest(wanted, all); nearest != "" {
		remedy = "did you mean " + nearest + "?"
	}
	return nil, fault.New("you have no function %s %s", name, where).Try("%s", remedy)
}

// declared lists the functions of the user's own modules, outside their tests.
func declared(program *source.Program) (all []sample.Declared) {
	for _, pkg := range program.Graph.Packages {
		if pkg.Module == nil || !pkg.Module.Main || pkg.ForTest != "" {
			continue
		}
		for _, path := range pkg.Files(pkg.GoFiles, pkg.CgoFiles) {
			place := source.Place{File: path, Package: pkg}
			file := program.Source(place)
			if file == nil || sample.IsGenerated(path) {
				continue
			}
			for _, decl := range file.Syntax.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
					all = append(all, sample.Declared{Place: place, Decl: fn})
				}
			}
		}
	}
	return all
}

func namesOf(functions []sample.Declared) (names []string) {
	for _, d := range functions {
		names = append(names, d.Name())
	}
	return names
}
