package generate

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

var (
	httpMethods   = []string{"GET", "GET", "GET", "POST", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}
	parameterName = regexp.MustCompile(`^[A-Za-z_][-\w.\[\]]{0,40}$`)
)

// request returns the fields of an HTTP request. The code's own literals name its headers and
// parameters, since any others would hardly get past a handler's first test.
func (b *builder) request() []*wire.Node {
	const mostNames = 16
	var names, paths []string
	words := b.target.own.words
	for _, i := range b.rand.Perm(len(words))[:min(len(words), 4*mostNames)] {
		if word := words[i]; strings.HasPrefix(word, "/") {
			paths = append(paths, word)
		} else if len(names) < mostNames && parameterName.MatchString(word) && !slices.Contains(httpMethods, word) {
			names = append(names, word)
		}
	}
	path := "/" + strings.TrimPrefix(b.parameter(), "/")
	if len(paths) > 0 && !b.oneIn(4) {
		if path = pick(b, paths); strings.HasSuffix(path, "/") && !b.oneIn(4) {
			path += b.parameter()
		}
	}
	fields := []*wire.Node{textNode("Method", pick(b, httpMethods)), textNode("Path", path), textNode("Body", b.body(names))}
	for _, field := range []string{"Query", "Header", "PathValues"} {
		values := &wire.Node{Kind: reflect.Map, Name: field}
		for _, name := range names {
			if !b.oneIn(4) {
				values.Kids = append(values.Kids, textNode("", name), textNode("", b.parameter()))
			}
		}
		fields = append(fields, values)
	}
	return fields
}

func textNode(name, text string) *wire.Node {
	return &wire.Node{Kind: reflect.String, Name: name, Text: []byte(text), Whole: true}
}

// parameter is a value that a handler may parse, compare with a literal, or search for one.
func (b *builder) parameter() string {
	switch n := b.rand.IntN(10); {
	case n < 4:
		return strconv.Itoa(1 + b.rand.IntN(4))
	case n < 5:
		return b.word() + pick(b, []string{", ", " ", ""}) + b.word()
	case n < 6:
		return b.shortText()
	}
	return b.word()
}

// body is empty, some text, or a JSON object or a form that has the names as keys.
func (b *builder) body(names []string) string {
	var members []string
	switch b.rand.IntN(4) {
	case 0:
		return ""
	case 1:
		for _, name := range names {
			members = append(members, strconv.Quote(name)+":"+b.literal())
		}
		return "{" + strings.Join(members, ",") + "}"
	case 2:
		for _, name := range names {
			members = append(members, name+"="+b.parameter())
		}
		return strings.Join(members, "&")
	}
	return b.shortText()
}
