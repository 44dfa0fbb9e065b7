package replay

import (
	"bufio"
	"bytes"
	"container/list"
	"context"
	"crypto/aes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type call[T any] struct{ v T }

func record[T any](v T) []byte {
	return encode([]named{{"v", reflect.ValueOf(&v).Elem()}}, options{recording: true, call: 1}).data
}

func fileOf(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls.json")
	if err := os.WriteFile(path, fmt.Appendf(nil, `{"calls":[%s]}`, data), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func rebuild[T any](t *testing.T, data []byte) T {
	t.Helper()
	stdout := os.Stdout
	f, c := Open(t, fileOf(t, data), Known{}), new(call[T])
	os.Stdout = stdout
	if f.Decode(0, c); len(f.Unknown) > 0 {
		t.Fatalf("unknown names: %v", f.Unknown)
	}
	return c.v
}

func copyOf[T any](t *testing.T, v T) T {
	t.Helper()
	return rebuild[T](t, record(v))
}

type plain struct {
	Text    string
	Bytes   []byte
	Runes   []rune
	Digest  [4]byte
	Numbers map[int8]float32
	ByName  map[string][]uint64
	Twice   **[]bool
	Next    *plain
}

func TestPlainValuesComeBackEqual(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := rapid.Make[plain]().Draw(r, "value")
		if got := copyOf(t, want); !reflect.DeepEqual(got, want) {
			r.Fatalf("got %#v", got)
		}
	})
}

type vertex struct {
	name  string
	peers map[*vertex]any
	chain *vertex
}

func TestOddValuesComeBackEqual(t *testing.T) {
	var long *vertex
	for range 20000 {
		long = &vertex{chain: long}
	}
	for i, want := range []any{
		"\xff\x00<\u2028", []byte{}, append([]byte("buffer"), make([]byte, 99)...), [40]byte{1}, []byte(nil), (*vertex)(nil), &struct{}{}, long, math.Inf(-1), complex(1, -2), uint64(math.MaxUint64),
		map[string]any{"$ref": "1", "$type": 2.5, "\xff": nil}, map[string]any{"$missing": []any{true, 1}}, []rune{-1, 'a'}, strings.Repeat("long", 100),
		big.NewInt(-7), netip.MustParseAddr("::1"), reflect.TypeFor[vertex](), time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC), fmt.Errorf("outer: %w", io.ErrShortWrite),
	} {
		if got := copyOf(t, want); !reflect.DeepEqual(got, want) {
			t.Errorf("value %d, a %T, came back as %.200s", i, want, fmt.Sprint(got))
		}
	}
}

func TestWhatWasSharedIsShared(t *testing.T) {
	type graph struct {
		inner    *int // met before the array that it points into
		numbers  []int
		a, b     *vertex
		m, again map[string]any
		queue    *list.List
		text     *strings.Builder
		current  atomic.Pointer[vertex]
	}
	g := &graph{numbers: make([]int, 3, 8), a: &vertex{name: "a"}, m: map[string]any{}, queue: list.New(), text: new(strings.Builder)}
	g.inner, g.b, g.again, g.m["self"] = &g.numbers[1], g.a, g.m, g.m
	g.a.peers = map[*vertex]any{g.a: struct{ p *int }{g.inner}}
	g.current.Store(g.a)
	g.queue.PushBack(1)
	g.text.WriteString("one")

	stdout := os.Stdout
	f, c := Open(t, fileOf(t, record(g)), Known{Types: []reflect.Type{reflect.TypeFor[struct{ p *int }]()}}), new(call[*graph])
	os.Stdout = stdout
	f.Decode(0, c)
	got := c.v
	got.m["new"] = true
	got.text.WriteString(" two") // a Builder panics unless it points to itself
	for what, holds := range map[string]bool{
		"a pointer to an element":     got.inner == &got.numbers[1],
		"spare capacity":              cap(got.numbers) == 8,
		"two pointers":                got.a == got.b && got.a != g.a && got.current.Load() == got.a,
		"a pointer in a map's values": got.a.peers[got.a] == struct{ p *int }{got.inner},
		"a map":                       got.again["new"] == true && got.m["self"].(map[string]any)["new"] == true,
		"a list's root":               got.queue.Front().Next() == nil && got.queue.Back().Value == 1,
		"a Builder":                   got.text.String() == "one two",
	} {
		if !holds {
			t.Errorf("%s was not kept", what)
		}
	}
}

func TestStandardTypesWork(t *testing.T) {
	type inputs struct {
		mu      sync.Mutex
		pattern *regexp.Regexp
		at      time.Time
		ctx     context.Context
		cache   sync.Map
		pool    sync.Pool
		value   reflect.Value
		lines   *bufio.Reader
		file    *os.File
		out     io.Writer
	}
	path := filepath.Join(t.TempDir(), "in")
	must(0, os.WriteFile(path, []byte("first\n"+strings.Repeat("x", 40)+"\n"), 0o600))
	file := must(os.Open(path))
	defer func() { _ = file.Close() }()
	type key struct{}
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), &key{}, "unused"), time.Nanosecond)
	defer cancel()
	in := &inputs{
		pattern: regexp.MustCompilePOSIX("a|ab"), at: time.Unix(5, 0).In(time.FixedZone("odd", 3600)), ctx: context.WithValue(ctx, key{}, "kept"),
		value: reflect.ValueOf([]int{4}), lines: bufio.NewReaderSize(file, 16), file: file, out: os.Stderr,
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cache.Store("k", 1)
	in.pool.New = func() any { return bytes.NewBufferString("new") }
	must(in.lines.ReadString('\n'))

	got := copyOf(t, in)
	cached, _ := got.cache.Load("k")
	first, second := got.pool.Get().(*bytes.Buffer), got.pool.Get().(*bytes.Buffer)
	for what, holds := range map[string]bool{
		"a held lock":        got.mu.TryLock(),
		"a pattern":          got.pattern.FindString("ab") == "ab",
		"a time":             got.at.String() == in.at.String(),
		"a context":          got.ctx.Value(key{}) == "kept" && got.ctx.Err() == nil,
		"a sync.Map":         cached == 1,
		"a pool":             first != second && second.String() == "new",
		"a reflect.Value":    got.value.Index(0).Int() == 4,
		"the rest of a file": len(must(io.ReadAll(got.lines))) == 41 && len(must(io.ReadAll(in.lines))) == 41,
		"a shared file":      must(got.file.Seek(0, io.SeekCurrent)) > 0,
		"an output":          got.out.(*os.File).Name() == os.DevNull,
	} {
		if !holds {
			t.Errorf("%s does not work", what)
		}
	}
}

func TestRequestKeepsItsBodyOnBothSides(t *testing.T) {
	type exchange struct {
		w http.ResponseWriter
		r *http.Request
	}
	recorded := make(chan []byte, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Earlier", "yes")
		recorded <- record(exchange{w, r})
		must(w.Write(must(io.ReadAll(r.Body))))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	sent := strings.Repeat("body ", 2000)
	response, err := http.Post(server.URL+"/items/7?q=x", "text/plain", strings.NewReader(sent))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if echoed := must(io.ReadAll(response.Body)); string(echoed) != sent {
		t.Errorf("after the recording, the handler read %d bytes", len(echoed))
	}
	data := <-recorded
	got := rebuild[exchange](t, data)
	if string(must(io.ReadAll(got.r.Body))) != sent || got.r.PathValue("id") != "7" || got.r.FormValue("q") != "x" || got.w.Header().Get("Earlier") != "yes" || bytes.Contains(data, []byte("$missing")) {
		t.Errorf("the request came back as %+v", got.r)
	}
}

func TestEachCallWritesToAResponseOfItsOwn(t *testing.T) {
	const before, during = 100, 10_000
	recorded := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", r.URL.RawQuery)
		must(w.Write(make([]byte, before)))
		recorded <- record(w)
	}))
	defer server.Close()
	// The server ends the connection after a body that is too short, so the second length needs a new one for each call.
	for _, length := range []int{before + during, 2*(before+during) - 1} {
		response, err := http.Get(fmt.Sprint(server.URL, "?", length))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		run := func(c *call[http.ResponseWriter]) {
			// Only a real server counts the bytes of a body.
			if _, err := c.v.Write(make([]byte, during)); err != nil {
				t.Fatalf("the response was not new: %v", err)
			}
			if length > before+during {
				return
			}
			if _, err := c.v.Write([]byte{0}); !errors.Is(err, http.ErrContentLength) {
				t.Fatalf("one byte too many gave %v", err)
			}
		}
		calls := Load(t, fileOf(t, <-recorded), Known{}, run)
		for range 2 * mostCopies {
			if calls.Spent() {
				calls.Restore()
			}
			run(calls.Next()[0])
		}
	}
}

func TestResourcesAndKeysAreNamedAndNotCopied(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	for want, v := range map[string]any{
		"a connection (*net.TCPListener)": listener, "a channel": make(chan int), "a key or a cipher": must(aes.NewCipher(make([]byte, 16))), "a connection (*http.Client)": new(http.Client),
	} {
		if data := record(v); !bytes.Contains(data, []byte(`"$missing":"`+want)) {
			t.Errorf("a %T was written as %s", v, data)
		}
	}
	key := ed25519.PrivateKey("key")
	if data := record(&key); !bytes.Contains(data, []byte(`"$secret":"PrivateKey"`)) || !key.Equal(*rebuild[*ed25519.PrivateKey](t, data)) {
		t.Errorf("a private key was written as %s", data)
	}
	large := encode([]named{{"small", variableWith(reflect.ValueOf(1))}, {"large", variableWith(reflect.ValueOf(make([]byte, mostCallBytes+1)))}}, options{})
	if large.data != nil || large.large != 1 {
		t.Errorf("argument %d was found too large", large.large)
	}
}

func TestEveryCallGetsFreshInputs(t *testing.T) {
	type state struct {
		numbers []int
		counts  map[string]int
		reader  io.Reader
		seen    sync.Map
	}
	run := func(c *call[*state]) {
		_, wasSeen := c.v.seen.LoadOrStore("k", true)
		if slices.IsSorted(c.v.numbers) || len(c.v.counts) != 1 || c.v.counts["a"] != 1 || wasSeen || string(must(io.ReadAll(c.v.reader))) != "text" {
			t.Fatalf("stale inputs: %v %v %v", c.v.numbers, c.v.counts, wasSeen)
		}
		slices.Sort(c.v.numbers)
		c.v.counts["a"], c.v.counts["b"] = 2, 1
	}
	calls := Load(t, fileOf(t, record(&state{numbers: []int{2, 1}, counts: map[string]int{"a": 1}, reader: strings.NewReader("text")})), Known{}, run)
	restores := 0
	for range 3 * mostCopies {
		if calls.Spent() {
			calls.Restore()
			restores++
		}
		run(calls.Next()[0])
	}
	if restores != 2 {
		t.Errorf("the timer would have been stopped %d times", restores)
	}
	readOnly := Load(t, fileOf(t, record([]int{1})), Known{}, func(*call[[]int]) {})
	if readOnly.Next(); readOnly.Spent() {
		t.Error("inputs that nothing changes are restored")
	}
}

func TestCallsThatChangeOtherPlacesEachTimeAreRestored(t *testing.T) {
	type state struct {
		numbers [50]int
		steady  struct{ text []byte }
		later   []int
	}
	made := 0
	run := func(c *call[*state]) {
		if c.v.numbers != [50]int{} || string(c.v.steady.text) != "abcd" || c.v.later[0]+c.v.later[1] != 0 {
			t.Fatalf("stale inputs in call %d: %v", made, c.v)
		}
		c.v.numbers[made%50] = 1
		copy(c.v.steady.text[1:], "xy")
		c.v.steady.text = nil
		c.v.later[made/2%2] = made % 2
		made++
	}
	calls := Load(t, fileOf(t, record(&state{steady: struct{ text []byte }{[]byte("abcd")}, later: []int{0, 0}})), Known{}, run)
	for range 3 * mostCopies {
		if calls.Spent() {
			calls.Restore()
		}
		run(calls.Next()[0])
	}
}

func TestRepeatedCallSharesOnlyWhatItLeavesAlone(t *testing.T) {
	path := fileOf(t, []byte(`{"v":[0]},{"v":[1]},{"$same":0},{"$same":1}`))
	list := Load(t, path, Known{}, func(c *call[[]int]) { c.v[0] *= 2 }).Next()
	if len(list) != 4 || list[2] != list[0] || list[3] == list[1] || list[3].v[0] != 1 {
		t.Errorf("got %v", list)
	}
}

func TestSampleIsBoundedAndSpreadOverTheRun(t *testing.T) {
	const made = 100_000
	sentinel, setting := io.ErrNoProgress, 1
	Start("", []*Variable{{Name: "sentinel", Pointer: &sentinel}, {Name: "setting", Pointer: &setting, Used: true}})
	setting = 2
	for i := range made {
		if n := Choose(); n > 0 {
			Record(n, nil, "i", &i, "err", &sentinel)
		}
	}
	path := filepath.Join(t.TempDir(), "sample")
	Save(path)
	var got struct {
		Made      int
		Variables map[string]int
		Calls     []struct {
			I   int
			Err map[string]string
		}
	}
	must(0, json.Unmarshal(must(os.ReadFile(path)), &got))
	if got.Made != made || len(got.Calls) > mostCalls || got.Variables["setting"] != 2 || got.Calls[0].Err["$var"] != "sentinel" {
		t.Fatalf("%d of %d calls, with the variables %v and the first call %v", len(got.Calls), got.Made, got.Variables, got.Calls[0])
	}
	if median := got.Calls[len(got.Calls)/2].I; median < made/4 || median > made*3/4 {
		t.Errorf("half of the sample is from the first %d calls", median)
	}
}
