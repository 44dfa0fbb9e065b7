package needless

import (
	"cmp"
	"go/ast"
	"go/types"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/patterns"
	"whet.example/whet/internal/rules/query"
)

// This file puts the matchers of a site into its package, and has the site call them.

const matchersHeader = `// The functions in this file do the work of regexps in less time. Each is for one pattern, and has a
// fuzz test that compares it with the regexp. If a pattern changes, change its function or call the
// regexp again. The scan functions take a position in the text, and hand on the -1 of a step that failed.

`

const matcherTestsHeader = "// These tests hold each function that stands for a regexp equal to that regexp.\n\n"

// matcherFile is a patterns.Scope for one of the two files that a package gets.
type matcherFile struct {
	*engine.Rewriter
	name, header string
}

func (f matcherFile) Declare(name string, code func(string) string) string {
	name = f.SharedName(name, code)
	content, outside := patterns.File(f.header+"package "+f.Package.Name, []string{code(name)})
	for _, used := range outside {
		if types.Universe.Lookup(used) != nil && f.Package.Types.Scope().Lookup(used) != nil {
			f.Fail("the rewrite needs the predeclared %s, and that name means something else here", used)
		}
	}
	f.AddFile(f.name, content)
	return name
}

func filesOf(r *engine.Rewriter) (code, tests matcherFile) {
	code, tests = matcherFile{r, "matchers.go", matchersHeader}, matcherFile{r, "matchers_test.go", matcherTestsHeader}
	if !r.Allows("go1.18") {
		tests.header = "//go:build go1.18\n// +build go1.18\n\n" + tests.header
	}
	return code, tests
}

// variant returns the rewrite that takes each target's matcher of this number, or its last.
func (s *patternSite) variant(number int) func(*engine.Rewriter) error {
	return func(r *engine.Rewriter) error {
		targets, err := s.targets()
		if err != nil {
			return err
		}
		function, err := s.declare(r, targets, number)
		if err != nil {
			return err
		}
		if found := r.Lookup(function.Name, s.Node().Pos()); found != nil && found.Parent() != r.Package.Types.Scope() {
			return engine.Withhold("the rewrite needs the name %s, and that means something else here", function.Name)
		}
		call := engine.Join(function.Name + "(")
		if function.TakesRegexp {
			call = engine.Join(call, s.receiver, ", ")
		}
		if call = engine.Join(call, s.text(r)); function.TakesSecond {
			call = engine.Join(call, ", ", s.args[1])
		}
		r.Replace(s.Node(), engine.Join(call, ")"))
		for _, t := range targets {
			what := [...]string{
				patterns.Scanner:  "do the work of %s in plain code",
				patterns.Filter:   "skip %s for text that cannot match",
				patterns.Shortcut: "accept the plainest matches of %s without the regexp",
			}[t.matcher(number).Kind]
			_ = r.Done(what, t.label())
		}
		return nil
	}
}

func (t *target) matcher(number int) *patterns.Matcher {
	return t.matchers[min(number, len(t.matchers)-1)]
}

// declare adds the matchers and their tests, and returns the function that the site is to call.
func (s *patternSite) declare(r *engine.Rewriter, targets []*target, number int) (patterns.Function, error) {
	code, tests := filesOf(r)
	write := func(t *target, differs string) patterns.Function {
		m := t.matcher(number)
		function := m.Write(code, patterns.Site{Subject: s.subject(t), Label: t.label(), Differs: differs, CanClone: r.Allows("go1.18")})
		m.WriteTest(tests, function, s.inTest(t))
		return function
	}
	if len(s.origins.List) == 1 {
		differs, err := s.guard(code, targets[0])
		return write(targets[0], differs), err
	}

	byIdentity := s.allHaveNames(s.busiest(s.origins.List))
	var cases []patterns.Case
	for _, t := range targets {
		if byIdentity {
			cases = append(cases, patterns.Case{Value: t.Global, Function: write(t, "")})
		} else if s.origins.NeverPOSIX || readsAlikeInPOSIX(t.Pattern) {
			cases = append(cases, patterns.Case{Value: quotePattern(t.Pattern), Function: write(t, "")})
		} else if t.Global != "" {
			cases = append(cases, patterns.Case{Value: quotePattern(t.Pattern), Function: write(t, "re != "+t.Global)})
		} else {
			return patterns.Function{}, errMayBePOSIX
		}
	}
	expression := "re.String()"
	if byIdentity {
		expression = "re"
	}
	return targets[0].matcher(number).Dispatch(code, "Pattern", expression, cases), nil
}

var errMayBePOSIX = engine.Withhold("other code could set it to a regexp from CompilePOSIX, which reads the same pattern in another way")

// isDirect reports whether the site names the target's variable itself, so that nothing is lost if it no longer does.
func (s *patternSite) isDirect(t *target) bool {
	return s.origins.Complete && t.isKnownByName() && types.ExprString(ast.Unparen(s.receiver)) == t.Global && !s.f.IsLocal(s.receiver)
}

// isKnownByName reports whether the regexp that Global gives is sure to work as the pattern says.
func (t *target) isKnownByName() bool { return t.isUnchanged && t.Global != "" && !t.IsPresumed }

// guard returns the condition under which re, the regexp that the site has, may not be the target as it was compiled.
func (s *patternSite) guard(code matcherFile, t *target) (string, error) {
	const longestQuoted = 80
	switch {
	case s.isDirect(t):
		return "", nil
	case t.isKnownByName():
		return "re != " + t.Global, nil
	}
	needsIdentity := !s.origins.NeverPOSIX && !readsAlikeInPOSIX(t.Pattern)
	original, source := t.Global, quotePattern(t.Pattern)
	if t.Holder != nil && query.IsRegexp(t.Holder.Type()) && s.flow().SoleInitializer(t.Holder) == t.Compile {
		keep := func(suffix, what, value string) string {
			return code.Declare("original"+s.subject(t)+suffix, func(name string) string {
				return "// " + name + " is " + what + ", which other code can change.\nvar " + name + " = " + value
			})
		}
		if needsIdentity && original == "" {
			original = keep("", "the first value of "+t.Holder.Name(), t.Holder.Name())
		}
		if len(source) > longestQuoted && !t.IsPresumed {
			source = keep("Source", "the first pattern of "+t.Holder.Name(), t.Holder.Name()+".String()")
		}
	}
	if literal := source; len(literal) > longestQuoted && t.IsPresumed {
		source = code.Declare("expected"+s.subject(t)+"Source", func(name string) string {
			return "// " + name + " is the pattern of " + t.label() + ", unless -ldflags=-X sets a part of it.\nconst " + name + " = " + literal
		})
	}
	switch {
	case !needsIdentity:
		return "re.String() != " + source, nil
	case original == "":
		return "", errMayBePOSIX
	}
	return "re != " + original + " || re.String() != " + source, nil
}

// readsAlikeInPOSIX reports whether a regexp with this source matches the same texts, however it was compiled.
func readsAlikeInPOSIX(pattern string) bool {
	posix, err := syntax.Parse(pattern, syntax.POSIX)
	perl, _ := syntax.Parse(pattern, syntax.Perl)
	return err != nil || posix.String() == perl.String()
}

func quotePattern(pattern string) string {
	if strconv.CanBackquote(pattern) && !strings.ContainsFunc(pattern, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return "`" + pattern + "`"
	}
	return strconv.Quote(pattern)
}

// inTest returns an expression by which a test gets the regexp. The package's own, where it has a name, makes the
// test fail when the pattern is edited.
func (s *patternSite) inTest(t *target) string {
	name := t.Global
	if name == "" && t.Holder != nil && s.flow().SoleInitializer(t.Holder) == t.Compile {
		name = t.Holder.Name()
	}
	// Among several regexps, it is the dispatcher and not the function that tests for a pattern which the linker has set.
	if name == "" || name == "f" || (t.IsPresumed && len(s.origins.List) > 1) {
		return "regexp.MustCompile(" + quotePattern(t.Pattern) + ")"
	}
	return name
}

func (t *target) label() string {
	if t.Holder == nil {
		return "a constant pattern"
	}
	return t.Holder.Name()
}

// subject makes a name such as emailRegexp, reEmail or EMAIL_PATTERN into Email.
func (s *patternSite) subject(t *target) string {
	var words []string
	if t.Holder != nil {
		words = wordsOf(t.Holder.Name())
	}
	var subject string
	for _, word := range words {
		switch strings.ToLower(word) {
		case "r", "re", "rx", "rgx", "reg", "regex", "regexp", "exp", "expr", "ex", "pat", "pattern", "match", "matcher":
		default:
			subject += query.UpperFirst(word)
		}
	}
	return cmp.Or(subject, "For"+query.UpperFirst(s.f.Decl.Name.Name))
}

func wordsOf(name string) (words []string) {
	if name == strings.ToUpper(name) && strings.Contains(name, "_") {
		name = strings.ToLower(name)
	}
	for part := range strings.SplitSeq(name, "_") {
		letters, start := []rune(part), 0
		for i := 1; i <= len(letters); i++ {
			isLast := i+1 >= len(letters)
			if i == len(letters) || unicode.IsUpper(letters[i]) && (!unicode.IsUpper(letters[i-1]) || !isLast && unicode.IsLower(letters[i+1])) {
				words, start = append(words, string(letters[start:i])), i
			}
		}
	}
	return words
}
