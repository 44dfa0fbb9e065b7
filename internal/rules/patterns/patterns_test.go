package patterns

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	randomPatterns = flag.Int("patterns", 120, "how many random patterns to compile and compare")
	randomSeed     = flag.Uint64("seed", 1, "the seed of those patterns")
)

// testScope collects declarations as the rule does.
type testScope struct {
	byName map[string]string
	list   []string
}

func (s *testScope) Declare(name string, code func(string) string) string {
	for n, free := 2, name; ; n++ {
		switch s.byName[free] {
		case "":
			s.byName[free], s.list = code(free), append(s.list, code(free))
			return free
		case code(free):
			return free
		}
		free = name + strconv.Itoa(n)
	}
}

var methods = strings.Fields(`MatchString MatchString MatchString Match FindString Find FindStringIndex FindIndex FindStringSubmatch FindSubmatch
	FindStringSubmatchIndex FindSubmatchIndex FindAllString FindAll FindAllStringIndex FindAllIndex FindAllStringSubmatch FindAllSubmatch
	FindAllStringSubmatchIndex FindAllSubmatchIndex ReplaceAllString ReplaceAllString ReplaceAll ReplaceAllLiteralString ReplaceAllLiteral
	ReplaceAllStringFunc ReplaceAllFunc Split Split`)

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

func randomPattern(random *rand.Rand, depth int) string {
	var pattern string
	for range 1 + random.IntN(4) {
		item := pick(random, "a", "b", "k", "ab", "-", "é", `\n`, "[ab]", "[a-k]", "[^a]", "[^-]", ".", "(?s:.)", `\w`, `\s`, `\pL`, `\x{fffd}`,
			"(?i:k)", "(?i:ab)", "(?i:é)", "(?:a|ab|b)", "(?i:k|ka|)")
		switch n := random.IntN(12); {
		case n == 0:
			pattern += pick(random, "^", "$", `\b`, `\B`, "(?m:^)", "(?m:$)")
			continue
		case n <= 2 && depth > 0:
			item = pick(random, "(", "(", "(?:") + randomPattern(random, depth-1) + ")"
		case n == 3 && depth > 0:
			item = pick(random, "(", "(?:") + randomPattern(random, depth-1) + "|" + randomPattern(random, depth-1) + ")"
		case n == 4:
			item = "(" + item + pick(random, "", "+", "*") + ")"
		}
		pattern += item + pick(random, "", "", "", "", "", "", "", "*", "*", "+", "+", "?", "?", "*?", "+?", "??", "{2}", "{2,}", "{1,3}", "{0,2}?")
	}
	return pattern
}

func randomRequest(random *rand.Rand, pattern string) Request {
	req := Request{Pattern: pattern, Method: pick(random, methods...), NoLimit: random.IntN(2) == 0, MayBeLongest: random.IntN(5) == 0}
	if random.IntN(4) > 0 {
		req.HasTemplate, req.Template = true, pick(random, "x", "<$1>", "${2}x$1", "$0$$", "$9", "$x$", "$3")
	}
	return req
}

// everydayPatterns are of the kinds that libraries have. Each must get a matcher of its kind first.
var everydayPatterns = []struct {
	pattern, method string
	kind            Kind
	longest         int
}{
	{`^[-+]?\d+(\.\d+)?$`, "MatchString", Scanner, 0},
	{`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}$`, "MatchString", Scanner, 0},
	{`^[a-z]([-a-z0-9]*[a-z0-9])?(\.[a-z]([-a-z0-9]*[a-z0-9])?)*$`, "MatchString", Scanner, 0},
	{`(?i)(robot|crawler|sp[iy]der|search)`, "MatchString", Scanner, 0},
	{`^[\p{L}\p{N}_-]+$`, "MatchString", Scanner, 0},
	{`\.(png|jpe?g)$`, "Match", Scanner, 0},
	{`^v?(\d+)(\.\d+)?(-([a-z]+(\.[a-z]+)*))?$`, "FindStringSubmatch", Scanner, 0},
	{`^(.+):(\d+)$`, "FindStringSubmatch", Scanner, 0},
	{`(\w+)=("[^"]*"|\w+)`, "FindAllStringSubmatch", Scanner, 0},
	{`([a-z0-9])([A-Z])`, "ReplaceAllString", Scanner, 0},
	{`<[^>]*>`, "ReplaceAllLiteralString", Scanner, 0},
	{`\{\{.*?\}\}`, "ReplaceAllStringFunc", Scanner, 0},
	{`\s*,\s*`, "Split", Scanner, 0},
	{`\s*$`, "ReplaceAllLiteral", Scanner, 0},
	{`^(\d+(\.\d+)*?)(-[a-z]+)??$`, "FindStringSubmatch", Scanner, 0},
	// These can read a character again for each place at which they try.
	{`<\w+ [^>]*>`, "FindString", Scanner, 256},
	{`^(.*)a(.*)b$`, "FindStringSubmatch", Scanner, 256},
	{`^(?:a*b|a)*$`, "MatchString", Scanner, 256},
	{`^(.*)a(.*)a(.*)b$`, "FindStringSubmatch", Scanner, 64},
	{`^(.*)a(.*)a(.*)a(.*)b$`, "FindStringSubmatch", Filter, 0},
	{`^(?:[a-z]+|"(?:\s*\w+)*\w")@(?:(?:[a-z]|[a-z][a-z.-]*[a-z])\.)+[a-z]+$`, "MatchString", Shortcut, 0},
	{`^(\d+)(?:-((?:0|\d*[a-z]\w*)(?:\.(?:0|\d*[a-z]\w*))*))?(\+\w+)?$`, "FindStringSubmatch", Shortcut, 0},
	{`(?:(\d+)[.,]?)+\d(?:px|%)`, "FindStringSubmatch", Filter, 0},
}

func TestEverydayPatternsGetTheirKindOfMatcher(t *testing.T) {
	for _, want := range everydayPatterns {
		matchers, err := Compile(Request{Pattern: want.pattern, Method: want.method})
		if err != nil {
			t.Errorf("%s: %v", want.pattern, err)
		} else if m := matchers[0]; m.Kind != want.kind || m.longest != want.longest {
			t.Errorf("%s: got kind %d for up to %d bytes, want %d and %d", want.pattern, m.Kind, m.longest, want.kind, want.longest)
		}
	}
}

func TestShortcutKeepsEverydayTexts(t *testing.T) {
	const (
		number  = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
		label   = `([a-z\d]+-*)*[a-z\d]+`
		pattern = `^(https?://)?(\S+(:\S*)?@)?(` + number + `(\.` + number + `){3}|` + label + `(\.[a-z\d]+(-[a-z\d]+)*)*)(:\d+)?([/?#]\S*)?$`
	)
	matchers, err := Compile(Request{Pattern: pattern, Method: "MatchString"})
	if err != nil || matchers[0].Kind != Shortcut {
		t.Fatalf("got %v and %v, want a shortcut", matchers, err)
	}
	if texts := []string{"https://shop.test/cart", "a.b.test:80"}; matchers[0].countAccepted(texts) < len(texts) {
		t.Errorf("%s does not accept all of %q", matchers[0].tree, texts)
	}
}

// Compile drops a matcher that differs on a sample, which would hide a wrong plan from the other tests.
func TestPlansAreRightWithoutTheirCheck(t *testing.T) {
	t.Parallel()
	random, planned := rand.New(rand.NewPCG(*randomSeed, 1)), 0
	for range *randomPatterns {
		p := &problem{Request: Request{Pattern: randomPattern(random, random.IntN(3))}}
		p.regexp = regexp.MustCompile(p.Pattern)
		p.method, _ = parseMethod(pick(random, "MatchString", "FindStringSubmatch"))
		parsed, _ := syntax.Parse(p.Pattern, syntax.Perl)
		tree := normalize(parsed, p.wants)
		if p.samples = samplesOf(tree); p.method.result == yesOrNo {
			tree = trimmed(tree)
		}
		if m := p.scanner(Scanner, tree); m != nil {
			if planned++; !m.agrees() {
				t.Errorf("the steps of %#q differ from the regexp", p.Pattern)
			}
		}
	}
	if planned < *randomPatterns/3 {
		t.Errorf("only %d patterns of %d have steps", planned, *randomPatterns)
	}
}

// A shortcut's own check on samples could hide a wrong answer, so this compares the groups on all short texts.
func TestSimplerPatternsWithTheSameGroups(t *testing.T) {
	t.Parallel()
	random, same := rand.New(rand.NewPCG(*randomSeed, 3)), 0
	texts := []string{""}
	for i := 0; len(texts) < 400; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+"b", texts[i]+"-", texts[i]+"k")
	}
	for range *randomPatterns {
		p := &problem{Request: Request{Pattern: "^(" + randomPattern(random, 1) + ")(" + randomPattern(random, 1) + ")?$"}}
		p.regexp, p.method = regexp.MustCompile(p.Pattern), method{result: firstMatch, groups: true}
		parsed, _ := syntax.Parse(p.Pattern, syntax.Perl)
		tree := normalize(parsed, p.wants)
		part := withoutOneOption(tree, func(*node) int { return random.IntN(3) }, 2)
		m := p.scanner(Shortcut, part)
		if m == nil || !haveSameGroups(tree, part) {
			continue
		}
		same++
		for _, text := range texts {
			got := m.find(&trial{text: text, seen: map[event]bool{}})
			if want := p.regexp.FindStringSubmatchIndex(text); got != nil && !slices.Equal(got, want) {
				t.Fatalf("%#q on %q: got %v, want %v", p.Pattern, text, got, want)
			}
		}
	}
	if same < *randomPatterns/10 {
		t.Errorf("only %d patterns of %d have a part with the same groups", same, *randomPatterns)
	}
}

// The generated tests run on their seeds, and each function on every short text over a few characters and on random longer ones.
const comparison = `
func texts() []string {
	parts := []string{"a", "b", "k", "-", "\n", "é", "\xc3", "\u212a", "A", " ", "\xa9", "É", "1", ".", "<", ">"}
	all := []string{""}
	for i := 0; len(all) < 2800; i++ {
		for _, part := range parts[:7] {
			all = append(all, all[i]+part)
		}
	}
	for state := uint32(1); len(all) < 3600; {
		text := ""
		for len(text) < len(all)%14 {
			state = state*1664525 + 1013904223
			text += parts[(state>>24)%uint32(3+len(all)/14%14)]
		}
		all = append(all, text)
	}
	return all
}

var allTexts = texts()

func compare(t *testing.T, pattern string, samples []string, call func(s string, n int) (got, want interface{})) {
	for i, s := range append(samples, allTexts...) {
		if got, want := call(s, i%5-2); !reflect.DeepEqual(got, want) {
			t.Fatalf("%#q on %q: got %#v, want %#v", pattern, s, got, want)
		}
	}
}`

func TestGeneratedCodeEqualsTheRegexp(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*randomSeed, 2))
	var requests []Request
	for _, each := range everydayPatterns {
		req := randomRequest(random, each.pattern)
		req.Method, req.MayBeLongest = each.method, false
		requests = append(requests, req)
	}
	for range *randomPatterns {
		pattern := fmt.Sprintf(pick(random, "%s", "%s", "^%s", "%s$", "^%s$"), randomPattern(random, random.IntN(3)))
		requests = append(requests, randomRequest(random, pattern))
	}

	code := &testScope{byName: map[string]string{}}
	tests := &testScope{byName: map[string]string{}, list: []string{comparison}}
	kinds := map[Kind]int{}
	for i, req := range requests {
		matchers, _ := Compile(req)
		for j, m := range matchers {
			kinds[m.Kind]++
			f := m.Write(code, Site{Subject: fmt.Sprintf("P%d_%d", i, j), Label: "a pattern", CanClone: i%2 == 0})
			compiled, longest := fmt.Sprintf("regexp.MustCompile(%q)", req.Pattern), ""
			if req.MayBeLongest {
				longest = "re.Longest()"
			}
			m.WriteTest(tests, f, compiled)
			text, second := "s", m.second().sample
			if m.method.bytes {
				text = "[]byte(s)"
			}
			if m.method.expands && !req.HasTemplate {
				second = m.method.literal(pick(random, "", "[$0]"))
			}
			tests.list = append(tests.list, fmt.Sprintf(`func Test_%s(t *testing.T) {
				re := %s
				%s
				compare(t, re.String(), []string{%s}, func(s string, n int) (got, want interface{}) { return %s, re.%s(%s) })
			}`, f.Name, compiled, longest, quoteAll(m.seeds), f.call(text, second), req.Method, list(text, second)))
		}
	}
	if kinds[Scanner] < len(requests)/2 || kinds[Filter] == 0 || kinds[Shortcut] == 0 {
		t.Errorf("too few matchers of some kind for %d requests: %v", len(requests), kinds)
	}

	dir := t.TempDir()
	matchers, _ := File("package p", code.list)
	fuzzTests, _ := File("package p", tests.list)
	for name, content := range map[string]string{"go.mod": "module p\n\ngo 1.12\n", "p.go": matchers, "p_test.go": fuzzTests} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	run := exec.CommandContext(t.Context(), "go", "test", "-gcflags=-N -l", "-ldflags=-w", "-vet=assign,bools,printf,unreachable", ".")
	run.Dir = dir
	if out, err := run.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
