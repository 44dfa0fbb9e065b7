//go:build go1.21

package harness

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"math/big"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing/iotest"
	"time"
)

// maker returns a value of the standard library that is made from some text, and its source.
type maker func(text string) (value any, source string)

func callOf(name, args string) string { return std(name) + "(" + args + ")" }

func readerOf(text string) string { return callOf("strings.NewReader", quote(text)) }

// fromText makes the standard types whose fields are all private.
var fromText = map[reflect.Type]maker{
	reflect.TypeOf(&bytes.Buffer{}): func(text string) (any, string) {
		return bytes.NewBufferString(text), callOf("bytes.NewBufferString", quote(text))
	},
	reflect.TypeOf(&bytes.Reader{}): func(text string) (any, string) {
		return bytes.NewReader([]byte(text)), callOf("bytes.NewReader", "[]byte("+quote(text)+")")
	},
	reflect.TypeOf(&strings.Reader{}): func(text string) (any, string) { return strings.NewReader(text), readerOf(text) },
	reflect.TypeOf(&bufio.Reader{}): func(text string) (any, string) {
		return bufio.NewReader(strings.NewReader(text)), callOf("bufio.NewReader", readerOf(text))
	},
	reflect.TypeOf(&bufio.Scanner{}): func(text string) (any, string) {
		return bufio.NewScanner(strings.NewReader(text)), callOf("bufio.NewScanner", readerOf(text))
	},
	reflect.TypeOf(&bufio.Writer{}): func(string) (any, string) { // too small to keep much back
		return bufio.NewWriterSize(os.Stdout, 1), callOf("bufio.NewWriterSize", std("os.Stdout")+", 1")
	},
	reflect.TypeOf(&log.Logger{}): func(string) (any, string) {
		return log.New(os.Stdout, "", 0), callOf("log.New", std("os.Stdout")+`, "", 0`)
	},
	reflect.TypeOf(&big.Int{}): func(text string) (any, string) {
		n := numberOf(text)
		return big.NewInt(n), callOf("math/big.NewInt", fmt.Sprint(n))
	},
	reflect.TypeOf(&regexp.Regexp{}): func(text string) (any, string) {
		if _, err := regexp.Compile(text); err != nil {
			text = `\w+`
		}
		return regexp.MustCompile(text), callOf("regexp.MustCompile", strconv.Quote(text))
	},
	reflect.TypeOf(&time.Time{}): func(text string) (any, string) {
		n := numberOf(text) % 1e10
		t := time.Unix(n, n%1000*1e6).In(time.FixedZone("", int(n%3)*19800))
		if recorded, err := time.Parse(time.RFC3339Nano, text); err == nil {
			t = recorded
		}
		_, offset := t.Zone()
		t = t.In(time.FixedZone("", offset))
		zone := callOf("time.FixedZone", fmt.Sprintf(`"", %d`, offset))
		return &t, fmt.Sprintf("&[]%s{%s.In(%s)}[0]", std("time.Time"), callOf("time.Unix", fmt.Sprint(t.Unix(), ", ", t.Nanosecond())), zone)
	},
}

func numberOf(text string) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return int64(crc32.ChecksumIEEE([]byte(text)))
}

// failure is the error that stand-ins return.
var failure = io.ErrClosedPipe

// FullWriter fails to write, as a full disk does. A test that needs one declares its own.
type FullWriter struct{}

func (FullWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return 0, failure
}

// FullWriterName and FullWriterSource are FullWriter in a test.
const (
	FullWriterName   = "whetFullWriter"
	FullWriterSource = "type whetFullWriter struct{}\n\nfunc (whetFullWriter) Write(p []byte) (int, error) {\nif len(p) == 0 {\nreturn 0, nil\n}\n" +
		"return 0, " + PathMark + "io" + PathMark + "io.ErrClosedPipe\n}\n"
)

type readyValue struct {
	name   string
	kind   reflect.Type
	weight int
	make   maker
}

// ready are the values for the standard interfaces. A real buffer does not show how its content
// was divided into writes, so code is free to buffer.
var ready = []readyValue{
	{"buffer", reflect.TypeOf((*io.ReadWriter)(nil)).Elem(), 7, fromText[reflect.TypeOf(&bytes.Buffer{})]},
	{"reader", reflect.TypeOf(&strings.Reader{}), 2, fromText[reflect.TypeOf(&strings.Reader{})]},
	{"slow reader", reflect.TypeOf((*io.ReadCloser)(nil)).Elem(), 3, func(text string) (any, string) {
		return io.NopCloser(iotest.OneByteReader(strings.NewReader(text))), callOf("io.NopCloser", callOf("testing/iotest.OneByteReader", readerOf(text)))
	}},
	{"reader that ends with its last data", reflect.TypeOf((*io.ReadCloser)(nil)).Elem(), 2, func(text string) (any, string) {
		return io.NopCloser(iotest.DataErrReader(strings.NewReader(text))), callOf("io.NopCloser", callOf("testing/iotest.DataErrReader", readerOf(text)))
	}},
	{"failing reader", reflect.TypeOf((*io.Reader)(nil)).Elem(), 1, func(string) (any, string) {
		return iotest.ErrReader(failure), callOf("testing/iotest.ErrReader", std("io.ErrClosedPipe"))
	}},
	{"failing writer", reflect.TypeOf((*io.Writer)(nil)).Elem(), 1, func(string) (any, string) {
		return FullWriter{}, FullWriterName + "{}"
	}},
	{"error", errorType, 1, func(string) (any, string) { return failure, std("io.ErrClosedPipe") }},
	{"context", reflect.TypeOf((*context.Context)(nil)).Elem(), 7, func(string) (any, string) {
		return context.Background(), callOf("context.Background", "")
	}},
	{"cancelled context", reflect.TypeOf((*context.Context)(nil)).Elem(), 1, func(string) (any, string) {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx, fmt.Sprintf("func() %s { ctx, cancel := %s; cancel(); return ctx }()", std("context.Context"), callOf("context.WithCancel", callOf("context.Background", "")))
	}},
}
