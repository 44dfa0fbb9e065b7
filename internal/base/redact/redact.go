// Package redact keeps secrets out of stored runs and reports.
//
// A secret is recognised in one of three ways: it is known, because this process was given it in
// its environment, arguments or headers; it has the shape of one, as a password in a URL has; or it
// follows a name such as "password". Text uses the first two, and is safe for source code and for
// whet's own sentences. Output uses all three, and is for what a program wrote.
//
// Known secrets are known only to the process that captures, so evidence is masked when it is
// stored. Package rawfile does that for profiles, dumps and traces.
//
// The probe package imports this one, so it must import only the standard library.
package redact

import (
	"regexp"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// span is the place of a secret in a text.
type span struct {
	start, end int
	name       string // what the text calls it, if anything
}

// Text masks the known secrets, and the values that have the shape of one.
func Text(text string) string {
	return hide(text, append(findKnown(text), findShapes(text)...))
}

// InSource reports whether source code shows a secret. An address with a stock password is none.
func InSource(text string) bool {
	return slices.ContainsFunc(append(findKnown(text), findShapes(text)...), func(s span) bool { return !isStock(text[s.start:s.end]) })
}

// Output is Text for what a program wrote. It also masks the values that follow a secret's name,
// and the labels in a panic.
func Output(text string) string {
	text = DumpLabels(text)
	return hide(text, slices.Concat(findKnown(text), findShapes(text), findNamed(text)))
}

// Field masks the value of a label, or the message of a log's category.
func Field(name, value string) string {
	if holdsSecret(name, value) {
		return Mask
	}
	return Output(value)
}

// Shorten returns at most so many bytes of a program's output. It masks first, because the first
// half of a secret would no longer be recognised.
func Shorten(text string, most int) string {
	const longestSecret = 16 << 10
	text = Output(text[:min(len(text), most+longestSecret)])
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}

// Overwrite is Text for binary data. Each secret keeps its length, so that the data can still be decoded.
func Overwrite(data []byte) []byte {
	text, out := string(data), slices.Clone(data)
	for _, s := range append(findKnown(text), findShapes(text)...) {
		copy(out[s.start:], strings.Repeat("x", s.end-s.start))
	}
	return out
}

// hide replaces the spans, and joins those that overlap.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	end := 0
	for i, s := range spans {
		if i == 0 || s.start > end {
			out.WriteString(text[end:s.start] + Mask)
		}
		end = max(end, s.end)
	}
	return out.String() + text[end:]
}

// Args masks the secrets in command-line arguments, also those given as name=value or -name value.
func Args(args []string) []string {
	masked := make([]string, len(args))
	for i, arg := range args {
		masked[i] = hide(arg, append(findKnown(arg), findInArgument(args, i)...))
	}
	return masked
}

// switchFlag is a flag such as -no-auth. What follows it is an argument of its own.
var switchFlag = lazy(`^--?(?:no|use|skip|enable|disable|require)[-_]`)

func findInArgument(args []string, i int) []span {
	arg := args[i]
	if i > 0 && !strings.HasPrefix(arg, "-") {
		flag := args[i-1]
		if strings.HasPrefix(flag, "-") && isName(flag) && !switchFlag().MatchString(flag) && holdsSecret(flag, arg) {
			return []span{{0, len(arg), flag}}
		}
	}
	if name, value, _ := strings.Cut(arg, "="); isName(name) && holdsSecret(name, value) {
		return []span{{len(name) + 1, len(arg), name}}
	}
	return findInValue(arg)
}

// findInValue finds the secrets in one argument or variable, which may be an address with a login.
func findInValue(value string) []span {
	return slices.Concat(findShapes(value), findNamed(value), bareLogin.find(value))
}

// Matches reports whether masked is text with some parts masked. It holds whichever rules, and
// whichever environment, did the masking.
func Matches(masked, text string) bool {
	_, ok := hiddenParts(masked, text)
	return ok
}

// Restore reports whether the given arguments are those that were stored with masks. If so, what the
// masks stood for is known from now on.
func Restore(stored, given []string) bool {
	if !slices.EqualFunc(stored, given, Matches) {
		return false
	}
	for i := range stored {
		parts, _ := hiddenParts(stored[i], given[i])
		for _, part := range parts {
			Also(part)
		}
	}
	return true
}

func hiddenParts(masked, text string) (parts []string, ok bool) {
	if masked == text || !strings.Contains(masked, Mask) {
		return nil, masked == text
	}
	pattern, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(masked), regexp.QuoteMeta(Mask), `(.+)`) + `$`)
	if err != nil {
		return nil, false
	}
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return nil, false
	}
	return match[1:], true
}
