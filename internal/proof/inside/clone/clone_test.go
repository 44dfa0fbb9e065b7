package clone

import (
	"bufio"
	"bytes"
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"log"
	"math/big"
	"math/rand"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

func TestMain(m *testing.M) {
	Own = func(pkgPath string) bool { return pkgPath == reflect.TypeFor[node]().PkgPath() }
	os.Exit(m.Run())
}

func valuesOf(values ...any) []reflect.Value {
	var list []reflect.Value
	for _, v := range values {
		list = append(list, reflect.ValueOf(v))
	}
	return list
}

// copyOf copies v as the harness does: a capture, and then a copy of that.
func copyOf[T any](t *testing.T, v T) T {
	t.Helper()
	captured, _, ok := Capture([]reflect.Value{reflect.ValueOf(&v).Elem()}, 1000)
	if !ok {
		t.Fatal("no capture")
	}
	copies, ok := Values(captured, 1000)
	if !ok {
		t.Fatal("no copy")
	}
	return *copies[0].Addr().Interface().(*T)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestStandardTypesGoOnAlone(t *testing.T) {
	type state struct {
		text    strings.Builder
		queue   list.List
		reader  *bufio.Reader
		decoder *json.Decoder
		sum     hash.Hash
		random  *rand.Rand
		number  *big.Int
		request *http.Request
	}
	s := &state{
		reader:  bufio.NewReader(strings.NewReader("abcdef")),
		decoder: json.NewDecoder(strings.NewReader("1 2 3")),
		sum:     sha256.New(),
		random:  rand.New(rand.NewSource(1)),
		number:  big.NewInt(7),
		request: &http.Request{Header: http.Header{}},
	}
	step := func(s *state) string {
		s.text.WriteString("x")
		s.queue.MoveToFront(s.queue.PushBack(s.queue.Len()))
		b, _ := s.reader.ReadByte()
		var n int
		err := s.decoder.Decode(&n)
		s.sum.Write([]byte{b})
		s.request.Header.Add("A", "b")
		return fmt.Sprint(s.text.String(), s.queue.Front().Value, b, n, err, string(s.sum.Sum(nil)), s.random.Int(),
			s.number.Mul(s.number, s.number), s.request.Header)
	}
	step(s)
	fresh := copyOf(t, s)
	equal(t, "the next step", step(fresh), step(s))
}

type sentinel struct{ name string }

func (s *sentinel) Error() string { panic("a method of the user's was called") }

var (
	staticError = &sentinel{"static"}
	heapError   error
	registry    map[string]int
	descriptors []pair
	counter     *int32
	laterCopy   *pair
	mixed       struct {
		address uintptr
		_       *int
	}
)

func TestPackageVariablesKeepTheirIdentity(t *testing.T) {
	type state struct {
		static, heap error
		registry     map[string]int
		descriptor   *pair
		counter      *int32
		neighbour    *int32
		private      *pair
	}
	heapError, registry, descriptors = &sentinel{"heap"}, map[string]int{}, make([]pair, 8)
	numbers := new([2]int32)
	counter = &numbers[0]
	s := &state{staticError, heapError, registry, &descriptors[5], counter, &numbers[1], new(pair)}
	mixed.address = uintptr(unsafe.Pointer(s.private))

	captured, _, ok := Capture(valuesOf(s), 100)
	equal(t, "captured", ok, true)
	// What the variables point to after the capture does not matter.
	heapError, laterCopy = nil, captured[0].Interface().(*state).private
	copies, ok := Values(captured, 100)
	equal(t, "copied", ok, true)

	fresh := copies[0].Elem()
	for i, want := range []bool{true, true, true, true, true, false, false} {
		name, field, old := fresh.Type().Field(i).Name, fresh.Field(i), reflect.ValueOf(s).Elem().Field(i)
		equal(t, "Shared of "+name, Shared(field), want)
		if field.Kind() == reflect.Interface {
			field, old = field.Elem(), old.Elem()
		}
		equal(t, "same address of "+name, field.Pointer() == old.Pointer(), want)
	}
	equal(t, "a copy that a variable points to is shared", copies[0].Interface().(*state).private == laterCopy, false)
	equal(t, "the integer", mixed.address, uintptr(unsafe.Pointer(s.private)))
}

func TestHandlesAreShared(t *testing.T) {
	handles := []any{
		os.Stdin, regexp.MustCompile("a"), time.FixedZone("x", 1), log.New(io.Discard, "", 0), t, &http.Client{},
		errors.New("e"), reflect.TypeOf(0), make(chan int), unsafe.Pointer(new(int)),
	}
	for i, fresh := range copyOf(t, handles) {
		equal(t, fmt.Sprintf("same %T", fresh), fresh == handles[i], true)
		equal(t, fmt.Sprintf("Shared of %T", fresh), Shared(reflect.ValueOf(fresh)), true)
	}

	type service struct {
		client  http.Client
		pointer *http.Client
		done    chan int
	}
	s := &service{done: make(chan int)}
	s.pointer = &s.client
	fresh := copyOf(t, s)
	equal(t, "the user's struct is copied", fresh != s, true)
	equal(t, "a pointer to its own field", fresh.pointer, &fresh.client)
}

func TestLibraryStructsThatManageResources(t *testing.T) {
	defer func(own func(string) bool) { Own = own }(Own)
	Own = func(string) bool { return false }
	for _, c := range []struct {
		value  any
		shared bool
	}{
		{&struct{ _ chan int }{}, true},
		{&struct{ _ struct{ _ sync.Cond } }{}, true},
		{&struct{ _ *os.File }{}, true},
		{&struct{ _ *time.Timer }{}, true},
		{&struct{ _ time.Time }{}, false},
		{&struct{ _ *regexp.Regexp }{}, false},
		{&struct{ _ atomic.Pointer[int] }{}, false},
		{&struct{ _ sync.Pool }{}, false},
	} {
		equal(t, fmt.Sprintf("same %T", c.value), copyOf(t, c.value) == c.value, c.shared)
	}
}

func TestConcurrentContainers(t *testing.T) {
	type state struct {
		table  sync.Map
		value  atomic.Value
		pool   sync.Pool
		once   sync.Once
		group  sync.WaitGroup
		mu     sync.Mutex
		signal *sync.Cond
		key    *pair
	}
	s := &state{key: &pair{n: 1}}
	s.table.Store(s.key, s)
	s.value.Store(s.key)
	s.pool.New = func() any { return "new" }
	s.pool.Put(new(int))
	s.once.Do(func() {})
	s.group.Add(1)
	s.signal = sync.NewCond(&s.mu)
	s.signal.Signal()

	fresh := copyOf(t, s)
	equal(t, "the key is shared", fresh.key == s.key, false)
	owner, _ := fresh.table.LoadAndDelete(fresh.key)
	equal(t, "the copy's entry", owner == any(fresh), true)
	owner, _ = s.table.Load(s.key)
	equal(t, "the original's entry", owner == any(s), true)
	equal(t, "the atomic value", fresh.value.Load(), any(fresh.key))
	equal(t, "the pool", fresh.pool.Get(), "new")
	fresh.once.Do(func() { t.Error("a Once ran again") })
	equal(t, "the wait group is zero", reflect.ValueOf(&fresh.group).Elem().IsZero(), true)
	equal(t, "the condition's lock", fresh.signal.L == sync.Locker(&fresh.mu), true)
	fresh.signal.Signal() // This panics if the Cond remembers its old address.
}

func TestLocks(t *testing.T) {
	type locks struct {
		free, held               sync.Mutex
		read, written, contended sync.RWMutex
	}
	s := new(locks)
	s.held.Lock()
	s.read.RLock()
	s.read.RLock()
	s.written.Lock()
	s.contended.RLock()
	defer s.contended.RUnlock()
	go s.contended.Lock()
	for atomic.LoadInt32((*int32)(unsafe.Add(unsafe.Pointer(&s.contended), readerWaitField.Offset))) == 0 {
		runtime.Gosched()
	}
	available := func(l *locks) [5]bool {
		return [5]bool{l.free.TryLock(), l.held.TryLock(), l.read.TryLock(), l.written.TryLock(), l.contended.TryLock()}
	}
	equal(t, "as captured", available(copyOf(t, s)), [5]bool{true})

	fresh := copyOf(t, s)
	fresh.held.Unlock()
	fresh.read.RUnlock()
	fresh.read.RUnlock()
	fresh.written.Unlock()
	fresh.contended.RUnlock()
	equal(t, "after the holders left", available(fresh), [5]bool{true, true, true, true, true})

	copies, _ := Unlocked(valuesOf(s), 10)
	equal(t, "unlocked", available(copies[0].Interface().(*locks)), [5]bool{true, true, true, true, true})
}

// userContext fails the test if the copier asks it anything.
type userContext struct{ context.Context }

func (userContext) Err() error { panic("a method of the user's was called") }

func TestContexts(t *testing.T) {
	type state struct {
		live, ended context.Context
		key, value  *pair
	}
	s := &state{key: new(pair), value: new(pair)}
	outsideKey := new(pair)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), s.key, s.value))
	ctx, stop := context.WithTimeout(ctx, time.Hour)
	defer stop()
	s.live = context.WithValue(userContext{ctx}, outsideKey, "outside")
	ended, end := context.WithCancel(context.Background())
	end()
	s.ended = ended

	fresh := copyOf(t, s)
	cancel()
	equal(t, "the live context can end", fresh.live.Done() != nil, false)
	equal(t, "the value of a copied key", fresh.live.Value(fresh.key), any(fresh.value))
	equal(t, "the value of another key", fresh.live.Value(outsideKey), "outside")
	equal(t, "the ended context", fresh.ended.Err(), context.Canceled)
}

func TestReplace(t *testing.T) {
	type state struct {
		out, again io.Writer
		closer     io.Closer
		anything   any
		byName     map[string]io.Writer
	}
	defer func() { Replace = nil }()
	Replace = func(v reflect.Value) (reflect.Value, bool) {
		return reflect.ValueOf(new(bytes.Buffer)), v.Interface() == os.Stdout
	}
	fresh := copyOf(t, state{os.Stdout, os.Stdout, os.Stdout, os.Stdin, map[string]io.Writer{"a": os.Stdout}})
	equal(t, "the replacement", fmt.Sprintf("%T", fresh.out), "*bytes.Buffer")
	equal(t, "its second place", fresh.again == fresh.out, true)
	equal(t, "its place in a map", fresh.byName["a"] == fresh.out, true)
	equal(t, "an interface that it does not implement", fresh.closer, io.Closer(os.Stdout))
	equal(t, "another value", fresh.anything, any(os.Stdin))

	Replace = func(reflect.Value) (reflect.Value, bool) { panic("broken") }
	_, ok := Values(valuesOf(fresh), 10)
	equal(t, "copied although Replace panicked", ok, false)
}

func TestLimits(t *testing.T) {
	type link struct{ next *link }
	var chain *link
	for range 20000 {
		chain = &link{chain}
	}
	large := make([]byte, mostBytes+1)
	for _, c := range []struct {
		name   string
		values []reflect.Value
		most   int
		ok     bool
	}{
		{"as many blocks as allowed", valuesOf(chain), 20000, true},
		{"one block more", valuesOf(chain), 19999, false},
		{"maps", valuesOf(map[int]int{}, map[int]int{}), 1, false},
		{"one large block", valuesOf(large[:1]), 10, false},
		{"two halves", valuesOf(large[:mostBytes/2:mostBytes/2], large[mostBytes/2:]), 10, false},
		{"overlaps count once", valuesOf(large[1:], large[2:mostBytes:mostBytes]), 10, true},
		{"nothing", valuesOf(nil, (*link)(nil), []int(nil), new(struct{})), 0, true},
	} {
		_, ok := Values(c.values, c.most)
		equal(t, c.name, ok, c.ok)
	}
}

func TestRunGCProgram(t *testing.T) {
	// Three literal bits, the last two of them twice, all seven once with a long length, and the end.
	program := []byte{3, 0b101, 0x82, 2, 0x80, 7, 1, 0, 0}
	var got strings.Builder
	for _, bit := range runGCProgram(&programReader{&program[0]}) {
		got.WriteString(fmt.Sprint(bit)[:1])
	}
	equal(t, "bits", got.String(), "tftftft"+"tftftft")
}
