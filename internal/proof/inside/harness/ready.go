package harness

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"math/big"
	"math/rand"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	"whet.example/whet/internal/proof/inside/system"
)

// This file makes the values of the standard library that cannot be made field by field.

// Maker makes a value from some text, and spells the same as source. The source is "" if there is none.
type Maker func(text string) (value any, source func() string)

// commonValues have the types that any interface may hold, if they fit.
var commonValues = []any{
	"", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, false,
	[]byte{}, []string{}, []int{}, []float64{}, []any{}, []map[string]any{},
	map[string]any{}, map[any]any{}, map[string]string{}, map[string]int{},
	(*int)(nil), (*string)(nil), time.Duration(0), time.Time{}, &bytes.Buffer{}, json.Number(""), fs.FileMode(0), url.EscapeError(""),
}

// call spells a call of a standard function on one text.
func callOn(name, text string) func() string {
	return func() string { return Call(name, Quote(text)) }
}

func fixed(source string) func() string { return func() string { return source } }

func readerOf(text string) string { return Call("strings.NewReader", Quote(text)) }

// textMakers make pointers to the standard types whose fields are all private.
var textMakers = map[reflect.Type]Maker{
	reflect.TypeFor[*bytes.Buffer]():   newBuffer,
	reflect.TypeFor[*bytes.Reader]():   newBytesReader,
	reflect.TypeFor[*strings.Reader](): newStringsReader,
	reflect.TypeFor[*bufio.Reader](): func(text string) (any, func() string) {
		return bufio.NewReader(strings.NewReader(text)), func() string { return Call("bufio.NewReader", readerOf(text)) }
	},
	reflect.TypeFor[*bufio.Scanner](): func(text string) (any, func() string) {
		return bufio.NewScanner(strings.NewReader(text)), func() string { return Call("bufio.NewScanner", readerOf(text)) }
	},
	// The buffer is too small to keep much back.
	reflect.TypeFor[*bufio.Writer](): func(string) (any, func() string) {
		return bufio.NewWriterSize(os.Stdout, 1), fixed(Call("bufio.NewWriterSize", Std("os.Stdout")+", 1"))
	},
	reflect.TypeFor[*log.Logger](): func(string) (any, func() string) {
		return log.New(os.Stdout, "", 0), fixed(Call("log.New", Std("os.Stdout")+`, "", 0`))
	},
	reflect.TypeFor[*slog.Logger](): func(text string) (any, func() string) {
		level := slog.Level(4 * (numberOf(text)%3 - 1))
		handler := slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: level})
		return slog.New(handler), fixed("") // its lines hold the time
	},
	reflect.TypeFor[*big.Int](): func(text string) (any, func() string) {
		n := numberOf(text)
		return big.NewInt(n), fixed(Call("math/big.NewInt", fmt.Sprint(n)))
	},
	reflect.TypeFor[*rand.Rand](): func(text string) (any, func() string) {
		n := numberOf(text)
		return rand.New(rand.NewSource(n)), fixed(Call("math/rand.New", Call("math/rand.NewSource", fmt.Sprint(n))))
	},
	reflect.TypeFor[*regexp.Regexp](): func(text string) (any, func() string) {
		re, err := regexp.Compile(text)
		if err != nil {
			re = regexp.MustCompile(`\w+`)
		}
		return re, callOn("regexp.MustCompile", re.String())
	},
	reflect.TypeFor[*url.URL](): func(text string) (any, func() string) {
		u, err := url.Parse(text)
		if err != nil {
			text, u = "/", &url.URL{Path: "/"}
		}
		return u, func() string {
			return fmt.Sprintf("func() *%s { u, _ := %s; return u }()", Std("net/url.URL"), Call("net/url.Parse", Quote(text)))
		}
	},
	reflect.TypeFor[*time.Location](): func(text string) (any, func() string) {
		offset := int(numberOf(text)%3) * 19800
		return time.FixedZone("", offset), fixed(Call("time.FixedZone", fmt.Sprintf(`"", %d`, offset)))
	},
	reflect.TypeFor[*time.Time](): newTime,
	reflect.TypeFor[*os.File](): func(text string) (any, func() string) {
		const name = "whet-argument" // the guard keeps it in its own folder
		_ = os.WriteFile(name, []byte(text), 0o600)
		file, _ := os.OpenFile(name, os.O_RDWR, 0) // a nil file gives errors, which do as well
		return file, fixed("")
	},
}

// textMakerOf returns the maker of a type, or of a pointer to it, or nil.
func textMakerOf(t reflect.Type) Maker {
	if pointee(t).Kind() != reflect.Struct || !isStandard(pointee(t).PkgPath()) {
		return nil
	}
	// Only a program that uses database/sql links it, so its type is known by name.
	if typeName(t) == "*database/sql.DB" && system.OpenDB != nil {
		return func(string) (any, func() string) { return system.OpenDB(), fixed("") }
	}
	return textMakers[reflect.PointerTo(pointee(t))]
}

func newBuffer(text string) (any, func() string) {
	return bytes.NewBufferString(text), callOn("bytes.NewBufferString", text)
}

func newStringsReader(text string) (any, func() string) {
	return strings.NewReader(text), callOn("strings.NewReader", text)
}

func newBytesReader(text string) (any, func() string) {
	return bytes.NewReader([]byte(text)), func() string { return Call("bytes.NewReader", "[]byte("+Quote(text)+")") }
}

func newTime(text string) (any, func() string) {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		n := numberOf(text) % 1e10
		t = time.Unix(n, n%1000*1e6).In(time.FixedZone("", int(n%3)*19800))
	}
	_, offset := t.Zone()
	t = t.In(time.FixedZone("", offset))
	return &t, func() string {
		zone := Call("time.FixedZone", fmt.Sprintf(`"", %d`, offset))
		return fmt.Sprintf("&[]%s{%s.In(%s)}[0]", Std("time.Time"), Call("time.Unix", fmt.Sprint(t.Unix(), ", ", t.Nanosecond())), zone)
	}
}

func numberOf(text string) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return int64(crc32.ChecksumIEEE([]byte(text)))
}

// textOf is the reverse of a maker, for the types whose text tells all. v is a pointer, and is not changed.
func textOf(v reflect.Value) (text string, ok bool) {
	switch x := v.Interface().(type) {
	case *bytes.Buffer:
		return x.String(), true
	case *bytes.Reader:
		reader := *x
		rest, _ := io.ReadAll(&reader) // memory cannot fail
		return string(rest), true
	case *strings.Reader:
		reader := *x
		rest, _ := io.ReadAll(&reader)
		return string(rest), true
	case *regexp.Regexp:
		return x.String(), true
	case *url.URL:
		return x.String(), true
	case *time.Time:
		return x.Format(time.RFC3339Nano), true
	}
	return "", false
}

// failure is the error that stand-ins return.
var failure = io.ErrClosedPipe

// fullWriter fails to write, as a full disk does.
type fullWriter struct{}

func (fullWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return 0, failure
}

// packetWriter keeps its writes apart, as a UDP socket does.
type packetWriter struct{ packets []string }

func (w *packetWriter) Write(p []byte) (int, error) {
	w.packets = append(w.packets, string(p))
	return len(p), nil
}

// offerPacketWriter makes it a difference to split or join the writes to an io.Writer.
func offerPacketWriter() {
	AddReady(Ready{"writer of packets", reflect.TypeFor[io.Writer](), 2, func(string) (any, func() string) {
		return &packetWriter{}, fixed("")
	}})
	AddView(reflect.TypeFor[packetWriter](), func(w any, expr string, fact func(expr, text string)) {
		for i, packet := range w.(*packetWriter).packets {
			fact(fmt.Sprintf("<write %d to %s>", i+1, expr), packet)
		}
	})
}

// Ready is a value for the standard interfaces that Fits implements.
type Ready struct {
	Name   string
	Fits   reflect.Type
	Weight int
	Make   Maker
}

// AddReady offers one more.
func AddReady(r Ready) { readyValues = append(readyValues, r) }

// A real buffer does not show how its content was divided into writes, so code is free to buffer.
// A value that is named as its type stands for a real one of that type.
var readyValues = []Ready{
	{"*bytes.Buffer", reflect.TypeFor[io.ReadWriter](), 7, newBuffer},
	{"*strings.Reader", reflect.TypeFor[*strings.Reader](), 4, newStringsReader},
	{"*bytes.Reader", reflect.TypeFor[*bytes.Reader](), 1, newBytesReader},
	{"slow reader", reflect.TypeFor[io.ReadCloser](), 3, func(text string) (any, func() string) {
		return io.NopCloser(iotest.OneByteReader(strings.NewReader(text))),
			func() string { return Call("io.NopCloser", Call("testing/iotest.OneByteReader", readerOf(text))) }
	}},
	{"reader that ends with its last data", reflect.TypeFor[io.ReadCloser](), 2, func(text string) (any, func() string) {
		return io.NopCloser(iotest.DataErrReader(strings.NewReader(text))),
			func() string { return Call("io.NopCloser", Call("testing/iotest.DataErrReader", readerOf(text))) }
	}},
	{"reader that fails after its data", reflect.TypeFor[io.Reader](), 2, func(text string) (any, func() string) {
		return io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)), func() string {
			return Call("io.MultiReader", readerOf(text)+", "+Call("testing/iotest.ErrReader", Std("io.ErrClosedPipe")))
		}
	}},
	{"failing writer", reflect.TypeFor[io.Writer](), 1, func(string) (any, func() string) {
		return fullWriter{}, fixed(fullWriterName + "{}")
	}},
	{"error", errorType, 3, func(string) (any, func() string) { return failure, fixed(Std("io.ErrClosedPipe")) }},
	{"end of input", errorType, 1, func(string) (any, func() string) { return io.EOF, fixed(Std("io.EOF")) }},
	{"context.backgroundCtx", reflect.TypeFor[context.Context](), 7, func(string) (any, func() string) {
		return context.Background(), fixed(Call("context.Background", ""))
	}},
	{"cancelled context", reflect.TypeFor[context.Context](), 1, func(string) (any, func() string) {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		made := Call("context.WithCancel", Call("context.Background", ""))
		return ctx, fixed(fmt.Sprintf("func() %s { ctx, cancel := %s; cancel(); return ctx }()", Std("context.Context"), made))
	}},
}

// fullWriterName is fullWriter in a test, which declares it.
const fullWriterName = "whetFullWriter"

func readyNamed(name string) *Ready {
	for i := range readyValues {
		if readyValues[i].Name == name {
			return &readyValues[i]
		}
	}
	return nil
}

// Proxy makes a struct of the standard library from a plain one, whose fields a recipe gives.
type Proxy struct {
	Plain reflect.Type
	// Make returns a pointer to the struct, Describe is its reverse, and Source spells what Make does.
	Make     func(plain reflect.Value) any
	Describe func(pointer any) (plain any)
	Source   func(plain reflect.Value) string
}

var proxies = map[reflect.Type]*Proxy{}

// AddProxy offers a proxy for a type.
func AddProxy(t reflect.Type, p Proxy) { proxies[t] = &p }
