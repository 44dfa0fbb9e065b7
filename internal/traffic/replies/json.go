package replies

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
)

// json compares two bodies by field. It reports false unless both are JSON.
func (d *differ) json(p place, old, new []byte) bool {
	if !json.Valid(old) || !json.Valid(new) {
		return false
	}
	earlier := len(d.changes)
	d.values(p, parse(old), parse(new), 0)
	if !d.Exact {
		return true
	}
	for k := range d.changes {
		if k.kind != kindValue && strings.HasPrefix(k.field, fieldBody) {
			return true // the layout differs with it
		}
	}
	// Where values differ, the text around them must not. Where none does, the spelling has changed.
	before, after := string(old), string(new)
	if len(d.changes) > earlier {
		before, after = layout(before), layout(after)
	}
	if before != after {
		d.add(p, kindFormat, before, after)
	}
	return true
}

var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?|[\w.+-]+`)

// layout is JSON text with only its punctuation, its spacing and the names of its members.
func layout(text string) string {
	return jsonScalar.ReplaceAllStringFunc(text, func(scalar string) string {
		if strings.HasSuffix(scalar, ":") {
			return scalar
		}
		return "_"
	})
}

func parse(valid []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber() // a float64 would make large ids equal
	_ = decoder.Decode(&value)
	return value
}

// spell writes a value as JSON, with the members of objects in order.
func spell(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(text.String())
}

// outline is a value for an example. What is inside an object may be secret, or long.
func outline(value any) string {
	switch v := value.(type) {
	case map[string]any:
		return "an object of " + unit.Plural(len(v), "member")
	case []any:
		return "an array of " + unit.Plural(len(v), "element")
	}
	return spell(value)
}

// deepestField is the depth below which a value is compared as a whole.
const deepestField = 32

func (d *differ) values(p place, old, new any, depth int) {
	switch {
	case d.ignored(p) || d.full():
		return
	case reflect.TypeOf(old) != reflect.TypeOf(new):
		d.add(p, kindType, outline(old), outline(new))
		return
	case depth > deepestField:
		if !reflect.DeepEqual(old, new) {
			d.add(p, kindValue, outline(old), outline(new))
		}
		return
	}
	switch before := old.(type) {
	case map[string]any:
		d.objects(p, before, new.(map[string]any), depth+1)
	case []any:
		d.arrays(p, before, new.([]any), depth+1)
	case string:
		d.words(p, before, new.(string))
	case json.Number:
		if after := new.(json.Number); before != after && (d.Exact || !sameNumber(before, after)) {
			d.add(p, kindValue, spell(old), spell(new))
		}
	default:
		if old != new {
			d.add(p, kindValue, spell(old), spell(new))
		}
	}
}

// sameNumber holds 1.0 equal to 1, and integers to every digit.
func sameNumber(a, b json.Number) bool {
	if a == b || !strings.ContainsAny(string(a+b), ".eE") {
		return a == b
	}
	x, xErr := a.Float64()
	y, yErr := b.Float64()
	return xErr == nil && yErr == nil && x == y
}

func (d *differ) objects(p place, old, new map[string]any, depth int) {
	names := maps.Clone(old)
	maps.Copy(names, new)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		before, wasThere := old[name]
		after, isThere := new[name]
		if wasThere && isThere && reflect.DeepEqual(before, after) {
			continue
		}
		member := place{p.field + "." + name, name, p.secret || d.Masker.Secret(name)}
		if isIDKey(name) {
			member.field = p.field + "." + traffic.AnyID
		}
		switch {
		case !isThere:
			d.add(member, kindMissing, outline(before), "")
		case !wasThere:
			d.add(member, kindAdded, "", outline(after))
		default:
			d.values(member, before, after, depth)
		}
	}
}

// isIDKey is stricter than IsID, since members have names such as sha256 and line_1.
func isIDKey(name string) bool {
	const longestName = 16
	return traffic.IsID(name) && (len(name) > longestName || name[0] < 'A' || name[0] > 'z')
}

// longestTuple is the length up to which each place in an array of plain values is a field of its
// own, as in a pair of a time and a measurement.
const longestTuple = 4

// arrays first matches the elements that are equal, wherever they stand. A random order is then
// noise of its own, and does not hide an element that changed.
func (d *differ) arrays(p place, old, new []any, depth int) {
	if len(old) != len(new) {
		d.add(p, kindLength, outline(old), outline(new))
		return
	}
	// An element's spelling is not needed where it has stayed in its place.
	partner := pairUp(len(old), func(i int) (string, string) {
		if reflect.DeepEqual(old[i], new[i]) {
			return "", ""
		}
		return spell(old[i]), spell(new[i])
	})
	for i, j := range partner {
		if reflect.DeepEqual(old[i], new[j]) {
			if i != j {
				d.add(p, kindOrder, fmt.Sprint("an element at index ", i), fmt.Sprint("is at index ", j))
			}
			continue
		}
		element := place{p.field + "[]", p.name, p.secret}
		if _, isObject := old[i].(map[string]any); !isObject && len(old) <= longestTuple {
			element.field = fmt.Sprintf("%s[%d]", p.field, i)
		}
		d.values(element, old[i], new[j], depth)
	}
}
