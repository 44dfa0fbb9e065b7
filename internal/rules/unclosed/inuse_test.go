package unclosed_test

import "testing"

// A release in the usual place would break these functions, or they need none. The comments are as in resources.
const inUse = `package m

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"
)

type user struct{ born time.Time }

type server struct {
	file *os.File
	out  io.Writer
	done chan int
}

func Reader() (*bufio.Reader, error) {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return nil, err
	}
	r := bufio.NewReader(f)
	return r, nil
}

func Decoder() (*json.Decoder, error) {
	resp, err := http.Get("") // closed | still be in use
	if err != nil {
		return nil, err
	}
	return json.NewDecoder(resp.Body), nil
}

func Closure() (func(), error) {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return nil, err
	}
	return func() { f.Sync() }, nil
}

func Logs() error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	log.SetOutput(f)
	return nil
}

func StoresWriter(s *server) error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	s.out = bufio.NewWriter(f)
	return nil
}

func Scans() error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(f)
	go lines.Scan()
	return nil
}

func Timer() error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	time.AfterFunc(time.Second, func() { f.Sync() })
	return nil
}

func Goroutine() error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	go func() { f.Sync() }()
	return nil
}

func pump(r io.Reader) { go io.ReadAll(r) }

func Pumps() error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	pump(f)
	return nil
}

func Ticks() <-chan time.Time {
	t := time.NewTicker(time.Second) // stopped | still be in use
	return t.C
}

func Caches(cache *sync.Map, bad bool) error {
	f, err := os.Create("") // closed | f.Close(); return io.EOF; }; cache
	if err != nil {
		return err
	}
	if bad {
		return io.EOF
	}
	cache.Store(1, f)
	return nil
}

func StoresOnOnePath(s *server, keep bool) error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	if keep {
		s.file = f
	}
	return nil
}

func Flushes(s *server, bad bool) error {
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	defer w.Flush()
	if bad {
		return io.EOF
	}
	s.file = f
	return nil
}

func FlushesLast() error {
	var w *bufio.Writer
	defer func() { w.Flush() }()
	f, err := os.Create("") // closed | still be in use
	if err != nil {
		return err
	}
	w = bufio.NewWriter(f)
	return nil
}

func FlushesFirst() error {
	f, err := os.Create("") // closed | defer f.Close(); w :=
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	defer w.Flush()
	fmt.Fprintln(w, f.Name())
	return nil
}

func Decodes() (*user, error) {
	resp, err := http.Get("") // closed | defer resp.Body.Close()
	if err != nil {
		return nil, err
	}
	var u user
	err = json.NewDecoder(resp.Body).Decode(&u)
	return &u, err
}

func Streams(parent context.Context) (*http.Response, error) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | still be in use
	req, _ := http.NewRequestWithContext(ctx, "GET", "", nil)
	return http.DefaultClient.Do(req)
}

func Queries(parent context.Context, db *sql.DB) (*sql.Rows, error) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | still be in use
	rows, err := db.QueryContext(ctx, "")
	return rows, err
}

func Starts(parent context.Context) error {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | still be in use
	return exec.CommandContext(ctx, "").Start()
}

func watch(ctx context.Context) { go func() { <-ctx.Done() }() }

func Watches(parent context.Context) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | still be in use
	watch(ctx)
}

func Submits(parent context.Context, submit func(context.Context)) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | still be in use
	submit(ctx)
}

func Runs(parent context.Context, job func(context.Context) int) int {
	ctx, cancel := context.WithCancel(parent) // called | defer cancel()
	alarm := time.AfterFunc(time.Minute, cancel)
	defer alarm.Stop()
	return job(ctx)
}

func load(ctx context.Context) (*user, error) { return &user{}, ctx.Err() }

func Loads(parent context.Context) (*user, error) {
	ctx, _ := context.WithTimeout(parent, time.Hour) // called | defer cancel()
	u, err := load(ctx)
	return u, err
}

func Waits(parent context.Context, wg *sync.WaitGroup, bad bool) error {
	ctx, cancel := context.WithCancel(parent) // called | cancel(); return io.EOF; }; defer wg.Wait(); defer cancel()
	if bad {
		return io.EOF
	}
	defer wg.Wait()
	defer cancel()
	return ctx.Err()
}

func Commits(db *sql.DB, bad bool) error {
	tx, err := db.Begin() // rolled back | tx.Rollback(); return io.EOF; }; commitLater
	if err != nil {
		return err
	}
	if bad {
		return io.EOF
	}
	commitLater(tx)
	return nil
}

func commitLater(tx *sql.Tx) { go tx.Commit() }

func try() *http.Response {
	resp, err := http.Get("")
	if err != nil {
		return nil
	}
	return resp
}

func MayBeNil() error {
	resp := try() // closed | if resp != nil {; resp.Body.Close(); }; return nil
	if resp == nil {
		return io.EOF
	}
	return nil
}

func output(name string) (*os.File, error) {
	if name == "" {
		return os.Stdout, nil
	}
	return os.Create(name)
}

func Prints() error {
	f, err := output("") // closed | did not open
	if err != nil {
		return err
	}
	return f.Sync()
}

func Default(name string) {
	f := os.Stdout
	if name != "" {
		f, _ = os.Create(name) // closed | another value
	}
	f.Sync()
}

func (s *server) Close() { close(s.done); s.file.Close() }

func newServer() (*server, error) {
	f, err := os.Create("")
	if err != nil {
		return nil, err
	}
	return &server{file: f}, nil
}

func Twice(bad bool) error {
	s, err := newServer() // closed | err; }; if bad {; s.Close(); return io.EOF
	if err != nil {
		return err
	}
	if bad {
		return io.EOF
	}
	s.Close()
	return nil
}

func TwiceOnOnePath(bad bool) error {
	s, err := newServer() // closed | released twice
	if err != nil {
		return err
	}
	if bad {
		s.Close()
	}
	return nil
}

func Shadows(s *server) error {
	f, err := os.Create("") // closed | another value
	if err != nil {
		return err
	}
	if f := os.Stdin; f != nil {
		return io.EOF
	}
	s.file = f
	return nil
}

func OtherDefer(other *os.File) error {
	f, err := os.Create("") // closed | f != nil {; defer f.Close()
	if err != nil {
		return err
	}
	f.Sync()
	if f := other; f != nil {
		defer f.Close()
	}
	return nil
}

func Again() error {
again:
	var n int
	resp, err := http.Get("") // closed | has to become a function
	if err != nil {
		return err
	}
	if resp.StatusCode > n {
		goto again
	}
	return resp.Body.Close()
}

func Last() (n int) {
	var r io.Reader
	for range 3 {
		f, _ := os.Open("") // closed | still be in use
		r = bufio.NewReader(f)
		if n == 0 {
			break
		}
		f.Close()
	}
	n, _ = r.Read(nil)
	return n
}

func Shared(p interface{ DB() *sql.DB }) error {
	db := p.DB()
	return db.Ping()
}

func Declared() error {
	resp, err := http.Get("")
	if err != nil {
		return err
	}
	var body io.Closer = resp.Body
	return body.Close()
}

func Collects() {
	var all []*os.File
	for range 3 {
		f, _ := os.Open("")
		all = append(all, f)
	}
	for _, f := range all {
		f.Close()
	}
}

func (s *server) stop() { s.file.Close() }

func Stops() error {
	f, err := os.Create("")
	if err != nil {
		return err
	}
	s := &server{file: f}
	defer s.stop()
	return nil
}

func ClosesField() error {
	f, err := os.Create("")
	if err != nil {
		return err
	}
	s := &server{file: f}
	return s.file.Close()
}

func Second() error {
	var n, t = 1, time.NewTicker(time.Second)
	defer t.Stop()
	return fmt.Errorf("%d", n)
}

func ClosesAsArgument() error {
	resp, err := http.Get("")
	if err != nil {
		return err
	}
	defer func(body io.ReadCloser) { _ = body.Close() }(resp.Body)
	return nil
}
`

func TestNoReleaseBreaksWhatIsInUse(t *testing.T) { checkResources(t, inUse) }
