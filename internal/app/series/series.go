// Package series writes changes as a series of commits, in a mailbox for git am.
package series

import (
	"fmt"
	"mime"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Width is that of a commit message.
const Width = 72

// Commit is one change, on top of those before it. Its body ends in a line feed.
type Commit struct {
	Subject, Body, Diff string
}

// Mailbox writes commits for git am.
func Mailbox(commits []Commit, now time.Time) string {
	var b strings.Builder
	for i, c := range commits {
		// git knows the start of a patch by this line, whose date is fixed.
		fmt.Fprintf(&b, "From %040d Mon Sep 17 00:00:00 2001\nFrom: whet <whet@localhost>\nDate: %s\n", 0, now.Format(time.RFC1123Z))
		fmt.Fprintf(&b, "Subject: [PATCH %d/%d] %s\n", i+1, len(commits), mime.QEncoding.Encode("utf-8", redact.Text(c.Subject)))
		fmt.Fprintf(&b, "Content-Type: text/plain; charset=utf-8\n\n%s---\n%s\n", redact.Text(c.Body), c.Diff)
	}
	return b.String()
}

// Subject names the functions that a change makes faster, or if no reason for accepting it says so, lighter.
func Subject(functions, reasons []string) string {
	var names []string
	for _, function := range functions {
		if _, name := stack.Split(stack.Owner(function)); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	what := strings.Join(names, " and ")
	if len(names) == 0 {
		what = "the workload"
	} else if len(names) > 2 || len(what) > 50 {
		what = unit.Plural(len(names), "hot function")
	}
	if slices.ContainsFunc(reasons, func(reason string) bool { return !strings.HasPrefix(reason, "allocates less") }) {
		return "Speed up " + what
	}
	return "Allocate less in " + what
}

// Checks lists the checks of a proof that a reader of a commit would ask about.
func Checks(checks []result.Check) (text string) {
	obvious := []string{result.CheckPreconditions, result.CheckBuild, result.CheckGofmt, result.CheckVet, result.CheckWholePatch}
	for _, c := range checks {
		if slices.Contains(obvious, c.Name) {
			continue
		}
		name := c.Name
		if c.Status != result.Passed {
			name += " (" + string(c.Status) + ")"
		}
		text += unit.Wrap(name+": "+c.Detail, "- ", "  ", Width)
	}
	return text
}
