package proof

import "testing"

func TestOnlyNoiseIsLeftOutOfAComparison(t *testing.T) {
	for name, c := range map[string]struct {
		old     []string
		changed string
		differs bool
	}{
		"equal":                   {[]string{"a 1\n", "a 1\n"}, "a 1\n", false},
		"a number":                {[]string{"a 1\n", "a 1\n"}, "a 2\n", true},
		"order, when it's steady": {[]string{"a\nb\n", "a\nb\n"}, "b\na\n", true},
		"a clock":                 {[]string{"12:01 sum=7\n", "12:03 sum=7\n"}, "12:02 sum=7\n", false},
		"beside a clock":          {[]string{"12:01 sum=7\n", "12:03 sum=7\n"}, "12:02 sum=8\n", true},
		"null for []":             {[]string{`{"id":"x1","tags":null}`, `{"id":"y2","tags":null}`}, `{"id":"z3","tags":[]}`, true},
		"a map's order":           {[]string{"a\nb\nc\n", "b\na\nc\n"}, "c\nb\na\n", false},
		"a line among shuffled":   {[]string{"a\nb\n", "b\na\n"}, "a\nx\n", true},
		"a time that is shorter":  {[]string{"a 3ms\nb 7ms\n", "a 3ms\nb 8ms\n"}, "a 900µs\nb 2ms\n", false},
		"a steady duration":       {[]string{"12:01 ttl 30s\n", "12:03 ttl 30s\n"}, "12:02 ttl 3s\n", true},
		"a lost line":             {[]string{"1ms a\n2ms b\n", "3ms a\n4ms b\n"}, "5ms a\n", true},
	} {
		if was, is, _ := contrast(c.old, []string{c.changed}); (was != is) != c.differs {
			t.Errorf("%s: compared %q with %q", name, was, is)
		}
	}
}
