//go:build go1.21

package harness

import (
	"net/http"
	"net/http/httptest"
	"reflect"
)

// A handler writes to a recorder, whose status, headers and body are then facts like any other.
func init() {
	kind := reflect.TypeOf((*http.ResponseWriter)(nil)).Elem()
	ready = append(ready, readyValue{"recorder", kind, 1, func(string) (any, string) {
		return httptest.NewRecorder(), callOf("net/http/httptest.NewRecorder", "")
	}})
}
