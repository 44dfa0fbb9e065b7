package harm_test

import (
	"go/types"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof/harm"
)

// Each function whose comment starts with "harmful:" must be refused, with the words that follow.
const module = `
-- code.go --
package m

import (
	"encoding/json"
	"fmt"
	"image"
	"io"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"sort"
	"strings"

	"m/hooks"
	"m/queue"
	"m/store"
)

var word = regexp.MustCompile("a+")

func Formats(s string, n int) string { return fmt.Sprintf("%s %d", word.FindString(s), n) }

func Warns(s string) { fmt.Fprintln(os.Stderr, s) }

func Sorts(s []string) { sort.Slice(s, func(i, j int) bool { return s[i] < s[j] }) }

func Writes(w io.Writer, f func(string) string) { fmt.Fprint(w, strings.ToUpper(f("a"))) }

func Serves(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Query().Get("a"), 400) }

func Encodes(r *http.Request) ([]byte, error) { return json.Marshal(r.Header) }

func Computes(s string) string { return store.Key(s) }

func OnlyHolds(l loud) int { return len(l) }

type streamed string

// harmful: os.Remove
func (s streamed) MarshalJSONTo(any) error { return os.Remove(string(s)) }

// harmful: os.Remove, in m.streamed.MarshalJSONTo
func EncodesByTokens(s string) ([]byte, error) { return json.Marshal([]streamed{streamed(s)}) }

type parsed string

// harmful: os.Remove
func (p *parsed) UnmarshalJSONFrom(any) error { return os.Remove(string(*p)) }

// harmful: os.Remove, in m.(*parsed).UnmarshalJSONFrom
func DecodesByTokens(b []byte) error { return json.Unmarshal(b, new(struct{ P parsed })) }

// harmful: os.Remove
func Removes(s string) error { return os.Remove(s) }

// harmful: exec.Command
func Starts(s string) { _ = exec.Command(s) }

// harmful: http.Get
func Fetches(s string) { _, _ = http.Get(s) }

// harmful: os.WriteFile, in store.save
func InAnotherPackage(s string) { store.Put(s) }

// harmful: os.Remove
func AsValue(s string) { apply(os.Remove, s) }

func apply(f func(string) error, s string) { _ = f(s) }

// harmful: os.Remove
func Deferred(s string) { defer func() { go os.Remove(s) }() }

type loud string

// harmful: os.Mkdir
func (l loud) String() string { return fmt.Sprint(os.Mkdir(string(l), 0)) }

// harmful: os.Mkdir
func ThroughFmt(l []loud) string { return fmt.Sprint(l) }

type spool string

// harmful: os.Chdir
func (s spool) MarshalJSON() ([]byte, error) { return nil, os.Chdir(string(s)) }

// harmful: os.Chdir
func ThroughJSON(s struct{ S spool }) { _, _ = json.Marshal(s) }

type flusher interface{ Flush() }

type disk string

// harmful: os.Truncate
func (d disk) Flush() { _ = os.Truncate(string(d), 0) }

// harmful: os.Truncate
func ThroughInterface(s string) { flusher(disk(s)).Flush() }

// harmful: os.Rename
func ThroughVariable(s string) { hooks.Run(s) }

// harmful: os.WriteFile
func FlushedInTheBackground(s string) { queue.Add(s) }

func NotFlushed() int { return queue.Count() }

// harmful: image.Decode
func Registered(r io.Reader) { _, _, _ = image.Decode(r) }

// harmful: reflect.Value.
func ByName(v any, name string) { reflect.ValueOf(v).MethodByName(name).Call(nil) }

// harmful: no Go source
func InAssembly() { store.Raw() }

type tee struct{ http.ResponseWriter }

// harmful: os.Chmod
func (tee) Write(p []byte) (int, error) { return 0, os.Chmod(string(p), 0) }

// harmful: os.Chmod
func Wraps(next http.Handler, w http.ResponseWriter) { next.ServeHTTP(tee{w}, nil) }

// Harmless, unless the generator builds a disk.
func Given(f flusher) { f.Flush() }
-- store/store.go --
package store

import (
	"os"

	"m/hooks"
)

func init() { hooks.Add(func(s string) { _ = os.Rename(s, "x") }) }

func Key(s string) string { return "k" + s }

func Put(s string) { save(Key(s)) }

func save(s string) { _ = os.WriteFile(s, nil, 0) }

func Raw()
-- queue/queue.go --
package queue

import "os"

var pending string
var count int

func init() { start() }

func start() { go func() { _ = os.WriteFile("log", []byte(pending), 0) }() }

func Add(s string) { pending += s }

func Count() int { count++; return count }
-- store/raw.s --
-- hooks/hooks.go --
package hooks

var all []func(string)

func Add(f func(string)) { all = append(all, f) }

func Run(s string) {
	for _, f := range all {
		f(s)
	}
}
`

func TestOnlyHarmlessFunctionsMayBeCalled(t *testing.T) {
	funcs := fixture.New(t, module).Funcs("code.go")
	for _, fn := range funcs {
		err := harm.Check(fn, nil)
		words, harmful := strings.CutPrefix(strings.TrimSpace(fn.Decl.Doc.Text()), "harmful: ")
		if harmful != (err != nil) || (harmful && !strings.Contains(err.Error(), words)) {
			t.Errorf("%s: want harmful %t (%s), got %v", fn.Decl.Name, harmful, words, err)
		}
	}
	given := funcs[len(funcs)-1]
	if harm.Check(given, []types.Type{given.Package.Types.Scope().Lookup("disk").Type()}) == nil {
		t.Error("a harmful type that the generator builds was not noticed")
	}
}
