package effects_test

import (
	"fmt"
	"go/ast"
	"os"
	"regexp"
	"strings"
	"testing"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/source"
)

// In testdata/questions.txtar, a comment asks a question about the statement on its line:
//
//	// drop: yes
//	// reuse: no PART OF THE REASON
var questionComment = regexp.MustCompile(`// (\w+): (yes|no) ?(.*)`)

// subject is a statement, with the parts that questions are about.
type subject struct {
	*effects.Func
	fn    *source.Func
	stmt  ast.Stmt
	value ast.Expr // the right side of an assignment
	loop  ast.Node // the innermost one around it
}

var questions = map[string]func(subject) error{
	"drop":   func(s subject) error { return s.In(s.stmt).CanDrop() },
	"repeat": func(s subject) error { return s.In(s.stmt).CanRepeat() },
	"hoist":  func(s subject) error { return s.CanHoist(s.value, s.loop) },
	"reuse":  func(s subject) error { return s.Value(s.value).CanReuse() },
	"share":  func(s subject) error { return s.Value(s.value).CanShare(s.value) },
	"alias": func(s subject) error {
		return s.Value(s.value).CanReadOriginal(s.value.(*ast.CallExpr).Args[0], s.value)
	},
	// The declaration is to move to the function's last statement.
	"sink": func(s subject) error {
		body := s.fn.Decl.Body.List
		return s.CanSink(s.stmt, body[len(body)-1])
	},
}

func subjectOn(fn *source.Func, line int) (s subject) {
	for c := range fn.Cursor.Preorder((*ast.AssignStmt)(nil), (*ast.ExprStmt)(nil)) {
		if s.stmt != nil || fn.File.Line(c.Node().Pos()) != line {
			continue
		}
		s = subject{Func: effects.Of(fn, c.Node()), fn: fn, stmt: c.Node().(ast.Stmt)}
		if assign, ok := s.stmt.(*ast.AssignStmt); ok {
			s.value = assign.Rhs[0]
		}
		for loop := range c.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
			s.loop = loop.Node()
			break
		}
	}
	return s
}

func TestQuestions(t *testing.T) {
	t.Parallel()
	askAll(t, "testdata/questions.txtar", questions)
}

// askAll puts the question of each comment in an archive, and checks the answer.
func askAll(t *testing.T, path string, ask map[string]func(subject) error) {
	t.Helper()
	archive, err := os.ReadFile(path)
	fixture.Must(t, err)
	asked := 0
	for _, fn := range fixture.New(t, string(archive)).Funcs("m.go") {
		for line := fn.File.Line(fn.Decl.Pos()); line <= fn.File.Line(fn.Decl.End()); line++ {
			text, _ := fn.File.LineText(line)
			want := questionComment.FindStringSubmatch(text)
			if want == nil {
				continue
			}
			asked++
			answer := ask[want[1]](subjectOn(fn, line))
			if (answer == nil) != (want[2] == "yes") || !strings.Contains(fmt.Sprint(answer), want[3]) {
				t.Errorf("m.go:%d: %s\n\tgot %v", line, strings.TrimSpace(text), answer)
			}
		}
	}
	if want := len(questionComment.FindAll(archive, -1)); asked != want {
		t.Errorf("%d of %d questions were asked", asked, want)
	}
}

func TestContractsYieldToVisibleCode(t *testing.T) {
	t.Parallel()
	const module = `-- m.go --
package m

import (
	"compress/gzip"
	"io"
	"net/http"

	_ "m/other"
)

func Send(w io.Writer) {
	buf := make([]byte, 64)
	w.Write(buf)
}

func Receive(r io.Reader) {
	buf := make([]byte, 64)
	r.Read(buf)
}

type zipped struct {
	io.Writer
	http.ResponseWriter
}

func (z zipped) Write(p []byte) (int, error) { return z.Writer.Write(p) }
func (z zipped) Unwrap() http.ResponseWriter { return z.ResponseWriter }

func Serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	zw := gzip.NewWriter(w)
	defer zw.Close()
	next.ServeHTTP(zipped{zw, w}, r)
}
-- other/other.go --
package other

import "net/http"

var _ http.Handler

type T struct {
	kept []byte
	c    chan []byte
	w    http.ResponseWriter
}

`
	for _, test := range []struct{ code, refused string }{
		{`func (t *T) Write(p []byte) (int, error) { t.kept = append(t.kept, p...); return len(p), nil }`, ""},
		{`func (t *T) Write(p []byte) (int, error) { t.kept = p; return len(p), nil }`, "Send"},
		{`func (t *T) Write(p []byte) (int, error) { t.c <- p[1:]; return len(p), nil }`, "Send"},
		{`func (t *T) Read(p []byte) (int, error) { go func() { p[0] = 1 }(); return 0, nil }`, "Receive"},
		{`func Handle(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", 500) }`, ""},
		{`func Handle(w http.ResponseWriter, _ *http.Request) { go w.Write(nil) }`, "Serve"},
		{`func (t *T) ServeHTTP(w http.ResponseWriter, _ *http.Request) { t.w = w }`, "Serve"},
	} {
		var refused []string
		for _, fn := range fixture.New(t, module+test.code+"\n").Funcs("m.go") {
			if s := subjectOn(fn, fn.File.Line(fn.Decl.Pos())+1); fn.Decl.Recv == nil && s.Value(s.value).CanReuse() != nil {
				refused = append(refused, fn.Decl.Name.Name)
			}
		}
		if got := strings.Join(refused, " "); got != test.refused {
			t.Errorf("with %s\n\trefused %q, want %q", test.code, got, test.refused)
		}
	}
}

func TestContractsAreCheckedOutsideTheBuild(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `-- m.go --
package m

import "io"

func Send(w io.Writer) {
	buf := make([]byte, 64)
	w.Write(buf)
}

func Receive(r io.Reader) {
	buf := make([]byte, 64)
	r.Read(buf)
}
-- app/app.go --
package app

type Queue struct{ frames [][]byte }

func (q *Queue) Write(p []byte) (int, error) { q.frames = append(q.frames, p); return len(p), nil }
func (q *Queue) Read(p []byte) (int, error)  { return copy(p, q.frames[0]), nil }
`)
	graph, err := m.Suite.Tool.Graph(t.Context(), []string{"."})
	fixture.Must(t, err)
	m.Program = source.New(m.Suite.Tool, graph, nil)
	canReuse := func(fn *source.Func) error {
		s := subjectOn(fn, fn.File.Line(fn.Decl.Pos())+1)
		return s.Value(s.value).CanReuse()
	}
	funcs := m.Funcs("m.go")
	effects.WithinBuild(m.Program, func() { fixture.Must(t, canReuse(funcs[0])) })
	if err := canReuse(funcs[0]); !strings.Contains(fmt.Sprint(err), "(*Queue).Write") {
		t.Errorf("Send: got %v, want a refusal that names the Write of Queue", err)
	}
	fixture.Must(t, canReuse(funcs[1]))
}

// Only some functions' graphs are kept. Some memory and the code that is asked about it must still come from the same one.
func TestAnswersHoldInALargePackage(t *testing.T) {
	t.Parallel()
	code := "-- m.go --\npackage m\n"
	for i := range 100 {
		code += fmt.Sprintf("\nfunc F%d(n int) {\n\tlist := make([]int, n)\n\tlist[0] = 1\n}\n", i)
	}
	for _, fn := range fixture.New(t, code).Funcs("m.go") {
		first := fn.File.Line(fn.Decl.Pos()) + 1
		made, written := subjectOn(fn, first), subjectOn(fn, first+1)
		if written.In(written.stmt).Preserves(made.Elements(made.value)) == nil {
			t.Errorf("the write in %s was missed", fn.Decl.Name)
		}
	}
}
