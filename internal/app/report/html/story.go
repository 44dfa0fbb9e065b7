package html

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

// Story is the results that a page tells. The parts that do not apply are nil.
type Story struct {
	Subject      []string // what was measured, as the user named it
	Run          *result.Run
	Diagnosis    *result.Diagnosis
	Optimization *result.Optimization
	Tuning       *result.Tuning
	Contrast     *result.Contrast
	Mirror       *result.Mirror
	Verification *result.Verification
	Gaps         []result.Gap // besides those of the parts
	Error        *fault.Error
}

// ReadStory reads what a command printed under --json. An error is the rest of a sentence about the file.
func ReadStory(document []byte) (Story, error) {
	var keys map[string]json.RawMessage
	var head struct {
		Schema int
		Run    *result.Run
		Mirror *result.Mirror
		Gaps   []result.Gap
		Error  *fault.Error
	}
	err := cmp.Or(json.Unmarshal(document, &keys), json.Unmarshal(document, &head))
	if head.Schema > result.Schema {
		return Story{}, fault.New("has schema %d, and this whet reads up to %d", head.Schema, result.Schema).Try("upgrade whet")
	}
	s := Story{Run: head.Run, Mirror: head.Mirror, Gaps: head.Gaps, Error: head.Error}
	found := s.Mirror != nil
	part := func(into any, anyOf ...string) {
		if slices.ContainsFunc(anyOf, func(key string) bool { return keys[key] != nil }) {
			found, err = true, cmp.Or(err, json.Unmarshal(document, into))
		}
	}
	part(&s.Diagnosis, "findings", "load")
	part(&s.Optimization, "fixes")
	part(&s.Tuning, "trials")
	part(&s.Contrast, "paired")
	part(&s.Verification, "behaviour")
	switch {
	case err != nil || head.Schema < 1:
		return s, fault.New("is not a whole document of whet's").Try("save all that a command prints under --json, and nothing else")
	case !found && s.Error != nil:
		return s, fault.New("holds only an error: %s", s.Error.Cause).Try("run that command again")
	case !found:
		return s, fault.New("holds a view or a list, and no result to report").Try("name the run or the profile itself")
	}
	return s, nil
}

// masked returns a copy with no secret in any of its strings.
func (s Story) masked() (Story, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return s, err
	}
	var out Story
	if err := json.Unmarshal(redact.JSON(encoded), &out); err != nil {
		return s, err
	}
	out.Subject = redact.Args(out.Subject)
	if out.Contrast != nil {
		for _, side := range []*result.Side{&out.Contrast.Old, &out.Contrast.New} {
			side.BuildFlags = redact.Args(side.BuildFlags)
		}
	}
	return out, nil
}

// gatherGaps moves the gaps of all the parts to the story's own list, each once.
func (s *Story) gatherGaps() {
	var all []result.Gap
	if s.Diagnosis != nil {
		all = append(all, s.Diagnosis.Gaps...)
	}
	if s.Tuning != nil {
		all = append(all, s.Tuning.Gaps...)
	}
	if s.Contrast != nil {
		all = append(all, s.Contrast.Gaps...)
	}
	if s.Verification != nil {
		all = append(all, s.Verification.Gaps...)
	}
	all, s.Gaps = append(all, s.Gaps...), nil
	for _, g := range all {
		if !slices.Contains(s.Gaps, g) {
			s.Gaps = append(s.Gaps, g)
		}
	}
}

// removeSource clears the code, and what other programs said that may quote it.
func (s *Story) removeSource() {
	for i := range s.Gaps {
		s.Gaps[i].Detail = ""
	}
	if s.Error != nil {
		s.Error.Detail = ""
	}
	for i := range s.findings() {
		f := &s.Diagnosis.Findings[i]
		f.Lines, f.Loop = nil, nil
		removeLiterals(&f.Message, &f.Advice, &f.Withheld)
		for j := range f.Facts {
			removeLiterals(&f.Facts[j])
		}
	}
	if s.Diagnosis != nil {
		for i := range s.Diagnosis.Silenced {
			s.Diagnosis.Silenced[i].Silence = nil // its reason is a comment
		}
	}
	if s.Contrast != nil {
		for i := range s.Contrast.Moves {
			s.Contrast.Moves[i].Source = ""
		}
	}
	if v := s.Verification; v != nil {
		failed := removeFailures(v.Checks)
		for _, f := range v.Functions {
			failed = cmp.Or(failed, removeFailures(f.Checks))
		}
		if failed != "" {
			v.Reason = "it failed the check " + failed
		}
		for i := range v.Differences {
			v.Differences[i].Input, v.Differences[i].Test = "", ""
		}
	}
	if s.Optimization != nil {
		s.Optimization.Patches = nil
		for i := range s.Optimization.Fixes {
			fix := &s.Optimization.Fixes[i]
			if failed := removeFailures(fix.Checks); failed != "" {
				fix.Reason = "it failed the check " + failed
			}
			removeLiterals(&fix.Summary, &fix.Reason, &fix.Caveat, &fix.Advice)
		}
	}
}

// literal matches one that was cut short too.
var literal = regexp.MustCompile(`"(?:[^"\\]|\\.)*(?:"|$)|` + "`[^`]*(?:`|$)")

// removeLiterals blanks the strings in sentences that quote an expression.
func removeLiterals(sentences ...*string) {
	for _, s := range sentences {
		*s = literal.ReplaceAllStringFunc(*s, func(quoted string) string {
			if strings.HasPrefix(quoted, "`whet ") {
				return quoted
			}
			return `"…"`
		})
	}
}

// removeFailures clears what failed checks said, and returns the name of one.
func removeFailures(checks []result.Check) (name string) {
	for i, c := range checks {
		if c.Status == result.Failed {
			checks[i].Detail, name = "", c.Name
		}
	}
	return name
}

func (s *Story) findings() []result.Finding {
	if s.Diagnosis == nil {
		return nil
	}
	return s.Diagnosis.Findings
}
