package ci

import (
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"whet.example/whet/internal/measure/run"
)

// issue is the part of Code Climate's format that GitLab reads. It shows one issue for each fingerprint.
type issue struct {
	Description string `json:"description"`
	Check       string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

var (
	severities = map[Level]string{Notice: "info", Warning: "minor", Error: "major"}
	// share is the part of a gap that would make it a new issue in each run.
	share = regexp.MustCompile(`[\d.]+%`)
)

// GitLab writes a Code Quality report. It has the findings of the baseline too, since GitLab compares two branches' reports by itself.
func (r *Report) GitLab(to io.Writer) error {
	issues := []issue{}
	add := func(check, key, text string, level Level, place Place) {
		i := issue{Description: text, Check: Text("whet/" + check), Fingerprint: run.Sum([]byte("whet " + key))[:32], Severity: severities[level]}
		place = cmp.Or(place, r.Anchor(), Place{Path: "go.mod", Line: 1})
		i.Location.Path, i.Location.Lines.Begin = place.Path, place.Line
		issues = append(issues, i)
	}
	for _, n := range r.Notes() {
		if n.Silence == nil {
			add(n.Rule, n.Key, strings.Join(n.Sentences(), " "), n.Level, n.Place)
		}
	}
	for _, p := range r.Problems() {
		add("gap", share.ReplaceAllString(p.Text, ""), p.Text, p.Level, Place{})
	}
	return WriteJSON(to, issues)
}

// WriteJSON writes a document that a person can read too.
func WriteJSON(to io.Writer, document any) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}
