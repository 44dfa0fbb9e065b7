//go:build go1.21

package harness

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"time"
)

// Word is a string that prints itself in its own way, as fmt honours and + does not.
type Word string

func (w Word) String() string { return "<" + string(w) + ">" }

// Failure is the error that generated inputs hold.
type Failure string

func (f Failure) Error() string { return "failure: " + string(f) }

// common are the types that any interface may hold, if they fit.
var common = []any{
	"", 0, int64(0), uint8(0), 0.0, false, []byte{}, []string{}, []int{}, []any{}, map[string]any{}, map[string]string{},
	(*int)(nil), time.Duration(0), time.Time{}, &bytes.Buffer{}, Word(""), Failure(""),
}

// standard makes the standard types whose fields are all private, from some text.
func (b *builder) standard(v reflect.Value, text string) bool {
	switch x := v.Addr().Interface().(type) {
	case *bytes.Buffer:
		x.WriteString(text)
	case *bytes.Reader:
		x.Reset([]byte(text))
	case *strings.Reader:
		x.Reset(text)
	case *bufio.Reader:
		x.Reset(strings.NewReader(text))
	case *bufio.Scanner:
		*x = *bufio.NewScanner(strings.NewReader(text))
	case *bufio.Writer:
		x.Reset(journal)
	case *log.Logger:
		x.SetOutput(journal)
	case *big.Int:
		x.SetInt64(b.integer())
	case *regexp.Regexp:
		re, err := regexp.Compile(text)
		if err != nil {
			re = regexp.MustCompile(`\w+`)
		}
		*x = *re
	case *time.Time:
		t, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			t = time.Unix(b.Int63n(4e9), int64(b.Intn(1000))*1e6).UTC()
		}
		*x = t
	case interface{ Reset(io.Writer) }:
		if path := v.Type().PkgPath(); path != "compress/gzip" && path != "compress/zlib" {
			return false
		}
		x.Reset(journal)
	default:
		return false
	}
	return true
}
