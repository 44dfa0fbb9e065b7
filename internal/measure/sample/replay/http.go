//go:build go1.22

package replay

import (
	"fmt"
	"net/http"
	"reflect"
)

// response stands in for a server's http.ResponseWriter. It discards the body.
type response struct {
	header http.Header
	kept   *[]byte // what was written, if File.KeepOutput is set
}

func init() {
	newResponse = func(d *decoder, header any) any {
		r := new(response)
		d.decode(reflect.ValueOf(&r.header).Elem(), header)
		if d.KeepOutput {
			r.kept = new([]byte)
			d.outputs = append(d.outputs, func() []byte { return fmt.Append(*r.kept, r.header) })
		}
		return r
	}
}

func (r *response) Header() http.Header { return r.header }
func (r *response) Flush()              {}

func (r *response) WriteHeader(status int) {
	// A handler that says nothing of its status sends 200 too.
	if r.kept != nil && status != http.StatusOK {
		*r.kept = fmt.Appendln(*r.kept, status)
	}
}

func (r *response) Write(p []byte) (int, error) {
	if r.kept != nil {
		*r.kept = append(*r.kept, p...)
	}
	return len(p), nil
}

func (r *response) WriteString(s string) (int, error) {
	if r.kept != nil {
		*r.kept = append(*r.kept, s...)
	}
	return len(s), nil
}
