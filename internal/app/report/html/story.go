package html

import (
	"cmp"
	"encoding/json"
	"slices"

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

func (s *Story) findings() []result.Finding {
	if s.Diagnosis == nil {
		return nil
	}
	return s.Diagnosis.Findings
}
