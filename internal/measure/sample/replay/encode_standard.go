//go:build go1.22

package replay

import (
	"bytes"
	"context"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Types of net and net/http are known here by their names, because importing those packages would change how a program links.

// resources are the standard packages whose structs stand for something outside the program's memory.
// A name with a slash covers the packages beneath it.
var resources = map[string]string{
	"net": "a connection", "net/http": "a connection", "net/rpc": "a connection", "net/smtp": "a connection", "internal/poll": "a file",
	"database/sql": "a database handle", "os": "a file or a process", "os/exec": "a process", "testing": "a test", "runtime": "a part of the runtime",
	// These hold keys, in forms that no masking could recognise.
	"crypto/": "a key or a cipher",
}

// plainStructs are the exceptions, by package. A name also covers the longer names that start with it.
var plainStructs = map[string][]string{
	"net":          {"IPAddr", "IPNet", "TCPAddr", "UDPAddr", "UnixAddr", "OpError", "AddrError"},
	"net/http":     {"Request", "Response", "Cookie", "ServeMux", "pattern", "segment", "routing", "mapping", "entry", "noBody", "maxBytesReader", "MaxBytesError"},
	"database/sql": {"Null", "NamedArg"},
	"os":           {"fileStat", "LinkError", "SyscallError"},
}

// hashes are the packages under crypto that hold no key.
var hashes = []string{"md5", "sha1", "sha256", "sha512", "sha3"}

// resourceOf says what a struct stands for if it cannot be copied, and otherwise returns "".
func resourceOf(t reflect.Type) string {
	pkg, name := t.PkgPath(), t.Name()
	switch {
	case pkg == "time" && (name == "Timer" || name == "Ticker"):
		return "a timer"
	case pkg == "io" && name == "pipe":
		return "a pipe"
	case pkg == "sync" && name == "Cond":
		return "a condition variable"
	case pkg == "log/slog" && name == "Value", pkg == "unique", pkg == "weak":
		return "a value that only its package can make"
	case slices.ContainsFunc(plainStructs[pkg], func(plain string) bool { return strings.HasPrefix(name, plain) }):
		return ""
	case strings.HasPrefix(pkg, "crypto/") && !slices.Contains(hashes, pkg[strings.LastIndexByte(pkg, '/')+1:]):
		return resources["crypto/"]
	}
	return resources[pkg]
}

func isNamed(t reflect.Type, pkg string, names ...string) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath() == pkg && slices.Contains(names, t.Name())
}

// resource writes a struct that cannot be copied as missing, and reports whether t is one or points to one.
func (e *encoder) resource(t reflect.Type) bool {
	target := t
	if t.Kind() == reflect.Pointer {
		target = t.Elem()
	}
	if target.Kind() != reflect.Struct || resourceOf(target) == "" {
		return false
	}
	e.missing(fmt.Sprintf("%s (%s)", resourceOf(target), t))
	return true
}

// standardPointer writes the pointers of the standard library that need more than their fields, and reports whether v is one.
func (e *encoder) standardPointer(v reflect.Value) bool {
	switch p := v.Interface().(type) {
	case *regexp.Regexp:
		e.open("$text")
		e.quote(p.String())
		if v.Elem().FieldByName("longest").Bool() {
			e.write(`,"longest":true`)
		}
		e.write("}")
	case *time.Location:
		e.special("$text", p.String())
	case *os.File:
		e.file(p)
	default:
		return e.resource(v.Type())
	}
	return true
}

// standardStruct is standardPointer for structs.
func (e *encoder) standardStruct(v reflect.Value) bool {
	t := v.Type()
	if t.PkgPath() == "" || strings.Contains(t.PkgPath(), ".") {
		return false
	}
	switch pointer, isAtomic := atomicTarget(v); {
	case isNamed(t, "sync", "Mutex", "RWMutex", "WaitGroup"):
		e.write("{}") // the goroutines that hold it or wait for it are not replayed
	case e.comparing && (isNamed(t, "bytes", "Buffer") || isNamed(t, "strings", "Builder")):
		e.text(v.Addr().Interface().(fmt.Stringer).String())
	case isAtomic:
		e.open("v")
		e.value(pointer)
		e.write("}")
	case t == reflect.TypeFor[time.Time]():
		e.time(v.Interface().(time.Time))
	case isNamed(t, "net/netip", "Addr"):
		text, _ := v.Interface().(encoding.TextMarshaler).MarshalText() // it cannot fail
		e.special("$text", string(text))
	case t == valueType:
		e.reflected(v.Interface().(reflect.Value))
	case t == syncMapType:
		var entries [][2]reflect.Value
		v.Addr().Interface().(*sync.Map).Range(func(key, value any) bool {
			entries = append(entries, pairOf(key, value))
			return true
		})
		e.pairs(entries, true)
	case t == poolType:
		e.pool(v.Addr().Interface().(*sync.Pool))
	default:
		return e.resource(t)
	}
	return true
}

func pairOf(key, value any) [2]reflect.Value {
	return [2]reflect.Value{reflect.ValueOf(&key).Elem(), reflect.ValueOf(&value).Elem()}
}

func (e *encoder) time(t time.Time) {
	text, err := t.MarshalText()
	if err != nil {
		e.missing("a time outside the years 0 to 9999")
		return
	}
	e.open("$text")
	e.quote(string(text))
	e.key("zone")
	e.quote(t.Location().String())
	e.write("}")
}

func (e *encoder) reflected(v reflect.Value) {
	switch {
	case !v.IsValid():
		e.write("null")
	case v.CanAddr():
		e.typed(unlocked(v))
	case v.CanInterface():
		e.typed(variableWith(v))
	default:
		e.missing("a reflect.Value of a private field")
	}
}

// pooled has what each pool's New gave. It is asked once, since its result may refer to the pool again.
var pooled = map[*sync.Pool]*any{}

func (e *encoder) pool(p *sync.Pool) {
	if p.New == nil || !e.recording {
		e.write("{}")
		return
	}
	if pooled[p] == nil {
		made := p.New()
		pooled[p] = &made
	}
	// What it makes is written on its own, as each new value must share nothing with the call.
	made := encode([]named{{"made", reflect.ValueOf(pooled[p]).Elem()}}, options{variable: e.variable})
	if made.data == nil {
		e.missing("a pool of large values")
		return
	}
	e.holes += made.holes
	e.open("$pool")
	e.write(string(made.data) + "}")
}

// standardDynamic writes the values of the standard library that an interface gets a stand-in for, and reports whether v is one.
func (e *encoder) standardDynamic(v reflect.Value) bool {
	t := v.Type()
	if t.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	_, isContext := v.Interface().(context.Context)
	switch {
	case t == reflect.TypeOf(t):
		e.special("$reflect", inMain(typeName(v.Interface().(reflect.Type))))
	case t == fileType:
		e.file(v.Interface().(*os.File))
	case isContext && isStandardContext(t):
		e.context(v.Interface())
	case isNamed(t, "net/http", "response") && e.recording:
		e.response(v.Elem())
	case isNamed(t, "net/http", "body") && e.recording:
		e.body(v.Elem())
	case e.comparing && strings.HasPrefix(strings.TrimPrefix(t.String(), "*"), "replay."):
		e.write("null") // what a stand-in was given is compared as output
	default:
		return e.resource(t)
	}
	return true
}

func isStandardContext(t reflect.Type) bool {
	return strings.HasPrefix(strings.TrimPrefix(typeName(t), "*"), "context.")
}

// context writes the values of a context. It leaves out its deadline, and the values that net/http adds.
func (e *encoder) context(ctx any) {
	var entries [][2]reflect.Value
	for ctx != nil && isStandardContext(reflect.TypeOf(ctx)) {
		v := reflect.ValueOf(ctx)
		if v.Kind() != reflect.Pointer {
			v = variableWith(v).Addr()
		}
		get := func(name string) any {
			if f := v.Elem().FieldByName(name); f.IsValid() {
				return unlocked(f).Interface()
			}
			return nil
		}
		if key := get("key"); key != nil && !isNamed(reflect.TypeOf(key), "net/http", "contextKey") {
			entries = append(entries, pairOf(key, get("val")))
		}
		if ctx = get("Context"); ctx == nil {
			ctx = get("c")
		}
	}
	slices.Reverse(entries)
	e.open("$context")
	e.pairs(entries, false)
	e.write("}")
}

// response writes how far a handler has got with its response.
func (e *encoder) response(response reflect.Value) {
	e.open("$response")
	e.mapEntries(unlocked(response.FieldByName("handlerHeader")))
	for _, name := range []string{"status", "written"} {
		if number := response.FieldByName(name); number.CanInt() && !number.IsZero() {
			e.key(name)
			e.value(number)
		}
	}
	e.write("}")
}

// readAhead is what was read from a connection early, followed by the rest.
type readAhead struct {
	bytes.Buffer
	rest io.Reader
}

func (r *readAhead) Read(p []byte) (int, error) {
	if r.Len() > 0 {
		return r.Buffer.Read(p)
	}
	return r.rest.Read(p)
}

// body writes the unread part of a request's body. The program can still read it afterwards.
func (e *encoder) body(body reflect.Value) {
	limited, ok := unlocked(body.FieldByName("src")).Interface().(*io.LimitedReader)
	if !ok || limited.N > mostCallBytes {
		e.missing("a body that is streamed, or is very large")
		return
	}
	ahead, ok := limited.R.(*readAhead)
	if !ok {
		ahead = &readAhead{rest: limited.R}
		_, _ = io.CopyN(&ahead.Buffer, limited.R, limited.N) // the program meets the same error when it reads on
		limited.R = ahead
	}
	e.open("$body")
	e.text(ahead.String())
	e.write("}")
}

// firstCallWith has the number of the first call that was recorded with each file.
var firstCallWith = map[*os.File]uint64{}

// file writes what is left to read of a file, without moving its offset.
func (e *encoder) file(f *os.File) {
	const little = 64 << 10
	if !e.recording {
		e.write("null")
		return
	}
	info, err := f.Stat()
	if f == os.Stdout || f == os.Stderr || (err == nil && f.Name() == os.DevNull) {
		e.write(`{"$output":true}`)
		return
	}
	if err != nil || !info.Mode().IsRegular() {
		e.missing("a pipe, a device or a closed file (*os.File)")
		return
	}
	offset, _ := f.Seek(0, io.SeekCurrent) // a regular file has one
	left := max(0, info.Size()-offset)
	if firstCallWith[f] == 0 {
		firstCallWith[f] = e.call
	}
	// A file that many calls get, or that an earlier call has begun, is read a little at a time.
	size := min(left, mostCallBytes/2)
	if firstCallWith[f] != e.call || offset > 0 {
		size = min(left, little)
	}
	content := make([]byte, size+1)
	n, err := f.ReadAt(content, offset)
	if (err != nil && !errors.Is(err, io.EOF)) || info.Size() == 0 {
		e.write(`{"$output":true}`)
		return
	}
	content = content[:min(int64(n), size)]
	if end := bytes.LastIndexByte(content, '\n'); size < left && end > 0 {
		content = content[:end+1]
	}
	at, _ := placeOf(reflect.ValueOf(f))
	e.once(at, func() {
		e.open("$input")
		e.text(string(content))
		e.write("}")
	})
}
