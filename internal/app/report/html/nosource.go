package html

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Any text in a result may quote the code, and results keep gaining fields. So a page without
// source has only the texts that this file lists. Every other string is emptied, wherever it is.

// keptFields says what stays of a string field, by "Type.Field", or by ".Field" for any type.
var keptFields = fieldsBy(
	// These are names, or whet's own constants.
	keep(verbatim, `
		.File .Package .Module .Route .Rule .Kind .Status .Verdict .Metric .Per
		Story.Subject Run.ID Run.Patterns Run.GoVersion Run.Platform Origin.Store
		Finding.ID Finding.Cost Finding.Standing Fix.ID Check.Name Flaw.Kind Judgement.FailOn
		Benchmark.Name Benchmark.Metrics Benchmark.Source Weight.Name Comparison.Name Move.Name Figure.Name
		Side.Name Side.Commit Side.GoVersion Contrast.Broken Contrast.Unmeasured Gate.Failures Gate.Undecided
		Bisection.Name Bisection.Commit BisectStep.Commit BisectStep.Outcome
		Verification.Behaviour Verification.Speed Verification.Patch
		Trial.Setting Trial.Outcome Winner.Env Winner.Toolchain Winner.Get Winner.Files
		Usage.Ended Usage.Signal Traffic.Scope Replica.URL Growth.Replica Input.Name Input.Kinds
		Dump.Source Goroutines.State GCLog.Source GCLog.Trend
		Trace.Source Wake.Reason Span.Name Wait.Part Logs.Category
		Load.Statuses Load.ErrorKinds LoadJob.Name LoadJob.Subject Shard.Host
		Mirror.Uncopied Mirrored.URL Difference.Field`),
	keep(stack.Elided, `.Function Wake.From Wake.To Verification.Vouched`),
	// These are whet's account of a measurement. They are not about the code, but can end in what another program said.
	keep(plainStart, `
		Gap.What Gap.Why Gap.Remedy Error.Cause Error.Remedy Load.Warnings Mirror.Warnings Difference.Why
		Mechanism.Name Replica.Differs Trial.Reason Winner.Summary Winner.Caveats Bisection.Suspects`),
)

type textFilter = func(string) string

func verbatim(text string) string { return text }

func keep(filter textFilter, fields string) map[string]textFilter {
	filters := map[string]textFilter{}
	for field := range strings.FieldsSeq(fields) {
		filters[field] = filter
	}
	return filters
}

func fieldsBy(groups ...map[string]textFilter) map[string]textFilter {
	all := map[string]textFilter{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

// plainWord matches a word, a number, a path, a flag or a function's name, with the punctuation of a sentence around it.
var plainWord = regexp.MustCompile("^(`whet|`go|\\(?([\\pL\\pN_./@%×-]|\\.\\(\\*\\w+\\)|\\d,\\d)+('s?)?)`?\\)?[.,;:]?$")

// plainStart keeps a sentence up to the first word that could be code, or the colon after which another program is quoted.
func plainStart(text string) string {
	fields := strings.Fields(text)
	for i, word := range fields {
		if !plainWord.MatchString(word) || (i > 0 && strings.HasSuffix(fields[i-1], ":")) {
			return strings.Join(append(fields[:i], "…"), " ")
		}
	}
	return text
}

// keepListed applies a filter to the strings in a value. With no filter it empties them. A struct's fields each have their own.
func keepListed(v reflect.Value, filter textFilter) {
	switch v.Kind() {
	case reflect.String:
		if filter == nil {
			v.SetZero()
		} else {
			v.SetString(filter(v.String()))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			keepListed(v.Elem(), filter)
		}
	case reflect.Slice, reflect.Array:
		if filter == nil && v.Type().Elem().Kind() == reflect.String {
			v.SetZero()
		}
		for i := range v.Len() {
			keepListed(v.Index(i), filter)
		}
	case reflect.Map, reflect.Interface:
		if filter == nil { // a listed map has names for keys, and numbers or paths for values
			v.SetZero()
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			filter, listed := keptFields[v.Type().Name()+"."+field.Name]
			if !listed {
				filter = keptFields["."+field.Name]
			}
			if field.IsExported() {
				keepListed(value, filter)
			}
		}
	}
}

// removeSource leaves only names in the story. Where a sentence is needed, it puts a general one in its place.
func (p *page) removeSource() {
	const leftOut = "the details are left out with the source"
	caveats := map[string]bool{}
	if o := p.Optimization; o != nil {
		o.Patches = nil
		for _, f := range o.Fixes {
			caveats[f.ID] = f.Caveat != ""
		}
	}
	before := slices.Clone(p.findings())
	keepListed(reflect.ValueOf(&p.Story), nil)

	for i := range p.findings() {
		f := &p.Diagnosis.Findings[i]
		rule := p.Rules[f.Rule]
		f.Message = cmp.Or(rule.Message, f.Rule)
		if before[i].Advice != "" {
			f.Advice = rule.Advice
		}
	}
	if o := p.Optimization; o != nil {
		for i := range o.Fixes {
			f := &o.Fixes[i]
			f.Reason = failedCheck(f.Checks)
			if caveats[f.ID] {
				f.Caveat = "it could cost more on other inputs; " + leftOut
			}
		}
	}
	if v := p.Verification; v != nil {
		v.Reason = failedCheck(words.Checks(v))
		for i := range v.Differences {
			v.Differences[i].What = "the old code and the new differ"
		}
		for i := range v.Unchecked {
			v.Unchecked[i].Why = "nothing compared this; " + leftOut
		}
	}
}

func failedCheck(checks []result.Check) string {
	if c, failed := result.FirstFailure(checks); failed {
		return "it failed the check " + c.Name
	}
	return ""
}

// symbol is a function's name as the page may have it. Type arguments can hold a whole struct, with its tags.
func (r *Report) symbol(name string) string {
	if r.NoSource {
		return stack.Elided(name)
	}
	return name
}
