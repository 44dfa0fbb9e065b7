package rules_test

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

var (
	placeholder = regexp.MustCompile(`\{(call|code|variable|loop|function)\}`)
	word        = regexp.MustCompile(`\w+`)
	article     = regexp.MustCompile(`\b(in|of|from|with|to|or|use|for) a\b`)
	lineNumber  = regexp.MustCompile(`lines? \d`)
)

// checkAdvice fails unless the advice for a hit names something in its function.
func checkAdvice(t *testing.T, fn *source.Func, hit *rules.Hit) {
	t.Helper()
	advice := hit.Advice()
	// A variable may be called "a", and so is the article.
	words := word.FindAllString(article.ReplaceAllString(advice, ""), -1)
	namesCode := lineNumber.MatchString(advice)
	for n := range ast.Preorder(fn.Decl) {
		if id, ok := n.(*ast.Ident); ok {
			namesCode = namesCode || slices.Contains(words, id.Name)
		}
	}
	if !namesCode || placeholder.MatchString(advice) {
		t.Errorf("the advice for %s names nothing in it: %s", fn.Decl.Name, advice)
	}
}

func TestAGuessHasNoPlaceholder(t *testing.T) {
	for _, rule := range rules.All() {
		if rule.Guess != nil && strings.Contains(rule.Guess.Advice, "{") {
			t.Errorf("%s: %s", rule.Name, rule.Guess.Advice)
		}
	}
}
