//go:build go1.21

package harness

import (
	"io"
	"math/rand"
	"reflect"
	"strings"
	"sync"
)

// journal holds what the current call has sent to stubs, logs and writers, in order.
var journal = new(book)

type book struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *book) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.text.Len() < 1<<20 {
		j.text.Write(p)
	}
	return len(p), nil
}

func (j *book) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := j.text.String()
	j.text.Reset()
	return text
}

// Stub stands in for a function, or for the value in an interface, such as a network
// connection. It notes each call in the journal, and answers with generated values.
type Stub struct {
	world *world
	dice  dice
	input *strings.Reader
	kept  map[string]any // results that callers may write through, such as a Header
}

// stubsMu makes stubs safe for the goroutines that a function may start.
var stubsMu sync.Mutex

func (b *builder) stub() *Stub {
	own := b.dice
	own.Rand = rand.New(&splitMix{b.Uint64()})
	return &Stub{world: b.world, dice: own, input: strings.NewReader(b.text()), kept: map[string]any{}}
}

// Call is the body of each method of a generated type. method is that method's value.
func (s *Stub) Call(name string, method any, args []any, results ...any) {
	values := make([]reflect.Value, len(args))
	for i := range args {
		values[i] = reflect.ValueOf(&args[i]).Elem()
	}
	for i, v := range s.answer(name, reflect.TypeOf(method), values) {
		reflect.ValueOf(results[i]).Elem().Set(v)
	}
}

var errorType = reflect.TypeOf((*error)(nil)).Elem()

func (s *Stub) answer(name string, signature reflect.Type, args []reflect.Value) []reflect.Value {
	s.respond(signature, args)
	stubsMu.Lock()
	defer stubsMu.Unlock()
	results := make([]reflect.Value, signature.NumOut())
	for i := range results {
		results[i] = reflect.New(signature.Out(i)).Elem()
	}
	if s.world == nil { // the builder ran out of values before it came to this stub
		return results
	}
	// Read and Write have a contract, which callers may rely on.
	transfers := len(args) == 1 && len(results) == 2 && results[0].CanInt() && results[1].Type() == errorType
	if transfers && name == "Read" {
		if p, ok := args[0].Interface().([]byte); ok {
			n, err := s.input.Read(p)
			results[0].SetInt(int64(n))
			results[1].Set(reflect.ValueOf(&err).Elem())
			return results
		}
	}
	_, _ = io.WriteString(journal, name+"("+list(newDescriber(2000), args)+") ")
	b := newBuilder(s.world, s.dice)
	for i, v := range results {
		switch kind := v.Kind(); {
		case v.Type() == errorType && !b.oneIn(8):
		case transfers && i == 0 && strings.HasPrefix(name, "Write") && isText(signature.In(0)):
			v.SetInt(int64(reflect.ValueOf(args[0].Interface()).Len()))
		case len(args) == 0 && len(results) == 1 && (kind == reflect.Map || kind == reflect.Pointer):
			if s.kept[name] == nil {
				s.kept[name] = b.value(v.Type(), nil, 3).Interface()
			}
			v.Set(reflect.ValueOf(s.kept[name]))
		default:
			b.fill(v, nil, 3)
		}
	}
	return results
}

func list(d *describer, values []reflect.Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = d.describe(v).String()
	}
	return strings.Join(texts, ", ")
}

// splitMix is a source of random numbers that, unlike the standard one, costs nothing to seed.
type splitMix struct{ state uint64 }

func (s *splitMix) Seed(seed int64) { s.state = uint64(seed) }

func (s *splitMix) Int63() int64 {
	s.state += 0x9E3779B97F4A7C15
	z := (s.state ^ s.state>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return int64((z ^ z>>31) >> 1)
}
