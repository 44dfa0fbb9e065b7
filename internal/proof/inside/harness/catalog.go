package harness

import (
	"reflect"
	"strconv"
	"strings"

	replies "whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// operation is a registered Op.
type operation struct {
	Op
	path string
	fn   reflect.Value
}

var (
	operations = map[int]*operation{}
	// heldTypes are the types that a script may put in an interface, in order and by name.
	heldTypes []reflect.Type
	heldNamed = map[string]reflect.Type{}
)

// standInPrefix starts the name of each type that whet made up.
const standInPrefix = "whetStandIn"

func isStandIn(t reflect.Type) bool { return strings.HasPrefix(pointee(t).Name(), standInPrefix) }

func addHeld(t reflect.Type) {
	if heldNamed[typeName(t)] == nil {
		heldNamed[typeName(t)], heldTypes = t, append(heldTypes, t)
	}
}

// cataloger numbers the types that ops take and return.
type cataloger struct {
	wire.Catalog
	numbers map[reflect.Type]int
	names   map[string]bool
}

func newCatalog() *wire.Catalog {
	if setup.Strict {
		offerPacketWriter()
	}
	for _, example := range commonValues {
		addHeld(reflect.TypeOf(example))
	}
	for _, p := range packages {
		for _, op := range p.Ops {
			operations[op.ID] = &operation{Op: op, path: p.Path, fn: reflect.ValueOf(op.Func)}
		}
		for _, pointer := range p.Types {
			addHeld(reflect.TypeOf(pointer).Elem())
			addHeld(reflect.TypeOf(pointer))
		}
	}
	c := &cataloger{Catalog: wire.Catalog{Ops: map[int]int{}}, numbers: map[reflect.Type]int{}, names: map[string]bool{}}
	for _, p := range packages {
		for _, op := range p.Ops {
			c.Ops[op.ID] = c.number(reflect.TypeOf(op.Func))
		}
	}
	c.Calls, c.Replies, c.Walled = describeCopies(), replies.Sums(), system.Walled()
	c.AtStart = atStart
	return &c.Catalog
}

func (c *cataloger) number(t reflect.Type) int {
	if n, ok := c.numbers[t]; ok {
		return n
	}
	n := len(c.Types)
	c.numbers[t], c.Types = n, append(c.Types, wire.Type{})
	described := wire.Type{Kind: t.Kind(), Name: typeName(t), Text: isText(t) || isRunes(t) || textMakerOf(t) != nil}
	if c.names[described.Name] {
		described.Name += "#" + strconv.Itoa(n)
	}
	c.names[described.Name] = true
	switch kind := t.Kind(); {
	case described.Text && kind != reflect.Slice:
	case kind == reflect.Map:
		described.Key, described.Elem = c.number(t.Key()), c.number(t.Elem())
	case kind == reflect.Array:
		described.Len, described.Elem = t.Len(), c.number(t.Elem())
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Chan:
		described.Elem = c.number(t.Elem())
	case kind == reflect.Func:
		for i := range t.NumIn() {
			described.In = append(described.In, c.number(t.In(i)))
		}
		for i := range t.NumOut() {
			described.Out = append(described.Out, c.number(t.Out(i)))
		}
	case kind == reflect.Struct:
		described.Fields, described.Sealed = c.fields(t)
	case kind == reflect.Interface:
		described.Holders = c.holders(t)
	}
	c.Types[n] = described
	return n
}

// fields lists those that a recipe may set. Made-up values in the private fields of another
// module's type could be file descriptors, and in a struct that the change reshapes they would
// leave the new fields unset.
func (c *cataloger) fields(t reflect.Type) (fields []wire.Field, sealed bool) {
	if proxy := proxies[t]; proxy != nil {
		t = proxy.Plain
	}
	info := structOf(t)
	if info.standard && info.sealed {
		return nil, true
	}
	for _, f := range info.fields {
		if !f.private || info.own && !info.reshaped {
			fields = append(fields, wire.Field{Name: f.name, Type: c.number(t.Field(f.index).Type), Private: f.private})
		}
	}
	return fields, info.sealed
}

// holders lists what an interface may hold. Where a value of the standard library fits, it is the
// only choice: it behaves as its interface promises, which a made-up one does not.
func (c *cataloger) holders(t reflect.Type) (holders []wire.Holder) {
	text := c.number(reflect.TypeFor[string]())
	for _, r := range readyValues {
		if t.NumMethod() > 0 && r.Fits.Implements(t) {
			holders = append(holders, wire.Holder{Name: r.Name, Type: text, Weight: r.Weight})
		}
	}
	if len(holders) > 0 {
		return holders
	}
	for _, held := range heldTypes {
		if !held.Implements(t) || held.Kind() == reflect.Pointer && held.Elem().Implements(t) && held.Elem().PkgPath() != "" {
			continue
		}
		weight := 1
		if t.NumMethod() == 0 {
			if isStandIn(held) || isReshaped(held) {
				continue
			}
			weight = weightInAny(held)
		}
		holders = append(holders, wire.Holder{Name: typeName(held), Type: c.number(held), Weight: weight, Made: isStandIn(held)})
	}
	return holders
}

// isReshaped reports whether a type is a struct whose fields the change alters, or a pointer to one. Code that takes any
// value may print it, and would show the new field. Where real callers do that, their calls show it.
func isReshaped(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && structOf(t).reshaped
}

// weightInAny favours what decoded documents and arguments of templates are made of.
func weightInAny(t reflect.Type) int {
	switch t {
	case reflect.TypeFor[string]():
		return 16
	case reflect.TypeFor[int](), reflect.TypeFor[float64](), reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any]():
		return 8
	case reflect.TypeFor[bool](), reflect.TypeFor[[]string](), reflect.TypeFor[[]byte]():
		return 4
	}
	return 1
}
