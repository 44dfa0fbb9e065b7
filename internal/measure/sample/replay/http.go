//go:build go1.22

package replay

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"reflect"
	"sync"
)

// Much of a handler's time goes to net/http and to the socket beneath it. So a call that uses its
// http.ResponseWriter gets a real one, from a server on the loopback interface. The server's handler hands
// its writer over, and waits. Restoring the inputs ends that response, and sends the next request.

func init() {
	newResponse = func(d *decoder, o object) any {
		var header http.Header
		d.decode(reflect.ValueOf(&header).Elem(), o["$response"])
		if d.KeepOutput {
			r := &keptResponse{header: header}
			d.outputs = append(d.outputs, func() []byte { return fmt.Append(r.written, r.header) })
			return r
		}
		r := &response{file: d.File, header: header, status: integer(o["status"]), written: integer(o["written"])}
		d.parts, d.size = append(d.parts, r), d.size+manyBytes/mostFiles
		return r
	}
}

// response stands in for a server's http.ResponseWriter. It connects when it is first used.
type response struct {
	file *File
	// These say how far the recorded response had got.
	header          http.Header
	status, written int

	connection *connection
	real       http.ResponseWriter
	isUsed     bool
}

func (r *response) Header() http.Header               { return r.Unwrap().Header() }
func (r *response) WriteHeader(status int)            { r.Unwrap().WriteHeader(status) }
func (r *response) Write(p []byte) (int, error)       { return r.Unwrap().Write(p) }
func (r *response) WriteString(s string) (int, error) { return io.WriteString(r.Unwrap(), s) }
func (r *response) Flush()                            { r.Unwrap().(http.Flusher).Flush() }

func (r *response) ReadFrom(from io.Reader) (int64, error) {
	return r.Unwrap().(io.ReaderFrom).ReadFrom(from)
}

// Unwrap returns the server's own writer, which http.ResponseController asks for too.
func (r *response) Unwrap() http.ResponseWriter {
	if r.real == nil {
		r.begin()
	}
	r.isUsed = true
	return r.real
}

func (r *response) save()         {}
func (r *response) changed() bool { return r.isUsed }

func (r *response) restore() {
	if r.isUsed {
		r.connection.release <- struct{}{}
		r.begin()
		r.isUsed = false
	}
}

// begin gets a new writer, and brings it to where the recorded one was.
func (r *response) begin() {
	for r.real = nil; r.real == nil; {
		isNew := r.connection == nil
		if isNew {
			r.connection = connect(r.file)
		}
		// The server ends a connection after some responses, such as one that is shorter than its header says.
		if r.real = r.connection.request(); r.real == nil {
			r.connection = nil
			if isNew {
				panic("the benchmark's own HTTP server does not answer")
			}
		}
	}
	if len(r.header) > 0 {
		maps.Copy(r.real.Header(), r.header.Clone())
	}
	if r.status != 0 {
		r.real.WriteHeader(r.status)
	}
	// What was written earlier matters only for whether the header has been sent, and for how full the buffers are.
	const buffer = 4096
	var piece [64]byte
	for left := min(r.written, 2*buffer+r.written%buffer); left > 0; left -= len(piece) {
		_, _ = r.real.Write(piece[:min(left, len(piece))]) // the call meets the same error
	}
}

// server answers only the connections that it knows by their address.
type server struct {
	address     string
	connections sync.Map
}

func serve(tb TB) *server {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &server{address: listener.Addr().String()}
	running := &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = running.Serve(listener) }() // it returns once it is closed
	tb.Cleanup(func() { _ = running.Close() })
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	known, ok := s.connections.Load(r.RemoteAddr)
	if !ok {
		http.NotFound(w, r)
		return
	}
	c := known.(*connection)
	c.writers <- w
	select {
	case <-c.release:
	case <-c.ended:
	}
}

// connection is the client's end. It reads and discards whatever the server sends.
type connection struct {
	net.Conn
	writers        chan http.ResponseWriter
	release, ended chan struct{}
}

func connect(f *File) *connection {
	f.making.Lock()
	defer f.making.Unlock()
	if f.server == nil {
		f.server = serve(f.tb)
	}
	s := f.server.(*server)
	conn := must(net.Dial("tcp", s.address)).(*net.TCPConn)
	// Connections that linger after they are closed would use up the ports, over many runs of the benchmark.
	must(0, conn.SetLinger(0))
	c := &connection{Conn: conn, writers: make(chan http.ResponseWriter, 1), release: make(chan struct{}, 1), ended: make(chan struct{})}
	s.connections.Store(conn.LocalAddr().String(), c)
	f.tb.Cleanup(func() { _ = conn.Close() })
	go func() {
		defer close(c.ended)
		_, _ = io.Copy(io.Discard, conn) // it ends with the connection
		_ = conn.Close()
	}()
	return c
}

// request returns the writer for a new request, or nil if the connection has ended.
func (c *connection) request() http.ResponseWriter {
	if _, err := io.WriteString(c, "GET / HTTP/1.1\r\nHost: replay\r\n\r\n"); err != nil {
		return nil
	}
	select {
	case w := <-c.writers:
		return w
	case <-c.ended:
		return nil
	}
}

// keptResponse is the stand-in for when File.KeepOutput is set.
type keptResponse struct {
	header  http.Header
	written []byte
}

func (r *keptResponse) Header() http.Header { return r.header }
func (r *keptResponse) Flush()              {}

func (r *keptResponse) WriteHeader(status int) {
	// A handler that says nothing of its status sends 200 too.
	if status != http.StatusOK {
		r.written = fmt.Appendln(r.written, status)
	}
}

func (r *keptResponse) Write(p []byte) (int, error) {
	r.written = append(r.written, p...)
	return len(p), nil
}

func (r *keptResponse) WriteString(s string) (int, error) { return r.Write([]byte(s)) }

func (r *keptResponse) ReadFrom(from io.Reader) (int64, error) {
	return io.Copy(struct{ io.Writer }{r}, from)
}
