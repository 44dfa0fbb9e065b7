package partial_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the generated functions")
	generated = flag.Int("functions", 150, "how many functions to generate")
)

// grammar makes text functions. A word in capitals stands for one of its rule's choices.
var grammar = map[string][]string{
	"BODY": {
		"return CHAIN", "t := CHAIN\nLOOP", "t := s\nLOOP", "t := s\nLOOP", "EARLY\nt := s\nLOOP",
		"b := []byte(s)\nfor i, c := range b {\nr := rune(c)\nif TEST {\nb[i] = byte(RUNE)\n}\n}\nreturn string(b)",
		"var b strings.Builder\nlast := 0\nfor i, r := range s {\nif TEST {\nb.WriteString(s[last:i])\nlast = i + 1\n}\n}\nb.WriteString(s[last:])\nreturn b.String()",
	},
	"EARLY": {
		`if s == "" { return "empty" }`, `if s == "" { return "" }`, `if len(s) > 3 { return s }`, `if s[0] == '-' { return "" }`,
		`if strings.Contains(s, WORD) { return "found" }`, `if s == WORD { return "equal" }`, `if len(s) > 0 && s[len(s)-1] == CHAR { s = s[:len(s)-1] }`,
		`if strings.HasPrefix(s, WORD) { s = s[1:] }`, `if pattern.MatchString(s) { return "" }`,
	},
	"CHAIN": {
		"s", "s", "strings.ToLower(CHAIN)", "strings.ToUpper(CHAIN)", "strings.TrimSpace(CHAIN)", "strconv.Quote(CHAIN)", "WORD + CHAIN", "CHAIN + WORD",
		"strings.Trim(CHAIN, WORD)", "strings.TrimLeft(CHAIN, WORD)", "strings.TrimPrefix(CHAIN, WORD)", "strings.TrimSuffix(CHAIN, WORD)",
		"strings.ReplaceAll(CHAIN, WORD, WORD)", "string([]rune(CHAIN))", "strings.Join(strings.Split(CHAIN, WORD), WORD)", "replacer.Replace(CHAIN)",
		"strings.Map(func(r rune) rune { if TEST { return RUNE }; return r }, CHAIN)", "strings.TrimFunc(CHAIN, func(r rune) bool { return TEST })",
		`pattern.ReplaceAllString(CHAIN, "")`, "url.QueryEscape(CHAIN)",
	},
	"LOOP": {
		"var out []byte\nn, flag, prev := 0, false, ' '\nHEADER\nSTEP\nSTEP\n}\n_, _, _, _ = n, flag, prev, out\nEND",
		"out := make([]byte, 0, len(t))\nn, flag, prev := 0, true, 'a'\nHEADER\nSTEP\nCOPY\n}\n_, _, _, _ = n, flag, prev, out\nEND",
		"var out []byte\nn, flag, prev := 0, false, ' '\nHEADER\nSTEP\nCOPY\nSTEP\n}\n_, _, _, _ = n, flag, prev, out\nEND",
	},
	"HEADER": {
		"for i, r := range t { _, _ = i, r", "for i, r := range []rune(t) { _, _ = i, r", "for i := 0; i < len(t); i++ { r := rune(t[i]); _ = r",
		"for i := range len(t) { r := rune(t[i]); _ = r", "for i := 1; i < len(t); i++ { r := rune(t[i]); _ = r", "for i := 0; i < len(t); i += 2 { r := rune(t[i]); _ = r",
		"for i := len(t) - 1; i >= 0; i-- { r := rune(t[i]); _ = r", "for i := 0; i < len(t)-1; i++ { r := rune(t[i]); _ = r", "for i := 0; i <= len(t); i++ { r := rune(t[i]); _ = r",
	},
	"COPY": {"out = append(out, byte(r))", "out = append(out, string(r)...)", "out = append(out, t[i])", "out = append(out, t[i:i+1]...)", "out = append(out, byte(RUNE))"},
	"STEP": {
		"n++", "prev = r", "flag = TEST", "if COND { ACTION }", "if COND { ACTION }", "if COND { ACTION }", "if COND { ACTION } else { ACTION }", "n += widths[r&127]",
	},
	"ACTION": {"continue", "break", "COPY", "r = RUNE", "flag = !flag", "n++", "return t", `return ""`, "out = append(out, CHAR)", "_ = append(out, 'x')", "out = out[:0]", "_ = t[i+1]"},
	"COND":   {"TEST", "TEST", "TEST", "TEST && COND", "TEST || COND", "i == 0", "i > 2", "flag", "prev == r", "n > 2", "i+1 < len(t) && t[i+1] == CHAR", "len(out) > 0"},
	"TEST": {
		"r == CHAR", "r == CHAR", "r < CHAR", "r > CHAR", "unicode.IsUpper(r)", "!unicode.IsLetter(r)", "unicode.IsSpace(r)", "r >= 128", "special[r]",
		"strings.ContainsRune(WORD, r)", "r%7 == 1", "unicode.Is(unicode.Sm, r)", "byte(r)-'0' < 10",
	},
	"RUNE": {"r", "unicode.ToLower(r)", "unicode.ToUpper(r)", "CHAR", "r | 0x20", "r + 1"},
	"CHAR": {"'-'", "' '", "'a'", "'Z'", "'0'", `'"'`, "'_'"},
	"WORD": {`"-"`, `"\""`, `"a-"`, `"ab"`, `"--"`, `""`, `"é"`, `" _"`, `"0"`},
	"END":  {"return string(out)", "return string(out)", "return string(out)", "return t[:n]", "if flag { return \"\" }\nreturn string(out)", "if n != len(t) { return \"\" }\nreturn t"},
}

var ruleName = regexp.MustCompile(`\b[A-Z]{3,}\b`)

func expand(random *rand.Rand, name string, depth int) string {
	choices := grammar[name]
	if depth > 5 {
		choices = choices[:1]
	}
	return ruleName.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(inner string) string { return expand(random, inner, depth+1) })
}

const prelude = `package main

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	special  = map[rune]bool{'<': true, 'b': true}
	widths   = [128]int{'a': 1, 'b': 1, '0': 1, '-': 2}
	replacer = strings.NewReplacer("a-", "", "_", "-")
	pattern  = regexp.MustCompile("(?i)k+|-[0-9]")
	_, _, _  = url.QueryEscape, strconv.Quote, unicode.IsUpper
)
`

// checker tries each claim on every text of one or two bytes from its set, and on longer ones of a few of them.
const checker = `package main

import (
	"fmt"
	"math/rand"
)

func check(name string, f, want func(string) string, set string, notEmpty bool) {
	var s string
	defer func() {
		if r := recover(); r != nil {
			fmt.Printf("%s(%q): %v\n", name, s, r)
		}
	}()
	try := func(text []byte) {
		if s = string(text); (s != "" || !notEmpty) && f(s) != want(s) {
			panic(fmt.Sprintf("got %q, want %q", f(s), want(s)))
		}
	}
	random := rand.New(rand.NewSource(1))
	for _, c := range []byte(set) {
		try([]byte{c})
		for _, d := range []byte(set) {
			try([]byte{c, d})
		}
	}
	for range 2000 {
		few := []byte{set[random.Intn(len(set))], set[random.Intn(len(set))], set[random.Intn(len(set))]}
		text := make([]byte, random.Intn(9))
		for i := range text {
			text[i] = few[random.Intn(len(few))]
		}
		try(text)
	}
}

func main() {
CLAIMS}
`

func TestClaimsHoldWhenTheFunctionsRun(t *testing.T) {
	t.Parallel()
	random, code := rand.New(rand.NewPCG(*seed, 0)), prelude
	for i := range *generated {
		code += fmt.Sprintf("\nfunc f%d(s string) string {\n%s\n}\n", i, expand(random, "BODY", 0))
	}
	m := fixture.New(t, "-- in.go --\n"+code)
	var claims []string
	sources := map[string]string{}
	for _, fn := range m.Funcs("in.go") {
		if o, err := aboutFirstParameter(fn).IfPlainText(anyOutcome); err == nil {
			claims = append(claims, fmt.Sprintf("check(%q, %[1]s, func(s string) string { return %s }, %q, %t)\n", fn.Decl.Name.Name, o.Results[0].Code, o.Bytes.List(), o.NotEmpty))
			sources[fn.Decl.Name.Name] = fn.File.Text(fn.Decl)
		}
	}
	if len(claims) < *generated/4 {
		t.Errorf("only %d of %d functions have an outcome", len(claims), *generated)
	}
	fixture.Must(t, os.WriteFile(m.Path("main.go"), []byte(strings.Replace(checker, "CLAIMS", strings.Join(claims, ""), 1)), 0o644))
	run := exec.CommandContext(t.Context(), "go", "run", "-gcflags=-N -l", ".")
	run.Dir = m.Dir
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		name, _, _ := strings.Cut(line, "(")
		t.Errorf("%s%s", line, sources[name])
	}
	t.Logf("%d claims", len(claims))
}
