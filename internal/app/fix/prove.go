package fix

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
)

// prove checks the behaviour of some candidates of one pass all at once, which costs little more than
// one. It gives each a verdict, and makes the accepted ones current.
//
// A failure that the proof pins on a function costs only the candidates that made that function.
// Any other splits the batch in two.
func (o *Optimizer) prove(ctx context.Context, batch []*candidate) error {
	if len(batch) == 0 {
		return nil
	}
	report, err := o.check(ctx, batch)
	if err != nil {
		return err
	}
	whole := report.Decision()
	blamed, isExplained := blame(batch, report)
	if !isExplained {
		return o.proveHalves(ctx, batch, whole.Check)
	}
	for c, isShared := range blamed {
		c.take(report, len(batch) == 1)
		c.fail(isShared)
	}
	rest := open(batch)
	// The checks stop at a difference, so they have not been through the rest.
	if whole.Verdict == result.Rejected || proof.Decide(report.Checks).Verdict != result.Accepted {
		return o.prove(ctx, rest)
	}
	for _, c := range rest {
		c.Checks = append(c.Checks, report.Checks...)
		c.take(report, len(batch) == 1)
		if len(c.workloads) > 0 {
			continue
		}
		c.end(result.Withheld, "no workload executes the changed lines in a short run, so the fix cannot be timed")
		if o.Suite.Program != nil {
			c.Advice = sameWork
		}
	}
	postponeSiblings(batch)
	for _, c := range open(batch) {
		c.decide()
	}
	return o.recompose(batch[0])
}

// check runs the proof on some candidates, on top of all that have been accepted.
func (o *Optimizer) check(ctx context.Context, batch []*candidate) (*proof.Report, error) {
	files, err := rules.Apply(batch[0].base, plansOf(slices.Concat(o.acceptedIn(batch[0].pass), batch)))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(path string, content []byte) bool { return bytes.Equal(content, o.current.Files[path]) })
	return o.prover.Check(ctx, proof.Change{
		Old: o.current, Files: files, Label: labelOf(batch), WillRecheck: true, Releases: anyReleases(batch) || anyReleases(o.accepted()),
		HasIdleBranches: func(file, function string) bool {
			// One rule's leave must not cover another's branches in the same function.
			owners := ownersOf(batch, file, function)
			if len(owners) == 0 {
				owners = batch
			}
			return !slices.ContainsFunc(owners, func(c *candidate) bool { return !c.rule.IdleBranches && !c.plan.AddsCache(function) })
		},
	})
}

func (o *Optimizer) acceptedIn(pass int) []*candidate {
	return slices.DeleteFunc(o.accepted(), func(c *candidate) bool { return c.pass != pass })
}

// recompose makes the current code that of a candidate's pass, with the fixes that are accepted in it.
func (o *Optimizer) recompose(of *candidate) (err error) {
	o.current = of.base
	if accepted := o.acceptedIn(of.pass); len(accepted) > 0 {
		o.current, err = apply(of.base, accepted)
	}
	return err
}

// makes reports whether the candidate edits or adds a function.
func (c *candidate) makes(file, function string) bool {
	inPackage := slices.ContainsFunc(filesOf(c.plan), func(own string) bool { return filepath.Dir(own) == filepath.Dir(file) })
	return slices.Contains(c.plan.Funcs, rules.FuncName{File: file, Name: function}) || inPackage && c.plan.Adds(function)
}

// ownersOf returns the candidates that edit or add a function. One that none does has changed with a variable or a type.
func ownersOf(batch []*candidate, file, function string) []*candidate {
	return slices.DeleteFunc(slices.Clone(batch), func(c *candidate) bool { return !c.makes(file, function) })
}

// blame returns the candidates that a report speaks against, and for each whether others made all of those
// functions with it. It reports false if the report has a failure that cannot be put down to any.
func blame(batch []*candidate, report *proof.Report) (blamed map[*candidate]bool, isExplained bool) {
	if len(batch) == 1 && report.Failed() {
		return map[*candidate]bool{batch[0]: false}, true
	}
	blamed = map[*candidate]bool{}
	for _, f := range report.Funcs {
		if proof.Decide(f.Checks).Verdict == result.Accepted {
			continue
		}
		owners := ownersOf(batch, f.File, f.Name)
		if len(owners) == 0 {
			return nil, false
		}
		for _, c := range owners {
			wasShared, wasBlamed := blamed[c]
			blamed[c] = len(owners) > 1 && (wasShared || !wasBlamed)
		}
	}
	return blamed, len(blamed) > 0 || !report.Failed()
}

// take adds the checks of the candidate's functions, and the workloads that run them. If it was checked
// alone, it also takes whatever else has not passed.
func (c *candidate) take(report *proof.Report, alone bool) {
	funcs := slices.DeleteFunc(slices.Clone(report.Funcs), func(f *proof.FuncReport) bool {
		return !c.makes(f.File, f.Name) && (!alone || proof.Decide(f.Checks).Verdict == result.Accepted)
	})
	for _, f := range funcs {
		for _, check := range f.Checks {
			if len(funcs) > 1 {
				check.Detail = f.Name + ": " + check.Detail
			}
			c.Checks = append(c.Checks, check)
		}
	}
	if alone && report.Failed() {
		c.Checks = append(c.Checks, report.Checks...)
	}
	// A rewrite that edits no function acts through those that use what it has changed.
	if len(c.plan.Funcs) == 0 {
		funcs = report.Funcs
	}
	for _, f := range funcs {
		c.workloads = append(c.workloads, slices.DeleteFunc(slices.Clone(f.Workloads), func(w *run.Workload) bool { return slices.Contains(c.workloads, w) })...)
	}
}

// fail gives a verdict to a candidate that the proof speaks against. It gets another turn if the fault may
// be another's, or if it has another form.
func (c *candidate) fail(isShared bool) {
	c.decide()
	if isShared && !c.alone {
		c.end(result.Withheld, "together with another fix to the same code, %s", c.Reason)
		c.again, c.alone = true, true
		return
	}
	c.failed = append(c.failed, c.plan.Fingerprint())
	// A difference shows that the rule is wrong about this code, so none of its other forms is to be trusted there.
	c.again = (len(c.options) > 1 || c.canNarrow) && proof.Decide(c.Checks).Behaviour != result.BehaviourChanged
}

// postponeSiblings postpones the open candidates that edit a function together with one that has dropped out.
// What was compared is that function with both rewrites.
func postponeSiblings(batch []*candidate) {
	for _, c := range open(batch) {
		if slices.ContainsFunc(without(batch, open(batch)...), c.sharesFunction) {
			c.postpone("it was compared only together with another fix to its function, which did not pass")
			postponeSiblings(batch)
			return
		}
	}
}

// proveHalves proves one half of a batch that has failed together, and then the other on top of it. A test
// that failed only once may well pass now, so unless one of them fails the same check, the doubt stays with them all.
func (o *Optimizer) proveHalves(ctx context.Context, batch []*candidate, together result.Check) error {
	half := len(batch) / 2
	err := o.prove(ctx, batch[:half])
	if err == nil {
		err = o.prove(ctx, batch[half:])
	}
	isExplained := slices.ContainsFunc(batch, func(c *candidate) bool {
		alone := proof.Decide(c.Checks)
		return alone.Verdict != result.Accepted && (alone.Check.Name == together.Name || alone.Verdict == result.Rejected)
	})
	if isExplained {
		return err
	}
	for _, c := range withVerdict(batch, result.Accepted) {
		c.setCheck(result.Check{Name: result.CheckWholePatch, Status: result.Unknown, Detail: "together with the other fixes, " + together.Detail, Remedy: together.Remedy})
		c.decide()
	}
	return errors.Join(err, o.recompose(batch[0]))
}
