package partial_test

import (
	"fmt"
	"go/types"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/source"
)

func aboutFirstParameter(fn *source.Func) partial.Question {
	return partial.Question{Func: fn, Subject: fn.Decl.Type.Params.List[0].Names[0]}
}

func anyOutcome(*partial.Outcome) bool { return true }

func spellSet(set partial.ByteSet) string {
	var text []byte
	for _, r := range set.Ranges() {
		text = append(text, r.First)
		if r.Last > r.First {
			text = append(text, '-', r.Last)
		}
	}
	return strconv.Quote(string(text))
}

func answer(q partial.Question, kind string) string {
	var o *partial.Outcome
	var err error
	switch kind {
	case "text":
		o, err = q.IfPlainText(anyOutcome)
	case "unchanged":
		o, err = q.IfPlainText(func(o *partial.Outcome) bool { return !o.Results[0].IsConstant })
	case "empty":
		o, err = q.IfEmpty()
	case "int":
		o, err = q.IfOfType(types.Typ[types.Int])
	case "character":
		var all []*partial.Outcome
		if all, err = q.IfASCII(); err == nil {
			o = all[0]
		}
	}
	if err != nil {
		return "no: " + err.Error()
	}
	var results []string
	for _, result := range o.Results {
		if result.Copied {
			result.Code = "copy of " + result.Code
		}
		results = append(results, result.Code)
	}
	text := strings.Join(results, ", ")
	for _, name := range o.NotNil {
		text += " if " + name + " != nil"
	}
	if o.NotEmpty {
		text += ", not empty,"
	}
	switch {
	case o.Bytes == partial.ASCII:
		return text
	case o.Bytes.Has(0):
		return text + " without " + spellSet(partial.ASCII.Without(o.Bytes))
	}
	return fmt.Sprint(text, " of ", spellSet(o.Bytes))
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/outcomes.txtar")
	fixture.Must(t, err)
	for _, fn := range fixture.New(t, "-- in.go --\n"+string(archive.Files[0].Data)).Funcs("in.go") {
		kind, want, ok := strings.Cut(strings.TrimSpace(fn.Decl.Doc.Text()), ": ")
		if !ok {
			continue
		}
		got := answer(aboutFirstParameter(fn), kind)
		reason, isRefusal := strings.CutPrefix(want, "no: ")
		if got != want && (!isRefusal || !strings.HasPrefix(got, "no: ") || !strings.Contains(got, reason)) {
			t.Errorf("%s:\n got %s\nwant %s", fn.Decl.Name, got, want)
		}
	}
}
