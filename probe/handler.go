package probe

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"path"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"time"
)

// Token makes a handler answer only requests with "Authorization: Bearer" and this token, from any
// address. An empty token, as from a variable that was not set, lets no one in.
func Token(token string) Option { return func(s *settings) { s.token, s.hasToken = token, true } }

// Local makes a handler with no [Token] answer requests from this machine. It is only for a server with
// no proxy before it: one on this machine can make any request look local, as nginx does by default.
func Local() Option { return func(s *settings) { s.local = true } }

// Flight makes a handler serve the trace that the recorder last saved.
func Flight(f *FlightRecorder) Option { return func(s *settings) { s.recorder = f } }

// Handler serves profiles to `whet attach` and `go tool pprof`, under any path. Unlike importing
// net/http/pprof, it adds nothing to http.DefaultServeMux.
//
// It answers no one unless it is given a [Token] or [Local], because the server that it is added to may
// be public. [Serve] needs neither.
func Handler(options ...Option) http.Handler { return &handler{configure(options)} }

// Serve serves [Handler] on an address of its own, in the background, until the server is closed.
// An address with no host, such as ":6060", means loopback; any but loopback needs a [Token].
// The server's Addr is where it listens.
func Serve(address string, options ...Option) (*http.Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "127.0.0.1"
	}
	if !isLoopback(host) && configure(options).token == "" {
		return nil, fmt.Errorf("probe: %s is not a loopback address, so it needs a token", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: Handler(append([]Option{Local()}, options...)...), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends when the server is closed
	return server, nil
}

func isLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return address == "localhost" || net.ParseIP(strings.Trim(address, "[]")).IsLoopback()
}

type handler struct{ settings }

func (h *handler) allows(r *http.Request) bool {
	if h.hasToken {
		given, want := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+h.token))
		return h.token != "" && subtle.ConstantTimeCompare(given[:], want[:]) == 1
	}
	if !h.local {
		return false
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"} {
		if r.Header.Get(name) != "" {
			return false
		}
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	// The Host keeps out a web page whose name was made to point at this machine.
	return (isLoopback(r.RemoteAddr) || (local != nil && local.Network() == "unix")) && isLoopback(r.Host)
}

func (h *handler) refusal() string {
	switch {
	case h.hasToken:
		return "profiles need the token"
	case h.local:
		return "profiles need a direct request from this machine"
	}
	return "profiles are closed: give probe.Handler a probe.Token, or use probe.Serve"
}

// longestWindow bounds how long one request keeps a profiler on.
const longestWindow = 5 * time.Minute

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !h.allows(r) {
		fail(w, http.StatusForbidden, h.refusal())
		return
	}
	query := r.URL.Query()
	w.Header().Set("Content-Type", "application/octet-stream")
	switch name := path.Base(r.URL.Path); {
	case name == "profile":
		window(w, r, 30, func() (func(), error) { return pprof.StopCPUProfile, pprof.StartCPUProfile(w) })
	case name == "trace":
		window(w, r, 1, func() (func(), error) { return trace.Stop, trace.Start(w) })
	case name == "contention":
		window(w, r, 1, func() (func(), error) { return sampleContention(), nil })
	case name == "metrics":
		_, _ = w.Write(readMetrics()) // the client has gone
	case name == "flight" && h.recorder != nil && h.recorder.latest.Load() != nil:
		_, _ = w.Write(*h.recorder.latest.Load())
	case pprof.Lookup(name) != nil && query.Has("seconds"):
		fail(w, http.StatusBadRequest, "this profile counts from the start of the process: fetch it twice, and subtract")
	case pprof.Lookup(name) != nil:
		if query.Get("gc") == "1" {
			runtime.GC()
		}
		debug, _ := strconv.Atoi(query.Get("debug"))
		_ = pprof.Lookup(name).WriteTo(w, debug)
	default:
		fail(w, http.StatusNotFound, "there is no such profile; try `whet attach`")
	}
}

// window keeps a profiler on for the seconds that were asked for, or until the client goes.
func window(w http.ResponseWriter, r *http.Request, seconds float64, start func() (stop func(), err error)) {
	var err error
	if r.URL.Query().Has("seconds") {
		seconds, err = strconv.ParseFloat(r.URL.Query().Get("seconds"), 64)
	}
	if valid := seconds > 0 && seconds <= longestWindow.Seconds(); err != nil || !valid {
		fail(w, http.StatusBadRequest, "seconds must be above 0, and 300 at most")
		return
	}
	d := time.Duration(seconds * float64(time.Second))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(d + time.Minute)) // not every server has one
	stop, err := start()
	if err != nil {
		fail(w, http.StatusInternalServerError, err.Error())
		return
	}
	defer stop()
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

func fail(w http.ResponseWriter, status int, text string) {
	w.Header().Set("X-Go-Pprof", "1") // which makes go tool pprof show the text
	http.Error(w, text, status)
}
