package sample

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Calls is a sample of a function's calls, in the format that package replay describes.
type Calls struct {
	Made int64 // how many calls there were
	// Work is the number of operations, requests or runs that made them.
	Work float64
	// Instance has the type arguments of a generic function, as package replay names types.
	Instance string
	// Lost names the package variables that the program had changed, and that could not be recorded.
	Lost []string

	variables *node
	list      []*node
}

// Len is the number of calls in the sample.
func (c *Calls) Len() int { return len(c.list) }

// Variables names the package variables whose values are in the sample.
func (c *Calls) Variables() []string {
	return slices.DeleteFunc(append([]string{}, c.variables.keys...), func(key string) bool { return key == "$objects" })
}

// Only returns the sample with some of its calls.
func (c *Calls) Only(indexes []int) *Calls {
	some := *c
	some.list = nil
	for _, i := range slices.Sorted(slices.Values(indexes)) {
		some.list = append(some.list, c.list[i])
	}
	return &some
}

// roots lists the objects within each of which a $ref has its meaning.
func (c *Calls) roots() []*node { return append([]*node{c.variables}, c.list...) }

// node is a JSON value whose keys keep their order, which is that of a struct's fields.
type node struct {
	kind     kind
	text     string // of a string, or the spelling of a literal
	keys     []string
	children []*node
}

type kind int

const (
	literal kind = iota // a number, true, false or null
	text
	array
	object
)

// get returns the value of a key, or nil. It is safe on nil.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	if i := slices.Index(n.keys, key); i >= 0 {
		return n.children[i]
	}
	return nil
}

// special returns the first key of an object if it is one of replay's own, such as $type.
func (n *node) special() string {
	if len(n.keys) > 0 && strings.HasPrefix(n.keys[0], "$") {
		return n.keys[0]
	}
	return ""
}

func (n *node) setMissing(what string) {
	*n = node{kind: object, keys: []string{"$missing"}, children: []*node{{kind: text, text: what}}}
}

func parseCalls(data []byte) (*Calls, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root, err := parseNode(decoder)
	if err != nil {
		return nil, err
	}
	c := &Calls{variables: root.get("variables"), list: root.get("calls").children, Lost: strings.Fields(root.get("lost").text)}
	c.Made, err = strconv.ParseInt(root.get("made").text, 10, 64)
	c.keepCommonestInstance()
	return c, err
}

func parseNode(decoder *json.Decoder) (*node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return &node{text: "null"}, nil
	case string:
		return &node{kind: text, text: token}, nil
	case json.Delim:
	default:
		return &node{text: fmt.Sprint(token)}, nil
	}
	n := &node{kind: array}
	if token == json.Delim('{') {
		n.kind = object
	}
	for decoder.More() {
		child, err := parseNode(decoder)
		if err == nil && n.kind == object {
			n.keys = append(n.keys, child.text)
			child, err = parseNode(decoder)
		}
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	_, err = decoder.Token()
	return n, err
}

// keepCommonestInstance leaves the calls of one instance of a generic function, since a benchmark calls only one.
func (c *Calls) keepCommonestInstance() {
	counts := map[string]int{}
	for _, call := range c.list {
		if instance := call.get("$instance"); instance != nil {
			if counts[instance.text]++; counts[instance.text] > counts[c.Instance] {
				c.Instance = instance.text
			}
		}
	}
	c.list = slices.DeleteFunc(c.list, func(call *node) bool {
		i := slices.Index(call.keys, "$instance")
		if i < 0 {
			return false
		}
		isOther := call.children[i].text != c.Instance
		call.keys, call.children = slices.Delete(call.keys, i, i+1), slices.Delete(call.children, i, i+1)
		return isOther
	})
}

// JSON writes the sample with one call on each line. A call that stands for several is written once, and so is a long argument.
func (c *Calls) JSON() []byte {
	const long = 200
	w := newNodeWriter()
	w.WriteString("{\n\"variables\": ")
	w.node(c.variables)
	w.WriteString(",\n\"calls\": [")
	type named struct{ key, text string }
	first := map[named]int{}
	// shorten returns what to write for a value of call i.
	shorten := func(i int, key, written string) string {
		if len(written) < long {
			return written
		}
		if earlier, ok := first[named{key, written}]; ok {
			return fmt.Sprintf(`{"$same":%d}`, earlier)
		}
		first[named{key, written}] = i
		return written
	}
	for i, call := range c.list {
		if i > 0 {
			w.WriteByte(',')
		}
		w.WriteByte('\n')
		if earlier := slices.Index(c.list, call); earlier < i {
			_, _ = fmt.Fprintf(w, `{"$same":%d}`, earlier)
			continue
		}
		short := &node{kind: object, keys: call.keys}
		for k, argument := range call.children {
			short.children = append(short.children, &node{text: shorten(i, call.keys[k], argument.String())})
		}
		w.node(short)
	}
	w.WriteString("\n]}\n")
	return w.Bytes()
}

func (n *node) String() string {
	w := newNodeWriter()
	w.node(n)
	return w.String()
}

type nodeWriter struct {
	*bytes.Buffer
	encoder *json.Encoder
}

func newNodeWriter() nodeWriter {
	w := nodeWriter{Buffer: new(bytes.Buffer)}
	w.encoder = json.NewEncoder(w.Buffer)
	w.encoder.SetEscapeHTML(false)
	return w
}

func (w nodeWriter) quote(text string) {
	_ = w.encoder.Encode(text) // a string cannot fail
	w.Truncate(w.Len() - len("\n"))
}

func (w nodeWriter) node(n *node) {
	brackets := "[]"
	switch n.kind {
	case literal:
		w.WriteString(n.text)
		return
	case text:
		w.quote(n.text)
		return
	case object:
		brackets = "{}"
	}
	w.WriteByte(brackets[0])
	for i, child := range n.children {
		if i > 0 {
			w.WriteByte(',')
		}
		if n.kind == object {
			w.quote(n.keys[i])
			w.WriteByte(':')
		}
		w.node(child)
	}
	w.WriteByte(brackets[1])
}

// walk visits the special objects of the sample, each with the path by which a call first reaches it, as in "s.users[].db".
func (c *Calls) walk(visit func(n *node, path string)) {
	for _, root := range c.roots() {
		objects := byKey(root.get("$objects"))
		var descend func(n *node, path string)
		descend = func(n *node, path string) {
			special := n.special()
			if special != "" {
				visit(n, path)
			}
			switch special {
			case "$ref":
				if target := objects[n.children[0].text]; target != nil {
					delete(objects, n.children[0].text)
					descend(target, path)
				}
				return
			case "$pool":
				(&Calls{variables: n.children[0]}).walk(func(inner *node, _ string) { visit(inner, path) })
				return
			case "$map":
				n = &node{kind: array, children: n.children[0].children}
			}
			for i, child := range n.children {
				switch {
				case n.kind == array:
					descend(child, strings.TrimSuffix(path, "[]")+"[]")
				case strings.HasPrefix(n.keys[i], "$"):
					descend(child, path)
				default:
					descend(child, path+"."+n.keys[i])
				}
			}
		}
		for i, key := range root.keys {
			if key != "$objects" {
				descend(root.children[i], key)
			}
		}
	}
}

// byKey indexes an object, which may be nil.
func byKey(n *node) map[string]*node {
	index := map[string]*node{}
	if n != nil {
		for i, key := range n.keys {
			index[key] = n.children[i]
		}
	}
	return index
}
