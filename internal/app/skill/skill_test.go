package skill

import (
	"regexp"
	"strings"
	"testing"
)

// The limits are those of the specification at agentskills.io.
func TestTheSkillFitsItsSpecification(t *testing.T) {
	head, body, found := strings.Cut(strings.TrimPrefix(Text, "---\n"), "\n---\n")
	if !found || !strings.HasPrefix(Text, "---\n") {
		t.Fatal("it has no front matter")
	}
	longest := map[string]int{"name": 64, "description": 1024, "compatibility": 500}
	// A plain scalar of YAML starts with no indicator, and holds nothing that starts a mapping or a comment.
	field := regexp.MustCompile(`^(\w+): (\w.*)$`)
	values := map[string]string{}
	for line := range strings.SplitSeq(head, "\n") {
		m := field.FindStringSubmatch(line)
		if m == nil || len(m[2]) > longest[m[1]] || strings.Contains(m[2], ": ") || strings.Contains(m[2], " #") {
			t.Fatalf("bad field %q", line)
		}
		values[m[1]] = m[2]
	}
	if values["name"] != "whet" || values["description"] == "" {
		t.Errorf("the fields are %q", values)
	}
	const mostLines, mostBytes = 500, 5000 * 3 // the bytes of 5,000 tokens
	if strings.Count(body, "\n") > mostLines || len(body) > mostBytes {
		t.Errorf("the body has %d bytes", len(body))
	}
}
