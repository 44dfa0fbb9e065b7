//go:build go1.21

package harness

import (
	"io"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// This file knows net/http's types by name, so that code which serves no HTTP does not pay for linking it.

func isHTTP(t reflect.Type, name string) bool { return t.PkgPath() == "net/http" && t.Name() == name }

// request fills in an http.Request as a server would, with the function's own literals for headers and
// parameters. Fields that are drawn one by one hardly ever get past a handler's first test.
func (b *builder) request(v reflect.Value) {
	header, query := v.FieldByName("Header"), url.Values{}
	header.Set(reflect.MakeMap(header.Type()))
	set := header.Interface().(interface{ Set(name, value string) }).Set
	const most = 24
	for _, i := range b.Perm(len(b.strings))[:min(most, len(b.strings))] {
		// A value is compared with a literal, or searched for one.
		value := []string{b.piece(), b.text(), strings.Join([]string{b.piece(), b.piece(), b.piece()}, ", ")}[b.Intn(3)]
		if b.oneIn(2) {
			set(b.strings[i], value)
		}
		if b.oneIn(2) {
			query.Set(b.strings[i], value)
		}
	}
	methods := []string{"GET", "GET", "POST", "PUT", "DELETE", "HEAD"}
	v.FieldByName("Method").SetString(methods[b.Intn(len(methods))])
	v.FieldByName("URL").Set(reflect.ValueOf(&url.URL{Path: "/" + strings.TrimPrefix(b.text(), "/"), RawQuery: query.Encode()}))
	v.FieldByName("Body").Set(reflect.ValueOf(io.NopCloser(strings.NewReader(b.text()))))
}

// plainWriters leaves out the program's own ResponseWriters, which wrap another and are of little use when made up.
func plainWriters(holders []reflect.Type) []reflect.Type {
	return slices.DeleteFunc(holders, func(t reflect.Type) bool { return !strings.Contains(t.String(), ".whetStub") })
}

// respond writes a body, if the stub was called as a handler. That is what a middleware's own ResponseWriter is for.
func (s *Stub) respond(signature reflect.Type, args []reflect.Value) {
	if s.world == nil || signature.NumIn() != 2 || signature.NumOut() != 0 || !isHTTP(signature.In(0), "ResponseWriter") {
		return
	}
	if w, ok := args[0].Interface().(io.Writer); ok {
		stubsMu.Lock()
		body := s.dice.text()
		stubsMu.Unlock()
		_, _ = w.Write([]byte(body)) // the response is what is compared
	}
}
