package config

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/traffic"
)

// stepKeys has the flags whose values are the steps of a scenario, each with the keys of a step.
// The file has them as tables, and the flag takes each table as JSON.
var stepKeys = map[string][]string{"login": traffic.LoginKeys, "mix": traffic.MixKeys}

// steps reads a table or a list of tables.
func (e entry) steps() (*Setting, error) {
	s := e.place()
	tables, isList := e.value.([]any)
	if !isList {
		tables = []any{e.value}
	}
	for i, table := range tables {
		if _, ok := table.(map[string]any); !ok {
			return nil, s.Fault("must be a table, or several").Try("write [[%s]] on a line before the keys of each step", strings.Join(e.keys, "."))
		}
		text, err := asJSON(table)
		if err != nil {
			return nil, s.Fault("holds a number that JSON cannot").Try("put it in quotes")
		}
		if _, err := traffic.ParseStep(text, stepKeys[s.Key]); err != nil {
			remedy := fault.From(err).Remedy
			if strings.Contains(err.Error(), "unknown key") {
				remedy += " (a key of the workload must stand above its first step)"
			}
			return nil, s.Fault("has a mistake: its step %d %v", i+1, err).Try("%s", remedy)
		}
		s.Values, s.steps = append(s.Values, text), append(s.steps, table.(map[string]any))
	}
	return s, nil
}

func asJSON(value any) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSpace(text.String()), err
}

// expandedSteps fills in the variables before a step becomes JSON, so that their values may hold any character.
func (s *Setting) expandedSteps() (values []string, err error) {
	var expand func(value any) any
	expand = func(value any) any {
		switch value := value.(type) {
		case string:
			text, unset := s.expand(value)
			if unset != nil {
				err = unset
			}
			return text
		case []any:
			list := slices.Clone(value)
			for i := range list {
				list[i] = expand(list[i])
			}
			return list
		case map[string]any:
			table := map[string]any{}
			for key, inner := range value {
				table[key] = expand(inner)
			}
			return table
		}
		return value
	}
	for _, step := range s.steps {
		table := expand(step).(map[string]any)
		if path, ok := table["body-file"].(string); ok {
			table["body-file"] = Path(filepath.Dir(s.path), path)
		}
		text, _ := asJSON(table) // it was encoded when it was read
		values = append(values, text)
	}
	return values, err
}
