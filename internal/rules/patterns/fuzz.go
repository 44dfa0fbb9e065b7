package patterns

import (
	"fmt"
	"slices"
	"strings"
)

// WriteTest declares a fuzz test that holds the matcher's function equal to the regexp that an expression gives.
func (m *Matcher) WriteTest(scope Scope, f Function, regexp string) {
	seeds := quoteAll(m.seeds)
	if m.longest > 0 {
		seed := slices.MaxFunc(append(slices.Clone(m.seeds), "a"), func(a, b string) int { return len(a) - len(b) })
		seeds += fmt.Sprintf(",\nstrings.Repeat(%q, %d)", seed, m.longest/len(seed)+1)
	}
	if strings.Contains(seeds, "\n") || len(seeds) > 70 {
		seeds = "\n" + seeds + ",\n"
	}
	typ, _ := m.method.text()
	add, params := "f.Add(s)", "s "+typ
	if m.method.bytes {
		add = "f.Add([]byte(s))"
	}
	if m.second().name == "n" {
		call := strings.TrimSuffix(add, ")")
		add, params = "for n := -1; n <= 2; n++ {\n"+call+", n)\n}", params+", n int"
	}
	differs, verb := "!reflect.DeepEqual(got, want)", "%q"
	if result := m.method.resultType(); result == "bool" || result == "string" {
		differs = "got != want"
	}
	if m.method.result == yesOrNo || m.method.indexes {
		verb = "%v"
	}
	second := m.second().sample
	scope.Declare("Fuzz"+strings.ToUpper(f.Name[:1])+f.Name[1:], func(name string) string {
		return formatted(fmt.Sprintf(`func %s(f *testing.F) {
	re := %s
	for _, s := range []string{%s} {
		%s
	}
	f.Fuzz(func(t *testing.T, %s) {
		if got, want := %s, re.%s(%s); %s {
			t.Errorf("%%q: got %[10]s, want %[10]s", s, got, want)
		}
	})
}`, name, regexp, seeds, add, params, f.call("s", second), m.Method, list("s", second), differs, verb))
	})
}
