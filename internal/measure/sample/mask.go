package sample

import (
	"encoding/base64"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// Mask disguises the secrets in the sample, and returns how many values it changed.
//
// It first finds the values that are secrets by the name of their field, key or header. A program often holds
// another copy under no such name, as in a buffer, so those secrets are then disguised wherever they show.
func (c *Calls) Mask() int {
	m := &masker{secrets: map[*node]string{}, disguised: map[string]string{}, isSecretName: map[string]bool{}}
	for _, root := range c.roots() {
		m.findIn(root)
	}
	for _, root := range c.roots() {
		m.disguise(root)
	}
	return m.changed
}

type masker struct {
	secrets      map[*node]string // with the name that makes each one
	disguised    map[string]string
	isSecretName map[string]bool
	changed      int

	// These are of the call that is being searched.
	targets  map[string]*node // of references
	followed map[reference]bool
}

// label is the innermost name above a value that speaks of a secret.
type label struct {
	name string
	// distant is set if the name is that of a struct around the value, and not the value's own.
	distant bool
}

type reference struct {
	id string
	label
}

func (m *masker) namesSecret(name string) bool {
	if _, ok := m.isSecretName[name]; !ok {
		m.isSecretName[name] = len(name) < 100 && (redact.NamesSecret(name) || redact.NamesSecret(strings.TrimSuffix(name, "s")))
	}
	return m.isSecretName[name]
}

// within returns the label of a field or an entry.
func (m *masker) within(outer label, name string) label {
	if m.namesSecret(name) {
		return label{name: name}
	}
	outer.distant = true
	return outer
}

// isSecret also takes a plural, such as "sessions", for the name of each of its elements.
func isSecret(name, value string) bool {
	return redact.IsSecret(name, value) || redact.IsSecret(strings.TrimSuffix(name, "s"), value)
}

// isToken reports whether a name may just as well be that of a parser's token.
func isToken(name string) bool { return strings.Contains(strings.ToLower(name), "token") }

func (m *masker) findIn(root *node) {
	m.targets, m.followed = byKey(root.get("$objects")), map[reference]bool{}
	var index func(n *node)
	index = func(n *node) {
		if n.special() == "$id" {
			m.targets[n.children[0].text] = n.children[1]
		}
		for _, child := range n.children {
			index(child)
		}
	}
	index(root)
	m.findInFields(root, label{})
}

func (m *masker) find(n *node, l label) {
	switch special := n.special(); {
	case n.kind == literal:
		const shortestPIN = 4
		if l.name != "" && !l.distant && !isToken(l.name) && len(n.text) >= shortestPIN && strings.Trim(n.text, "0123456789") == "" {
			m.judge(n, l, n.text)
		}
	case n.kind == text, special == "$base64":
		if l.name != "" {
			m.judge(n, l, content(n))
		}
	case n.kind == array:
		m.findInList(n, l)
	case special == "$ref":
		if at := (reference{n.children[0].text, l}); l.name != "" && !m.followed[at] && m.targets[at.id] != nil {
			m.followed[at] = true
			m.find(m.targets[at.id], l)
		}
	case special == "$secret":
		m.find(n.children[1], label{name: n.children[0].text})
	case special == "$map":
		m.findInKeys(n.children[0], l)
		m.findInFields(n.children[0], l)
	case special == "$id", special == "$type", special == "$cap":
		m.find(n.children[1], l)
	case special == "$to", special == "$pairs", special == "$context", special == "$response", special == "$input", special == "$body", special == "$pool":
		m.find(n.children[0], l)
	case special == "":
		m.findInFields(n, l)
	}
}

// findInList takes a text for the name of the element after it, as in a pair or in a program's arguments.
func (m *masker) findInList(list *node, l label) {
	next := l
	for i, element := range list.children {
		m.find(element, next)
		next = l
		if name := nameIn(element); (i%2 == 0 || strings.HasPrefix(name, "-")) && !strings.ContainsAny(name, " =") && m.namesSecret(name) {
			next = label{name: name, distant: isToken(name) && len(list.children) > 2 && name[0] != '-'}
		}
	}
}

// findInKeys learns the keys of a map such as sessions or apiKeys, which are then disguised wherever they show.
func (m *masker) findInKeys(entries *node, l label) {
	for _, key := range entries.keys {
		if l.name != "" && redact.LooksRandom(key) && isSecret(l.name, key) {
			redact.Learn(l.name, key)
		}
	}
}

func (m *masker) findInFields(n *node, l label) {
	// In {Name: "password", Value: "x"} it is one field's text that names the other.
	ofValue := ""
	for i, key := range n.keys {
		if slices.Contains([]string{"name", "key", "k"}, strings.ToLower(key)) && m.namesSecret(nameIn(n.children[i])) {
			ofValue = nameIn(n.children[i])
		}
	}
	for i, key := range n.keys {
		if ofValue != "" && slices.Contains([]string{"value", "values", "val", "v"}, strings.ToLower(key)) {
			key = ofValue
		}
		m.find(n.children[i], m.within(l, key))
	}
}

// nameIn returns the text of a key, which may be in an interface, or "".
func nameIn(n *node) string {
	if special := n.special(); special == "$type" || special == "$cap" {
		return nameIn(n.children[1])
	}
	if n.kind != text {
		return ""
	}
	return n.text
}

func (m *masker) judge(n *node, l label, value string) {
	isRandom := redact.LooksRandom(value) && !strings.ContainsAny(value, " \n")
	// The words of a parser's tokens are no secrets, and the parser would not know them in disguise.
	if !isSecret(l.name, value) || (isToken(l.name) && l.distant && !isRandom) {
		return
	}
	m.secrets[n] = l.name
	if isRandom || (!isToken(l.name) && !l.distant) {
		redact.Learn(l.name, value)
	}
}

// content returns the bytes of a text or of a $base64.
func content(n *node) string {
	if n.kind != object {
		return n.text
	}
	decoded, _ := base64.StdEncoding.DecodeString(n.children[0].text) // the recorder wrote it
	return string(decoded)
}

func (m *masker) disguise(n *node) {
	switch special := n.special(); {
	case n.kind == literal:
		if name, ok := m.secrets[n]; ok {
			// A number that starts with 1 fits wherever one of its length did, near enough.
			m.set(&n.text, "1"+redact.DisguiseWhole(name, n.text)[1:])
		}
	case n.kind == text:
		m.set(&n.text, strings.ToValidUTF8(m.disguiseOf(n), "x"))
	case special == "$base64":
		m.set(&n.children[0].text, base64.StdEncoding.EncodeToString([]byte(m.disguiseOf(n))))
	case special == "$text":
		// A pattern such as password=(\w+) holds no secret, and has to compile.
		m.set(&n.children[0].text, redact.DisguiseKnown(n.children[0].text))
	case special == "$map":
		entries := n.children[0]
		for i, entry := range entries.children {
			m.set(&entries.keys[i], m.disguiseOf(&node{kind: text, text: entries.keys[i]}))
			m.disguise(entry)
		}
	case special == "$id", special == "$type", special == "$cap", special == "$secret":
		m.disguise(n.children[1])
	case special == "$ref", special == "$var", special == "$func", special == "$reflect", special == "$missing":
	default:
		for _, child := range n.children {
			m.disguise(child)
		}
	}
}

func (m *masker) disguiseOf(n *node) string {
	value := content(n)
	if name, ok := m.secrets[n]; ok {
		return redact.DisguiseWhole(name, value)
	}
	if _, ok := m.disguised[value]; !ok {
		m.disguised[value] = redact.Disguise(value)
	}
	return m.disguised[value]
}

func (m *masker) set(value *string, to string) {
	if *value != to {
		*value = to
		m.changed++
	}
}
