package fix

import (
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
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

// series writes a module's commits as a mailbox for git am.
func series(m *gotool.Module, commits []commit, now time.Time) string {
	commits = slices.DeleteFunc(slices.Clone(commits), func(c commit) bool { return c.fixes[0].Module != m.Path })
	var b strings.Builder
	for i, c := range commits {
		subject, body := c.message()
		// git knows the start of a patch by this line, whose date is fixed.
		fmt.Fprintf(&b, "From %040d Mon Sep 17 00:00:00 2001\nFrom: whet <whet@localhost>\nDate: %s\n", 0, now.Format(time.RFC1123Z))
		fmt.Fprintf(&b, "Subject: [PATCH %d/%d] %s\n", i+1, len(commits), mime.QEncoding.Encode("utf-8", redact.Text(subject)))
		fmt.Fprintf(&b, "Content-Type: text/plain; charset=utf-8\n\n%s---\n%s\n", redact.Text(body), c.diff)
	}
	return b.String()
}

// message says what a commit does, what to mind, and what it gains.
func (c commit) message() (subject, body string) {
	const width = 72
	_, function := stack.Split(stack.Owner(c.fixes[0].Function))
	subject = function + ": " + c.fixes[0].Summary
	if len(c.fixes) > 1 || len(subject) > width {
		subject = subjectOf(c.fixes)
		for _, f := range c.fixes {
			body += unit.Wrap(fmt.Sprintf("%s: %s.", stack.Short(stack.Owner(f.Function)), f.Summary), "", "", width) + "\n"
		}
	}
	for _, f := range c.fixes {
		if caveat := unit.Wrap("Mind: "+f.Caveat+".", "", "", width) + "\n"; f.Caveat != "" && !strings.Contains(body, caveat) {
			body += caveat
		}
	}
	return subject, body + unit.Wrap("Measured by whet: "+c.fixes[0].Reason+".", "", "", width)
}
