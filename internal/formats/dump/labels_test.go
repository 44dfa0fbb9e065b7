package dump

import (
	"flag"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"whet.example/whet/internal/formats/stack"
)

const waiting = "\nmain.g(...)\n\t/c.go:20\ncreated by main.main in goroutine 1\n\t/c.go:4 +0x2\n"

const labelled = `goroutine 7 [chan send (leaked), 2 minutes] {route: "/users/{id}", tenant: acme}:` + waiting

func ownLabels(d Dump) map[string]string {
	labels := map[string]string{}
	for _, l := range d.Labels(0) {
		if l.Key != stateLabel && l.Key != minutesLabel && l.Key != creatorLabel && l.Key != createdAtLabel && l.Key != idLabel {
			labels[l.Key] = l.Text
		}
	}
	return labels
}

func TestLabelsOfEachRelease(t *testing.T) {
	for header, want := range map[string]map[string]string{
		`[select]:`: {},
		`[select labels:{"route": "/a]: b", "n": "1"}]:`:            {"route": "/a]: b", "n": "1"},
		`[select] {route: "/users/{id}", tenant: acme}:`:            {"route": "/users/{id}", "tenant": "acme"},
		`[select, locked to thread] {"a b": , file: x.go, "é": 1}:`: {"a b": "", "file": "x.go", "é": "1"},
		`[select] {q: "goroutine 9 [running]: main.f() /d.go:1"}:`:  {"q": "goroutine 9 [running]: main.f() /d.go:1"},
		`[select] {state: Ohio, minutes: 90}:`:                      {"label_state": "Ohio", "label_minutes": "90"},
		`[select] {tenant: acme, route: "/us`:                       {"tenant": "acme"},
		`[select] {tenant: ac`:                                      {},
	} {
		dumps := parse("2026-01-02T03:04:05Z pod goroutine 7 " + header + waiting)
		if len(dumps) != 1 || !maps.Equal(ownLabels(dumps[0]), want) {
			t.Errorf("%s: got %+v", header, dumps)
			continue
		}
		if g := Groups(dumps[0].Set); len(g) != 1 || g[0].State != "select" || g[0].Minutes != 0 || len(g[0].Frames) != 1 {
			t.Errorf("%s: got %+v", header, g)
		}
	}
}

func TestAnyLabelComesBack(t *testing.T) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	printed := func(text string) string {
		if strings.Trim(text, unquotedInLabels) == "" {
			return text
		}
		return strconv.QuoteToASCII(text)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a.go:1 ,{}"\]\\]*`))
		key, value := "k"+text.Draw(t, "key"), text.Draw(t, "value")
		dumps := parse(fmt.Sprintf("goroutine 7 [select] {%s: %s, z: 1}:%s", printed(key), printed(value), waiting))
		if len(dumps) != 1 || dumps[0].Broken > 0 || !maps.Equal(ownLabels(dumps[0]), map[string]string{key: value, "z": "1"}) {
			t.Fatalf("got %+v", dumps)
		}
	})
}

func TestLeakedGoroutinesAreMarked(t *testing.T) {
	profile := stack.NewBuilder(stack.Header{Kind: stack.Leaked, Types: []stack.Type{{Name: "goroutineleak", Unit: "count"}}})
	profile.Add([]stack.Frame{{Function: "runtime.gopark"}, {Function: "runtime.chansend1"}, {Function: "main.g"}}, nil, 3)
	for _, set := range []*stack.Set{parse(labelled)[0].Set, profile.Set()} {
		if state, leaked := Groups(set)[0].Waiting(); state != "chan send" || !leaked {
			t.Errorf("%s: state %q, leaked %t", set.Kind, state, leaked)
		}
	}
}
