package generate

import (
	"encoding/json"
	"fmt"
	"go/constant"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

type store struct {
	Limit  int
	Values map[string]string `fake:"private"`
	Order  []string          `fake:"private"`
	Mode   int               `fake:"private"`
}

func newStore(*probe) *store { return &store{Values: map[string]string{}} }

// cached returns a value, which the new version remembers under a key.
func (s *store) cached(p *probe, key, value string) string {
	if s.Values == nil || !p.changed {
		return value
	}
	if _, ok := s.Values[key]; !ok {
		s.Values[key] = value
	}
	return s.Values[key]
}

// wrongPatches each differ on inputs that one part of the generator is there to find.
var wrongPatches = map[string]func() *fake{
	"a key that joins two texts": func() *fake {
		return newFake(instrument.Target{Strings: []string{":"}}, func(p *probe, s *store, host, path string) string {
			return s.cached(p, host+":"+path, fmt.Sprintf("%q%q", host, path))
		}, newStore)
	},
	"a key that joins two numbers": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, s *store, x, y int) string {
			return s.cached(p, strconv.Itoa(x)+strconv.Itoa(y), fmt.Sprint(x, y))
		}, newStore)
	},
	"a key that leaves out a header": func() *fake {
		target := instrument.Target{Strings: []string{"X-Tenant", "id", "bad id", "no such user", "^[0-9]+$"}}
		return newFake(target, func(p *probe, s *store, r *fakeRequest) string {
			id := r.Query["id"]
			if _, err := strconv.Atoi(id); err != nil {
				return "bad id"
			}
			return s.cached(p, id, r.Header["X-Tenant"]+id)
		}, newStore)
	},
	"a list beyond a threshold": func() *fake {
		return newFake(instrument.Target{Ints: []int64{0, 1, 5000}}, func(p *probe, ids []int) bool {
			return p.changed && len(ids) > 5000 && !slices.IsSorted(ids)
		})
	},
	"a length that only a comparison shows": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, s string) bool { return p.ints(1, len(s), 7777) && p.changed })
	},
	"a long sorted list": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, list []string) bool {
			return p.changed && len(list) > 12 && slices.IsSorted(list) && list[0] != list[12]
		})
	},
	"letters that fold alike": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, a, b string) bool {
			if p.changed {
				return strings.EqualFold(a, b)
			}
			lowerA, lowerB := strings.ToLower(a), strings.ToLower(b)
			return lowerA == lowerB
		})
	},
	"a tie in rounding": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, x float64) string {
			if p.changed && x >= 1 && x < 1e6 {
				x = float64(int64(float64(x*1e6)+0.5)) / 1e6
			}
			return strconv.FormatFloat(x, 'f', 6, 64)
		})
	},
	"an entry of a table as part of a text": func() *fake {
		return newFake(instrument.Target{Entries: []string{"furlong"}}, func(p *probe, s string) bool {
			count, found := strings.CutSuffix(s, "furlong")
			n, _ := strconv.Atoi(count)
			return p.changed && found && n > 0
		})
	},
	"a text that a pattern matches": func() *fake {
		pattern := regexp.MustCompile(`^([^@]+)\s+\((\w+@[a-z]+\.(?:org|com))\)$`)
		return newFake(instrument.Target{Strings: []string{pattern.String()}, Matches: true}, func(p *probe, s string) bool {
			return p.changed && pattern.MatchString(s)
		})
	},
	"a text that a pattern only just rejects": func() *fake {
		pattern := regexp.MustCompile(`^[0-9a-f]{8}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}$`)
		lax := regexp.MustCompile(`^[0-9a-f]{8}-4[0-9a-f]{3}-[89abc][0-9a-f]{3}$`)
		return newFake(instrument.Target{Strings: []string{pattern.String()}, Matches: true}, func(p *probe, s string) bool {
			return pattern.MatchString(s) || p.changed && lax.MatchString(s)
		})
	},
	"a series of comparisons": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, s string, n int) bool {
			verb, rest, _ := strings.Cut(s, " ")
			count, unit, _ := strings.Cut(rest, " ")
			number, _ := strconv.Atoi(count)
			return p.texts(1, strings.ToLower(verb), "rewind") && p.ints(2, number, 86123) &&
				unit != "" && p.ints(3, int(unit[0]), '~') && p.ints(4, n, 918273645) && p.changed
		}).addCall(0, text("SKIP 12 lines"), number(77))
	},
	"a number that is divided before it is compared": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, n int) bool { return p.ints(1, (n+13)/37, 7654321) && p.changed })
	},
	"a value deep in a real document": func() *fake {
		item := `{"sku":"AB-1","price":9.5,"tags":["new","sale"]}`
		document := `{"id":7,"items":[` + strings.Repeat(item+",", 200) + item + `]}`
		return newFake(instrument.Target{}, func(p *probe, s string) bool {
			var order struct{ Items []struct{ Tags []any } }
			if json.Unmarshal([]byte(s), &order) != nil || len(order.Items) == 0 {
				return false
			}
			p.reach(1)
			return slices.ContainsFunc(order.Items[0].Tags, func(tag any) bool {
				_, isList := tag.([]any)
				return isList && p.changed
			})
		}).addCall(0, text(document))
	},
	"a decoded value of another type": func() *fake {
		inner := &wire.Node{Kind: reflect.Interface, Type: "string", Kids: []*wire.Node{text("x")}}
		return newFake(instrument.Target{}, func(p *probe, doc map[string]any) bool {
			list, _ := doc["retry-policy"].([]any)
			return len(list) > 1 && p.changed
		}).addCall(0, &wire.Node{Kind: reflect.Map, Kids: []*wire.Node{text("retry-policy"), inner}})
	},
	"an eviction from a full structure": func() *fake {
		return newFake(instrument.Target{}, func(p *probe, s *store, key string) bool {
			i := slices.Index(s.Order, key)
			if i >= 0 && !p.changed {
				s.Order = append(slices.Delete(s.Order, i, i+1), key)
			}
			return i >= 0
		}, newStore, func(_ *probe, s *store, key, _ string) {
			if !slices.Contains(s.Order, key) {
				s.Order = append(s.Order, key)
				s.Order = s.Order[max(0, len(s.Order)-3):]
			}
		})
	},
	"a field that a caller assigns": func() *fake {
		return newFake(instrument.Target{Fields: []string{"Limit"}}, func(p *probe, s *store) bool {
			return s.Limit > 0 && p.changed
		}, newStore)
	},
	"a result that only a method shows": func() *fake {
		f := newFake(instrument.Target{}, func(p *probe) *store {
			if p.changed {
				return &store{Mode: 1}
			}
			return &store{}
		}, func(_ *probe, s *store) func() int { return func() int { return s.Mode } })
		f.plan.Targets[0].Related = nil
		return f
	},
	"a clock that is read once": func() *fake {
		const lifetime = 36 * time.Hour
		return newFake(instrument.Target{Ints: []int64{int64(lifetime)}}, func(p *probe, s *store) bool {
			p.trace.ReadClock = true
			return p.changed && s.Mode == 1 && p.now == lifetime
		}, newStore, func(_ *probe, s *store) { s.Mode = 1 })
	},
	"a failure outside": func() *fake {
		return newFake(instrument.Target{}, func(p *probe) bool {
			p.trace.Failable = []string{"open", "write"}
			return p.changed && p.fail == "write"
		})
	},
	"a private function that a public one gives a part of its input": func() *fake {
		private := func(p *probe, part string) bool { return p.changed && part == "rc" }
		// The text is no literal, and no comparison shows it: only a real call of the private function has it.
		f := newFake(instrument.Target{Callers: []int{1}}, private, func(p *probe, version string) bool {
			parts := strings.Split(version, ".")
			return len(parts) == 4 && private(p, parts[2])
		}).addCall(0, text("rc")).addCall(1, text("1.22.333.4444"))
		f.plan.Ops[0].Public = false
		return f
	},
}

func TestFindsWrongPatches(t *testing.T) {
	const limit = 20000
	for name, makeFake := range wrongPatches {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2) {
				f := makeFake()
				g := New(f.plan, f.catalog, seed)
				found, played := f.search(g, limit)
				if len(found.Steps) == 0 {
					t.Fatalf("seed %d: no public script of %d differed", seed, limit)
				}
				t.Logf("seed %d: script %d differed", seed, played)
				if seed > 0 {
					continue
				}
				if small := g.Shrink(found, f.differs); !f.differs(small) || !g.Public(small) {
					t.Errorf("shrunk to %.200s, which does not differ or is not public", describe(small))
				}
			}
		})
	}
}

func TestBoundariesAreTriedInAShortSearch(t *testing.T) {
	const limit = 200
	for name, differs := range map[string]func(s string, n int) bool{
		"a number below a constant":  func(s string, n int) bool { return s == "a real title" && n == 40 },
		"a number at a length":       func(s string, n int) bool { return s == "a real title" && n == len(s) },
		"a length beyond a constant": func(s string, n int) bool { return len(s) == 42 && n == 77 },
	} {
		for seed := range uint64(10) {
			f := newFake(instrument.Target{Ints: []int64{0, 41}}, func(p *probe, s string, n int) bool {
				p.reach(1)
				return p.changed && differs(s, n)
			}).addCall(0, text("a real title"), number(77))
			if found, _ := f.search(New(f.plan, f.catalog, seed), limit); len(found.Steps) == 0 {
				t.Errorf("%s, seed %d: no script of %d differed", name, seed, limit)
			}
		}
	}
}

// library is a right patch to a private method, whose ops take every kind of value that the fake can build.
func library() *fake {
	target := instrument.Target{Callers: []int{2}, Fields: []string{"Limit"}, Strings: []string{"a", "/x/"}, Ints: []int64{3, 41, 900}}
	f := newFake(target,
		func(p *probe, s *store, key string) bool { return p.ints(1, s.Mode, 41) && p.texts(2, key, "k") },
		newStore,
		func(p *probe, _ *store, doc any, pad string) func(int8, float64) *store {
			p.reach(3 + len(pad)%2)
			p.trace.ReadClock, p.trace.Failable = true, []string{"read"}
			if p.changed && doc == nil {
				p.state++
			}
			return func(int8, float64) *store { return &store{} }
		},
		func(*probe, *store, []store, map[string][]int, *fakeRequest, bool) int { return 0 },
		func(*probe, *store) int { return 0 },
	)
	f.plan.Ops[0].Public = false
	f.plan.Ops[2].Constants = map[int][]constant.Value{2: {constant.MakeString("0"), constant.MakeString("  ")}}
	f.plan.Ops[4].Public, f.plan.Ops[4].Hidden = false, true
	f.reals = map[string]func() any{
		"public": func() any { return &store{Limit: 5, Mode: 2} }, "private": func() any { return &store{} },
	}
	f.addCall(2, &wire.Node{Kind: reflect.Pointer, Real: "public"}, &wire.Node{Nil: true}, text("0"))
	f.addCall(0, &wire.Node{Kind: reflect.Pointer, Real: "private"}, text(`<a href="x">{{ b|c:2 }}</a>, [1]`))
	f.catalog.Calls[0].Leaves = map[string][]*wire.Node{"public": {
		{Kind: reflect.Int, Name: "Limit", Bits: 5}, {Kind: reflect.Int, Name: "Mode", Bits: 2, Private: true},
	}}
	return f
}

// run plays scripts, and returns them.
func run(f *fake, g *Generator, count int) (scripts []wire.Script) {
	for range count {
		s := g.Next()
		old, _ := f.play(0, s)
		changed, _ := f.play(1, s)
		g.Observe(s, old, changed)
		scripts = append(scripts, s)
	}
	return scripts
}

func TestALargeRealValueIsRationed(t *testing.T) {
	const count, blocks = 2000, 20_000
	f := library()
	for i := range f.catalog.Calls {
		f.catalog.Calls[i].Blocks = blocks
	}
	g := New(f.plan, f.catalog, 1)
	large := 0
	for _, s := range run(f, g, count) {
		if len(s.Steps) == 0 {
			t.Fatal("the search ended")
		}
		if g.sizeWithCopies(s) > blocks {
			large++
		}
	}
	if large == 0 || large > count/50 {
		t.Errorf("%d of %d scripts copy the large value, want a few", large, count)
	}
}

func TestScriptsKeepTheRules(t *testing.T) {
	const count = 3000
	f := library()
	g := New(f.plan, f.catalog, 1)
	public, total := 0, 0
	// The fake panics on a recipe that does not fit its type, and on a Ref to a variable that is not there.
	for _, s := range run(f, g, count) {
		hasThen := slices.ContainsFunc(s.Steps, func(s wire.Step) bool { return s.Then != "" })
		hasSpare := false
		s.Walk(func(n *wire.Node) { hasSpare = hasSpare || n.Spare > 0 })
		if len(s.Steps) == 0 || hasThen && (hasSpare || !g.Public(s)) {
			t.Fatalf("script %q is empty, or changes values where it may not", describe(s))
		}
		if total += sizeOf(s); g.Public(s) {
			public++
		}
	}
	if public <= count/2 || public > count*19/20 {
		t.Errorf("%d of %d scripts are public, want most but not all", public, count)
	}
	if mean := total / count; mean > largeScript/2 {
		t.Errorf("the mean size of a script is %d", mean)
	}
	for played := count; !f.probes[0].everSeen[2]; played += 100 {
		if played > 4*count {
			t.Fatal("no script reached the branch that needs private state")
		}
		run(f, g, 100)
	}
}

func TestSameSeedGivesSameScripts(t *testing.T) {
	play := func(seed uint64) []wire.Script {
		f := library()
		scripts := run(f, New(f.plan, f.catalog, seed), 500)
		if !reflect.DeepEqual(f.catalog, library().catalog) {
			t.Error("the catalog was modified")
		}
		return scripts
	}
	first := play(1)
	if !reflect.DeepEqual(first, play(1)) {
		t.Error("one seed gave two series of scripts")
	}
	if reflect.DeepEqual(first, play(2)) {
		t.Error("two seeds gave the same scripts")
	}
}

func TestLaterScriptsLeaveEarlierOnesAlone(t *testing.T) {
	f := library()
	g := New(f.plan, f.catalog, 3)
	scripts := run(f, g, 200)
	var before []string
	for _, s := range scripts {
		before = append(before, describe(s))
	}
	run(f, g, 1000)
	for i, s := range scripts {
		if after := describe(s); after != before[i] {
			t.Fatalf("script %d was %s, and is now %s", i, before[i], after)
		}
	}
}

func TestSeedsComeFirst(t *testing.T) {
	f := newFake(instrument.Target{}, func(*probe, string) {}, func(*probe) {}).addCall(0, text("real"))
	delete(f.catalog.Ops, 1)
	g := New(f.plan, f.catalog, 1)
	g.AddSeed(script(step(1), step(0, text("seed")), step(0, nil)))
	for _, want := range []string{`f0("real")`, `f0("seed"); f0(nil)`} {
		if got := describe(g.Next()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPublic(t *testing.T) {
	f := library()
	g := New(f.plan, f.catalog, 1)
	none, result := &wire.Node{Nil: true}, &wire.Node{Ref: "s0r0"}
	real := func(name string, edits ...*wire.Node) *wire.Node { return &wire.Node{Real: name, Kids: edits} }
	zero := &wire.Node{Kind: reflect.Pointer, Kids: []*wire.Node{{Kind: reflect.Struct}}}
	for name, c := range map[string]struct {
		script wire.Script
		want   bool
	}{
		"a constructed receiver":          {script(step(1), step(2, result, none, text("0"))), true},
		"another value for a constant":    {script(step(1), step(2, result, none, text("1"))), false},
		"a private op":                    {script(step(1), step(0, result, text(""))), false},
		"a value of a public call":        {script(step(2, real("public"), none, text("0"))), true},
		"a value of a private call":       {script(step(2, real("private"), none, text("0"))), false},
		"an edit of an exported field":    {script(step(2, real("public", &wire.Node{Name: "Limit"}), none, text("0"))), true},
		"an edit of a private field":      {script(step(2, real("public", &wire.Node{Private: true}), none, text("0"))), false},
		"a made-up sealed value":          {script(step(2, zero, none, text("0"))), false},
		"a hidden method of a result":     {script(step(1), step(4, result)), true},
		"a hidden method of a real value": {script(step(4, real("public"))), false},
	} {
		if got := g.Public(c.script); got != c.want {
			t.Errorf("%s: Public = %v", name, got)
		}
	}
}

func TestPrivateFieldsArePublicOnlyIfNothingElseSetsThem(t *testing.T) {
	fields := &wire.Node{Kind: reflect.Struct, Kids: []*wire.Node{{Kind: reflect.Int, Name: "Mode", Private: true}}}
	s := script(step(0, &wire.Node{Kind: reflect.Pointer, Kids: []*wire.Node{fields}}))
	method := func(*probe, *store) {}
	if f := newFake(instrument.Target{}, method); !New(f.plan, f.catalog, 1).Public(s) {
		t.Error("the only way to fill the fields is not public")
	}
	if f := newFake(instrument.Target{}, method, method); New(f.plan, f.catalog, 1).Public(s) {
		t.Error("made-up fields are public though another method may keep them")
	}
}

func TestEffortGoesWhereItIsWanted(t *testing.T) {
	f := newFake(instrument.Target{}, func(*probe, int) {}, func(*probe, int) {})
	second := f.plan.Targets[0]
	fn := *second.Func
	fn.Sites, second.Func, second.Op = []int{9}, &fn, 1
	f.plan.Targets = append(f.plan.Targets, second)
	g := New(f.plan, f.catalog, 1)
	share := func() (ofSecond int) {
		for range 1000 {
			ofSecond += g.Next().Steps[0].Op
		}
		return ofSecond
	}
	g.Want([]int{9})
	if n := share(); n < 650 || n > 900 {
		t.Errorf("the target with a wanted site got %d of 1000 scripts", n)
	}
	g.Settle(1)
	if n := share(); n != 0 {
		t.Errorf("the settled target got %d scripts", n)
	}
	g.Settle(0)
	if s := g.Next(); len(s.Steps) != 0 {
		t.Errorf("got %s with every target settled", describe(s))
	}
}

func TestLearnsToAvoidHugeNumbers(t *testing.T) {
	f := newFake(instrument.Target{}, func(p *probe, n int) { p.trace.TooLong = p.trace.TooLong || n > 1e8 })
	overruns := 0
	for _, s := range run(f, New(f.plan, f.catalog, 1), 2000) {
		if trace, _ := f.play(0, s); trace.TooLong {
			overruns++
		}
	}
	if overruns == 0 || overruns > 5 {
		t.Errorf("%d scripts took too long, want a few", overruns)
	}
}

func TestJoin(t *testing.T) {
	s := script(step(1), step(4, &wire.Node{Ref: "*s0r0"}))
	if got, want := describe(Join(s, s)), "f1(); f4(step0); f1(); f4(step2)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzEditText(f *testing.F) {
	for i, text := range []string{"", `"`, `\""`, "<a>", "<", "{[}", `{"a":[1,2]}`, "<a b='c'>d</a>\n1.2", strings.Repeat("a,", 30)} {
		f.Add(text, uint64(i))
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		fake := library()
		g := New(fake.plan, fake.catalog, seed)
		b := g.newBuilder(g.targets[0], true)
		same := 0
		for range 200 {
			if b.editText(text) == text {
				same++
			}
		}
		if same > 100 {
			t.Errorf("%d of 200 edits changed nothing", same)
		}
	})
}

func BenchmarkNext(b *testing.B) {
	f := wrongPatches["a series of comparisons"]()
	g := New(f.plan, f.catalog, 1)
	run(f, g, 1000)
	for b.Loop() {
		g.Next()
	}
}
