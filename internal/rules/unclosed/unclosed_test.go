package unclosed_test

import (
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/unclosed"
)

// A comment on a call says which exit skips its release, and then what the fix adds or why it is withheld.
// A call with no comment has no such exit.
const resources = `package m

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

func Status(url string) error {
	resp, err := http.Get(url) // the return at | return err; }; defer resp.Body.Close(); if resp.StatusCode != 200 {; return io.EOF; }; return nil
	if err != nil {
		return err
	}
	if resp.StatusCode != 200 {
		return io.EOF
	}
	defer resp.Body.Close()
	return nil
}

func Either(url string) error {
	resp, err := http.Get(url) // the return at | if resp != nil {; resp.Body.Close(); }; return io.EOF
	if err != nil || resp.StatusCode != 200 {
		return io.EOF
	}
	return resp.Body.Close()
}

func Closed(url string) ([]byte, error) {
	resp, err := http.Get(url)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if resp != nil {
		defer func() { _ = resp.Body.Close() }()
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(resp.Body)
}

func open(url string) (io.ReadCloser, error) {
	resp, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func Wrapped(url string) {
	body, err := open(url) // is never closed | defer body.Close()
	if err != nil {
		return
	}
	body.Read(nil)
}

func Retries(url string) *http.Response {
	for range 3 {
		resp, err := http.Get(url) // the continue at | resp.Body.Close(); continue
		if err != nil {
			return nil
		}
		if resp.StatusCode == 503 {
			continue
		}
		return resp
	}
	return nil
}

func finish(resp *http.Response) {
	if resp.StatusCode == 200 {
		resp.Body.Close()
	}
}

func Helper(url string) {
	resp, _ := http.Get(url) // the end of the function | skipped in another function
	finish(resp)
}

func Deferred(names []string) {
	for _, name := range names {
		f, _ := os.Open(name) // deferred inside a loop | has to become a function
		defer f.Close()
	}
}

type log struct{ file *os.File }

func (l *log) Open(name string) (err error) {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	l.file = f
	return nil
}

func (l *log) current() *os.File { return l.file }

func (l *log) Sync() {
	f := l.current()
	f.Sync()
}

func AllRows(db *sql.DB) (n int) {
	rows, _ := db.Query("")
	for rows.Next() {
		n++
	}
	return n
}

func Breaks(db *sql.DB) (n int) {
	rows, _ := db.Query("") // the break at | if rows != nil {; rows.Close(); }; return n
	for rows.Next() {
		if n++; n > 9 {
			break
		}
	}
	return n
}

func Dropped(db *sql.DB) {
	db.Query("delete") // thrown away | needs Exec
}

func Named(db *sql.DB) (err error) {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			tx.Rollback()
		}
	}()
	if _, err := tx.Exec(""); err != nil {
		return err
	}
	return tx.Commit()
}

func Shadowed(db *sql.DB) error {
	tx, err := db.Begin() // not committed or rolled back | defer tx.Rollback()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			tx.Rollback()
		}
	}()
	if _, err := tx.Exec(""); err != nil {
		return err
	}
	return tx.Commit()
}

func Alarm(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent) // cancel is never called | defer cancel()
	alarm := time.AfterFunc(time.Minute, cancel)
	defer alarm.Stop()
	return ctx.Err()
}

func Later(parent context.Context) {
	_, cancel := context.WithCancel(parent)
	time.AfterFunc(time.Minute, cancel)
}

func Blank(parent context.Context) error {
	ctx, _ := context.WithTimeout(parent, time.Hour) // thrown away | ctx, cancel := context.WithTimeout(parent, time.Hour); defer cancel()
	return ctx.Err()
}

func Background(parent context.Context, work func(context.Context)) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // thrown away | may still be in use
	go work(ctx)
}
`

func TestSkipsAndTheirFixes(t *testing.T) { checkResources(t, resources) }

func checkResources(t *testing.T, source string) {
	var code strings.Builder
	wants := map[int]string{}
	for i, line := range strings.Split(source, "\n") {
		line, wants[i+1], _ = strings.Cut(line, " // ")
		code.WriteString(line + "\n")
	}
	m := fixture.New(t, "-- in.go --\n"+code.String())
	a := unclosed.New(paths.In(m.Program))
	for _, fn := range m.Funcs("in.go") {
		for _, r := range a.In(a.Around(fn, fn.Cursor)) {
			line := fn.File.Line(r.Call.Pos())
			message, fix, _ := strings.Cut(wants[line], " | ")
			if delete(wants, line); len(r.Skips()) == 0 || message == "" {
				if len(r.Skips()) > 0 || message != "" {
					t.Errorf("%s: want %q, got the skips %v", fn.Decl.Name, message, r.Skips())
				}
				continue
			}
			if got := r.Site().Message; !strings.Contains(got, message) {
				t.Errorf("%s: want %q, got %q", fn.Decl.Name, message, got)
			}
			hit := rules.HitAt(unclosed.Rule, fn, r.Site(), evidence.Cost{Share: 1})
			if plan, _ := hit.Plan(rules.Names{}); plan != nil {
				t.Errorf("%s is rewritten without being asked for", fn.Decl.Name)
			}
			if got := fixed(t, m, hit); !strings.Contains(got, fix) {
				t.Errorf("%s: want %q in %q", fn.Decl.Name, fix, got)
			}
		}
	}
	for line, want := range wants {
		if want != "" {
			t.Errorf("line %d makes no resource", line)
		}
	}
}

// fixed returns the hit's function after its fix, on one line, or the reason for which it has none.
func fixed(t *testing.T, m *fixture.Module, hit *rules.Hit) string {
	plan, refusals := hit.PlanOnRequest(rules.Names{})
	if plan == nil {
		return refusals[0].Reason
	}
	files, err := rules.Apply(m.Program, []*rules.Plan{plan})
	fixture.Must(t, err)
	_, text, _ := strings.Cut(string(files[m.Path("in.go")]), "func "+hit.Func.Decl.Name.Name+"(")
	text, _, _ = strings.Cut(text, "\n}\n")
	return strings.NewReplacer("\t", "", "\n", "; ").Replace(text)
}
