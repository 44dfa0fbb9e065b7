// Package web teaches the harness about requests and responses. Only code that links net/http pays for linking it.
package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/harness"
)

func init() {
	harness.AddProxy(reflect.TypeFor[http.Request](), harness.Proxy{
		Plain:    reflect.TypeOf(request{}),
		Make:     func(plain reflect.Value) any { return newRequest(plain.Interface().(request)) },
		Describe: func(r any) any { return describe(r.(*http.Request)) },
		Source: func(plain reflect.Value) string {
			return source(newRequest(plain.Interface().(request)), plain.Interface().(request))
		},
	})
	harness.AddReady(harness.Ready{
		Name: "*" + reflect.TypeFor[response]().PkgPath() + ".response", Fits: reflect.TypeFor[http.ResponseWriter](), Weight: 1,
		Make: func(string) (any, func() string) {
			return newResponse(), func() string { return harness.Call("net/http/httptest.NewRecorder", "") }
		},
	})
	harness.AddView(reflect.TypeFor[http.Request](), viewRequest)
	harness.AddView(reflect.TypeFor[response](), func(r any, expr string, fact func(expr, text string)) {
		viewResponse(r.(*response).ResponseRecorder, expr, fact)
	})
	harness.AddView(reflect.TypeFor[httptest.ResponseRecorder](), func(r any, expr string, fact func(expr, text string)) {
		viewResponse(r.(*httptest.ResponseRecorder), expr, fact)
	})
	harness.BeforeCopy, clone.Replace = keepBody, replaceWriter
}

// request is what a recipe says of an http.Request. Fields that are drawn one by one would hardly
// ever get past a handler's first test.
type request = struct {
	Method, Path, Body        string
	Query, Header, PathValues map[string]string
	Context                   context.Context
}

var methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}

func newRequest(plain request) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", strings.NewReader(plain.Body))
	if slices.Contains(methods, plain.Method) {
		r.Method = plain.Method
	}
	query := url.Values{}
	for name, value := range plain.Query {
		query.Set(name, value)
	}
	r.URL = &url.URL{Path: "/" + strings.TrimPrefix(plain.Path, "/"), RawQuery: query.Encode()}
	r.RequestURI = r.URL.RequestURI()
	// Two names may be one header, so they are set in a fixed order. A server passes on no line break.
	for _, name := range slices.Sorted(maps.Keys(plain.Header)) {
		if value := plain.Header[name]; name != "" && !strings.ContainsAny(name+value, "\r\n\x00") {
			r.Header.Set(name, strings.TrimSpace(value))
		}
	}
	for name, value := range plain.PathValues {
		r.SetPathValue(name, value)
	}
	if plain.Context != nil {
		r = r.WithContext(plain.Context)
	}
	return r
}

var wildcard = regexp.MustCompile(`\{(\w+)`)

func describe(r *http.Request) request {
	plain := request{Method: r.Method, Query: map[string]string{}, Header: map[string]string{}, PathValues: map[string]string{}, Context: r.Context()}
	if r.URL != nil {
		plain.Path = r.URL.Path
		for name, values := range r.URL.Query() {
			plain.Query[name] = values[0]
		}
	}
	for name := range r.Header {
		plain.Header[name] = r.Header.Get(name)
	}
	for _, match := range wildcard.FindAllStringSubmatch(r.Pattern, -1) {
		plain.PathValues[match[1]] = r.PathValue(match[1])
	}
	if body, ok := r.Body.(keptBody); ok {
		plain.Body = body.content
	}
	return plain
}

func source(r *http.Request, plain request) string {
	body := harness.Call("strings.NewReader", harness.Quote(plain.Body))
	made := harness.Call("net/http/httptest.NewRequest", fmt.Sprintf("%q, %q, %s", r.Method, r.RequestURI, body))
	var statements string
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		statements += fmt.Sprintf("r.Header.Set(%q, %q); ", name, r.Header.Get(name))
	}
	for _, name := range slices.Sorted(maps.Keys(plain.PathValues)) {
		statements += fmt.Sprintf("r.SetPathValue(%q, %q); ", name, plain.PathValues[name])
	}
	if statements == "" {
		return made
	}
	return fmt.Sprintf("func() *%s { r := %s; %sreturn r }()", harness.Std("net/http.Request"), made, statements)
}

// keptBody is a request's body whose beginning is known, so that a copy of the request has it too.
type keptBody struct {
	content string
	io.Reader
	io.Closer
}

func keepBody(arg any) {
	const longest = 1 << 20
	r, ok := arg.(*http.Request)
	if !ok || r == nil || r.Body == nil || r.ContentLength <= 0 || r.ContentLength > longest {
		return
	}
	content, _ := io.ReadAll(io.LimitReader(r.Body, longest)) // the handler meets the same error
	r.Body = keptBody{string(content), io.MultiReader(bytes.NewReader(content), r.Body), r.Body}
}

// replaceWriter gives a copy a response of its own, in place of the one that goes to a real client.
func replaceWriter(v reflect.Value) (reflect.Value, bool) {
	_, isWriter := v.Interface().(http.ResponseWriter)
	held := v.Elem().Type()
	if !isWriter || held.Kind() != reflect.Pointer || !strings.HasPrefix(held.Elem().PkgPath(), "net/http") {
		return reflect.Value{}, false
	}
	fresh := reflect.ValueOf(newResponse())
	return fresh, fresh.Type().AssignableTo(v.Type())
}

// response is a recorder that does not guess the type of its content. A recorder guesses from the
// first write alone, so that how a body is divided into writes would show.
type response struct{ *httptest.ResponseRecorder }

func newResponse() *response { return &response{httptest.NewRecorder()} }

func (r *response) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK) // which does nothing the second time
	return r.ResponseRecorder.Write(p)
}

func (r *response) WriteString(text string) (int, error) { return r.Write([]byte(text)) }

// viewRequest leaves out what a request works out when it is first asked, such as its form.
func viewRequest(value any, expr string, fact func(expr, text string)) {
	r := value.(*http.Request)
	fact(expr+".Method", r.Method)
	if r.URL != nil {
		fact(expr+".URL.RequestURI()", r.URL.RequestURI())
	}
	fact(harness.Call("fmt.Sprint", expr+".Header"), fmt.Sprint(r.Header))
}

func viewResponse(r *httptest.ResponseRecorder, expr string, fact func(expr, text string)) {
	expr = "interface{}(" + expr + ").(*" + harness.Std("net/http/httptest.ResponseRecorder") + ")"
	fact(harness.Call("strconv.Itoa", expr+".Code"), strconv.Itoa(r.Code))
	fact(expr+".Body.String()", r.Body.String())
	// Result has the headers as they were sent, and keeps its answer, so a copy is asked.
	copied := *r
	result := copied.Result()
	defer func() { _ = result.Body.Close() }()
	for _, name := range slices.Sorted(maps.Keys(result.Header)) {
		values := fmt.Sprintf("%s.Result().Header[%q]", expr, name)
		fact("<the header "+name+" is sent>", name)
		fact(harness.Call("strings.Join", values+`, ", "`), strings.Join(result.Header[name], ", "))
	}
}
