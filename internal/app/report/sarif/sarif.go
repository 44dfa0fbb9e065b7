// Package sarif writes a diagnosis as SARIF 2.1.0.
//
// GitHub shows a result only if it has a place in the repository, and follows it from one upload to the
// next by primaryLocationLineHash alone. Left to itself it would hash the line, but which line of a
// function is heaviest can change with no edit, so whet gives its own fingerprint under that name.
package sarif

import (
	"cmp"
	"io"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"whet.example/whet/internal/app/report/ci"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
)

const (
	schemaURI = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	rootID    = "%SRCROOT%"
)

var (
	levels = map[ci.Level]string{ci.Notice: "note", ci.Warning: "warning", ci.Error: "error"}
	states = map[result.Standing]string{result.New: "new", result.Borderline: "new", result.Known: "unchanged", result.Grown: "updated"}
	// In a message, [text](target) is a link, and braces make a placeholder.
	escapeText = strings.NewReplacer("](", "] (", "{", "{{", "}", "}}")
)

func escaped(text string) message { return message{Text: escapeText.Replace(text)} }

// Write writes one run with a report's findings, the accepted ones too. The silenced are left out:
// GitHub ignores a result's suppressions, and would open an alert for each.
func Write(to io.Writer, r *ci.Report) error {
	a := analysis{ColumnKind: "utf16CodeUnits", Bases: map[string]artifact{rootID: {URI: strings.TrimSuffix(fileURI(r.Root()), "/") + "/"}}}
	a.Tool.Driver = driver{Name: "whet", Version: r.Version, Rules: []rule{}}
	done := invocation{Successful: true}
	for _, p := range r.Problems() {
		done.Successful = done.Successful && p.Level != ci.Error
		done.Notifications = append(done.Notifications, notification{levels[p.Level], escaped(p.Text)})
	}
	a.Invocations = []invocation{done}
	if r.Error == nil {
		a.Results = []outcome{}
		for _, n := range r.Notes() {
			if n.Silence == nil {
				a.Results = append(a.Results, describe(r, &n, a.Tool.Driver.index(&n)))
			}
		}
	}
	return ci.WriteJSON(to, log{Schema: schemaURI, Version: "2.1.0", Runs: []analysis{a}})
}

// index returns the place of a finding's rule, which it adds if need be.
func (d *driver) index(n *ci.Note) int {
	if i := slices.IndexFunc(d.Rules, func(r rule) bool { return r.ID == n.Rule }); i >= 0 {
		return i
	}
	// A stored run can name a rule of another release.
	known := cmp.Or(rules.Named(n.Rule), &rules.Rule{Name: n.Rule, Message: ci.Text(n.Rule), Advice: ci.Text(n.Advice)})
	m := known.Manual
	help := message{Text: "Fix: " + known.GeneralAdvice() + ".", Markdown: term.Markdown(m.Mechanism) + "\n\nFix: " + term.Markdown(known.GeneralAdvice()) + "."}
	if m.Before != "" {
		help.Markdown += "\n\nBefore:\n\n```go\n" + strings.TrimSpace(m.Before) + "\n```\n\nAfter:\n\n```go\n" + strings.TrimSpace(m.After) + "\n```"
	}
	level := ci.Warning
	if known == rules.HotSpot {
		level = ci.Notice
	}
	d.Rules = append(d.Rules, rule{
		ID: n.Rule, Short: message{Text: known.Message}, Full: message{Text: ci.Text(cmp.Or(m.Mechanism, known.Message))}, Help: help,
		Default: configuration{levels[level]}, Properties: map[string]any{"tags": []string{"performance"}},
	})
	return len(d.Rules) - 1
}

func describe(r *ci.Report, n *ci.Note, ruleIndex int) outcome {
	o := outcome{
		RuleID: n.Rule, RuleIndex: ruleIndex, Level: levels[n.Level], Message: escaped(strings.Join(n.Sentences(), " ")),
		Fingerprints: map[string]string{"whet/v1": n.Key}, Partial: map[string]string{"primaryLocationLineHash": n.Key + ":1"},
		Rank: math.Round(min(max(n.Share, 0), 1)*1000) / 10, Fixes: fixes(r, n),
		Properties: map[string]any{"id": n.ID, "share": n.Share, "cost": n.Cost, "fixable": n.Fixable},
	}
	if r.Baseline != nil { // every result has a state, or none has
		o.BaselineState = cmp.Or(states[n.Standing], "unchanged")
	}
	primary := location{Physical: at(cmp.Or(n.Place, r.Anchor()))}
	if primary.Physical == nil && n.File != "" {
		primary.Physical = locate(r, n.File, n.Line)
	}
	if n.Function != "" {
		primary.Logical = []logical{{ci.Text(n.Function), "function"}}
	}
	if primary.Physical != nil || primary.Logical != nil {
		o.Locations = []location{primary}
	}
	relate := func(file string, line int, text string) {
		o.Related = append(o.Related, location{ID: len(o.Related) + 1, Physical: locate(r, file, line), Message: new(escaped(ci.Text(text)))})
	}
	if c := n.ReachedFrom; n.Elsewhere && n.File != "" {
		relate(n.File, n.Line, "the costly line, in "+stack.Short(n.Function))
	} else if c != nil && c.File != "" {
		relate(c.File, c.Line, "reached from "+stack.Short(c.Function))
	}
	return o
}

func columns(text string) int { return len(utf16.Encode([]rune(text))) }

// at returns nil for no place.
func at(p ci.Place) *physical {
	if p.Path == "" {
		return nil
	}
	where := &physical{Artifact: inRoot(p.Path), Region: region{StartLine: p.Line}}
	if start := columns(p.Before) + 1; p.Marked != "" {
		where.Region = region{p.Line, start, p.Line, start + columns(p.Marked)}
	}
	return where
}

func locate(r *ci.Report, file string, line int) *physical {
	if path, ok := r.Relative(file); ok {
		return at(ci.Place{Path: path, Line: max(1, line)})
	}
	return &physical{Artifact: artifact{URI: fileURI(ci.Text(file))}, Region: region{StartLine: max(1, line)}}
}

func inRoot(path string) artifact { return artifact{URI: relativeURI(path), Base: rootID} }

// relativeURI escapes colons too, since one in the first name would make that a scheme.
func relativeURI(path string) string {
	return strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), ":", "%3A")
}

// fileURI leaves a path relative if a profile has it so, as after -trimpath.
func fileURI(path string) string {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "/") {
		return relativeURI(filepath.ToSlash(path))
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimLeft(filepath.ToSlash(path), "/")}).String()
}
