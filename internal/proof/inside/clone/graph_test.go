package clone

import (
	"fmt"
	"math/rand"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

type pair struct {
	n    int
	peer *node
}

type single struct{ peer *node }

// node has each kind of reference, and fields that others can point into.
type node struct {
	id      int
	inner   pair
	pairs   [4]pair
	bytes   [24]byte
	next    *node
	number  *int
	part    *pair
	window  *[2]pair
	list    []pair
	data    []byte
	table   map[*node]pair
	byValue map[any]*node
	held    any
	latest  atomic.Pointer[node]
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.Intn(len(from))] }

func subslice[T any](r *rand.Rand, s []T) []T {
	low := r.Intn(len(s) + 1)
	high := low + r.Intn(len(s)-low+1)
	return s[low : high : high+r.Intn(len(s)-high+1)]
}

// randomGraph returns the same graph for the same seed. Some nodes are reached only through pointers into them.
func randomGraph(seed int64) []reflect.Value {
	r := rand.New(rand.NewSource(seed))
	slab := make([]node, 1+r.Intn(4))
	var nodes []*node
	for i := range slab {
		nodes = append(nodes, &slab[i])
	}
	for range r.Intn(12) {
		nodes = append(nodes, new(node))
	}
	somePair := func() pair { return pair{r.Int(), pick(r, nodes)} }
	pairs, data := make([]pair, 9), make([]byte, 40)
	for i := range pairs {
		pairs[i] = somePair()
	}
	r.Read(data)
	tables := []map[*node]pair{nil, {}, {}}

	for i, n := range nodes {
		n.id = i
		r.Read(n.bytes[:])
		other := func() *node { return pick(r, nodes) }
		changes := []func(){
			func() { n.inner = somePair() },
			func() { n.pairs[r.Intn(4)] = somePair() },
			func() { n.next = other() },
			func() { n.number = pick(r, []*int{&other().inner.n, &other().pairs[2].n, &pairs[4].n, new(int)}) },
			func() { n.part = pick(r, []*pair{&other().inner, &other().pairs[r.Intn(4)], &pairs[r.Intn(9)]}) },
			func() { n.window = (*[2]pair)(pick(r, [][]pair{pairs, other().pairs[:]})[r.Intn(3):]) },
			func() { n.list = subslice(r, pick(r, [][]pair{pairs, other().pairs[:]})) },
			func() { n.data = subslice(r, pick(r, [][]byte{data, other().bytes[:]})) },
			func() { n.table = pick(r, tables) },
			func() { tables[1+r.Intn(2)][other()] = somePair() },
			func() { n.byValue = map[any]*node{pick(r, []any{somePair(), single{other()}, other(), "a"}): other()} },
			func() {
				n.held = pick(r, []any{other(), somePair(), single{other()}, [1]*node{other()}, tables[1], subslice(r, slab)})
			},
			func() { n.latest.Store(other()) },
		}
		for range r.Intn(14) {
			pick(r, changes)()
		}
	}
	return valuesOf(nodes[len(nodes)-1], subslice(r, pairs), pick(r, tables), somePair())
}

// describer writes a graph as text that is equal for two graphs exactly if they have the same values and aliasing.
// It numbers each scalar by its address, in the order met, and so does not depend on how the copier finds blocks.
type describer struct {
	text    strings.Builder
	numbers map[uintptr]int
	seen    map[string]bool
	scalars []reflect.Value
	maps    []reflect.Value
}

func describe(values []reflect.Value) *describer {
	d := &describer{numbers: map[uintptr]int{}, seen: map[string]bool{}}
	for _, v := range values {
		d.value(v, false)
	}
	return d
}

func (d *describer) first(address uintptr, t reflect.Type) bool {
	if _, found := d.numbers[address]; !found {
		d.numbers[address] = len(d.numbers)
	}
	fmt.Fprintf(&d.text, "@%d ", d.numbers[address])
	key := fmt.Sprint(address, t)
	first := !d.seen[key]
	d.seen[key] = true
	return first
}

func (d *describer) value(v reflect.Value, stored bool) {
	if stored {
		v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
		if !d.first(v.UnsafeAddr(), v.Type()) {
			return
		}
		if latest, ok := v.Addr().Interface().(*atomic.Pointer[node]); ok {
			d.value(reflect.ValueOf(latest.Load()), false)
			return
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		fmt.Fprint(&d.text, v.IsNil(), " ")
		if !v.IsNil() {
			d.text.WriteString(v.Elem().Type().String())
			d.value(v.Elem(), v.Kind() == reflect.Pointer)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			d.value(v.Field(i), stored)
		}
	case reflect.Array:
		for i := range v.Len() {
			d.value(v.Index(i), stored)
		}
	case reflect.Slice:
		fmt.Fprint(&d.text, v.IsNil(), v.Len(), v.Cap(), " ")
		for i := range v.Cap() {
			d.value(v.Slice(0, v.Cap()).Index(i), true)
		}
	case reflect.Map:
		if v.IsNil() || !d.first(v.Pointer(), v.Type()) {
			return
		}
		d.maps = append(d.maps, v)
		for _, key := range keysInOrder(v) {
			d.value(key, false)
			d.value(v.MapIndex(key), false)
		}
	default:
		fmt.Fprint(&d.text, v, " ")
		if stored {
			d.scalars = append(d.scalars, v)
		}
	}
}

// keysInOrder sorts the keys of a map of several entries, which are nodes, by their ids.
func keysInOrder(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return int(a.Elem().Field(0).Int() - b.Elem().Field(0).Int()) })
	return keys
}

// overwrite changes every scalar and map that was described.
func (d *describer) overwrite() {
	for _, v := range d.scalars {
		if v.CanInt() {
			v.SetInt(-1)
		} else {
			v.SetUint(0)
		}
	}
	for _, m := range d.maps {
		m.Clear()
	}
}

func TestRandomGraphs(t *testing.T) {
	done := make(chan struct{})
	defer close(done)
	collect := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-collect:
				runtime.GC()
			}
		}
	}()

	for seed := range int64(150) {
		original := randomGraph(seed)
		want := describe(original).text.String()
		select {
		case collect <- struct{}{}:
		default:
		}
		first, _, ok := Capture(original, 1000)
		if !ok {
			t.Fatalf("seed %d: no capture", seed)
		}
		second, ok := Values(first, 1000)
		if !ok {
			t.Fatalf("seed %d: no copy", seed)
		}
		// Each is overwritten before the one that it was copied from is read.
		for i, graph := range [][]reflect.Value{second, first, original} {
			d := describe(graph)
			if got := d.text.String(); got != want {
				t.Fatalf("seed %d, graph %d:\n got %s\nwant %s", seed, i, got, want)
			}
			d.overwrite()
		}
	}
}

func BenchmarkValues(b *testing.B) {
	type parser struct {
		data  []byte
		stack []int
		inner pair
		part  *pair
	}
	small := &parser{data: make([]byte, 4096), stack: make([]int, 3, 16)}
	small.part = &small.inner
	type link struct {
		next *link
		name string
	}
	var chain *link
	table := map[string]*pair{}
	for i := range 1000 {
		chain = &link{chain, "name"}
		table[fmt.Sprint(i)] = &pair{n: i}
	}
	for _, c := range []struct {
		name  string
		value any
	}{{"parser", small}, {"list1000", chain}, {"map1000", table}, {"bytes1MB", make([]byte, 1<<20)}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			values := valuesOf(c.value)
			for range b.N {
				if _, ok := Values(values, 10000); !ok {
					b.Fatal("no copy")
				}
			}
		})
	}
}

func BenchmarkCapture(b *testing.B) {
	values := valuesOf(&pair{})
	for range b.N {
		if _, _, ok := Capture(values, 10); !ok {
			b.Fatal("no copy")
		}
	}
}
