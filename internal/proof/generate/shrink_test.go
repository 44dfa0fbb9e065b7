package generate

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

func TestShrink(t *testing.T) {
	list := &wire.Node{Kind: reflect.Slice, Spare: 4}
	for i := range 300 {
		list.Kids = append(list.Kids, number(i))
	}
	made := &wire.Node{Ref: "s0r0"}
	options := script(wire.Step{Wait: 90 * time.Minute, Then: wire.ChangeResults}, wire.Step{Wait: time.Second})
	options.Fail = "write"
	withReal := newFake(instrument.Target{}, func(p *probe, s *store) bool { return p.changed && s.Values != nil }, newStore)
	withReal.reals = map[string]func() any{"real": func() any { return newStore(nil) }}
	withReal.addCall(0, &wire.Node{Real: "real"})

	for name, c := range map[string]struct {
		fake   *fake
		script wire.Script
		want   string
	}{
		"a number to its threshold": {
			newFake(instrument.Target{}, func(p *probe, a, b int) bool { return p.changed && a > 1234 && b < -70 }),
			script(step(0, number(1), number(2)), step(0, number(1<<40), number(-9999))), "f0(1235, -71)",
		},
		"a list to the element that matters": {
			newFake(instrument.Target{}, func(p *probe, list []int) bool { return p.changed && slices.Contains(list, 170) }),
			script(step(0, list)), "f0({170})",
		},
		"a document that must stay valid": {
			newFake(instrument.Target{}, func(p *probe, s string) bool {
				return p.changed && json.Valid([]byte(s)) && strings.Contains(s, "null")
			}),
			script(step(0, text(`[{"sku":"AB","tags":["new","sale"]},{"sku":"CD","n":[1,2,3]},null]`))), `f0("[null]")`,
		},
		"keys that must stay equal": {
			newFake(instrument.Target{}, func(p *probe, s *store, key string, n int) string {
				return s.cached(p, key, strings.Repeat("x", min(n, 1)))
			}, newStore),
			script(step(1), step(1), step(0, made, text("a key"), number(0)), step(0, made, text("a key"), number(9))),
			`f1(); f0(step0, "", 0); f0(step0, "", 1)`,
		},
		"waits and failures": {
			newFake(instrument.Target{}, func(p *probe) bool { return p.changed && p.now > 30*time.Second }),
			options, "wait 1m0s; f0()",
		},
		"a real value to a constructed one": {withReal, script(step(0, &wire.Node{Real: "real"})), "f1(); f0(step0)"},
	} {
		before := describe(c.script)
		if got := describe(New(c.fake.plan, c.fake.catalog, 1).Shrink(c.script, c.fake.differs)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if describe(c.script) != before {
			t.Errorf("%s: the given script was modified", name)
		}
	}
}

func TestShrinkIsBoundedAndKeepsConstants(t *testing.T) {
	f := library()
	s := script(step(1), step(2, &wire.Node{Ref: "s0r0"}, &wire.Node{Nil: true}, text("  ")))
	g := New(f.plan, f.catalog, 1)
	got := g.Shrink(s, func(s wire.Script) bool { return len(s.Steps) == 2 })
	if want := `f1(); f2(step0, nil, "  ")`; describe(got) != want {
		t.Errorf("got %s, want %s", describe(got), want)
	}

	tries := 0
	g.Shrink(script(step(0, &wire.Node{Nil: true}, text(strings.Repeat("{abc}, ", 5000))), step(0, nil, text(strings.Repeat("x", 9000)))),
		func(wire.Script) bool {
			tries++
			return false
		})
	if tries != mostTries {
		t.Errorf("it tried %d scripts, want %d", tries, mostTries)
	}
}
