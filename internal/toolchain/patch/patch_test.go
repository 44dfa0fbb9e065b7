package patch

import "testing"

func TestInsertsKeepLinesAndPassOverNewerSyntax(t *testing.T) {
	const source = `package p

func first() {
	call(ctx, {
		done: func() {},
	})
}

func (T) Serve(_ int,
	options struct{ n int }) {
	work("}")
}
`
	const want = `package p; import h "added/hook"

func first() {
	call(ctx, {
		done: func() {},
	})
}

func (whet0 T) Serve(whet1 int, options struct{n int})  { ok := h.Begin(whet1);

	work("}")
; ok = true}
`
	p := Package{Imports: []string{"h added/hook", "added/unused"}, Inserts: []Insert{{Func: "T.Serve", Code: "ok := h.Begin($1)", Last: "ok = true"}}}
	got, err := p.edit("p.go", []byte(source), map[string]bool{})
	if err != nil || string(got) != want {
		t.Errorf("got %v\n%s", err, got)
	}
}
