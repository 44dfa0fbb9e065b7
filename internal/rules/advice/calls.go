package advice

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/query"
)

// alternative is a cheaper way to use some library functions.
type alternative struct {
	callees []string // prefixes of their symbols
	// advice has {call} for the function that is called, and {receiver} for what it is called on.
	advice string
	// unless lists identifiers whose presence in the function shows that the advice has been followed.
	unless []string
}

var alternatives = []alternative{
	{
		[]string{"image/png.(*Encoder).Encode"},
		"set {receiver}.CompressionLevel to png.BestSpeed, if larger files will do", []string{"BestSpeed", "NoCompression"},
	},
	{
		[]string{"compress/gzip.(*Writer)", "compress/zlib.(*Writer)", "compress/flate.(*Writer)"},
		"make {receiver} at the level BestSpeed if larger output will do, and leave small data uncompressed", []string{"BestSpeed"},
	},
	{
		[]string{"encoding/xml.(*Decoder).Token"},
		"use {receiver}.RawToken, if this code needs neither name spaces nor the check that tags match", []string{"RawToken"},
	},
	{
		[]string{"encoding/xml.(*Decoder).Decode"},
		"{call} fills its argument by reflection: where the element holds only text, take that from the next token", nil,
	},
	{
		[]string{"encoding/json.Marshal", "encoding/json.(*Encoder).Encode", "github.com/gin-gonic/gin.(*Context).JSON", "github.com/labstack/echo/v4.(*context).JSON"},
		"give {call} only the fields that the reader needs, or keep the encoded form of what seldom changes", nil,
	},
	{
		[]string{"bufio.(*Reader).ReadBytes", "bufio.(*Reader).ReadString"},
		"{call} copies each line: use {receiver}.ReadSlice or a bufio.Scanner, if a line is done with before the next is read", nil,
	},
	{
		[]string{"html/template.Parse", "text/template.Parse", "html/template.(*Template).Parse", "text/template.(*Template).Parse"},
		"{call} parses a template: if its text does not change, parse it once and keep the result", []string{"Once", "OnceValue"},
	},
	{
		[]string{"html/template.(*Template).Execute", "text/template.(*Template).Execute"},
		"{call} reaches each field and function by reflection: work out in Go what the template's loops need, show fewer items, or keep the output of parts that seldom change", nil,
	},
	{
		[]string{"time.LoadLocation"},
		"{call} reads the time zone from disk: keep the *time.Location", []string{"Once", "OnceValue"},
	},
	{
		[]string{"os.Getenv", "os.LookupEnv"},
		"if the environment does not change while the program runs, keep what {call} returns", nil,
	},
	{
		[]string{"regexp.(*Regexp)"},
		"before {call}, rule out most input with a cheap test, such as strings.Contains of a text that every match has",
		[]string{"Contains", "HasPrefix", "HasSuffix", "IndexByte"},
	},
	{
		[]string{"reflect.Value.MapKeys", "reflect.Value.MapIndex"},
		"walk {receiver} with MapRange, or assert its commonest map type first and range over that", []string{"MapRange"},
	},
	{
		[]string{"reflect.Value.Convert"},
		"{call} copies its value: skip it when the value has that type already", nil,
	},
	{
		[]string{"reflect.Value.Call"},
		"assert the commonest function types before {call}, and call those directly", nil,
	},
	{
		[]string{"log.Print", "log.(*Logger)", "log/slog.", "go.uber.org/zap.", "github.com/sirupsen/logrus.", "github.com/rs/zerolog."},
		"{call} logs on a hot path: lower its level, or log only a sample of these lines", nil,
	},
	{
		[]string{"gorm.io/gorm.(*DB).Find"},
		"{call} fills each row by reflection: ask for fewer rows with Limit, and for fewer columns with Select", []string{"Limit", "Select"},
	},
}

// call returns the call on the line beneath which the cost lies, or nil.
func (s *Spot) call() *ast.CallExpr {
	name := query.LastName(stack.Plain(s.callee))
	calls := all(s.Decl.Body, func(c *ast.CallExpr) bool { return s.File.Line(c.Lparen) == s.line && isCallOf(c, name) })
	if len(calls) == 0 {
		return nil
	}
	return calls[0]
}

// spelled names what a call calls, without a long chain of calls before it.
func (s *Spot) spelled(call *ast.CallExpr) string {
	return s.Brief(call.Fun, query.CalleeName(call))
}

// OnCall is for cost beneath a call of a library.
func OnCall(s *Spot) string {
	call := s.call()
	if call == nil {
		return ""
	}
	for _, a := range alternatives {
		if query.StartsWithAny(s.callee, a.callees...) && receiver(call) != nil && !s.mentions(a.unless...) {
			return strings.NewReplacer("{call}", s.spelled(call), "{receiver}", s.Brief(receiver(call), "it")).Replace(a.advice)
		}
	}
	// Only a function of texts and numbers is likely to give the same result again.
	isPlain := !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !s.isString(arg) && !s.IsConst(arg) })
	isPure := query.StartsWithAny(s.callee, "strings.", "strconv.", "time.Parse", "net/url.", "path.", "path/filepath.") &&
		!strings.Contains(s.callee, "Builder")
	if counted := s.CountedCall(call); repeats(counted) && isPlain && isPure {
		return fmt.Sprintf("%s of the calls of %s repeat an earlier one's arguments: call it once where the text comes in, and pass the result on", values.Percent(counted.Repeated), s.spelled(call))
	}
	return ""
}

// OnSystemCall is for a call that spends its time in the kernel.
func OnSystemCall(s *Spot) string {
	call := s.call()
	isUnbuffered := query.StartsWithAny(s.callee, "os.(*File)", "net.(*conn)")
	if call == nil || !isUnbuffered || !isCallOf(call, "Read", "Write", "WriteString") || s.mentions("bufio") {
		return OnCall(s)
	}
	return fmt.Sprintf("each %s is a system call: if it carries only a little, put a buffer from bufio in front of %s", s.spelled(call), text(receiver(call)))
}

// OnSmallReads is for the calls that take a few bytes out of a buffered reader.
func OnSmallReads(s *Spot) string {
	if call := s.call(); call != nil {
		return fmt.Sprintf("if each %s takes only a few bytes, read a block at a time and loop over its bytes", s.spelled(call))
	}
	return ""
}
