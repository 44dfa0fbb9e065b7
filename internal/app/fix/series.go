package fix

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/series"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// commit is one idea: a fix, or the small fixes of one rule that were timed together.
type commit struct {
	fixes []result.Fix
	diff  string
}

// commits divides the accepted fixes into commits, each on top of those before it.
func (o *Optimizer) commits() (commits []commit, err error) {
	var made []*candidate
	before := o.Program.Files
	for rest := o.accepted(); len(rest) > 0; rest = without(rest, made...) {
		first, c := rest[0], commit{}
		for _, each := range rest {
			if each.group == first.group && each.Rule == first.Rule && each.Module == first.Module {
				made, c.fixes = append(made, each), append(c.fixes, each.Fix)
			}
		}
		// New declarations keep the order that they have in the whole patch.
		after, err := upTo(slices.DeleteFunc(o.accepted(), func(each *candidate) bool { return !slices.Contains(made, each) }))
		if err != nil {
			return nil, err
		}
		for _, file := range slices.Sorted(maps.Keys(after.Files)) {
			diff, err := diffOf(o.Program.ModuleOf(file), file, before, after.Files)
			if err != nil {
				return nil, err
			}
			c.diff += diff
		}
		commits, before = append(commits, c), after.Files
	}
	return commits, nil
}

// mailbox writes a module's commits for git am.
func mailbox(m *gotool.Module, commits []commit, now time.Time) string {
	var own []series.Commit
	for _, c := range commits {
		if c.fixes[0].Module == m.Path {
			subject, body := c.message()
			own = append(own, series.Commit{Subject: subject, Body: body, Diff: c.diff})
		}
	}
	return series.Mailbox(own, now)
}

// message says what a commit does, what to mind, and what it gains.
func (c commit) message() (subject, body string) {
	const width = series.Width
	_, function := stack.Split(stack.Owner(c.fixes[0].Function))
	subject = function + ": " + c.fixes[0].Summary
	if len(c.fixes) > 1 || len(subject) > width {
		subject = subjectOf(c.fixes)
		for _, f := range c.fixes {
			body += unit.Wrap(fmt.Sprintf("%s: %s.", stack.Short(stack.Owner(f.Function)), f.Summary), "", "", width) + "\n"
		}
	}
	for _, f := range c.fixes {
		if caveat := unit.Wrap("Take care: "+f.Caveat+".", "", "", width) + "\n"; f.Caveat != "" && !strings.Contains(body, caveat) {
			body += caveat
		}
	}
	return subject, body + unit.Wrap("Measured by whet: "+c.fixes[0].Reason+".", "", "", width)
}
