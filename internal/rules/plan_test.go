package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/toolchain/source"
)

// hitOf is a hit whose one site has these rewrites.
func hitOf(fn *source.Func, rewrite func(*engine.Rewriter) error, variants ...func(*engine.Rewriter) error) *Hit {
	site := &engine.Site{Nodes: []ast.Node{fn.Decl.Body}, Rewrite: rewrite, Variants: variants}
	return &Hit{Rule: All()[0], Func: fn, sites: []*hotSite{{Site: site}}}
}

func TestPlansSpanFilesAndShareNewOnes(t *testing.T) {
	m := fixture.New(t, `-- a.go --
package m

func A() int { return b(1) }

func C() int { return 3 }
-- b.go --
package m

func b(n int) int { return n }
-- extra.go --
package m
`)
	a, c, b := m.Funcs("a.go")[0], m.Funcs("a.go")[1], m.Funcs("b.go")[0]
	result := func(fn *source.Func) ast.Expr { return fn.Decl.Body.List[0].(*ast.ReturnStmt).Results[0] }
	helper := func(r *engine.Rewriter) string {
		name := r.FreeName("width")
		r.AddFile("extra.go", fmt.Sprintf("package m\n\nimport \"strings\"\n\nconst text = \"ab\" // shared\n\n// %s counts.\nfunc %[1]s() int { return strings.Count(text, \"a\") }\n", name))
		r.AddFile("extra_test.go", fmt.Sprintf("package m\n\nimport \"testing\"\n\nfunc Test_%s(t *testing.T) { %[1]s() }\n", name))
		return name + "()"
	}
	halfWay := func(r *engine.Rewriter) error {
		r.In(b).Replace(result(b), "0")
		r.AddFile("lost.go", "package m\n\nvar lost int\n")
		return engine.Withhold("no")
	}
	names := Names{}
	first, _ := hitOf(a, halfWay, func(r *engine.Rewriter) error {
		r.Replace(result(a), "b()")
		r.In(b).Replace(b.Decl.Type.Params, "()")
		r.In(b).Replace(result(b), r.In(b).Pkg("unicode/utf8", b.Decl.Body.Pos())+"UTFMax + "+helper(r))
		return r.Done("drop the parameter")
	}).Plan(names)
	to := func(code string) func(*engine.Rewriter) error {
		return func(r *engine.Rewriter) error { r.Replace(result(c), code+helper(r)); return r.Done("count") }
	}
	second, refusals := hitOf(c, to(""), to("undeclared + "), to(""), to("0 + ")).Plan(names)
	if first == nil || second == nil || len(first.Funcs) != 2 || len(second.Variants) != 1 {
		t.Fatalf("the plans are %+v and %+v: %v", first, second, refusals)
	}
	files, err := Apply(m.Program, []*Plan{first, second})
	fixture.Must(t, err)
	if len(files) != 4 || files[m.Path("lost.go")] != nil || strings.Count(string(files[m.Path("extra2.go")]), "// shared") != 1 {
		t.Errorf("the files are %s", files)
	}
	changed := m.Program.With(files)
	pkg, err := changed.Check(a.Package.Package)
	fixture.Must(t, err)
	fixture.Must(t, pkg.Err)
	if pkg.Types.Scope().Lookup("width2") == nil || len(pkg.TestGoFiles) != 1 || len(a.Package.TestGoFiles) != 0 {
		t.Errorf("the package declares %v, and its tests are %v", pkg.Types.Scope().Names(), pkg.TestGoFiles)
	}
}

func TestALaterFixAddsToTheFileOfAnEarlierOne(t *testing.T) {
	const header = "// These are helpers.\n\npackage m\n\n"
	m := fixture.New(t, "-- a.go --\npackage m\n\nfunc A() {}\n-- extra.go --\n"+header+"var first int\n")
	plan, _ := hitOf(m.Funcs("a.go")[0], func(r *engine.Rewriter) error {
		r.Replace(r.Decl.Body, "{ second++ }")
		r.AddFile("extra.go", header+"var second int\n")
		return r.Done("count")
	}).Plan(Names{})
	files, err := Apply(m.Program, []*Plan{plan})
	fixture.Must(t, err)
	if got, want := string(files[m.Path("extra.go")]), header+"var first int\n\nvar second int\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFieldIsAddedOnlyWhereNoCodeCanTell(t *testing.T) {
	cases := []struct{ code, want string }{
		{"type t0 struct{ n int }\nfunc f0() *t0 { v := t0{n: 1}; v.n++; return &v }", ""},
		{"type t1 struct {\n\tn []int // some\n}", ""},
		{"type t2[E any] struct{ e E }", ""},
		{"type t3 struct{ n int }\nvar _ = []*t3{{1}}", "without names"},
		{"type t4 struct{ n int }\nfunc f4(a, b *t4) bool { return *a == *b }", "compares"},
		{"type t5 struct{ n int }\nvar _ map[struct{ t5 }]int", "key"},
		{"type t6 struct{ n int }\nfunc f6(a *t6) { b := *a; b.n++ }", "copies"},
		{"type t7 struct{ n int }\nfunc (t7) m() {}", "receiver"},
		{"type t8 struct{ n int }\nfunc f8(a *t8) { _ = (*struct{ n int })(a) }", "converts"},
		{"type t9 struct{ n int }\nfunc f9(a []*t9) bool { return reflect.DeepEqual(a, a) }", "reflect"},
		{"type T10 struct{ N []int }", "importers can copy"},
		{"type t11 struct{ n int }\ntype T11 struct{ inner t11 }", "importers can copy"},
		{"type t12 struct{ n int }\ntype u12 t12", "another type"},
		{"type t13 []int", "not a struct"},
		{"type t14 struct{ n int }", "a test"},
	}
	code := "-- m_test.go --\npackage m\nvar _ = t14{1}\n-- m.go --\npackage m\nimport \"reflect\"\nfunc F() {}\n"
	for _, c := range cases {
		code += c.code + "\n"
	}
	m := fixture.New(t, code)
	fn := m.Funcs("m.go")[0]
	for _, c := range cases {
		name, _, _ := strings.Cut(strings.Fields(c.code)[1], "[")
		owner := fn.Package.Types.Scope().Lookup(name).Type().(*types.Named)
		hit := hitOf(fn, func(r *engine.Rewriter) error {
			if err := r.AddField(owner, "memo map[string]int // by name"); err != nil {
				return err
			}
			return r.Done("remember")
		})
		names := Names{}
		plan, refusals := hit.Plan(names)
		if c.want != "" {
			if plan != nil || !strings.Contains(refusals[0].Reason, c.want) {
				t.Errorf("%s: got %v, want %q", name, refusals, c.want)
			}
			continue
		}
		again, _ := hit.Plan(names)
		if plan == nil || again == nil {
			t.Fatalf("%s: %v", name, refusals)
		}
		files, err := Apply(m.Program, []*Plan{plan, again})
		fixture.Must(t, err)
		if n := strings.Count(string(files[fn.File.Path]), "// by name"); n != 1 {
			t.Errorf("%s got the field %d times", name, n)
		}
	}
}

func TestTwoPlansOfOneFunctionConflictIfOneCanDisturbTheOther(t *testing.T) {
	fn := fixture.New(t, `-- m.go --
package m

func F(a, b string) string {
	s := a + "1"
	u := b + "2"
	s += a
	return s + u
}
`).Funcs("m.go")[0]
	body := fn.Decl.Body.List
	value := func(i int) ast.Expr { return body[i].(*ast.AssignStmt).Rhs[0] }
	plan := func(rewrite func(*engine.Rewriter)) *Plan {
		plan, _ := hitOf(fn, func(r *engine.Rewriter) error { rewrite(r); return r.Done("rewrite") }).Plan(Names{})
		return plan
	}
	ofS := plan(func(r *engine.Rewriter) { r.Replace(value(0), "a + `1`"); r.Replace(value(2), "(a)") })
	for name, c := range map[string]struct {
		rewrite func(*engine.Rewriter)
		want    bool
	}{
		"another statement":     {func(r *engine.Rewriter) { r.Replace(value(1), "b + a[:0] + `2`") }, false},
		"the same text":         {func(r *engine.Rewriter) { r.Replace(value(2), "a[:]") }, true},
		"a use of its variable": {func(r *engine.Rewriter) { r.Replace(value(1), "b + s[:0] + `2`") }, true},
		"a return in between":   {func(r *engine.Rewriter) { r.Before(body[1], "if false { return b }") }, true},
		"a return after it":     {func(r *engine.Rewriter) { r.Before(body[3], "if false { return b }") }, false},
	} {
		if other := plan(c.rewrite); ofS.Conflicts(other) != c.want || other.Conflicts(ofS) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
