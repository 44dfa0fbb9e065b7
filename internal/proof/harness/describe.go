//go:build go1.21

package harness

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// Node is a snapshot of a value, free of addresses. The zero Node stands for any value.
type Node struct {
	Kind  reflect.Kind `json:"k,omitempty"`
	Name  string       `json:"f,omitempty"` // of the field that holds it
	Type  string       `json:"t,omitempty"` // of what an interface holds
	Nil   bool         `json:"n,omitempty"`
	Bits  uint64       `json:"b,omitempty"` // of a number or a bool
	Text  []byte       `json:"s,omitempty"`
	Whole bool         `json:"w,omitempty"` // Text stands for all of it
	ID    int          `json:"i,omitempty"` // of a pointer, map or slice
	Again bool         `json:"a,omitempty"` // ID was described before: the two share memory
	Kids  []*Node      `json:"c,omitempty"` // a map's alternate between key and value

	// In a script, a Node is the recipe for an argument.
	Ref   string `json:"r,omitempty"` // the variable to use, after * or & if need be
	Spare int    `json:"p,omitempty"` // a slice's capacity beyond its length
}

type identity struct {
	address uintptr
	kind    reflect.Type
}

// describer takes snapshots. Values that it sees together show whether they share memory.
type describer struct {
	left int // nodes
	ids  map[identity]int
}

func newDescriber(nodes int) *describer { return &describer{left: nodes, ids: map[identity]int{}} }

// field returns a struct's field for reading and writing, exported or not.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeOf(byte(0)) || t.Kind() == reflect.String
}

func (d *describer) describe(v reflect.Value) *Node {
	if d.left--; d.left < 0 {
		return &Node{}
	}
	n := &Node{Kind: v.Kind()}
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			n.Bits = 1
		}
	case reflect.String:
		n.Text, n.Whole = []byte(v.String()), true
	case reflect.Float32, reflect.Float64:
		n.Bits = math.Float64bits(v.Float())
	case reflect.Complex64, reflect.Complex128:
		n.Text, n.Whole = []byte(fmt.Sprint(v.Complex())), true
	case reflect.Func, reflect.UnsafePointer:
		n.Nil = v.IsNil()
	case reflect.Chan:
		n.Nil, n.Bits = v.IsNil(), uint64(v.Len())
	case reflect.Interface:
		if n.Nil = v.IsNil(); !n.Nil {
			n.Type, n.Kids = v.Elem().Type().String(), []*Node{d.describe(v.Elem())}
		}
	case reflect.Pointer, reflect.Map, reflect.Slice:
		d.reference(n, v)
	case reflect.Array:
		d.elements(n, v)
	case reflect.Struct:
		d.fields(n, v)
	default:
		if v.CanInt() {
			n.Bits = uint64(v.Int())
		} else {
			n.Bits = v.Uint()
		}
	}
	return n
}

func (d *describer) reference(n *Node, v reflect.Value) {
	if n.Nil = v.IsNil(); n.Nil {
		return
	}
	if t, ok := v.Interface().(reflect.Type); ok {
		n.Text, n.Whole = []byte(t.String()), true
		return
	}
	// Things of no size may or may not share an address.
	if v.Kind() == reflect.Map || v.Type().Elem().Size() > 0 && (v.Kind() == reflect.Pointer || v.Len() > 0) {
		key := identity{v.Pointer(), v.Type()}
		if n.ID, n.Again = d.ids[key]; !n.Again {
			n.ID = len(d.ids) + 1
			d.ids[key] = n.ID
		}
	}
	switch {
	case isText(v.Type()):
		n.Text, n.Whole = bytes.Clone(v.Bytes()), true
	case v.Kind() == reflect.Slice:
		d.elements(n, v) // two slices of one array can differ in length
	case n.Again:
	case v.Kind() == reflect.Pointer:
		n.Kids = []*Node{d.describe(v.Elem())}
	default:
		d.entries(n, v)
	}
}

func (d *describer) elements(n *Node, v reflect.Value) {
	n.Bits = uint64(v.Len())
	if v.Kind() == reflect.Slice && v.Type().Elem() == reflect.TypeOf(rune(0)) {
		runes := v.Convert(reflect.TypeOf([]rune(nil))).Interface().([]rune)
		if text := string(runes); !strings.ContainsRune(text, '\uFFFD') {
			n.Text, n.Whole = []byte(text), true
			return
		}
	}
	for i := 0; i < v.Len() && d.left > 0; i++ {
		n.Kids = append(n.Kids, d.describe(v.Index(i)))
	}
}

// entries describes a map in the order of its keys' own descriptions.
func (d *describer) entries(n *Node, v reflect.Value) {
	type entry struct {
		order      string
		key, value reflect.Value
	}
	n.Bits = uint64(v.Len())
	var all []entry
	for it := v.MapRange(); it.Next(); {
		all = append(all, entry{newDescriber(50).describe(it.Key()).String(), it.Key(), it.Value()})
	}
	sort.Slice(all, func(i, j int) bool { return all[i].order < all[j].order })
	for i := 0; i < len(all) && d.left > 0; i++ {
		n.Kids = append(n.Kids, d.describe(all[i].key), d.describe(all[i].value))
	}
}

// opaque matches the standard types whose insides are handles, caches or the runtime's own.
var opaque = regexp.MustCompile(`^(os\.File|net\.\w*(Conn|Listener)|sync\.(Pool|Map|Cond)|(runtime|testing|context|log|reflect|sql|poll|unique|abi)\.\w+|time\.(Timer|Ticker|Location)|strings\.Replacer|(gzip|zlib|flate)\.\w*(Writer|Reader))$`)

func (d *describer) fields(n *Node, v reflect.Value) {
	if !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	text, whole := "", true
	switch x := v.Addr().Interface().(type) {
	case *bytes.Buffer:
		text = x.String()
	case *strings.Builder:
		text = x.String()
	case *regexp.Regexp:
		text = x.String()
	case *time.Time:
		text = x.Format(time.RFC3339Nano)
	case *Stub:
		n.Kids = []*Node{d.describe(reflect.ValueOf(x.kept))}
		return
	default:
		whole = false
	}
	if whole {
		n.Text, n.Whole = []byte(text), true
		return
	}
	if isOpaque(v.Type()) {
		return
	}
	for i := 0; i < v.NumField(); i++ {
		kid := d.describe(field(v, i))
		kid.Name = v.Type().Field(i).Name
		n.Kids = append(n.Kids, kid)
	}
}

var opaqueTypes sync.Map // from reflect.Type to bool

func isOpaque(t reflect.Type) bool {
	known, ok := opaqueTypes.Load(t)
	if !ok {
		// The user's own package may be called log or sql too.
		first, _, _ := strings.Cut(t.PkgPath(), "/")
		standard := !strings.Contains(t.PkgPath(), "/") || first == "compress" || first == "database" || first == "internal"
		known = standard && opaque.MatchString(t.String())
		opaqueTypes.Store(t, known)
	}
	return known.(bool)
}

// String writes the value much as Go source would. Equal values give equal text.
func (n *Node) String() string {
	var b strings.Builder
	n.write(&b)
	return b.String()
}

func (n *Node) write(b *strings.Builder) {
	if n.Name != "" {
		b.WriteString(n.Name + ": ")
	}
	if n.Again {
		b.WriteString("(shares #" + strconv.Itoa(n.ID) + ")")
	}
	switch {
	case n.Kind == reflect.Invalid:
		b.WriteString("...")
	case n.Nil:
		b.WriteString("nil")
	case n.Whole:
		b.WriteString(strconv.Quote(string(n.Text)))
	case n.Kind == reflect.Bool:
		b.WriteString(strconv.FormatBool(n.Bits == 1))
	case n.Kind >= reflect.Int && n.Kind <= reflect.Int64:
		b.WriteString(strconv.FormatInt(int64(n.Bits), 10))
	case n.Kind >= reflect.Uint && n.Kind <= reflect.Uintptr:
		b.WriteString(strconv.FormatUint(n.Bits, 10))
	case n.Kind == reflect.Float32 || n.Kind == reflect.Float64:
		b.WriteString(strconv.FormatFloat(math.Float64frombits(n.Bits), 'g', -1, 64))
	case n.Kind == reflect.Func || n.Kind == reflect.UnsafePointer:
		b.WriteString(n.Kind.String())
	case n.Kind == reflect.Chan:
		b.WriteString("chan holding " + strconv.FormatUint(n.Bits, 10))
	case n.Kind == reflect.Pointer:
		n.writeKids(b, "&", "")
	case n.Kind == reflect.Interface:
		n.writeKids(b, n.Type+"(", ")")
	default:
		n.writeKids(b, "{", "}")
		if shown := len(n.Kids); n.Kind != reflect.Map && shown < int(n.Bits) || n.Kind == reflect.Map && shown < 2*int(n.Bits) {
			b.WriteString("(of " + strconv.FormatUint(n.Bits, 10) + ")")
		}
	}
}

func (n *Node) writeKids(b *strings.Builder, before, after string) {
	b.WriteString(before)
	for i, kid := range n.Kids {
		if n.Kind == reflect.Map && i%2 == 1 {
			b.WriteString(": ")
		} else if i > 0 {
			b.WriteString(", ")
		}
		kid.write(b)
	}
	b.WriteString(after)
}

// walk visits the node and all beneath it.
func (n *Node) walk(visit func(*Node)) {
	visit(n)
	for _, kid := range n.Kids {
		kid.walk(visit)
	}
}
